"""Runs a model over strata of any number of pathogens, with a few compiled programs and flat memory."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import ceil, log2

import jax
import numpy as np

from amrjax.coverage.draws import Summary
from amrjax.coverage.packing import Run, Step, block_sizes, pack
from amrjax.coverage.simulate.beta import BLOCK
from amrjax.coverage.step import Model, compiled_step
from amrjax.coverage.sums import DeviceSums, HostSums, Sums
from amrjax.errors import InputError
from amrjax.runtime.chunks import cores, run_ahead, run_all
from amrjax.runtime.devices import Device, find_devices, running_on, user_device

_HOST = "cpu"  # the platform whose sums NumPy keeps
# Variates in a step. On a CPU, fewer add dispatch, and more make a single stratum wait.
_HOST_STEPS, _ACCELERATOR_STEPS = (2**20,), (2**21, 2**24, 2**27)
_MOST_AT_ONCE = 2**28  # variates of one chunk, on all threads together
_WORTH_A_PROGRAM = 2**26  # variates of padding, which on a CPU take as long as loading a few programs
# An estimate: eight CPU cores draw this many variates in the 5 ms that a GPU's launches and copies take.
WORTH_AN_ACCELERATOR = 2**23


def choose_devices(device: str | Device | None, variates: int) -> list[Device]:
    """Return the devices that the user named or, if none, the faster kind for so many ``variates``."""
    if device is None and user_device() is None and variates < WORTH_AN_ACCELERATOR:
        with suppress(InputError):  # JAX_PLATFORMS may leave the CPU out
            return find_devices("cpu")
    return find_devices(device)


@dataclass(frozen=True)
class _Layout:
    """How some strata are divided among devices, threads and steps."""

    on_host: bool
    width: int  # blocks in a step
    sizes: list[int]  # pathogens that a step's blocks may have
    chunks: list[np.ndarray]  # places of the strata that are summed together, largest first
    slots: int  # strata in a device's sums: a power of four, or `width`, so that few shapes are compiled
    threads: int  # that may draw the steps of one chunk

    @classmethod
    def of(cls, pathogens: np.ndarray, variates: int, devices: list[Device]) -> "_Layout":
        """Lay out strata with these numbers of ``pathogens``, each of which takes ``variates``."""
        on_host = devices[0].platform == _HOST
        widths = [
            max(1, size // (BLOCK * variates)) for size in (_HOST_STEPS if on_host else _ACCELERATOR_STEPS)
        ]
        width = max(
            [widths[0], *(each for each in widths if each * len(devices) <= _blocks(pathogens).sum())]
        )
        sizes = block_sizes(pathogens, _WORTH_A_PROGRAM / variates) if on_host else [BLOCK]
        length = min(width, ceil(len(pathogens) / len(devices)))
        chunks = np.split(np.argsort(-pathogens, kind="stable"), range(length, len(pathogens), length))
        threads = min(cores(), ceil(_MOST_AT_ONCE / (width * BLOCK * variates))) if on_host else 1
        return cls(on_host, width, sizes, chunks, min(width, 4 ** ceil(log2(length) / 2)), threads)


def _blocks(pathogens: np.ndarray) -> np.ndarray:
    return -(-pathogens // BLOCK)


@dataclass(frozen=True)
class Simulation:
    """How to simulate, with a key for each stratum."""

    keys: np.ndarray
    simulations: int
    device: str | Device | None
    progress: bool | None

    def run(
        self,
        model: Model,
        starts: np.ndarray,
        isolates: np.ndarray,
        shapes: list[np.ndarray],
        summarise: Summary,
        strata: np.ndarray | None = None,
    ) -> np.ndarray:
        """Simulate ``model`` for ``strata`` or all, and ``summarise`` its ``[strata, regimens, draws]``.

        The model's arguments are ``isolates``, and ``shapes`` as ``[pathogens, regimens]``. A stratum's
        pathogens begin at its place in ``starts``. Its blocks are drawn independently and added in order, so
        on one kind of device its draws are the same to the bit in any company.
        """
        strata = np.arange(len(self.keys)) if strata is None else strata
        pathogens, regimens = np.diff(starts), shapes[0].shape[1]
        blocks = _blocks(pathogens)
        variates = (regimens + 1) * max(self.simulations, 256)  # the set-up is worth a few draws
        # All the strata decide, so that the draws of some are those behind their intervals.
        devices = choose_devices(self.device, int(blocks.sum()) * BLOCK * variates)
        layout, total = _Layout.of(pathogens[strata], variates, devices), blocks[strata].sum()
        program = partial(compiled_step(devices[0].platform), model, self.simulations)

        def simulate(number: int) -> np.ndarray:
            own, device = strata[layout.chunks[number]], devices[number % len(devices)]

            def draw(step: Step) -> tuple[Sums, list[Run]]:
                with running_on(device, float64=False):
                    drawn = program(*step.arguments(self.keys, starts, isolates, shapes, layout.sizes))
                return jax.block_until_ready(drawn) if layout.on_host else drawn, step.runs

            # A chunk that is much of the work takes as much of the cores.
            work, size = blocks[own].sum(), (regimens, self.simulations)
            threads = ceil(layout.threads * work / total) if work > layout.width else 1
            with running_on(device, float64=False):
                sums = HostSums(len(own), *size) if layout.on_host else DeviceSums(layout.slots, *size)
                for drawn in run_ahead(draw, pack(own, blocks[own], layout.width), threads):
                    sums.add(*drawn)
                return summarise(sums.draws())[: len(own)]

        # The spare threads prepare a step while the others wait for theirs.
        threads = cores() + 1 if layout.on_host else 2 * len(devices)
        numbers = range(len(layout.chunks))
        parts = run_all(simulate, numbers, title="Simulating", progress=self.progress, threads=threads)
        result = np.empty((len(strata), *parts[0].shape[1:]), parts[0].dtype)
        for places, part in zip(layout.chunks, parts, strict=True):
            result[places] = part
        return result

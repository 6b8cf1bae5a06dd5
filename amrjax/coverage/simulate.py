"""Runs a model over strata of any number of pathogens, with a few compiled programs and flat memory."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from math import ceil, log2

import numpy as np

from amrjax.coverage.draws import Summary
from amrjax.coverage.packing import Run, Step, pack
from amrjax.coverage.step import Model, compiled_step
from amrjax.coverage.sums import DeviceSums, HostSums, Sums
from amrjax.coverage.variates import BLOCK
from amrjax.errors import InputError
from amrjax.runtime.chunks import cores, run_ahead, run_all
from amrjax.runtime.devices import Device, find_devices, running_on, user_device

_HOST = "cpu"  # the platform whose sums NumPy keeps
# Variates in a step. On a CPU, fewer add dispatch, and more fall out of its cache.
_HOST_STEPS, _ACCELERATOR_STEPS = (2**20,), (2**21, 2**24, 2**27)
# An estimate: eight CPU cores draw this many variates in the 5 ms that a GPU's launches and copies take.
_WORTH_AN_ACCELERATOR = 2**23


def choose_devices(device: str | Device | None, variates: int) -> list[Device]:
    """Return the devices that the user named or, if none, the faster kind for so many ``variates``."""
    if device is None and user_device() is None and variates < _WORTH_AN_ACCELERATOR:
        with suppress(InputError):  # JAX_PLATFORMS may leave the CPU out
            return find_devices("cpu")
    return find_devices(device)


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
        blocks, regimens = -(-np.diff(starts) // BLOCK), shapes[0].shape[1]
        variates = BLOCK * (regimens + 1) * max(self.simulations, 256)  # the set-up is worth a few draws
        # All the strata decide, so that the draws of some are those behind their intervals.
        devices = choose_devices(self.device, int(blocks.sum()) * variates)
        on_host, total = devices[0].platform == _HOST, int(blocks[strata].sum())
        widths = [max(1, size // variates) for size in (_HOST_STEPS if on_host else _ACCELERATOR_STEPS)]
        width = max([widths[0], *(each for each in widths if each * len(devices) <= total)])
        length = min(width, -(-len(strata) // len(devices)))
        chunks = np.split(np.argsort(-blocks[strata], kind="stable"), range(length, len(strata), length))
        program = partial(compiled_step(devices[0].platform), model, self.simulations)

        def simulate(number: int) -> np.ndarray:
            own, device = strata[chunks[number]], devices[number % len(devices)]

            def draw(step: Step) -> tuple[Sums, list[Run]]:
                with running_on(device, float64=False):
                    return program(*step.arguments(self.keys, starts, isolates, shapes)), step.runs

            # A chunk that is much of the work takes as much of the cores.
            work = int(blocks[own].sum())
            threads = -(-cores() * work // total) if on_host and work > width else 1
            with running_on(device, float64=False):
                size = regimens, self.simulations
                sums = HostSums(len(own), *size) if on_host else DeviceSums(_bucket(length, width), *size)
                for drawn in run_ahead(draw, pack(own, blocks[own], width), threads):
                    sums.add(*drawn)
                return summarise(sums.draws())[: len(own)]

        # The spare threads prepare a step while the others wait for theirs.
        threads = cores() + 1 if on_host else 2 * len(devices)
        parts = run_all(
            simulate, range(len(chunks)), title="Simulating", progress=self.progress, threads=threads
        )
        result = np.empty((len(strata), *parts[0].shape[1:]), parts[0].dtype)
        for places, part in zip(chunks, parts, strict=True):
            result[places] = part
        return result


def _bucket(strata: int, most: int) -> int:
    """Round up to a power of four, so that few shapes are compiled."""
    return min(most, 4 ** ceil(log2(strata) / 2))

"""Runs a model over strata of any number of pathogens, with one compiled program and flat memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array
from numpyro import handlers
from numpyro.primitives import Messenger

from amrjax.coverage.variates import BLOCK
from amrjax.runtime.chunks import pad, run_all
from amrjax.runtime.devices import Device, running_on
from amrjax.runtime.keys import as_key

Sums = tuple[Array, Array]  # weighted [strata, regimens, draws] and total [strata, 1, draws]

_CPU_DRAWS = 2**20  # per step: fewer add dispatch, and more make a single stratum wait
_ACCELERATOR_DRAWS = 2**26


class _SiteKeys(Messenger):
    """Numbers the sites' keys. The samplers hash their keys, so JAX's slow splitting adds nothing."""

    def __init__(self, model: Callable[..., Array], key: Array) -> None:
        super().__init__(model)
        self.key = key

    def process_message(self, msg: dict[str, Any]) -> None:
        if msg["type"] == "sample":
            self.key = self.key.at[0].add(1)
            msg["kwargs"]["rng_key"] = as_key(self.key)


@partial(jax.jit, static_argnames="model", donate_argnames="sums")
def _add_block(model: Callable[..., Array], sums: Sums, keys: Array, isolates: Array, shapes: Array) -> Sums:
    """Add a block of each stratum's pathogens to ``sums``."""

    def stratum(key: Array, isolates: Array, shapes: Array) -> Sums:
        sites = handlers.trace(_SiteKeys(model, key)).get_trace(isolates, *shapes, sums[0].shape[-1])
        return sites["weighted"]["value"], sites["total"]["value"]

    weighted, total = jax.vmap(stratum)(keys, isolates, shapes)
    return sums[0] + weighted, sums[1] + total


@dataclass(frozen=True)
class Simulation:
    """How to simulate, with a key for each stratum."""

    keys: np.ndarray
    simulations: int
    device: Device
    progress: bool | None

    def run(
        self,
        model: Callable[..., Array],
        starts: np.ndarray,
        isolates: np.ndarray,
        shapes: list[np.ndarray],
        summarise: Callable[[np.ndarray], np.ndarray],
        strata: np.ndarray | None = None,
    ) -> np.ndarray:
        """Simulate ``model`` for ``strata`` or all, and ``summarise`` its ``[strata, regimens, draws]``.

        The model's arguments are ``isolates``, and ``shapes`` as ``[pathogens, regimens]``. A stratum's
        pathogens begin at its place in ``starts``. The compiled shape does not depend on the data, so a
        stratum's draws are the same to the bit in any company.
        """
        strata = np.arange(len(self.keys)) if strata is None else strata
        sizes = np.diff(starts)
        regimens = shapes[0].shape[1]
        budget = _CPU_DRAWS if self.device.platform == "cpu" else _ACCELERATOR_DRAWS
        width = max(1, budget // (BLOCK * regimens * max(self.simulations, 256)))
        order = np.argsort(-sizes[strata], kind="stable")
        zeros = tuple(np.zeros((width, n, self.simulations), np.float32) for n in (regimens, 1))

        def chunk(places: np.ndarray) -> np.ndarray:
            padded = pad(strata[places], width)[:, None]
            place = np.arange(-(-sizes[padded].max() // BLOCK) * BLOCK).reshape(-1, 1, BLOCK)
            rows = starts[padded] + np.minimum(place, sizes[padded] - 1)  # [blocks, strata, BLOCK]
            incidence = (isolates[rows] * (place < sizes[padded])).astype(np.float32)
            arguments = np.stack([shape[rows] for shape in shapes], axis=2, dtype=np.float32)
            with running_on(self.device, float64=False):
                sums = jax.device_put(zeros, self.device, may_alias=False)
                for block in range(len(rows)):
                    keys = self.keys[padded[:, 0]] + np.array([0, block], np.uint32)
                    sums = _add_block(model, sums, keys, incidence[block], arguments[block])
            weighted, total = (np.asarray(part)[: len(places)] for part in sums)
            return summarise(weighted / total)

        chunks = np.split(order, range(width, len(order), width))
        parts = run_all(chunk, chunks, title="Simulating", progress=self.progress)
        result = np.empty((len(order), *parts[0].shape[1:]), parts[0].dtype)
        for places, part in zip(chunks, parts, strict=True):
            result[places] = part
        return result

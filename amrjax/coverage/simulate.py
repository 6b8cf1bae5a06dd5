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
from amrjax.runtime import options
from amrjax.runtime.chunks import pad, run_all
from amrjax.runtime.devices import Device, running_on
from amrjax.runtime.keys import as_key

Sums = tuple[Array, Array]  # weighted [strata, regimens, draws] and total [strata, 1, draws]

_CPU_DRAWS = 2**18  # per step: fits a core's cache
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
    """What fixes the draws of every stratum. Its pathogens are rows ``starts[s]`` to ``starts[s + 1]``."""

    keys: np.ndarray
    starts: np.ndarray
    isolates: np.ndarray
    simulations: int
    device: Device
    progress: bool | None

    def run(
        self,
        model: Callable[..., Array],
        shapes: list[np.ndarray],
        summarise: Callable[[np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Simulate ``model`` and return, by stratum, ``summarise`` of ``[strata, regimens, draws]``.

        ``shapes`` are the model's arguments after incidence, each ``[pathogens, regimens]``. The compiled
        shape does not depend on the data, so a stratum's draws are the same to the bit in any company.
        """
        sizes = np.diff(self.starts)
        regimens = shapes[0].shape[1]
        budget = _CPU_DRAWS if self.device.platform == "cpu" else _ACCELERATOR_DRAWS
        width = max(1, budget // (BLOCK * regimens * max(self.simulations, 256)))
        order = np.argsort(-sizes, kind="stable")
        zeros = tuple(np.zeros((width, n, self.simulations), np.float32) for n in (regimens, 1))

        def chunk(strata: np.ndarray) -> np.ndarray:
            padded = pad(strata, width)[:, None]
            place = np.arange(-(-sizes[strata[0]] // BLOCK) * BLOCK).reshape(-1, 1, BLOCK)
            rows = self.starts[padded] + np.minimum(place, sizes[padded] - 1)  # [blocks, strata, BLOCK]
            isolates = (self.isolates[rows] * (place < sizes[padded])).astype(np.float32)
            arguments = np.stack([shape[rows] for shape in shapes], axis=2, dtype=np.float32)
            with running_on(self.device, float64=False):
                sums = jax.device_put(zeros, self.device, may_alias=False)
                for block in range(len(rows)):
                    keys = self.keys[padded[:, 0]] + np.array([0, block], np.uint32)
                    sums = _add_block(model, sums, keys, isolates[block], arguments[block])
            weighted, total = (np.asarray(part)[: len(strata)] for part in sums)
            return summarise(weighted / total)

        chunks = np.split(order, range(width, len(order), width))
        parts = run_all(chunk, chunks, title="Simulating", progress=self.progress)
        result = np.empty((len(order), *parts[0].shape[1:]), parts[0].dtype)
        for strata, part in zip(chunks, parts, strict=True):
            result[strata] = part
        return result


@dataclass(frozen=True)
class Interval:
    """A credible interval's probability and side."""

    mass: float
    side: str

    @classmethod
    def of(cls, conf_interval: float, interval_side: str) -> "Interval":
        side = options.choice("interval_side", interval_side, ("two-sided", "left", "right"))
        return cls(options.proportion("conf_interval", conf_interval), side)

    @property
    def tail(self) -> float:
        return (1 - self.mass) / (2 if self.side == "two-sided" else 1)

    def both_tails(self, draws: np.ndarray) -> np.ndarray:
        """Return the two quantiles of ``draws`` along the last axis, which this sorts in place."""
        draws.sort()
        last = draws.shape[-1] - 1
        below, share = np.divmod(np.array([self.tail, 1 - self.tail]) * last, 1)
        low = draws[..., below.astype(int)].astype(float)
        return low + share * (draws[..., np.minimum(below.astype(int) + 1, last)] - low)

    def ends(self, tails: np.ndarray, lowest: float, highest: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the lower and upper ends. A one-sided interval runs to the limit of the scale."""
        lower, upper = np.moveaxis(tails.clip(lowest, highest), -1, 0)
        return np.where(self.side == "right", lowest, lower), np.where(self.side == "left", highest, upper)

    def describe(self) -> str:
        kind = {"two-sided": "intervals", "left": "lower bounds", "right": "upper bounds"}[self.side]
        return f"{100 * self.mass:g}% {kind}"

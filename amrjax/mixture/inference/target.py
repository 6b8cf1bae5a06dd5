"""A posterior on a device: the calls that the search for modes and the sampler make of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from amrjax.mixture.inference.kernels import Model, Segment, compiled
from amrjax.runtime.batching import Batcher
from amrjax.runtime.chunks import pad, run_all
from amrjax.runtime.devices import Device, running_on


@dataclass(frozen=True)
class Runner:
    """Where a fit's calls run: on ``threads`` of its own, or in batches with those of other fits."""

    device: Device
    float64: bool
    threads: int | None = None
    batcher: Batcher | None = None

    def map(self, program: Callable[..., Any], calls: list[tuple], cost: float) -> list[Any]:
        def call(arguments: tuple) -> Any:
            with running_on(self.device, float64=self.float64):
                return jax.tree.map(np.asarray, program(*arguments))

        if self.batcher is None:
            return run_all(call, calls, threads=self.threads)
        with running_on(self.device, float64=self.float64):
            return self.batcher.map(program, calls, cost)


class Target:
    """A NumPyro model with its arguments. It is ``fusable`` if it is known to compile when fused."""

    def __init__(self, model: Model, arguments: tuple, runner: Runner, *, fusable: bool) -> None:
        self._runner, self._cost = runner, 1.0
        self._potentials, self._segment = compiled(
            model, runner.device.platform, runner.batcher is not None, fusable
        )
        self._arguments = jax.tree.map(lambda x: np.asarray(x, float), arguments)
        if runner.batcher is None:
            with running_on(runner.device, float64=runner.float64):
                self._arguments = jax.device_put(self._arguments, runner.device)

    def potentials(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the potential at each position, infinite where it is not defined, and its gradient."""
        size = positions.shape[1] + 1  # a Hessian's worth
        parts = [positions[first : first + size] for first in range(0, len(positions), size)]
        results = self._runner.map(
            self._potentials, [(self._arguments, pad(part, size), len(part)) for part in parts], 0
        )
        energy, gradient = (
            np.concatenate(column, dtype=float)[: len(positions)] for column in zip(*results, strict=True)
        )
        defined = np.isfinite(energy) & np.isfinite(gradient).all(axis=1)
        return np.where(defined, energy, np.inf), np.where(defined[:, None], gradient, 0)

    def segment(
        self,
        keys: np.ndarray,
        positions: np.ndarray,
        scale: np.ndarray,
        tuning: tuple,
        accept: float,
        count: int,
    ) -> Segment:
        """Advance each chain by ``count`` iterations. Arrays are ``[chains, iterations, ...]``."""
        starts = zip(positions, *self.potentials(positions), strict=True)
        chains = zip(keys, starts, zip(*tuning, strict=True), strict=True)
        calls = [(self._arguments, key, start, scale, state, accept, count) for key, start, state in chains]
        segments = self._runner.map(self._segment, calls, self._cost * count)
        stacked = jax.tree.map(lambda *by_chain: np.array(by_chain), *segments)
        record = jax.tree.map(lambda x: x[:, :count], stacked._replace(tuning=()))
        self._cost = record.steps.mean()
        return record._replace(tuning=stacked.tuning)

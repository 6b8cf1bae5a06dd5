"""Fits of one shape on one device. Their data go up once, and the host only chooses which chains run next."""

from collections.abc import Callable, Iterator, Sequence
from math import ceil
from typing import Any, NamedTuple

import jax
import numpy as np

from amrjax.mixture.inference import nuts, programs
from amrjax.mixture.inference.effort import Effort
from amrjax.mixture.inference.placement import NARROWER, Placement
from amrjax.mixture.inference.programs import Design, FitData, Orders, Summary
from amrjax.runtime.chunks import pad, run_all
from amrjax.runtime.devices import running_on

_FEW_DRAWS = 256  # most fits need no more, and a CPU would take four times as long to sort the whole room
_LEAST_FULL = 0.5  # the share of a batch's lanes that must have work, or else a narrower one runs


class Report(NamedTuple):
    """One fit's results so far."""

    summary: Summary
    sites: dict[str, np.ndarray]  # [chains, draws, ...]
    predicted: tuple[np.ndarray, ...]  # for each pair: see `predictive.predict`


def stacked(data: Sequence[FitData], size: int) -> FitData:
    """Return the fits as one batch of ``size``, filled up with the last."""

    def stack(*by_fit: Any) -> np.ndarray:
        array = pad(np.array(by_fit), size)
        return array if array.dtype == np.int32 else array.astype(float, copy=False)

    return jax.tree.map(stack, *data)


class Cohort:
    """Each fit has ``design.chains`` lanes in turn. ``keys`` are ``[fits, 2]``."""

    def __init__(
        self, design: Design, data: Sequence[FitData], keys: np.ndarray, effort: Effort, placement: Placement
    ) -> None:
        self._design, self._placement, self._keys = design, placement, keys
        self.efforts, self.unfinished = [effort] * len(data), np.ones(len(data), bool)
        self.turns = 0  # that all lanes have taken, whether or not they were needed
        self._iterations, self._rounds = np.zeros((2, len(data) * design.chains), int)
        self._data = self._call(jax.device_put, stacked(data, placement.fits), placement.device)
        batches = np.arange(placement.fits).reshape(-1, placement.batch)
        started = [
            self._run(programs.start, design)(self._take(self._data, b)) for b in batches if b[0] < len(data)
        ]
        started += started[-1:] * (len(batches) - len(started))
        self._lanes = started[0] if len(started) == 1 else self._run(programs.join)(started)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Wait for the result, since a device's error may only arrive with it."""
        with running_on(self._placement.device, float64=self._design.float64):
            return jax.block_until_ready(function(*arguments))

    def _run(self, program: Callable[..., Any], *static: Any) -> Callable[..., Any]:
        compiled = programs.compiled(program, self._placement.device.platform, *static)
        return lambda *arguments: self._call(compiled, *arguments)

    def _take(self, batch: Any, index: np.ndarray) -> Any:
        return batch if _is_all(batch, index) else self._run(programs.take)(batch, index)

    def _put(self, batch: Any, index: np.ndarray, part: Any) -> Any:
        return part if _is_all(batch, index) else self._run(programs.put)(batch, index, part)

    def _orders(self) -> Orders:
        fit, chain = np.divmod(np.arange(len(self._iterations), dtype=np.int32), self._design.chains)
        efforts = [(e.warmup, e.thin, e.iterations, e.attempt) for e in self.efforts]
        warmup, thin, iterations, attempt = np.array(efforts, np.int32)[fit].T
        keys = self._keys[fit]
        keys[:, 0] += (attempt * self._design.chains + chain).astype(np.uint32)
        accept, pull = np.array([(e.accept, e.pull) for e in self.efforts])[fit].T
        return Orders(
            fit, nuts.Plan(keys, warmup, accept, pull), attempt, thin, iterations * self.unfinished[fit]
        )

    def advance(self) -> Iterator[np.ndarray]:
        """Run until some fits have their draws and no full batch is waiting. Yield each fit's progress."""
        orders, chains, placement = self._orders(), self._design.chains, self._placement
        while True:
            left = (orders.goal - self._iterations).clip(0)
            done = 1 - left.reshape(-1, chains).mean(1) / orders.goal[::chains].clip(1)
            yield done
            waiting, width = np.count_nonzero(left), placement.lanes
            if waiting < width * placement.threads and (self.unfinished & (done == 1)).any():
                return
            while waiting < _LEAST_FULL * width and width >= NARROWER * chains:
                width = ceil(width / NARROWER)
            # The chains with most turns to go run first, so that all end at about the same time.
            order = np.argsort(-left * (self._rounds + 1) / (self._iterations + 8), kind="stable")
            groups = pad(order, width * min(placement.threads, ceil(waiting / width))).reshape(-1, width)
            self._advance(np.sort(groups), orders)

    def _advance(self, groups: np.ndarray, orders: Orders) -> None:
        def run(lanes: np.ndarray) -> programs.Lane:
            arguments = (
                programs.take(orders, lanes),
                self._take(self._lanes, lanes),
                np.int32(self._placement.rounds),
            )
            return self._run(programs.advance, self._design)(self._data, *arguments)

        for lanes, moved in zip(groups, run_all(run, list(groups), threads=len(groups)), strict=True):
            self._lanes, rounds = self._put(self._lanes, lanes, moved), np.asarray(moved.chain.rounds)
            self.turns += nuts.ROUND * int((rounds - self._rounds[lanes]).sum())
            self._iterations[lanes], self._rounds[lanes] = np.asarray(moved.chain.iteration), rounds

    def reports(self, whole: bool) -> Iterator[tuple[int, Report]]:
        """Yield each unfinished fit that has its draws, with those of all sites if ``whole``."""
        reached, width = self._iterations.reshape(len(self.efforts), -1).min(1), self._placement.reported
        ready = [
            fit
            for fit in np.flatnonzero(self.unfinished).tolist()
            if reached[fit] >= self.efforts[fit].iterations
        ]
        for first in range(0, len(ready), width):
            fits = ready[first : first + width]
            index, n = pad(np.array([(fit, self.efforts[fit].draws) for fit in fits], np.int32), width).T
            few = self._placement.device.platform == "cpu" and n.max() <= _FEW_DRAWS
            size = _FEW_DRAWS if few else self._design.room
            summarise = self._run(programs.summarise, self._design, size, whole)
            summary, sites, by_pair = summarise(self._data, self._lanes.draws, index, n)
            predicted = self._run(programs.check)(self._data.grids, index, by_pair)
            summary, sites, predicted = jax.tree.map(np.asarray, (summary, sites, predicted))
            for i, fit in enumerate(fits):
                own = {name: values[i, :, : n[i]] for name, values in sites.items()}
                yield fit, Report(Summary(*(x[i] for x in summary)), own, tuple(x[i] for x in predicted))

    def order(self, fit: int, effort: Effort | None) -> None:
        """Give a fit more to do, from its modes again if that is a new attempt, or else finish it."""
        if effort is None:
            self.unfinished[fit] = False
            return
        if effort.attempt > self.efforts[fit].attempt:
            lanes = slice(fit * self._design.chains, (fit + 1) * self._design.chains)
            self._iterations[lanes] = self._rounds[lanes] = 0
        self.efforts[fit] = effort


def _is_all(batch: Any, index: np.ndarray) -> bool:
    return np.array_equal(index, np.arange(len(jax.tree.leaves(batch)[0])))

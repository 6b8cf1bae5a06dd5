"""Fits of one shape on one device. Their data go up once, and the host only chooses which chains run next."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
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
_LEAST_FULL = 0.85  # the share of a batch's lanes that must have work, or else a narrower one runs
_compiled: set[tuple] = set()  # the kinds of cohort that this process has run


class Report(NamedTuple):
    """One fit's results so far."""

    summary: Summary
    sites: dict[str, np.ndarray]  # [chains, draws, ...]
    predicted: tuple[np.ndarray, ...]  # for each pair: see `predictive.predict`


def stacked(data: Sequence[FitData], size: int) -> FitData:
    """Return the fits as one batch of ``size``, filled up with the last."""

    def stack(*by_fit: Any) -> np.ndarray:
        array = np.array(by_fit + by_fit[-1:] * (size - len(by_fit)))
        return array if array.dtype == np.int32 else array.astype(float, copy=False)

    return jax.tree.map(stack, *data)


class Cohort:
    """Each fit has ``design.chains`` lanes in turn, and a key. If ``whole``, reports have all the sites."""

    def __init__(
        self,
        design: Design,
        data: Sequence[FitData],
        keys: np.ndarray,
        effort: Effort,
        placement: Placement,
        whole: bool,
    ) -> None:
        self._design, self._placement, self._keys, self._whole = design, placement, keys, whole
        self.efforts, self.unfinished = [effort] * len(data), np.ones(len(data), bool)
        self.turns = 0  # that all lanes have taken, whether or not they were needed
        self._iterations, self._rounds = np.zeros((2, len(data) * design.chains), int)
        self._data = self._call(jax.device_put, stacked(data, placement.fits), placement.device)
        if (kind := (design, placement, whole, *map(np.shape, jax.tree.leaves(data[0])))) in _compiled:
            self._lanes = self._started()
        else:
            _compiled.add(kind)
            self._lanes = self._started_while_compiling()

    def _started(self) -> programs.Lane:
        batches = np.arange(self._placement.fits).reshape(-1, self._placement.batch)
        start = self._run(programs.start, self._design)
        started = [start(self._take(self._data, fits)) for fits in batches if fits[0] < len(self.efforts)]
        started += started[-1:] * (len(batches) - len(started))
        return started[0] if len(started) == 1 else self._run(programs.join)(started)

    def _started_while_compiling(self) -> programs.Lane:
        """Give the later programs nothing to do, so that they compile on the other cores meanwhile."""
        start = programs.compiled(programs.start, self._placement.device.platform, self._design)
        shapes = self._call(start.eval_shape, self._take(self._data, np.arange(self._placement.batch)))

        def blank(lanes: int, shapes: Any) -> Any:
            zeros = jax.tree.map(lambda x: np.zeros((lanes, *x.shape[1:]), x.dtype), shapes)
            return self._call(jax.device_put, zeros, self._placement.device)

        def advance(width: int) -> None:
            orders = programs.take(self._orders(), np.zeros(width, int))
            self._run(programs.advance, self._design)(self._data, orders, blank(width, shapes), np.int32(0))

        def report() -> None:
            self._reported([0], blank(self._placement.fits * self._design.chains, shapes.draws))

        widths = self._widths if self._placement.device.platform != "cpu" else self._widths[:1]
        jobs: list[Callable[[], Any]] = [
            self._started,
            *(partial(advance, width) for width in widths),
            report,
        ]
        return run_all(lambda job: job(), jobs)[0]

    @property
    def _widths(self) -> list[int]:
        """The numbers of lanes that may advance together, widest first."""
        widths = [self._placement.lanes]
        while widths[-1] >= NARROWER * self._design.chains:
            widths.append(ceil(widths[-1] / NARROWER))
        return widths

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
        orders, chains, placement, widths = self._orders(), self._design.chains, self._placement, self._widths
        while True:
            left = (orders.goal - self._iterations).clip(0)
            done = 1 - left.reshape(-1, chains).mean(1) / orders.goal[::chains].clip(1)
            yield done
            waiting = np.count_nonzero(left)
            if waiting < placement.lanes * placement.threads and (self.unfinished & (done == 1)).any():
                return
            width = next((width for width in widths if waiting >= _LEAST_FULL * width), widths[-1])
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

    def reports(self) -> Iterator[tuple[int, Report]]:
        """Yield each unfinished fit that has its draws."""
        reached, width = self._iterations.reshape(len(self.efforts), -1).min(1), self._placement.reported
        unfinished = np.flatnonzero(self.unfinished).tolist()
        ready = [fit for fit in unfinished if reached[fit] >= self.efforts[fit].iterations]
        for first in range(0, len(ready), width):
            fits = ready[first : first + width]
            summary, sites, predicted = self._reported(fits, self._lanes.draws)
            for i, fit in enumerate(fits):
                own = {name: values[i, :, : self.efforts[fit].draws] for name, values in sites.items()}
                yield fit, Report(Summary(*(x[i] for x in summary)), own, tuple(x[i] for x in predicted))

    def _reported(self, fits: list[int], draws: Any) -> Report:
        """Return the reports of these fits as one batch."""
        asked = np.array([(fit, self.efforts[fit].draws) for fit in fits], np.int32)
        index, n = pad(asked, self._placement.reported).T
        few = self._placement.device.platform == "cpu" and n.max() <= _FEW_DRAWS
        summarise = self._run(
            programs.summarise, self._design, _FEW_DRAWS if few else self._design.room, self._whole
        )
        summary, sites, by_pair = summarise(self._data, draws, index, n)
        predicted = self._run(programs.check)(self._data.grids, index, by_pair)
        return jax.tree.map(np.asarray, Report(summary, sites, predicted))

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
    """Whether a sorted ``index`` names each of the batch once."""
    return len(jax.tree.leaves(batch)[0]) == len(index) == len(set(index.tolist()))

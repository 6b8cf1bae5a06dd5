"""Fits as units of work: one fit from counts to a checked posterior, and many shared among devices."""

import io
import json
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from amrjax.mixture.cells import Cells, Counts
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import of_pair, reported, rows_of, with_multidrug
from amrjax.mixture.inference.diagnostics import shortfall, summarise
from amrjax.mixture.inference.predictive import Check, predictive_check
from amrjax.mixture.inference.sampling import Effort, sample
from amrjax.mixture.inference.starts import find_modes
from amrjax.mixture.inference.target import Runner, Target
from amrjax.mixture.joint.boxes import Boxes
from amrjax.mixture.model.priors import Priors, anchors
from amrjax.mixture.model.program import with_default_priors, with_paper_priors
from amrjax.mixture.options import SamplingOptions
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.results.record import Outcome
from amrjax.mixture.status import FEWEST_ISOLATES, find_support, nothing_to_sample
from amrjax.runtime.batching import Batcher
from amrjax.runtime.chunks import cores, run_all
from amrjax.runtime.devices import Device
from amrjax.runtime.keys import label_keys

ACCELERATOR_BATCH = 256  # fits; a smaller screen stays on the CPU unless a device is named
_CPU_SHARD = 16  # fits: some seconds of work, and chains enough for 64 cores
_ATTEMPTS = 3


class Task(NamedTuple):
    """One fit that is due. ``label`` names its stratum."""

    data: DrugSet
    label: tuple[str, ...]


class FitError(RuntimeError):
    """Names the stratum and drugs of a fit that failed. Its ``__cause__`` is what stopped it."""


@dataclass(frozen=True)
class Fits:
    """Fits that are each kept whole, as a `Fit`. See `amrjax.runtime.units.Units`."""

    tasks: list[Task]
    options: SamplingOptions
    batch: int | None = 1  # fits under one vmap; None for the device's usual number

    def __len__(self) -> int:
        return len(self.tasks)

    @property
    def workload(self) -> float:
        """An accelerator gains only by running fits together."""
        return 0

    def shard_size(self, accelerator: bool) -> int:
        return 1

    def take(self, indices: Sequence[int]) -> Self:
        return replace(self, tasks=[self.tasks[i] for i in indices])

    def inputs(self) -> tuple[Any, Iterable[Task]]:
        return (type(self).__name__, self.options), self.tasks

    def compute(self, devices: list[Device], progress: bool | None) -> list[Any]:
        batch = self.batch or (1 if devices[0].platform == "cpu" else ACCELERATOR_BATCH)
        runners = [self._runner(device, batch) for device in devices[: max(1, ceil(len(self) / batch))]]
        sampling_progress = progress if len(self) == 1 else False

        def compute_one(index: int) -> Any:
            (data, label), runner = self.tasks[index], runners[index % len(runners)]
            with runner.batcher.task() if runner.batcher else nullcontext():
                try:
                    return self._keep(fit_drugs(data, self.options, runner, label, sampling_progress))
                except Exception as error:  # the other fits go on
                    name = ", ".join(filter(None, [*label, *data.drugs]))
                    failure = FitError(f"{name}: {type(error).__name__}: {error}")
                    failure.__cause__ = error
                    return failure

        # Twice a batch of fits are under way, so that quick ones can be batched apart from slow ones.
        under_way = 2 * batch * len(runners) if batch > 1 else max(cores(), len(runners))
        return run_all(compute_one, range(len(self)), title="Fitting", progress=progress, threads=under_way)

    def _runner(self, device: Device, batch: int) -> Runner:
        precision = self.options.precision or ("float32" if device.platform == "tpu" else "float64")
        threads = max(1, cores() // max(len(self), 1))  # with fewer fits than cores, chains fill the rest
        batcher = Batcher(batch * self.options.chains) if batch > 1 else None
        return Runner(device, precision == "float64", threads, batcher)

    def _keep(self, fit: Fit) -> Any:
        return fit

    def to_bytes(self, result: Any) -> bytes:
        verdict = result.status, result.reason, result.divergences
        return _pack([result.summary.to_dict("split"), verdict, list(result._checks.items())], result._sites)

    def from_bytes(self, contents: Sequence[bytes]) -> list[Any]:
        return [self._restore(task.data, *_unpack(x)) for task, x in zip(self.tasks, contents, strict=True)]

    def _restore(self, data: DrugSet, fields: Any, arrays: dict[str, np.ndarray]) -> Any:
        summary, (status, reason, divergences), checks = fields
        checks = {
            pair: Check(list(map(np.array, edges)), np.array(observed), np.array(expected), p_value, misfit)
            for pair, (edges, observed, expected, p_value, misfit) in checks
        }
        return Fit(pd.DataFrame(**summary), status, reason, divergences, data, arrays, checks)


class ScreenFits(Fits):
    """The fits of a screen, which keeps only a little of each."""

    @property
    def _joint(self) -> bool:
        return any(task.data.joint for task in self.tasks[:1])

    @property
    def workload(self) -> float:
        return 0 if self._joint else len(self) / ACCELERATOR_BATCH

    def shard_size(self, accelerator: bool) -> int:
        if self._joint:
            return 1
        if accelerator:
            return 2 * (self.batch or ACCELERATOR_BATCH)
        return max(_CPU_SHARD, 2 * (self.batch or 1))

    def _keep(self, fit: Fit) -> Outcome:
        return Outcome.of(fit._data, fit)

    def to_bytes(self, result: Outcome) -> bytes:
        return _pack([result.row, result.components], result.draws)

    def _restore(self, data: DrugSet, fields: Any, arrays: dict[str, np.ndarray]) -> Outcome:
        row, components = fields
        return Outcome(row, data, arrays, components and np.array(components))


def _pack(fields: Any, arrays: dict[str, Any]) -> bytes:
    """Store JSON and arrays. A pickle would run whatever someone had put in an output folder."""
    text = json.dumps(fields, default=lambda value: value.tolist())
    np.savez(buffer := io.BytesIO(), fields=np.frombuffer(text.encode(), np.uint8), **arrays)
    return buffer.getvalue()


def _unpack(content: bytes) -> tuple[Any, dict[str, np.ndarray]]:
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        arrays = dict(stored)
    return json.loads(arrays.pop("fields").tobytes()), arrays


def padded(cells: Counts, platform: str) -> Cells | Boxes:
    # A CPU wants blocks that stay in its cache, and an accelerator few steps.
    return cells.laid_out() if cells.drugs == 2 else Boxes.of(cells, width=64 if platform == "cpu" else 2048)


def fit_drugs(
    data: DrugSet, options: SamplingOptions, runner: Runner, label: tuple[str, ...], progress: bool | None
) -> Fit:
    """Fit one set of drugs, with longer chains until it converges. ``label`` names its stratum."""
    if verdict := nothing_to_sample(data):
        return Fit.unsampled(data, *verdict)
    cells, own = padded(data.cells, runner.device.platform), isinstance(options.priors, Priors)
    if options.priors == "paper":
        target = Target(with_paper_priors, (cells,), runner, fusable=not data.joint)
    else:
        arguments = cells, anchors(data.cells), options.priors if own else Priors()
        target = Target(
            with_default_priors, arguments, runner, fusable=not own and (runner.float64 or not data.joint)
        )
    modes, effort = find_modes(target, data.cells), Effort(options.chains, options.warmup, options.draws)
    for key in label_keys(options.seed, [(*label, *data.drugs, str(i)) for i in range(_ATTEMPTS)]):
        draws = sample(target, modes, effort, key, progress)
        sites = with_multidrug(draws.sites, data)
        summary, support = summarise(rows_of(sites, data)), find_support(data, sites)
        shown = reported(support, summary, data)
        if not (fault := shortfall(summary[shown], draws.diverging)):
            break
        effort = effort.raised()
    summary.loc[~shown | bool(fault), "mean":"upper"] = np.nan
    status, reason = ("not_converged", fault) if fault else (support.status, support.reason)
    checks = {
        place: predictive_check(margin, of_pair(sites, data, place), key)
        for place, margin in enumerate(map(data.cells.among, data.pairs))
        if not fault and margin.counts.sum() >= FEWEST_ISOLATES
    }
    return Fit(summary, status, reason, int(draws.diverging.sum()), data, sites, checks)

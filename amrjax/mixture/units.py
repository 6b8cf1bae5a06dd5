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

from amrjax.mixture.cells import for_likelihood
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import (
    FEWEST_ISOLATES,
    Verdict,
    find_support,
    nothing_to_sample,
    pair_sites,
    reported,
    row_draws,
    with_multidrug,
)
from amrjax.mixture.inference import diagnostics
from amrjax.mixture.inference.diagnostics import PredictiveCheck
from amrjax.mixture.inference.sampling import SamplerSettings, sample
from amrjax.mixture.inference.starts import find_modes
from amrjax.mixture.inference.target import Runner, Target
from amrjax.mixture.model.priors import Priors, anchors
from amrjax.mixture.model.program import with_default_priors, with_paper_priors
from amrjax.mixture.options import SamplingOptions
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.results.record import slimmed
from amrjax.report import Decimal, Note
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
    """The mixture's `amrjax.runtime.units.Units`. Each one's result is a `Fit`."""

    tasks: list[Task]
    options: SamplingOptions
    batch: int | None = 1  # fits under one vmap; None for the device's usual number
    screen: bool = False  # a screen keeps few of each fit's draws

    def __len__(self) -> int:
        return len(self.tasks)

    @property
    def _batchable(self) -> bool:
        """An accelerator gains only by running fits together, which joint ones cannot."""
        return self.screen and not any(task.data.joint for task in self.tasks[:1])

    @property
    def workload(self) -> float:
        return len(self) / ACCELERATOR_BATCH if self._batchable else 0

    def shard_size(self, accelerator: bool) -> int:
        if not self._batchable:
            return 1
        if accelerator:
            return 2 * (self.batch or ACCELERATOR_BATCH)
        return max(_CPU_SHARD, 2 * (self.batch or 1))

    def take(self, indices: Sequence[int]) -> Self:
        return replace(self, tasks=[self.tasks[i] for i in indices])

    def inputs(self) -> tuple[Any, Iterable[Task]]:
        return ("mdr", self.screen, self.options), self.tasks

    def compute(self, devices: list[Device], progress: bool | None) -> list[Fit | FitError]:
        batch = self.batch or (1 if devices[0].platform == "cpu" else ACCELERATOR_BATCH)
        runners = [self._runner(device, batch) for device in devices[: max(1, ceil(len(self) / batch))]]
        sampling_progress = progress if len(self) == 1 else False

        def compute_one(index: int) -> Fit | FitError:
            (data, label), runner = self.tasks[index], runners[index % len(runners)]
            with runner.batcher.task() if runner.batcher else nullcontext():
                try:
                    fit = fit_drugs(data, self.options, runner, label, sampling_progress)
                    return slimmed(fit) if self.screen else fit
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

    def to_bytes(self, result: Fit) -> bytes:
        """Store JSON and arrays. A pickle would run whatever someone had put in an output folder."""
        fields = result.summary.to_dict("split"), result.divergences, result._verdict, result._checks
        text = json.dumps(fields, default=lambda array: array.tolist())
        arrays: dict[str, Any] = {"fields": np.frombuffer(text.encode(), np.uint8), **result._sites}
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    def from_bytes(self, contents: Sequence[bytes]) -> list[Fit]:
        return [_stored_fit(content, task.data) for content, task in zip(contents, self.tasks, strict=True)]


def _stored_fit(content: bytes, data: DrugSet) -> Fit:
    sites = dict(np.load(io.BytesIO(content), allow_pickle=False))
    summary, divergences, (status, reasons), stored_checks = json.loads(sites.pop("fields").tobytes())
    checks = {
        int(pair): PredictiveCheck(list(map(np.array, edges)), np.array(observed), np.array(expected), *rest)
        for pair, (edges, observed, expected, *rest) in stored_checks.items()
    }
    verdict = Verdict(status, tuple(map(_stored_note, reasons)))
    return Fit(pd.DataFrame(**summary), divergences, verdict, data, sites, checks)


def _stored_note(stored: Any) -> Any:
    """Rebuild a note, or one of its values, from the lists that JSON made of them."""
    match stored:
        case [str(term), list(values)]:
            return Note(term, tuple((name, _stored_note(value)) for name, value in values))
        case [number, str(spec)]:
            return Decimal(number, spec)
    return stored


def fit_drugs(
    data: DrugSet, options: SamplingOptions, runner: Runner, label: tuple[str, ...], progress: bool | None
) -> Fit:
    """Fit one set of drugs, with longer chains until it converges. ``label`` names its stratum."""
    if verdict := nothing_to_sample(data):
        return Fit.unsampled(data, verdict)
    target = _target(data, options.priors, runner)
    modes = find_modes(target, data.cells)
    settings = SamplerSettings(options.chains, options.warmup, options.draws)
    for key in label_keys(options.seed, [(*label, *data.drugs, str(i)) for i in range(_ATTEMPTS)]):
        draws = sample(target, modes, settings, key, progress)
        sites = with_multidrug(draws.sites, data)
        summary = diagnostics.summarise(row_draws(sites, data))
        support = find_support(data, sites)
        shown = reported(support, summary, data)
        if (fault := diagnostics.convergence_fault(summary[shown], draws.diverging)) is None:
            break
        settings = settings.for_retry()
    divergences = int(draws.diverging.sum())
    if fault is not None:
        summary.loc[:, "mean":"upper"] = np.nan
        return Fit(summary, divergences, Verdict("not_converged", (fault,)), data, sites, {})
    summary.loc[~shown, "mean":"upper"] = np.nan
    checks = {
        index: diagnostics.predictive_check(margin, pair_sites(sites, data, pair), key)
        for index, pair in enumerate(data.pairs)
        if (margin := data.cells.among(pair)).n >= FEWEST_ISOLATES
    }
    return Fit(summary, divergences, support.verdict, data, sites, checks)


def _target(data: DrugSet, priors: str | Priors, runner: Runner) -> Target:
    cells = for_likelihood(data.cells, runner.device.platform)
    if priors == "paper":
        return Target(with_paper_priors, (cells,), runner, fusable=not data.joint)
    custom = isinstance(priors, Priors)
    arguments = cells, anchors(data.cells), priors if custom else Priors()
    fusable = not custom and (runner.float64 or not data.joint)
    return Target(with_default_priors, arguments, runner, fusable=fusable)

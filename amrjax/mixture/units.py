"""Fits as units of work: one fit from counts to a checked posterior, and many shared among devices."""

import io
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.inference import placement
from amrjax.mixture.inference.effort import first_effort
from amrjax.mixture.inference.predictive import PredictiveCheck
from amrjax.mixture.options import SamplingOptions
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.sampling import sample
from amrjax.mixture.support import Verdict, nothing_to_sample
from amrjax.report import Decimal, Note
from amrjax.runtime.chunks import cores, progress_bar, run_all
from amrjax.runtime.devices import Device
from amrjax.runtime.keys import label_keys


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
    def _joint(self) -> bool:
        return any(task.data.structure.joint for task in self.tasks[:1])

    @property
    def workload(self) -> float:
        # A joint fit's gradient has loops of its own, and an accelerator waits for the host at each turn.
        return 0 if self._joint else len(self) / placement.LEAST_FOR_ACCELERATOR

    def _batch(self, accelerator: bool) -> int:
        room = first_effort(self.options.chains, self.options.warmup, self.options.draws).room
        return self.batch or placement.usual_batch(self._joint, accelerator, self.options.chains * room)

    def shard_size(self, accelerator: bool) -> int:
        return placement.shard_size(self._joint, self._batch(accelerator))

    def take(self, indices: Sequence[int]) -> Self:
        return replace(self, tasks=[self.tasks[i] for i in indices])

    def inputs(self) -> tuple[Any, Iterable[Task]]:
        return ("mdr", self.screen, self.options), self.tasks

    def compute(self, devices: list[Device], progress: bool | None) -> list[Fit | FitError]:
        if not self.screen and (
            verdict := nothing_to_sample(self.tasks[0].data)
        ):  # a screen has left those out
            return [Fit.unsampled(self.tasks[0].data, verdict)]
        accelerator, results = devices[0].platform != "cpu", dict[int, Fit | FitError]()
        with progress_bar(len(self), "Fitting", progress, at_once=self.screen) as bar:

            def run(cohort: tuple[list[int], placement.Placement]) -> None:
                results.update(self._sample(*cohort, bar.update))

            sizes = [task.data.cells.size for task in self.tasks]
            cohorts = placement.divide(
                sizes, self._joint, self.options.chains, self._batch(accelerator), devices
            )
            # An accelerator has two cohorts under way, so that it runs one while the host prepares the other.
            run_all(run, cohorts, threads=2 * len(devices) if accelerator else max(cores(), len(devices)))
        return [results[index] for index in range(len(self))]

    def _sample(
        self, indices: list[int], where: placement.Placement, count: Callable[[float], Any]
    ) -> dict[int, Fit | FitError]:
        """Return each task's fit. An error fails those of the cohort that it stopped, and no others."""
        tasks, results = [self.tasks[index] for index in indices], dict[int, Fit | FitError]()
        keys = label_keys(self.options.seed, [(*label, *data.drugs) for data, label in tasks])
        try:
            for i, fit in sample(
                [task.data for task in tasks], keys, self.options, where, not self.screen, count
            ):
                results[indices[i]] = fit
        except Exception as error:
            return {index: results.get(index) or _failure(self.tasks[index], error) for index in indices}
        return results

    def to_bytes(self, result: Fit) -> bytes:
        """Store JSON and arrays. A pickle would run whatever someone had put in an output folder."""
        fields = result._estimates, result.divergences, result._verdict, result._checks
        text = json.dumps(fields, default=lambda array: array.tolist())
        arrays: dict[str, Any] = {"fields": np.frombuffer(text.encode(), np.uint8), **result._sites}
        np.savez(buffer := io.BytesIO(), **arrays)
        return buffer.getvalue()

    def from_bytes(self, contents: Sequence[bytes]) -> list[Fit]:
        return [_stored_fit(content, task.data) for content, task in zip(contents, self.tasks, strict=True)]


def _failure(task: Task, error: Exception) -> FitError:
    name = ", ".join(filter(None, [*task.label, *task.data.drugs]))
    failure = FitError(f"{name}: {type(error).__name__}: {error}")
    failure.__cause__ = error
    return failure


def _stored_fit(content: bytes, data: DrugSet) -> Fit:
    sites = dict(np.load(io.BytesIO(content), allow_pickle=False))
    summary, divergences, (status, reasons), stored_checks = json.loads(sites.pop("fields").tobytes())
    checks = {
        int(pair): PredictiveCheck(list(map(np.array, edges)), np.array(observed), np.array(expected), *rest)
        for pair, (edges, observed, expected, *rest) in stored_checks.items()
    }
    verdict = Verdict(status, tuple(map(_stored_note, reasons)))
    return Fit(np.array(summary), divergences, verdict, data, sites, checks)


def _stored_note(stored: Any) -> Any:
    """Rebuild a note, or one of its values, from the lists that JSON made of them."""
    match stored:
        case [str(term), list(values)]:
            return Note(term, tuple((name, _stored_note(value)) for name, value in values))
        case [number, str(spec)]:
            return Decimal(number, spec)
    return stored

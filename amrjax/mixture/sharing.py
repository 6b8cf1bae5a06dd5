"""Many fits, shared among cores and devices."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import NamedTuple

from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.fitting import Settings, fit_drugs
from amrjax.mixture.outcome import Outcome
from amrjax.runtime.batching import Batcher
from amrjax.runtime.chunks import cores, run_all
from amrjax.runtime.devices import Device

ACCELERATOR_BATCH = 256  # fits; a smaller screen stays on the CPU unless a device is named


class Task(NamedTuple):
    """One fit that is due. ``label`` names its stratum."""

    data: DrugSet
    label: tuple[str, ...]


def fit_all(
    tasks: Sequence[Task], settings: Settings, devices: list[Device], batch: int | None, progress: bool | None
) -> list[Outcome | Exception]:
    """Deal the tasks out to ``devices``. Return each one's outcome, or what stopped it."""
    batch = batch or (1 if devices[0].platform == "cpu" else ACCELERATOR_BATCH)
    # With fewer fits than cores, the chains fill the rest.
    threads, width = max(1, cores() // max(len(tasks), 1)), batch * settings.effort.chains
    runners = [
        replace(settings.runner(device), threads=threads, batcher=Batcher(width) if batch > 1 else None)
        for device in devices[: max(1, -(-len(tasks) // batch))]
    ]

    def fit(place: int) -> Outcome | Exception:
        (data, label), runner = tasks[place], runners[place % len(runners)]
        with runner.batcher.task() if runner.batcher else nullcontext():
            try:
                return Outcome.of(data, fit_drugs(data, settings, runner, label, False))
            except Exception as error:  # the other fits go on
                return error

    # Twice a batch of fits are under way, so that quick ones can be batched apart from slow ones.
    under_way = 2 * batch * len(runners) if batch > 1 else max(cores(), len(runners))
    return run_all(fit, range(len(tasks)), title="Fitting", progress=progress, threads=under_way)

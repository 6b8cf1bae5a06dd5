"""`screen_mdr`: every pair of drugs, for each organism in every stratum."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError, counted
from amrjax.isolates import mic_drugs
from amrjax.isolates.strata import Strata, group, stratify
from amrjax.mixture.drug_set import DrugSet, Readings, readings_of, species_of
from amrjax.mixture.multidrug import mdr_classes, observe
from amrjax.mixture.options import SamplingOptions, ScreenOptions
from amrjax.mixture.results.changes import CHANGE_COLUMNS
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.results.record import PATTERN_COLUMNS, Record, table_columns
from amrjax.mixture.results.screen import Screen
from amrjax.mixture.structure import Structure, structure_of
from amrjax.mixture.support import FEWEST_ISOLATES, Verdict, nothing_to_sample, too_few
from amrjax.mixture.units import FitError, Fits, Task
from amrjax.options import RunOptions, takes
from amrjax.reference import UNKNOWN_ORGANISM
from amrjax.report import Notes, note
from amrjax.runtime.units import complete, devices_for


@takes(ScreenOptions)
def screen_mdr(isolates: Any, drugs: Sequence[str] | None = None, **options: Any) -> Screen:
    """Fit the mixture to every pair of drugs, for each species in every stratum.

    Each fit draws until it has an ESS of 400 and an R-hat under 1.01. Joint fits, and small screens, run on
    the CPU unless another device is named.

    Parameters
    ----------
    isolates : DataFrame or path
        Anything that `read` takes. `add_periods` makes a ``period`` to stratify by.
    drugs : list of str, optional
        By default, every drug with MICs.
    {options}

    Returns
    -------
    Screen

    Examples
    --------
    >>> import amrjax
    >>> amrjax.screen_mdr(amrjax.example_mics()).table.loc[0, ["drug_1", "drug_2", "status"]].tolist()
    ['AMP', 'CHL', 'ok']
    """
    checked = ScreenOptions(drugs=drugs, **options)
    return complete(prepare(isolates, checked), checked)


@dataclass(frozen=True)
class PreparedScreen:
    """A screen before its fits."""

    labels: pd.DataFrame  # a row for each species in each stratum
    rows: list[Record | Task]  # each one's sets of drugs in turn: a task where a fit is due
    units: Fits
    structure: Structure
    run_options: RunOptions

    @property
    def n_strata(self) -> int:
        return len(self.labels)

    def describe(self) -> str:
        """Say how many fits are due, and where they will run."""
        devices = devices_for(self.units, self.run_options)
        where = (
            "the CPU" if devices[0].platform == "cpu" else counted(len(devices), devices[0].platform.upper())
        )
        left_out = len(self.rows) - len(self.units)
        text = f"{counted(len(self.units), 'fit')} to run on {where}."
        return (
            f"{text} Too few isolates, or too little variation, rule out {left_out:,} more."
            if left_out
            else text
        )

    def assemble(self, results: Sequence[Fit | FitError]) -> Screen:
        if failures := [result for result in results if isinstance(result, FitError)]:
            share = f"{len(failures):,} of {counted(len(results), 'fit')}"
            warnings.warn(
                f"{share} failed, and have no estimates. The first: {failures[0]}", RuntimeWarning, 4
            )
        fits, notes = iter(results), Notes()
        records = [_fitted(row, next(fits)) if isinstance(row, Task) else row for row in self.rows]
        rows = pd.DataFrame([record.row() for record in records], columns=table_columns(self.structure))
        for name in ("reason", "note"):
            rows[name] = notes.record(rows[name].tolist())
        labels = self.labels.take(np.repeat(np.arange(self.n_strata), len(rows) // self.n_strata))
        table = pd.concat([labels.reset_index(drop=True), rows], axis=1)
        by, options = list(self.labels), (self.units.options, self.run_options)
        return Screen(table.copy(), table, by, self.structure, records, notes, *options)


def _fitted(task: Task, fit: Fit | FitError) -> Record:
    if isinstance(fit, FitError):  # one bad fit never stops the screen, and its row says why
        reason = note("mdr_failed", error=str(fit.__cause__))
        fit = Fit.unsampled(task.data, Verdict("failed", (reason,)))
    return Record(task.label, fit.drugs, fit.n, fit._verdict, task.data, fit)


def prepare(isolates: Any, options: ScreenOptions) -> PreparedScreen:
    """Count the readings of each pair of drugs, or of all together, by species and stratum."""
    structure, reserved = (
        structure_of(options.drugs_per_fit),
        [*table_columns(structure_of(2)), *CHANGE_COLUMNS],
    )
    if options.joint:
        reserved += [*table_columns(structure), *PATTERN_COLUMNS]
    table, strata = stratify(isolates, options.by, reserved=reserved)
    if (drugs := options.drugs) is None:
        drugs = [drug for drug in mic_drugs(table) if table[f"{drug}_mic"].notna().any()]
    readings = readings_of(table, drugs)
    sets = [tuple(range(len(drugs)))] if options.joint else _pairs(readings, options.across_classes)
    # Categories keep the strata in their order, which for periods is that of time.
    columns = {
        name: pd.Series(pd.Categorical(column, column.dropna().unique()).take(strata.codes))
        for name, column in strata.labels.items()
        if name != "organism"
    }
    groups = group({"organism": species_of(table), **columns}, len(table))
    rows = list(_enumerate_fits(table, groups, readings, sets))
    tasks = [row for row in rows if isinstance(row, Task)]
    units = Fits(tasks, options.only(SamplingOptions), options.batch, screen=True)
    return PreparedScreen(groups.labels, rows, units, structure, options.only(RunOptions))


def _pairs(readings: list[Readings], across_classes: bool) -> list[tuple[int, ...]]:
    drugs = [reading.drug for reading in readings]
    pairs: list[tuple[int, ...]] = list(combinations(range(len(drugs)), 2))
    if across_classes:
        classes = mdr_classes(drugs)
        pairs = [(a, b) for a, b in pairs if classes[a] != classes[b]]
    if not pairs:
        needed = "two drugs of different classes" if across_classes else "two drugs"
        raise InputError(f"A screen needs MICs of {needed}, and has {', '.join(drugs) or 'none'}.")
    return pairs


def _enumerate_fits(
    table: pd.DataFrame, groups: Strata, readings: list[Readings], sets: list[tuple[int, ...]]
) -> Iterator[Record | Task]:
    """Yield every group's ``sets`` of drugs: a record where there is nothing to sample, and else a task."""
    members = np.split(np.argsort(groups.codes, kind="stable"), np.cumsum(np.bincount(groups.codes))[:-1])
    organisms = groups.labels["organism"].tolist()
    several_species = len(set(organisms)) > 1
    joint = len(sets[0]) > 2
    panels = observe(table, groups.codes) if joint else []
    needed = note("mdr_any_drug" if joint else "mdr_both_drugs")
    drugs_of = {chosen: tuple(readings[d].drug for d in chosen) for chosen in sets}
    for index, label in enumerate(groups.texts()):
        in_group = [reading.take(members[index]) for reading in readings]
        tested = np.array([reading.mics >= 0 for reading in in_group], float)
        both = (tested @ tested.T).astype(int).tolist()
        for chosen, drugs in drugs_of.items():
            n = int(tested.any(axis=0).sum()) if joint else both[chosen[0]][chosen[1]]
            # Most pairs of a large screen have too few isolates, and are not worth counting.
            if n < FEWEST_ISOLATES:
                yield Record(label, drugs, n, too_few(n, needed))
            elif organisms[index] == UNKNOWN_ORGANISM and several_species:
                yield Record(label, drugs, n, Verdict("not_identified", (note("mdr_unknown_organism"),)))
            else:
                data = DrugSet.from_readings(*(in_group[d] for d in chosen))
                data = replace(data, panel=panels[index]) if joint else data
                if verdict := nothing_to_sample(data):
                    yield Record(label, drugs, n, verdict, None if verdict.status == "too_few" else data)
                else:
                    yield Task(data, label)

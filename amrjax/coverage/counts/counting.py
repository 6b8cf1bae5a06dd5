"""From a table of isolates to its `Counts`."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from amrjax.coverage.counts.infections import Infections, by_unit
from amrjax.coverage.counts.outcomes import IsolateOutcomes, agents_of
from amrjax.coverage.counts.pathogens import Pathogens, SortedIsolates, find_pathogens, sort_isolates
from amrjax.coverage.counts.regimens import resolve_regimens
from amrjax.coverage.counts.results import FAILING_I, LOST, PLAIN_I, R, S, coded_results
from amrjax.coverage.counts.rule_tables import Regimen, rule_table
from amrjax.coverage.counts.single_tests import are_single_tests, stacked
from amrjax.coverage.counts.tallies import OutcomeCounts, Reliance, gathered, unwritten
from amrjax.coverage.options import CountingOptions
from amrjax.errors import InputError
from amrjax.isolates.cultures import calendar_days, find_cultures
from amrjax.isolates.strata import Strata, stratify
from amrjax.isolates.table import reported_drugs, steps_of
from amrjax.runtime.chunks import run_all

# Other ways to read the doubtful results: a code, and what it is taken for.
READINGS = {"lost_fail": (LOST, R), "lost_cover": (LOST, S), "i_fails": (PLAIN_I, FAILING_I)}


@dataclass(frozen=True, kw_only=True)
class Source:
    """What the isolates were."""

    organisms: Pathogens  # the isolates' own, which `Counts.reliance` refers to
    unit: str = "isolate"
    standards: tuple[str | None, ...] = ()  # of the regimens' results, with None for those that name none
    dates: tuple[str, ...] = ()  # the first and the last
    steps: list[tuple[str, dict[str, str | int]]] = field(default_factory=list)
    repeats: np.ndarray | None = None  # [organisms]: isolates that look like repeat cultures


@dataclass(frozen=True)
class Counts:
    """All that the posteriors take, from isolates or from an aggregated table."""

    strata: Strata
    pathogens: Pathogens
    regimens: dict[str, Regimen]  # as typed, with their agents
    outcomes: OutcomeCounts
    source: Source
    reliance: list[list[Reliance]]  # by regimen
    inferred: dict[str, int]  # by drug, the results that certain rules filled
    overridden: dict[str, int]  # and the reported ones that a rule made fail
    # For each of `READINGS` that makes a difference: the regimens concerned, and their counts.
    readings: dict[str, tuple[list[int], OutcomeCounts]] = field(default_factory=dict)
    drugs: tuple[str, ...] = ()  # that `OutcomeCounts.cascade` refers to
    isolates: SortedIsolates | None = None  # for pooling and for paired comparisons

    def under(self, reading: str) -> "Counts":
        """Return the counts as they are if doubtful results are read another way."""
        if reading not in self.readings:
            return self
        regimens, reread = self.readings[reading]
        outcomes = OutcomeCounts(*(array.copy("K") for array in self.outcomes))
        outcomes.write((slice(None), regimens), reread)
        isolates = self.isolates and _reread(self.isolates, reading)
        return replace(self, outcomes=outcomes, isolates=isolates)

    def without_isolates(self) -> "Counts":
        strata = replace(self.strata, codes=np.empty(0, np.intp))
        return replace(self, strata=strata, isolates=None, readings={})


def count_isolates(
    source: Any,
    options: CountingOptions,
    reserved: tuple[str, ...],
    progress: bool | None,
    *,
    unit: str | None = "isolate",
    apart: bool = False,
) -> Counts:
    """Read, stratify and count. ``reserved`` are the result's own columns.

    Pathogens that are counted ``apart`` learn nothing from the others of their stratum.
    """
    table, strata = stratify(source, options.by, reserved=reserved)
    regimens = resolve_regimens(table, options.regimens, options.calibrated)
    agents = list(regimens.values())
    organisms, organism = find_pathogens(table, strata)
    needed, names, columns = list(agents_of(agents)), tuple(organisms.names), tuple(reported_drugs(table))
    surrogates = {
        name for drug in needed if options.calibrated for name in rule_table(names, drug, columns).surrogates
    }
    results, standards = coded_results(table, needed, surrogates, organism, options)
    if single := are_single_tests(table, regimens):
        organisms, organism, results = stacked(organisms, organism, results)
    unit = _unit(table, unit, options.calibrated)
    cultures = find_cultures(table, strata.codes, merge=unit == "infection")
    described = Source(
        organisms=organisms,
        unit="isolate" if cultures.shared is None else unit,
        standards=standards,
        dates=_dates(table),
        steps=steps_of(table),
        repeats=np.bincount(organism[cultures.repeats], minlength=len(organisms.n)),
    )
    isolates = sort_isolates(organisms.apart() if apart else organisms, organism, results, cultures.shared)
    isolates = replace(isolates, linked=not single)
    pathogens = isolates.pathogens if isolates.culture is None else Infections(isolates).pathogens
    counter = _Counter(isolates, pathogens, agents, options)
    reliance: list[list[Reliance]] = [[] for _ in agents]
    inferred, overridden = Counter[str](), Counter[str]()
    for found, changes in run_all(counter.count, isolates.chunks(), title="Counting", progress=progress):
        for whole, part in zip(reliance, found, strict=True):
            whole += part
        for drug, (n_inferred, n_overridden) in changes.items():
            inferred[drug] += n_inferred
            overridden[drug] += n_overridden
    return Counts(
        strata,
        organisms if apart else pathogens,
        regimens,
        counter.counts,
        described,
        list(map(gathered, reliance)),
        dict(+inferred),
        dict(+overridden),
        counter.readings,
        tuple(isolates.results),
        None if single else isolates,
    )


def _unit(table: pd.DataFrame, asked: str | None, calibrated: bool) -> str:
    lacking = [role for role in ("patient", "date") if role not in table]
    if asked == "infection" and lacking:
        raise InputError(
            f"unit='infection' needs each isolate's {lacking[0]}, to tell which were grown together. Name "
            f"its column with read(..., columns={{'its header': {lacking[0]!r}}})."
        )
    return asked or ("infection" if calibrated and not lacking else "isolate")


def _dates(table: pd.DataFrame) -> tuple[str, ...]:
    if "date" not in table or table["date"].dtype.kind != "M" or pd.isna(first := table["date"].min()):
        return ()
    return tuple(map(str, calendar_days(pd.Series([first, table["date"].max()]))))


def _concerned(isolates: SortedIsolates, regimens: list[Regimen], code: int) -> list[int]:
    """Return the regimens with an agent, or a surrogate of one, that has a result of this code."""
    names, columns = tuple(isolates.pathogens.names), tuple(isolates.results)
    having = {drug for drug, codes in isolates.results.items() if (codes == code).any()}
    if not having:
        return []
    drugs = {
        drug for drug in agents_of(regimens) if having & {drug, *rule_table(names, drug, columns).surrogates}
    }
    return [index for index, regimen in enumerate(regimens) if drugs.intersection(regimen)]


def _reread(isolates: SortedIsolates, reading: str) -> SortedIsolates:
    code, meaning = READINGS[reading]
    results = {
        drug: np.where(codes == code, np.int8(meaning), codes) for drug, codes in isolates.results.items()
    }
    return replace(isolates, results=results)


class _Counter:
    """Writes each chunk's counts into those of the whole table, under every reading."""

    def __init__(
        self,
        isolates: SortedIsolates,
        pathogens: Pathogens,
        regimens: list[Regimen],
        options: CountingOptions,
    ) -> None:
        self.organisms, self.pathogens = isolates.pathogens, pathogens
        self.regimens, self.options = regimens, options

        empty = partial(unwritten, len(pathogens.n))
        self.counts, self.readings = empty(len(regimens)), {}
        for reading, (code, _) in READINGS.items() if options.calibrated else ():
            in_doubt = code == LOST or options.combine_si is None
            if in_doubt and (concerned := _concerned(isolates, regimens, code)):
                self.readings[reading] = concerned, empty(len(concerned))

    def count(
        self, chunk: tuple[slice, SortedIsolates]
    ) -> tuple[list[list[Reliance]], dict[str, tuple[int, int]]]:
        """Return each regimen's reliance, and each agent's numbers of inferred and of overridden results."""
        strata, isolates = chunk
        span, offset = self.pathogens.of_strata(strata)[1], self.organisms.starts[strata.start]
        outcomes = IsolateOutcomes(isolates, self.regimens, self.options)
        reliance = []
        for index, tally in enumerate(map(by_unit(outcomes).count, self.regimens)):
            self.counts.write((span, index), tally.counts)
            reliance.append([each._replace(pathogen=each.pathogen + offset) for each in tally.reliance])
        for reading, (concerned, counts) in self.readings.items():
            regimens = [self.regimens[index] for index in concerned]
            reread = by_unit(
                IsolateOutcomes(_reread(isolates, reading), regimens, self.options, outcomes.cascades)
            )
            for index, regimen in enumerate(regimens):
                counts.write((span, index), reread.count(regimen).counts)
        changes = {
            drug: (
                0 if agent.inferred is None else int(np.bitwise_count(agent.inferred).sum()),
                agent.overridden,
            )
            for drug, agent in outcomes.agents.items()
        }
        return reliance, changes


def side_by_side(by_regimen: list[OutcomeCounts]) -> OutcomeCounts:
    return OutcomeCounts(*(np.stack(arrays, axis=1) for arrays in zip(*by_regimen, strict=True)))

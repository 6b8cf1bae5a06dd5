"""`screen_mdr`: every pair of drugs, for each organism in every stratum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates import mic_drugs
from amrjax.isolates.strata import Strata, group, stratify
from amrjax.mixture.drug_set import DrugSet, Readings, readings_of, species_of
from amrjax.mixture.fitting import PreparedFit
from amrjax.mixture.multidrug import mdr_classes, observe
from amrjax.mixture.options import SamplingOptions, ScreenOptions
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.results.record import Outcome, columns_of
from amrjax.mixture.results.screen import Screen, reserved
from amrjax.mixture.status import FEWEST_ISOLATES, nothing_to_sample, too_few
from amrjax.mixture.units import FitError, Fits, ScreenFits, Task
from amrjax.options import RunOptions, takes
from amrjax.reference import UNKNOWN_ORGANISM
from amrjax.runtime.units import complete


@takes(ScreenOptions)
def screen_mdr(isolates: Any, drugs: Sequence[str] | None = None, **options: Any) -> Screen:
    """Fit the mixture to every pair of drugs, for each species in every stratum.

    The chains are shorter than in `fit_mdr`, and lengthen only where a fit misses an ESS of 400 or an R-hat
    of 1.01. Joint fits, and screens of under 256 fits, run on the CPU unless another device is named.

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
    """A screen before its fits: each group's pairs as counts, with a status where nothing is to sample."""

    groups: Strata
    outcomes: list[Outcome]  # each group's pairs in turn, or its one joint fit
    together: int  # drugs in a fit
    labels: list[tuple[str, ...]]
    units: ScreenFits
    run_options: RunOptions

    @property
    def n_strata(self) -> int:
        return len(self.groups.labels)

    def assemble(self, results: list[Outcome | FitError]) -> Screen:
        fitted = (
            # One bad fit never stops the screen, and its row says why.
            Outcome.of(data, Fit.unsampled(data, "not_converged", f"The fit failed: {found.__cause__}"))
            if isinstance(found, FitError)
            else found
            for (data, _), found in zip(self.units.tasks, results, strict=True)
        )
        outcomes = [each if each.row["status"] else next(fitted) for each in self.outcomes]
        rows = pd.DataFrame([outcome.row for outcome in outcomes], columns=columns_of(self.together))
        stratum = np.repeat(np.arange(self.n_strata), len(outcomes) // self.n_strata)
        rows = self.groups.beside(stratum, dict(rows.items()))
        refit = partial(_refit, self.labels, self.units.options, self.run_options)
        return Screen(rows.copy(), rows, outcomes, refit)


def prepare(isolates: Any, options: ScreenOptions) -> PreparedScreen:
    """Count the readings of each pair of drugs, or of all together, by species and stratum."""
    together, drugs = options.drugs_per_fit, options.drugs
    table, strata = stratify(isolates, options.by, reserved=reserved(together))
    if drugs is None:
        drugs = [drug for drug in mic_drugs(table) if table[f"{drug}_mic"].notna().any()]
    readings = readings_of(table, drugs)
    sets = [tuple(range(together))] if options.joint else _pairs(readings, options.across_classes)
    # Categories keep the strata in their order, which for periods is that of time.
    columns = {
        name: pd.Series(pd.Categorical(column, column.dropna().unique()).take(strata.codes))
        for name, column in strata.labels.items()
        if name != "organism"
    }
    groups = group({"organism": species_of(table), **columns}, len(table))
    outcomes = list(_sorted_out(table, groups, readings, sets))
    labels = [label for label in groups.texts() for _ in sets]
    rows = zip(outcomes, labels, strict=True)
    tasks = [Task(each.data, label) for each, label in rows if each.data and not each.row["status"]]
    units = ScreenFits(tasks, options.only(SamplingOptions), 1 if options.joint else options.batch)
    groups = Strata(groups.labels, np.empty(0, np.intp))
    return PreparedScreen(groups, outcomes, together, labels, units, options.only(RunOptions))


def _refit(
    labels: list[tuple[str, ...]], options: SamplingOptions, run_options: RunOptions, data: DrugSet, row: int
) -> Fit:
    return complete(PreparedFit(Fits([Task(data, labels[row])], options)), run_options)


def _pairs(readings: list[Readings], across_classes: bool) -> list[tuple[int, ...]]:
    classes = mdr_classes([each.drug for each in readings])
    pairs: list[tuple[int, ...]] = [
        (a, b)
        for a, b in combinations(range(len(readings)), 2)
        if not across_classes or classes[a] != classes[b]
    ]
    if not pairs:
        listed = ", ".join(each.drug for each in readings) or "none"
        raise InputError(
            f"A screen needs MICs of two drugs{' of different classes' * across_classes}, and has {listed}."
        )
    return pairs


def _sorted_out(
    table: pd.DataFrame, groups: Strata, readings: list[Readings], sets: list[tuple[int, ...]]
) -> Iterator[Outcome]:
    """Yield every group's ``sets`` of drugs, with a status where there is nothing to sample."""
    order = np.argsort(groups.codes, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(groups.codes))[:-1])
    organisms, joint = groups.labels["organism"], len(sets[0]) > 2
    panels, mixed = observe(table, groups.codes) if joint else [], organisms.nunique() > 1
    for place, (organism, rows) in enumerate(zip(organisms, members, strict=True)):
        own = [each.take(rows) for each in readings]
        tested = np.array([each.mics >= 0 for each in own], float)
        both = (tested @ tested.T).astype(int).tolist()
        for chosen in sets:
            drugs = tuple(own[d].drug for d in chosen)
            n = int(tested.any(axis=0).sum()) if joint else both[chosen[0]][chosen[1]]
            # Most pairs of a large screen have too few isolates, and are not worth counting.
            if n < FEWEST_ISOLATES:
                yield Outcome.without_fit(
                    drugs, n, None, "too_few", too_few(n, "any of the" if joint else "both")
                )
            elif organism == UNKNOWN_ORGANISM and mixed:
                yield Outcome.without_fit(
                    drugs, n, None, "not_identified", "Unknown organisms may mix species."
                )
            else:
                data = DrugSet.of(*(own[d] for d in chosen))
                data = replace(data, panel=panels[place]) if joint else data
                status, reason = nothing_to_sample(data) or ("", "")
                yield Outcome.without_fit(drugs, n, None if status == "too_few" else data, status, reason)

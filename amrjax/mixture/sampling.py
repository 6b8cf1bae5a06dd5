"""From counts to checked fits: sample, judge what the data support, and go on with what has not converged."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import row_names, rows_of
from amrjax.mixture.inference.cohort import Cohort, Report
from amrjax.mixture.inference.diagnostics import COLUMNS
from amrjax.mixture.inference.effort import Fault, convergence_fault, first_effort
from amrjax.mixture.inference.placement import Placement
from amrjax.mixture.inference.predictive import grid_side, trimmed
from amrjax.mixture.inference.programs import Design, fit_data
from amrjax.mixture.options import SamplingOptions
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.support import FEWEST_ISOLATES, Evidence, Support, Verdict, find_support

_ESTIMATES = slice(COLUMNS.index("upper") + 1)  # the columns that are withheld; diagnostics never are
_BEFORE_CHECK = 0.9  # of a fit's progress


def cohort_of(
    sets: Sequence[DrugSet], keys: np.ndarray, options: SamplingOptions, placement: Placement, whole: bool
) -> Cohort:
    """Pad the fits to one shape, send them to the device, and start their chains."""
    effort = first_effort(options.chains, options.warmup, options.draws)
    precision = options.precision or ("float32" if placement.device.platform == "tpu" else "float64")
    paper, float64 = options.priors == "paper", precision == "float64"
    design = Design(sets[0].structure, paper, float64, options.chains, effort.room)
    size = max(data.cells.size for data in sets)
    side = max(grid_side(cells) for data in sets for cells in data.pair_cells)
    padded = [fit_data(data, options.priors, size, side, placement.device.platform) for data in sets]
    return Cohort(design, padded, keys, effort, placement, whole)


def sample(
    sets: Sequence[DrugSet],
    keys: np.ndarray,
    options: SamplingOptions,
    placement: Placement,
    whole: bool,
    count: Callable[[float], Any],
) -> Iterator[tuple[int, Fit]]:
    """Yield each fit with its index as it finishes, with the draws of all sites if ``whole``.

    ``count`` is told of progress, in fits.
    """
    cohort, counted = cohort_of(sets, keys, options, placement, whole), 0.0
    while cohort.unfinished.any():
        for done in cohort.advance():
            progress = np.where(cohort.unfinished, _BEFORE_CHECK * done, 1).sum()
            count(max(progress - counted, 0))
            counted = max(progress, counted)
        for index, report in cohort.reports():
            data, effort = sets[index], cohort.efforts[index]
            estimates, two_components, divergences, _ = report.summary
            sd = estimates[:, COLUMNS.index("sd")]
            support = find_support(data, Evidence(two_components, sd))
            shown = support.allows(data.structure, sd)
            rows = [name for name, judged in zip(row_names(data.drugs), shown, strict=True) if judged]
            fault = convergence_fault(rows, estimates[shown], int(divergences), options.chains * effort.draws)
            cohort.order(index, fault and effort.after(fault))
            if not cohort.unfinished[index]:
                yield index, _as_fit(data, report, support, shown, fault, whole)
    count(len(sets) - counted)


def _as_fit(
    data: DrugSet, report: Report, support: Support, shown: np.ndarray, fault: Fault | None, whole: bool
) -> Fit:
    estimates, divergences = report.summary.estimates.astype(float), int(report.summary.divergences)
    estimates[~shown | bool(fault), _ESTIMATES] = np.nan
    if whole:
        sites = {name: draws.astype(float) for name, draws in report.sites.items()}
    else:
        sites = _for_changes(data, report, estimates)
    if fault:
        return Fit(estimates, divergences, Verdict("not_converged", (fault.reason,)), data, sites, {})
    checks = {
        pair: trimmed(cells, *(part[pair] for part in report.predicted))
        for pair, cells in enumerate(data.pair_cells)
        if cells.n >= FEWEST_ISOLATES
    }
    return Fit(estimates, divergences, support.verdict, data, sites, checks)


def _for_changes(data: DrugSet, report: Report, estimates: np.ndarray) -> dict[str, np.ndarray]:
    """Return the draws of what is reported, and the means of the drugs that have two components."""
    structure, reported = data.structure, ~np.isnan(estimates[:, 0])
    sites = {
        name: draws.flatten()
        for name, draws in report.sites.items()
        if reported[rows_of(structure, name)].all()
    }
    if sites:
        rows = [rows_of(structure, name) for name in ("mu_lower", "mu_upper")]
        means = report.summary.estimates[rows, 0].T
        sites["component_means"] = np.where(reported[rows_of(structure, "p"), None], means, np.nan)
    return sites

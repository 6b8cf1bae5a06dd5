"""The report's sections on coverage and susceptibility, in words for a reader who is no statistician."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from amrjax.errors import counted
from amrjax.report.estimates import Context, Estimates
from amrjax.report.html.listings import MOST_CELLS, Listing, Row, Section, Spread
from amrjax.report.numbers import Numbers, probability
from amrjax.report.text import in_words

_BINS = 25
_MOST_COLUMNS = 7  # of a table that still fits a printed page
_METHODS = {
    "calibrated": "Resistance that an organism is expected to have overrides a reported result, and a "
    "missing result is inferred from a related drug where a rule allows.",
    "published": "Results are taken as reported, as in the published method. It can mislead where many "
    "organisms are rare, or a drug is tested only after another has failed.",
}


def _cells(estimates: Estimates, details: list[str] | None = None) -> Iterator[tuple[str, str, str]]:
    numbers, details = estimates.numbers, details or [""] * len(estimates.table)
    for (mid, low, high), more, note in zip(
        estimates.values.T.tolist(), details, estimates.notes, strict=True
    ):
        yield numbers.percent(mid), ("" if math.isnan(mid) else numbers.bounds(low, high) + more), note


def _rows(estimates: Estimates, cells: Iterator[tuple[str, str, str]]) -> list[Row]:
    """Gather the cells of a table that has every regimen of each stratum in turn."""
    width, sizes = len(estimates.regimens), estimates.firsts["n"].tolist()
    heads = zip(estimates.strata[: MOST_CELLS // width], sizes, strict=False)
    return [
        Row.of(name or "All isolates", counted(n, "isolate"), [next(cells) for _ in range(width)])
        for name, n in heads
    ]


def _range(context: Context) -> str:
    mass = f"{100 * context.mass:g}%"
    return {
        "two-sided": f"the range in which the true figure very likely lies ({mass} interval)",
        "left": f"the least that the true figure is likely to be ({mass} lower bound), up to 100%",
        "right": f"the most that the true figure is likely to be ({mass} upper bound), down to 0%",
    }[context.side]


def _spreads(estimates: Estimates) -> list[Spread]:
    spreads = []
    for name, values in zip(estimates.regimens, estimates.grid(estimates.values[0], np.nan).T, strict=True):
        known = values[~np.isnan(values)]
        counts = np.histogram(known, _BINS, (0, 1))[0]
        median = estimates.numbers.percent(float(np.median(known)) if known.size else math.nan)
        spreads.append(
            Spread(name, median, np.ceil(100 * counts / max(counts.max(), 1)).astype(int).tolist())
        )
    return spreads


def coverage_section(
    table: pd.DataFrame, context: Context, comparisons: pd.DataFrame | None, margin: float
) -> Section:
    """Return the section of a WISCA table, and of the comparisons between its regimens."""
    estimates = Estimates(table, "coverage", context, Numbers.of("en", 1))
    strata = len(estimates.firsts)
    listings = [Listing(estimates.regimens, _rows(estimates, _cells(estimates)), strata, "group", cards=True)]
    if comparisons is not None:
        listings.append(
            _comparisons(Estimates(comparisons, "difference", context, estimates.numbers), margin)
        )
    lead = (
        "The chance that each regimen covers an infection before the organism is known"
        f"{f', by {in_words(estimates.by)}' if estimates.by else ''}. The dot is the best estimate, and the "
        f"bar shows {_range(context)}. A long bar means that there is little evidence."
    )
    method = [
        "Coverage is a weighted-incidence syndromic combination antibiogram (WISCA): each organism's "
        "susceptibility, weighted by how often that organism is found. A combination covers an isolate if "
        "any of its drugs does.",
        _METHODS[context.method],
        estimates.caption(),
    ]
    spreads = _spreads(estimates) if strata > listings[0].page else []
    return Section("Coverage", lead, listings, method, spreads)


def _comparisons(estimates: Estimates, margin: float) -> Listing:
    table, numbers, rows = estimates.table, estimates.numbers, []
    better, within = (probability(table[name]) for name in ("p_better", "p_noninferior"))
    order = np.argsort(estimates.stratum, kind="stable")[: MOST_CELLS // 3]
    strata, pairs, values = estimates.strata, estimates.regimens, estimates.values.T.tolist()
    for at in order.tolist():
        mid, low, high = values[at]
        cells = [
            (numbers.points(mid), numbers.span(low, high), estimates.notes[at]),
            (better[at], "", ""),
            (within[at], "", ""),
        ]
        rows.append(
            Row.of(strata[estimates.stratum[at]] or "All isolates", pairs[estimates.regimen[at]], cells)
        )
    headings = [
        "Difference, in points",
        "Chance that the first is better",
        f"Chance that it is at most {100 * margin:g} points worse",
    ]
    lead = "The first regimen's coverage less the second's, in percentage points."
    return Listing(headings, rows, len(table), "comparison", "Regimens compared", lead, bars=False)


def antibiogram_section(table: pd.DataFrame, context: Context) -> Section:
    """Return the section of an antibiogram. Organisms with no estimate at all are only counted."""
    width, numbers = len(context.regimens), Numbers.of("en", 1)
    useful = table["susceptible"].notna().to_numpy().reshape(-1, width).any(axis=1)
    whole, listings = Estimates(table, "susceptible", context, numbers), []
    if useful.any():
        shown = table[np.repeat(useful, width)].iloc[: MOST_CELLS // width * width]
        estimates = Estimates(shown, "susceptible", context, numbers)
        rows = _rows(estimates, _cells(estimates, [f"\n{n:,} tested" for n in shown["n_tested"].tolist()]))
        listings = [Listing(estimates.regimens, rows, int(useful.sum()), "row", cards=width > _MOST_COLUMNS)]
    lead = f"The share of isolates that each regimen covers, by {in_words(whole.by)}, with {_range(context)}."
    if hidden := int((~useful).sum()):
        lead += f" Not shown: {counted(hidden, 'row')} with too few results for any estimate."
    return Section("Susceptibility", lead, listings, [_METHODS[context.method], whole.caption()])

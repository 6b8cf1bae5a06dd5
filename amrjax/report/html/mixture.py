"""The report's section on drugs that fail together, and its alerts."""

import math
from collections.abc import Hashable, Iterator
from typing import Any

import pandas as pd

from amrjax.errors import counted
from amrjax.isolates.strata import label_text
from amrjax.report.html.document import MOST_CELLS, Listing, Section, noted_row
from amrjax.report.labels import drugs_in
from amrjax.report.numbers import SHARES, Numbers, correlation, numbers_in
from amrjax.terminal import visible

_MEASURES = {
    "joint_upper": "Share with raised MICs to both",
    "phi": "Tendency to fail together",
    "rho": "Tendency of MICs to move together",
}
_EXCESS = "mdr_excess"  # a difference of shares, which may be negative
_OF_ALL = {
    "mdr": "Share with raised MICs in three drug classes or more",
    _EXCESS: "Excess of multidrug resistance over chance",
}
_JOINT = (
    " Multidrug resistance means three drug classes or more. Its share here is among the drugs named only, "
    "so more isolates may be multidrug resistant over the whole panel."
)
_LEAD = (
    "An MIC is the lowest concentration of a drug that stops growth. For each drug, isolates fall into a "
    "usual group and a group with raised MICs. A pair's share is that of the isolates in the "
    "raised group for both drugs. The tendencies run from -1 to 1: 0 means that the two drugs are unrelated, "
    "and 1 that they always go together. Beside each figure is the range in which the truth very likely lies "
    "(95% interval)."
)
_METHOD = (
    "The drugs are fitted, for each species, with a Bayesian mixture model of censored MICs (Zhang, "
    "Wang and O'Connor, 2021). The groups come from the data and not from clinical breakpoints, so a raised "
    "MIC need not mean clinical resistance. In the files, the three figures are joint_upper, phi and rho. A "
    "figure that the data cannot support is withheld."
)


def _figure(numbers: Numbers, parameter: str, value: float) -> str:
    if math.isnan(value):
        return numbers.percent(value)
    if parameter == _EXCESS:
        return f"{numbers.points(value)} points"
    return numbers.percent(value) if parameter in SHARES else correlation(value)


def _ends(numbers: Numbers, parameter: str, lower: float, upper: float) -> str:
    if parameter == _EXCESS:
        return numbers.span(lower, upper)
    return numbers.bounds(lower, upper) if parameter in SHARES else f"{lower:.2f} to {upper:.2f}"


def _records(table: pd.DataFrame, by: list[Hashable]) -> Iterator[tuple[str, str, dict[Any, Any]]]:
    """Yield each row's drugs, its stratum, and its cells."""
    for row in table.iloc[: MOST_CELLS // len(_MEASURES)].to_dict("records"):
        yield drugs_in(row), ", ".join(filter(None, (label_text(row[name]) for name in by))), row


def _estimates(table: pd.DataFrame, by: list[Hashable], measures: dict[str, str], noun: str) -> Listing:
    numbers, headings, rows = numbers_in("en"), list(measures.values()), []
    # The drugs that most often fail together lead.
    ordered = table.sort_values(next(iter(measures)), ascending=False, kind="stable")
    for drugs, stratum, row in _records(ordered, by):
        note = f"{row['reason']} {row['note']}".strip()
        cells = []
        for name in measures:
            withheld = math.isnan(row[name])
            ends = "" if withheld else _ends(numbers, name, row[f"{name}_lower"], row[f"{name}_upper"])
            cells.append((_figure(numbers, name, row[name]), ends, note if withheld or row["note"] else ""))
        if "mdr" in measures:
            cells.append((numbers.percent(row["resistant_in_panel"]), "", ""))
        rows.append(noted_row(drugs, ", ".join(filter(None, [stratum, counted(row["n"], "isolate")])), cells))
    if "mdr" in measures:
        headings.append("Resistant in three classes of the laboratory's whole panel")
    return Listing(headings, rows, len(table), noun)


def _alerts(changes: pd.DataFrame, by: list[Hashable], fdr: float) -> Listing:
    numbers, rows = numbers_in("en"), []
    alerts = changes[changes["alert"].astype(bool)]
    alerts = alerts.sort_values("difference", key=lambda d: d < 0, kind="stable")
    for drugs, stratum, row in _records(alerts, [name for name in by if name in changes]):
        name, difference, lower, upper = row["parameter"], row["difference"], row["lower"], row["upper"]
        if name in SHARES:
            change, ends = _figure(numbers, _EXCESS, difference), numbers.span(lower, upper)
        else:
            change, ends = f"{difference:+.2f}", f"{lower:+.2f} to {upper:+.2f}"
        cells = [
            (_figure(numbers, name, row["before"]), visible(label_text(row["from_period"])), ""),
            (_figure(numbers, name, row["after"]), visible(label_text(row["to_period"])), ""),
            (change, ends, row["note"]),
        ]
        measure = (_MEASURES | _OF_ALL)[name]
        what = f"{measure[0].lower()}{measure[1:]} {'rose' if difference > 0 else 'fell'}"
        rows.append(noted_row(f"{drugs}: {what}", stratum, cells))
    lead = "No two periods had enough results to be compared."
    if len(changes):
        lead = f"Of {counted(len(changes), 'change')} between periods, "
        lead += (
            f"{len(alerts):,} stood out from chance. Rises come first, the clearest at the top. A raised MIC "
            "means that more of a drug is needed to stop growth. Up to about "
            f"{100 * fdr:g}% of alerts may be false, and an outbreak or a new test method can raise one too."
            if len(alerts)
            else "none stood out from chance. A small change, or one among few isolates, can go unseen."
        )
    headings = ["Before", "After", "Change, and its likely range"]
    return Listing(headings, rows, len(alerts), "alert", lead=lead, bars=False)


def screen_section(
    table: pd.DataFrame,
    by: list[Hashable],
    pairs: pd.DataFrame | None,
    changes: pd.DataFrame | None,
    fdr: float,
) -> Section:
    """Return the section of an MDR screen. Only a joint one has ``pairs``, and ``changes`` give it alerts."""
    joint = pairs is not None
    listings = [_estimates(table, by, _OF_ALL, "fit")] if joint else []
    listings.append(_estimates(pairs if joint else table, by, _MEASURES, "pair"))
    lead = _LEAD + _JOINT if joint else _LEAD
    if unsettled := int(table["status"].isin(["not_converged", "failed"]).sum()):
        fits = counted(unsettled, "fit" if joint else "pair")
        lead += f" The model did not settle for {fits}, which can raise no alert."
    alerts = None if changes is None else _alerts(changes, by, fdr)
    return Section("Drugs that fail together", lead, listings, [_METHOD], alerts=alerts)

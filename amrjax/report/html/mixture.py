"""The report's section on drugs that fail together, and its alerts."""

import math
from typing import Any

import pandas as pd

from amrjax.errors import counted
from amrjax.isolates.strata import label_text
from amrjax.report.html.listings import MOST_CELLS, Listing, Row, Section
from amrjax.report.numbers import Numbers
from amrjax.report.screens import SHARES, correlation, drugs_in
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


def _figure(parameter: str, value: float) -> str:
    numbers = Numbers.of("en", 1)
    if math.isnan(value):
        return numbers.percent(value)
    if parameter == _EXCESS:
        return f"{numbers.points(value)} points"
    return numbers.percent(value) if parameter in SHARES else correlation(value)


def _ends(parameter: str, lower: float, upper: float) -> str:
    numbers = Numbers.of("en", 1)
    if parameter == _EXCESS:
        return numbers.span(lower, upper)
    return numbers.bounds(lower, upper) if parameter in SHARES else f"{lower:.2f} to {upper:.2f}"


def _records(table: pd.DataFrame) -> list[tuple[str, str, dict[Any, Any]]]:
    """Return each row's drugs, its stratum, and its cells."""
    by = table.columns[: table.columns.get_loc("drug_1")]
    return [
        (
            drugs_in(row),
            ", ".join(filter(None, (label_text(row[name]) for name in by))),
            row,
        )
        for row in table.iloc[: MOST_CELLS // len(_MEASURES)].to_dict("records")
    ]


def _estimates(table: pd.DataFrame, measures: dict[str, str], noun: str) -> Listing:
    rows = []
    # The drugs that most often fail together lead.
    for pair, stratum, row in _records(
        table.sort_values(next(iter(measures)), ascending=False, kind="stable")
    ):
        note = f"{row['reason']} {row['note']}".strip()
        note = note.replace("No phi:", "Failing together cannot be judged:")
        note = note.replace("No rho:", "Moving together cannot be judged:")
        note = note.replace("No mdr:", "Multidrug resistance cannot be judged:")
        cells = [
            (
                _figure(name, row[name]),
                "" if math.isnan(row[name]) else _ends(name, row[f"{name}_lower"], row[f"{name}_upper"]),
                note if math.isnan(row[name]) or row["note"] else "",
            )
            for name in measures
        ]
        if "mdr" in measures:
            cells.append((_figure("mdr", row["resistant_in_panel"]), "", ""))
        rows.append(Row.of(pair, ", ".join(filter(None, [stratum, counted(row["n"], "isolate")])), cells))
    observed = ["Resistant in three classes of the laboratory's whole panel"] * ("mdr" in measures)
    return Listing([*measures.values(), *observed], rows, len(table), noun)


def _alerts(changes: pd.DataFrame, fdr: float) -> Listing:
    alerts, rows = changes[changes["alert"].astype(bool)], []
    for pair, stratum, row in _records(alerts.sort_values("difference", key=lambda d: d < 0, kind="stable")):
        name, figures = row["parameter"], (row["difference"], row["lower"], row["upper"])
        if name in SHARES:
            change, ends = _figure(_EXCESS, figures[0]), _ends(_EXCESS, *figures[1:])
        else:
            change, ends = f"{figures[0]:+.2f}", f"{figures[1]:+.2f} to {figures[2]:+.2f}"
        cells = [
            (_figure(name, row["before"]), visible(label_text(row["from_period"])), ""),
            (_figure(name, row["after"]), visible(label_text(row["to_period"])), ""),
            (change, ends, row["note"]),
        ]
        measure = (_MEASURES | _OF_ALL)[name]
        what = f"{measure[0].lower()}{measure[1:]} {'rose' if figures[0] > 0 else 'fell'}"
        rows.append(Row.of(f"{pair}: {what}", stratum, cells))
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
    return Listing(
        ["Before", "After", "Change, and its likely range"], rows, len(alerts), "alert", lead=lead, bars=False
    )


def screen_section(
    table: pd.DataFrame, pairs: pd.DataFrame, changes: pd.DataFrame | None, fdr: float
) -> Section:
    """Return the section of an MDR screen, with alerts if it has ``changes`` between periods."""
    joint = "mdr" in table.columns[table.columns.get_loc("n") :]
    listings = [_estimates(table, _OF_ALL, "fit")] if joint else []
    listings.append(_estimates(pairs, _MEASURES, "pair"))
    lead = _LEAD + _JOINT * joint
    if unsettled := int((table["status"] == "not_converged").sum()):
        fits = counted(unsettled, "fit" if joint else "pair")
        lead += f" The model did not settle for {fits}, which can raise no alert."
    alerts = None if changes is None else _alerts(changes, fdr)
    return Section("Drugs that fail together", lead, listings, [_METHOD], alerts=alerts)

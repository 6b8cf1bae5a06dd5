"""The report's section on drugs that fail together, and its alerts."""

import math
from typing import Any

import pandas as pd

from amrjax.isolates.findings import counted
from amrjax.isolates.strata import label_text
from amrjax.reference import drug_name
from amrjax.report.listings import MOST_CELLS, Listing, Row, Section
from amrjax.report.numbers import Numbers
from amrjax.report.text import visible

_MEASURES = {
    "joint_upper": "Share with raised MICs to both",
    "phi": "Tendency to fail together",
    "rho": "Tendency of MICs to move together",
}
_LEAD = (
    "An MIC is the lowest concentration of a drug that stops growth. For each drug, isolates fall into a "
    "usual group and a group with raised MICs. The first figure is the share of isolates that are in the "
    "raised group for both drugs. The tendencies run from -1 to 1: 0 means that the two drugs are unrelated, "
    "and 1 that they always go together. Beside each figure is the range in which the truth very likely lies "
    "(95% interval)."
)
_METHOD = (
    "Each pair of drugs is fitted, for each species, with a Bayesian mixture model of censored MICs (Zhang, "
    "Wang and O'Connor, 2021). The groups come from the data and not from clinical breakpoints, so a raised "
    "MIC need not mean clinical resistance. In the files, the three figures are joint_upper, phi and rho. A "
    "figure that the data cannot support is withheld."
)


def _figure(parameter: str, value: float) -> str:
    if parameter == "joint_upper" or math.isnan(value):
        return Numbers.of("en", 1).percent(value)
    return f"{value:.2f}"


def _ends(parameter: str, lower: float, upper: float) -> str:
    return (
        Numbers.of("en", 1).bounds(lower, upper)
        if parameter == "joint_upper"
        else f"{lower:.2f} to {upper:.2f}"
    )


def _records(table: pd.DataFrame) -> list[tuple[str, str, dict[Any, Any]]]:
    """Return each row's pair of drugs, its stratum, and its cells."""
    by = table.columns[: table.columns.get_loc("drug_1")]
    return [
        (
            f"{drug_name(row['drug_1'])} and {drug_name(row['drug_2'])}",
            ", ".join(filter(None, (label_text(row[name]) for name in by))),
            row,
        )
        for row in table.iloc[: MOST_CELLS // len(_MEASURES)].to_dict("records")
    ]


def _pairs(table: pd.DataFrame) -> Listing:
    rows = []
    # The pairs that most often fail together lead.
    for pair, stratum, row in _records(table.sort_values("joint_upper", ascending=False, kind="stable")):
        note = f"{row['reason']} {row['note']}".strip()
        note = note.replace("No phi:", "Failing together cannot be judged:")
        note = note.replace("No rho:", "Moving together cannot be judged:")
        cells = [
            (
                _figure(name, row[name]),
                "" if math.isnan(row[name]) else _ends(name, row[f"{name}_lower"], row[f"{name}_upper"]),
                note if math.isnan(row[name]) or row["note"] else "",
            )
            for name in _MEASURES
        ]
        rows.append(Row.of(pair, ", ".join(filter(None, [stratum, counted(row["n"], "isolate")])), cells))
    return Listing(list(_MEASURES.values()), rows, len(table), "pair")


def _alerts(changes: pd.DataFrame, fdr: float) -> Listing:
    alerts, rows = changes[changes["alert"].astype(bool)], []
    for pair, stratum, row in _records(alerts.sort_values("difference", key=lambda d: d < 0, kind="stable")):
        name, figures = row["parameter"], (row["difference"], row["lower"], row["upper"])
        if name == "joint_upper":
            change, _, ends = Numbers.of("en", 1).difference(*figures).removesuffix(")").partition(" (")
            change += " points"
        else:
            change, ends = f"{figures[0]:+.2f}", f"{figures[1]:+.2f} to {figures[2]:+.2f}"
        cells = [
            (_figure(name, row["before"]), visible(label_text(row["from_period"])), ""),
            (_figure(name, row["after"]), visible(label_text(row["to_period"])), ""),
            (change, ends, row["note"]),
        ]
        what = f"{_MEASURES[name][0].lower()}{_MEASURES[name][1:]} {'rose' if figures[0] > 0 else 'fell'}"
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


def screen_section(table: pd.DataFrame, changes: pd.DataFrame | None, fdr: float) -> Section:
    """Return the section of an MDR screen, with alerts if it has ``changes`` between periods."""
    lead = _LEAD
    if unsettled := int((table["status"] == "not_converged").sum()):
        lead += f" The model did not settle for {counted(unsettled, 'pair')}, which can raise no alert."
    alerts = None if changes is None else _alerts(changes, fdr)
    return Section("Drugs that fail together", lead, [_pairs(table)], [_METHOD], alerts=alerts)

"""Tiny invented tables in the layouts that this package shows, for the docstrings' examples."""

import pandas as pd

from amrjax.report.estimates import Context

CONTEXT = Context(
    regimens={"GEN": ["GEN"], "MEM": ["MEM"]},
    mass=0.95,
    side="two-sided",
    method="calibrated",
    combine_si=True,
)
COVERAGE = pd.DataFrame(
    [["ICU", "GEN", 0.768, 0.707, 0.820, 200, ""], ["ICU", "MEM", 0.910, 0.866, 0.945, 200, ""]],
    columns=["ward", "regimen", "coverage", "lower", "upper", "n", "note"],
)
PATHOGENS = pd.DataFrame(
    [
        ["ICU", "GEN", "Escherichia coli", 1.0, 0.768, 1.0, ""],
        ["ICU", "MEM", "Escherichia coli", 1.0, 0.91, 1.0, ""],
    ],
    columns=["ward", "regimen", "organism", "incidence", "susceptibility", "uncovered_share", "note"],
)
COMPARISON = pd.DataFrame(
    [["ICU", "MEM", "GEN", 0.142, 0.081, 0.205, 1.0, 1.0, ""]],
    columns=["ward", "first", "second", "difference", "lower", "upper", "p_better", "p_noninferior", "note"],
)
ANTIBIOGRAM = pd.DataFrame(
    [["Escherichia coli", "GEN", 0.9, 0.824, 0.951, 104, 100, 90, ""]],
    columns=[
        "organism",
        "regimen",
        "susceptible",
        "lower",
        "upper",
        "n",
        "n_tested",
        "n_susceptible",
        "note",
    ],
)

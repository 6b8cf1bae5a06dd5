import numpy as np
import pandas as pd
import pytest

from amrjax.report import Context, Decimal, DrugCode, Notes, note

REGIMENS = {"AMC": ["AMC"], "amc+gen": ["AMC", "GEN"]}
NOTES = Notes()
UNTESTED, SELECTIVE, WITHHELD = NOTES.record(
    [
        (note("note_untested", share=Decimal(0.22, ".0%"), organisms=("Enterococcus faecium",)),),
        (note("note_selective", agent=DrugCode("GEN"), trigger=DrugCode("AMC")),),
        (
            note("note_withheld"),
            note("note_untested", share=Decimal(0.9, ".0%"), organisms="Escherichia coli"),
        ),
    ]
)


@pytest.fixture
def context():
    options = {"mass": 0.95, "side": "two-sided", "method": "calibrated", "combine_si": True}
    return Context(regimens=REGIMENS, by=["ward"], notes=Notes(NOTES), **options)


@pytest.fixture
def awkward():
    """Labels that some format would take for markup, a formula or mathematics."""
    return ["<b>x</b>", "=1+1", "a|b", "$x^$", "{=1}", "#N/A", "@SUM(1)", "*a* [b](c) _d_ `e` \\ &amp;"]


@pytest.fixture
def coverage():
    """Builds a table for some wards. The first has two notes, and the second a withheld estimate."""

    def build(wards=("ICU", "Ward", "(missing)")):
        table = pd.MultiIndex.from_product([list(wards), REGIMENS], names=["ward", "regimen"]).to_frame(False)
        share = np.random.default_rng(0).uniform(0.5, 0.9, len(table))
        share[:2], share[3:4] = [0.768, 0.9], np.nan
        notes = [UNTESTED, SELECTIVE, "", WITHHELD, *[""] * len(table)][: len(table)]
        return table.assign(coverage=share, lower=share - 0.021, upper=share + 0.022, n=200, note=notes)

    return build


@pytest.fixture
def pathogens():
    """Builds a table's pathogens: two, of which the second is untested in the first row."""

    def build(table):
        rows = table.loc[table.index.repeat(2), ["ward", "regimen"]].reset_index(drop=True)
        each = {
            "organism": ["Escherichia coli", "_$x^$"],
            "incidence": [0.8, 0.2],
            "uncovered_share": [0.75, 0.25],
        }
        rows = rows.assign(
            **{name: pair * len(table) for name, pair in each.items()}, susceptibility=0.5, note=""
        )
        rows.loc[1, "note"] = "Never tested."
        return rows

    return build


@pytest.fixture
def comparison():
    def build(table):
        rows = table[table["regimen"] == "amc+gen"]
        ends = {name: rows[name] - 0.8 for name in ("coverage", "lower", "upper")}
        pair = rows[["ward"]].assign(first="amc+gen", second="AMC", difference=ends.pop("coverage"), **ends)
        return pair.assign(p_better=1.0, p_noninferior=0.934, note=rows["note"])

    return build


@pytest.fixture
def antibiogram():
    def build(table):
        rows = table.rename(columns={"coverage": "susceptible"}).assign(n_tested=150)
        rows.insert(1, "organism", "Escherichia coli")
        return rows

    return build

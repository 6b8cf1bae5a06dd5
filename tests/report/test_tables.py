from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from amrjax import InputError
from amrjax.report import Decimal, DrugCode, format_antibiogram, format_coverage, note
from amrjax.report.numbers import numbers_in

AMC, BOTH = "Amoxicillin/clavulanic acid", "Amoxicillin/clavulanic acid + Gentamicin"


def test_each_cell_has_its_mark_and_each_row_its_notes(coverage, context):
    table = coverage()
    wide = format_coverage(table, context)
    assert isinstance(wide, pd.DataFrame)
    assert wide.columns.tolist() == ["ward", "Isolates", AMC, BOTH, "Notes"]
    assert wide.iloc[0, :4].tolist() == ["ICU", "200", "76.8% (74.7-79.0%) [1]", "90.0% (87.9-92.2%) [2]"]
    assert wide.loc[1, BOTH] == "no estimate [3]"
    notes = table["note"]
    assert wide["Notes"].tolist() == [f"[1] {notes[0]} [2] {notes[1]}", f"[3] {notes[3]}", ""]
    assert "Notes" not in format_coverage(table.assign(note=""), context)


def test_a_language_changes_headings_drugs_and_the_decimal_mark_but_no_label(coverage, context):
    wide = format_coverage(coverage(["St. Mary 1.5", "(missing)"]), context, language="GERMAN", digits=2)
    assert wide.columns[1:3].tolist() == ["Isolate", "Amoxicillin/Clavulansäure"]
    assert wide.iloc[0, [0, 2]].tolist() == ["St. Mary 1.5", "76,80% (74,70-79,00%) [1]"]
    assert wide.iloc[1, [0, 3]].tolist() == ["(fehlend)", "keine Schätzung [3]"]


def test_a_spanish_table_has_spanish_notes_and_remarks_but_keeps_a_users_own(coverage, context):
    table = coverage()
    table.loc[4, "note"] = "Checked by the ward."
    remarks = [
        note("remark_inferred", results=(note("results_of", n=1200, drug=DrugCode("GEN")),)),
        note("remark_prior", weight=Decimal(0.25, "g")),
    ]
    wide = format_coverage(table, replace(context, remarks=remarks), language="es")
    assert wide.iloc[0, :3].tolist() == ["ICU", "200", "76,8% (74,7-79,0%) [1]"]
    assert wide["Notas"].tolist() == [
        "[1] Nunca probado (22% de los aislados): Enterococcus faecium. [2] Pruebas selectivas: que se "
        "probara Gentamicina depende del resultado de Amoxicilina/ácido clavulánico.",
        "[3] Sin estimación. Nunca probado (90% de los aislados): Escherichia coli.",
        "[4] Checked by the ward.",
    ]
    assert "fármacos afines: 1\xa0200 Gentamicina." in wide.attrs["caption"]
    assert wide.attrs["caption"].endswith("cada aislado cuenta como 0,25.")
    assert table["note"][0].startswith("Never tested")


def test_the_caption_says_how_the_numbers_came_about(coverage, context):
    options = {"mass": 0.975, "side": "left", "method": "published", "combine_si": False, "pooled": True}
    changed = replace(context, **options, only_all_tested=True, remarks=[note("remark_one_stratum")])
    assert format_coverage(coverage(), changed).attrs["caption"] == (
        "Coverage with 97.5% credible interval. One-sided: a lower bound. Published method. I and SDD count "
        "as not covered. Only isolates tested for every agent count. Strata are partially pooled. "
        "There is one stratum, so nothing was pooled."
    )


def test_strata_may_be_none_several_or_of_any_type(coverage, context):
    assert format_coverage(coverage(["ICU"]).drop(columns="ward"), replace(context, by=[])).shape == (1, 4)
    table = coverage([1, "1", "x"])
    table.insert(0, 7, np.repeat([2024, 2024, np.nan], 2))
    table.insert(0, "Notes", pd.Period("2024Q1"))
    wide = format_coverage(table, replace(context, by=["Notes", 7, "ward"]))
    assert wide.columns[[0, 1, -1]].tolist() == ["Notes", "7", "Notes (2)"]
    assert wide.iloc[:, :3].to_numpy().tolist() == [
        ["2024Q1", "2024", "1"],
        ["2024Q1", "2024", "1"],
        ["2024Q1", "(missing)", "x"],
    ]


def test_cells_follow_their_labels_whatever_the_order_of_rows(coverage, context):
    table = coverage().assign(note="")
    wide, backwards = (format_coverage(each, context).set_index("ward") for each in (table, table[::-1]))
    assert backwards.loc[wide.index, wide.columns].equals(wide)


def test_strata_are_found_by_name_wherever_their_columns_stand(coverage, context):
    table = coverage()
    assert format_coverage(table.iloc[:, ::-1], context).equals(format_coverage(table, context))
    with pytest.raises(InputError, match="lost its column 'ward'"):
        format_coverage(table.drop(columns="ward"), context)


def test_regimens_with_one_full_name_keep_a_column_each(coverage, context):
    wide = format_coverage(coverage(), replace(context, regimens={"AMC": ["AMC"], "amc+gen": ["AMC"]}))
    assert wide.columns[2:4].tolist() == [AMC, f"{AMC} (2)"]


def test_an_antibiogram_gives_the_number_tested(coverage, antibiogram, context):
    wide = format_antibiogram(antibiogram(coverage()), replace(context, minimum=30), language="es")
    assert wide.columns[:3].tolist() == ["ward", "Microorganismo", "Aislados"]
    assert wide.iloc[0, 3] == "76,8% (74,7-79,0%), n=150 [1]"
    assert "intervalo de confianza del 95%" in wide.attrs["caption"]
    assert "menos de 30" in wide.attrs["caption"]
    assert (
        format_antibiogram(antibiogram(coverage()), context, digits=0).loc[0, AMC]
        == "77% (75-79%), n=150 [1]"
    )


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ((0.99996, 0.99951, 0.99999), ">99.9% (99.9-100.0%)"),
        ((0.00004, 0.0, 0.0002), "<0.1% (0.0-0.1%)"),
        ((1.0, 0.884, 1.0), "100.0% (88.4-100.0%)"),
        ((0.0, -0.0, 0.116), "0.0% (0.0-11.6%)"),
        ((np.nan, 0.0, 1.0), "no estimate"),
        ((0.5, np.nan, np.nan), "50.0%"),
    ],
)
def test_the_ends_of_the_scale(values, text):
    assert numbers_in("en").interval(*values) == text


@given(st.floats(1e-12, 1e-2), st.integers(0, 6))
def test_no_doubt_is_rounded_away(gap, digits):
    numbers = numbers_in("en", digits)
    assert not numbers.percent(1 - gap).startswith("100")
    assert float(numbers.percent(gap).strip("<%")) > 0


def test_a_difference_that_rounds_to_zero_keeps_its_sign():
    spell = numbers_in("en").difference
    assert spell(0.032, -0.01, 0.074) == "+3.2 (-1.0 to +7.4)"
    assert spell(0.0, -0.0002, 0.0003) == "0.0 (-0.0 to +0.0)"
    assert spell(np.nan, 0, 1) == "no estimate"


def test_a_probability_from_draws_is_never_certain():
    assert list(map(numbers_in("en").probability, [0.934, 1.0, 0.0])) == ["93%", ">99%", "<1%"]


@pytest.mark.parametrize("options", [{"digits": -1}, {"digits": 1.5}, {"digits": True}, {"language": "xx"}])
def test_bad_options_are_refused(coverage, context, options):
    with pytest.raises(InputError, match=next(iter(options))):
        format_coverage(coverage(), context, **options)


def test_an_empty_table_is_refused(coverage, context):
    with pytest.raises(InputError, match="no rows"):
        format_coverage(coverage()[:0], context)

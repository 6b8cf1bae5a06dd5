from dataclasses import replace

import pandas as pd

from amrjax.report import Page, Printed, format_coverage, note
from amrjax.terminal import table_text, width, wrap


def page(labels, notes=None, length=None):
    rows = pd.DataFrame({"ward": labels, "n": range(9, 9 + len(labels))})
    return Page("Title <i>", rows, notes or [""] * len(labels), ["A remark."], length or len(labels))


def test_the_layout():
    assert page(["ICU", None, 2024.0], ["Untested.", "", "Untested."], 1003).text().splitlines() == [
        "Title <i>",
        "",
        "ward        n  note",
        "ICU         9  [1]",
        "(missing)  10",
        "2024       11  [1]",
        "",
        "... and 1,000 more rows.",
        "[1] Untested.",
        "A remark.",
    ]


def test_wide_and_combining_characters_line_up():
    assert page(["重症", "Re\u0301a", "ab"]).text().splitlines()[3:6] == [
        "重症   9",
        "Re\u0301a   10",
        "ab    11",
    ]
    assert list(map(width, wrap("重症监护" * 5, 16))) == [16, 16, 8]


def test_control_characters_are_spelled_out_and_markup_is_text():
    shown = page(["a\x1b[2J\n", "\u202eb", "<b>"], ["<script>\x07", "", ""])
    for text in (shown.text(), shown.html()):
        assert r"a\x1b[2J\n" in text
        assert not set(text) & set("\x1b\u202e\x07")
    assert all(f"&lt;{tag}&gt;" in shown.html() for tag in ("b", "i", "script"))


def test_long_labels_run_on_and_lose_nothing():
    label = " ".join(f"word{i}" for i in range(40))
    text = page([label]).text()
    assert max(map(len, text.splitlines())) < 70
    assert [word for word in text.split() if word.startswith("word")] == label.split()


def test_a_formatted_table_prints_its_first_rows_or_all(coverage, context):
    wide = format_coverage(coverage(range(1000, 1070)), context)
    assert "1069" not in repr(wide)
    assert "... and 10 more rows.\n[1] Never tested" in repr(wide)
    assert "1069" in wide.to_string()
    assert "Calibrated method" in repr(wide[:0])


def test_many_regimens_go_on_below_with_their_labels(coverage, context):
    drugs = ["AMC", "TZP", "CRO", "MEM", "CIP", "GEN", "TOB", "VAN"]
    table = coverage("abcd").assign(ward="ICU", regimen=drugs)
    text = repr(format_coverage(table, replace(context, regimens={drug: [drug] for drug in drugs})))
    assert max(map(len, text.splitlines())) <= 120
    assert text.count("\nICU ") == 2
    assert "Vancomycin" in text


def test_a_terminal_table_shows_any_cell_as_it_is():
    frame = pd.DataFrame([["[bold]a[/] :smile:", "1,200", "x\ty"], ["b", 7, ""]], columns=["value", "n", "n"])
    assert table_text(frame).splitlines() == [
        "value                   n  n",
        r"[bold]a[/] :smile:  1,200  x\ty",
        "b                       7",
    ]
    assert table_text(frame[:0]) == "value  n  n"


def test_estimates_print_under_full_names_with_how_they_were_counted(coverage, context):
    table = coverage(["ICU"]).assign(note=["Mine.", ""], p_reaching=[0.0, 0.934])
    context = replace(context, side="left", pooled=True, remarks=[note("remark_one_stratum")])
    assert repr(Printed("WISCA coverage", table, "coverage", context)).splitlines() == [
        "WISCA coverage, calibrated method, pooled, with 95% lower bounds",
        "",
        "ward  regimen                                   coverage              n  p_reaching  note",
        "ICU   Amoxicillin/clavulanic acid               76.8% (74.7-79.0%)  200         <1%  [1]",
        "ICU   Amoxicillin/clavulanic acid + Gentamicin  90.0% (87.9-92.2%)  200         93%",
        "",
        "[1] Mine.",
        "I and SDD count as covered.",
        "There is one stratum, so nothing was pooled.",
    ]


def test_a_comparison_prints_in_points_even_with_no_rows(coverage, comparison, context):
    table = comparison(coverage())
    assert "+10.0 (+7.9 to +12.2)" in repr(Printed("Difference", table, "difference", context))
    assert "p_noninferior" in repr(Printed("Difference", table[:0], "difference", context))

import pytest

from amrjax import reference
from amrjax.report import Decimal, Notes, note
from amrjax.report.numbers import numbers_in

WITHHELD, EXPECTED = note("note_withheld"), note("note_expected_resistance")


def untested(organism):
    return note("note_untested", share=Decimal(0.2, ".0%"), organisms=(organism, "E. coli"))


def test_a_cell_is_recorded_under_its_english_text():
    notes, cell = Notes(), (WITHHELD, untested("{n}"))
    text = "No estimate. Never tested (20% of isolates): {n}, E. coli."
    assert notes.record([cell, (), cell]) == [text, "", text]
    assert notes[text] == cell


def test_few_notes_are_given_in_full_or_counted_where_there_is_no_room_for_marks():
    notes = Notes()
    texts = notes.record([(EXPECTED,), (), (EXPECTED,)])
    assert notes.footnotes(texts, numbers_in("es")) == (
        [("[1]",), (), ("[1]",)],
        ["[1] Resistencia esperada."],
    )
    assert notes.footnotes(texts, numbers_in("es"), marked=False).lines == ["Resistencia esperada (2 de 3)."]


def test_many_notes_are_counted_by_kind_in_the_readers_language():
    notes = Notes()
    cells = [(WITHHELD, untested(f"St. Species {i}")) for i in range(11)]
    cells.append((note("note_of_regimen", regimen="MEM", note=untested("A")), EXPECTED))
    marks, lines = notes.footnotes([*notes.record(cells), "Mine: as it is. Really."], numbers_in("es"))
    assert lines == [
        "[1] Nunca probado (12 de 13).",
        "[2] Resistencia esperada (1 de 13).",
        "[3] Mine: as it is. Really (1 de 13).",
        "La tabla contiene cada nota completa.",
    ]
    assert marks[-3:] == [("[1]",), ("[1]", "[2]"), ("[3]",)]


def test_the_rarest_kinds_are_gathered():
    marks, lines = Notes().footnotes([f"Note {i}." for i in (*range(13), 12)], numbers_in("en"))
    assert lines[-3:-1] == ["[10] Other notes (3 of 14).", "[11] Note 12 (2 of 14)."]
    assert marks[9:12] == [("[10]",)] * 3


@pytest.mark.parametrize("extra", ["{", "}", "{}", "{a.b}", "{{ }}"])
def test_a_stray_brace_in_a_translation_is_text(extra):
    try:
        reference.add_rows("translations", [{"term": "minimum", "es": f"Mínimo {{n}} {extra}"}])
        assert note("minimum", n=30).text(numbers_in("es")) == f"Mínimo 30 {extra}"
    finally:
        reference.reset_tables()

import csv
import errno
import html
import io
import os
import re
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from amrjax import InputError
from amrjax.report import PLOT_SUFFIXES, TABLE_SUFFIXES, TextTable, check_path, format_coverage, save_table

read_excel = partial(pd.read_excel, engine="openpyxl")


@pytest.fixture
def wide(coverage, context, awkward):
    table = coverage(awkward).rename(columns={"ward": "=A1<i>"})
    return format_coverage(table, replace(context, by=["=A1<i>"]), language="fr")


def html_cells(page):
    """Return the cells that hold no tag."""
    return [html.unescape(cell) for cell in re.findall(r"<t[dh]>([^<]*)</t[dh]>", page)]


def excel_cells(file, sheet=None):
    book = openpyxl.load_workbook(file)
    return [cell for row in (book[sheet] if sheet else book.active) for cell in row if cell.value is not None]


def test_labels_stay_text_in_html_markdown_and_notebooks(wide, awkward):
    rendered = MarkdownIt().enable("table").render(wide.to_markdown())
    for page in (wide.to_html(), wide._repr_html_(), rendered):
        assert {*awkward, "=A1<i>", "76,8% (74,7-79,0%) [1]"} <= set(html_cells(page))
        assert "[2] Tests sélectifs" in page
        assert "Méthode calibrée" in page
    assert r"\$x\^\$" in wide.to_markdown()
    assert wide._repr_html_().startswith('<div class="tex2jax_ignore mathjax_ignore">')


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_labels_stay_text_in_excel(wide, awkward, engine):
    with pd.ExcelWriter(file := io.BytesIO(), engine=engine) as writer:
        wide.to_excel(writer, sheet_name="a")
        wide.set_index("=A1<i>").to_excel(writer, sheet_name="b", index=True)
    for sheet in "ab":
        cells = excel_cells(file, sheet)
        assert {cell.data_type for cell in cells} == {"s"}
        assert {*awkward, "=A1<i>", wide.attrs["caption"]} <= {cell.value for cell in cells}


def test_a_workbooks_own_formulas_are_left_alone(wide, tmp_path):
    pd.DataFrame({"sum": ["=2+2"]}).to_excel(path := tmp_path / "book.xlsx", engine="openpyxl", index=False)
    with pd.ExcelWriter(path, engine="openpyxl", mode="a", if_sheet_exists="overlay") as writer:
        wide.to_excel(writer, startrow=3)
    assert [cell.value for cell in excel_cells(path) if cell.data_type == "f"] == ["=2+2"]


def test_chosen_rows_keep_their_notes_and_their_safety(wide):
    text = wide.iloc[[1]].sort_values("Isolats").copy().to_csv()
    assert "'=1+1" in text
    assert "[3] Pas d'estimation" in text
    assert "Méthode calibrée" in text
    assert "[1]" not in wide.iloc[[1]].to_markdown()


def test_joined_tables_do_not_confuse_their_marks(coverage, context):
    parts = [format_coverage(coverage([ward]).assign(note=f"On {ward}."), context) for ward in "AB"]
    rows = pd.concat(parts).to_markdown().splitlines()[2:4]
    assert ["[1] On A." in rows[0], "[1] On B." in rows[1]] == [True, True]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_notes_and_caption_survive_every_format(wide, tmp_path, suffix):
    save_table(wide, path := tmp_path / f"table{suffix.upper()}")
    if suffix == ".parquet":
        back = pd.read_parquet(path)
        assert back.equals(pd.DataFrame(wide))
        text = f"{back.to_numpy().tolist()} {back.attrs}"
    else:
        text = (
            str([cell.value for cell in excel_cells(path)]) if suffix == ".xlsx" else path.read_text("utf-8")
        )
    for part in ("76,8% (74,7-79,0%) [1]", "[1] Jamais testé (22% des isolats)", "crédibilité à 95%"):
        assert part in text


@pytest.mark.parametrize(("suffix", "separator"), [(".csv", ","), (".tsv", "\t")])
def test_csv_defuses_formulas_and_leaves_numbers(tmp_path, suffix, separator):
    labels = ["=1+1", " +A1", "-1+1", "@x", "\t=1", "a\r=1", "-", "-3.5", "内科"]
    table = pd.DataFrame({"=h": pd.Categorical(labels), "difference": -0.05, "mixed": [-1, *labels[:-1]]})
    before = table.copy()
    save_table(table, path := tmp_path / f"table{suffix}")
    with path.open(encoding="utf-8-sig", newline="") as file:
        first, second, third = zip(*csv.reader(file, delimiter=separator), strict=True)
    assert first == ("'=h", "'=1+1", "' +A1", "'-1+1", "'@x", "'\t=1", "a\r=1", "-", "-3.5", "内科")
    assert set(second[1:]) == {"-0.05"}
    assert third[1:3] == ("-1", "'=1+1")
    assert table.equals(before)


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_numeric_tables_with_labels_of_any_type(tmp_path, suffix):
    table = pd.DataFrame(
        {
            "mixed": [1, "(missing)"],
            "text": ["a\x00\x1b", None],
            0: pd.to_datetime(["2024-01-01", None], utc=True),
            "period": pd.period_range("2024Q1", periods=2, freq="Q"),
            "age": pd.cut([1, 70], [0, 18, 99]),
            "coverage": [0.99999999, np.nan],
        },
        index=["rho", "phi"],
    )
    save_table(SimpleNamespace(table=table), path := tmp_path / f"table{suffix}")
    if suffix in (".md", ".html"):
        text = path.read_text("utf-8")
        assert all(part in text for part in ("0.99999999", "rho", "2024Q2", "(0, 18]"))
        assert not re.search("nan|none|\x1b", text, re.IGNORECASE)
        return
    read = {".parquet": pd.read_parquet, ".xlsx": read_excel, ".csv": pd.read_csv, ".tsv": pd.read_table}
    back = read[suffix](path, **({} if suffix == ".parquet" else {"index_col": 0}))
    assert back["coverage"].equals(table["coverage"])


def test_a_pivoted_table_gets_one_row_of_headings(coverage, tmp_path):
    table = coverage().pivot(index="ward", columns="regimen", values=["coverage"])
    save_table(table, path := tmp_path / "table.xlsx")
    assert read_excel(path).columns.tolist() == ["ward", "coverage AMC", "coverage amc+gen"]
    assert table.columns.nlevels == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("table.xls", "Did you mean '.xlsx'"),
        ("table", "End the name with one of .csv"),
        ("absent/table.csv", "no folder"),
        ("folder.csv", "it is a folder"),
        ("x" * 300 + ".csv", "Cannot write"),
    ],
)
def test_bad_places_are_refused(wide, tmp_path, name, message):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match=message):
        save_table(wide, tmp_path / name)


def test_a_path_is_checked_without_writing(tmp_path, monkeypatch):
    assert check_path(str(tmp_path / "a.png"), suffixes=PLOT_SUFFIXES) == tmp_path / "a.png"
    assert not list(tmp_path.iterdir())
    with pytest.raises(InputError, match="file name"):
        check_path(None)
    monkeypatch.setattr(os, "access", lambda *_: False)  # root may write anywhere
    with pytest.raises(InputError, match="read-only"):
        check_path(tmp_path / "a.csv")


def test_a_failed_write_leaves_the_earlier_file_and_no_draft(wide, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "table.csv").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match=r"Cannot write .*table\.csv.*No space left"):
        save_table(wide, path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_markdown_columns_line_up():
    table = TextTable({"ward": ["a|b", "重症"]})
    assert table.to_markdown().splitlines() == ["| ward |", "| ---- |", r"| a\|b |", "| 重症 |"]


def test_a_table_at_fault_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "table.xlsx").write_text("earlier")
    with pytest.raises(InputError, match="does not fit an Excel sheet"):
        save_table(pd.DataFrame({"n": np.zeros(2**20)}), path)
    with pytest.raises(InputError, match="not list"):
        save_table([1], path)
    assert path.read_text() == "earlier"

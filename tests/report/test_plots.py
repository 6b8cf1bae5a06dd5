import io
import pickle
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

from amrjax import InputWarning, report
from amrjax.report import Decimal, note

KINDS = ["coverage", "overview", "density", "pathogens", "uncovered", "comparison", "antibiogram"]


@pytest.fixture
def plot(context, pathogens, comparison, antibiogram):
    def draw(kind, table, context=context, **options):
        function = getattr(report, f"plot_{kind}")
        if kind == "density":
            noise = np.random.default_rng(0).normal(0, 0.01, (len(table), 100))
            draws = table[["coverage"]].fillna(0.5).to_numpy() + noise
            return function(table, draws.reshape(-1, 2, 100), context, **options)
        if kind in ("pathogens", "uncovered"):
            return function(table, pathogens(table), context, **options)
        if kind == "comparison":
            return function(comparison(table), context, margin=0.05, **options)
        return function(antibiogram(table) if kind == "antibiogram" else table, context, **options)

    return draw


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())


def assert_nothing_is_cut_off(figure):
    figure.draw_without_rendering()
    box, (wide, tall) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(box.x0, box.y0, wide - box.x1, tall - box.y1) > -0.01
    assert min(axes.get_tightbbox().y0 for axes in figure.axes) >= figure.texts[-1].get_window_extent().y1


@pytest.mark.parametrize("kind", KINDS)
def test_every_plot_has_its_notes_and_keeps_labels_as_text(plot, coverage, kind):
    before = dict.copy(matplotlib.rcParams)
    figure = plot(kind, coverage(["$x^$ <b>\x07", "DEPARTMENT OF PAEDIATRIC HAEMATOLOGY " * 3]))
    assert isinstance(figure, Figure)
    assert_nothing_is_cut_off(figure)  # drawing raises if $x^$ is read as mathematics
    for part in (
        r"$x^$ <b>\x07",
        "Selective testing",
        "Never tested",
        "Left blank",
        "95%",
        "I and SDD count",
    ):
        assert part in words(figure)
    assert "nan" not in words(figure)
    assert dict.copy(matplotlib.rcParams) == before


@pytest.mark.parametrize("kind", KINDS)
def test_a_plot_with_no_estimate_at_all_is_blank_and_says_so(plot, coverage, kind):
    figure = plot(kind, coverage(["ICU"]).assign(coverage=np.nan), language="es")
    figure.draw_without_rendering()
    assert "En blanco, sin estimación" in words(figure)
    assert "76,8" not in words(figure)
    assert not any(axes.containers for axes in figure.axes)


@pytest.mark.parametrize("kind", KINDS)
def test_a_spanish_plot_has_spanish_notes_and_remarks(plot, coverage, context, kind):
    remarked = replace(context, remarks=[note("remark_one_stratum")])
    text = words(plot(kind, coverage(), context=remarked, language="es"))
    assert "Sin estimación. Nunca probado (90% de los aislados): Escherichia coli" in text
    assert "que se probara Gentamicina depende del resultado de Amoxicilina/ácido clavulánico" in text
    assert "Hay un solo estrato" in text
    assert not any(word in text for word in ("Never", "Selective", "stratum"))


@pytest.mark.parametrize(
    ("kind", "title", "panels"),
    [
        ("coverage", "Coverage", 1),
        ("overview", "Coverage. Strata from lowest to highest (3)", 2),
        ("density", "Coverage", 1),
        ("pathogens", "Incidence / Susceptibility", 6),
        ("uncovered", "Infections not covered", 1),
        ("comparison", "Amoxicillin/clavulanic acid + Gentamicin versus Amoxicillin/clavulanic acid", 1),
        ("antibiogram", "Susceptibility", 1),
    ],
)
def test_titles_and_panels(plot, coverage, kind, title, panels):
    figure = plot(kind, coverage())
    assert (figure.get_suptitle().replace("\n", " "), len(figure.axes)) == (title, panels)


@pytest.mark.parametrize("kind", ["coverage", "comparison", "antibiogram"])
def test_thousands_of_strata_fit_a_page_with_their_notes_counted(plot, coverage, context, kind):
    table = coverage(range(2000))
    cells = [
        (note("note_untested", share=Decimal(0.2, ".0%"), organisms=f"Species {i}"),) for i in range(300)
    ]
    table.loc[100:399, "note"] = context.notes.record(cells)
    figure = plot(kind, table)
    assert_nothing_is_cut_off(figure)
    assert max(figure.get_size_inches()) < 11
    assert ("Never tested (151 of 2,000)" if kind == "comparison" else "tested (302 of 4,000)") in words(
        figure
    )
    assert "Selective testing (1 of" in words(figure)


def test_dots_and_intervals_are_in_the_rows_that_name_them(plot, coverage):
    table = coverage()
    axes = plot("coverage", table).axes[0]
    intervals, dots = axes.collections
    np.testing.assert_allclose(dots.get_offsets()[:, 0].filled(np.nan), table["coverage"])
    np.testing.assert_allclose(
        intervals.get_segments()[0], [[x, axes.get_yticks()[0]] for x in (0.747, 0.79)]
    )
    assert axes.get_yticklabels()[0].get_text() == "Amoxicillin/clavulanic acid"
    numbers = [label.get_text() for label in axes.child_axes[0].get_yticklabels()]
    assert (numbers[0], numbers[3]) == ("76.8% (74.7-79.0%) [1]", "no estimate [3]")


def test_dozens_of_strata_become_a_grid(plot, coverage):
    table = coverage(range(20))
    (mesh,) = plot("coverage", table).axes[0].collections
    np.testing.assert_allclose(mesh.get_array().filled(np.nan).ravel(), table["coverage"])


def test_the_overview_ranks_strata_and_names_the_lowest(plot, coverage):
    table = coverage([f"ward {i}" for i in range(30)]).assign(note="")
    own = table[table["regimen"] == "AMC"].sort_values("coverage")
    axes = plot("overview", table).axes[0]
    np.testing.assert_allclose(axes.collections[1].get_offsets()[:, 1], own["coverage"])
    assert f"1. {own['ward'].iloc[0]}\n" in axes.get_xlabel()


def test_uncovered_bars_add_up_to_what_is_not_covered(coverage, pathogens, context):
    table = coverage([np.nan, 2024.0, 2025.0])
    axes = report.plot_uncovered(table[:4], pathogens(table)[::-1], context).axes[0]
    bars = [bar for group in axes.containers for bar in group]
    totals = [
        sum(bar.get_width() for bar in bars if np.isclose(bar.get_center()[1], y)) for y in axes.get_yticks()
    ]
    np.testing.assert_allclose(totals, (1 - table["coverage"][:4]).fillna(0))
    assert [bar.get_width() for bar in bars if bar.get_hatch()] == [pytest.approx(0.25 * 0.232)]


def test_an_untested_pathogen_is_hollow(plot, coverage):
    figure = plot("pathogens", coverage(["ICU"]))
    points = [(*line.get_xydata()[0], line.get_fillstyle()) for line in figure.axes[0].lines]
    assert points == [(0.8, 0.5, "full"), (0.2, 0.5, "none")]
    assert "_$x^$" in words(figure)


def test_a_comparison_marks_zero_and_the_margin_below_it(plot, coverage, context):
    figure = plot("comparison", coverage().assign(upper=1.8), context=replace(context, side="left"))
    axes = figure.axes[0]
    assert [line.get_xdata()[0] for line in axes.lines] == [0, -0.05]
    assert axes.get_xlim()[0] < -0.05 < 0.1 < axes.get_xlim()[1] < 0.2
    assert "+10.0 (+7.9 to +100.0) [1] P(better) >99%; P(non-inferior) 93%" in words(figure)


def test_a_long_antibiogram_says_what_it_leaves_out(coverage, antibiogram, context):
    table = antibiogram(coverage(range(50))).assign(n=np.repeat(range(100, 150), 2))
    table = table.assign(organism="Species " + table.pop("ward").astype(str))
    figure = report.plot_antibiogram(table, replace(context, by=[]))
    assert figure.axes[0].get_yticklabels()[0].get_text() == "Species 10"
    assert "fewest isolates: 10 of 50" in words(figure)


def test_a_language_without_a_font_falls_back_to_english(plot, coverage, monkeypatch):
    manager = font_manager.fontManager
    monkeypatch.setattr(manager, "ttflist", [font for font in manager.ttflist if "DejaVu" in font.name])
    with pytest.warns(InputWarning, match="no font"):
        assert plot("coverage", coverage(), language="zh").get_suptitle() == "Coverage"


def test_a_plot_shows_in_a_notebook_and_saves_as_vectors(plot, coverage):
    figure = plot("coverage", coverage(["ICU"]))
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.savefig(file := io.BytesIO(), format="svg")
    assert b"<svg" in file.getvalue()


def test_heavy_libraries_load_only_when_used(coverage, context):
    script = """
import pickle, sys
from amrjax import report
table, context = pickle.load(sys.stdin.buffer)
wide = report.format_coverage(table, context)
wide.to_markdown(), repr(wide), report.table_bytes(wide, ".csv")
print(*(name in sys.modules for name in ("jax", "matplotlib", "openpyxl", "jinja2", "rich")))
report.plot_coverage(table, context)
print(*(name in sys.modules for name in ("jax", "matplotlib.pyplot")))
"""
    given = pickle.dumps((coverage(), context))
    done = subprocess.run([sys.executable, "-c", script], input=given, capture_output=True, check=True)
    assert done.stdout.split() == [b"False"] * 7


def test_every_name_on_offer_loads():
    assert [name for name in report.__all__ if not hasattr(report, name)] == []

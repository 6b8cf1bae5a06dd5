from itertools import combinations, product

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from amrjax import InputError, report

INF, AWKWARD = np.inf, "$x^$ <b>=1+1"
BY, CAPTION = ["organism", "year"], {"title": AWKWARD, "notes": ["A note."]}
FIT = {"mu": np.array([[0.9, 40], [2.1, 3.5]]), "sigma": np.array([0.5, 0.25]), "rho": 0.6}
FIT["weights"] = np.array([0.7, 0.1, 0.2, 0.0001])
BOUNDS = np.array(list(product([(-INF, 0), (0, 1), (5, INF), (-INF, 2)], [(1, 2), (3, 4)])))
COUNTS = np.array([20, 21, 400, 401, 50, 51, 6, 7])
EDGES = [np.array([-INF, -4, -3, INF]), np.array([-INF, 1, 3, INF])]


def screen(drugs=("AMP", "CHL", "GEN"), years=(2020,), organism="E. coli"):
    rows = [(organism, year, *pair) for year in years for pair in combinations(drugs, 2)]
    table = pd.DataFrame(rows, columns=[*BY, "drug_1", "drug_2"]).assign(n=100, reason="", note="")
    for name, value in (("rho", 0.0), ("phi", 0.5), ("joint_upper", 0.2)):
        table[[name, f"{name}_lower", f"{name}_upper"]] = value, value - 0.1, value + 0.1
    return table


def words(figure):
    return " ".join(word for text in figure.findobj(Text) for word in text.get_text().split())


def ticks(axis):
    return {
        label.get_text(): at for label, at in zip(axis.get_ticklabels(), axis.get_ticklocs(), strict=True)
    }


def mics(**changes):
    return report.plot_mics(BOUNDS, COUNTS, ["AMP", AWKWARD], **FIT | changes, **CAPTION)


def pairs(table, by):
    return report.plot_pairs(table, by, notes=report.Notes())


def trends(table, alerts=(), parameter="phi"):
    alerts = table.index.isin(alerts)
    return report.plot_trends(table, BY, "year", parameter=parameter, alerts=alerts, notes=report.Notes())


@pytest.mark.parametrize(
    "draw",
    [
        mics,
        lambda: report.plot_cells(EDGES, np.eye(3), np.ones((3, 3)), ["SXT", AWKWARD], **CAPTION),
        lambda: report.plot_traces({AWKWARD: np.ones((2, 5))}, **CAPTION),
        lambda: pairs(screen(["SXT", AWKWARD], organism="LONG NAME " * 20), BY),
        lambda: trends(screen(["SXT", AWKWARD], ["$x^$", "b"]), [1], "joint_upper"),
    ],
)
def test_labels_stay_text_and_nothing_is_cut_off(draw):
    before = dict.copy(matplotlib.rcParams)
    figure = draw()
    figure.draw_without_rendering()  # raises if $x^$ is read as mathematics
    box, (wide, tall) = figure.get_tightbbox(), figure.get_size_inches()
    assert min(box.x0, box.y0, wide - box.x1, tall - box.y1) > -0.01
    assert AWKWARD in words(figure)
    assert dict.copy(matplotlib.rcParams) == before


def test_every_count_is_under_its_own_reading_though_panels_overlap():
    axes = mics().axes[0]
    columns = ticks(axes.xaxis)
    assert sorted(columns, key=columns.get) == ["≤4", "≤1", "2", "4", "8", "16", "32", ">32"]
    cells = [(bar.get_center(), text.get_text()) for bar, text in zip(axes.patches, axes.texts, strict=True)]
    row = ticks(axes.yaxis)["16"]
    for reading, count in {"≤1": "21", "2": "401", ">32": "51", "≤4": "7"}.items():
        assert [text for at, text in cells if np.allclose(at, (columns[reading], row))] == [count]


def test_a_series_off_the_powers_of_two_keeps_its_labels():
    low = np.log2(0.025)
    bounds = np.array([[(-INF, low), (-5, -4)], [(low + 1, low + 2), (-4, INF)]])
    axes = report.plot_mics(bounds, [3, 4], ["AMP", "CIP"], **dict.fromkeys(FIT), **CAPTION).axes[0]
    assert (set(ticks(axes.xaxis)), set(ticks(axes.yaxis))) == ({"≤0.025", "0.05", "0.1"}, {"0.06", ">0.06"})
    assert not axes.lines
    assert "%" not in words(axes.figure)


def test_an_outline_is_the_95_percent_contour_and_a_far_centre_stays_on_the_edge():
    axes = mics().axes[0]
    z = (next(line for line in axes.lines if len(line.get_xdata()) > 2).get_xydata() - [0.9, 2.1]) / FIT[
        "sigma"
    ]
    distance = np.einsum("ni,ij,nj->n", z, np.linalg.inv([[1, 0.6], [0.6, 1]]), z)
    np.testing.assert_allclose(distance, 5.9915, atol=1e-3)
    marks = [line for line in axes.lines if len(line.get_xdata()) == 1]
    assert [mark.get_xydata()[0].tolist() for mark in marks] == [[0.9, 2.1], [0.9, 3.5], [7, 2.1]]
    assert [mark.get_markerfacecolor() == "white" for mark in marks] == [False, False, True]
    assert axes.get_xlabel() == "Ampicillin (AMP), mg/L"
    assert f"AMP upper, {AWKWARD} lower: 20.0%" in words(axes.figure)


def test_without_rho_there_is_no_outline():
    figure = mics(rho=np.nan)
    assert max(len(line.get_xdata()) for line in figure.axes[0].lines) <= 2
    assert "rho is withheld" in words(figure)


def test_a_misfit_is_coloured_where_it_is():
    expected = np.full((3, 3), 100.0)
    expected[2] = 0
    observed = expected.copy()
    observed[0, 1], observed[1, 0], observed[2, 2] = 150, 0, 1
    axes = report.plot_cells(EDGES, observed, expected, ["AMP", "CHL"], **CAPTION).axes[0]
    residual = axes.collections[0].get_array().T
    assert [residual[0, 0], residual[0, 1], residual[1, 0]] == pytest.approx([0, 4.652, -14.142], abs=1e-3)
    assert residual[2, 2] > 5
    assert residual.mask[2, 0]
    assert list(ticks(axes.yaxis)) == ["≤2", ">2–8", ">8"]
    assert axes.figure.axes[1].get_xlabel() == "Expected isolates"
    assert "1 (<0.1)" in words(axes.figure)


def test_traces_show_each_chain_and_count_what_they_cannot():
    draws = np.random.default_rng(0).normal(size=(3, 20))
    draws[1, 4] = np.nan
    figure = report.plot_traces({"rho": draws}, **CAPTION)
    np.testing.assert_array_equal([line.get_ydata() for line in figure.axes[0].lines], draws)
    assert figure.axes[0].get_ylabel() == "rho"
    assert "rho: 1 draws are not finite" in words(figure)


def test_patterns_are_in_order_of_their_shares_beside_their_drugs():
    table = pd.DataFrame({"AMP": [True, False], "CHL": [True, False], "classes": [2, 0], "share": [0.1, 0.9]})
    table = table.assign(lower=[0.05, 0.8], upper=[0.2, 0.95], independent=[0.01, 0.8], resistant=np.nan)
    dots, shares = report.plot_patterns(table, ["AMP", "CHL"], **CAPTION).axes
    assert shares.collections[1].get_offsets().tolist() == [[0.9, 0], [0.1, 1]]
    assert [color[0] == 0 for color in dots.collections[0].get_facecolors()] == [False, False, True, True]
    assert "Laboratory's R" not in words(dots.figure)


def test_the_heatmap_tells_zero_from_withheld_from_absent():
    table = screen().drop(index=2)
    table.loc[1, ["phi", "reason"]] = np.nan, "No phi: GEN has one component."
    figure = pairs(table, BY)
    axes, nan = figure.axes[0], np.nan
    mesh = axes.collections[0]
    np.testing.assert_array_equal(
        mesh.get_array().filled(nan), [[nan, 0.5, nan], [0, nan, nan], [0, nan, nan]]
    )
    assert axes.get_title("left") == "E. coli, 2020 (n=100)"
    assert max(mesh.to_rgba(0.0)[:3]) < 0.9
    assert [line.get_xydata().tolist() for line in axes.lines if line.get_marker() == "x"] == [[[2.5, 0.5]]]
    assert [text.get_text() for text in axes.texts if text.get_fontweight() == "bold"] == ["0.50"]
    assert "[1] No phi: GEN has one component." in words(figure)


def test_trends_break_at_withheld_and_absent_periods_and_keep_their_order():
    table = screen(years=range(2018, 2023)).drop(index=[3, 4, 5, 6]).sort_values(["drug_1", "drug_2"])
    table.loc[9, "phi"] = np.nan
    axes = trends(table, [12]).axes[0]
    assert list(ticks(axes.xaxis)) == ["2018", "2020", "2021", "2022"]
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), [0.5, np.nan, np.nan, 0.5])
    assert sum(len(each) == 2 for each in axes.collections[0].get_segments()) == 2
    assert [band.get_center()[0] for band in axes.patches] == pytest.approx([3])
    assert axes.figure.get_suptitle() == "phi by year"
    months = trends(screen(["AMP", "CHL"], ["Jan", "Feb", None]))
    assert list(ticks(months.axes[0].xaxis)) == ["Jan", "Feb"]
    assert "having no period: 1" in words(months)


def test_of_many_trends_alerts_come_first_and_then_the_largest_changes():
    table = screen(["d1", "d2", "d3", "d4", "d5", "d6"], [2020, 2021])
    table.loc[28, "phi"] = 0.9
    figure = trends(table, [29])
    assert [axes.get_title("left").split("\n")[0] for axes in figure.axes[:2]] == ["d5 and d6", "d4 and d6"]
    assert len(figure.axes) == 12
    assert "Left out: 3 of 15 panels, 0 of them with alerts" in words(figure)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: report.plot_mics(BOUNDS, 0 * COUNTS, ["AMP", "CHL"], **FIT, **CAPTION), "no isolate"),
        (lambda: pairs(screen(years=range(13)), BY), "strata="),
        (lambda: pairs(screen([f"d{i}" for i in range(41)]), BY), "40 drugs"),
        (lambda: pairs(screen().iloc[:0], BY), "no rows"),
    ],
)
def test_what_cannot_be_drawn_is_refused(draw, message):
    with pytest.raises(InputError, match=message):
        draw()

"""What `wisca` counts, what it returns, and what it refuses."""

import numpy as np
import pandas as pd
import pytest

import amrjax
from amrjax import InputError
from benchmarks.truths import A, B, species
from tests.coverage.tables import BOTH, COLI, FIGURES, KLEBSIELLA, PSEUDOMONAS, isolates, stack


def test_the_published_method_matches_all_28_reference_rows(shared, r_example):
    expected = pd.read_csv(shared / "expected/wisca_top10.csv").set_index(["ward", "regimen"])["coverage"]
    top = amrjax.top_organisms(r_example, 10)
    table = stack(top, top.assign(ward="all"))
    regimens = expected.index.unique("regimen")
    found = pd.concat(amrjax.wisca(table, r, by="ward", method="published").table for r in regimens)
    assert len(expected) == len(found) == 28
    assert (found.set_index(["ward", "regimen"])["coverage"] - expected).abs().max(skipna=False) < 1e-4


def test_both_methods_match_their_closed_forms():
    table = stack(
        isolates({"S": 50, "R": 10}, ["AMC"]),
        isolates({"S": 10, "R": 5, "-": 15}, ["AMC"], KLEBSIELLA),
        isolates({"S": 1, "-": 9}, ["AMC"], PSEUDOMONAS),
    )
    published = np.dot([61, 31, 11], [50.5 / 61, 10.5 / 16, 2 / 10_001]) / 103
    rates = [(50 + 1 / 6) / (60 + 1 / 3), 10.25 / 15.5, 1 / 10_001]
    calibrated = np.dot(np.array([60, 30, 10]) + 1 / 3, rates) / 101
    for method, expected in (("published", published), ("calibrated", calibrated)):
        found = amrjax.wisca(table, "AMC", method=method).table.iloc[0]
        assert found["coverage"] == pytest.approx(expected, abs=1e-12)
        assert found[["n", "n_tested", "untested_share", "note"]].tolist() == [100, 76, 0, ""]


@pytest.mark.parametrize(
    ("combine_si", "covered", "words"), [(True, 9, "covered"), (False, 4, "not covered")]
)
def test_combine_si_decides_i_and_sdd_and_is_printed(combine_si, covered, words):
    table = pd.DataFrame({"organism": COLI, "FEP": ["S"] * 4 + ["I"] * 3 + ["SDD"] * 2 + ["R"]})
    cover = amrjax.wisca(table, "FEP", combine_si=combine_si)
    assert cover.pathogens["n_covered"].tolist() == [covered]
    for text in (repr(cover), cover._repr_html_()):
        assert f"I and SDD count as {words}." in text
        assert "Cefepime" in text


def test_published_combinations_count_as_in_r():
    table = isolates({"S-": 5, "-S": 4, "R-": 3, "RS": 2, "RR": 1, "--": 6})
    for only_all_tested, expected in ((False, [12, 11]), (True, [3, 2])):
        cover = amrjax.wisca(table, BOTH, method="published", only_all_tested=only_all_tested)
        assert cover.pathogens.loc[0, ["n", "n_tested", "n_covered"]].tolist() == [21, *expected]


def test_unknown_organisms_stay_and_no_growth_goes():
    table = stack(*(isolates({"SS": 3}, organism=name) for name in (COLI, None, "unknown", "no growth")))
    with pytest.warns(amrjax.InputWarning):
        pathogens = amrjax.wisca(table, A).pathogens
    assert dict(zip(pathogens["organism"], pathogens["n"], strict=True)) == {"Unknown organism": 6, COLI: 3}


def test_the_pathogens_add_up_to_the_table(example):
    cover = amrjax.wisca(example, ["amoxicillin/clavulanate", "AMC + gentamicin"], by="ward")
    assert cover.regimens == {"amoxicillin/clavulanate": ("AMC",), "AMC + gentamicin": ("AMC", "GEN")}
    parts = cover.pathogens.eval("coverage = incidence * susceptibility")
    sums = parts.groupby(["ward", "regimen"], sort=False).sum(numeric_only=True)
    np.testing.assert_allclose(
        sums[["coverage", "n", "n_tested"]], cover.table[["coverage", "n", "n_tested"]]
    )
    np.testing.assert_allclose(sums[["incidence", "uncovered_share"]], 1)
    fungi = parts[parts["organism"] == "Candida albicans"]
    assert fungi["expected_resistant"].all()
    assert fungi["susceptibility"].max() < 0.001


def test_draws_are_those_behind_the_intervals(example):
    cover = amrjax.wisca(example.assign(year=example["date"].dt.year), ["AMC", "CIP"], by=["ward", "year"])
    draws = cover.draws()
    assert draws.sizes == {"stratum": 9, "regimen": 2, "draw": 1000}
    ends = np.quantile(draws, [0.025, 0.975], axis=-1).reshape(2, -1).T
    np.testing.assert_allclose(ends, cover.table[["lower", "upper"]], atol=1e-7)
    chosen = cover.draws(strata=[("ICU", 2023)])
    assert (chosen["ward"].item(), chosen["year"].item()) == ("ICU", 2023)
    np.testing.assert_array_equal(chosen[0], draws.sel(stratum="ICU, 2023"))
    with pytest.raises(InputError, match=r"no stratum 'ICU, 2032'.*Did you mean"):
        cover.draws(strata=[("ICU", 2032)])


def test_editing_the_table_changes_no_other_output(example):
    cover = amrjax.wisca(example, "AMC")
    before = cover.format().to_string()
    cover.table["coverage"] *= 100
    assert cover.format().to_string() == before


@pytest.fixture(scope="module")
def gaps():
    """Strata in which 3%, 4%, 50% and 51% of isolates are of a species never tested for the first drug."""
    parts = [
        part.assign(percent=n)
        for n in (3, 4, 50, 51)
        for part in (isolates({"SS": 90 - n, "RR": 10}), isolates({"-S": n}, organism=KLEBSIELLA))
    ]
    return stack(*parts)


def test_untested_pathogens_are_marked_from_two_points_and_withheld_over_half(gaps):
    table = amrjax.wisca(gaps, A, by="percent").table
    assert table["note"].tolist() == [
        "",
        f"Never tested (4% of isolates): {KLEBSIELLA}.",
        f"Never tested (50% of isolates): {KLEBSIELLA}.",
        f"No estimate. Never tested (51% of isolates): {KLEBSIELLA}.",
    ]
    assert table[FIGURES].isna().sum(axis=1).tolist() == [0, 0, 0, 3]
    np.testing.assert_allclose(table["untested_share"], (table["percent"] + 0.5) / 101)
    published = amrjax.wisca(gaps, A, by="percent", method="published").table.iloc[3]
    assert published[FIGURES].notna().all()
    assert published["note"] == f"Never tested (51% of isolates): {KLEBSIELLA}."


def test_every_output_withholds_and_marks(gaps):
    cover = amrjax.wisca(gaps, [A, B], by="percent")
    withheld = cover.table["coverage"].isna()
    assert withheld.tolist() == [False] * 6 + [True, False]
    assert cover.reaching(0.8)["p_target"].isna().equals(withheld)
    assert cover.draws().isnull().all("draw").to_numpy().ravel().tolist() == withheld.tolist()
    assert cover.draws()["note"].to_numpy().ravel().tolist() == cover.table["note"].tolist()
    pathogens = cover.pathogens.query("percent == 51 and regimen == @A")
    assert pathogens["uncovered_share"].isna().all()
    assert pathogens["note"].tolist() == ["Never tested.", ""]

    compared = cover.compare(B, A)
    assert compared.loc[:, "difference":"p_noninferior"].isna().sum(axis=1).tolist() == [0, 0, 0, 5]
    assert compared.at[1, "note"].startswith(f"For {A}: Never tested (4% of isolates): {KLEBSIELLA}.")
    for shown in (cover, cover.format(), cover.printed(cover.reaching(0.8)), compared.printed()):
        assert "no estimate" in shown.to_string()
        assert "Never tested (4% of isolates)" in shown.to_string()


@pytest.mark.parametrize("kind", ["coverage", "overview", "density", "pathogens", "uncovered", "comparison"])
def test_every_plot_carries_the_notes(gaps, kind):
    from matplotlib.text import Text

    cover = amrjax.wisca(gaps, [A, B], by="percent")
    figure = cover.compare(A, B).plot() if kind == "comparison" else cover.plot(kind, strata=[4, 51])
    assert "Never tested" in " ".join(text.get_text() for text in figure.findobj(Text))


def test_a_long_list_of_untested_pathogens_names_the_commonest():
    names = [name for name in species(16) if name != COLI][:15]
    rare = [isolates({"-S": 1 + (name == names[-1])}, organism=name) for name in names]
    note = amrjax.wisca(stack(isolates({"SS": 50}), *rare), A).table.at[0, "note"]
    assert note.startswith(f"Never tested (24% of isolates): {names[-1]}, ")
    assert note.endswith(" and 5 rarer ones.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regimens": ["AMC + ciprofloxacn"]}, "ciprofloxacn"),
        ({"regimens": ["AMC + MUP"]}, "MUP"),
        ({"regimens": ["AMC +"]}, "empty part"),
        ({"regimens": []}, "No regimen"),
        ({"regimens": None}, "regimen"),
        ({"regimens": [["AMC", "CIP"]]}, "regimen"),
        ({"regimens": ["AMC", "AMC"]}, "listed twice"),
        ({"regimens": "AMC + TZP + CRO + MEM + CIP + GEN + TOB"}, "up to 6 agents"),
        ({"by": "wart"}, "Did you mean 'ward'"),
        ({"simulations": 0}, "simulations"),
        ({"simulations": 10.5}, "simulations"),
        ({"simulations": 10**7, "regimens": ["AMC", "TZP", "CRO", "MEM", "CIP", "GEN"]}, "simulations x"),
        ({"conf_interval": 95}, "pass 0.95"),
        ({"conf_interval": np.nan}, "conf_interval"),
        ({"interval_side": "lower"}, "interval_side"),
        ({"method": "publish"}, "Did you mean 'published'"),
        ({"combine_si": "False"}, "combine_si"),
        ({"only_all_tested": 1}, "only_all_tested"),
        ({"pool": "yes"}, "pool"),
        ({"pool": True, "method": "published"}, "pool=True"),
        ({"prior_weight": 2}, "prior_weight"),
        ({"seed": -1}, "seed"),
        ({"device": "abacus"}, "abacus"),
    ],
)
def test_bad_options_are_refused_by_name(example, options, message):
    with pytest.raises(InputError, match=message):
        amrjax.wisca(example, **{"regimens": ["AMC"], **options})


def test_bad_tables_are_refused_by_name(example):
    for table, message in (
        (example.iloc[:0], "empty"),
        (example.drop(columns="organism"), "no organism column"),
        ([1, 2], "DataFrame"),
    ):
        with pytest.raises(InputError, match=message):
            amrjax.wisca(table, "AMC")


def test_bad_requests_of_a_result_are_refused(example):
    cover = amrjax.wisca(example, "AMC", by=np.arange(len(example)) % 9)
    with pytest.raises(InputError, match=r"pass 0\.9"):
        cover.reaching(90)
    with pytest.raises(InputError, match="up to 8 strata"):
        cover.plot("density")
    with pytest.raises(InputError, match="kind"):
        cover.plot("pie")

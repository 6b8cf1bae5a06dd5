"""The antibiogram by species."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy.stats import binomtest

import amrjax
from amrjax import InputError
from benchmarks.truths import A
from tests.coverage.tables import BOTH, COLI, KLEBSIELLA, PSEUDOMONAS, isolates, stack


def test_the_published_method_reproduces_the_reference_table(shared, r_example):
    expected = pd.read_csv(shared / "expected/antibiogram_top10.csv")
    expected["mo"] = [amrjax.reference.find_organism(name).name for name in expected["mo"]]
    top = amrjax.top_organisms(r_example, 10)
    table = amrjax.antibiogram(top, expected["ab"].unique(), method="published", minimum=0).table
    assert table["susceptible"].notna().sum() == len(expected)
    found = table.set_index(["organism", "regimen"]).loc[pd.MultiIndex.from_frame(expected[["mo", "ab"]])]
    np.testing.assert_allclose(found.loc[:, "susceptible":"n_susceptible"], expected.iloc[:, 2:], atol=1e-12)


@pytest.mark.parametrize("method", ["published", "calibrated"])
@pytest.mark.parametrize(("side", "scipys"), [("two-sided",) * 2, ("left", "greater"), ("right", "less")])
def test_intervals_are_clopper_pearson(method, side, scipys):
    table = stack(*(isolates({"SS": k, "RS": 30 - k, "-S": 2}, k=k) for k in (0, 1, 17, 30)))
    found = amrjax.antibiogram(table, A, by="k", method=method, conf_interval=0.9, interval_side=side).table
    assert found[["n", "n_tested"]].to_numpy().tolist() == [[32, 30]] * 4
    for row in found.itertuples():
        exact = binomtest(row.k, 30, alternative=scipys).proportion_ci(0.9)
        assert (row.susceptible, row.lower, row.upper) == pytest.approx((row.k / 30, *exact), abs=1e-9)


def test_too_few_tested_isolates_keep_their_row_without_an_estimate():
    table = stack(
        isolates({"SS": 30}),
        isolates({"SS": 29, "-S": 9}, organism=KLEBSIELLA),
        isolates({"-S": 3}, organism=PSEUDOMONAS),
    )
    result = amrjax.antibiogram(table, A)
    assert result.table["organism"].tolist() == [KLEBSIELLA, COLI, PSEUDOMONAS]
    assert result.table["susceptible"].isna().tolist() == [True, False, True]
    assert amrjax.antibiogram(table, A, minimum=0).table["susceptible"].isna().tolist() == [
        False,
        False,
        True,
    ]
    assert result.format()["Meropenem"].tolist()[0] == "no estimate, n=29"
    assert "no estimate" in repr(result)
    drawn = [text.get_text() for text in result.plot().findobj(Text)]
    assert any(COLI in text.replace("\n", " ") for text in drawn) and "Meropenem" in drawn


def test_the_default_allows_for_untested_agents_and_widens_the_interval():
    table = isolates({"SS": 96, "SR": 24, "RS": 24, "RR": 56, "S-": 480, "R-": 320})
    published, found = (amrjax.antibiogram(table, BOTH, method=m).table for m in ("published", "calibrated"))
    assert published.at[0, "susceptible"] == 624 / 680
    assert found.at[0, "susceptible"] == pytest.approx(0.72, abs=0.002)
    complete = binomtest(720, 1000).proportion_ci()
    assert found.at[0, "lower"] < complete.low - 0.01
    assert found.at[0, "upper"] > complete.high + 0.01


def test_expected_resistance_and_unknown_outcomes_are_noted():
    table = stack(
        isolates({"S-": 40, "R-": 20}, ["AMC", "CIP"]), isolates({"SS": 30}, ["AMC", "CIP"], PSEUDOMONAS)
    )
    found = amrjax.antibiogram(table, ["AMC", "AMC + CIP"]).table
    assert found["note"].tolist() == [
        "",
        "Outcome unknown in a tenth of isolates or more.",
        "Expected resistance.",
        "",
    ]
    assert found.at[2, "susceptible"] == 0


@pytest.mark.parametrize(
    "options", [{"minimum": -1}, {"by": "organism"}, {"method": "R"}, {"conf_interval": 1}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError, match=f"{next(iter(options))}"):
        amrjax.antibiogram(isolates({"SS": 3}), A, **options)

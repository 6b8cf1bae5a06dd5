import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text
from typer.testing import CliRunner

import amrjax
from amrjax import InputError, screen_mdr, simulate_mics
from amrjax.cli import app
from amrjax.mixture import units

QUIET = {"rho": 0.0, "phi": 0.0, "p": 0.1, "drugs": ("AMP", "CHL")}


def words(figure):
    return " ".join(word for text in figure.findobj(Text) for word in text.get_text().split())


def over_time(*changes, site="A"):
    parts = [
        simulate_mics(1000, **(QUIET | change), seed=i).assign(period=2020 + i)
        for i, change in enumerate(changes)
    ]
    return pd.concat(parts).assign(site=site)


@pytest.fixture(scope="module")
def table():
    sites = {
        "rising rho": over_time({}, {"rho": 0.4}),
        "independent growth": over_time({}, {"p": 0.35}),
        "emerging": over_time({"p": 0}, {"phi": 0.9}),
        "new panel": over_time({}, {"panel": (1, 32)}),
    }
    few = simulate_mics(10, **QUIET, organism="E. coli").assign(site="emerging", period=2020)
    return pd.concat([*(part.assign(site=site) for site, part in sites.items()), few], ignore_index=True)


@pytest.fixture(scope="module")
def screen(table):
    return screen_mdr(table, by=["site", "period"])


def test_every_organism_and_stratum_has_a_row_and_every_gap_a_reason(screen):
    table = screen.table
    assert table.columns[:7].tolist() == ["organism", "site", "period", "drug_1", "drug_2", "n", "rho"]
    assert table["status"].value_counts().to_dict() == {"ok": 7, "rho_only": 1, "too_few": 1}
    assert (table[["rho", "phi", "joint_upper"]].isna().any(axis=1) == (table["reason"] != "")).all()
    fitted = table[table["status"] != "too_few"]
    assert fitted["ess"].min() >= 400 and fitted["r_hat"].max() < 1.01
    assert fitted["ess"].median() < 1400  # sampling stops once it is enough
    assert "7 ok" in str(screen)


def test_alerts_are_for_real_changes_only(screen):
    changes = screen.changes("period")
    alerts = set(changes.query("alert")[["site", "parameter"]].itertuples(index=False, name=None))
    assert alerts == {
        ("rising rho", "rho"),
        ("independent growth", "joint_upper"),
        ("emerging", "joint_upper"),
    }
    assert changes["q_value"].is_monotonic_increasing and changes.index.tolist() == list(range(len(changes)))
    assert set(changes.query("range_changed")["site"]) == {"new panel"}
    rho = changes.query("site == 'rising rho' and parameter == 'rho'").iloc[0]
    assert rho["lower"] < 0.4 < rho["upper"] and rho["p_increase"] > 0.999
    assert (rho["from_period"], rho["to_period"]) == (2020, 2021)
    with pytest.raises(InputError, match="not stratified by 'year'"):
        screen.changes("year")


def test_strata_may_have_any_name_that_is_not_a_result_column():
    table = over_time({}, {"rho": 0.4}).rename(columns={"site": "z"})
    assert screen_mdr(table, by=["z", "period"]).changes().loc[0, ["z", "parameter"]].tolist() == ["A", "rho"]
    with pytest.raises(InputError, match="its own column 'alert'"):
        screen_mdr(table.assign(alert=1), by="alert")


def test_a_stratum_does_not_depend_on_the_others_and_can_be_fitted_again(table, screen):
    row = screen.table.query("site == 'rising rho'").iloc[1]
    alone = screen_mdr(
        table.query("site == 'rising rho' and period == 2021"), by=["organism", "site", "period"]
    )
    assert alone.table.at[0, "rho"] == row["rho"] == screen.fit(row.name).summary.at["rho", "mean"]
    assert alone.changes().empty


def test_plots_can_choose_strata(screen):
    (axes,), row = screen.plot(strata=["emerging", 2021]).axes, screen.table.iloc[2]
    assert (row["site"], row["period"]) == ("emerging", 2021) and len(screen.plot().axes) == 9
    assert axes.collections[0].get_array().compressed().tolist() == [row["phi"], row["rho"]]

    trends = screen.plot("trends", parameter="rho", strata=["new panel", "rising rho"])
    for axes, site in zip(trends.axes, ["new panel", "rising rho"], strict=True):
        assert axes.lines[0].get_ydata().tolist() == screen.table.query(f"site == {site!r}")["rho"].tolist()
    assert [len(axes.patches) for axes in trends.axes] == [0, 1]  # a band marks an alert
    with pytest.raises(InputError, match="no stratum 'emergin'"):
        screen.plot(strata="emergin")


def test_plots_count_many_reasons_by_kind():
    table = simulate_mics(78).assign(period=np.repeat(np.arange(12), np.arange(1, 13)))
    assert "Too few isolates (12 of 12)" in words(screen_mdr(table, by="period").plot("trends"))


def test_pairs_with_nothing_to_estimate_are_never_sampled_and_a_failure_stops_nothing(monkeypatch):
    tried = []

    def fail(pairs, *_):
        tried.extend(pair.drugs for pair in pairs)
        raise ArithmeticError("overflow")

    monkeypatch.setattr(units, "sample", fail)
    table = simulate_mics(**QUIET).assign(AMX="<=1", GEN="<=0.25")
    with pytest.warns(RuntimeWarning, match="1 of 1 fit failed"):
        rows = screen_mdr(table, across_classes=True).table
    assert tried == [("AMP", "CHL")] and len(rows) == 5
    assert rows["status"].tolist() == ["failed"] + ["not_identified"] * 4
    assert "overflow" in rows.at[0, "reason"]
    with pytest.raises(InputError, match="of different classes"):
        screen_mdr(table, ["AMP", "AMX"], across_classes=True)
    few = pd.DataFrame(dict.fromkeys(["INH", "EMB", "NAL", "CIP"], ("<=1", "4")))
    kept = screen_mdr(few, across_classes=True).table
    assert {"INH EMB", "NAL CIP"} & set(kept["drug_1"] + " " + kept["drug_2"]) == {"INH EMB"}


def test_salmonella_ampicillin_and_tetracycline_raise_an_alert(shared):
    table = amrjax.add_periods(shared / "data/narms/salmonella_I4512i.csv", "Data Year", starts=[2010, 2015])
    first = screen_mdr(table, ["AMP", "TET"], by="period").changes().iloc[0]
    assert (first["from_period"], first["to_period"], first["alert"]) == ("1996-2009", "2010-2014", True)
    assert (first["before"], first["after"]) == pytest.approx((22 / 515, 178 / 514), abs=0.01)


@pytest.fixture
def run(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table.query("site == 'emerging'").rename(columns={"period": "year"}).to_csv("mics.csv", index=False)
    return lambda line: CliRunner().invoke(app, line.split())


def test_the_mdr_command(run):
    mixed = run("mdr mics.csv AMP CHL")
    assert mixed.exit_code == 2 and "--organism" in mixed.output and "Traceback" not in mixed.output
    result = run("mdr mics.csv ampicillin CHL --organism Salmonella -o fit.csv --plot fit.png")
    assert result.exit_code == 0 and "Status: ok" in result.output
    assert pd.read_csv("fit.csv", index_col="parameter").at["phi", "mean"] > 0.8
    assert "too_few" in run("mdr mics.csv AMP CHL --by organism").output


def test_the_screen_command(run, tmp_path):
    result = run(
        "screen mics.csv --periods year --changes c.csv -o screen.parquet --plot t.svg --plot-kind trends"
    )
    assert result.exit_code == 0 and "Alerts: 1 of" in result.output
    assert len(pd.read_parquet("screen.parquet")) == 3 and (tmp_path / "t.svg").exists()
    assert pd.read_csv("c.csv").query("alert")["parameter"].tolist() == ["joint_upper"]
    assert result.output.startswith("2 fits to run on the CPU.") and "Fitting" in result.output
    assert "need --periods" in run("screen mics.csv --years 5").output


def test_a_dry_run_counts_the_fits_and_runs_none(run, tmp_path, monkeypatch):
    monkeypatch.delattr(units, "sample")
    result = run("screen mics.csv --periods year --dry-run -o screen.csv")
    assert result.exit_code == 0 and "2 fits to run" in result.output and "rule out 1 more" in result.output
    assert not (tmp_path / "screen.csv").exists()

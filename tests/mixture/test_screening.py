import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import amrjax
from amrjax import InputError, screen_mdr, simulate_mics
from amrjax.cli import app
from amrjax.mixture import units

QUIET = {"rho": 0.0, "phi": 0.0, "p": 0.1, "drugs": ("AMP", "CHL")}


def over_time(*changes, site="A"):
    parts = [
        simulate_mics(1000, **(QUIET | each), seed=i).assign(period=2020 + i)
        for i, each in enumerate(changes)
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
    assert "7 ok" in str(screen)


def test_alerts_are_for_real_changes_only(screen):
    changes = screen.changes("period")
    alerts = set(changes.query("alert")[["site", "parameter"]].itertuples(index=False, name=None))
    assert alerts == {
        ("rising rho", "rho"),
        ("independent growth", "joint_upper"),
        ("emerging", "joint_upper"),
    }
    assert changes["q_value"].is_monotonic_increasing
    assert set(changes.query("range_changed")["site"]) == {"new panel"}
    rho = changes.query("site == 'rising rho' and parameter == 'rho'").iloc[0]
    assert rho["lower"] < 0.4 < rho["upper"] and rho["p_increase"] > 0.999
    assert (rho["from_period"], rho["to_period"]) == (2020, 2021)
    with pytest.raises(InputError, match="not stratified by 'year'"):
        screen.changes("year")


def test_a_stratum_does_not_depend_on_the_others_and_can_be_fitted_again(table, screen):
    row = screen.table.query("site == 'rising rho'").iloc[1]
    alone = screen_mdr(
        table.query("site == 'rising rho' and period == 2021"), by=["organism", "site", "period"]
    )
    assert alone.table.at[0, "rho"] == row["rho"] == screen.fit(row.name).summary.at["rho", "mean"]
    assert alone.changes().empty


def test_plots_can_choose_strata(screen):
    assert len(screen.plot(strata=["emerging", 2021]).axes) < len(screen.plot().axes)
    assert screen.plot("trends", parameter="rho").axes
    with pytest.raises(InputError, match="no stratum 'emergin'"):
        screen.plot(strata="emergin")


def test_batches_under_vmap_give_the_same_posteriors(table, screen):
    sites = "site in ('rising rho', 'new panel')"
    batched = screen_mdr(table.query(sites), by=["site", "period"], batch=2).table
    np.testing.assert_allclose(batched[["rho", "phi"]], screen.table.query(sites)[["rho", "phi"]], atol=0.006)


def test_pairs_with_nothing_to_estimate_are_never_sampled_and_a_failure_stops_nothing(monkeypatch):
    tried = []

    def fail(pair, *_):
        tried.append(pair.drugs)
        raise ArithmeticError("overflow")

    monkeypatch.setattr(units, "fit_drugs", fail)
    table = simulate_mics(**QUIET).assign(AMX="<=1", GEN="<=0.25")
    rows = screen_mdr(table, across_classes=True).table
    assert tried == [("AMP", "CHL")] and len(rows) == 5
    assert rows["status"].tolist() == ["not_converged"] + ["not_identified"] * 4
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
    assert "need --periods" in run("screen mics.csv --years 5").output

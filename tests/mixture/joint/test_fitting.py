from dataclasses import replace

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from matplotlib.text import Text
from numpyro.infer import Predictive
from typer.testing import CliRunner

import amrjax
from amrjax import InputError, fit_mdr, screen_mdr
from amrjax.cli import app
from amrjax.mixture import Priors, mdr_model, model_arguments
from amrjax.mixture.multidrug import classes_resisted, mdr_classes, observe
from benchmarks.joint_truths import random_truth
from benchmarks.multidrug import finer_rule, o157

DRUGS = ["AMP", "CHL", "GEN"]
SHORT = {"chains": 2, "warmup": 80, "draws": 250}
TRUTH = random_truth(3, "three_way", 0)


def words(figure):
    return " ".join(word for text in figure.findobj(Text) for word in text.get_text().split())


def simulate(n, truth=TRUTH, drugs=DRUGS, **options):
    return amrjax.simulate_mics(n, drugs=drugs, **vars(truth), panel=(0.5, 64), **options)


@pytest.fixture(scope="module")
def table():
    table = simulate(1500, resistant_from=8).assign(TCY="R", CIP="S")
    return table.assign(GEN_mic=table["GEN_mic"].mask(np.arange(1500) % 5 == 0))


@pytest.fixture(scope="module")
def fit(table):
    return fit_mdr(table, DRUGS, **SHORT)


def test_a_three_way_excess_that_no_pair_shows_is_found(table, fit):
    truth, summary = TRUTH.figures(), fit.summary
    assert (fit.status, fit.reason, fit.n) == ("ok", "", 1500)
    assert ((summary["mean"] - truth).abs() / summary["sd"]).max() < 3.5
    assert truth.filter(like="phi").abs().max() < 1e-12 and summary.at["mdr_excess", "lower"] > 0.01
    patterns = fit.patterns
    assert (
        patterns["share"].sum() == pytest.approx(1)
        and patterns["share"].iloc[-1] == summary.at["mdr", "mean"]
    )
    np.testing.assert_allclose(patterns["share"], TRUTH.weights, atol=0.035)
    assert fit.posterior["phi"].sel(pair="AMP,GEN").mean() == pytest.approx(
        summary.at["phi[AMP,GEN]", "mean"]
    )
    assert fit.misfit < 0.1 and finer_rule(fit, 50) < 0.1


def test_each_pair_agrees_with_its_own_fit(table, fit):
    for pair in (["AMP", "CHL"], ["CHL", "GEN"]):
        alone = fit_mdr(table, pair)
        rows = [f"{name}[{','.join(pair)}]" for name in ("rho", "phi")]
        apart = fit.summary.loc[rows, "mean"].to_numpy() - alone.summary["mean"].iloc[:2]
        assert (apart.abs() < 0.7 * alone.summary["sd"].iloc[:2]).all()
        np.testing.assert_allclose(fit.spearman[rows[0]], alone.spearman["rho"])


def test_the_laboratorys_shares_stand_beside_it(table, fit):
    resistant, row = (table[DRUGS] == "R").sum(axis=1), fit.table.set_index("parameter").loc["mdr"]
    assert row["resistant"] == pytest.approx((resistant == 3).mean())
    assert row["resistant_in_panel"] == fit.mdr_in_panel == pytest.approx((resistant >= 2).mean())
    text = " ".join(str(fit).split())
    assert "among AMP, CHL, GEN only" in text and "whole panel of 5 classes" in text


def test_plots(fit):
    assert "If independent" in words(fit.plot())
    for kind in ("mics", "cells"):
        assert "Gentamicin" in fit.plot(kind, pair=["gentamicin", "CHL"]).axes[0].get_ylabel()
    with pytest.raises(InputError, match="pair must name two of"):
        fit.plot(pair=["AMP", "TCY"])


def test_drugs_of_one_class_count_once_and_expected_resistance_not_at_all():
    classes = mdr_classes(["NAL", "CIP", "CRO", "FOX", "AMP"])
    assert classes_resisted(classes)[[0b11110, 0b10101, 0b00000]].tolist() == [2, 3, 0]
    assert len(set(mdr_classes(["INH", "EMB", "ETI", "PTH", "AMC", "AMP"]))) == 5
    rows = {"organism": ["E. coli", "K. pneumoniae", "E. coli"], "AMP": "R", "CIP": "R", "NAL": "R"}
    table = amrjax.read(pd.DataFrame(rows | {"GEN": ["R", "R", None], "MEM": ["S", "S", None]}))
    assert observe(table, np.array([0, 1, 0])) == [(1, 1, 4), (0, 1, 3)]


def test_only_what_the_data_support_is_reported():
    one_component = replace(TRUTH, mu=np.array([[0, 5], [0, 5], [2, 2]]))
    fit = fit_mdr(simulate(200, one_component), DRUGS, **SHORT)
    assert fit.status == "partial" and "GEN shows no distinct" in fit.reason and "leave out GEN" in fit.reason
    given = fit.summary["mean"].dropna().index
    assert given[:4].tolist() == ["rho[AMP,CHL]", "rho[AMP,GEN]", "rho[CHL,GEN]", "phi[AMP,CHL]"]
    assert not given.str.contains("mdr|pattern").any()
    with pytest.raises(InputError, match="no fit to plot"):
        fit.plot()

    drugs = ["NAL", "CIP", "GEN"]
    fit = fit_mdr(simulate(200, drugs=drugs), drugs, **SHORT)
    assert (
        fit.reason == "Multidrug resistance (mdr) cannot be judged: the drugs span 2 of the 3 classes needed."
    )
    assert fit.patterns["share"].notna().all()
    assert all(text in words(fit.plot()) for text in ("If independent", "Nalidixic acid", fit.reason))


def test_drugs_that_are_never_tested_together_get_no_joint_estimate():
    table, odd = simulate(300), np.arange(300) % 2 == 1
    table = table.assign(CHL_mic=table["CHL_mic"].mask(odd), GEN_mic=table["GEN_mic"].mask(~odd))
    fit = fit_mdr(table, DRUGS, **SHORT)
    assert fit.status == "partial" and "only 0 isolates have MICs of CHL and GEN" in fit.reason
    known = fit.summary.loc[["mdr", "rho[CHL,GEN]", "phi[CHL,GEN]", "phi[AMP,GEN]"], "mean"].notna()
    assert known.tolist() == [False, False, False, True]
    assert fit_mdr(table[:40], DRUGS).status == "too_few"


@pytest.fixture(scope="module")
def periods():
    rising = np.array([0.6, 0.05, 0.05, 0.02, 0.05, 0.02, 0.02, 0.19])
    parts = simulate(250), simulate(250, replace(TRUTH, weights=rising), seed=1), simulate(10)
    return pd.concat(part.assign(period=2020 + i) for i, part in enumerate(parts))


def test_a_screen_the_command_line_and_a_batch_run_give_the_same_joint_fits(periods, tmp_path):
    screen = screen_mdr(periods, DRUGS, by="period", joint=True, **SHORT)
    assert screen.table["status"].tolist() == ["ok", "ok", "too_few"]
    assert (len(screen.pairs), len(screen.patterns)) == (6, 16)
    rise = screen.changes().query("parameter == 'mdr'").iloc[0]
    assert rise["alert"] and rise["lower"] < 0.19 - TRUTH.weights[-1] < rise["upper"]
    shown = np.concatenate([axes.collections[0].get_array().compressed() for axes in screen.plot().axes])
    assert sorted(shown) == sorted([*screen.pairs["rho"], *screen.pairs["phi"]])
    trends = screen.plot("trends")
    assert trends.get_suptitle() == "mdr by period"
    np.testing.assert_array_equal(trends.axes[0].lines[0].get_ydata(), screen.table["mdr"])

    amrjax.save_table(periods, file := tmp_path / "mics.csv")
    flags = [f"--{name}={value}" for name, value in SHORT.items()]
    done = CliRunner().invoke(
        app, ["mdr", str(file), *DRUGS, "--by", "period", *flags, "-o", f"{tmp_path}/o.csv"]
    )
    assert done.exit_code == 0 and "among the drugs listed only" in done.output
    np.testing.assert_allclose(pd.read_csv(tmp_path / "o.csv")["mdr"], screen.table["mdr"])

    analysis = {"name": "all", "drugs": DRUGS, "by": ["period"], "joint": True, **SHORT}
    amrjax.run({"input": str(file), "output": str(tmp_path / "out"), "mdr": [analysis]})
    for part, table, column in (
        ("", screen.table, "mdr"),
        (".pairs", screen.pairs, "phi"),
        (".patterns", screen.patterns, "share"),
    ):
        np.testing.assert_allclose(
            pd.read_parquet(tmp_path / f"out/all{part}.parquet")[column], table[column]
        )
    assert "three drug classes or more rose" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_joint_fits_run_in_a_batch(periods):
    alone, batched = (
        screen_mdr(periods, DRUGS, by="period", joint=True, batch=n, **SHORT).table for n in (1, 2)
    )
    assert batched["status"].tolist() == ["ok", "ok", "too_few"]
    assert ((batched["mdr"] - alone["mdr"]).abs() / (alone["mdr_upper"] - alone["mdr_lower"])).max() < 0.1


def test_o157_converges_and_agrees_with_its_pairs(shared):
    figures = o157("cpu", SHORT)
    # The documented 0.6 sds, and three Monte Carlo errors of these short chains.
    assert figures["status"] == "ok" and np.abs(list(figures["sds_from_pairwise_fits"].values())).max() < 0.75


def test_numpyros_own_tools_take_the_model(table):
    arguments = model_arguments(table, DRUGS, priors=Priors(rho=dist.LKJCholesky(3, 200.0)))
    sites = Predictive(mdr_model, num_samples=50)(jax.random.key(0), *arguments)
    assert sites["weights"].shape == (50, 8) and np.abs(sites["rho"]).max() < 0.25


def test_bad_requests_are_refused_before_any_file_is_read():
    for call, message in [
        (lambda: fit_mdr("absent.csv", [*DRUGS, "TCY", "CIP", "SXT"]), "to five, not 6. screen_mdr"),
        (lambda: fit_mdr("absent.csv", DRUGS, priors=Priors(rho=dist.Uniform(-1, 1))), r"LKJCholesky\(3"),
        (lambda: fit_mdr("absent.csv", DRUGS, priors=Priors(rho=dist.LKJCholesky(4))), "With 3 drugs"),
        (lambda: screen_mdr("absent.csv", joint=True), "three to five"),
        (lambda: screen_mdr("absent.csv", DRUGS, joint=True, across_classes=True), "for screens of pairs"),
        (lambda: amrjax.simulate_mics(drugs=DRUGS, mu=(0, 4), sigma=1), "weights"),
    ]:
        with pytest.raises(InputError, match=message):
            call()

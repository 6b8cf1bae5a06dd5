import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from matplotlib.text import Text
from scipy import stats

import amrjax
from amrjax import InputError, fit_mdr, simulate_mics
from amrjax.isolates import mic_intervals
from amrjax.mixture import Ordered, Priors
from amrjax.mixture.inference.cohort import Cohort

DRUGS = ["AMC", "CEP"]

# Posterior means and sds under the paper's priors, for simulate_mics(500, rho=0.4, phi=0.6, seed=12). They
# are from 25,000 draws of benchmarks/stan_models/marginalised.stan in CmdStan 2.39, which shares no code
# with amrjax. None diverged, and each row had an ESS of over 38,000.
STAN = {
    "rho": (0.3923, 0.0538),
    "phi": (0.5354, 0.0580),
    "joint_upper": (0.0713, 0.0115),
    "p[AMC]": (0.1184, 0.0145),
    "p[CEP]": (0.1226, 0.0148),
    "sigma[AMC]": (0.4553, 0.0188),
    "sigma[CEP]": (0.6715, 0.0252),
    "mu_lower[AMC]": (-0.5329, 0.0259),
    "mu_lower[CEP]": (0.6173, 0.0351),
    "mu_upper[AMC]": (3.6817, 0.0683),
    "mu_upper[CEP]": (4.1842, 0.0956),
}


def words(figure):
    return " ".join(word for text in figure.findobj(Text) for word in text.get_text().split())


@pytest.fixture(scope="module")
def table():
    return simulate_mics(3000, resistant_from=16)


@pytest.fixture(scope="module")
def fit(table):
    return fit_mdr(table, DRUGS)


def test_the_truth_is_recovered(fit):
    truth = [0.6306, 0.9662, 0.1103, 0.1145, 0.113, 0.5012, 0.6694, -0.5273, 0.5793, 3.8115, 4.1723]
    summary = fit.summary
    assert (fit.status, fit.reason, fit.note, fit.n, fit.divergences) == ("ok", "", "", 3000, 0)
    assert summary.columns.tolist() == ["mean", "sd", "lower", "upper", "ess", "r_hat", "ess_tail"]
    assert summary.index[:6].tolist() == ["rho", "phi", "joint_upper", "p[AMC]", "p[CEP]", "sigma[AMC]"]
    assert ((summary["mean"] - truth).abs() < 3.5 * summary["sd"]).all()
    assert summary["ess"].min() > 2000 and summary["r_hat"].max() < 1.01
    assert fit.posterior["mu"].dims == ("chain", "draw", "drug", "component")
    assert fit.misfit < 0.03 and 0.01 < fit.p_fit < 0.99


def test_spearman_stands_beside_the_fit(table, fit):
    ranks = [mic_intervals(table, drug)[0] for drug in DRUGS]
    exact = [stats.spearmanr(*ranks)[0], stats.spearmanr(table["AMC"] == "R", table["CEP"] == "R")[0]]
    np.testing.assert_allclose(fit.spearman, exact)
    assert all(text in str(fit) for text in ("spearman", "Cefalotin", "Status: ok"))
    assert fit.resistant["AMC"] == (table["AMC"] == "R").mean()


@pytest.mark.parametrize("kind", ["mics", "cells", "traces"])
def test_plots_name_the_pair(fit, kind):
    assert "Cefalotin" in words(fit.plot(kind))


def test_the_seed_fixes_the_result_whatever_the_row_order(table, fit):
    pd.testing.assert_frame_equal(
        fit_mdr(table.sample(frac=1, random_state=0), DRUGS).summary, fit.summary, check_exact=True
    )
    assert not fit_mdr(table, DRUGS, seed=1).summary.equals(fit.summary)


def test_new_data_and_chain_lengths_compile_nothing(fit, compilations):
    other = fit_mdr(simulate_mics(2500, seed=5), DRUGS, warmup=120, draws=601)
    assert other.posterior["rho"].shape == (4, 601)
    assert compilations == []


@pytest.mark.parametrize("row", range(3))
def test_stans_posteriors_are_matched(shared, row):
    stan = pd.read_csv(shared / "expected/mdr_posteriors.csv").query("program == 'marginalised'").iloc[row]
    arguments = shared / "data" / stan["file"], [stan["drug_1"], stan["drug_2"]]
    paper, default = (
        fit_mdr(*arguments, priors=name).summary.loc[["rho", "phi"]] for name in ("paper", "default")
    )
    np.testing.assert_allclose(paper["mean"], [stan["rho"], stan["phi"]], atol=0.01)
    np.testing.assert_allclose(paper["sd"], [stan["rho_sd"], stan["phi_sd"]], rtol=0.1)
    np.testing.assert_allclose(default["mean"], paper["mean"], atol=0.015)


def test_stans_posterior_of_simulated_data_is_matched():
    table = simulate_mics(500, rho=0.4, phi=0.6, seed=12)
    summary = fit_mdr(table, DRUGS, priors="paper", draws=4000).summary
    stan = pd.DataFrame(STAN, index=["mean", "sd"]).T
    # About four Monte Carlo errors each.
    assert ((summary["mean"] - stan["mean"]).abs() < 0.04 * stan["sd"]).all()
    np.testing.assert_allclose(summary["sd"], stan["sd"], rtol=0.04)


@pytest.mark.parametrize("options", [{"priors": "paper"}, {"precision": "float32"}])
def test_the_papers_priors_and_float32_agree_with_the_default(table, fit, options):
    other = fit_mdr(table, DRUGS, **options).summary
    assert ((other["mean"] - fit.summary["mean"]).abs() < 0.2 * fit.summary["sd"]).all()


def test_users_priors_are_used():
    priors = Priors(Ordered(dist.Normal(2.0, 6.0)), dist.LogNormal(np.log(0.6), 0.001), p=dist.Beta(1.0, 1.0))
    fit = fit_mdr(simulate_mics(), DRUGS, priors=priors)
    np.testing.assert_allclose(fit.summary.loc[["sigma[AMC]", "sigma[CEP]"], "mean"], 0.6, atol=0.002)


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ({"n": 29}, "too_few", "29 isolates"),
        ({"mu": ((0, 4), (2, 2)), "phi": 0}, "rho_only", "CEP shows no distinct second component"),
        ({"mu": ((0, 4), (-4, 9))}, "phi_only", "CEP readings lie within the panel"),
        (
            {"mu": ((0, 4), (-9, -9))},
            "not_identified",
            r"Failing together \(phi\) cannot be judged: CEP.* Moving together \(rho\) cannot be judged",
        ),
    ],
)
def test_only_what_the_data_support_is_reported(options, status, reason):
    fit = fit_mdr(simulate_mics(**options), DRUGS)
    assert fit.status == status and pd.Series(fit.reason).str.contains(reason).item()
    given = fit.summary.loc[["rho", "phi", "joint_upper"], "mean"].notna().tolist()
    assert given == [status == "rho_only", status == "phi_only", status == "phi_only"]
    figure = fit.plot()
    assert sum(int(text.get_text()) for text in figure.axes[0].texts) == fit.n
    assert fit.reason in words(figure) and status in str(fit)
    if any(given):
        assert np.isfinite(fit.posterior[["rho", "phi"]].to_dataarray()).all()
    else:
        with pytest.raises(InputError, match="not sampled"):
            fit.posterior  # noqa: B018


def test_a_fit_is_retried_with_longer_chains_and_then_withheld(monkeypatch):
    attempts, reports = [], Cohort.reports

    def stuck(cohort):
        attempts.append(cohort.efforts[0])
        lanes = cohort._lanes
        with jax.enable_x64(True):
            cohort._lanes = lanes._replace(draws=lanes.draws.at[0, :, 6].add(-1.0))  # one chain's rho
        return reports(cohort)

    monkeypatch.setattr(Cohort, "reports", stuck)
    fit = fit_mdr(simulate_mics(), DRUGS, warmup=50, draws=100)
    assert fit.status == "not_converged" and "disagree on rho" in fit.reason
    assert fit.summary["mean"].isna().all() and fit.posterior["rho"].shape == (4, 100)
    assert [settings.thin for settings in attempts] == [1, 2, 4] and attempts[2].accept > 0.95


def test_notes_mark_subsets_harmless_components_and_poor_fits():
    parts = [
        simulate_mics(600, mu=((-0.5, 3), (m, m + 4)), sigma=0.3, phi=0, p=0.3, resistant_from=64, seed=i)
        for i, m in enumerate((-0.5, 1.5))
    ]
    untested = simulate_mics(6000).drop(columns="CEP_mic")
    note = fit_mdr(pd.concat([*parts, untested]), DRUGS).note
    assert all(text in note for text in ("Small subset: CEP", "Not a resistant component", "Poor fit"))


@pytest.mark.parametrize(
    ("file", "drugs", "phi"),
    [
        ("ecoli_o157", ["AMP", "CEP"], True),
        ("ecoli_o157", ["AMI", "AMP"], False),
        ("salmonella_I4512i", ["CHL", "GEN"], True),
        ("salmonella_I4512i", ["AMP", "TET"], True),
        ("salmonella_I4512i", ["AUG", "FOX"], True),
        ("ecoli_cattle_cecal_long", ["AMP", "CHL"], True),
    ],
)
@pytest.mark.filterwarnings("ignore:Not used, though they look like results")
def test_real_panels_converge(shared, file, drugs, phi):
    fit = fit_mdr(shared / f"data/narms/{file}.csv", drugs)
    assert fit.status in (("ok", "phi_only") if phi else ("rho_only",))


@pytest.mark.parametrize(
    ("drugs", "shares"), [(["AMP", "CEP"], [0.020, 0.013]), (["AUG", "TIO"], [0.008, 0.004])]
)
@pytest.mark.filterwarnings("ignore:Not used, though they look like results")
def test_a_rare_resistance_is_found_beside_a_wild_type_that_splits_too(shared, drugs, shares):
    summary = fit_mdr(shared / "data/narms/ecoli_o157.csv", drugs).summary
    np.testing.assert_allclose(summary["mean"].filter(regex=r"^p\["), shares, atol=0.001)


@pytest.mark.parametrize(
    ("drugs", "options", "message"),
    [
        (["AMC", "XYZ"], {}, "Unknown drug 'XYZ'"),
        (["AMC", "amoxicillin/clavulanic acid"], {}, "named twice"),
        (["AMC"], {}, "from two drugs to five"),
        ("AMC", {}, "in a list"),
        (DRUGS, {"priors": "flat"}, "priors must be"),
        (DRUGS, {"priors": Priors(sigma=dist.Normal())}, "prior of sigma"),
        (DRUGS, {"priors": None}, "priors must be"),
        (DRUGS, {"chains": 0}, "chains"),
        (DRUGS, {"draws": 1.5}, "draws"),
        (DRUGS, {"precision": "half"}, "precision"),
        (DRUGS, {"device": "abacus"}, "no device"),
    ],
)
def test_bad_options_are_refused(table, drugs, options, message):
    with pytest.raises(InputError, match=message):
        fit_mdr(table, drugs, **options)


def test_bad_tables_are_refused(table):
    with pytest.raises(InputError, match=r"mixes 2 species.*screen_mdr"):
        fit_mdr(pd.concat([table, simulate_mics(50, organism="E. coli")]), DRUGS)
    with pytest.raises(InputError, match="no MICs"):
        fit_mdr(amrjax.example_isolates().query("organism == 'Escherichia coli'"), ["AMC", "CIP"])
    with pytest.raises(InputError, match="No isolate has an MIC for both"):
        fit_mdr(pd.DataFrame({"AMC": ["<=1", None], "CEP": [None, ">8"]}), DRUGS)
    with pytest.raises(InputError, match="empty"):
        fit_mdr(table[:0], DRUGS)

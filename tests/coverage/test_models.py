"""The fast posteriors against NUTS on the generative programs, and the seam that any posterior can use."""

from dataclasses import dataclass
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from numpyro.diagnostics import effective_sample_size
from numpyro.infer import MCMC, NUTS
from scipy import stats
from scipy.special import expit

import amrjax
from amrjax.coverage import conjugate_model, model_arguments, pooled_model
from amrjax.coverage.analysis import prepare, prepare_posterior
from amrjax.coverage.options import WiscaOptions
from amrjax.coverage.posterior.base import JointDraws, Mean, Posterior
from amrjax.coverage.posterior.propagation import pool_rates
from amrjax.runtime.units import complete, run
from benchmarks.truths import A, B, simulate
from tests.coverage.tables import BOTH, COLI, KLEBSIELLA, isolates, stack


def nuts(model, arguments, draws):
    @jax.jit
    def sample(key):
        mcmc = MCMC(NUTS(partial(model, **arguments)), num_warmup=700, num_samples=draws, progress_bar=False)
        mcmc.run(key)
        return mcmc.get_samples()

    # NumPyro's own transform of a batch of Dirichlets promotes ranks.
    with jax.enable_x64(True), jax.numpy_rank_promotion("allow"):
        return jax.device_get(sample(jax.random.key(0)))


@pytest.mark.parametrize("method", ["published", "calibrated"])
def test_nuts_on_the_conjugate_model_reproduces_wisca(method):
    table = stack(
        isolates({"SS": 20, "SR": 4, "RS": 6, "RR": 3, "R-": 5, "S-": 7}),
        isolates({"SS": 6, "RR": 4, "--": 2}, organism=KLEBSIELLA),
        isolates({"--": 3}, organism="Citrobacter koseri"),
        isolates({"--": 2}, organism="Candida albicans"),
    )
    draws = nuts(conjugate_model, model_arguments(table, [A, BOTH], method=method), 10_000)["coverage"]
    cover = amrjax.wisca(table, [A, BOTH], method=method, simulations=200_000).table
    for values, row in zip(draws.T, cover.itertuples(), strict=True):
        ess = effective_sample_size(values[None])
        assert ess > 3000
        assert abs(values.mean() - row.coverage) < 4 * values.std() / np.sqrt(ess)
        for end, level in ((row.lower, 0.025), (row.upper, 0.975)):
            tail_ess = effective_sample_size((values < end)[None].astype(float))
            assert abs((values < end).mean() - level) < 4 * np.sqrt(level * (1 - level) / tail_ess)


@pytest.fixture(scope="module")
def pooled():
    """30 small strata, their data as the model takes them, and its draws by NUTS."""
    rng = np.random.default_rng(0)
    rates = expit(np.array([1.5, 0.3, 2.0]) + 0.6 * rng.normal(size=(30, 1)) + 0.5 * rng.normal(size=(30, 3)))
    table = simulate(rng.dirichlet([13, 6, 1], 30), rates, strata=30, n=28).table
    arguments = model_arguments(table, A, by="site")
    return table, arguments, nuts(pooled_model, arguments, 10_000)


def test_nuts_on_the_pooled_model_reproduces_pooled_wisca(pooled):
    table, _, exact = pooled
    cover = amrjax.wisca(table, A, by="site", pool=True, simulations=200_000)
    draws, sd = exact["coverage"], exact["coverage"].std(axis=0)
    lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
    assert (np.abs(cover.table["coverage"] - draws.mean(axis=0)) < 0.2 * sd).all()
    assert (np.abs(cover.table["lower"] - lower) < 0.3 * sd).all()
    assert (np.abs(cover.table["upper"] - upper) < 0.3 * sd).all()
    for row in cover.heterogeneity.itertuples():
        values = exact[row.parameter]
        assert row.estimate == pytest.approx(np.sqrt((values**2).mean()), abs=values.std() / 2)


def test_expectation_propagation_matches_nuts(pooled):
    _, arguments, exact = pooled
    incidence, rate = np.array([[0.3, 0.6, 0.1]]), exact["susceptibility"]
    rates = pool_rates(arguments["covered"], arguments["tested"], incidence, jax.devices()[0])
    assert (np.abs(rates.mean - rate.mean(axis=0)) < 0.2 * rate.std(axis=0)).all()
    np.testing.assert_allclose(np.sqrt(rates.variance), rate.std(axis=0), rtol=0.15)
    average = np.sqrt((incidence**2 * rates.variance).sum(axis=1) + rates.covariance)
    np.testing.assert_allclose(average, (rate * incidence).sum(axis=2).std(axis=0), rtol=0.1)


def test_the_pooled_model_takes_one_regimen(example):
    with pytest.raises(amrjax.InputError, match="one regimen"):
        model_arguments(example, ["AMC", "CIP"], by="ward")


TWO_SITES = stack(
    *(
        isolates({"SS": n, "RS": 9, "RR": 4}, organism=name, site=n)
        for n in (5, 40)
        for name in (COLI, KLEBSIELLA)
    )
)


def test_the_fused_route_agrees_with_the_posteriors_own_joint_draws():
    prepared = prepare(TWO_SITES, options := WiscaOptions(regimens=[A], by="site", simulations=200_000))
    plain = prepared.simulation(prepared.units.summary, JointDraws(prepared.posterior, np.arange(2)))
    # A tail quantile's standard error is about 0.006 sds, and the sds are below 0.09.
    np.testing.assert_allclose(run(prepared.units, options), run(plain, options), atol=0.003)


@dataclass(frozen=True, kw_only=True)
class Together(Posterior):
    """All of a stratum's susceptibilities are one Beta draw, which independent Betas cannot express."""

    @property
    def mean(self):
        return Mean(np.full(4, 0.5), np.full((4, 2), 0.8), np.full((2, 2), 0.8))

    def sample(self, key, stratum, draws):
        return jnp.full((2, draws), 0.5), jnp.broadcast_to(
            jax.random.beta(key, 8, 2, (draws,)), (2, 2, draws)
        )


def test_a_posterior_with_only_a_mean_and_joint_draws_gives_a_whole_result():
    options = WiscaOptions(regimens=[A, B], by="site", simulations=20_000)
    counts = prepare(TWO_SITES, options).counts
    posterior = Together(
        pathogens=counts.pathogens, outcomes=counts.outcomes, withheld=np.zeros((2, 2), bool)
    )
    prepared = prepare_posterior(counts, posterior, options)
    cover, truth = complete(prepared, options), stats.beta(8, 2)
    np.testing.assert_allclose(truth.cdf(cover.table[["lower", "upper"]]), [[0.025, 0.975]] * 4, atol=0.005)
    np.testing.assert_allclose(cover.reaching(0.9)["p_target"], truth.sf(0.9), atol=0.012)
    np.testing.assert_array_equal(cover.draws(strata=[40])[0], cover.draws()[1])
    assert cover.pathogens["uncovered_share"].tolist() == pytest.approx([0.5] * 8)

    # It also works in shards, as a batch run does.
    units = prepared.units
    stored = [units.to_bytes(run(units.take([stratum]), options)[0]) for stratum in range(2)]
    pd.testing.assert_frame_equal(prepared.assemble(units.from_bytes(stored)).table, cover.table)

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from numpyro.distributions import biject_to
from numpyro.infer import MCMC, NUTS, init_to_value
from scipy import stats

import amrjax
from amrjax.mixture import Ordered, Separated, mdr_model, model_arguments
from amrjax.mixture.model.coordinates import in_cube_roots, in_sds
from amrjax.mixture.model.priors import ClassWeights, LogLinear, upper_shares


def test_class_weights_have_the_papers_prior():
    prior = ClassWeights(dist.Beta(0.5, 0.5))
    weights = np.asarray(prior.sample(jax.random.key(0), (5000,)), float)
    p = np.asarray(upper_shares(weights), float)
    assert stats.kstest(p[:, 1], stats.beta(0.5, 0.5).cdf).pvalue > 0.001
    # The paper's own range for delta.
    width = p.min(axis=1) - p.prod(axis=1) + np.minimum(p.prod(axis=1), (1 - p).prod(axis=1))
    inside = width > 0.01
    exact = stats.beta(0.5, 0.5).logpdf(p).sum(axis=1) - np.log(width.clip(0.01))
    np.testing.assert_allclose(prior.log_prob(weights)[inside], exact[inside], atol=1e-3)


def test_priors_of_the_means_are_ordered_and_normalised():
    ordered, separated = (
        Ordered(dist.Normal(1.0, 2.0)),
        Separated(dist.Normal(1.0, 2.0), dist.LogNormal(0.0, 0.5)),
    )
    for prior in (ordered, separated):
        assert (np.diff(prior.sample(jax.random.key(0), (100,))) > 0).all()
    point = np.array([0.0, 2.0])
    assert ordered.log_prob(point) == pytest.approx(np.log(2 * stats.norm(1, 2).pdf(point).prod()), rel=1e-5)
    assert separated.log_prob(point) == pytest.approx(
        stats.norm(1, 2).logpdf(0) + stats.lognorm(0.5).logpdf(2), rel=1e-5
    )


def test_the_means_coordinates_invert_and_have_the_right_jacobian():
    rng = np.random.default_rng(0)
    with jax.enable_x64(True):
        reference = np.array([[[0.0, 1.0], [2.0, 5.0]], [[-1.0, 0.0], [0.0, 2.0]]])
        transform = biject_to(in_sds(Ordered(dist.Normal()), reference, np.array([0.5, 1.2])).support)
        for x in rng.normal(size=(5, 2, 2)):
            y = transform(x)
            assert (np.diff(y) > 0).all()
            np.testing.assert_allclose(transform.inv(y), x, atol=1e-7)
            exact = np.linalg.slogdet(jax.jacobian(transform)(x).reshape(4, 4))[1]
            assert transform.log_abs_det_jacobian(x, y).sum() == pytest.approx(exact)


def test_the_weights_coordinates_invert_and_have_the_right_jacobian():
    with jax.enable_x64(True):
        transform = biject_to(in_cube_roots(LogLinear(dist.Beta(0.5, 0.5), 2), 500.0).support)
        for x in np.random.default_rng(0).uniform(-4, 25, (5, 3)):
            y = transform(x)
            np.testing.assert_allclose(transform.inv(y), x, atol=1e-7)
            exact = np.linalg.slogdet(jax.jacobian(transform)(x))[1]
            assert transform.log_abs_det_jacobian(x, y) == pytest.approx(exact)


def test_numpyros_own_sampler_finds_the_same_posterior():
    table = amrjax.simulate_mics(150, p=0.3, phi=0.5)
    start = {
        "mu": np.array([[-0.5, 3.8], [0.6, 4.2]]),
        "sigma": np.full(2, 0.6),
        "rho": 0.5,
        "weights": np.full(4, 0.25),
    }
    with jax.enable_x64(True):
        kernel = NUTS(mdr_model, init_strategy=init_to_value(values=start))
        run = MCMC(kernel, num_warmup=500, num_samples=4000, progress_bar=False)
        run.run(jax.random.key(0), *model_arguments(table, ["AMC", "CEP"]))
        theirs = jax.device_get(run.get_samples())
    for name, ours in amrjax.fit_mdr(table, ["AMC", "CEP"]).posterior.items():
        ours = ours.to_numpy().reshape(theirs[name].shape)
        assert (np.abs(ours.mean(axis=0) - theirs[name].mean(axis=0)) < 0.1 * ours.std(axis=0)).all()
        np.testing.assert_allclose(ours.std(axis=0), theirs[name].std(axis=0), rtol=0.1)


def test_simulated_readings_follow_the_model():
    table = amrjax.simulate_mics(
        200_000, mu=(0, 8), sigma=0.5, rho=0, p=(0.3, 0.6), phi=-0.4, panel=(1, 64), resistant_from=16
    )
    upper = (table[["AMC", "CEP"]] == "R").to_numpy()
    np.testing.assert_allclose(
        [*upper.mean(axis=0), np.corrcoef(upper.T)[0, 1]], [0.3, 0.6, -0.4], atol=0.006
    )
    shares = table["AMC_mic"].value_counts(normalize=True)
    np.testing.assert_allclose(
        shares[["<=1", "2", ">64"]], [0.35, 0.7 * (stats.norm.cdf(2) - 0.5), 0.3], atol=0.005
    )


@pytest.mark.parametrize(
    "options",
    [
        {"n": 0},
        {"rho": 1},
        {"sigma": -1},
        {"p": (0.1, 0.9), "phi": 0.9},
        {"mu": (4, 0)},
        {"panel": "x"},
        {"drugs": "AMC"},
    ],
)
def test_impossible_simulations_are_refused(options):
    with pytest.raises(amrjax.InputError, match=list(options)[-1]):
        amrjax.simulate_mics(**options)

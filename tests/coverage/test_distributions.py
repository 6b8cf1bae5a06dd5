"""The samplers against SciPy, and the independence of their streams."""

import itertools
from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpyro.infer import Predictive
from scipy import stats

from amrjax.coverage import FastBeta, FastGamma, wisca_model
from amrjax.runtime import xla_cpu

N = 100_000
SHAPES = np.array([0.001, 0.01, 0.1, 0.5, 1, 3, 30, 1e3, 1e5, 1e7], np.float32)
LEVELS = np.array([0.001, 0.01, 0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975, 0.99, 0.999])
MOST_Z = 4.5  # about a thousand comparisons are made at a time


def worst_z(draws, exact, lowest, highest):
    """The largest error of the empirical distribution, in standard errors, at points that float32 holds."""
    points = np.clip(exact.ppf(LEVELS), lowest, highest).astype(np.float32)
    # A draw stands for the values that round to it: two steps each way, for 1 / (1 + odds).
    step = 2 * np.spacing(points).astype(float)
    least, most = exact.cdf(points - step), exact.cdf(points + step)
    found = np.searchsorted(np.sort(draws), points, side="right") / len(draws)
    nearest = np.clip(found, least, most)
    return np.max(np.abs(found - nearest) / np.sqrt((nearest * (1 - nearest) + 1 / len(draws)) / len(draws)))


def test_beta_matches_scipy_for_every_pair_of_shapes():
    a, b = np.array(list(itertools.product(SHAPES, SHAPES))).T
    draws = np.asarray(jax.jit(lambda key: FastBeta(a, b).sample(key, (N,)))(jax.random.key(0)))
    assert draws.shape == (N, 100)
    assert ((draws >= 0) & (draws <= 1)).all()
    for x, y, column in zip(a, b, draws.T, strict=True):
        assert worst_z(column, stats.beta(float(x), float(y)), 1e-30, 1 - 1e-6) < MOST_Z, (x, y)


def test_gamma_matches_scipy_and_draws_zero_for_shape_zero():
    shapes = np.append(SHAPES, np.float32(0))
    sample = jax.jit(lambda key, a: FastGamma(a).sample(key, (N,)))
    *draws, nothing = np.asarray(sample(jax.random.key(1), shapes)).T
    assert (nothing < 1e-20).all()
    for shape, column in zip(SHAPES, draws, strict=True):
        assert worst_z(column, stats.gamma(float(shape)), 1e-20, np.inf) < MOST_Z, shape


@pytest.mark.parametrize("float64", [False, True])
def test_plates_and_predictive_give_independent_draws_of_the_right_shape(float64):
    def model():
        with numpyro.plate("rows", 4, dim=-2), numpyro.plate("columns", 3, dim=-1):
            numpyro.sample("beta", FastBeta(jnp.array([[0.5, 2.0, 40.0]]), jnp.array([[3.0]])))
            numpyro.sample("gamma", FastGamma(2.5))

    with jax.enable_x64(float64):
        draws = jax.device_get(jax.jit(Predictive(model, num_samples=20_000))(jax.random.PRNGKey(2)))
    assert draws["beta"].shape == draws["gamma"].shape == (20_000, 4, 3)
    for column, a in enumerate([0.5, 2, 40]):
        assert worst_z(draws["beta"][..., column].ravel(), stats.beta(a, 3), 0, 1) < MOST_Z
    assert worst_z(draws["gamma"].ravel(), stats.gamma(2.5), 0, np.inf) < MOST_Z
    cells = np.hstack([each.reshape(20_000, -1) for each in draws.values()])
    assert np.abs(np.corrcoef(cells.T) - np.eye(24)).max() < MOST_Z / np.sqrt(20_000)


def test_densities_are_numpyros_own():
    beta, gamma = FastBeta(np.array([2.0]), 5.0).expand((3,)), FastGamma(2.5).expand((3,))
    x = np.array([0.1, 0.4, 0.9])
    assert beta.batch_shape == gamma.batch_shape == (3,)
    np.testing.assert_allclose(jax.jit(beta.log_prob)(x), stats.beta(2, 5).logpdf(x), rtol=1e-5)
    np.testing.assert_allclose(jax.jit(gamma.log_prob)(x), stats.gamma(2.5).logpdf(x), rtol=1e-5)
    assert jax.eval_shape(FastBeta(2.0, 5.0).sample, jax.random.key(0)).shape == ()


@pytest.fixture(scope="module")
def uniforms():
    """``[streams, draws]`` of Beta(1, 1): eight cells under each of nine keys that differ by one."""
    keys = np.array(list(itertools.product(range(3), repeat=2)), np.uint32)
    ones = np.ones((4, 2, 1), np.float32)
    sample = jax.vmap(lambda key: FastBeta(ones, ones).expand((4, 2, N)).sample(key))
    return np.asarray(jax.jit(sample)(keys)).reshape(-1, N)


@pytest.mark.parametrize(
    "feature",
    [lambda u: u, lambda u: (u - 0.5) ** 2, lambda u: u < 0.05, lambda u: u > 0.95],
    ids=["values", "squares", "lower tail", "upper tail"],
)
def test_cells_blocks_and_lags_are_independent(uniforms, feature):
    x = stats.zscore(feature(uniforms).astype(np.float32), axis=1)
    for lag in (0, 1, 2, 3, 16, 256, 1024):
        z = x[:, lag:] @ x[:, : N - lag].T / np.sqrt(N - lag)
        z = z[np.triu_indices(len(z), 1)] if lag == 0 else z.ravel()
        assert np.abs(z).max() < 5.5, lag  # of 130,000 in all
        assert abs(z.std() - 1) < 4 / np.sqrt(2 * len(z)), lag


def test_log_and_exp_hold_their_stated_accuracy():
    x, y = np.geomspace(1e-30, 1e30, 9999, dtype=np.float32), np.linspace(-120, 120, 9999, dtype=np.float32)
    np.testing.assert_allclose(jax.jit(xla_cpu.log2)(x), np.log2(x.astype(float)), rtol=2e-5)
    np.testing.assert_allclose(
        jax.jit(partial(xla_cpu.exp2, degree=5))(y), np.exp2(y.astype(float)), rtol=5e-7
    )


def test_other_devices_draw_what_a_cpu_draws(monkeypatch):
    def draws():
        a, b = SHAPES[[2, 4, 6, 8], None], SHAPES[[3, 5, 5, 7], None]
        beta, gamma = (
            FastBeta(a, b).expand((4, 1000)),
            FastGamma(np.append(a, np.float32(0)), validate_args=False),
        )
        return jax.jit(lambda key: (beta.sample(key), gamma.sample(key, (1000,))))(jax.random.key(4))

    on_cpu = draws()
    monkeypatch.setattr(xla_cpu, "find_device", lambda _: SimpleNamespace(platform="gpu"))
    for elsewhere, expected in zip(draws(), on_cpu, strict=True):
        assert not np.array_equal(elsewhere, expected)
        np.testing.assert_allclose(elsewhere, expected, rtol=2e-4, atol=1e-30)


def test_the_model_runs_under_numpyros_own_tools():
    isolates, covered, failed = np.array([3.0, 1.0]), np.array([[9.0], [1.0]]), np.array([[1.0], [4.0]])
    predictive = Predictive(wisca_model, num_samples=20_000)
    draws = jax.jit(predictive)(jax.random.key(3), isolates, covered, failed)
    incidence = np.asarray(draws["incidence"])[:, 0].ravel()
    assert worst_z(incidence, stats.beta(3, 1), 0, 1) < MOST_Z
    coverage = np.asarray(draws["coverage"]).ravel()
    assert abs(coverage.mean() - (0.75 * 0.9 + 0.25 * 0.2)) < 4 * stats.sem(coverage)

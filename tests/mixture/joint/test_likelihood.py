from dataclasses import replace

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy import special, stats

from amrjax.mixture.cells import CellCounts, in_blocks, with_corners
from amrjax.mixture.likelihood import bivariate
from amrjax.mixture.likelihood.multivariate import log_likelihood
from amrjax.mixture.likelihood.normal import Truncated
from amrjax.mixture.model.priors import LogLinear, partial_correlations, partials_of, root_of
from amrjax.mixture.structure import structure_of
from amrjax.runtime.xla_cpu import inverse
from benchmarks.multidrug import cell_errors, hard_cells, log_chances


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def test_at_two_drugs_it_is_the_bivariate_likelihood():
    exact = jax.jit(bivariate.cell_probabilities)
    for seed in range(9):
        truth, cells = hard_cells(2, seed, 14)
        cells = cells.among([0, 1])
        size = len(cells.counts)
        chances = exact(truth.weights, truth.mu, truth.sigma, truth.rho[0, 1], with_corners(cells, 64))
        expected = np.log(chances[:size])
        np.testing.assert_allclose(log_chances(truth, in_blocks(cells, 8192))[:size], expected, atol=3e-3)


@pytest.mark.parametrize(("drugs", "seeds"), [(3, [*range(9), 15, 112, 192]), (5, range(3))])
def test_cells_agree_with_scipy_at_any_correlation(drugs, seeds):
    errors = np.concatenate([cell_errors(drugs, seed, 12) for seed in seeds])
    assert len(errors) > 30 and np.abs(errors).max() < 0.01


def test_a_whole_grid_sums_to_one_and_an_untested_drug_sums_out():
    truth = hard_cells(3, 2, 1)[0]
    edges = np.array([-np.inf, *range(-1, 6), np.inf])
    steps = np.stack([edges[:-1], edges[1:]], axis=1)
    grid = steps[np.indices([len(steps)] * 3).reshape(3, -1).T]
    untested = grid[:: len(steps)].copy()
    untested[:, 2] = -np.inf, np.inf
    whole, margin = (
        np.exp(log_chances(truth, in_blocks(CellCounts(np.ones(len(each), int), each), 8192))[: len(each)])
        for each in (grid, np.concatenate([untested, grid[:1]]))
    )
    assert whole.sum() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(whole.reshape(-1, len(steps)).sum(axis=1), margin[:-1], rtol=2e-3)


def test_the_gradient_follows_the_value():
    both = jax.jit(jax.value_and_grad(log_likelihood, (0, 1, 2)))
    for seed, slack in ((2, 1.0), (5, 1.0), (112, 0.01)):  # by the series, and then by the quadrature
        truth, cells = hard_cells(3, seed, 40)
        point, boxes, rng = (
            (truth.weights, truth.mu, truth.covariance),
            in_blocks(cells, 8192)._replace(slack=slack),
            np.random.default_rng(0),
        )
        for place, gradient in enumerate(both(*point, boxes)[1]):
            step = 1e-7 * rng.normal(size=gradient.shape)
            step = step + step.T if place == 2 else step
            ahead, behind = (
                both(*(x + sign * step if i == place else x for i, x in enumerate(point)), boxes)[0]
                for sign in (1, -1)
            )
            error = (ahead - behind) / 2 - (gradient * step).sum()
            assert abs(error) < 5e-3 * np.linalg.norm(gradient * step)


def test_cells_far_beyond_the_stated_range_stay_finite():
    truth, cells = hard_cells(3, 1, 30)
    found = log_chances(replace(truth, sigma=truth.sigma / 15), in_blocks(cells, 8192))[:30]
    assert np.isfinite(found).all() and found.min() < -500


@jax.jit
def truncated(ends, centre, sd):
    cut = Truncated.between(ends)
    return cut.moments(), cut.quantile(0.3), cut.hermite(centre, sd, 4)


@pytest.mark.parametrize("ends", [(-1, 0.5), (-1e6, -7), (3, 1e6), (25, 26), (-1e6, 1e6), (0.1, 0.3)])
def test_the_truncated_normal_agrees_with_scipy(ends):
    theirs = stats.truncnorm(*ends)
    moments, quantile, hermite = truncated(np.array(ends, float), theirs.mean(), theirs.std())
    np.testing.assert_allclose(moments, theirs.stats(), rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(
        quantile, theirs.ppf(0.3), atol=1e-5
    )  # it places points, and takes a float32 log
    if ends[0] < 20:  # SciPy's own higher moments lose their digits further out
        np.testing.assert_allclose(hermite[3:], theirs.stats("sk"), atol=1e-4)


def test_the_small_inverse_agrees_with_numpy():
    matrix = stats.wishart(7, np.eye(5)).rvs(random_state=0)
    found, determinant = inverse(matrix)
    np.testing.assert_allclose(found, np.linalg.inv(matrix), atol=1e-10)
    assert determinant == pytest.approx(np.linalg.det(matrix))


def test_partial_correlations_give_the_lkj_distribution():
    partials = partial_correlations(dist.LKJCholesky(4, 2.0))
    draws = stats.beta(partials.concentration1, partials.concentration0).rvs((3000, 6), random_state=0)
    roots = np.asarray(jax.vmap(lambda each: root_of(each, 4))(draws))
    matrices = roots @ roots.swapaxes(1, 2)
    np.testing.assert_allclose(np.einsum("nii->ni", matrices), 1)
    np.testing.assert_allclose(partials_of(matrices[0]), draws[0])
    for a, b in zip(*np.triu_indices(4, 1), strict=True):
        assert stats.kstest((matrices[:, a, b] + 1) / 2, stats.beta(3, 3).cdf).pvalue > 0.001


def test_the_prior_of_the_weights_keeps_its_margins_and_is_a_density():
    prior = LogLinear(dist.Beta(2.0, 5.0), 3)
    log_odds = np.asarray(jax.jit(lambda key: prior.sample(key, (500,)))(jax.random.key(0)))
    signs = np.array(
        [(-1) ** structure_of(3).upper[:, each].sum(axis=1) for each in ([0, 1], [0, 2], [1, 2], [0, 1, 2])]
    )
    sds = np.sqrt(1.5**2 / 8 + np.array([1, 1, 1, 0]) * 0.75**2)

    def parts(x):
        weights = special.softmax([0, *x])
        return np.append(weights @ structure_of(3).upper, signs @ np.log(weights) / 8)

    drawn = np.array([parts(x) for x in log_odds])
    assert stats.kstest(drawn[:, :3].ravel(), stats.beta(2, 5).cdf).pvalue > 0.001
    assert stats.kstest((drawn[:, 3:] / sds).ravel(), "norm").pvalue > 0.001
    for x, own, found in zip(log_odds[:5], drawn, jax.jit(prior.log_prob)(log_odds), strict=False):
        jacobian = [(parts(x + step) - parts(x - step)) / 2e-6 for step in 1e-6 * np.eye(7)]
        density = stats.beta(2, 5).logpdf(own[:3]).sum() + stats.norm(0, sds).logpdf(own[3:]).sum()
        assert found == pytest.approx(density + np.linalg.slogdet(jacobian)[1], abs=1e-5)

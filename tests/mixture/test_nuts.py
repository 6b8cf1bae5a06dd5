"""The sampler and the search for modes, on targets whose answers are known."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpyro.infer import MCMC, NUTS
from scipy import stats

from amrjax.mixture.inference import modes, nuts

CHAINS, WARMUP, ROUNDS = 64, 300, 900
ROOT = np.array([[2.0, 0, 0], [1.9, 0.3, 0], [-0.01, 0.01, 0.02]])


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def normal(x):
    return (jnp.linalg.solve(ROOT, x - 1) ** 2).sum() / 2


def skewed(x):
    """The logs of a Gamma(1.5) and a Gamma(20), and Student's t with 5 degrees of freedom."""
    return (jnp.exp(x[:2]) - np.array([1.5, 20]) * x[:2]).sum() + 3 * jnp.log1p(x[2] ** 2 / 5)


def banana(x):
    return (x[0] ** 2 + (x[1] - x[0] ** 2 / 2) ** 2 / 0.5 + x[2] ** 2) / 2


def sample(energy, pull, accept=0.85):
    """Start with no knowledge of the scale. Return the draws as [chains, draws, 3], and their turns."""
    potential = jax.value_and_grad(energy)

    def run(key):
        plan = nuts.Plan(key, WARMUP, accept, pull)

        def round_(chain, _):
            chain, turns = nuts.run_round(potential, plan, chain)
            positions = chain.centre[None] + turns.position @ chain.scale.T
            return nuts.whiten(plan, chain, turns), (positions, turns.finished)

        value, gradient = potential(jnp.ones(3))
        return jax.lax.scan(
            round_, nuts.begin(nuts.Point(jnp.ones(3), gradient, value), jnp.eye(3)), length=ROUNDS
        )[1]

    keys = np.random.default_rng(0).integers(2**32, size=(CHAINS, 2), dtype=np.uint32)
    positions, finished = jax.device_get(jax.jit(jax.vmap(run))(keys))
    draws = [x[done][WARMUP:] for x, done in zip(positions, finished, strict=True)]
    fewest = min(map(len, draws))
    return np.array([x[:fewest] for x in draws]), finished.size / finished.sum()


def assert_distributed_as(draws, levels, expected, precision=0.005):
    """The chains are independent, so their spread gives the Monte Carlo error of each share."""
    shares = (draws[..., None] < expected).mean(axis=1)
    assert (np.abs(shares.mean(axis=0) - levels) < 4.5 * stats.sem(shares)).all()
    assert stats.sem(shares).max() < precision


LEVELS = np.array([0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99])


@pytest.mark.parametrize("pull", [1.0, 0.0])
def test_a_badly_scaled_normal_is_whitened_and_sampled(pull):
    draws, turns = sample(normal, pull)
    assert turns < 4.5
    whitened = np.linalg.solve(ROOT, draws[..., None] - 1)[..., 0]
    for column in np.moveaxis(whitened, -1, 0):
        assert_distributed_as(column, LEVELS, stats.norm.ppf(LEVELS))
    assert_distributed_as((whitened**2).sum(-1), LEVELS, stats.chi2(3).ppf(LEVELS))


@pytest.mark.parametrize(("pull", "accept"), [(1.0, 0.85), (0.0, 0.98)])
def test_skewed_and_heavy_tails_have_their_exact_quantiles(pull, accept):
    draws = sample(skewed, pull, accept)[0]
    for d, exact in enumerate([stats.loggamma(1.5), stats.loggamma(20), stats.t(5)]):
        assert_distributed_as(draws[..., d], LEVELS, exact.ppf(LEVELS))


def test_a_curved_ridge_agrees_with_numpyros_nuts():
    ours = sample(banana, 1.0, 0.95)[0]
    kernel = NUTS(potential_fn=banana, target_accept_prob=0.95)
    run = MCMC(
        kernel,
        num_warmup=500,
        num_samples=1000,
        num_chains=CHAINS,
        chain_method="vectorized",
        progress_bar=False,
    )
    with jax.numpy_rank_promotion("allow"):
        run.run(jax.random.key(0), init_params=jnp.ones((CHAINS, 3)))
    theirs = np.asarray(run.get_samples(group_by_chain=True))
    for statistic in (lambda x: x, np.square, lambda x: x > 2, lambda x: x[..., :1] ** 2 * x):
        a, b = statistic(ours).mean(axis=1), statistic(theirs).mean(axis=1)
        assert (np.abs(a.mean(0) - b.mean(0)) < 4.5 * np.hypot(stats.sem(a), stats.sem(b))).all()


def test_a_wall_is_a_divergence_and_is_never_crossed():
    draws = sample(lambda x: jnp.where(x[0] > 0, x @ x / 2, jnp.nan), 1.0)[0]
    assert_distributed_as(draws[..., 0], LEVELS, stats.halfnorm.ppf(LEVELS), precision=0.01)


@pytest.mark.parametrize(("share", "dealt"), [(0.4, [-3, 3, -3, 3]), (0.001, [-3] * 4)])
def test_modes_are_found_with_their_masses_and_rivals_get_chains(share, dealt):
    first, second = np.linalg.inv(ROOT @ ROOT.T / 25), np.diag([9.0, 4, 100])

    def energy(x):
        parts = [
            np.log(weight) + np.linalg.slogdet(precision)[1] / 2 - (x - centre) @ precision @ (x - centre) / 2
            for weight, centre, precision in ((1 - share, -3, first), (share, 3, second))
        ]
        return -jnp.logaddexp(*parts)

    search = partial(modes.find_modes, jax.value_and_grad(energy), lambda chosen: jnp.repeat(chosen, 3))
    found = jax.jit(search)(jnp.array([[2.0, -3.02, 4.0, np.nan]]), 0.1)
    np.testing.assert_allclose(
        found.log_mass, [np.log(share), np.log(1 - share), -np.inf, -np.inf], atol=0.02
    )
    np.testing.assert_allclose(found.scale[1] @ found.scale[1].T @ first, np.eye(3), atol=1e-6)
    np.testing.assert_allclose(found.scale[0] @ found.inverse[0], np.eye(3), atol=1e-9)
    np.testing.assert_allclose(modes.share_out(found, 4).point.position[:, 0], dealt, atol=0.06)

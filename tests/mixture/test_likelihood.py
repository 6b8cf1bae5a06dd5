import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from scipy import special

from amrjax.mixture.cells import CellCounts, with_corners
from amrjax.mixture.likelihood.bivariate import log_likelihood
from amrjax.mixture.likelihood.normal import exp, mills_ratio, signed_tail
from amrjax.mixture.likelihood.wedge import wedges

INF = np.inf
NODES, WEIGHTS = np.polynomial.legendre.leggauss(8)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def slow_rectangle(bounds, rho):
    """Condition on X, and integrate in logs over a fine grid where the integrand lives."""
    (a, b), (c, d) = bounds
    a, b, root = max(a, -60), min(b, 60), np.sqrt(1 - rho**2)

    def integrand(x):
        low, high = (c - rho * x) / root, (d - rho * x) / root
        low, high = np.where(low > 0, -high, low), np.where(low > 0, -low, high)
        top = special.log_ndtr(high)
        return top + np.log(-np.expm1(special.log_ndtr(low) - top)) - x * x / 2 - np.log(2 * np.pi) / 2

    for _ in range(2):
        grid = np.linspace(a, b, 2001)
        alive = np.flatnonzero(integrand(grid) > integrand(grid).max() - 50)
        a, b = grid[max(alive[0] - 1, 0)], grid[min(alive[-1] + 1, 2000)]
    half = (b - a) / 400
    points = np.linspace(a, b, 201)[:-1, None] + half * (NODES + 1)
    return special.logsumexp(integrand(points) + np.log(WEIGHTS * half))


def slow_mixture(x, cells):
    weights, mu, sigma, rho = x[:4], x[4:8].reshape(2, 2), x[8:10], x[10]
    total = 0
    for count, bounds in zip(cells.counts, cells.bounds, strict=True):
        centres = [np.array([mu[0, c // 2], mu[1, c % 2]]) for c in range(4)]
        terms = [slow_rectangle((bounds - centre[:, None]) / sigma[:, None], rho) for centre in centres]
        total += count * (special.logsumexp(terms, b=weights) - np.log(count / cells.counts.sum()))
    return total


@jax.jit
@jax.value_and_grad
def fast_mixture(x, cells):
    return log_likelihood(x[:4], x[4:8].reshape(2, 2), x[8:10], x[10], cells)


def one_rectangle(bounds, rho):
    x = np.array([0.25] * 4 + [0] * 4 + [1, 1, rho])
    cells = CellCounts(np.ones(1), np.array([bounds], float))
    return x, cells, *fast_mixture(x, with_corners(cells, 48))


def random_rectangles(count, seed):
    rng = np.random.default_rng(seed)
    for _ in range(count):
        low = rng.uniform(-12, 12, 2) * rng.choice([0.2, 0.4, 1])
        high, kind = low + np.exp(rng.uniform(-2, 2, 2)), rng.integers(5, size=2)
        bounds = np.stack([np.where(kind == 0, -INF, low), np.where(kind == 1, INF, high)], axis=1)
        yield bounds, rng.choice([-0.99, -0.9, -0.5, 0, 0.01, 0.3, 0.7, 0.9, 0.95, 0.99])


@pytest.mark.parametrize(
    ("bounds", "rho"), [(((3, 5), (-5, -3)), 0.9), (((-1, 0.5), (0, 1)), -0.99), (((11, 12), (11, 12)), 0.5)]
)
def test_the_slow_reference_agrees_with_arbitrary_precision(bounds, rho):
    (a, b), (c, d) = bounds
    with mpmath.workdps(120):
        root = mpmath.sqrt(1 - mpmath.mpf(rho) ** 2)
        exact = mpmath.quad(
            lambda x: (
                mpmath.npdf(x) * (mpmath.ncdf((d - rho * x) / root) - mpmath.ncdf((c - rho * x) / root))
            ),
            np.linspace(a, b, 9).tolist(),
            method="gauss-legendre",
            maxdegree=4,
        )
        assert slow_rectangle(bounds, rho) == pytest.approx(float(mpmath.log(exact)), abs=1e-9)


def test_the_stray_rectangle_that_defeats_four_corners():
    assert one_rectangle(((3, 5), (-5, -3)), 0.9)[2] == pytest.approx(-97.83, abs=0.005)


def test_rectangles_are_accurate_near_and_far():
    errors, exact = np.array(
        [
            (one_rectangle(*case)[2] - (slow := slow_rectangle(*case)), slow)
            for case in random_rectangles(1500, 0)
        ]
    ).T
    likely = exact > np.log(1e-4)
    assert likely.sum() > 200 and exact.min() < -5000
    assert np.abs(errors[likely]).max() < 1e-6
    assert np.abs(errors[~likely]).max() < 1e-5


def central_differences(x, cells):
    return (
        np.array(
            [slow_mixture(x + step, cells) - slow_mixture(x - step, cells) for step in 1e-6 * np.eye(11)]
        )
        / 2e-6
    )


def test_gradients_are_right_near_and_far_and_with_infinite_bounds():
    quadrant = np.array([[-INF, 1], [9, INF]]), 0.5
    for bounds, rho in [quadrant, *random_rectangles(25, 1)]:
        x, cells, _, gradient = one_rectangle(bounds, rho)
        np.testing.assert_allclose(gradient, central_differences(x, cells), rtol=1e-3, atol=1e-4)


def test_a_mixture_of_overlapping_panels_with_strays():
    first = [(-INF, 0), (-INF, 2), (0, 1), (1, 2), (4, 5), (5, INF), (-INF, 0), (9, 10)]
    second = [(0, 1), (-INF, -1), (0, 1), (1, 2), (3, 4), (4, INF), (8, 9), (-INF, -1)]
    bounds = np.stack([first, second], axis=1).astype(float)
    cells = CellCounts(np.array([200, 30, 80, 9, 20, 11, 1, 2]), bounds)
    x = np.array([0.8, 0.03, 0.02, 0.15, -0.3, 4.8, 0.4, 4.0, 0.5, 0.6, 0.7])
    value, gradient = fast_mixture(x, with_corners(cells, 48))
    assert value == pytest.approx(slow_mixture(x, cells), abs=1e-5)
    np.testing.assert_allclose(gradient, central_differences(x, cells), rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("rho", [0.0, 0.5, -0.999])
@pytest.mark.parametrize(
    "bounds",
    [((0, 1), (0, 1)), ((-1, 0), (0, INF)), ((2, 3), (1, 1.5)), ((-INF, 0), (-INF, 0)), ((-1, 1), (0, 2))],
)
def test_corners_at_the_mean_or_at_a_sides_densest_point_count_once(bounds, rho):
    assert one_rectangle(bounds, rho)[2] == pytest.approx(slow_rectangle(bounds, rho), abs=1e-6)


def test_stray_cells_keep_their_accuracy_in_float32():
    for bounds, rho in random_rectangles(300, 2):
        exact = slow_rectangle(bounds, rho)
        with jax.enable_x64(False):
            assert one_rectangle(bounds, rho)[2] == pytest.approx(exact, abs=2e-3, rel=2e-5)


def test_wedges_agree_with_owens_t():
    h, k = np.random.default_rng(0).uniform(0.001, 3, (2, 4000))
    exact = (special.ndtr(-h) / 2 - special.owens_t(h, k / h)) * 2 * np.pi * np.exp((h * h + k * k) / 2)
    (found,) = wedges(jnp.hypot(h, k), [(h, k, mills_ratio(h) * mills_ratio(k))])
    np.testing.assert_allclose(found, exact, rtol=1e-8)


def test_exp_and_the_normal_tail():
    x = np.linspace(-500, 300, 10001)
    np.testing.assert_allclose(exp(jnp.asarray(x)), np.exp(x), rtol=2e-13)
    np.testing.assert_allclose(signed_tail(x + 500, 1.0), special.erfcx((x + 500) / 2**0.5) / 2, rtol=1e-12)

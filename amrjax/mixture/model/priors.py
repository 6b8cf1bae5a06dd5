"""The mixture's priors, and the distributions that keep its model short."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from jax.typing import ArrayLike
from numpyro.distributions import constraints

from amrjax.errors import InputError
from amrjax.mixture.cells import CellCounts
from amrjax.mixture.structure import structure_of
from amrjax.runtime.xla_cpu import inverse


class Priors(NamedTuple):
    """NumPyro distributions for the mixture's parameters. One left as None takes its default.

    Those of ``mu``, ``sigma`` and ``p`` may have a batch axis of the drugs. With three drugs or more,
    that of ``rho`` is an LKJ prior, such as ``LKJCholesky(3, 2.0)``.

    Examples
    --------
    >>> narrow = Priors(sigma=dist.LogNormal(-0.7, 0.2), mu=Ordered(dist.Normal(2.0, 6.0)))
    """

    mu: dist.Distribution = None  # of a drug's two means on the log2 scale, in rising order
    sigma: dist.Distribution = None
    rho: dist.Distribution = None
    p: dist.Distribution = None


_SUPPORTS = {
    "mu": (constraints.ordered_vector, "ordered pairs, such as Ordered(Normal(2, 6))"),
    "sigma": (constraints.positive, "positive numbers"),
    "rho": (constraints.interval(-1, 1), "-1 to 1"),
    "p": (constraints.unit_interval, "0 to 1"),
}


def check_priors(priors: object, drugs: int) -> None:
    """Refuse a user's ``priors`` unless they suit so many ``drugs``."""
    if not isinstance(priors, Priors):
        raise InputError(f"priors must be 'default', 'paper' or a Priors, not {priors!r}.")
    for name, prior in priors._asdict().items():
        if prior is None:
            continue
        support, described = _SUPPORTS[name]
        suits = isinstance(prior, dist.Distribution) and prior.support == support
        event = (2,) if name == "mu" else ()
        shapes: list[tuple] = [()] if name == "rho" else [event, (drugs, *event)]
        if name == "rho" and drugs > 2:
            suits, described = isinstance(prior, dist.LKJCholesky), f"correlations: LKJCholesky({drugs}, eta)"
            shapes = [(drugs, drugs)]
        subject = f"prior of {name}"
        if not suits:
            raise InputError(f"The {subject} must be a NumPyro distribution on {described}, not {prior!r}.")
        if prior.shape() not in shapes:
            raise InputError(f"With {drugs} drugs, the {subject} cannot have the shape {prior.shape()}.")


def paper_priors(drugs: int) -> Priors:
    """Return the priors of Zhang, Wang and O'Connor (2021). Their uniform rho becomes a uniform matrix."""
    rho = dist.Uniform(-1.0, 1.0) if drugs == 2 else dist.LKJCholesky(drugs, 1.0)
    return Priors(Ordered(dist.Normal(0.0, 100.0)), dist.HalfCauchy(2.0), rho, dist.Beta(0.5, 0.5))


def anchors(cells: CellCounts) -> np.ndarray:
    """Return each drug's lowest decile. MICs differ a thousandfold between drugs, so it places the prior."""
    return np.array(
        [m.levels[(m.at_level.cumsum() >= m.at_level.sum() / 10).argmax()] for m in cells.margins]
    )


def default_priors(anchor: ArrayLike, custom: Priors) -> Priors:
    """Return priors on the scale of real MICs, except where the user has ``custom`` ones."""
    mu = Separated(dist.Normal(anchor, 2.0), dist.LogNormal(np.log(5), 0.4))
    usual = paper_priors(np.size(anchor))._replace(mu=mu, sigma=dist.LogNormal(np.log(0.7), 0.4))
    return usual._replace(**{name: prior for name, prior in custom._asdict().items() if prior is not None})


def upper_shares(weights: Array) -> Array:
    """Return p, each drug's share in its upper component, from the weights of classes 00, 01, 10, 11."""
    upper = structure_of(weights.shape[-1].bit_length() - 1).upper
    return (weights[..., None] * upper.reshape(*(1,) * (weights.ndim - 1), *upper.shape)).sum(-2)


def log_prior_of_shares(prior: dist.Distribution, p: Array) -> Array:
    """A share that rounds to 1 would have an infinite density, from which no chain returns."""
    resolved = p.max(-1) < 1 - 4 * jnp.finfo(p.dtype).eps
    with jax.numpy_rank_promotion("allow"):  # NumPyro's Beta relies on it
        return jnp.where(resolved, prior.log_prob(p).sum(-1), -jnp.inf)


def class_weights(p: Array, joint_upper: Array) -> Array:
    """Return the weights of classes 00, 01, 10 and 11."""
    first, second = p[..., 0] - joint_upper, p[..., 1] - joint_upper
    return jnp.stack([1 - first - second - joint_upper, second, first, joint_upper], axis=-1)


class ClassWeights(dist.Distribution):
    """Weights whose two margins follow ``p``, with delta uniform over its range given them.

    NUTS moves on the simplex, where the posterior is nearly Dirichlet. In terms of p and delta it has a
    crease along p_1 = p_2, which is just where drugs that fail together lie.
    """

    support = constraints.simplex
    pytree_data_fields = ("p",)

    def __init__(self, p: dist.Distribution) -> None:
        self.p = p
        super().__init__(event_shape=(4,), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        first, second = jax.random.split(key)
        p = self.p.expand((2,)).sample(first, sample_shape)
        lowest = jnp.maximum(p.sum(-1) - 1, 0)
        return class_weights(p, lowest + (p.min(-1) - lowest) * jax.random.uniform(second, sample_shape))

    def log_prob(self, value: Array) -> Array:
        width = jnp.minimum(value[..., 0], value[..., 3]) + jnp.minimum(value[..., 1], value[..., 2])
        return log_prior_of_shares(self.p, upper_shares(value)) - jnp.log(width)


class Ordered(dist.Distribution):
    """Two independent draws from ``base``, in rising order."""

    support = constraints.ordered_vector
    pytree_data_fields = ("base",)

    def __init__(self, base: dist.Distribution) -> None:
        self.base = base
        super().__init__(base.batch_shape, (2,), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return jnp.sort(jnp.moveaxis(self.base.sample(key, (2, *sample_shape)), 0, -1))

    def log_prob(self, value: Array) -> Array:
        return self.base.log_prob(value[..., 0]) + self.base.log_prob(value[..., 1]) + jnp.log(2.0)


class Separated(dist.Distribution):
    """A draw from ``lower``, and a second that lies a draw from ``gap`` above it."""

    support = constraints.ordered_vector
    pytree_data_fields = ("lower", "gap")

    def __init__(self, lower: dist.Distribution, gap: dist.Distribution) -> None:
        self.lower, self.gap = lower, gap
        super().__init__(jnp.broadcast_shapes(lower.batch_shape, gap.batch_shape), (2,), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        parts = zip((self.lower, self.gap), jax.random.split(key), strict=True)
        draws = [part.expand(self.batch_shape).sample(subkey, sample_shape) for part, subkey in parts]
        return jnp.stack(draws, axis=-1).cumsum(-1)

    def log_prob(self, value: Array) -> Array:
        return self.lower.log_prob(value[..., 0]) + self.gap.log_prob(value[..., 1] - value[..., 0])


_PAIRWISE = 3.0  # the sd of a pair's log odds ratio
_RESIDUAL = 1.5  # the sd of a class's log weight, beyond what drugs and pairs explain


def partial_correlations(lkj: dist.LKJCholesky) -> dist.Beta:
    """Return the LKJ distribution as independent partial correlations, moved from (-1, 1) to (0, 1).

    This is the C-vine of Lewandowski, Kurowicka and Joe (2009). Unlike NumPyro's form, it needs no scatter.
    """
    given = np.tril_indices(lkj.dimension, -1)[1]
    shape = lkj.concentration + (lkj.dimension - 2 - given) / 2
    return dist.Beta(shape, shape)


def root_of(partials: Array, drugs: int) -> Array:
    """Return the Cholesky factor of the correlation matrix that has these `partial_correlations`."""
    positions = np.eye(drugs * drugs)[np.ravel_multi_index(np.tril_indices(drugs, -1), (drugs, drugs))]
    below, log_left = (
        (values @ positions).reshape(drugs, drugs)
        for values in (2 * partials - 1, jnp.log(4 * partials * (1 - partials)))
    )
    return (below + np.eye(drugs)) * jnp.exp(log_left @ np.tri(drugs, k=-1).T / 2)


def partials_of(correlation: Array) -> Array:
    """Return a correlation matrix's `partial_correlations`."""
    root, below = jnp.linalg.cholesky(correlation), np.tril_indices(len(correlation), -1)
    left = jnp.sqrt(root**2 @ np.tri(len(root)))
    return (root[below] / left[below] + 1) / 2


def _interactions(drugs: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the patterns of signs of two drugs or more, their coefficients' sds, and a log Jacobian."""
    upper = structure_of(drugs).upper.astype(int)
    order = upper.sum(axis=1)
    signs = (-1.0) ** (upper[order > 1] @ upper.T)
    sds = np.sqrt(_RESIDUAL**2 / len(upper) + (order[order > 1] == 2) * (_PAIRWISE / 4) ** 2)
    return signs, sds, -np.linalg.slogdet(np.vstack([upper.T, signs - signs[:, :1]])[:, 1:])[1]


def weights_of(log_odds: Array) -> Array:
    """Return the weights of the classes, from each one's log odds against the first."""
    return jax.nn.softmax(jnp.concatenate([jnp.zeros_like(log_odds[..., :1]), log_odds], axis=-1))


class LogLinear(dist.Distribution):
    """Log odds of classes whose margins follow ``p``, with log-linear interactions centred on none.

    Margins and interactions can be chosen apart. So where the data are silent, a class has about the weight
    that independence gives it. A Dirichlet prior would lend isolates to each of the many multidrug classes.
    """

    support = constraints.real_vector
    pytree_data_fields = ("p",)
    pytree_aux_fields = ("drugs",)

    def __init__(self, p: dist.Distribution, drugs: int) -> None:
        self.p, self.drugs = p, drugs
        super().__init__(event_shape=(2**drugs - 1,), validate_args=False)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        (signs, sds, _), upper = (
            _interactions(self.drugs),
            jnp.asarray(structure_of(self.drugs).upper, float).T,
        )
        first, second = jax.random.split(key)
        p = self.p.expand((self.drugs,)).sample(first, sample_shape)

        def fit_margin(i: Array, logits: Array) -> Array:
            is_upper = upper[i % self.drugs]
            above, below = (jax.nn.logsumexp(logits, -1, b=1.0 * (is_upper == side)) for side in (1, 0))
            shift = jax.scipy.special.logit(p[..., i % self.drugs]) - above + below
            return logits + shift[..., None] * is_upper

        with jax.numpy_rank_promotion("allow"):
            logits = sds * jax.random.normal(second, (*sample_shape, len(sds))) @ signs
            logits = lax.fori_loop(0, 300 * self.drugs, fit_margin, logits)
        return logits[..., 1:] - logits[..., :1]

    def log_prob(self, value: Array) -> Array:
        return jnp.vectorize(self._log_prob, signature="(n)->()")(value)

    def _log_prob(self, log_odds: Array) -> Array:
        (signs, sds, constant), upper = (
            _interactions(self.drugs),
            structure_of(self.drugs).upper.astype(float),
        )
        weights = weights_of(log_odds)
        p = weights @ upper
        # The margins move with the main effects as the classes' covariance.
        apart = upper - p[None]
        _, jacobian = inverse((apart.T * weights[None]) @ apart)
        interactions = dist.Normal(0.0, sds).log_prob(signs[:, 1:] @ log_odds / len(upper)).sum()
        return log_prior_of_shares(self.p, p) + interactions + jnp.log(jacobian) + constant

"""The priors and the likelihood of three or more drugs, as NumPyro distributions."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jax import Array, lax
from numpyro.distributions import constraints

from amrjax.mixture.cells import latent_classes
from amrjax.mixture.joint.boxes import Boxes
from amrjax.mixture.joint.likelihood import log_likelihood
from amrjax.mixture.model.distributions import log_prior_of_shares
from amrjax.runtime.xla_cpu import inverse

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


def _interactions(drugs: int) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the patterns of signs of two drugs or more, their coefficients' sds, and a log Jacobian."""
    upper = latent_classes(drugs).astype(int)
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
        (signs, sds, _), upper = _interactions(self.drugs), jnp.asarray(latent_classes(self.drugs), float).T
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
        (signs, sds, constant), upper = _interactions(self.drugs), latent_classes(self.drugs).astype(float)
        weights = weights_of(log_odds)
        p = weights @ upper
        # The margins move with the main effects as the classes' covariance.
        apart = upper - p[None]
        _, jacobian = inverse((apart.T * weights[None]) @ apart)
        interactions = dist.Normal(0.0, sds).log_prob(signs[:, 1:] @ log_odds / len(upper)).sum()
        return log_prior_of_shares(self.p, p) + interactions + jnp.log(jacobian) + constant


class JointMixture(dist.Distribution):
    """Counts of ``boxes`` under a mixture of multivariate normals, up to a constant."""

    support = constraints.independent(constraints.nonnegative, 2)
    pytree_data_fields = ("weights", "mu", "covariance", "boxes")

    def __init__(self, weights: Array, mu: Array, covariance: Array, boxes: Boxes) -> None:
        self.weights, self.mu, self.covariance, self.boxes = weights, mu, covariance, boxes
        super().__init__(event_shape=boxes.counts.shape, validate_args=False)

    def log_prob(self, value: Array) -> Array:
        return log_likelihood(self.weights, self.mu, self.covariance, self.boxes._replace(counts=value))

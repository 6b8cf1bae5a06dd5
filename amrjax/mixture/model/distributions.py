"""The distributions that keep the mixture model short."""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import constraints

from amrjax.mixture.cells import Cells, latent_classes
from amrjax.mixture.model.likelihood import log_likelihood


def upper_shares(weights: Array) -> Array:
    """Return p, each drug's share in its upper component, from the weights of classes 00, 01, 10, 11."""
    return weights @ latent_classes(weights.shape[-1].bit_length() - 1).astype(weights.dtype)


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


class CensoredMixture(dist.Distribution):
    """Counts of ``cells`` under a mixture of four bivariate normals, up to a constant.

    Cells of different panels may overlap, so this is a likelihood. `simulate_mics` draws from the model.
    """

    support = constraints.independent(constraints.nonnegative, 1)
    pytree_data_fields = ("weights", "mu", "sigma", "rho", "cells")

    def __init__(self, weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> None:
        self.weights, self.mu, self.sigma, self.rho, self.cells = weights, mu, sigma, rho, cells
        super().__init__(event_shape=cells.counts.shape, validate_args=False)

    def log_prob(self, value: Array) -> Array:
        return log_likelihood(self.weights, self.mu, self.sigma, self.rho, self.cells._replace(counts=value))

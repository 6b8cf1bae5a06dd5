"""Starting values for the model's sites, from a split of each drug's readings in two."""

import jax.numpy as jnp
from jax import Array

from amrjax.mixture.model.priors import partials_of
from amrjax.mixture.multidrug import independent_weights


def starting_values(counts: Array, midpoints: Array, splits: Array) -> dict[str, Array]:
    """Return the estimates of a hard classification. ``midpoints[cells, drugs]`` are NaN if untested."""
    drugs, tested = len(splits), ~jnp.isnan(midpoints)
    values, isolates = jnp.where(tested, midpoints, 0), counts[:, None] * tested
    upper = values > splits[None]
    in_lower, in_upper = isolates * ~upper, isolates * upper
    # One more isolate on each side of the split keeps an empty component finite.
    lower_mean = ((in_lower * values).sum(0) + splits - 0.5) / (in_lower.sum(0) + 1)
    upper_mean = ((in_upper * values).sum(0) + splits + 2) / (in_upper.sum(0) + 1)
    centres = jnp.where(upper, upper_mean[None], lower_mean[None])
    residual = (values - centres) * jnp.sqrt(isolates / isolates.sum(0)[None])
    covariance = residual.T @ residual + 0.1 * jnp.eye(drugs)
    sigma = jnp.sqrt(jnp.diag(covariance))
    correlation = covariance / sigma[:, None] / sigma[None]
    # An untested drug shares its isolates out as the tested ones are.
    share_upper = jnp.where(tested, upper, (in_upper.sum(0) / isolates.sum(0))[None])
    weights = counts @ independent_weights(share_upper) + 2 / 2**drugs
    return {
        "mu": jnp.stack([lower_mean, upper_mean], axis=1),
        "sigma": sigma,
        "rho": correlation[0, 1],
        "partials": partials_of(correlation),
        "weights": weights / weights.sum(),
        "log_odds": jnp.log(weights[1:] / weights[0]),
    }

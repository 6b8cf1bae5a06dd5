"""The log-likelihood of the cells with the classes summed out, and its gradient."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from amrjax.mixture.cells import Cells
from amrjax.mixture.model.rectangle import FAR, Terms, orthant, orthant_error, rectangle


def standardised(points: Array, mu: Array, sigma: Array) -> tuple[Array, Array]:
    """From ``[drugs, points]`` to two arrays that broadcast to ``[2, 2, points]``, the classes first."""
    x, y = jnp.clip((points[:, None] - mu[..., None]) / sigma[:, None, None], -FAR, FAR)
    return x[:, None], y[None]


def cell_log_ratios(weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> tuple[Array, Terms]:
    """Return, for each cell that has a count, the log of its probability over its share of the isolates.

    That ratio is near 1, so float32 keeps the digits that a million isolates multiply.
    ``weights`` are of classes 00, 01, 10 and 11, and ``mu`` is ``[drugs, components]``. Also return each
    class's terms as ``[2, 2]``, summed over the isolates, each divided by the probability of its cell.
    """
    weights, counts = weights.reshape(2, 2), jnp.asarray(cells.counts)
    share = jnp.maximum(counts, 1) / counts.sum()

    below = jnp.stack(orthant(*standardised(cells.corners, mu, sigma), rho))
    probability = cells.signs @ (weights[..., None] * below[0]).sum((0, 1))
    tolerance = jnp.maximum(jnp.where(probability > 1e-4, 1e-6, 2e-4), 1e5 * jnp.finfo(probability.dtype).eps)
    doubtful = probability * tolerance < 4 * orthant_error(rho)
    probability = jnp.where(doubtful, 1, probability)
    sums = below @ (jnp.where(doubtful, 0, counts / probability) @ cells.signs)

    def redo(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        log_ratios, sums, waiting = state
        cell = waiting.argmax()
        x, y = (
            jnp.moveaxis(jnp.broadcast_to(z, (2, 2, 2)), 2, 0)
            for z in standardised(jnp.asarray(cells.bounds)[cell], mu, sigma)
        )
        log_factors, terms = rectangle(x, y, rho)
        scaled = jnp.stack(terms) * jnp.exp(log_factors.min() - log_factors)[None]
        total = (weights * scaled[0]).sum()
        log_ratios = log_ratios.at[cell].set(jnp.log(total / share[cell]) - log_factors.min())
        return log_ratios, sums + counts[cell] / total * scaled, waiting.at[cell].set(False)

    state = jnp.log(probability / share), sums, doubtful & (counts > 0)
    log_ratios, sums, _ = lax.while_loop(lambda state: state[2].any(), redo, state)
    return log_ratios, Terms(*sums)


@jax.custom_jvp
def log_likelihood(weights: Array, mu: Array, sigma: Array, rho: Array, cells: Cells) -> Array:
    """Return the sum over cells of count times log-probability, less a constant."""
    return cells.counts @ cell_log_ratios(weights, mu, sigma, rho, cells)[0]


@log_likelihood.defjvp
def _log_likelihood_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    weights, _, sigma, _, cells = primals
    d_weights, d_mu, d_sigma, d_rho, _ = tangents
    log_ratios, sums = cell_log_ratios(*primals)
    by_x = (sums.shift_x * d_mu[0, :, None] + sums.stretch_x * d_sigma[0]) / sigma[0]
    by_y = (sums.shift_y * d_mu[1, None, :] + sums.stretch_y * d_sigma[1]) / sigma[1]
    change = d_weights * sums.probability.ravel() + weights * (sums.rho * d_rho - by_x - by_y).ravel()
    return cells.counts @ log_ratios, change.sum()

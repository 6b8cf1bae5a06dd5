"""The log-likelihood of three or more drugs' cells with the classes summed out, and its gradient.

A term is one class's part in one cell. Most are negligible, so only the others are gathered and computed.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array, lax
from numpyro.distributions import constraints

from amrjax.mixture.cells import Boxes
from amrjax.mixture.likelihood.box import Moments, propagate, quadrature, rough_bound, series
from amrjax.mixture.likelihood.normal import FAR, exp
from amrjax.mixture.structure import structure_of
from amrjax.runtime.xla_cpu import inverse, stored, sum_by_index

# Errors allowed in a cell's probability. They shrink as the cell's pull on the posterior grows.
_DROPPED = 3e-3, 0.2  # by terms left out: the most, and the most times the cell's count or the root of n
_DOUBT = 3e-3  # by the series, over the pull
_MOST_PULL = 10  # beyond it, the quadrature is no better than the series
_HOPELESS = -100  # a log-probability at which a cell is not worth the quadrature
_FIRST_CUT = 0.03  # of what may be dropped: cells lie below their bounds, and drop several terms


class Expectations(NamedTuple):
    """Expectations given the readings, summed over the isolates. ``e`` is latent MICs less their class's."""

    classes: Array  # [classes]
    first: Array  # [2 x drugs, drugs]: of e, among those in each component of each drug
    second: Array  # [drugs, drugs]: of e e'


def _terms(
    means: Array,
    covariance: Array,
    box: Array,
    points: Array,
    fewest: Array,
    urgency: Callable[[Array], Array],
) -> Moments:
    """Use the series, and the quadrature where its error times ``urgency`` passes 1. Up to 2 they blend."""
    sites = propagate(means, covariance, box)
    moments, error = series(sites, box)
    urgent = urgency(moments.log_prob)

    def redo(state: tuple[Moments, Array]) -> tuple[Moments, Array]:
        moments, blend = state
        term = blend.argmax()
        its_sites = jax.tree.map(lambda x: x[..., term], sites)
        better = quadrature(
            its_sites, box[..., term], points, moments.log_prob[term], 1 / (3 * urgent[term]), fewest[term]
        )
        share = jnp.where(jnp.isfinite(better.log_prob), blend[term], 0) * (jnp.arange(len(blend)) == term)

        def blended(old: Array, new: Array) -> Array:
            weight = lax.broadcast_to_rank(share, old.ndim)
            return jnp.where(weight > 0, old + weight * (new[..., None] - old), old)

        return jax.tree.map(blended, moments, better), blend.at[term].set(0)

    blend = jnp.where(error * urgent > 1, jnp.minimum(error * urgent - 1, 1), 0)  # and never NaN
    return lax.while_loop(lambda state: state[1].max() > 0, redo, (moments, blend))[0]


def _assign(kept: Array, waiting: Array) -> tuple[Array, Array, Array]:
    """Give a slot to each term in ``kept[classes, cells]``, for as many ``waiting`` cells as fit.

    Return those cells, and each slot's cell and class. A spare slot's cell is past the last.
    """
    classes, cells = kept.shape
    rank = stored(jnp.stack(list(accumulate(kept.astype(jnp.int32)))))
    ends, slots = stored(jnp.cumsum(rank[-1])), jnp.arange(max(cells // 2, classes), dtype=jnp.int32)
    taken = waiting & (ends <= len(slots))
    cell = stored(jnp.searchsorted(ends, slots, side="right", method="scan_unrolled"))
    cell = stored(jnp.where(_at(taken, cell), cell, cells))
    place = stored(slots - _at(ends - rank[-1], cell))
    return taken, cell, stored(jnp.minimum(sum(_at(rank, cell) <= place[None]), classes - 1))


def _at(by_cell: Array, cell: Array) -> Array:
    """Return each slot's value. A spare slot gets the last cell's."""
    return jnp.take(by_cell, cell, axis=-1, mode="clip")


def _products(first: Array, second: Array) -> Array:
    """Return ``first @ second.T``, without a call to a library that is made for large matrices."""
    return (stored(first)[:, None] * second[None]).sum(-1)


def _block(
    weights: Array, mu: Array, covariance: Array, boxes: Boxes, n: Array, block: Array, sums: Expectations
) -> tuple[Array, Expectations]:
    """Return the log-probability of each cell of one block, and add its isolates to ``sums``."""
    counts, bounds = jnp.asarray(boxes.counts)[block], jnp.asarray(boxes.bounds)[block]
    upper = structure_of(len(mu)).upper.T
    # Measured from the reading, the numbers stay small enough for float32.
    seen = jnp.isfinite(bounds)
    origin = jnp.where(seen, bounds, 0).sum(0) / jnp.maximum(seen.sum(0), 1)
    box = stored(jnp.clip(bounds - origin[None], -FAR, FAR))
    centres = stored(jnp.where(upper, mu[:, 1:], mu[:, :1]))
    bound = stored(rough_bound(centres[..., None] - origin[:, None], covariance, box))
    top = (bound + jnp.log(weights)[:, None]).max(0)
    rough = stored(weights[:, None] * exp(bound - top[None]))
    dropped = boxes.slack * jnp.minimum(_DROPPED[0], _DROPPED[1] / jnp.maximum(counts, jnp.sqrt(n)))
    pull = jnp.clip(counts / jnp.sqrt(n), 1, _MOST_PULL)
    doubt = jnp.where(top > _HOPELESS, boxes.slack * _DOUBT / pull, jnp.inf)
    fewest = pull**1.5  # sets of points, which the gradient needs sooner than the value does

    def round_(state: tuple[Array, Array, Array, Expectations]) -> tuple[Array, Array, Array, Expectations]:
        waiting, least, probs, sums = state
        kept = (rough >= least[None]) & waiting[None]
        taken, cell, latent = _assign(kept, waiting)
        means, used = stored(centres[:, latent] - _at(origin, cell)), cell < len(counts)

        def values(log_prob: Array) -> tuple[Array, Array]:
            value = stored(jnp.where(used, weights[latent] * exp(log_prob - _at(top, cell)), 0))
            return value, sum_by_index(value, cell, len(counts))

        def urgency(log_prob: Array) -> Array:
            value, prob = values(log_prob)
            return jnp.where(used, value / _at(prob * doubt, cell), 0)

        moments = _terms(means, covariance, stored(_at(box, cell)), boxes.points, _at(fewest, cell), urgency)
        value, prob = values(moments.log_prob)
        # A cell that lies far below its bound waits again, for more of its terms.
        short = taken & (sum(jnp.where(kept, 0, rough)) > dropped * prob)
        done = stored(taken & ~short)
        isolates = stored(value * _at(jnp.where(done, counts / prob, 0), cell))
        shift, is_upper = stored(moments.mean - means), jnp.asarray(upper)[:, latent]
        added = Expectations(
            sum_by_index(isolates, latent, len(weights)),
            _products(jnp.where(jnp.concatenate([~is_upper, is_upper]), isolates[None], 0), shift),
            ((moments.covariance + shift[:, None] * shift[None]) * isolates[None, None]).sum(-1),
        )
        least = jnp.where(short, dropped * prob / len(weights) / 2, least)
        return waiting & ~done, least, jnp.where(done, prob, probs), jax.tree.map(jnp.add, sums, added)

    start = counts > 0, _FIRST_CUT * dropped, jnp.ones_like(top), sums
    *_, probs, sums = lax.while_loop(lambda state: state[0].any(), round_, start)
    return jnp.log(probs) + top, sums


def cell_log_probs(weights: Array, mu: Array, covariance: Array, boxes: Boxes) -> tuple[Array, Expectations]:
    """Return the log-probability of each cell that has a count, and the sums that give the gradient."""
    drugs, counts = len(mu), jnp.asarray(boxes.counts)
    n = counts.sum()

    def add(block: Array, state: tuple[Array, Expectations]) -> tuple[Array, Expectations]:
        log_probs, sums = _block(weights, mu, covariance, boxes, n, block, state[1])
        return state[0].at[block].set(log_probs), sums

    nothing = Expectations(jnp.zeros(2**drugs), jnp.zeros((2 * drugs, drugs)), jnp.zeros((drugs, drugs)))
    return lax.fori_loop(0, (counts[:, 0] > 0).sum(), add, (jnp.zeros_like(counts), nothing))


def _total(log_probs: Array, boxes: Boxes) -> Array:
    return (boxes.counts * (log_probs - boxes.log_shares)).sum()


@jax.custom_jvp
def log_likelihood(weights: Array, mu: Array, covariance: Array, boxes: Boxes) -> Array:
    """Return the sum over cells of count times log-probability, less a constant."""
    return _total(cell_log_probs(weights, mu, covariance, boxes)[0], boxes)


@log_likelihood.defjvp
def _log_likelihood_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """By Fisher's identity, the gradient is that of the latent data, averaged given the readings."""
    weights, _, covariance, boxes = primals
    d_weights, d_mu, d_covariance, _ = tangents
    log_probs, sums = cell_log_probs(*primals)
    precision = inverse(covariance)[0]
    by_mu = (sums.first.reshape(2, *precision.shape) * precision[None]).sum(-1).T
    by_covariance = (precision @ sums.second @ precision - sums.classes.sum() * precision) / 2
    change = (
        (sums.classes / weights) @ d_weights + (by_mu * d_mu).sum() + (by_covariance * d_covariance).sum()
    )
    return _total(log_probs, boxes), change


class JointMixture(dist.Distribution):
    """Counts of ``boxes`` under a mixture of multivariate normals, up to a constant."""

    support = constraints.independent(constraints.nonnegative, 2)
    pytree_data_fields = ("weights", "mu", "covariance", "boxes")

    def __init__(self, weights: Array, mu: Array, covariance: Array, boxes: Boxes) -> None:
        self.weights, self.mu, self.covariance, self.boxes = weights, mu, covariance, boxes
        super().__init__(event_shape=boxes.counts.shape, validate_args=False)

    def log_prob(self, value: Array) -> Array:
        return log_likelihood(self.weights, self.mu, self.covariance, self.boxes._replace(counts=value))

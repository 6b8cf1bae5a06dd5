"""A pathogen's contingency table, fitted by its observed-data likelihood.

Its isolates fall in the 2^V cells of V results that each cover or fail. An isolate with results
missing lies in one of several cells. docs/wisca-methods.md derives the estimate and its variance.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from jax import tree
from scipy.sparse import csc_array, csr_array

from amrjax.coverage.counts.results import COVERS, UNTESTED

Patterns: TypeAlias = np.ndarray | csc_array  # [patterns, pathogens]: the isolates that have each

# Numbers in the largest intermediate array. Larger dense products wake BLAS's threads, which slow our own.
_BATCH = 2**18
_DENSE = 2**11  # the largest matrix of patterns or cells that is not worth keeping sparse
_AN_ISOLATE = 0.5  # less than this is only an unlikely way to fill a blank
_BORROWED = 12  # isolates that the stratum's table is worth to one of its pathogens
_BY_CHANCE = 15  # undetermined isolates at which a pathogen borrows half as much


class Imputed(NamedTuple):
    """Each score summed over a pathogen's isolates, had every result been known. Pathogens come last."""

    n: np.ndarray  # isolates with any result
    total: np.ndarray  # [scores, pathogens]
    variance: np.ndarray  # of the first score's total
    # Isolates whose first score is unknown, as is that of every isolate with the same results.
    undetermined: np.ndarray
    no_result: np.ndarray  # the undetermined that have no result for any agent
    prior_mean: np.ndarray  # [scores, pathogens]: of one isolate


class TableFit(NamedTuple):
    imputed: Imputed
    expected: np.ndarray  # [scores, patterns, pathogens]: of one isolate
    shares: np.ndarray  # [cells, pathogens]


def prior_size(richness: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return the calibrated prior's worth in isolates: 1/K, rising to 1 with the share ``missing``."""
    size = missing**2
    size *= 1 - 1 / richness
    size += 1 / richness
    return np.asarray(size)


class ContingencyTable:
    """The cells that each pattern of results allows. Arrays have the pathogens along their last axis.

    Every pattern has some result. A *partial* one lacks others, and so allows several cells.
    """

    def __init__(
        self, patterns: np.ndarray, cells: np.ndarray, scores: np.ndarray, agent: np.ndarray
    ) -> None:
        untested = patterns == UNTESTED
        allowed = (untested[:, None] | ((patterns == COVERS)[:, None] == cells[None])).all(axis=2)
        self.shape, self.scores = allowed.shape, scores.astype(float)
        self.partial, self.no_agent = untested.any(axis=1).nonzero()[0], untested[:, agent].all(axis=1)
        in_one_cell = allowed & ~untested.any(axis=1, keepdims=True)
        self.in_cell, self.certain = _matrix(in_one_cell.T), self.scores @ in_one_cell.T
        self.allowed = allowed[self.partial].astype(float)  # [partial patterns, cells]
        self.pairs = _matrix(
            (allowed[self.partial].T[:, None] & allowed[self.partial].T[None]).reshape(len(cells) ** 2, -1)
        )
        self.lowest = np.where(allowed, self.scores[:1], np.inf).min(axis=1)
        self.highest = np.where(allowed, self.scores[:1], -np.inf).max(axis=1)
        is_unknown = self.lowest < self.highest
        self.unknown = is_unknown.nonzero()[0]
        within = allowed[is_unknown].astype(float) @ allowed.T == allowed.sum(axis=1)[None]
        settles = within & ~is_unknown[None]  # [unknown patterns, patterns]
        self.settling = settles.any(axis=0).nonzero()[0]
        self.settles, self.settled_by = _matrix(settles), _matrix(settles[:, self.settling].T)

    def fit(self, counts: Patterns, richness: np.ndarray, centre: np.ndarray | None) -> TableFit:
        """Fit each group of isolates. The prior is uniform, or borrows from ``centre``."""
        batches, fits = -(-len(richness) * max(self.shape) * self.shape[1] // _BATCH), []
        step = -(-len(richness) // batches)
        for first in range(0, len(richness), step):
            batch = slice(first, first + step)
            some = counts[:, batch] if isinstance(counts, np.ndarray) else counts[:, batch].toarray()
            # Rounding removes the last bits of the weights' sums, which vary with the order of the rows.
            fits.append(
                self._fit(some.round(10), richness[batch], None if centre is None else centre[:, batch])
            )
        return fits[0] if len(fits) == 1 else tree.map(lambda *parts: np.concatenate(parts, axis=-1), *fits)

    def fit_within_strata(self, counts: Patterns, richness: np.ndarray, stratum: np.ndarray) -> TableFit:
        """Fit each pathogen with a prior that borrows from the table of its whole stratum."""
        stratum = np.unique(stratum, return_inverse=True)[1]
        belongs = csc_array((np.ones(len(stratum)), (np.arange(len(stratum)), stratum)))
        whole = self.fit(counts @ belongs, np.ones(stratum[-1] + 1), None)
        fit = self.fit(counts, richness, whole.shares[:, stratum])
        # What the pathogens borrow errs in common, so together they are no surer than the whole stratum.
        lacking = (whole.imputed.variance - np.bincount(stratum, fit.imputed.variance)).clip(0)
        weight = fit.imputed.n**2
        fit.imputed.variance[:] += (lacking / np.bincount(stratum, weight).clip(1))[stratum] * weight
        return fit

    def _fit(self, counts: np.ndarray, richness: np.ndarray, borrowed: np.ndarray | None) -> TableFit:
        allowed, cells, score = self.allowed, self.shape[1], self.scores[0]
        of_unknown = counts[self.unknown]
        by_pattern = of_unknown * (self.settles @ counts < _AN_ISOLATE)
        undetermined, unknown = by_pattern.sum(axis=0), of_unknown.sum(axis=0)
        settled = (counts[self.settling] * (self.settled_by @ of_unknown > 0)).sum(axis=0)
        # Scaled like the coverage prior, and rising to a uniform one where the data are silent.
        prior = prior_size(richness, unknown / np.maximum(unknown + settled, 1))
        prior = (prior + undetermined / np.maximum(unknown, 1)) / 2
        centre = np.full((cells, len(prior)), 1 / cells)
        if borrowed is not None:
            # A few undetermined isolates are chance. Many are a policy, of which other pathogens say nothing.
            shrinkage = 1 / (1 + (undetermined / _BY_CHANCE) ** 2)
            centre = centre + shrinkage[None] * (borrowed - centre)
            prior = prior + shrinkage * _BORROWED / cells
        shares, factor = self._maximise(counts, centre * (cells * prior)[None])

        total, variance = self.certain @ counts, np.zeros(len(prior))
        expected = np.broadcast_to(self.certain[..., None], (*self.certain.shape, len(prior)))
        if factor is not None:
            partial, probability, expected = counts[self.partial], allowed @ shares, expected.copy()
            means = np.stack([(allowed * each[None]) @ shares / probability for each in self.scores])
            expected[:, self.partial] = means
            total += (partial[None] * means).sum(axis=1)
            first, weight = means[0], partial / probability
            scatter = (partial * ((allowed * score[None] ** 2) @ shares / probability - first**2)).sum(axis=0)
            slope = shares * ((allowed * score[None]).T @ weight - allowed.T @ (weight * first))
            doubt = (_forward(factor, slope) ** 2).sum(axis=0)
            widest = (total[0] - self.lowest @ counts) * (self.highest @ counts - total[0])
            variance = (scatter + doubt) / (1 + doubt / np.maximum(widest, 1e-12))
            variance[unknown == 0] = 0
        no_result, prior_mean = by_pattern[self.no_agent[self.unknown]].sum(axis=0), self.scores @ centre
        imputed = Imputed(counts.sum(axis=0), total, variance, undetermined, no_result, prior_mean)
        return TableFit(imputed, expected, shares)

    def _maximise(self, counts: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Maximise the likelihood with ``prior`` isolates added to the cells, a strictly concave problem.

        Return the cells' shares and, unless every isolate lies in a known cell, the Cholesky factor of the
        information about their relative changes.
        """
        allowed, cells = self.allowed, self.shape[1]
        total = counts.sum(axis=0, keepdims=True) + prior.sum(axis=0, keepdims=True)
        # Only the partial patterns have to be shared out.
        placed, partial = prior + self.in_cell @ counts, counts[self.partial]
        if not len(partial):
            return placed / total, None
        shares, placed_share, partial_share = (
            np.full(placed.shape, 1 / cells),
            placed / total,
            partial / total,
        )
        for _ in range(8):  # EM is cheap, and nearly enough when little is missing
            weight = allowed @ shares
            shares *= allowed.T @ np.divide(partial_share, weight, out=weight)
            shares += placed_share

        def newton_step(
            now: np.ndarray, partial: np.ndarray, placed: np.ndarray, total: np.ndarray
        ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            """Return some pathogens' next shares, their factor, and those that have further to go."""
            weight = partial / (probability := allowed @ now)
            curvature = (self.pairs @ (weight / probability)).reshape(cells, cells, -1)
            factor = _cholesky(curvature, now, placed)
            step = _backward(factor, _forward(factor, now * (allowed.T @ weight - total) + placed))
            # This damping keeps every share positive, and makes every Newton step an ascent.
            moved = now * (1 + step / (1 - step.min(axis=0, keepdims=True, initial=0)))
            return moved, factor, (np.abs(step).max(axis=0) > 1e-3).nonzero()[0]

        shares, factor, active = newton_step(shares, partial, placed, total)
        while len(active):
            some = (each.take(active, axis=1) for each in (shares, partial, placed, total))
            shares[:, active], factor[..., active], unsettled = newton_step(*some)
            active = active[unsettled]
        return shares, factor


def _matrix(mostly_zero: np.ndarray) -> Any:
    return csr_array(mostly_zero).astype(float) if mostly_zero.size > _DENSE else mostly_zero.astype(float)


# For many small systems, stacked along the last axis, these are far faster than LAPACK.
def _cholesky(matrix: np.ndarray, scale: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Factor ``matrix``, with its rows and columns scaled and a ``diagonal`` added, in its upper triangle."""
    for i in range(len(matrix)):
        row = matrix[i, i:]
        row *= scale[i:]
        row *= scale[i : i + 1]
        row[0] += diagonal[i]
        if i:
            row -= np.einsum("kp,kjp->jp", matrix[:i, i], matrix[:i, i:])
        row *= 1 / np.sqrt(row[:1])
    return matrix


def _forward(upper: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Solve with the factor's transpose, in place."""
    for i in range(len(vector) - 1):
        vector[i] /= upper[i, i]
        vector[i + 1 :] -= upper[i, i + 1 :] * vector[i : i + 1]
    vector[-1] /= upper[-1, -1]
    return vector


def _backward(upper: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Solve with the factor, in place."""
    for i in range(len(vector) - 1, 0, -1):
        vector[i] /= upper[i, i]
        vector[:i] -= upper[:i, i] * vector[i : i + 1]
    vector[0] /= upper[0, 0]
    return vector

"""What incomplete results imply, from the observed-data likelihood of their joint table.

A pathogen's isolates fall in the 2^V cells of V results that each cover or fail. An isolate with results
missing lies in one of several cells. docs/wisca-methods.md derives the estimate and its variance.
"""

from typing import NamedTuple

import numpy as np

from amrjax.coverage.outcomes import COVERS, UNTESTED

_BATCH = 2**20  # numbers in the largest intermediate array
_BORROWED = 12  # isolates that the stratum's table is worth to one of its pathogens
_BY_CHANCE = 15  # unresolved isolates at which a pathogen's prior leans halfway


class Estimate(NamedTuple):
    """The fields of `Totals`, with the groups of isolates along the last axis."""

    isolates: np.ndarray
    variance: np.ndarray
    unresolved: np.ndarray
    blind: np.ndarray
    mean: np.ndarray
    usual: np.ndarray
    expected: np.ndarray  # [scores, patterns, groups]
    shares: np.ndarray  # [cells, groups]


def scaled_weight(peers: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return the prior's worth in isolates: 1/K with all tested, rising to 1 with the share ``missing``."""
    return 1 / peers + (1 - 1 / peers) * missing**2


class JointTable:
    """The cells that each pattern of results allows. Arrays have the pathogens along their last axis."""

    def __init__(self, patterns: np.ndarray, cells: np.ndarray, worth: np.ndarray, agent: np.ndarray) -> None:
        free = patterns == UNTESTED
        allowed = (free[:, None] | ((patterns == COVERS)[:, None] == cells[None])).all(axis=2)
        self.member, self.worth = allowed.astype(float), worth.astype(float)
        self.informative, self.no_agent = ~free.all(axis=1), free[:, agent].all(axis=1)
        self.lowest = np.where(allowed, self.worth[:1], np.inf).min(axis=1)
        self.highest = np.where(allowed, self.worth[:1], -np.inf).max(axis=1)
        self.open = self.lowest < self.highest
        within = self.member @ self.member.T == self.member.sum(axis=1)[None]
        self.settles = (within & self.open[:, None] & ~self.open[None]).astype(float)

    def estimate(
        self, pattern: np.ndarray, sizes: np.ndarray, peers: np.ndarray, lean: np.ndarray | None
    ) -> Estimate:
        """Estimate groups of ``sizes`` consecutive isolates. The prior is uniform, or leans to ``lean``."""
        (patterns, cells), ends, parts = self.member.shape, np.append(0, np.cumsum(sizes)), []
        step = max(1, _BATCH // (max(patterns, cells) * cells))
        for first in range(0, len(sizes), step):
            at = slice(first, min(first + step, len(sizes)))
            groups = at.stop - first
            place = pattern[ends[first] : ends[at.stop]] * groups + np.repeat(np.arange(groups), sizes[at])
            counts = np.bincount(place, minlength=patterns * groups).reshape(patterns, groups)
            parts.append(self._estimate(counts, peers[at], None if lean is None else lean[:, at]))
        return Estimate(*(np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)))

    def _estimate(self, counts: np.ndarray, peers: np.ndarray, lean: np.ndarray | None) -> Estimate:
        counts, cells = counts * self.informative[:, None].astype(float), self.member.shape[1]
        unresolved = counts * (self.open[:, None] & (self.settles @ counts == 0))
        open_ = self.open @ counts
        settled = (counts * (self.settles.T @ counts > 0)).sum(axis=0)
        # Scaled like the coverage prior, and rising to a uniform one where the data are silent.
        prior = scaled_weight(peers, open_ / np.maximum(open_ + settled, 1))
        prior = (prior + unresolved.sum(axis=0) / np.maximum(open_, 1)) / 2
        centre = np.full((cells, len(prior)), 1 / cells)
        if lean is not None:
            # A few unresolved isolates are chance. Many are a policy, of which other pathogens say nothing.
            trust = 1 / (1 + (unresolved.sum(axis=0) / _BY_CHANCE) ** 2)
            centre, prior = centre + trust[None] * (lean - centre), prior + trust * _BORROWED / cells
        shares, information = self._fit(counts, cells * centre * prior[None])

        chance = self.member @ shares
        expected = np.stack([(self.member * worth[None]) @ shares / chance for worth in self.worth])
        mean = (counts[None] * expected).sum(axis=1)
        first, worth = expected[0], self.worth[0]
        scatter = (counts * ((self.member * worth[None] ** 2) @ shares / chance - first**2)).sum(axis=0)
        weight = counts / chance
        slope = shares * (worth[:, None] * (self.member.T @ weight) - self.member.T @ (weight * first))
        doubt = (slope * _solve(information, slope)).sum(axis=0)
        widest = (mean[0] - self.lowest @ counts) * (self.highest @ counts - mean[0])
        variance = (scatter + doubt) / (1 + doubt / np.maximum(widest, 1e-12)) * (open_ > 0)
        expected[:, ~self.informative] = np.nan
        return Estimate(
            counts.sum(axis=0),
            variance,
            unresolved.sum(axis=0),
            self.no_agent @ unresolved,
            mean,
            self.worth @ centre,
            expected,
            shares,
        )

    def _fit(self, counts: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Maximise the likelihood with ``prior`` isolates added to the cells, a strictly concave problem.

        Return the cells' shares, and the information about their relative changes.
        """
        member, cells = self.member, self.member.shape[1]
        total = counts.sum(axis=0, keepdims=True) + prior.sum(axis=0, keepdims=True)
        shares = np.full((cells, counts.shape[1]), 1 / cells)
        for _ in range(8):  # EM is cheap, and nearly enough when little is missing
            shares = (prior + shares * (member.T @ (counts / (member @ shares)))) / total
        information = np.empty((cells, *shares.shape))
        active = np.arange(counts.shape[1])
        while len(active):
            now = shares[:, active]
            weight = counts[:, active] / (chance := member @ now)
            curvature = np.stack([(member.T * cell[None]) @ (weight / chance) for cell in member.T])
            curvature *= now[:, None] * now[None]
            curvature[range(cells), range(cells)] += prior[:, active]
            step = _solve(curvature, now * (member.T @ weight - total[:, active]) + prior[:, active])
            # This damping keeps every share positive, and makes every Newton step an ascent.
            shares[:, active] = now * (1 + step / (1 - step.min(axis=0, keepdims=True, initial=0)))
            information[..., active] = curvature
            active = active[np.abs(step).max(axis=0) > 1e-3]
        return shares, information


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """Solve positive definite systems stacked along the last axis: for small ones, far faster than LAPACK."""
    matrix, vector = matrix.copy(), vector.copy()
    for i in range(len(vector) - 1):
        factor = matrix[i + 1 :, i] / matrix[i, i][None]
        matrix[i + 1 :, i + 1 :] -= factor[:, None] * matrix[None, i, i + 1 :]
        vector[i + 1 :] -= factor * vector[None, i]
    for i in reversed(range(len(vector))):
        vector[i] /= matrix[i, i]
        vector[:i] -= matrix[:i, i] * vector[None, i]
    return vector

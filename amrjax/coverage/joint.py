"""What incomplete results imply, from the observed-data likelihood of their joint table.

A pathogen's isolates fall in the 2^V cells of V results that each cover or fail. An isolate with results
missing lies in one of several cells. docs/methods.md derives the estimate and its variance.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amrjax.coverage.outcomes import COVERS, UNTESTED
from amrjax.coverage.tally import Tally
from amrjax.isolates.strata import dense_codes

_BATCH = 2**20  # numbers in the largest intermediate array

# From whether each variable covers, as [variables, cells], to what a cell is worth, as [scores, cells].
Score = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Totals:
    """Each score summed over a pathogen's isolates, had every result been known."""

    isolates: np.ndarray  # [pathogens]: those with any result
    mean: np.ndarray  # [pathogens, scores]
    variance: np.ndarray  # [pathogens], of the first score
    # [pathogens]: isolates with an open first score, and no like isolate whose score is known
    unresolved: np.ndarray
    blind: np.ndarray  # [pathogens]: the unresolved that have no result for any agent


def scaled_weight(peers: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return the prior's worth in isolates: 1/K with all tested, rising to 1 as the share ``missing`` does."""
    return 1 / peers + (1 - 1 / peers) * missing**2


def expected_totals(
    tally: Tally, variables: list[np.ndarray], live: np.ndarray, agents: int, score: Score, which: np.ndarray
) -> Totals:
    """Estimate the totals of the pathogens in ``which``.

    ``variables`` are outcomes by isolate: first the ``agents``, then any that only explain what is missing.
    ``live``, as ``[pathogens, variables]``, says which of them each pathogen's table has.
    """
    size, scores = len(which), len(score(np.zeros((len(variables), 1), bool)))
    totals = Totals(np.zeros(size), np.zeros((size, scores)), np.zeros(size), np.zeros(size), np.zeros(size))
    kinds = live @ (1 << np.arange(len(variables)))
    for kind in np.unique(kinds[which]):
        chosen = which & (kinds == kind)
        members, rows = np.flatnonzero(chosen), np.flatnonzero(tally.per_isolate(chosen))
        used = np.flatnonzero(live[members[0]])
        digits = 3 ** np.arange(len(used))
        codes = np.zeros(len(rows), np.intp)
        for digit, variable in zip(digits, used, strict=True):
            codes += digit * variables[variable][rows]
        pattern, present = dense_codes(codes, 3 ** len(used))
        patterns = present[:, None] // digits[None] % 3
        covers = np.zeros((len(variables), 2 ** len(used)), bool)
        covers[used] = np.arange(2 ** len(used))[None] >> np.arange(len(used))[:, None] & 1
        table = _Table(patterns, covers[used].T, score(covers), used < agents)

        ends = np.append(0, np.cumsum(tally.pathogens.n[members]))
        step = max(1, _BATCH // (max(table.member.shape) * covers.shape[1]))
        for first in range(0, len(members), step):
            batch = members[first : first + step]
            place = np.repeat(np.arange(len(batch)) * len(present), tally.pathogens.n[batch])
            place += pattern[ends[first] : ends[first + len(batch)]]
            counts = np.bincount(place, minlength=len(batch) * len(present)).reshape(len(batch), -1)
            parts = table.totals(counts.T * table.informative[:, None], tally.pathogens.peers[batch])
            for target, part in zip(vars(totals).values(), parts, strict=True):
                # Rounding removes the last bits, which vary with the company a pathogen is solved in.
                target[batch] = part.T.round(7)
    return totals


class _Table:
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

    def totals(self, counts: np.ndarray, peers: np.ndarray) -> tuple[np.ndarray, ...]:
        counts = counts.astype(float)
        unresolved = counts * (self.open[:, None] & (self.settles @ counts == 0))
        open_ = self.open @ counts
        settled = (counts * (self.settles.T @ counts > 0)).sum(axis=0)
        # Scaled like the coverage prior, and rising to a uniform one where the data are silent.
        prior = scaled_weight(peers, open_ / np.maximum(open_ + settled, 1))
        prior = (prior + unresolved.sum(axis=0) / np.maximum(open_, 1)) / 2
        shares, information = self._fit(counts, prior)

        chance = self.member @ shares
        expected = [(self.member * worth[None]) @ shares / chance for worth in self.worth]
        mean = np.stack([(counts * each).sum(axis=0) for each in expected])
        first, worth = expected[0], self.worth[0]
        scatter = (counts * ((self.member * worth[None] ** 2) @ shares / chance - first**2)).sum(axis=0)
        weight = counts / chance
        slope = shares * (worth[:, None] * (self.member.T @ weight) - self.member.T @ (weight * first))
        doubt = (slope * _solve(information, slope)).sum(axis=0)
        widest = (mean[0] - self.lowest @ counts) * (self.highest @ counts - mean[0])
        variance = (scatter + doubt) / (1 + doubt / np.maximum(widest, 1e-12)) * (open_ > 0)
        return counts.sum(axis=0), mean, variance, unresolved.sum(axis=0), self.no_agent @ unresolved

    def _fit(self, counts: np.ndarray, prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Maximise the likelihood with ``prior`` isolates added to each cell, a strictly concave problem.

        Return the cells' shares, and the information about their relative changes.
        """
        member, cells = self.member, self.member.shape[1]
        prior = prior[None]
        total = counts.sum(axis=0, keepdims=True) + cells * prior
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

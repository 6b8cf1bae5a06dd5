"""Totals over each pathogen's isolates, with the missing results estimated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from amrjax.coverage.joint import Estimate, JointTable
from amrjax.coverage.tally import Tally
from amrjax.isolates.strata import dense_codes

# From whether each variable covers, as [variables, cells], to what a cell is worth, as [scores, cells].
Score = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Totals:
    """Each score summed over a pathogen's isolates, had every result been known."""

    isolates: np.ndarray  # [pathogens]: those with any result
    variance: np.ndarray  # [pathogens], of the first score
    # [pathogens]: isolates with an open first score, and no like isolate whose score is known
    unresolved: np.ndarray
    blind: np.ndarray  # [pathogens]: the unresolved that have no result for any agent
    mean: np.ndarray  # [pathogens, scores]
    usual: np.ndarray  # [pathogens, scores]: of one isolate, under the prior
    by_isolate: np.ndarray  # [isolates, scores], NaN for one with no result; filled only on request


def expected_totals(
    tally: Tally,
    variables: list[np.ndarray],
    live: np.ndarray,
    agents: int,
    score: Score,
    which: np.ndarray,
    *,
    borrow: bool,
    detail: bool,
) -> Totals:
    """Estimate the totals of the pathogens in ``which``.

    ``variables`` are outcomes by isolate: first the ``agents``, then any that only explain what is missing.
    ``live``, as ``[pathogens, variables]``, says which of them each pathogen's table has. The tables' prior
    is uniform or, to ``borrow``, leans towards the table of the whole stratum.
    """
    pathogens, scores = tally.pathogens, len(score(np.zeros((len(variables), 1), bool)))
    totals = Totals(
        **{name: np.zeros(len(which)) for name in ("isolates", "variance", "unresolved", "blind")},
        **{name: np.zeros((len(which), scores)) for name in ("mean", "usual")},
        by_isolate=np.full((len(variables[0]) * detail, scores), np.nan),
    )
    kinds = live @ (1 << np.arange(len(variables)))
    for kind in np.unique(kinds[which]):
        chosen = which & (kinds == kind)
        members, rows = np.flatnonzero(chosen), np.flatnonzero(tally.per_isolate(chosen))
        used, n = np.flatnonzero(live[members[0]]), pathogens.n[members]
        digits = 3 ** np.arange(len(used))
        codes = np.zeros(len(rows), np.intp)
        for digit, variable in zip(digits, used, strict=True):
            codes += digit * variables[variable][rows]
        pattern, present = dense_codes(codes, 3 ** len(used))
        covers = np.zeros((len(variables), 2 ** len(used)), bool)
        covers[used] = np.arange(2 ** len(used))[None] >> np.arange(len(used))[:, None] & 1
        table = JointTable(present[:, None] // digits[None] % 3, covers[used].T, score(covers), used < agents)

        if borrow:
            found = _borrowing(table, pattern, n, pathogens.peers[members], pathogens.stratum[members])
        else:
            found = table.estimate(pattern, n, pathogens.peers[members], None)
        for name in ("isolates", "variance", "unresolved", "blind", "mean", "usual"):
            # Rounding removes the last bits, which vary with the company a pathogen is solved in.
            getattr(totals, name)[members] = getattr(found, name).T.round(7)
        if detail:
            totals.by_isolate[rows] = found.expected[:, pattern, np.repeat(np.arange(len(n)), n)].T
    return totals


def _borrowing(
    table: JointTable, pattern: np.ndarray, n: np.ndarray, peers: np.ndarray, stratum: np.ndarray
) -> Estimate:
    """Estimate each pathogen with a prior that leans towards the table of its whole stratum."""
    stratum = np.unique(stratum, return_inverse=True)[1]
    whole = table.estimate(pattern, np.bincount(stratum, n).astype(int), np.ones(stratum[-1] + 1), None)
    found = table.estimate(pattern, n, peers, whole.shares[:, stratum])
    # What the pathogens borrow errs in common, so together they are no surer than the whole stratum.
    lacking = (whole.variance - np.bincount(stratum, found.variance)).clip(0)
    part = found.isolates**2
    found.variance[:] += (lacking / np.bincount(stratum, part).clip(1))[stratum] * part
    return found

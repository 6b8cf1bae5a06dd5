"""What incomplete results imply: each pathogen's isolates are tallied by pattern, and its table is fitted."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from amrjax.coverage.counts.assumed import Completions
from amrjax.coverage.counts.contingency import ContingencyTable, Imputed, Patterns
from amrjax.coverage.counts.pathogens import SortedIsolates
from amrjax.coverage.counts.results import pattern_codes
from amrjax.coverage.counts.sets import IsolateSets, Outcome, Parts, parts_of
from amrjax.isolates.strata import dense_codes

# The agents of one regimen, or of two that are compared, by their places among the variables.
Scored = tuple[tuple[int, ...], ...]

_FEW_VARIABLES = 4  # up to this many, trying every pattern is faster than finding those that occur


class Imputation(NamedTuple):
    imputed: Imputed
    by_isolate: np.ndarray  # [scores, isolates asked for]: NaN for an isolate with no result
    by_completion: np.ndarray  # the first score of each of the `Completions`


def effective_sample_size(size: np.ndarray, variance: np.ndarray, unit_variance: np.ndarray) -> np.ndarray:
    """Return what ``size`` isolates are worth when their imputed total has ``variance``."""
    return (size + 1) / (1 + variance / (size * unit_variance)) - 1


def imputed_variance(size: np.ndarray, effective: np.ndarray, unit_variance: np.ndarray) -> np.ndarray:
    """Return the variance of a total that leaves ``size`` isolates worth an ``effective`` number."""
    return ((size + 1) / (effective + 1) - 1).clip(0) * size * unit_variance


def paired_scores(first: np.ndarray, second: np.ndarray, both: np.ndarray) -> np.ndarray:
    """Return the difference in covering, then whether only the first covers, only the second, and both."""
    return np.stack([first - second, first - both, second - both, both])


def impute(
    isolates: SortedIsolates,
    variables: list[Outcome],
    in_table: np.ndarray,
    regimens: Scored,
    which: np.ndarray,
    completions: Completions | None,
    *,
    borrow: bool = False,
    asked: Parts | None = None,
) -> Imputation:
    """Impute the pathogens in ``which``: whether one regimen covers, or the `paired_scores` of two.

    ``variables`` are first the agents, then any that only explain what is missing. ``in_table``, as
    ``[variables, pathogens]``, says which of them each pathogen's table has. Isolates that have
    ``completions`` enter as those. The tables' prior is uniform or, to ``borrow``, centred on the table of
    the whole stratum. The isolates ``asked`` for, from `SortedIsolates.singly`, get scores of their own.
    """
    pathogens, sets, scores = isolates.pathogens, isolates.sets, 1 if len(regimens) == 1 else 4
    n, variance, undetermined, no_result = np.zeros((4, len(which)))
    total, prior_mean = np.zeros((2, scores, len(which)))
    imputed = Imputed(n, total, variance, undetermined, no_result, prior_mean)
    expected = np.full((scores, len(asked.word) if asked else 0), np.nan)
    completed = np.zeros((scores, len(completions.origin) if completions else 0))
    counted = sets.every & ~completions.isolates if completions else sets.every
    layouts = pattern_codes(in_table) * which  # 0 for the others
    none = np.empty(0, np.intp), np.empty((len(variables), 0), np.int8)
    owner, filled = (
        (completions.pathogen.take(completions.origin), completions.values) if completions else none
    )
    weight = completions.isolates_each if completions else np.empty(0)
    asker, own = (asked.label, asked.outcomes(variables)) if asked else none
    of_owner, of_asker, group = layouts.take(owner), layouts.take(asker), np.empty(len(which), np.intp)

    for layout in np.bincount(layouts)[1:].nonzero()[0] + 1:
        members = (layouts == layout).nonzero()[0]
        used, group[members] = in_table[:, members[0]].nonzero()[0], np.arange(len(members))
        parts = (of_owner == layout).nonzero()[0]
        added = (
            pattern_codes(filled[used].take(parts, axis=1)),
            group.take(owner.take(parts)),
            weight.take(parts),
        )
        some, words = sets.select(members)
        own_sets = [Outcome(variables[v].covers.take(words), variables[v].fails.take(words)) for v in used]
        tally = _tally_every_pattern if len(used) <= _FEW_VARIABLES else _tally_those_that_occur
        counts, present = tally(some, counted.take(words), own_sets, *added)

        places = tuple(
            tuple(place for place, v in enumerate(used.tolist()) if v in agents) for agents in regimens
        )
        table = (_kept_table if len(used) <= _FEW_VARIABLES else _table)(
            len(used), tuple(present.tolist()), places
        )
        if borrow:
            fit = table.fit_within_strata(
                counts, pathogens.richness.take(members), pathogens.stratum.take(members)
            )
        else:
            fit = table.fit(counts, pathogens.richness.take(members), None)
        # Rounding removes the last bits, which vary with the other pathogens in the same batch.
        for whole, part in zip(_rows(imputed), _rows(fit.imputed), strict=True):
            whole[members] = part.round(7)

        pattern = np.full(3 ** len(used), -1)
        pattern[present] = np.arange(len(present))
        completed[:, parts] = fit.expected[:, pattern.take(added[0]), added[1]]
        if len(rows := (of_asker == layout).nonzero()[0]):
            found = pattern.take(pattern_codes(own[used].take(rows, axis=1)))
            rows, found = rows[found >= 0], found[found >= 0]
            expected[:, rows] = fit.expected[:, found, group.take(asker.take(rows))]
    if completions and asked:
        rows = asked.within(completions.isolates).nonzero()[0]
        index, part, _ = asked.take(rows).overlaps(completions.parts, sets.words)
        expected[:, rows.take(index)] = [completions.mean(values).take(part) for values in completed]
    return Imputation(imputed, expected, completed[0])


def _rows(imputed: Imputed) -> list[np.ndarray]:
    """Return views of ``[pathogens]``, which are twice as fast to write into as a matrix is."""
    return [row for values in imputed for row in (values if values.ndim > 1 else [values])]


def _tally_every_pattern(
    sets: IsolateSets,
    isolates: np.ndarray,
    variables: list[Outcome],
    code: np.ndarray,
    pathogen: np.ndarray,
    weight: np.ndarray,
) -> tuple[Patterns, np.ndarray]:
    """Count ``isolates`` by pattern and pathogen, and add others that have a ``code`` and a ``weight``.

    Also return the codes of the patterns that occur, leaving out that of no result.
    """
    by_pattern = isolates[None]
    for covers, fails in variables:
        outcomes = np.array([~(covers | fails), covers, fails])
        by_pattern = (outcomes[:, None] & by_pattern[None]).reshape(-1, sets.words)
    counts = sets.count(by_pattern, float)
    np.add.at(counts.reshape(-1), code.astype(np.intp) * len(sets.n) + pathogen, weight)
    occurs = by_pattern.max(axis=1) > 0
    occurs[code], occurs[0] = True, False
    return counts[occurs], occurs.nonzero()[0]


def _tally_those_that_occur(
    sets: IsolateSets,
    isolates: np.ndarray,
    variables: list[Outcome],
    code: np.ndarray,
    pathogen: np.ndarray,
    weight: np.ndarray,
) -> tuple[Patterns, np.ndarray]:
    """As `_tally_every_pattern`, in time and memory that do not grow with the possible patterns."""
    parts = parts_of(isolates).split_by(variables)
    code = np.append(pattern_codes(parts.outcomes(variables)), code)
    pathogen, weight = np.append(sets.pathogen.take(parts.word), pathogen), np.append(parts.sizes, weight)
    pattern, present = dense_codes(code[code > 0], 3 ** len(variables))
    return csc_array((weight[code > 0], (pattern, pathogen[code > 0])), (len(present), len(sets.n))), present


def _table(variables: int, codes: tuple[int, ...], regimens: Scored) -> ContingencyTable:
    """Return the table of the patterns with these codes."""
    patterns = np.array(codes, np.intp)[:, None] // 3 ** np.arange(variables)[None] % 3
    covers = np.arange(2**variables)[None] >> np.arange(variables)[:, None] & 1 == 1  # [variables, cells]
    first, *second = (covers[list(agents)].any(axis=0) * 1.0 for agents in regimens)
    scores = paired_scores(first, second[0], first * second[0]) if second else first[None]
    return ContingencyTable(patterns, covers.T, scores, np.isin(np.arange(variables), sum(regimens, ())))


_kept_table = lru_cache(maxsize=256)(_table)

"""What a reader must know before trusting an estimate. The translations table has each note's words."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

import numpy as np

from amrjax.coverage.counts.counting import Counts
from amrjax.coverage.counts.pathogens import Pathogens
from amrjax.coverage.options import CountingOptions
from amrjax.coverage.posterior.base import Posterior
from amrjax.report import Context, Decimal, DrugCode, Note, note

NOTABLE = 0.1  # from this share of the isolates, missing results are pointed out
_NEGLIGIBLE = 0.005
_MOST_NAMES = 10


class CellNotes:
    """The notes of a table's rows, gathered kind by kind. Most rows have none."""

    def __init__(self, rows: int) -> None:
        self.rows, self.by_row = rows, defaultdict[int, tuple[Note, ...]](tuple)

    def add(self, where: np.ndarray, notes: Note | list[Note]) -> None:
        """Give the rows ``where`` a mask holds one note, or a note each."""
        rows = np.flatnonzero(where).tolist()
        for row, added in zip(rows, notes if isinstance(notes, list) else [notes] * len(rows), strict=True):
            self.by_row[row] += (added,)

    def column(self, context: Context) -> np.ndarray:
        """Return the English ``note`` column. The ``context`` keeps what is behind it."""
        texts = np.full(self.rows, "", object)
        texts[list(self.by_row)] = context.notes.record(self.by_row.values())
        return texts


def context_of(
    counts: Counts, options: CountingOptions, remarks: tuple[Note, ...] = (), **more: Any
) -> Context:
    """Return how a table was computed."""
    changes = []
    for term, by_drug in (("remark_inferred", counts.inferred), ("remark_overridden", counts.overridden)):
        if by_drug:
            changes.append(
                note(term, results=tuple(note("results_of", n=n, drug=d) for d, n in by_drug.items()))
            )
    return Context(
        regimens=counts.regimens,
        mass=options.conf_interval,
        side=options.interval_side,
        method=options.method,
        combine_si=options.combine_si,
        only_all_tested=options.only_all_tested,
        by=list(counts.strata.labels),
        remarks=(*changes, *remarks),
        **more,
    )


def coverage_notes(posterior: Posterior, drugs: tuple[str, ...]) -> CellNotes:
    """Return the notes of each stratum and regimen."""
    pathogens, outcomes, notes = posterior.pathogens, posterior.outcomes, CellNotes(posterior.withheld.size)
    notes.add(posterior.withheld, note("note_withheld"))
    size = pathogens.per_stratum(pathogens.n)[:, None]
    never_tested = outcomes.never_tested * pathogens.n[:, None]
    never_share = pathogens.per_stratum(never_tested) / size
    undetermined_share = pathogens.per_stratum(outcomes.undetermined) / size
    much_unknown = (never_share + undetermined_share >= NOTABLE) | posterior.withheld
    much_untested = posterior.untested_share >= NOTABLE
    for term, counts, share, notable in (
        ("note_untested", never_tested, never_share, much_unknown | much_untested),
        ("note_unknown", outcomes.undetermined, undetermined_share, much_unknown),
    ):
        where = notable & (share >= _NEGLIGIBLE)
        pairs = zip(share[where].tolist(), _names(pathogens, counts * where[pathogens.stratum]), strict=True)
        notes.add(where, [note(term, share=Decimal(part, ".0%"), organisms=names) for part, names in pairs])
    notes.add(much_untested & (never_share < _NEGLIGIBLE), note("note_untested_prior"))
    cascade = np.maximum.reduceat(outcomes.cascade, pathogens.starts[:-1], axis=0)
    notes.add(cascade[..., 0] >= 0, cascade_notes(cascade[cascade[..., 0] >= 0], drugs))
    for term, where in posterior.flags().items():
        notes.add(where, note(term))
    return notes


def cascade_notes(pairs: np.ndarray, drugs: tuple[str, ...]) -> list[Note]:
    return [
        note("note_selective", agent=DrugCode(drugs[a]), trigger=DrugCode(drugs[b]))
        for a, b in pairs.tolist()
    ]


def _names(pathogens: Pathogens, counts: np.ndarray) -> list[str | Note]:
    """List the pathogens with a count, largest first, for each stratum and regimen that has any."""
    pathogen, regimen = np.nonzero(counts)
    row = pathogens.stratum[pathogen] * counts.shape[1] + regimen
    order = np.lexsort([-counts[pathogen, regimen], row])
    names = np.array(pathogens.names, object)[pathogens.organism[pathogen[order]]].tolist()
    lists: list[str | Note] = []
    for first, last in pairwise(np.flatnonzero(np.diff(row[order], prepend=-1, append=-1)).tolist()):
        if (rarer := last - first - _MOST_NAMES) > 1:
            lists.append(note("and_rarer", organisms=", ".join(names[first : last - rarer]), n=rarer))
        else:
            lists.append(", ".join(names[first:last]))
    return lists

"""What a reader must know before trusting an estimate. The translations table has each note's words."""

from collections.abc import Callable
from functools import partial
from itertools import compress, groupby
from typing import Any

import numpy as np
import pandas as pd

from amrjax.coverage.counts.counting import Counts, Source
from amrjax.coverage.counts.pathogens import Pathogens, pathogens_of
from amrjax.coverage.counts.tallies import Reliance
from amrjax.coverage.options import CountingOptions
from amrjax.coverage.posterior.base import Posterior
from amrjax.coverage.posterior.doubts import Doubts
from amrjax.isolates.distinct import examples
from amrjax.isolates.strata import dense_codes
from amrjax.report import Context, Decimal, DrugCode, Note, note

NOTABLE = 0.02  # what an estimate may owe to assumptions without a note
NOTABLE_UNKNOWN = 2 * NOTABLE  # of the isolates, since an unknown outcome counts as a half
_MANY_REPEATS = 0.1
_PERCENTS = [Decimal(index / 100, ".0%") for index in range(101)]
_NEGLIGIBLE = 0.005
_MOST_NAMES, _MOST_ASSUMED = 10, 3  # organisms that a note names


class CellNotes:
    """The notes of a table's rows, gathered kind by kind. Rows with the same notes share a *cell*."""

    def __init__(self, rows: int) -> None:
        self.cell, self.cells = np.zeros(rows, np.intp), list[tuple[Note, ...]]([()])

    def add(self, where: np.ndarray, added: Note) -> None:
        """Give a note to the rows ``where`` a mask holds."""
        if len(rows := np.flatnonzero(where)):
            self.add_cells(rows, lambda _: (added,), np.zeros(len(rows), np.intp))

    def add_each(self, where: np.ndarray, make: Callable[..., Note], *values: np.ndarray) -> None:
        """Give each of the rows ``where`` a mask holds the note that is made from its ``values``."""
        self.add_cells(np.flatnonzero(where), lambda *own: (make(*own),), *values)

    def add_cells(self, rows: np.ndarray, make: Callable[..., tuple[Note, ...]], *values: np.ndarray) -> None:
        """Give ``rows`` further notes. They are made once for each distinct set of whole ``values``."""
        if not len(rows):
            return
        kind, example = examples(*values)
        added = [make(*own) for own in zip(*(each[example].tolist() for each in values), strict=True)]
        before = self.cell[rows]
        cell, example = examples(before, kind)
        self.cell[rows] = len(self.cells) + cell
        pairs = zip(before[example].tolist(), kind[example].tolist(), strict=True)
        self.cells += [self.cells[old] + added[new] for old, new in pairs]

    def column(self, context: Context) -> pd.Index:
        """Return the English ``note`` column. The ``context`` keeps what is behind it."""
        cell, used = dense_codes(self.cell, len(self.cells))
        return pd.Index(context.notes.record(self.cells[index] for index in used.tolist())).take(cell)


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
    # Without CLSI's results, going by the standard is the same as counting every I as covered.
    by_standard = options.calibrated and "CLSI" in counts.source.standards
    return Context(
        regimens=counts.regimens,
        mass=options.conf_interval,
        side=options.interval_side,
        method=options.method,
        combine_si=True if options.combine_si is None and not by_standard else options.combine_si,
        unit=counts.source.unit,
        only_all_tested=options.only_all_tested,
        by=list(counts.strata.labels),
        remarks=(*_provenance(counts.source), *changes, *remarks),
        **more,
    )


def _provenance(source: Source) -> list[Note]:
    """Say what standard the results follow, when the isolates were grown, and how they were chosen."""
    named = tuple(standard or note("no_standard") for standard in source.standards)
    remarks = [note("remark_standard", standards=named or note("no_standard"))]
    if source.dates:
        remarks.append(note("remark_dates", first=source.dates[0], last=source.dates[1]))
    if source.steps:
        steps = dict.fromkeys(note(term, **values) for term, values in source.steps)
        remarks.append(note("remark_steps", steps=tuple(steps)))
    return remarks


def coverage_notes(counts: Counts, posterior: Posterior, doubts: Doubts | None) -> CellNotes:
    """Return the notes of each stratum and regimen."""
    pathogens, outcomes, notes = posterior.pathogens, posterior.outcomes, CellNotes(posterior.withheld.size)
    notes.add(posterior.withheld, note("note_withheld"))
    if doubts:
        add_doubts(
            notes, doubts.lost, posterior.mean.coverage, doubts.shift(doubts.i_fails), posterior.withheld
        )
    size = pathogens.per_stratum(pathogens.n)[:, None]
    never_share = pathogens.total_where(outcomes.never_tested, pathogens.n) / size
    undetermined_share = pathogens.per_stratum(outcomes.undetermined) / size
    much_unknown = (never_share + undetermined_share >= NOTABLE_UNKNOWN) | posterior.withheld
    much_untested = posterior.untested_share >= NOTABLE_UNKNOWN
    for term, share, notable in (
        ("note_untested", never_share, much_unknown | much_untested),
        ("note_unknown", undetermined_share, much_unknown),
    ):
        if (where := notable & (share >= _NEGLIGIBLE)).any():
            stratum, regimen = where.nonzero()
            pathogen, starts = pathogens_of(pathogens.starts, stratum)
            row = np.arange(len(stratum)).repeat(np.diff(starts))
            if term == "note_untested":
                isolates = outcomes.never_tested[pathogen, regimen[row]] * pathogens.n[pathogen]
            else:
                isolates = outcomes.undetermined[pathogen, regimen[row]]
            lists, listed = _names(pathogens, pathogen, row, isolates, _MOST_NAMES)
            notes.add_each(where, partial(_listing, term, lists), _percent(share[where]), listed)
    notes.add(much_untested & (never_share < _NEGLIGIBLE), note("note_untested_prior"))
    add_reliance(notes, counts, counts.source.organisms, ~posterior.withheld)
    # Pathogens that come from a prior or from other strata have no cascade of their own.
    by_regimen = outcomes.cascade.transpose(1, 2, 0)
    cascade = np.maximum.reduceat(by_regimen, pathogens.starts[:-1], axis=2).transpose(2, 0, 1)
    add_cascades(notes, cascade[..., 0] >= 0, cascade, counts.drugs)
    for term, where in posterior.flags().items():
        notes.add(where, note(term))
    add_repeats(notes, counts.source, counts.source.organisms, ~posterior.withheld)
    return notes


def _percent(shares: np.ndarray) -> np.ndarray:
    """Round first, so that like notes are equal, and are spelled once."""
    return (100 * shares).round().clip(1, 100).astype(np.intp)


def _listing(term: str, lists: list[str | Note], percent: int, listed: int, **more: Any) -> Note:
    return note(term, share=_PERCENTS[percent], organisms=lists[listed], **more)


def add_doubts(
    notes: CellNotes, lost: np.ndarray, estimate: np.ndarray, without_i: np.ndarray, withheld: np.ndarray
) -> None:
    """Note the share that is ``lost``, and the estimate's change ``without_i`` where no standard is named."""
    where = lost >= _NEGLIGIBLE
    notes.add_each(where, lambda percent: note("note_lost", share=_PERCENTS[percent]), _percent(lost[where]))
    where = (without_i <= -NOTABLE) & ~withheld
    per_mille = (1000 * (estimate + without_i)[where].clip(0)).round().astype(np.intp)
    notes.add_each(where, lambda other: note("note_standard", other=Decimal(other / 1000, ".1%")), per_mille)


def add_reliance(notes: CellNotes, counts: Counts, organisms: Pathogens, given: np.ndarray) -> None:
    """Name the assumptions behind the estimates that are ``given``, in each stratum of ``organisms``."""
    size = organisms.per_stratum(organisms.n)
    for regimen, parts in enumerate(counts.reliance):
        kinds = [list(own) for _, own in groupby(parts, lambda part: part.assumption[:2])]
        # For each kind of assumption, as [surrogates, strata].
        owed = [
            np.array([np.bincount(organisms.stratum.take(x.pathogen), x.owed, len(size)) / size for x in own])
            for own in kinds
        ]
        totals = np.array([each.sum(axis=0) for each in owed]).reshape(-1, len(size))
        notable = (totals.sum(axis=0).round(9) >= NOTABLE) & given[:, regimen]
        # The largest is named in any case, and the others from a point.
        least = np.minimum(NOTABLE / 2, totals.max(axis=0, initial=0))
        for own, by_surrogate, total in zip(kinds, owed, totals, strict=True):
            if len(strata := np.flatnonzero(notable & (total >= least))):
                rows = strata * len(counts.regimens) + regimen
                _add_assumption(
                    notes, rows, own, organisms, strata, by_surrogate.take(strata, axis=1), size[strata]
                )


def _add_assumption(
    notes: CellNotes,
    rows: np.ndarray,
    parts: list[Reliance],
    organisms: Pathogens,
    strata: np.ndarray,
    owed: np.ndarray,
    size: np.ndarray,
) -> None:
    """Note one agent's assumptions of one kind, in the ``rows`` of some ``strata``."""
    chief, (pathogen, starts) = (
        owed >= owed.max(axis=0, keepdims=True) / 4,
        pathogens_of(organisms.starts, strata),
    )
    row = np.arange(len(strata)).repeat(np.diff(starts))
    # The share is of all the surrogates, and the names go with the chief ones.
    isolates, of_chief = np.zeros((2, len(pathogen)))
    for part, named in zip(parts, chief, strict=True):
        own = np.bincount(part.pathogen, part.isolates, len(organisms.n)).take(pathogen)
        isolates += own
        of_chief += own * named.take(row)
    lists, listed = _names(organisms, pathogen, row, of_chief, _MOST_ASSUMED)
    (term, agent, _), surrogates = (
        parts[0].assumption,
        [DrugCode(part.assumption.surrogate) for part in parts],
    )

    def make(percent: int, listed: int, *chief: bool) -> tuple[Note]:
        named = tuple(compress(surrogates, chief))
        return (_listing(term, lists, percent, listed, agent=DrugCode(agent), surrogate=named),)

    notes.add_cells(rows, make, _percent(np.add.reduceat(isolates, starts[:-1]) / size), listed, *chief)


def add_repeats(notes: CellNotes, source: Source, organisms: Pathogens, given: np.ndarray) -> None:
    if source.repeats is not None:
        share = organisms.per_stratum(source.repeats) / organisms.per_stratum(organisms.n)
        notes.add((share >= _MANY_REPEATS)[:, None] & given, note("note_repeats"))


def add_cascades(notes: CellNotes, where: np.ndarray, cascade: np.ndarray, drugs: tuple[str, ...]) -> None:
    def make(agent: int, trigger: int) -> Note:
        return note("note_selective", agent=DrugCode(drugs[agent]), trigger=DrugCode(drugs[trigger]))

    notes.add_each(where, make, *cascade[where].T)


def _names(
    pathogens: Pathogens, pathogen: np.ndarray, row: np.ndarray, size: np.ndarray, most: int
) -> tuple[list[str | Note], np.ndarray]:
    """List each ``row``'s pathogens that have a ``size``, the largest first.

    Return the distinct lists, and which of them each row has. The rows are in order.
    """
    having = (size > 0).nonzero()[0]
    row, organism = row.take(having), pathogens.organism.take(pathogen.take(having))
    # Complex numbers sort by one part and then the other, and far faster than `lexsort` when nearly in order.
    organism = organism.take((row - 1j * size.take(having)).argsort(kind="stable"))
    n = np.bincount(row)
    first, shown = n.cumsum() - n, np.where(n > most + 1, most, n)
    places = [
        np.where(place < shown, organism.take(first + place, mode="clip"), -1) for place in range(shown.max())
    ]
    listed, example = examples(n, *places)
    lists: list[str | Note] = []
    for start, n_shown, n_all in zip(*(each[example].tolist() for each in (first, shown, n)), strict=True):
        names = ", ".join([pathogens.names[index] for index in organism[start : start + n_shown].tolist()])
        lists.append(names if n_shown == n_all else note("and_rarer", organisms=names, n=n_all - n_shown))
    return lists, listed

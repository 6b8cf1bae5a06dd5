"""Choose the isolates that an analysis should count."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa

from amrjax import options
from amrjax.errors import InputError, counted, suggest, warn
from amrjax.isolates.drugs import category_codes, category_drugs
from amrjax.isolates.io.cells import Cells, combine, factorize, identifiers
from amrjax.isolates.io.dates import parse_dates
from amrjax.isolates.io.files import Source
from amrjax.isolates.io.reading import read
from amrjax.isolates.names import known_organism, organism_name
from amrjax.isolates.values import CATEGORIES
from amrjax.reference import UNKNOWN_ORGANISM, suggest_organisms, taxa

METHODS = ("episode", "patient", "phenotype")


def required(table: pd.DataFrame, role: str, step: str) -> pd.Series:
    """The column that plays ``role``, without which ``step`` cannot go on."""
    if role not in table.columns:
        raise InputError(
            f"{step} needs each isolate's {role}, and no column was taken for it. Name one with "
            f"read(..., columns={{'its header': {role!r}}}), or add it with .assign({role}=...)."
        )
    return table[role]


def kept_rows(table: pd.DataFrame, keep: np.ndarray) -> pd.DataFrame:
    """``table[keep]``, with the columns shared among threads."""
    rows, columns = np.flatnonzero(keep), [column for _, column in table.items()]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        taken = pool.map(lambda each: pd.Series(each.array[rows], dtype=each.dtype, copy=False), columns)
        kept = pd.DataFrame(dict(enumerate(taken)), copy=False)
    kept.index, kept.columns, kept.attrs = table.index[rows], table.columns, table.attrs
    return kept


def _days(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Calendar days since the earliest, with undated isolates after the last; and which those are."""
    column = table["date"]
    if column.dtype.kind != "M":
        raise InputError(f"Column 'date' cannot be used: {parse_dates(Cells.of(column)).problem}.")
    days = pd.DatetimeIndex(column).tz_localize(None).to_numpy().astype("datetime64[D]")
    undated = np.isnat(days)
    days = days.view(np.int64)
    dated = days[~undated] if not undated.all() else np.zeros(1, np.int64)
    return np.where(undated, dated.max() + 1, days) - dated.min(), undated


def _episode_starts(keys: np.ndarray, opens: np.ndarray, length: int) -> np.ndarray:
    """Mark where episodes start in sorted ``keys``, advancing every patient by one episode at a time."""
    starts, current = opens.copy(), np.flatnonzero(opens)
    while current.size:
        current = np.searchsorted(keys, keys[current] + length)
        current = current[current < len(keys)]
        current = current[~opens[current]]
        starts[current] = True
    return starts


def _new_phenotypes(table: pd.DataFrame, order: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Mark isolates with a change between S and R from every isolate kept earlier in their episode."""
    drugs = category_drugs(table)
    if not drugs:
        raise InputError("method='phenotype' needs S/I/R results. Make them from MICs with amrjax.interpret.")
    bits = np.zeros((2, len(drugs) // 64 + 1, len(table)), np.uint64)
    for place, drug in enumerate(drugs):
        codes = category_codes(table, drug)
        for side, category in enumerate("SR"):
            bits[side, place // 64] |= (codes == CATEGORIES.index(category)).astype(np.uint64) << place % 64
    susceptible, resistant = bits[:, :, order]
    episode, kept, rest = starts.cumsum(), np.zeros(len(order), bool), np.arange(len(order))
    while rest.size:
        # The earliest still in is new; whatever agrees with it is a repeat.
        leads = np.diff(episode[rest], prepend=0) > 0
        kept[rest[leads]] = True
        lead = rest[leads][leads.cumsum() - 1]
        flips = (susceptible[:, rest] & resistant[:, lead]) | (resistant[:, rest] & susceptible[:, lead])
        rest = rest[flips.any(axis=0)]
    return kept


def first_isolates(
    isolates: Source, *, method: str = "episode", episode_days: int = 365, within: str | None = None
) -> pd.DataFrame:
    """Keep the first isolate of each organism from each patient, so that repeat cultures count once.

    Parameters
    ----------
    isolates : DataFrame or path
    method : {"episode", "patient", "phenotype"}
        ``"episode"`` keeps the first of each episode, and ``"patient"`` the first ever. ``"phenotype"`` also
        keeps an isolate that differs, by S against R in some drug, from all kept earlier in its episode.
    episode_days : int
        An isolate at least this many days after an episode's start opens the next.
    within : str, optional
        A column, such as the hospital, within which patient identifiers are unique.

    Returns
    -------
    DataFrame
        The kept rows, in their order and with their index. Of several on one date, the first row counts.

    Warns
    -----
    InputWarning
        If isolates lack a patient or a date. They cannot be shown to be repeats, and are kept.

    Examples
    --------
    >>> dates = ["2024-01-01", "2024-03-01", "2025-01-01"]
    >>> cultures = pd.DataFrame({"patient": "A", "date": dates, "organism": "E. coli", "AMC": "S"})
    >>> first_isolates(cultures).index.tolist()
    [0, 2]
    """
    options.choice("method", method, METHODS)
    length = options.whole_number("episode_days", episode_days, 1)
    table = read(isolates)
    patients = identifiers(required(table, "patient", "first_isolates"))
    organisms = required(table, "organism", "first_isolates").array
    alone = patients < 0
    if within is not None:
        if within not in table.columns:
            raise InputError(f"within={within!r} is not a column.{suggest(within, table.columns)}")
        patients = combine(patients, factorize(table[within])[0])
    notes = [f"{counted(int(alone.sum()), 'isolate')} with no patient kept."] if alone.any() else []
    if method == "patient" and "date" not in table.columns:
        days = np.zeros(len(table), np.int64)
        notes.append("No column was taken for the date, so each patient's first row was kept.")
    else:
        required(table, "date", "first_isolates")
        days, undated = _days(table)
        if method != "patient" and undated.any():
            notes.append(f"{counted(int(undated.sum()), 'isolate')} with no date kept.")
            alone |= undated
    if alone.all():
        raise InputError(
            "No isolate has both a patient and a date, so repeats cannot be told from first isolates."
        )

    span = int(days.max()) + 1
    groups = (patients + 1) * len(organisms.categories) + organisms.codes
    keys = groups * (2 * span) + days
    rows = np.flatnonzero(~alone)
    order = rows[_stable_order(keys[rows])]
    keys = keys[order]
    opens = np.diff(keys // (2 * span), prepend=-1) > 0
    first = opens if method == "patient" else _episode_starts(keys, opens, min(length, span))
    if method == "phenotype":
        first = _new_phenotypes(table, order, first)
    alone[order[first]] = True
    warn(notes)
    return kept_rows(table, alone)


def _stable_order(keys: np.ndarray) -> np.ndarray:
    shift = len(keys).bit_length()
    if int(keys.max()).bit_length() + shift > 63:
        return np.argsort(keys, kind="stable")
    # Sorting values is several times faster than sorting indices, so the index rides in the low bits.
    return np.sort(keys << shift | np.arange(len(keys))) & ((1 << shift) - 1)


def top_organisms(isolates: Source, n: int = 10) -> pd.DataFrame:
    """Keep the isolates of the ``n`` commonest organisms.

    Parameters
    ----------
    isolates : DataFrame or path
    n : int
        Ties go to the name that sorts first. Isolates of unknown organism take no place and are left out.

    Returns
    -------
    DataFrame
        The kept rows, in their order and with their index.

    Examples
    --------
    >>> cultures = pd.DataFrame({"organism": ["E. coli", "S. aureus", "eco"], "GEN": ["S", "S", "R"]})
    >>> top_organisms(cultures, 1).index.tolist()
    [0, 2]
    """
    n = options.whole_number("n", n, 1)
    table = read(isolates)
    cells = Cells.of(required(table, "organism", "top_organisms"))
    counts = zip(cells.counts.tolist(), cells.texts, strict=True)
    ranked = sorted((-count, name) for count, name in counts if count and name != UNKNOWN_ORGANISM)
    if not ranked:
        raise InputError("No isolate has a known organism, so none is the commonest.")
    top = {name for _, name in ranked[:n]}
    return kept_rows(table, cells.spread([name in top for name in cells.texts]))


def drop_contaminants(isolates: Source, *, keep: str | Iterable[str] = ()) -> pd.DataFrame:
    """Leave out the skin and environmental organisms that often contaminate blood cultures.

    Parameters
    ----------
    isolates : DataFrame or path
    keep : str or iterable of str
        Organisms or groups to keep all the same, such as ``"CoNS"`` in neonates.

    Returns
    -------
    DataFrame
        The kept rows, in their order and with their index.

    Examples
    --------
    >>> cultures = pd.DataFrame({"organism": ["S. epidermidis", "S. aureus"], "OXA": ["R", "S"]})
    >>> drop_contaminants(cultures).index.tolist()
    [1]
    """
    spared = set()
    for name in [keep] if isinstance(keep, str) else keep:
        if not (taxon := organism_name(name)):
            raise InputError(
                f"keep= names {name!r}, which is not known.{suggest(name, suggest_organisms(name))}"
            )
        spared.add(taxon)
    table = read(isolates)
    cells = Cells.of(required(table, "organism", "drop_contaminants"))
    flagged = {name for name in cells.texts if (found := known_organism(name)) and found.contaminant}
    stays = [name not in flagged or not spared.isdisjoint(taxa(name)) for name in cells.texts]
    return kept_rows(table, cells.spread(stays))

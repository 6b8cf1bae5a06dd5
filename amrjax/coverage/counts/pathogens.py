"""Isolates grouped by stratum and organism. An organism within one stratum is called a pathogen."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse

from amrjax.coverage.counts.sets import IsolateSets, Parts, runs
from amrjax.errors import InputError
from amrjax.isolates.strata import Strata, dense_codes
from amrjax.runtime.chunks import cores, run_all

_CHUNK_ROWS = 2**19  # smaller chunks spend their time in Python, where threads cannot share it


@dataclass(frozen=True)
class Pathogens:
    """Pathogens in order of stratum, then name, so that neither row order nor other strata move them."""

    names: list[str]
    organism: np.ndarray  # [pathogens], into names
    n: np.ndarray  # [pathogens]
    starts: np.ndarray  # [strata + 1], each stratum's first pathogen

    @cached_property
    def stratum(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def richness(self) -> np.ndarray:
        """K: the number of organisms in each pathogen's stratum."""
        return np.diff(self.starts)[self.stratum]

    def per_stratum(self, values: np.ndarray) -> np.ndarray:
        """Sum ``[pathogens, ...]`` to ``[strata, ...]``."""
        return np.add.reduceat(values.T, self.starts[:-1], axis=-1).T

    def total_where(self, marked: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Sum ``values[pathogens]`` to ``[strata, regimens]``, where ``marked[pathogens, regimens]``."""
        regimen, pathogen = np.divmod(np.flatnonzero(marked.T), len(marked))
        shape = len(self.starts) - 1, marked.shape[1]
        cell = self.stratum.take(pathogen) * shape[1] + regimen
        return np.bincount(cell, values.take(pathogen), shape[0] * shape[1]).astype(float).reshape(shape)

    def of_strata(self, strata: slice) -> tuple["Pathogens", slice]:
        """Return the pathogens of a run of strata, and where they are among these."""
        starts = self.starts[strata.start : strata.stop + 1]
        span = slice(starts[0], starts[-1])
        return Pathogens(self.names, self.organism[span], self.n[span], starts - starts[0]), span

    def apart(self) -> "Pathogens":
        """Return each pathogen as a stratum of its own."""
        return replace(self, starts=np.arange(len(self.n) + 1))

    def named(self, pathogen: np.ndarray) -> pd.Index:
        return pd.Index(self.names).take(self.organism[pathogen])

    def including(self, stratum: np.ndarray, names: pd.Index) -> tuple["Pathogens", np.ndarray, np.ndarray]:
        """Add pathogens with no isolates, where new. Also return the indices of the old and of the added."""
        every = pd.Index(sorted({*self.names, *names.unique()}))
        organism = np.append(every.get_indexer(self.names)[self.organism], every.get_indexer(names))
        n = np.append(self.n, np.zeros(len(names)))
        wider, index = group_pathogens(
            np.append(self.stratum, stratum), organism, list(every), len(self.starts) - 1, n
        )
        return wider, index[: len(self.n)], index[len(self.n) :]


def pathogens_of(starts: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the pathogens of ``strata`` in turn. Also return where each stratum starts in that list."""
    sizes = starts[strata + 1] - starts[strata]
    return runs(starts[strata], sizes), np.append(0, np.cumsum(sizes))


@dataclass(frozen=True)
class SortedIsolates:
    """Each drug's and marker's codes, with the isolates in the order of their pathogens."""

    pathogens: Pathogens
    results: dict[str, np.ndarray]
    culture: np.ndarray | None = None  # where infections are counted: see `Cultures.shared`
    linked: bool = True  # whether the drugs' results in a row are of one isolate

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.pathogens.n))

    @cached_property
    def pathogen(self) -> np.ndarray:
        """Each isolate's."""
        return np.repeat(np.arange(len(self.pathogens.n)), self.pathogens.n)

    @cached_property
    def sets(self) -> IsolateSets:
        return IsolateSets(self.pathogens.n)

    def singly(self, rows: np.ndarray) -> Parts:
        """Return some isolates as parts of one each, labelled with their pathogens."""
        return self.sets.singly(rows, self.pathogen.take(rows))

    @cached_property
    def each(self) -> Parts:
        """Every isolate, `singly`."""
        return self.singly(np.arange(len(self.pathogen)))

    def _taken(self, pathogens: Pathogens, rows: slice | np.ndarray) -> "SortedIsolates":
        results = {drug: codes[rows] for drug, codes in self.results.items()}
        return SortedIsolates(
            pathogens, results, None if self.culture is None else self.culture[rows], self.linked
        )

    def chunks(self) -> list[tuple[slice, "SortedIsolates"]]:
        """Return runs of strata of about equal size, each with its isolates."""
        rows = self._first_rows[self.pathogens.starts]
        chunk = rows[:-1] * -(-rows[-1] // _CHUNK_ROWS) // rows[-1]
        cuts = np.flatnonzero(np.diff(chunk, prepend=-1))
        runs = [slice(first, last) for first, last in pairwise([*cuts, len(rows) - 1])]
        return [
            (run, self._taken(self.pathogens.of_strata(run)[0], slice(rows[run.start], rows[run.stop])))
            for run in runs
        ]

    def merged(self) -> tuple["SortedIsolates", np.ndarray]:
        """Return all the isolates as one stratum, and each one's row here."""
        organism = self.pathogens.organism.repeat(self.pathogens.n)
        pathogens, pathogen = group_pathogens(
            np.zeros_like(organism), organism, self.pathogens.names, 1, None
        )
        order = _counting_sort(pathogen)
        return self._taken(pathogens, order), order


def group_pathogens(
    stratum: np.ndarray, organism: np.ndarray, names: list[str], strata: int, n: np.ndarray | None
) -> tuple[Pathogens, np.ndarray]:
    """Return the pathogens of rows that each stand for ``n`` isolates, or one, and each row's."""
    pair = stratum * len(names)
    pair += organism
    pathogen, pairs = dense_codes(pair, strata * len(names))
    starts = np.searchsorted(pairs // len(names), np.arange(strata + 1))
    return Pathogens(names, pairs % len(names), np.bincount(pathogen, n).astype(np.int64), starts), pathogen


def _counting_sort(pathogen: np.ndarray) -> np.ndarray:
    """Return the sorting order, by transposing a sparse matrix: several times faster than argsort."""
    narrow = np.int32 if len(pathogen) < 2**31 - 1 else np.int64
    rows = np.arange(len(pathogen) + 1, dtype=narrow)
    by_row = sparse.csr_array((np.ones(len(pathogen), bool), pathogen.astype(narrow), rows))
    return np.asarray(by_row.tocsc().indices, np.intp)


def find_pathogens(
    table: pd.DataFrame, strata: Strata, n: np.ndarray | None = None
) -> tuple[Pathogens, np.ndarray]:
    """Return the pathogens, and each row's. A row stands for ``n`` isolates, or one."""
    if "organism" not in table:
        raise InputError(
            "The table has no organism column. Name it with read(..., columns={'its header': 'organism'})"
            ", or add one if all isolates are of one species."
        )
    organisms = table["organism"].array
    names = sorted(organisms.categories.tolist())
    organism = organisms.codes
    if names != organisms.categories.tolist():
        organism = pd.Index(names).get_indexer(organisms.categories).take(organism)
    return group_pathogens(strata.codes, organism, names, len(strata.labels), n)


def sort_isolates(
    pathogens: Pathogens, pathogen: np.ndarray, results: dict[str, np.ndarray], culture: np.ndarray | None
) -> SortedIsolates:
    """Put a table's columns in the order of each row's ``pathogen``."""
    sorted_results = {drug: np.empty_like(results[drug]) for drug in sorted(results)}
    columns = [(results[drug], ordered) for drug, ordered in sorted_results.items()]
    sorted_culture = None
    if culture is not None:
        sorted_culture = np.empty_like(culture)
        columns.append((culture, sorted_culture))
    first_rows = np.append(0, pathogens.n.cumsum())
    # Each thread takes a run of pathogens, with about as many isolates as the others.
    threads = min(cores(), -(-len(pathogen) // _CHUNK_ROWS))
    edges = np.unique(first_rows.searchsorted(np.linspace(0, len(pathogen), threads + 1)))

    def sort_run(run: tuple[int, int]) -> None:
        first, end = run
        if threads == 1:
            order = _counting_sort(pathogen)
        else:
            rows = np.flatnonzero((pathogen >= first) & (pathogen < end))
            order = rows.take(_counting_sort(pathogen.take(rows)))
        for column, ordered in columns:
            # The default mode would write to a buffer first.
            column.take(order, mode="clip", out=ordered[first_rows[first] : first_rows[end]])

    run_all(sort_run, list(pairwise(edges.tolist())))
    return SortedIsolates(pathogens, sorted_results, sorted_culture)

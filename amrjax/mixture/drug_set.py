"""A few drugs' results in one group of isolates, reduced to counts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates import CATEGORIES, category_codes, category_drugs, mic_intervals, resolve_drug
from amrjax.mixture.cells import CellCounts
from amrjax.mixture.multidrug import UNOBSERVED, Observed, is_multidrug, mdr_classes
from amrjax.mixture.structure import Structure, structure_of
from amrjax.reference import drug_name, find_organism

# By category code, with -1 last: 0 for uncategorised, 1 for not resistant and 2 for resistant.
_STATES = np.array([*(2 if category == "R" else 1 for category in CATEGORIES), 0], np.int8)


@dataclass(frozen=True)
class Readings:
    """One drug's results by isolate, -1 where untested."""

    drug: str
    mics: np.ndarray  # into bounds
    bounds: np.ndarray
    categories: np.ndarray

    def take(self, rows: np.ndarray) -> "Readings":
        return Readings(self.drug, self.mics[rows], self.bounds, self.categories[rows])


def readings_of(table: pd.DataFrame, names: Sequence[str]) -> list[Readings]:
    """Return the readings of the distinct drugs that ``names`` lists."""
    drugs, categorised = [resolve_drug(table, name) for name in names], category_drugs(table)
    if repeated := [drug for i, drug in enumerate(drugs) if drug in drugs[:i]]:
        raise InputError(f"{drug_name(repeated[0])} is named twice in {list(names)}. Name different drugs.")
    readings = []
    for drug in drugs:
        categories = category_codes(table, drug) if drug in categorised else np.full(len(table), -1, np.int8)
        readings.append(Readings(drug, *mic_intervals(table, drug), categories))
    return readings


def species_of(table: pd.DataFrame) -> pd.Series:
    """Return each isolate's species, which serovars share."""
    if "organism" not in table:
        return pd.Series("", index=table.index, dtype="category")
    names = table["organism"].cat.categories
    species = {name: getattr(find_organism(name), "species", None) or name for name in names}
    return table["organism"].map(species)


@dataclass(frozen=True)
class DrugSet:
    """All that a fit needs, and nothing of any one isolate."""

    drugs: tuple[str, ...]
    cells: CellCounts  # of the isolates tested for both of two drugs, or for any of more
    tested: tuple[float, ...]  # each drug's share of the group's isolates
    categories: np.ndarray  # counts of the isolates in `cells`, with an axis of `_STATES` for each drug
    drug_classes: tuple[str, ...]  # that each drug counts under in multidrug resistance
    panel: Observed = UNOBSERVED

    @classmethod
    def from_readings(cls, *readings: Readings) -> "DrugSet":
        fewest = 2 if len(readings) == 2 else 1
        cells = CellCounts.from_readings([(reading.mics, reading.bounds) for reading in readings], fewest)
        given = [reading.mics >= 0 for reading in readings]
        code = np.zeros(1, np.int16)
        for reading in readings:
            code = 3 * code + _STATES[reading.categories]
        table = np.bincount(code[sum(given) >= fewest], minlength=3 ** len(readings))
        drugs = tuple(reading.drug for reading in readings)
        tested = tuple(mask.mean() for mask in given)
        return cls(drugs, cells, tested, table.reshape([3] * len(drugs)), mdr_classes(drugs))

    @property
    def structure(self) -> Structure:
        return structure_of(len(self.drugs))

    @cached_property
    def pair_cells(self) -> list[CellCounts]:
        """The counts of each pair of the structure, among the isolates tested for both."""
        return [self.cells.among(pair) for pair in self.structure.pairs]

    def categorised(self, drugs: Sequence[int]) -> np.ndarray:
        """Count the isolates with a category for all of these drugs by latent class, taking R for upper."""
        others = tuple(d for d in range(len(self.drugs)) if d not in drugs)
        return self.categories.sum(axis=others)[(slice(1, None),) * len(drugs)].ravel()

    def shares(self, drugs: Sequence[int]) -> np.ndarray:
        """Return `categorised` as shares, which are NaN without categories."""
        counts = self.categorised(drugs)
        return counts / (counts.sum() or np.nan)

    @cached_property
    def resistant(self) -> np.ndarray:
        """Each drug's resistant share by the laboratory's categories; NaN where it has none."""
        return np.array([self.shares([d])[1] for d in range(len(self.drugs))])

    @property
    def multidrug(self) -> float:
        """The share that the laboratory calls resistant in three classes or more of these drugs."""
        return float(self.shares(range(len(self.drugs))) @ is_multidrug(self.drug_classes))

    @cached_property
    def spearman(self) -> dict[str, list[float]]:
        """Each pair's rank correlation of the readings, and of being resistant; NaN where one is constant."""
        levels = ([margin.level_of_cell for margin in cells.margins] for cells in self.pair_cells)
        return {
            "rho": list(map(_rank_correlation, levels, (cells.counts for cells in self.pair_cells))),
            "phi": [
                _rank_correlation(structure_of(2).classes.T, self.categorised(p))
                for p in self.structure.pairs
            ],
        }


def _rank_correlation(levels: Iterable[np.ndarray], counts: np.ndarray) -> float:
    """``levels`` has each drug's code for each cell, in rising order of its values."""
    ranks = []
    for level in levels:
        tied = np.bincount(level, counts)
        ranks.append((tied.cumsum() - tied / 2 - counts.sum() / 2)[level])
    (xx, xy), (_, yy) = (np.array(ranks) * counts) @ np.array(ranks).T
    return float(xy / np.sqrt(xx * yy)) if xx * yy > 0 else np.nan

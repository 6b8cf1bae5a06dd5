"""A few drugs' results in one group of isolates, reduced to counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates import CATEGORIES, category_codes, category_drugs, mic_intervals, resolve_drug
from amrjax.mixture.cells import CellCounts, latent_classes
from amrjax.mixture.multidrug import UNOBSERVED, Observed, mdr_classes, multidrug_share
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
    def joint(self) -> bool:
        return len(self.drugs) > 2

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.drugs)), 2))

    def name(self, parameter: str, pair: Sequence[int]) -> str:
        """Return the summary's row for a parameter of a pair."""
        return f"{parameter}[{','.join(self.drugs[d] for d in pair)}]" if self.joint else parameter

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
        return float(multidrug_share(self.shares(range(len(self.drugs))), self.drug_classes))

    @cached_property
    def spearman(self) -> dict[str, float]:
        """Rank correlations of the readings, and of being resistant; NaN where either is constant."""
        spearman = {}
        for pair in self.pairs:
            cells = self.cells.among(pair)
            spearman[self.name("rho", pair)] = _rank_correlation(cells.midpoints(), cells.counts)
            spearman[self.name("phi", pair)] = _rank_correlation(latent_classes(2), self.categorised(pair))
        return spearman


def _rank_correlation(values: np.ndarray, counts: np.ndarray) -> float:
    ranks = []
    for column in values.T:
        level = np.unique(column, return_inverse=True)[1]
        tied = np.bincount(level, counts)
        ranks.append((np.cumsum(tied) - tied / 2 - counts.sum() / 2)[level])
    (xx, xy), (_, yy) = (np.array(ranks) * counts) @ np.array(ranks).T
    return float(xy / np.sqrt(xx * yy)) if xx * yy > 0 else np.nan

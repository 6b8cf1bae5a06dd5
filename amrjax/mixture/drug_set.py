"""A few drugs' results in one group of isolates, reduced to counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates import CATEGORIES, category_codes, category_drugs, mic_intervals, resolve_drug
from amrjax.mixture.cells import Counts, latent_classes
from amrjax.mixture.multidrug import UNOBSERVED, Observed, mdr_classes, multidrug_share
from amrjax.reference import drug_name, find_organism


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
    absent = np.full(len(table), -1, np.int8)
    return [
        Readings(
            drug, *mic_intervals(table, drug), category_codes(table, drug) if drug in categorised else absent
        )
        for drug in drugs
    ]


def species_of(table: pd.DataFrame) -> pd.Series:
    """Return each isolate's species, which serovars share."""
    if "organism" not in table:
        return pd.Series("", index=table.index, dtype="category")
    found = {name: find_organism(name) for name in table["organism"].cat.categories}
    return table["organism"].map(
        {name: getattr(each, "species", None) or name for name, each in found.items()}
    )


@dataclass(frozen=True)
class DrugSet:
    """All that a fit needs, and nothing of any one isolate."""

    drugs: tuple[str, ...]
    cells: Counts  # of the isolates tested for both of two drugs, or for any of more
    tested: tuple[float, ...]  # each drug's share of the group's isolates
    # Of the isolates in `cells`, [3] for each drug: uncategorised, not resistant, or resistant.
    categories: np.ndarray
    classes: tuple[str, ...]  # that each drug counts under in multidrug resistance
    panel: Observed = UNOBSERVED

    @classmethod
    def of(cls, *readings: Readings) -> "DrugSet":
        fewest = 2 if len(readings) == 2 else 1
        cells = Counts.of([(each.mics, each.bounds) for each in readings], fewest)
        given = [each.mics >= 0 for each in readings]
        states = (
            (each.categories >= 0).view(np.int8) + (each.categories == CATEGORIES.index("R"))
            for each in readings
        )
        code = reduce(lambda code, state: 3 * code + state, states, np.zeros(1, np.int16))
        table = np.bincount(code[sum(given) >= fewest], minlength=3 ** len(readings))
        drugs, tested = tuple(each.drug for each in readings), tuple(each.mean() for each in given)
        return cls(drugs, cells, tested, table.reshape([3] * len(drugs)), mdr_classes(drugs))

    @property
    def n(self) -> int:
        return int(self.cells.counts.sum())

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
        return float(multidrug_share(self.shares(range(len(self.drugs))), self.classes))

    @cached_property
    def spearman(self) -> dict[str, float]:
        """Rank correlations of the readings, and of being resistant; NaN where either is constant."""
        found = {}
        for pair in self.pairs:
            cells = self.cells.among(pair)
            found[self.name("rho", pair)] = _rank_correlation(cells.midpoints(), cells.counts)
            found[self.name("phi", pair)] = _rank_correlation(latent_classes(2), self.categorised(pair))
        return found


def _rank_correlation(values: np.ndarray, counts: np.ndarray) -> float:
    ranks = []
    for column in values.T:
        place = np.unique(column, return_inverse=True)[1]
        tied = np.bincount(place, counts)
        ranks.append((np.cumsum(tied) - tied / 2 - counts.sum() / 2)[place])
    (xx, xy), (_, yy) = (np.array(ranks) * counts) @ np.array(ranks).T
    return float(xy / np.sqrt(xx * yy)) if xx * yy > 0 else np.nan

"""Two drugs' results in one group of isolates, reduced to counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from amrjax.errors import InputError
from amrjax.isolates import CATEGORIES, category_codes, category_drugs, mic_intervals, resolve_drug
from amrjax.mixture.cells import Counts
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


def readings_of(table: pd.DataFrame, names: Any) -> list[Readings]:
    """Return the readings of the distinct drugs that ``names`` lists."""
    if not pd.api.types.is_list_like(names):
        raise InputError(f"Name the drugs in a list, such as ['AMP', 'CHL'], not {names!r}.")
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
class Pair:
    """All that a fit needs, and nothing of any one isolate."""

    drugs: tuple[str, str]
    cells: Counts
    tested: tuple[float, float]  # each drug's share of the group's isolates
    # Of those tested for both, [3, 3]: each drug uncategorised, not resistant, or resistant.
    categories: np.ndarray

    @classmethod
    def of(cls, first: Readings, second: Readings) -> "Pair":
        cells = Counts.of([(each.mics, each.bounds) for each in (first, second)])
        both = (first.mics >= 0) & (second.mics >= 0)
        a, b = (
            (each.categories >= 0).view(np.int8) + (each.categories == CATEGORIES.index("R"))
            for each in (first, second)
        )
        tested = tuple(np.count_nonzero(each.mics >= 0) / len(both) for each in (first, second))
        table = np.bincount((3 * a + b)[both], minlength=9).reshape(3, 3)
        return cls((first.drug, second.drug), cells, (tested[0], tested[1]), table)

    @property
    def n(self) -> int:
        return int(self.cells.counts.sum())

    @property
    def resistant(self) -> np.ndarray:
        """Each drug's resistant share by the laboratory's categories; NaN where it has none."""
        counts = np.stack([self.categories.sum(axis=1), self.categories.sum(axis=0)])[:, 1:]
        return counts[:, 1] / np.where(counts.any(axis=1), counts.sum(axis=1), np.nan)

    @property
    def spearman(self) -> dict[str, float]:
        """Rank correlations of the readings, and of being resistant; NaN where either is constant."""
        classes = np.indices((2, 2)).reshape(2, -1).T
        return {
            "rho": _rank_correlation(self.cells.midpoints(), self.cells.counts),
            "phi": _rank_correlation(classes, self.categories[1:, 1:].ravel()),
        }


def _rank_correlation(values: np.ndarray, counts: np.ndarray) -> float:
    ranks = []
    for column in values.T:
        place = np.unique(column, return_inverse=True)[1]
        tied = np.bincount(place, counts)
        ranks.append((np.cumsum(tied) - tied / 2 - counts.sum() / 2)[place])
    (xx, xy), (_, yy) = (np.array(ranks) * counts) @ np.array(ranks).T
    return float(xy / np.sqrt(xx * yy)) if xx * yy > 0 else np.nan

"""Isolates as counts of distinct readings, so that cost does not grow with them, padded to a few sizes."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from amrjax.errors import InputError
from amrjax.isolates.strata import dense_codes
from amrjax.runtime.chunks import pad

_SMALLEST = 64  # holds any pair of seven-dilution panels
_MOST_CELLS = 1024


def latent_classes(drugs: int) -> np.ndarray:
    """Return ``[classes, drugs]``: where each class is in the upper component, counting in binary."""
    return np.indices((2,) * drugs).reshape(drugs, -1).T.astype(bool)


class Cells(NamedTuple):
    """`CellCounts` arranged for the likelihood, and padded to one of a few sizes with counts of zero."""

    counts: Any
    bounds: Any
    corners: Any  # [drugs, corners]: neighbouring cells share them
    signs: Any  # [cells, corners]: how a cell's probability is made of its corners'
    reference: Any  # see `CellCounts.reference`


class CellCounts(NamedTuple):
    """Distinct boxes of log2 MICs."""

    counts: np.ndarray  # [cells]
    bounds: np.ndarray  # [cells, drugs, 2]: (lower, upper], infinite where censored, and twice if untested

    @classmethod
    def from_readings(cls, readings: list[tuple[np.ndarray, np.ndarray]], fewest: int) -> "CellCounts":
        """Count the isolates tested for ``fewest`` drugs or more. ``readings`` come from `mic_intervals`."""
        # Each drug's level 0 is the whole line, where it is untested.
        levels = [np.vstack([[-np.inf, np.inf], bounds]) for _, bounds in readings]
        shape = [len(bounds) for bounds in levels]
        flat = np.ravel_multi_index([codes.astype(np.intp) + 1 for codes, _ in readings], shape)
        cell, distinct = dense_codes(flat, prod(shape))
        indices = np.unravel_index(distinct, shape)
        bounds = [of_drug[index] for of_drug, index in zip(levels, indices, strict=True)]
        kept = np.count_nonzero(indices, axis=0) >= fewest
        return cls(np.bincount(cell)[kept], np.stack(bounds, axis=1)[kept])

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def drugs(self) -> int:
        return self.bounds.shape[1]

    @property
    def tested(self) -> np.ndarray:
        """As ``[cells, drugs]``."""
        return np.isfinite(self.bounds).any(axis=-1)

    def among(self, drugs: Sequence[int]) -> "CellCounts":
        """Count the isolates tested for all of these drugs, by their readings of them alone."""
        kept = self.tested[:, drugs].all(axis=1)
        if len(drugs) == self.drugs and kept.all():
            return self
        bounds, cell = np.unique(self.bounds[kept][:, drugs], axis=0, return_inverse=True)
        return CellCounts(np.bincount(cell, self.counts[kept], len(bounds)).astype(int), bounds)

    def midpoints(self) -> np.ndarray:
        """Return ``[cells, drugs]``: a reading's middle, a dilution beyond a censored one's end, or NaN."""
        low, high = np.where(np.isinf(self.bounds), np.nan, self.bounds).transpose(2, 0, 1)
        return (np.where(np.isnan(low), high - 2, low) + np.where(np.isnan(high), low + 2, high)) / 2

    def margin(self, drug: int) -> tuple[np.ndarray, np.ndarray]:
        """Return one drug's distinct midpoints in rising order, and their counts."""
        tested = self.tested[:, drug]
        levels, index = np.unique(self.midpoints()[tested, drug], return_inverse=True)
        return levels, np.bincount(index, self.counts[tested])

    def splits(self, drug: int) -> list[float]:
        """Return the midpoint that best ends a lower group, then the median one and the last but one."""
        levels, counts = self.margin(drug)
        if len(levels) == 1:
            return [levels[0]]
        mass = counts / counts.sum()
        below, moment = np.cumsum(mass)[:-1], np.cumsum(mass * (levels - mass @ levels))[:-1]
        best, median = np.argmax(moment**2 / (below * (1 - below))), np.argmin(np.abs(below - 0.5))
        return [levels[index] for index in dict.fromkeys([int(best), int(median), len(below) - 1])]

    def reference(self) -> np.ndarray:
        """Return two ``[drugs, 2]`` guesses for each side of the best split, as one array.

        They are its mean with censored readings at their ends, and how many sds beyond that it must lie.
        """
        upper = self.midpoints() > np.array([self.splits(drug)[0] for drug in range(self.drugs)])
        sides = (self.counts[:, None] * self.tested)[..., None] * (np.stack([~upper, upper], axis=-1) + 1e-9)
        seen = np.isfinite(self.bounds)
        values = self.bounds.sum(axis=-1, where=seen, keepdims=True) / seen.sum(-1, keepdims=True).clip(1)
        censored = ((sides * np.isinf(self.bounds)).sum(axis=0) + 0.5) / (sides.sum(axis=0) + 1)
        return np.stack([(sides * values).sum(axis=0) / sides.sum(axis=0), ndtri(censored).clip(0) * [-1, 1]])

    def padded(self) -> Cells:
        points = np.stack([np.repeat(self.bounds[:, 0], 2, axis=1), np.tile(self.bounds[:, 1], 2)], axis=-1)
        points[np.isneginf(points).any(axis=-1)] = -np.inf  # no probability lies below any of these
        corners, corner_of = np.unique(points.reshape(-1, 2), axis=0, return_inverse=True)
        cells = len(self.counts)
        if (needed := max(len(corners), cells, _SMALLEST)) > _MOST_CELLS:
            raise InputError(
                f"The readings form {needed:,} distinct cells or corners; the limit is {_MOST_CELLS:,}."
            )
        size = 1 << (needed - 1).bit_length()
        signs = np.zeros((size, size))
        np.add.at(signs, (np.arange(cells)[:, None], corner_of.reshape(-1, 4)), [1, -1, -1, 1])
        counts = np.pad(self.counts, (0, size - cells)).astype(float)
        return Cells(counts, pad(self.bounds, size), pad(corners, size).T, signs, self.reference())


_SIZES = (8192, 65536)  # padding costs no time, so two sizes serve
_SETS, _POINTS = 256, 256


class Boxes(NamedTuple):
    """`CellCounts` in blocks that are worked on together, padded with counts of zero, and the rule to use."""

    counts: Any  # [blocks, cells]
    log_shares: Any  # of the isolates: probabilities are measured from them, for float32's sake
    bounds: Any  # [blocks, 2, drugs, cells]
    reference: Any  # see `CellCounts.reference`
    points: Any  # [sets, drugs - 1, points], in the unit cube
    slack: Any  # a factor on every tolerance


def in_blocks(cells: CellCounts, *, width: int = 64, finer: int = 0) -> Boxes:
    """Lay out ``cells``. Each step ``finer`` doubles the points, and divides tolerances by three."""
    from scipy.stats import qmc  # slow to import, and pairs never need it

    count, drugs = cells.bounds.shape[:2]
    if count > _SIZES[-1]:
        raise InputError(f"The readings form {count:,} distinct cells; the limit is {_SIZES[-1]:,}.")
    size = next(size for size in _SIZES if size >= count)
    counts = np.pad(cells.counts, (0, size - count)).reshape(-1, width).astype(float)
    bounds = pad(cells.bounds, size).reshape(-1, width, drugs, 2).transpose(0, 3, 2, 1)
    sobol = qmc.Sobol(drugs - 1, seed=0).random(_SETS * _POINTS << finer)
    points = sobol.reshape(_SETS, -1, drugs - 1).swapaxes(1, 2)
    log_shares = np.log(counts.clip(1) / counts.sum())
    return Boxes(counts, log_shares, bounds, cells.reference(), points, 3.0**-finer)


def for_likelihood(cells: CellCounts, platform: str) -> Cells | Boxes:
    # A CPU wants blocks that stay in its cache, and an accelerator few steps.
    return cells.padded() if cells.drugs == 2 else in_blocks(cells, width=64 if platform == "cpu" else 2048)

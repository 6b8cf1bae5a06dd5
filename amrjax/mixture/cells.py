"""Isolates as counts of distinct readings, so that cost does not grow with them, padded to a few sizes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from amrjax.errors import InputError
from amrjax.isolates.strata import dense_codes
from amrjax.runtime.chunks import pad

_PAIR_SIZES = (48, 64, 128, 256, 1024)
_JOINT_SIZES = (8192, 65536)  # their padding costs no time, so two sizes serve


class Cells(NamedTuple):
    """`CellCounts` arranged for the likelihood, and padded to one of a few sizes with counts of zero."""

    counts: Any  # [cells]
    shares: Any  # of the isolates: probabilities are measured from them, for float32's sake
    bounds: Any  # [2, drugs, cells]
    corners: Any  # [drugs, corners]: the finite ones, which neighbouring cells share
    corner_of: Any  # [4, cells]: into ``corners``, or -1 at infinity
    reference: Any  # see `CellCounts.reference`


def _midpoints(bounds: np.ndarray) -> np.ndarray:
    """Return a reading's middle, a dilution beyond a censored one's end, or NaN where it is untested."""
    low, high = np.moveaxis(np.where(np.isinf(bounds), np.nan, bounds), -1, 0)
    return (np.where(np.isnan(low), high - 2, low) + np.where(np.isnan(high), low + 2, high)) / 2


class Margin:
    """One drug's distinct readings, among the isolates that were tested for it."""

    def __init__(self, bounds: np.ndarray, midpoints: np.ndarray, counts: np.ndarray) -> None:
        # As complex numbers, pairs of bounds sort in one quick step.
        distinct, self.of_cell = np.unique(
            np.ascontiguousarray(bounds).view(complex)[:, 0], return_inverse=True
        )
        self.bounds = distinct.view(float).reshape(-1, 2)
        self.n, self.on_panel = int(counts.sum()), int(counts @ np.isfinite(bounds).all(axis=1))
        self.edges = np.array(sorted({-np.inf, *self.bounds.ravel().tolist(), np.inf}))
        self.levels, self.level_of_cell = np.unique(midpoints, return_inverse=True)  # the distinct midpoints
        self.at_level = np.bincount(self.level_of_cell, counts)

    @cached_property
    def splits(self) -> list[float]:
        """Midpoints that may end a lower group, most promising first.

        The first give the likeliest two normals, the least variance within, equal halves, and the top level.
        """
        if len(self.levels) == 1:
            return [self.levels[0]]
        mass = self.at_level / self.n
        centred, below = self.levels - mass @ self.levels, mass.cumsum()[:-1]
        within = mass @ centred**2 - (mass * centred).cumsum()[:-1] ** 2 / (below * (1 - below))
        entropy = -below * np.log(below) - (1 - below) * np.log(1 - below)
        misfit = np.log(within + 1 / 12) / 2 + entropy
        order = [
            misfit.argmin(),
            within.argmin(),
            np.abs(below - 0.5).argmin(),
            len(below) - 1,
            *misfit.argsort(),
        ]
        return self.levels[list(dict.fromkeys(order))].tolist()


@dataclass(frozen=True, eq=False)
class CellCounts:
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

    @cached_property
    def n(self) -> int:
        return int(self.counts.sum())

    @property
    def drugs(self) -> int:
        return self.bounds.shape[1]

    @cached_property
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

    @cached_property
    def midpoints(self) -> np.ndarray:
        """As ``[cells, drugs]``."""
        return _midpoints(self.bounds)

    @cached_property
    def margins(self) -> list[Margin]:
        return [
            Margin(self.bounds[tested, drug].astype(float), self.midpoints[tested, drug], self.counts[tested])
            for drug, tested in enumerate(self.tested.T)
        ]

    def reference(self) -> np.ndarray:
        """Return two ``[drugs, 2]`` guesses for each side of the best split, as one array.

        They are its mean with censored readings at their ends, and how many sds beyond that it must lie.
        """
        upper = self.midpoints > np.array([margin.splits[0] for margin in self.margins])
        sides = (self.counts[:, None] * self.tested)[..., None] * (np.stack([~upper, upper], axis=-1) + 1e-9)
        seen = np.isfinite(self.bounds)
        values = self.bounds.sum(axis=-1, where=seen, keepdims=True) / seen.sum(-1, keepdims=True).clip(1)
        censored = ((sides * np.isinf(self.bounds)).sum(axis=0) + 0.5) / (sides.sum(axis=0) + 1)
        return np.stack([(sides * values).sum(axis=0) / sides.sum(axis=0), ndtri(censored).clip(0) * [-1, 1]])

    @cached_property
    def corners(self) -> tuple[np.ndarray, np.ndarray]:
        """A pair's distinct finite corners, and ``[cells, 4]`` indices into them: -1 at infinity."""
        points = np.stack([self.bounds[:, 0, [0, 0, 1, 1]], self.bounds[:, 1, [0, 1, 0, 1]]], axis=-1)
        finite, corner_of = np.isfinite(points).all(axis=-1), np.full((len(points), 4), -1, np.int32)
        corners, corner_of[finite] = np.unique(points[finite] @ np.array([1, 1j]), return_inverse=True)
        return corners.view(float).reshape(-1, 2), corner_of

    def padded_counts(self, size: int) -> np.ndarray:
        """Return the counts, followed by zeros."""
        counts = np.zeros(size)
        counts[: len(self.counts)] = self.counts
        return counts

    @cached_property
    def size(self) -> int:
        """The number of cells to pad to, or that are needed if that is past the limit."""
        needed = max(len(self.counts), len(self.corners[0])) if self.drugs == 2 else len(self.counts)
        return next((size for size in _sizes(self.drugs) if size >= needed), needed)


def _sizes(drugs: int) -> tuple[int, ...]:
    return _PAIR_SIZES if drugs == 2 else _JOINT_SIZES


def with_corners(cells: CellCounts, size: int) -> Cells:
    """Lay out a pair's ``cells``."""
    counts, (corners, corner_of) = cells.padded_counts(size), cells.corners
    bounds, corners, corner_of = (pad(part, size).T for part in (cells.bounds, corners, corner_of))
    return Cells(counts, counts.clip(1) / cells.n, bounds, corners, corner_of, cells.reference())


_SETS, _POINTS = 256, 256


class Boxes(NamedTuple):
    """`CellCounts` in blocks that are worked on together, padded with counts of zero, and the rule to use."""

    counts: Any  # [blocks, cells]
    log_shares: Any  # of the isolates: probabilities are measured from them, for float32's sake
    bounds: Any  # [blocks, 2, drugs, cells]
    reference: Any  # see `CellCounts.reference`
    points: Any  # [sets, drugs - 1, points], in the unit cube
    slack: Any  # a factor on every tolerance


def in_blocks(cells: CellCounts, size: int, *, width: int = 128, finer: int = 0) -> Boxes:
    """Lay out ``cells``. Each step ``finer`` doubles the points, and divides tolerances by three."""
    from scipy.stats import qmc  # slow to import, and pairs never need it

    drugs, counts = cells.drugs, cells.padded_counts(size).reshape(-1, width)
    bounds = pad(cells.bounds, size).reshape(-1, width, drugs, 2).transpose(0, 3, 2, 1)
    sobol = qmc.Sobol(drugs - 1, seed=0).random(_SETS * _POINTS << finer)
    points = sobol.reshape(_SETS, -1, drugs - 1).swapaxes(1, 2)
    log_shares = np.log(counts.clip(1) / counts.sum())
    return Boxes(counts, log_shares, bounds, cells.reference(), points, 3.0**-finer)


def for_likelihood(cells: CellCounts, size: int, platform: str) -> Cells | Boxes:
    """Lay out ``cells``, padded to ``size``."""
    if size > (most := _sizes(cells.drugs)[-1]):
        raise InputError(f"The readings form {size:,} distinct cells or corners; the limit is {most:,}.")
    if cells.drugs == 2:
        return with_corners(cells, size)
    # A CPU wants blocks that stay in its cache, and an accelerator few steps.
    return in_blocks(cells, size, width=128 if platform == "cpu" else 2048)

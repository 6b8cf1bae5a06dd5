"""Isolates reduced to counts of distinct pairs of readings, so that the cost does not grow with them."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from amrjax.errors import InputError
from amrjax.runtime.chunks import pad

_SMALLEST = 64  # holds any pair of seven-dilution panels
_MOST_CELLS = 1024


class Cells(NamedTuple):
    """`Counts` laid out for the likelihood, and padded to one of a few sizes with counts of zero."""

    counts: Any
    bounds: Any
    corners: Any  # [drugs, corners]: neighbouring cells share them
    signs: Any  # [cells, corners]: how a cell's probability is made of its corners'
    reference: Any  # see `Counts.reference`


class Counts(NamedTuple):
    """Distinct rectangles of log2 MICs."""

    counts: np.ndarray  # [cells]
    bounds: np.ndarray  # [cells, drugs, 2]: (lower, upper], infinite where censored

    @classmethod
    def of(cls, readings: list[tuple[np.ndarray, np.ndarray]]) -> "Counts":
        """Count the isolates tested for both drugs. ``readings`` are two results of `mic_intervals`."""
        (first, first_bounds), (second, second_bounds) = readings
        shape = len(first_bounds) + 1, len(second_bounds) + 1
        grid = np.bincount((first.astype(np.intp) + 1) * shape[1] + second + 1, minlength=np.prod(shape))
        grid = grid.reshape(shape)[1:, 1:]
        rows, columns = np.nonzero(grid)
        return cls(grid[rows, columns], np.stack([first_bounds[rows], second_bounds[columns]], axis=1))

    def midpoints(self) -> np.ndarray:
        """Return ``[cells, drugs]``: each reading's middle, or a dilution beyond a censored one's end."""
        low, high = self.bounds[..., 0], self.bounds[..., 1]
        return (np.where(np.isinf(low), high - 2, low) + np.where(np.isinf(high), low + 2, high)) / 2

    def margin(self, drug: int) -> tuple[np.ndarray, np.ndarray]:
        """Return one drug's distinct midpoints in rising order, and their counts."""
        levels, place = np.unique(self.midpoints()[:, drug], return_inverse=True)
        return levels, np.bincount(place, self.counts)

    def splits(self, drug: int) -> list[float]:
        """Return the midpoint that best ends a lower group, then the median one and the last but one."""
        levels, counts = self.margin(drug)
        if len(levels) == 1:
            return [levels[0]]
        mass = counts / counts.sum()
        below, moment = np.cumsum(mass)[:-1], np.cumsum(mass * (levels - mass @ levels))[:-1]
        best, median = np.argmax(moment**2 / (below * (1 - below))), np.argmin(np.abs(below - 0.5))
        return [levels[place] for place in dict.fromkeys([int(best), int(median), len(below) - 1])]

    def reference(self) -> np.ndarray:
        """Return two ``[drugs, 2]`` guesses for each side of the best split, as one array.

        They are its mean with censored readings at their ends, and how many sds beyond that it must lie.
        """
        upper = self.midpoints() > np.array([self.splits(drug)[0] for drug in range(2)])
        sides = self.counts[:, None, None] * (np.stack([~upper, upper], axis=-1) + 1e-9)
        values = self.bounds.mean(axis=-1, where=np.isfinite(self.bounds), keepdims=True)
        censored = ((sides * np.isinf(self.bounds)).sum(axis=0) + 0.5) / (sides.sum(axis=0) + 1)
        return np.stack([(sides * values).sum(axis=0) / sides.sum(axis=0), ndtri(censored).clip(0) * [-1, 1]])

    def laid_out(self) -> Cells:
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
        return Cells(
            np.pad(self.counts, (0, size - cells)).astype(float),
            pad(self.bounds, size),
            pad(corners, size).T,
            signs,
            self.reference(),
        )

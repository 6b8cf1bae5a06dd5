"""Isolates reduced to counts of distinct pairs of readings, so that the cost does not grow with them."""

from typing import NamedTuple

import numpy as np

from amrjax.errors import InputError
from amrjax.runtime.chunks import pad

_SMALLEST = 64  # holds any pair of seven-dilution panels
MOST_CELLS = 1024


class Cells(NamedTuple):
    """Distinct rectangles of log2 MICs. Arrays are padded to one of a few sizes, with counts of zero."""

    counts: np.ndarray  # [cells]
    bounds: np.ndarray  # [cells, drugs, 2]: (lower, upper], infinite where censored
    corners: np.ndarray  # [drugs, corners]: neighbouring cells share them
    signs: np.ndarray  # [cells, corners]: how a cell's probability is made of its corners'


def count_cells(readings: list[tuple[np.ndarray, np.ndarray]]) -> Cells:
    """Count the isolates tested for both drugs. ``readings`` are two results of `mic_intervals`."""
    (first, first_bounds), (second, second_bounds) = readings
    width = len(second_bounds) + 1
    grid = np.bincount(
        (first.astype(np.intp) + 1) * width + second + 1, minlength=(len(first_bounds) + 1) * width
    )
    grid = grid.reshape(-1, width)[1:, 1:]
    rows, columns = np.nonzero(grid)
    return make_cells(np.stack([first_bounds[rows], second_bounds[columns]], axis=1), grid[rows, columns])


def make_cells(bounds: np.ndarray, counts: np.ndarray) -> Cells:
    """Lay out rectangles, given as ``[cells, drugs, 2]``, for the likelihood."""
    points = np.stack([np.repeat(bounds[:, 0], 2, axis=1).T, np.tile(bounds[:, 1], 2).T], axis=-1).reshape(
        -1, 2
    )
    points[np.isneginf(points).any(axis=1)] = -np.inf  # no probability lies below any of these
    corners, corner_of = np.unique(points, axis=0, return_inverse=True)
    needed = max(len(corners), len(counts), _SMALLEST)
    if needed > MOST_CELLS:
        raise InputError(
            f"The readings form {needed:,} distinct cells and corners; the limit is {MOST_CELLS:,}."
        )
    size = 1 << (needed - 1).bit_length()

    signs = np.zeros((size, size))
    np.add.at(
        signs, (np.arange(len(counts))[None], corner_of.reshape(4, -1)), np.array([[1], [-1], [-1], [1]])
    )

    if not len(counts):
        bounds, corners = np.array([[[0.0, 1.0]] * 2]), np.zeros((1, 2))
    return Cells(
        np.pad(counts, (0, size - len(counts))).astype(float), pad(bounds, size), pad(corners, size).T, signs
    )


def midpoints(cells: Cells) -> np.ndarray:
    """Return ``[cells, drugs]``: the middle of each reading, or a dilution beyond the end of a censored one."""
    low, high = cells.bounds[..., 0], cells.bounds[..., 1]
    return (np.where(np.isinf(low), high - 2, low) + np.where(np.isinf(high), low + 2, high)) / 2


def margin(cells: Cells, drug: int) -> tuple[np.ndarray, np.ndarray]:
    """Return one drug's distinct midpoints in rising order, and their counts."""
    seen = cells.counts > 0
    levels, place = np.unique(midpoints(cells)[seen, drug], return_inverse=True)
    return levels, np.bincount(place, cells.counts[seen])

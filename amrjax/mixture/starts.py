"""Starting points from the data: ways to split each drug's readings in two, each climbed to its mode."""

from functools import cache

import numpy as np

from amrjax.mixture.cells import Cells, margin, midpoints
from amrjax.mixture.sampling import Mode, Target


def _splits(levels: np.ndarray, counts: np.ndarray) -> list[float]:
    """Return the split that best separates two groups, then those at the median and below the top reading."""
    if len(levels) == 1:
        return [levels[0]]
    mass = counts / counts.sum()
    below, moment = np.cumsum(mass)[:-1], np.cumsum(mass * (levels - mass @ levels))[:-1]
    places = np.argmax(moment**2 / (below * (1 - below))), np.argmin(np.abs(below - 0.5)), len(below) - 1
    return [levels[place] for place in dict.fromkeys(places)]


def _guess(values: np.ndarray, counts: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Return the estimates of a hard classification, unconstrained, in the order of the sites' names."""
    upper = values > splits
    sides = [counts[:, None] * side for side in (~upper, upper)]
    # One isolate on each side of the split keeps an empty component finite.
    lower_mean, upper_mean = (
        ((side * values).sum(0) + splits + lean) / (side.sum(0) + 1)
        for side, lean in zip(sides, (-0.5, 2), strict=True)
    )
    residual = values - np.where(upper, upper_mean, lower_mean)
    covariance = (residual.T * counts) @ residual / counts.sum() + 0.1 * np.eye(2)
    sigma = np.sqrt(np.diag(covariance))
    weights = np.bincount(upper @ [2, 1], counts, 4) + 0.5
    mu = np.stack([lower_mean, np.log(upper_mean - lower_mean)], axis=1)
    rho = 2 * np.arctanh(covariance[0, 1] / sigma.prod())
    sticks = np.log(weights[:-1] / np.cumsum(weights[::-1])[-2::-1] * [3, 2, 1])
    return np.concatenate([mu.ravel(), [rho], np.log(sigma), sticks])


def find_modes(target: Target, cells: Cells) -> list[Mode]:
    """Try the first drug's splits and then the second's. Return the modes reached, best first."""
    values = midpoints(cells)
    first, second = (_splits(*margin(cells, drug)) for drug in range(2))

    @cache
    def climbed(*splits: float) -> Mode:
        return target.climb(_guess(values, cells.counts, np.array(splits)))

    best = max(first, key=lambda split: climbed(split, second[0]).log_mass)
    modes = [climbed(split, second[0]) for split in first] + [climbed(best, split) for split in second[1:]]
    return sorted(modes, key=lambda mode: -mode.log_mass)

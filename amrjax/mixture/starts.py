"""Starting points from the data: ways to split each drug's readings in two, each climbed to its mode."""

from functools import cache
from typing import NamedTuple

import numpy as np

from amrjax.mixture.cells import Counts
from amrjax.mixture.coordinates import to_coordinates
from amrjax.mixture.target import Target

_NUDGE = 1e-3  # of a finite difference, wide enough for float32
_DISPERSION = 2.0  # of the starting points, in posterior sds
_LEAST_MASS = 3.0  # a mode gets a chain if its log mass is within this of the best one's


class Mode(NamedTuple):
    """A Laplace approximation, in unconstrained coordinates."""

    position: np.ndarray
    scale: np.ndarray  # a root of the covariance
    energy: float

    @property
    def log_mass(self) -> float:
        return np.linalg.slogdet(self.scale)[1] - self.energy


def _guess(cells: Counts, splits: np.ndarray) -> np.ndarray:
    """Return the estimates of a hard classification, unconstrained, in the order of the sites' names."""
    values, counts = cells.midpoints(), cells.counts
    upper = values > splits
    # One more isolate on each side of the split keeps an empty component finite.
    lower_mean = (counts @ (values * ~upper) + splits - 0.5) / (counts @ ~upper + 1)
    upper_mean = (counts @ (values * upper) + splits + 2) / (counts @ upper + 1)
    residual = values - np.where(upper, upper_mean, lower_mean)
    covariance = (residual.T * counts) @ residual / counts.sum() + 0.1 * np.eye(2)
    sigma, weights = np.sqrt(np.diag(covariance)), np.bincount(upper @ [2, 1], counts, 4) + 0.5
    mu = to_coordinates(np.stack([lower_mean, upper_mean], axis=1), sigma, cells.reference(), np.arcsinh)
    sticks = np.log(weights[:-1] / np.cumsum(weights[::-1])[-2::-1] * [3, 2, 1])
    return np.concatenate(
        [mu.ravel(), [2 * np.arctanh(covariance[0, 1] / sigma.prod())], np.log(sigma), sticks]
    )


def climb(target: Target, position: np.ndarray) -> Mode:
    """Find the nearest mode by Newton's method. Curvature is held above 1/4, as under a bounded prior."""
    offsets, shorter = _NUDGE * np.eye(len(position) + 1, len(position), -1), 3.0 ** -np.arange(1, 8)[:, None]
    energy, gradient = target.potentials(position + offsets)
    for _ in range(60):
        hessian = (gradient[1:] - gradient[0]) / _NUDGE
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        scale = axes / np.sqrt(np.maximum(np.abs(curvature), 0.25))
        step = -scale @ (gradient[0] @ scale)
        if -step @ gradient[0] < 0.02:
            break
        step /= max(1, np.abs(step).max())
        ahead = target.potentials(position + step + offsets)
        if ahead[0][0] >= energy[0]:
            tried = target.potentials(position + shorter * step)[0]
            if tried.min() >= energy[0]:
                break
            step *= shorter[tried.argmin()]
            ahead = target.potentials(position + step + offsets)
        position, (energy, gradient) = position + step, ahead
    return Mode(position, scale, energy[0])


def find_modes(target: Target, cells: Counts) -> list[Mode]:
    """Try the first drug's splits and then the second's. Return the modes reached, best first."""
    first, second = (cells.splits(drug) for drug in range(2))

    @cache
    def climbed(*splits: float) -> Mode:
        return climb(target, _guess(cells, np.array(splits)))

    best = max(first, key=lambda split: climbed(split, second[0]).log_mass)
    modes = [climbed(split, second[0]) for split in first] + [climbed(best, split) for split in second[1:]]
    return sorted(modes, key=lambda mode: -mode.log_mass)


def disperse(target: Target, modes: list[Mode], chains: int, rng: np.random.Generator) -> np.ndarray:
    """Spread the chains over the modes that hold real mass, so that R-hat shows it if there are several."""
    distinct: list[Mode] = []
    for mode in modes:
        apart = (np.linalg.norm(np.linalg.solve(o.scale, mode.position - o.position)) > 1 for o in distinct)
        if mode.log_mass >= modes[0].log_mass - _LEAST_MASS and all(apart):
            distinct.append(mode)
    centres, scales, energies = map(
        np.array, zip(*(distinct[i % len(distinct)] for i in range(chains)), strict=True)
    )
    offsets = _DISPERSION * (scales @ rng.normal(size=(*centres.shape, 1)))[..., 0]
    # Where the posterior has a cliff, come back until the fall is within four times a normal one's.
    for _ in range(20):
        steep = target.potentials(centres + offsets)[0] > energies + 2 * _DISPERSION**2 * centres.shape[1]
        if not steep.any():
            break
        offsets[steep] /= 2
    return centres + offsets

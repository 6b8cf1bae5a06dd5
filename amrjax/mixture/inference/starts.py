"""Starting points from the data: ways to split each drug's readings in two, and the mode nearest each."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from amrjax.mixture.cells import CellCounts
from amrjax.mixture.inference.target import Target
from amrjax.mixture.model.coordinates import to_coordinates
from amrjax.mixture.multidrug import independent_weights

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

    def is_near(self, position: np.ndarray) -> bool:
        return bool(np.linalg.norm(np.linalg.solve(self.scale, position - self.position)) <= 1)


def _guess(cells: CellCounts, reference: np.ndarray, splits: np.ndarray) -> np.ndarray:
    """Return the estimates of a hard classification, unconstrained, in the order of the sites' names."""
    values, counts = np.nan_to_num(cells.midpoints()), cells.counts[:, None] * cells.tested
    upper = values > splits
    # One more isolate on each side of the split keeps an empty component finite.
    lower_mean = ((counts * values * ~upper).sum(0) + splits - 0.5) / ((counts * ~upper).sum(0) + 1)
    upper_mean = ((counts * values * upper).sum(0) + splits + 2) / ((counts * upper).sum(0) + 1)
    residual = (values - np.where(upper, upper_mean, lower_mean)) * np.sqrt(counts / counts.sum(0))
    covariance = residual.T @ residual + 0.1 * np.eye(cells.drugs)
    sigma = np.sqrt(np.diag(covariance))
    mu = to_coordinates(np.stack([lower_mean, upper_mean], axis=1), sigma, reference, np.arcsinh)
    # An untested drug shares its isolates out as the tested ones are.
    share_upper = np.where(cells.tested, upper, (counts * upper).sum(0) / counts.sum(0))
    weights = cells.counts @ independent_weights(share_upper) + 2 / 2**cells.drugs
    root = np.linalg.cholesky(covariance) / sigma[:, None]
    left = np.sqrt(np.cumsum(root[:, ::-1] ** 2, axis=1)[:, ::-1])
    below = np.tril_indices(cells.drugs, -1)
    partials = 2 * np.arctanh(root[below] / left[below])
    if cells.drugs > 2:
        return np.concatenate([np.log(weights[1:] / weights[0]), mu.ravel(), partials, np.log(sigma)])
    sticks = np.log(weights[:-1] / np.cumsum(weights[::-1])[-2::-1] * [3, 2, 1])
    return np.concatenate([mu.ravel(), partials, np.log(sigma), sticks])


def _optimise(target: Target, position: np.ndarray, known: Collection[Mode]) -> Mode:
    """Find the nearest mode by Newton's method. Curvature is held above 1/4, as under a bounded prior.

    A Hessian costs a gradient for each dimension. Beyond a pair's ten, most steps update it by BFGS instead.
    The search ends early if it comes within an sd of a ``known`` mode.
    """
    size = len(position)
    offsets, shorter = _NUDGE * np.eye(size + 1, size, -1), 3.0 ** -np.arange(1, 8)[:, None]
    every = 1 if size <= 10 else size // 3
    (energy, gradient), age = target.potentials(position + offsets), 0
    for _ in range(60 if every == 1 else 60 + size):
        if len(gradient) > 1:
            hessian, age = (gradient[1:] - gradient[0]) / _NUDGE, 0
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        curvature = np.maximum(np.abs(curvature), 0.25)
        scale = axes / np.sqrt(curvature)
        step = -scale @ (gradient[0] @ scale)
        arrived = -step @ gradient[0] < 0.02
        step /= max(1, np.abs(step).max())
        probes = offsets if (age := age + 1) == every else offsets[:1]
        ahead = None if arrived else target.potentials(position + step + probes)
        if ahead and ahead[0][0] >= energy[0]:
            tried = target.potentials(position + shorter * step)[0]
            step *= shorter[tried.argmin()]
            ahead = target.potentials(position + step + probes) if tried.min() < energy[0] else None
        if ahead is None and age == 1:
            break
        if ahead is None:  # only a fresh Hessian can confirm the mode
            energy, gradient = target.potentials(position + offsets)
            continue
        if len(probes) == 1:
            hessian = _bfgs(axes * curvature @ axes.T, step, ahead[1][0] - gradient[0])
        position, (energy, gradient) = position + step, ahead
        for mode in known:
            if energy[0] >= mode.energy and mode.is_near(position):
                return mode
    return Mode(position, scale, energy[0])


def _bfgs(hessian: np.ndarray, step: np.ndarray, change: np.ndarray) -> np.ndarray:
    expected = hessian @ step
    if change @ step <= 0:
        return hessian
    added = np.outer(change, change) / (change @ step)
    return hessian + added - np.outer(expected, expected) / (expected @ step)


def find_modes(target: Target, cells: CellCounts) -> list[Mode]:
    """Try each drug's splits in turn, keeping the best. Return the modes reached, best first."""
    choices = [cells.splits(drug) for drug in range(cells.drugs)]
    best, reference = tuple(splits[0] for splits in choices), cells.reference()
    modes: dict[tuple[float, ...], Mode] = {}
    for drug, splits in enumerate(choices):
        tried = [(*best[:drug], split, *best[drug + 1 :]) for split in splits]
        for start in tried:
            if start not in modes:
                modes[start] = _optimise(target, _guess(cells, reference, np.array(start)), modes.values())
        best = max(tried, key=lambda start: modes[start].log_mass)
    return sorted(modes.values(), key=lambda mode: -mode.log_mass)


def disperse(target: Target, modes: list[Mode], chains: int, rng: np.random.Generator) -> np.ndarray:
    """Spread the chains over the modes that hold real mass, so that R-hat shows it if there are several."""
    distinct: list[Mode] = []
    for mode in modes:
        repeated = any(other.is_near(mode.position) for other in distinct)
        if mode.log_mass >= modes[0].log_mass - _LEAST_MASS and not repeated:
            distinct.append(mode)
    by_chain = [distinct[chain % len(distinct)] for chain in range(chains)]
    centres, scales, energies = map(np.array, zip(*by_chain, strict=True))
    offsets = _DISPERSION * (scales @ rng.normal(size=(*centres.shape, 1)))[..., 0]
    # Where the posterior has a cliff, come back until the fall is within four times a normal one's.
    for _ in range(20):
        steep = target.potentials(centres + offsets)[0] > energies + 2 * _DISPERSION**2 * centres.shape[1]
        if not steep.any():
            break
        offsets[steep] /= 2
    return centres + offsets

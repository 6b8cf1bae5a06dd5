"""NUTS from dispersed starts around the posterior's modes, with the warm-up pooled over the chains."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import jax
import numpy as np

from amrjax.mixture.kernels import STRETCH, Model, Stretch, compiled
from amrjax.runtime.chunks import pad, run_all
from amrjax.runtime.devices import Device, running_on

_PHASES = np.array([0, 0.2, 0.5, 0.85, 1])  # of the warm-up; the metric is renewed between them
_DISPERSION = 2.0  # of the starting points, in posterior sds
_LEAST_MASS = 3.0  # a mode gets a chain if its log mass is within this of the best one's


class Mode(NamedTuple):
    """A Laplace approximation."""

    position: np.ndarray
    scale: np.ndarray
    log_mass: float


class Target:
    """A NumPyro model with its arguments, on a device."""

    def __init__(self, model: Model, arguments: tuple, device: Device) -> None:
        self.running = partial(running_on, device, float64=True)
        self._potentials, self._stretch = compiled(model, device.platform)
        with self.running():
            self._arguments = jax.device_put(
                jax.tree.map(partial(np.asarray, dtype=float), arguments), device
            )

    def potentials(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the potential and its gradient, at up to one more position than there are dimensions."""
        with self.running():
            found = self._potentials(self._arguments, pad(positions, positions.shape[1] + 1), len(positions))
        energy, gradient = (np.asarray(each)[: len(positions)] for each in found)
        return np.where(np.isfinite(energy + gradient.sum(axis=1)), energy, np.inf), gradient

    def stretch(self, key: np.ndarray, position: np.ndarray, *settings: object) -> Stretch:
        energy, gradient = self.potentials(position[None])
        with self.running():
            return jax.device_get(
                self._stretch(self._arguments, key, (position, energy[0], gradient[0]), *settings)
            )

    def climb(self, position: np.ndarray) -> Mode:
        """Find the nearest mode by Newton's method. Curvature is held above 1/4, as on a bounded prior."""
        offsets = 1e-5 * np.eye(len(position) + 1, len(position), -1)
        for _ in range(60):
            energy, gradient = self.potentials(position + offsets)
            hessian = np.nan_to_num(gradient[1:] - gradient[0]) / 1e-5
            curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
            scale = axes / np.sqrt(np.maximum(np.abs(curvature), 0.25))
            step = -scale @ (gradient[0] @ scale)
            if not -step @ gradient[0] > 0.02:
                break
            step /= max(1, np.abs(step).max())
            while not self.potentials(position[None] + step)[0][0] <= energy[0] and np.abs(step).max() > 1e-8:
                step /= 3
            position = position + step
        return Mode(position, scale, np.linalg.slogdet(scale)[1] - energy[0])


@dataclass(frozen=True)
class Effort:
    """How hard to sample. One iteration in ``thin`` is kept."""

    chains: int
    warmup: int
    draws: int
    accept: float = 0.8
    thin: int = 1

    def raised(self) -> "Effort":
        """Return the next attempt: shorter steps and longer chains, for a posterior of the same shape."""
        return replace(self, warmup=2 * self.warmup, accept=1 - (1 - self.accept) / 4, thin=2 * self.thin)


class Draws(NamedTuple):
    """Arrays of ``[chains, draws, ...]``."""

    sites: dict[str, np.ndarray]
    diverging: np.ndarray
    leapfrog_steps: int


def _starts(target: Target, modes: list[Mode], chains: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Spread the chains over the modes that hold real mass, so that R-hat shows it if there are several."""
    distinct: list[Mode] = []
    for mode in modes:
        apart = (np.linalg.norm(np.linalg.solve(o.scale, mode.position - o.position)) > 1 for o in distinct)
        if mode.log_mass >= modes[0].log_mass - _LEAST_MASS and all(apart):
            distinct.append(mode)
    starts = []
    for chain in range(chains):
        centre, scale, _ = distinct[chain % len(distinct)]
        offset = _DISPERSION * scale @ rng.normal(size=len(centre))
        # Where the posterior has a cliff, come back until it is no worse than four times a normal one's fall.
        ceiling = target.potentials(centre[None])[0][0] + 2 * _DISPERSION**2 * len(centre)
        while target.potentials(centre[None] + offset)[0][0] > ceiling:
            offset /= 2
        starts.append(centre + offset)
    return starts


def sample(
    target: Target, modes: list[Mode], effort: Effort, key: np.ndarray, progress: bool | None
) -> Draws:
    """Run NUTS. ``modes`` come best first."""
    rng = np.random.default_rng(key)
    positions, scale, log_step = _starts(target, modes, effort.chains, rng), modes[0].scale, np.log(0.5)

    def run(iterations: int, accept: float, title: str) -> Stretch:
        """Advance every chain, and return the record as ``[chains, iterations, ...]``."""
        counts = np.diff([*range(0, iterations, STRETCH), iterations]).tolist()
        keys = rng.integers(2**32, size=(effort.chains, len(counts), 2), dtype=np.uint32)

        def chain(number: int) -> Stretch:
            # Dual averaging starts at the last step size, and leans towards one that is twice as long.
            tuning: tuple = (log_step, log_step, np.float64(0), np.int64(0), log_step + np.log(2))
            parts = []
            for stretch_key, count in zip(keys[number], counts, strict=True):
                part = target.stretch(stretch_key, positions[number], scale, tuning, accept, count)
                positions[number], tuning = np.asarray(part.position[count - 1]), part.tuning
                parts.append(jax.tree.map(lambda x, count=count: x[:count], part._replace(tuning=())))
            return jax.tree.map(lambda *x: np.concatenate(x), *parts)._replace(tuning=tuning)

        chains = run_all(chain, range(effort.chains), title=title, progress=progress)
        return jax.tree.map(lambda *x: np.stack(x), *chains)

    steps, lengths = 0, np.diff(np.round(_PHASES * effort.warmup)).astype(int).tolist()
    for phase, length in enumerate(lengths, start=1):
        record = run(length, effort.accept, "Warming up")
        steps, log_step = steps + record.steps.sum(), np.mean(np.asarray(record.tuning[1]))
        if phase < len(lengths):
            settled = np.asarray(record.position[:, length // 4 if phase == 1 else 0 :])
            centred = (settled - settled.mean(axis=1, keepdims=True)).reshape(-1, len(scale))
            trust = 10 * len(scale)  # the last metric counts as this many draws
            scale = np.linalg.cholesky(
                (centred.T @ centred + trust * scale @ scale.T) / (len(centred) + trust)
            )
    record = run(effort.draws * effort.thin, 0.0, "Sampling")
    sites = {name: np.asarray(values[:, :: effort.thin]) for name, values in record.sites.items()}
    return Draws(sites, np.asarray(record.diverging[:, :: effort.thin]), int(steps + record.steps.sum()))

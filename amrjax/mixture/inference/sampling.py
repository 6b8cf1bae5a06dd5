"""NUTS from dispersed starts, with the warm-up pooled over the chains."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from amrjax.mixture.inference.kernels import SEGMENT_LENGTH, Segment
from amrjax.mixture.inference.starts import Mode, disperse
from amrjax.mixture.inference.target import Target
from amrjax.runtime.chunks import progress_bar

_PHASES = np.array([0, 0.2, 0.5, 0.85, 1])  # of the warm-up; the metric is renewed between them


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
        return replace(self, warmup=2 * self.warmup, accept=1 - (1 - self.accept) / 3, thin=2 * self.thin)


class Draws(NamedTuple):
    """Arrays of ``[chains, draws, ...]``."""

    sites: dict[str, np.ndarray]
    diverging: np.ndarray


def sample(
    target: Target, modes: list[Mode], effort: Effort, key: np.ndarray, progress: bool | None
) -> Draws:
    """Run NUTS. ``modes`` come best first."""
    rng = np.random.default_rng(key)
    positions, scale, log_step = disperse(target, modes, effort.chains, rng), modes[0].scale, np.log(0.5)

    def run(iterations: int, accept: float) -> Segment:
        nonlocal positions
        # Dual averaging starts at the last step size, and leans towards one that is twice as long.
        tuning = tuple(
            np.full(effort.chains, each) for each in (log_step, log_step, 0.0, 0, log_step + np.log(2))
        )
        parts = []
        for count in np.diff([*range(0, iterations, SEGMENT_LENGTH), iterations]).tolist():
            keys = rng.integers(2**32, size=(effort.chains, 2), dtype=np.uint32)
            part = target.segment(keys, positions, scale, tuning, accept, count)
            positions, tuning = part.position[:, -1].astype(float), part.tuning
            parts.append(part._replace(tuning=()))
            bar.update(count)
        return jax.tree.map(lambda *each: np.concatenate(each, axis=1), *parts)._replace(tuning=tuning)

    with progress_bar(effort.warmup + effort.draws * effort.thin, "Sampling", progress) as bar:
        lengths = np.diff(np.round(_PHASES * effort.warmup)).astype(int).tolist()
        for phase, length in enumerate(lengths, start=1):
            record = run(length, effort.accept)
            log_step = record.tuning[1].mean(dtype=float)
            if phase < len(lengths):
                scale = _renewed(scale, record.position[:, length // 4 if phase == 1 else 0 :])
        record = run(effort.draws * effort.thin, 0.0)
    sites = {name: values[:, :: effort.thin].astype(float) for name, values in record.sites.items()}
    return Draws(sites, record.diverging[:, :: effort.thin])


def _renewed(scale: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a root of the covariance within chains, with the last one counting as ten draws a dimension."""
    centred = (positions - positions.mean(axis=1, keepdims=True, dtype=float)).reshape(-1, len(scale))
    trust = 10 * len(scale)
    return np.linalg.cholesky((centred.T @ centred + trust * scale @ scale.T) / (len(centred) + trust))

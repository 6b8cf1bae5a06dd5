"""NUTS from dispersed starts, with the warm-up pooled over the chains."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import jax
import numpy as np

from amrjax.mixture.inference.starts import Mode, disperse
from amrjax.mixture.inference.target import SEGMENT_LENGTH, Segment, Target
from amrjax.runtime.chunks import progress_bar

_PHASES = np.array([0, 0.2, 0.5, 0.85, 1])  # of the warm-up; the metric is updated between them


@dataclass(frozen=True)
class SamplerSettings:
    """How long NUTS runs. One iteration in ``thin`` is kept."""

    chains: int
    warmup: int
    draws: int
    accept: float = 0.8
    thin: int = 1

    def for_retry(self) -> "SamplerSettings":
        """Return the next attempt: shorter steps and longer chains, for a posterior of the same shape."""
        return replace(self, warmup=2 * self.warmup, accept=1 - (1 - self.accept) / 3, thin=2 * self.thin)


class Chains(NamedTuple):
    """Arrays of ``[chains, draws, ...]``."""

    sites: dict[str, np.ndarray]
    diverging: np.ndarray


def sample(
    target: Target, modes: list[Mode], settings: SamplerSettings, key: np.ndarray, progress: bool | None
) -> Chains:
    """Run NUTS. ``modes`` come best first."""
    rng = np.random.default_rng(key)
    positions, scale, log_step = disperse(target, modes, settings.chains, rng), modes[0].scale, np.log(0.5)

    def run(iterations: int, accept: float) -> Segment:
        nonlocal positions
        # Dual averaging starts at the last step size, and leans towards one that is twice as long.
        initial = log_step, log_step, 0.0, 0, log_step + np.log(2)
        tuning = tuple(np.full(settings.chains, value) for value in initial)
        parts = []
        for count in np.diff([*range(0, iterations, SEGMENT_LENGTH), iterations]).tolist():
            keys = rng.integers(2**32, size=(settings.chains, 2), dtype=np.uint32)
            part = target.segment(keys, positions, scale, tuning, accept, count)
            positions, tuning = part.position[:, -1].astype(float), part.tuning
            parts.append(part._replace(tuning=()))
            bar.update(count)
        return jax.tree.map(lambda *xs: np.concatenate(xs, axis=1), *parts)._replace(tuning=tuning)

    with progress_bar(settings.warmup + settings.draws * settings.thin, "Sampling", progress) as bar:
        lengths = np.diff(np.round(_PHASES * settings.warmup)).astype(int).tolist()
        for phase, length in enumerate(lengths, start=1):
            record = run(length, settings.accept)
            log_step = record.tuning[1].mean(dtype=float)
            if phase < len(lengths):
                scale = _updated_metric(scale, record.position[:, length // 4 if phase == 1 else 0 :])
        record = run(settings.draws * settings.thin, 0.0)
    sites = {name: values[:, :: settings.thin].astype(float) for name, values in record.sites.items()}
    return Chains(sites, record.diverging[:, :: settings.thin])


def _updated_metric(scale: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return a root of the covariance within chains, with the last one counting as ten draws a dimension."""
    centred = (positions - positions.mean(axis=1, keepdims=True, dtype=float)).reshape(-1, len(scale))
    prior_draws = 10 * len(scale)
    scatter = centred.T @ centred + prior_draws * scale @ scale.T
    return np.linalg.cholesky(scatter / (len(centred) + prior_draws))

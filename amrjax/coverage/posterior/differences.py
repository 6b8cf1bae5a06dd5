"""The posterior of where two regimens differ, for `difference_model`.

Each function returns Dirichlet shapes, ``[3, pathogens]``: gained by the first regimen, lost, and the same.
"""

from functools import partial

import numpy as np

from amrjax.coverage.counts.missing import effective_sample_size, prior_size
from amrjax.coverage.counts.outcomes import IsolateOutcomes
from amrjax.coverage.counts.pathogens import SortedIsolates
from amrjax.coverage.counts.rules import Regimen, expected_to_resist
from amrjax.coverage.options import WiscaOptions
from amrjax.coverage.posterior.conjugate import BetaPosterior, concentration_for, variance_of_beta
from amrjax.coverage.posterior.pooled import AllStrata, PooledPosterior
from amrjax.runtime.chunks import run_all

_NEVER = 1e-12  # the shape of a class that cannot occur


def _discordance(first: Regimen, second: Regimen, cells: np.ndarray) -> np.ndarray:
    """The `Score` of a comparison: the difference, whether only the first covers, and only the second."""
    drugs = list(dict.fromkeys(first + second))
    a, b = (cells[[drugs.index(drug) for drug in regimen]].any(axis=0) for regimen in (first, second))
    return np.stack([a.astype(int) - b, a & ~b, b & ~a])


def _prior(outcomes: IsolateOutcomes, first: Regimen, second: Regimen) -> np.ndarray:
    """Return ``[2, pathogens]``: the shares gained and lost under a prior even over the possible cells."""
    may_gain = ~outcomes.expected_resistant(tuple(set(first) - set(second)))
    may_lose = ~outcomes.expected_resistant(tuple(set(second) - set(first)))
    cells = np.where(may_gain, 2, 1) * np.where(may_lose, 2, 1)
    return np.stack([may_gain, may_lose]) / cells


def _dirichlet(gained: np.ndarray, lost: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the Dirichlet with these two means, whose difference has ``variance``."""
    excess = np.maximum((gained + lost) / (1 - 1e-9), 1)
    gained, lost = gained / excess, lost / excess
    size = concentration_for(gained + lost - (gained - lost) ** 2, variance)
    return np.maximum(np.stack([gained, lost, 1 - gained - lost]) * size, _NEVER)


def paired(isolates: SortedIsolates, first: Regimen, second: Regimen, options: WiscaOptions) -> np.ndarray:
    """Cross-classify each stratum's own isolates."""

    def count(chunk: SortedIsolates) -> np.ndarray:
        outcomes = IsolateOutcomes(chunk, [first, second], options)
        imputed, _ = outcomes.impute_all([first, second], partial(_discordance, first, second), borrow=True)
        richness = chunk.pathogens.richness if options.calibrated else np.ones(1)
        weight = prior_size(richness, 1 - imputed.n / chunk.pathogens.n)
        # The part of the prior that stands for untested isolates follows the stratum's tested ones.
        prior = _prior(outcomes, first, second) / richness + (weight - 1 / richness) * imputed.prior_mean[1:]
        size = weight + imputed.n
        gained, lost = (prior + imputed.total[1:]) / size
        unit_variance = np.maximum(gained + lost - (gained - lost) ** 2, 1e-30)
        effective = effective_sample_size(size, imputed.variance, unit_variance)
        return _dirichlet(gained, lost, unit_variance / (effective + 1))

    chunks = [chunk for _, chunk in isolates.chunks()]
    return np.concatenate(run_all(count, chunks, title="Counting", progress=options.progress), axis=1)


def pooled(
    posterior: PooledPosterior,
    columns: list[int],
    isolates: SortedIsolates,
    first: Regimen,
    second: Regimen,
    options: WiscaOptions,
) -> np.ndarray:
    """Pool the two discordant rates across strata. Those too unlike the others keep their `paired` ones."""
    mix, overall = posterior.mix, AllStrata(isolates, [first, second], options)
    score = partial(_discordance, first, second)
    imputed, successes, trials = overall.impute([first, second], score, borrow=True)
    possible = _prior(overall.outcomes, first, second) > 0
    shared_variance = imputed.variance / np.maximum(imputed.n, 1) ** 2 / possible.sum(axis=0).clip(1)
    means, variance, outlying = [], np.zeros(1), np.asarray(posterior.outlying[:, columns].any(axis=1))
    for discordant, share, may_occur in zip(successes[1:], imputed.prior_mean[1:], possible, strict=True):
        fixed = ~may_occur | (imputed.n == 0)
        mean, part, rates = mix.pool(discordant, trials, fixed, (share, 1 - share), shared_variance)
        means.append(mean)
        variance, outlying = variance + part, outlying | rates.outlying
    shapes, apart = _dirichlet(means[0], means[1], variance), outlying[mix.seen.stratum]
    if apart.any():
        shapes[:, mix.seen_index[apart]] = paired(isolates, first, second, options)[:, apart]
    return shapes


def unpaired(posterior: BetaPosterior, columns: list[int], first: Regimen, second: Regimen) -> np.ndarray:
    """Take the two susceptibilities as independent, since counts do not give each isolate's results."""
    if set(first) < set(second):
        lost, gained, same = unpaired(posterior, columns[::-1], second, first)
        return np.stack([gained, lost, same])
    p_first, p_second = posterior.mean.susceptibility[:, columns].T
    a, b = posterior.a[:, columns], posterior.b[:, columns]
    variance = variance_of_beta(a, b).sum(axis=1)
    if not set(second) < set(first):
        return _dirichlet(p_first * (1 - p_second), p_second * (1 - p_first), variance)

    # The wider regimen never loses, and gains at least the prior that a paired comparison gives it.
    prior = 0.5 / posterior.pathogens.richness
    least = np.minimum(prior / (1 + (a + b).min(axis=1)), (1 - p_second) / 2)
    gained = np.maximum(p_first - p_second, least)
    # With more variance than that prior leaves, a small gain would be drawn as almost surely none.
    variance = np.minimum(variance, gained * (1 - gained) / (prior / gained + 1))
    futile = expected_to_resist(posterior.pathogens, [tuple(set(first) - set(second))])[:, 0]
    return _dirichlet(np.where(futile, 0, gained), np.zeros(len(gained)), variance)

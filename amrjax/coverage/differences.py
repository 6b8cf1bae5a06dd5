"""The posterior of where two regimens differ, as Dirichlet shapes for `difference_model`."""

from functools import partial

import numpy as np

from amrjax.coverage.counts import expected_to_resist
from amrjax.coverage.evidence import diluted
from amrjax.coverage.joint import scaled_weight
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.pooling.pool import Overall, Pool
from amrjax.coverage.posterior import Posterior, concentration, variance_of_beta
from amrjax.coverage.slab import Regimen, Slab
from amrjax.coverage.tally import Tally
from amrjax.runtime.chunks import run_all

_NEVER = 1e-12  # the shape of a class that cannot occur


def _discordance(first: Regimen, second: Regimen, cells: np.ndarray) -> np.ndarray:
    """The `Score` of a comparison: the difference, whether only the first covers, and only the second."""
    drugs = list(dict.fromkeys(first + second))
    a, b = (cells[[drugs.index(drug) for drug in regimen]].any(axis=0) for regimen in (first, second))
    return np.stack([a.astype(int) - b, a & ~b, b & ~a])


def _prior(slab: Slab, first: Regimen, second: Regimen) -> np.ndarray:
    """Return ``[3, pathogens]``: the prior's parts for first only, second only and the rest."""
    only = [~slab.resisted(tuple(set(a) - set(b))) for a, b in ((first, second), (second, first))]
    return np.stack([*only, 1.0 + (only[0] & only[1])]) / (1 + only[0] + only[1] + (only[0] & only[1]))


def _shapes(gained: np.ndarray, lost: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the Dirichlet with these two means, whose difference has ``variance``."""
    excess = np.maximum((gained + lost) / (1 - 1e-9), 1)
    gained, lost = gained / excess, lost / excess
    size = concentration(gained + lost - (gained - lost) ** 2, variance)
    return np.maximum(np.stack([gained, lost, 1 - gained - lost]) * size, _NEVER)


def paired(tally: Tally, first: Regimen, second: Regimen, rules: Rules, progress: bool | None) -> np.ndarray:
    """Cross-classify each stratum's own isolates."""

    def count(bounds: tuple[int, int]) -> np.ndarray:
        slab = Slab(tally.slab(*bounds), [first, second], rules)
        totals = slab.scored([first, second], partial(_discordance, first, second), borrow=True)
        pathogens = slab.tally.pathogens
        peers = pathogens.peers if rules.calibrated else np.ones(1)
        weight = scaled_weight(peers, 1 - totals.isolates / pathogens.n)
        # The part of the prior that stands for untested isolates follows the stratum's tested ones.
        prior = _prior(slab, first, second)[:2] / peers + (weight - 1 / peers) * totals.usual.T[1:]
        size = weight + totals.isolates
        gained, lost = (prior + totals.mean.T[1:]) / size
        spread = np.maximum(gained + lost - (gained - lost) ** 2, 1e-30)
        return _shapes(gained, lost, spread / (diluted(size, totals.variance, spread) + 1))

    return np.concatenate(run_all(count, tally.slab_bounds(), title="Counting", progress=progress), axis=1)


def pooled(pool: Pool, overall: Overall, first: Regimen, second: Regimen) -> tuple[np.ndarray, np.ndarray]:
    """Pool the two discordant rates across strata. Also return the strata too unlike the others for that."""
    totals = overall.slab.scored(
        [first, second], partial(_discordance, first, second), borrow=True, detail=True
    )
    prior = _prior(overall.slab, first, second)
    doubt = totals.variance / np.maximum(totals.isolates, 1) ** 2 / (prior[:2] > 0).sum(axis=0).clip(1)
    means, variance, outlying = [], 0.0, np.zeros(pool.shape[0], bool)
    for side in range(2):
        share, fixed = totals.usual[:, side + 1], (prior[side] == 0) | (totals.isolates == 0)
        mean, own, rates = pool.moments(
            *overall.counts(totals, side + 1), fixed, np.stack([share, 1 - share]), doubt
        )
        means.append(mean)
        variance, outlying = variance + own, outlying | rates.outlying
    return _shapes(means[0], means[1], np.asarray(variance)), outlying


def unpaired(posterior: Posterior, places: list[int], first: Regimen, second: Regimen) -> np.ndarray:
    """Take the two susceptibilities as independent, for want of each isolate's results."""
    if set(first) < set(second):
        return unpaired(posterior, places[::-1], second, first)[[1, 0, 2]]
    a, b = posterior.susceptibility[:, places].T
    covered, failed = posterior.covered[:, places], posterior.failed[:, places]
    variance = variance_of_beta(covered, failed).sum(axis=1)
    if not set(second) < set(first):
        return _shapes(a * (1 - b), b * (1 - a), variance)

    # The wider regimen never loses, and gains at least the prior that a paired comparison gives it.
    prior = 0.5 / posterior.pathogens.peers
    gained = np.maximum(a - b, np.minimum(prior / (1 + (covered + failed).min(axis=1)), (1 - b) / 2))
    # With more variance than that prior leaves, a small gain would be drawn as almost surely none.
    variance = np.minimum(variance, gained * (1 - gained) / (prior / gained + 1))
    futile = expected_to_resist(posterior.pathogens, [tuple(set(first) - set(second))])[:, 0]
    return _shapes(gained * ~futile, np.zeros(len(a)), variance)

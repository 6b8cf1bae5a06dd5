"""Known mixtures of three to five drugs, and a slow reference for their cells' probabilities."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import stats

import amrjax

DRUGS = ["AMP", "CHL", "GEN", "TCY", "CIP"]  # each of another class


@dataclass(frozen=True)
class Truth:
    weights: np.ndarray
    mu: np.ndarray
    sigma: np.ndarray
    rho: np.ndarray

    @property
    def drugs(self) -> list[str]:
        return DRUGS[: len(self.mu)]

    @property
    def upper(self) -> np.ndarray:
        return np.array(list(product((0, 1), repeat=len(self.mu))))

    @property
    def covariance(self) -> np.ndarray:
        return self.rho * self.sigma * self.sigma[:, None]

    def isolates(self, n: int, seed: int, untested: float = 0.0) -> pd.DataFrame:
        table = amrjax.simulate_mics(n, drugs=self.drugs, **vars(self), panel=(0.5, 64), seed=seed)
        blank = np.random.default_rng([seed, 1]).random((n, len(self.mu))) < untested
        return table.assign(
            **{f"{d}_mic": table[f"{d}_mic"].mask(blank[:, i]) for i, d in enumerate(self.drugs)}
        )

    def figures(self) -> pd.Series:
        """Return the true value of each rho, phi and ``mdr``, named as in a summary."""
        spread = np.cov(self.upper.T, aweights=self.weights, ddof=0)
        values = {"mdr": self.weights @ (self.upper.sum(axis=1) >= 3)}
        for a, b in combinations(range(len(self.mu)), 2):
            pair = f"[{DRUGS[a]},{DRUGS[b]}]"
            values |= {
                f"rho{pair}": self.rho[a, b],
                f"phi{pair}": spread[a, b] / np.sqrt(spread[a, a] * spread[b, b]),
            }
        return pd.Series(values)

    def slow_chance(self, bounds: np.ndarray, within: float) -> float:
        """Return a cell's probability by SciPy's lattice rule, to an absolute error ``within``."""
        chance, tested = 0.0, np.isfinite(bounds).any(axis=1)
        low, high = bounds[tested].T
        for weight, upper in zip(self.weights, self.upper, strict=True):
            mean, sd = np.where(upper, self.mu[:, 1], self.mu[:, 0])[tested], self.sigma[tested]
            most = np.minimum(stats.norm.cdf(high, mean, sd), stats.norm.sf(low, mean, sd)).min()
            if weight * most > within / 10:
                covariance = self.covariance[tested][:, tested]
                normal = stats.multivariate_normal(
                    mean, covariance, seed=0, maxpts=10**6, abseps=within / weight, releps=0
                )
                chance += weight * normal.cdf(high, lower_limit=low)
        return chance


def random_truth(drugs: int, kind: str, seed: int) -> Truth:
    """Return a mixture whose resistances are ``linked`` by a shared cause, or have a ``three_way`` excess.

    The second is independent in every pair, so no fit of two drugs can tell it from independence.
    """
    rng = np.random.default_rng([seed, drugs])
    lower = rng.uniform(-0.5, 1, drugs)
    scatter = stats.wishart(12, 0.3 + 0.7 * np.eye(drugs)).rvs(random_state=rng)
    sds, upper = np.sqrt(np.diag(scatter)), np.array(list(product((0, 1), repeat=drugs)))

    def independent(p: np.ndarray) -> np.ndarray:
        return np.where(upper, p, 1 - p).prod(axis=1)

    if kind == "linked":
        carriers = rng.uniform(0.1, 0.3)
        weights = carriers * independent(rng.uniform(0.6, 0.95, drugs))
        weights += (1 - carriers) * independent(rng.uniform(0.03, 0.15, drugs))
    else:
        p = rng.uniform(0.2, 0.4, drugs)
        signs = (2 * upper[:, :3] - 1).prod(axis=1) * np.where(upper, p, 1 - p)[:, 3:].prod(axis=1)
        weights = independent(p) + 0.8 * (independent(p) / -signs)[signs < 0].min() * signs
    mu = np.stack([lower, lower + rng.uniform(4, 5, drugs)], axis=1)
    return Truth(weights, mu, rng.uniform(0.5, 0.8, drugs), scatter / sds / sds[:, None])

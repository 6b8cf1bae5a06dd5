"""The Dirichlet and Beta shapes that the simulation runs on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from amrjax.coverage.evidence import Evidence
from amrjax.coverage.joint import scaled_weight
from amrjax.coverage.tally import Pathogens

RESISTED = (1, 9999)  # the Beta prior under expected resistance
WITHHELD = 0.5  # with nothing known of more than this share of a stratum, the default gives no estimate


@dataclass(frozen=True)
class Posterior:
    """Each stratum's posterior, with the stratum's own evidence."""

    pathogens: Pathogens
    evidence: Evidence
    isolates: np.ndarray  # [pathogens]
    covered: np.ndarray  # [pathogens, regimens]
    failed: np.ndarray
    withheld: np.ndarray  # [strata, regimens]
    outlying: np.ndarray | None = None  # [strata, regimens]: too unlike the other strata to be pooled

    @cached_property
    def incidence(self) -> np.ndarray:
        """As ``[pathogens, 1]``."""
        return (self.isolates / self.pathogens.per_stratum(self.isolates)[self.pathogens.stratum])[:, None]

    @property
    def susceptibility(self) -> np.ndarray:
        return self.covered / (self.covered + self.failed)

    @cached_property
    def coverage(self) -> np.ndarray:
        """The exact posterior mean, as ``[strata, regimens]``."""
        return self.pathogens.per_stratum(self.incidence * self.susceptibility)


def mostly_unknown(pathogens: Pathogens, unknown: np.ndarray) -> np.ndarray:
    """Return the strata and regimens whose ``unknown`` isolates are too many for an estimate."""
    return pathogens.per_stratum(unknown) > WITHHELD * pathogens.per_stratum(pathogens.n)[:, None]


def conjugate(pathogens: Pathogens, evidence: Evidence, calibrated: bool) -> Posterior:
    """Add the published priors to the evidence, or the scaled ones."""
    half, extra = np.full((1, 1), 0.5), np.ones(1)
    if calibrated:
        missing = 1 - evidence.n_informative / pathogens.n[:, None]
        half, extra = scaled_weight(pathogens.peers[:, None], missing) / 2, 1 / pathogens.peers
    covered, failed = (np.where(evidence.resisted, shape, half) for shape in RESISTED)
    covered += evidence.covered
    failed += evidence.failed
    withheld = (
        mostly_unknown(pathogens, evidence.untested * pathogens.n[:, None] + evidence.blind) & calibrated
    )
    return Posterior(pathogens, evidence, pathogens.n + extra, covered, failed, withheld)


def variance_of_beta(a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
    return np.asarray(a * b / (a + b) ** 2 / (a + b + 1))


def concentration(spread: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the concentration at which a mean has ``variance``, where one isolate's is ``spread``."""
    return np.clip(spread / np.maximum(variance, 1e-30) - 1, 0.01, 1e9)

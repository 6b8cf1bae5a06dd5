"""The posterior of `conjugate_model`: a Dirichlet and independent Betas, which simulate fast."""

from dataclasses import dataclass
from functools import cached_property

import jax
import numpy as np
from jax import Array

from amrjax.coverage.counts.counting import OutcomeCounts
from amrjax.coverage.counts.missing import prior_size
from amrjax.coverage.counts.pathogens import Pathogens
from amrjax.coverage.models import beta_prior
from amrjax.coverage.posterior.base import Mean, Posterior, mostly_unknown
from amrjax.coverage.simulate.blocks import Blocks
from amrjax.coverage.simulate.kernels import wisca_model


@dataclass(frozen=True, kw_only=True)
class BetaPosterior(Posterior):
    """Incidence is Dirichlet(``concentration``), and susceptibility Beta(``a``, ``b``)."""

    concentration: np.ndarray  # [pathogens]
    a: np.ndarray  # [pathogens, regimens]
    b: np.ndarray

    @cached_property
    def mean(self) -> Mean:
        pathogens, susceptibility = self.pathogens, self.a / (self.a + self.b)
        incidence = self.concentration / pathogens.per_stratum(self.concentration)[pathogens.stratum]
        return Mean(incidence, susceptibility, pathogens.per_stratum(incidence[:, None] * susceptibility))

    def sample(self, key: Array, stratum: int, draws: int) -> tuple[Array, Array]:
        rows, keys = slice(*self.pathogens.starts[stratum : stratum + 2]), jax.random.split(key)
        a, b = self.a[rows, :, None], self.b[rows, :, None]
        incidence = jax.random.dirichlet(keys[0], self.concentration[rows], (draws,)).T
        return incidence, jax.random.beta(keys[1], a, b, (*a.shape[:2], draws))

    def sampler(self) -> Blocks:
        # float32 is coarse near 1 and fine near 0, so above a half the uncovered share is simulated instead.
        complement = self.mean.coverage > 0.5
        swap, a, b = complement[self.pathogens.stratum], self.a.astype(np.float32), self.b.astype(np.float32)
        shapes = [np.where(swap, b, a), np.where(swap, a, b)]
        return Blocks(wisca_model, self.pathogens.starts, self.concentration, shapes, complement)


def prior_sizes(
    pathogens: Pathogens, outcomes: OutcomeCounts, calibrated: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the isolates that the priors add to each pathogen's incidence, and to each susceptibility."""
    if not calibrated:
        return np.ones(1), np.ones((1, 1))
    missing = 1 - outcomes.n_informative / pathogens.n[:, None]
    return 1 / pathogens.richness, prior_size(pathogens.richness[:, None], missing)


def conjugate_posterior(pathogens: Pathogens, outcomes: OutcomeCounts, calibrated: bool) -> BetaPosterior:
    """Add the counts to the published priors, or to the scaled ones."""
    alpha, size = prior_sizes(pathogens, outcomes, calibrated)
    a, b = beta_prior(outcomes.expected_resistant, size)
    a += outcomes.covered
    b += outcomes.failed
    unknown = outcomes.never_tested * pathogens.n[:, None] + outcomes.no_result
    withheld = mostly_unknown(pathogens, unknown) & calibrated
    return BetaPosterior(
        pathogens=pathogens, outcomes=outcomes, withheld=withheld, concentration=pathogens.n + alpha, a=a, b=b
    )


def variance_of_beta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a * b / (a + b) ** 2 / (a + b + 1)


def concentration_for(unit_variance: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the concentration at which a mean has ``variance``, given that of one isolate."""
    return np.clip(unit_variance / np.maximum(variance, 1e-30) - 1, 0.01, 1e9)

"""WISCA as generative NumPyro programs. They define what the fast posteriors in `posterior/` compute.

docs/wisca-methods.md gives the same models in symbols. `model_arguments` gives their data.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax import Array
from scipy.special import logit

EXPECTED_RESISTANCE_PRIOR = (1, 9999)
ORGANISM_SD = 2.5  # of the organisms' logit susceptibilities, around that of them all
MIX_SD_SCALE, LOGIT_SD_SCALE = 0.5, 1.0  # of the half-normal priors on how much strata differ
_LOGISTIC_AS_NORMAL = 0.346  # expit(x) is close to the normal distribution function at x * sqrt(0.346)


def coverage(incidence: Array, susceptibility: Array) -> Array:
    """Weight ``susceptibility[pathogens, ...]`` by ``incidence[pathogens, ...]``, draw by draw."""
    return (incidence * susceptibility).sum(axis=0)


def beta_prior(expected_resistant: Any, prior_size: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return Beta shapes: ``prior_size`` isolates at 50%, or nearly 0% where resistance is expected."""
    covered, failed = (
        np.where(expected_resistant, shape, prior_size / 2) for shape in EXPECTED_RESISTANCE_PRIOR
    )
    return covered, failed


def conjugate_model(
    isolates: np.ndarray,
    tested: np.ndarray,
    covered: np.ndarray,
    expected_resistant: np.ndarray,
    alpha: Any = 1.0,
    prior_size: Any = 1.0,
) -> None:
    """One stratum's pathogens, their susceptibility and the coverage (Bielicki et al., 2016).

    Parameters
    ----------
    isolates : array of shape (pathogens,)
    tested, covered, expected_resistant : arrays of shape (pathogens, regimens)
        Where results are missing, the default method's counts are effective ones, and need not be whole.
    alpha, prior_size : float or array
        The isolates that the priors add to each pathogen's incidence and susceptibility. The defaults are the
        published priors: uniform and Jeffreys. The calibrated method scales both down.

    Examples
    --------
    >>> import amrjax
    >>> data = amrjax.coverage.model_arguments(amrjax.example_isolates(), ["AMC", "CIP"])
    >>> list(numpyro.handlers.trace(numpyro.handlers.seed(conjugate_model, 0)).get_trace(**data))
    ['incidence', 'isolates', 'susceptibility', 'covered', 'coverage']
    """
    incidence = numpyro.sample("incidence", dist.Dirichlet(alpha + np.zeros(len(isolates))))
    numpyro.sample("isolates", dist.Multinomial(isolates.sum(), incidence), obs=isolates)

    prior = dist.Beta(*beta_prior(expected_resistant, prior_size))
    susceptibility = numpyro.sample("susceptibility", prior.to_event(2))
    results = dist.Binomial(tested, susceptibility, validate_args=False)
    numpyro.sample("covered", results.to_event(2), obs=covered)

    numpyro.deterministic("coverage", coverage(incidence[:, None], susceptibility))


def pooled_model(
    isolates: np.ndarray, tested: np.ndarray, covered: np.ndarray, expected_resistant: np.ndarray
) -> None:
    """Many strata that share a mix of organisms, and susceptibility to one regimen, as far as they are alike.

    Parameters
    ----------
    isolates, tested, covered : arrays of shape (strata, organisms)
    expected_resistant : array of shape (organisms,)
    """
    strata, organisms = isolates.shape
    mix_sd = numpyro.sample("mix_sd", dist.HalfNormal(MIX_SD_SCALE))
    shared_mix = numpyro.sample("shared_mix", dist.Dirichlet(np.full(organisms, 1 / organisms)))
    with numpyro.plate("strata", strata):
        incidence = numpyro.sample("incidence", dist.Dirichlet(shared_mix / mix_sd**2 + 1 / organisms))
        numpyro.sample("isolates", dist.Multinomial(isolates.sum(axis=1), incidence), obs=isolates)

    # Expected resistance, and organisms that no stratum tested, keep the priors of `conjugate_model`.
    pooled = (~expected_resistant & tested.any(axis=0))[None]
    centre = logit_centre((covered * pooled).sum(), (tested * pooled).sum())
    stratum_sd = numpyro.sample("stratum_sd", dist.HalfNormal(LOGIT_SD_SCALE))
    pathogen_sd = numpyro.sample("pathogen_sd", dist.HalfNormal(LOGIT_SD_SCALE))
    organism = numpyro.sample("organism", dist.Normal(centre, ORGANISM_SD).expand((1, organisms)).to_event())
    stratum = numpyro.sample("stratum", dist.Normal().expand((strata, 1)).to_event())
    pathogen = numpyro.sample("pathogen", dist.Normal().expand((strata, organisms)).to_event())
    alone = numpyro.sample("alone", dist.Beta(*beta_prior(expected_resistant[None], 1.0)).to_event())
    logits = organism + stratum_sd * stratum + pathogen_sd * pathogen
    susceptibility = numpyro.deterministic("susceptibility", jnp.where(pooled, jax.nn.sigmoid(logits), alone))
    results = dist.Binomial(tested * pooled, susceptibility, validate_args=False)
    numpyro.sample("covered", results.to_event(), obs=covered * pooled)

    numpyro.deterministic("coverage", coverage(incidence.T, susceptibility.T))


def logit_centre(covered: float, tested: float) -> float:
    """Return the centre of the organisms' logits that makes the prior's mean rate the overall one."""
    overall = (covered + 0.5) / (tested + 1)
    return logit(overall) * np.sqrt(1 + _LOGISTIC_AS_NORMAL * ORGANISM_SD**2)

"""WISCA as a NumPyro program."""

import jax.numpy as jnp
import numpyro
from jax import Array
from jax.typing import ArrayLike

from amrjax.coverage.distributions import FastBeta, FastGamma


def wisca_model(isolates: ArrayLike, covered: ArrayLike, failed: ArrayLike, simulations: int = 1) -> Array:
    """Simulate one stratum's coverage (Bielicki et al., 2016).

    The arguments are posterior shapes, prior included, so both methods run this same program. Incidence
    is Dirichlet, written as normalised Gamma weights: the ``total`` and ``weighted`` sums of separate
    blocks of pathogens then add up to those of the whole stratum.

    Parameters
    ----------
    isolates : array of shape (pathogens,)
        Dirichlet shapes of incidence.
    covered, failed : arrays of shape (pathogens, regimens)
        Beta shapes of susceptibility.
    simulations : int
        Draws per call, along the last axis of every site.

    Returns
    -------
    array of shape (regimens, simulations)
        The site ``coverage``.

    Examples
    --------
    >>> import jax, numpy as np
    >>> from numpyro.infer import Predictive
    >>> shapes = np.array([61.0, 41.0]), np.array([[54.5], [28.5]]), np.array([[6.5], [12.5]])
    >>> draws = Predictive(wisca_model, num_samples=4000)(jax.random.key(0), *shapes)
    >>> round(float(draws["coverage"].mean()), 2)
    0.81
    """
    isolates, covered, failed = (jnp.asarray(x, float) for x in (isolates, covered, failed))
    pathogens, regimens = covered.shape
    with numpyro.plate("draws", simulations, dim=-1), numpyro.plate("pathogens", pathogens, dim=-3):
        weight = numpyro.sample("weight", FastGamma(isolates[:, None, None]))
        with numpyro.plate("regimens", regimens, dim=-2):
            theta = numpyro.sample("susceptibility", FastBeta(covered[..., None], failed[..., None]))
    # Python's sum fuses with the sampler; XLA's reduction is several times slower on CPU.
    total = numpyro.deterministic("total", sum(weight))
    weighted = numpyro.deterministic("weighted", sum(w * t for w, t in zip(weight, theta, strict=True)))
    numpyro.deterministic("incidence", weight / total[None])
    return numpyro.deterministic("coverage", weighted / total)

"""The MDR mixture as a NumPyro program."""

import jax.numpy as jnp
import numpyro
from jax import Array

from amrjax.mixture.cells import Cells
from amrjax.mixture.coordinates import InSds
from amrjax.mixture.distributions import CensoredMixture, ClassWeights, upper_shares
from amrjax.mixture.priors import Priors, default_priors, paper_priors


def mdr_model(cells: Cells, priors: Priors) -> None:
    """The latent class mixture of Zhang, Wang and O'Connor (2021), for two drugs.

    The paper samples each isolate's latent MICs. Here they are integrated out, like the classes.

    Examples
    --------
    >>> import amrjax, jax
    >>> from amrjax.mixture import model_arguments
    >>> cells, priors = model_arguments(amrjax.example_mics(), ["AMP", "CHL"])
    >>> sites = numpyro.infer.Predictive(mdr_model, num_samples=10)(jax.random.key(0), cells, priors)
    >>> sites["mu"].shape
    (10, 2, 2)
    """
    with numpyro.plate("drugs", 2):
        sigma = numpyro.sample("sigma", priors.sigma)
        mu = numpyro.sample("mu", InSds(priors.mu, cells.reference, sigma))
    rho = numpyro.sample("rho", priors.rho)
    weights = numpyro.sample("weights", ClassWeights(priors.p))
    numpyro.sample("counts", CensoredMixture(weights, mu, sigma, rho, cells), obs=cells.counts)

    p = numpyro.deterministic("p", upper_shares(weights))
    delta = numpyro.deterministic("joint_upper", weights[3]) - p.prod()
    numpyro.deterministic("phi", delta / jnp.sqrt((p * (1 - p)).prod()))


# Built inside the compiled program, the priors cost a fit nothing, and take its precision.
def with_paper_priors(cells: Cells) -> None:
    mdr_model(cells, paper_priors())


def with_default_priors(cells: Cells, anchor: Array, own: Priors) -> None:
    mdr_model(cells, default_priors(anchor, own))

"""The MDR mixture as a NumPyro program."""

import jax.numpy as jnp
import numpy as np
import numpyro
from jax import Array

from amrjax.mixture.cells import Boxes, Cells
from amrjax.mixture.likelihood.bivariate import CensoredMixture
from amrjax.mixture.likelihood.multivariate import JointMixture
from amrjax.mixture.model.coordinates import in_cube_roots, in_sds
from amrjax.mixture.model.priors import (
    ClassWeights,
    LogLinear,
    Priors,
    default_priors,
    paper_priors,
    partial_correlations,
    root_of,
    upper_shares,
    weights_of,
)
from amrjax.mixture.structure import structure_of


def mdr_model(cells: Cells | Boxes, priors: Priors) -> None:
    """The latent class mixture of Zhang, Wang and O'Connor (2021), for their two drugs or for more.

    The paper samples each isolate's latent MICs. Here they are integrated out, like the classes. With more
    than two drugs, the sites ``rho``, ``phi`` and ``joint_upper`` have an axis of the pairs.

    Examples
    --------
    >>> import amrjax, jax
    >>> from amrjax.mixture import model_arguments
    >>> cells, priors = model_arguments(amrjax.example_mics(), ["AMP", "CHL"])
    >>> sites = numpyro.infer.Predictive(mdr_model, num_samples=10)(jax.random.key(0), cells, priors)
    >>> sites["mu"].shape
    (10, 2, 2)
    """
    drugs = cells.reference.shape[1]
    first, second = (0, 1) if drugs == 2 else np.triu_indices(drugs, 1)
    with numpyro.plate("drugs", drugs):
        sigma = numpyro.sample("sigma", priors.sigma)
        mu = numpyro.sample("mu", in_sds(priors.mu, cells.reference, sigma))
    if isinstance(cells, Cells):
        rho = numpyro.sample("rho", priors.rho)
        weights = numpyro.sample("weights", ClassWeights(priors.p))
        numpyro.sample("counts", CensoredMixture(weights, mu, sigma, rho, cells), obs=cells.counts)
    else:
        root = root_of(numpyro.sample("partials", partial_correlations(priors.rho).to_event(1)), drugs)
        classes = in_cube_roots(LogLinear(priors.p, drugs), jnp.asarray(cells.counts, float).sum())
        weights = weights_of(numpyro.sample("log_odds", classes))
        scale = sigma[:, None] * root
        numpyro.sample("counts", JointMixture(weights, mu, scale @ scale.T, cells), obs=cells.counts)
        numpyro.deterministic("rho", (root @ root.T)[first, second])
        numpyro.deterministic("weights", weights)

    p, upper = numpyro.deterministic("p", upper_shares(weights)), structure_of(drugs).upper
    joint_upper = numpyro.deterministic("joint_upper", weights @ (1.0 * upper[:, first] * upper[:, second]))
    spread = jnp.sqrt(p * (1 - p))
    numpyro.deterministic("phi", (joint_upper - p[first] * p[second]) / (spread[first] * spread[second]))


# Built inside the compiled program, the priors cost a fit nothing, and take its precision.
def with_paper_priors(cells: Cells | Boxes) -> None:
    mdr_model(cells, paper_priors(cells.reference.shape[1]))


def with_default_priors(cells: Cells | Boxes, anchor: Array, custom: Priors) -> None:
    mdr_model(cells, default_priors(anchor, custom))

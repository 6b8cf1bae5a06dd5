"""The mixture's priors."""

from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
from numpyro.distributions import constraints

from amrjax.errors import InputError
from amrjax.mixture.cells import Cells, margin
from amrjax.mixture.distributions import Ordered, Separated
from amrjax.runtime import options


class Priors(NamedTuple):
    """NumPyro distributions for the mixture's parameters. One left as None takes its default.

    Those of ``mu``, ``sigma`` and ``p`` may have a batch axis of the two drugs.

    Examples
    --------
    >>> narrow = Priors(sigma=dist.LogNormal(-0.7, 0.2), mu=Ordered(dist.Normal(2.0, 6.0)))
    """

    mu: dist.Distribution = None  # of a drug's two means on the log2 scale, in rising order
    sigma: dist.Distribution = None
    rho: dist.Distribution = None
    p: dist.Distribution = None


_SUPPORTS = Priors(
    constraints.ordered_vector, constraints.positive, constraints.interval(-1, 1), constraints.unit_interval
)


def check_priors(priors: str | Priors) -> str | Priors:
    """Return ``priors`` if it names a set of priors, or is a valid one."""
    if not isinstance(priors, Priors):
        return options.choice("priors", priors, ("default", "paper"))
    for name, prior, support in zip(Priors._fields, priors, _SUPPORTS, strict=True):
        if prior is not None and not (isinstance(prior, dist.Distribution) and prior.support == support):
            raise InputError(
                f"The prior of {name} must be a NumPyro distribution on {support}, not {prior!r}."
            )
        if prior is not None and prior.batch_shape not in ((), (2,) if name != "rho" else ()):
            raise InputError(f"The prior of {name} has the batch shape {prior.batch_shape}.")
    return priors


def choose_priors(priors: str | Priors, cells: Cells) -> Priors:
    """Return the paper's priors, the default ones, or the user's with defaults for the rest."""
    rho, p = dist.Uniform(-1.0, 1.0, validate_args=False), dist.Beta(0.5, 0.5, validate_args=False)
    if priors == "paper":
        return Priors(
            Ordered(dist.Normal(0.0, 100.0, validate_args=False)),
            dist.HalfCauchy(2.0, validate_args=False),
            rho,
            p,
        )
    # MICs differ a thousandfold between drugs, so the scale is taken from the lower decile of the readings.
    margins = (margin(cells, drug) for drug in range(2))
    low = np.array([levels[np.argmax(np.cumsum(counts) >= counts.sum() / 10)] for levels, counts in margins])
    mu = Separated(
        dist.Normal(low, 2.0, validate_args=False), dist.LogNormal(np.log(5), 0.4, validate_args=False)
    )
    default = Priors(mu, dist.LogNormal(np.log(0.7), 0.4, validate_args=False), rho, p)
    if isinstance(priors, str):
        return default
    return Priors(*(usual if own is None else own for own, usual in zip(priors, default, strict=True)))

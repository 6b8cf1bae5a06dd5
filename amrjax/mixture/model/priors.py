"""The mixture's priors."""

from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
from jax.typing import ArrayLike
from numpyro.distributions import constraints

from amrjax.errors import InputError
from amrjax.mixture.cells import CellCounts
from amrjax.mixture.model.distributions import Ordered, Separated


class Priors(NamedTuple):
    """NumPyro distributions for the mixture's parameters. One left as None takes its default.

    Those of ``mu``, ``sigma`` and ``p`` may have a batch axis of the drugs. With three drugs or more,
    that of ``rho`` is an LKJ prior, such as ``LKJCholesky(3, 2.0)``.

    Examples
    --------
    >>> narrow = Priors(sigma=dist.LogNormal(-0.7, 0.2), mu=Ordered(dist.Normal(2.0, 6.0)))
    """

    mu: dist.Distribution = None  # of a drug's two means on the log2 scale, in rising order
    sigma: dist.Distribution = None
    rho: dist.Distribution = None
    p: dist.Distribution = None


_SUPPORTS = {
    "mu": (constraints.ordered_vector, "ordered pairs, such as Ordered(Normal(2, 6))"),
    "sigma": (constraints.positive, "positive numbers"),
    "rho": (constraints.interval(-1, 1), "-1 to 1"),
    "p": (constraints.unit_interval, "0 to 1"),
}


def check_priors(priors: object, drugs: int) -> None:
    """Refuse a user's ``priors`` unless they suit so many ``drugs``."""
    if not isinstance(priors, Priors):
        raise InputError(f"priors must be 'default', 'paper' or a Priors, not {priors!r}.")
    for name, prior in priors._asdict().items():
        if prior is None:
            continue
        support, described = _SUPPORTS[name]
        suits = isinstance(prior, dist.Distribution) and prior.support == support
        event = (2,) if name == "mu" else ()
        shapes: list[tuple] = [()] if name == "rho" else [event, (drugs, *event)]
        if name == "rho" and drugs > 2:
            suits, described = isinstance(prior, dist.LKJCholesky), f"correlations: LKJCholesky({drugs}, eta)"
            shapes = [(drugs, drugs)]
        subject = f"prior of {name}"
        if not suits:
            raise InputError(f"The {subject} must be a NumPyro distribution on {described}, not {prior!r}.")
        if prior.shape() not in shapes:
            raise InputError(f"With {drugs} drugs, the {subject} cannot have the shape {prior.shape()}.")


def paper_priors(drugs: int) -> Priors:
    """Return the priors of Zhang, Wang and O'Connor (2021). Their uniform rho becomes a uniform matrix."""
    rho = dist.Uniform(-1.0, 1.0) if drugs == 2 else dist.LKJCholesky(drugs, 1.0)
    return Priors(Ordered(dist.Normal(0.0, 100.0)), dist.HalfCauchy(2.0), rho, dist.Beta(0.5, 0.5))


def anchors(cells: CellCounts) -> np.ndarray:
    """Return each drug's lowest decile. MICs differ a thousandfold between drugs, so it places the prior."""
    margins = (cells.margin(drug) for drug in range(cells.drugs))
    return np.array([levels[np.argmax(np.cumsum(counts) >= counts.sum() / 10)] for levels, counts in margins])


def default_priors(anchor: ArrayLike, custom: Priors) -> Priors:
    """Return priors on the scale of real MICs, except where the user has ``custom`` ones."""
    mu = Separated(dist.Normal(anchor, 2.0), dist.LogNormal(np.log(5), 0.4))
    usual = paper_priors(np.size(anchor))._replace(mu=mu, sigma=dist.LogNormal(np.log(0.7), 0.4))
    return usual._replace(**{name: prior for name, prior in custom._asdict().items() if prior is not None})

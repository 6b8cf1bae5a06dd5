"""The rows of a fit's summary: their names, their draws, and which of them are reported."""

import numpy as np
import pandas as pd

from amrjax.mixture.cells import latent_classes
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.multidrug import independent_weights, multidrug_share
from amrjax.mixture.status import Support

OF_PAIR, OF_DRUG = ("rho", "phi", "joint_upper"), ("p", "sigma", "mu_lower", "mu_upper")
OF_ALL = ("mdr", "mdr_excess")
Sites = dict[str, np.ndarray]
_WIDEST_MEAN = 0.5  # posterior sd, in dilutions


def patterns_of(drugs: tuple[str, ...]) -> list[str]:
    """Name each latent class by its drugs that are in the upper component."""
    return [",".join(np.array(drugs)[upper]) or "none" for upper in latent_classes(len(drugs))]


def pattern_names(drugs: tuple[str, ...]) -> list[str]:
    return [f"pattern[{name}]" for name in patterns_of(drugs)]


def row_names(data: DrugSet) -> list[str]:
    return [
        *OF_ALL * data.joint,
        *(data.name(name, pair) for name in OF_PAIR for pair in data.pairs),
        *(f"{name}[{drug}]" for name in OF_DRUG for drug in data.drugs),
        *pattern_names(data.drugs) * data.joint,
    ]


def with_multidrug(sites: Sites, data: DrugSet) -> Sites:
    """Add what depends on the drugs' classes, which the model does not know."""
    if not data.joint:
        return sites
    mdr, by_chance = (
        multidrug_share(w, data.classes) for w in (sites["weights"], independent_weights(sites["p"]))
    )
    shown = {name: draws for name, draws in sites.items() if name not in ("partials", "log_odds")}
    return shown | {"mdr": mdr, "mdr_excess": mdr - by_chance}


def rows_of(sites: Sites, data: DrugSet) -> Sites:
    """Return the draws of each row, as ``[chains, draws]``."""
    sites = sites | {"mu_lower": sites["mu"][..., 0], "mu_upper": sites["mu"][..., 1]}
    names = (*OF_ALL * data.joint, *OF_PAIR, *OF_DRUG, *("weights",) * data.joint)
    draws = np.concatenate([np.atleast_3d(sites[name]) for name in names], axis=-1)
    return dict(zip(row_names(data), np.moveaxis(draws, -1, 0), strict=True))


def of_pair(sites: Sites, data: DrugSet, place: int) -> Sites:
    """Return the parameters of one pair's margin, which is the model of two drugs."""
    pair = list(data.pairs[place])
    own = latent_classes(len(data.drugs))[:, pair] @ [2, 1]
    return {
        "weights": sites["weights"] @ (own[:, None] == np.arange(4)),
        "mu": sites["mu"][:, :, pair],
        "sigma": sites["sigma"][..., pair],
        "rho": np.atleast_3d(sites["rho"])[..., place],
    }


def reported(support: Support, summary: pd.DataFrame, data: DrugSet) -> np.ndarray:
    """Return which rows the data support. A drug's own rows need its two components."""
    rho, phi, split = (
        np.array([not why for why in each]) for each in (support.no_rho, support.no_phi, support.no_component)
    )
    member = np.array([[d in pair for pair in data.pairs] for d in range(len(data.drugs))])
    p = split & (member @ (rho | phi))
    # Beyond the panel, only the prior bounds a mean.
    means = np.tile(p, 2) & (
        summary["sd"].to_numpy()[[name.startswith("mu_") for name in summary.index]] < _WIDEST_MEAN
    )
    mdr, patterns = [not support.no_mdr] * len(OF_ALL), [not support.no_patterns] * 2 ** len(data.drugs)
    return np.array(
        [*mdr * data.joint, *rho, *phi, *phi, *p, *p & (member @ rho), *means, *patterns * data.joint]
    )

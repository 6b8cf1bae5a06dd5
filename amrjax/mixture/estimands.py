"""What a fit estimates: the rows of its summary, their draws, and which of them are reported."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from amrjax.mixture.cells import latent_classes
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.multidrug import independent_weights, multidrug_share
from amrjax.mixture.status import Sites, Support


class Estimand(NamedTuple):
    of: str  # it has a row for each pair, drug or pattern, or one for all the drugs of a joint fit
    needs: str  # what the data must support: see `reported`
    widest_sd: float | None = None  # beyond the panel, only the prior bounds a mean


ESTIMANDS = {
    "mdr": Estimand(of="all", needs="mdr"),
    "mdr_excess": Estimand(of="all", needs="mdr"),
    "rho": Estimand(of="pair", needs="rho"),
    "phi": Estimand(of="pair", needs="phi"),
    "joint_upper": Estimand(of="pair", needs="phi"),
    "p": Estimand(of="drug", needs="components"),
    "sigma": Estimand(of="drug", needs="spread"),
    "mu_lower": Estimand(of="drug", needs="components", widest_sd=0.5),
    "mu_upper": Estimand(of="drug", needs="components", widest_sd=0.5),
    "pattern": Estimand(of="pattern", needs="patterns"),
}
OF_ALL = tuple(name for name, estimand in ESTIMANDS.items() if estimand.of == "all")
OF_PAIR = tuple(name for name, estimand in ESTIMANDS.items() if estimand.of == "pair")


def patterns_of(drugs: tuple[str, ...]) -> list[str]:
    """Name each latent class by its drugs that are in the upper component."""
    return [",".join(np.array(drugs)[upper]) or "none" for upper in latent_classes(len(drugs))]


def summary_rows(data: DrugSet) -> dict[str, tuple[str, int]]:
    """Return each row's estimand, and the index of its pair, drug or pattern."""
    suffixes = {
        "all": [""] if data.joint else [],
        "pair": [data.name("", pair) for pair in data.pairs],
        "drug": [f"[{drug}]" for drug in data.drugs],
        "pattern": [f"[{pattern}]" for pattern in patterns_of(data.drugs)] if data.joint else [],
    }
    return {
        name + suffix: (name, index)
        for name, estimand in ESTIMANDS.items()
        for index, suffix in enumerate(suffixes[estimand.of])
    }


def row_draws(sites: Sites, data: DrugSet) -> Sites:
    """Return the draws of each row, as ``[chains, draws]``."""
    mu = sites["mu"]
    sites = sites | {"mu_lower": mu[..., 0], "mu_upper": mu[..., 1], "pattern": sites["weights"]}
    return {row: np.atleast_3d(sites[name])[..., index] for row, (name, index) in summary_rows(data).items()}


def reported(support: Support, summary: pd.DataFrame, data: DrugSet) -> np.ndarray:
    """Return which rows the data support. A drug's rows need its two components, and a pair to report."""
    rho, phi = (np.array([not causes for causes in by_pair]) for by_pair in (support.no_rho, support.no_phi))
    in_pair = np.array([[d in pair for pair in data.pairs] for d in range(len(data.drugs))])
    components = np.array([not causes for causes in support.no_component]) & (in_pair @ (rho | phi))
    supported = {
        "mdr": np.array([not support.no_mdr]),
        "rho": rho,
        "phi": phi,
        "components": components,
        "spread": components & (in_pair @ rho),
        "patterns": np.full(2 ** len(data.drugs), not support.no_patterns),
    }
    shown, sd = [], summary["sd"]
    for row, (name, index) in summary_rows(data).items():
        _, needs, widest_sd = ESTIMANDS[name]
        shown.append(supported[needs][index] and (widest_sd is None or sd[row] < widest_sd))
    return np.array(shown)


def with_multidrug(sites: Sites, data: DrugSet) -> Sites:
    """Add what depends on the drugs' classes, which the model does not know."""
    if not data.joint:
        return sites
    mdr = multidrug_share(sites["weights"], data.drug_classes)
    by_chance = multidrug_share(independent_weights(sites["p"]), data.drug_classes)
    shown = {name: draws for name, draws in sites.items() if name not in ("partials", "log_odds")}
    return shown | {"mdr": mdr, "mdr_excess": mdr - by_chance}


def pair_sites(sites: Sites, data: DrugSet, pair: tuple[int, int]) -> Sites:
    """Return the parameters of one pair's margin, which is the model of two drugs."""
    pair_class = latent_classes(len(data.drugs))[:, pair] @ [2, 1]
    return {
        "weights": sites["weights"] @ (pair_class[:, None] == np.arange(4)),
        "mu": sites["mu"][:, :, pair],
        "sigma": sites["sigma"][..., pair],
        "rho": np.atleast_3d(sites["rho"])[..., data.pairs.index(pair)],
    }

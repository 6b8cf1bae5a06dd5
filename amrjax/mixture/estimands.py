"""What a fit estimates: one table, from which the rows of every summary and screen are made."""

from collections.abc import Callable
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from amrjax.mixture.multidrug import independent_weights
from amrjax.mixture.structure import Structure, structure_of

Sites = dict[str, Any]  # NumPy's or JAX's draws, as [chains, draws, ...]


class Estimand(NamedTuple):
    of: str  # it has a row for each pair, drug or pattern, or one for all the drugs of a joint fit
    needs: str  # what the data must support: see `Support.allows`
    draws: Callable[[Sites], Any]
    widest_sd: float | None = None  # beyond the panel, only the prior bounds a mean


ESTIMANDS = {
    "mdr": Estimand("all", "mdr", itemgetter("mdr")),
    "mdr_excess": Estimand("all", "mdr", itemgetter("mdr_excess")),
    "rho": Estimand("pair", "rho", itemgetter("rho")),
    "phi": Estimand("pair", "phi", itemgetter("phi")),
    "joint_upper": Estimand("pair", "phi", itemgetter("joint_upper")),
    "p": Estimand("drug", "components", itemgetter("p")),
    "sigma": Estimand("drug", "spread", itemgetter("sigma")),
    "mu_lower": Estimand("drug", "components", lambda sites: sites["mu"][..., 0], widest_sd=0.5),
    "mu_upper": Estimand("drug", "components", lambda sites: sites["mu"][..., -1], widest_sd=0.5),
    "pattern": Estimand("pattern", "patterns", itemgetter("weights")),
}
OF_ALL = tuple(name for name, estimand in ESTIMANDS.items() if estimand.of == "all")
OF_PAIR = tuple(name for name, estimand in ESTIMANDS.items() if estimand.of == "pair")


def headlines(structure: Structure) -> tuple[str, ...]:
    """Return what a screen's table leads with, and what its changes are of."""
    return OF_ALL if structure.joint else OF_PAIR


def _subjects(structure: Structure) -> dict[str, list[tuple[int, ...] | None]]:
    """Return the drugs that name each row of each kind of estimand. The only one of its kind needs none."""
    drugs: list[tuple[int, ...] | None] = [(drug,) for drug in range(structure.drugs)]
    if not structure.joint:
        return {"all": [], "pair": [None], "drug": drugs, "pattern": []}
    patterns = [tuple(np.flatnonzero(upper).tolist()) for upper in structure.upper]
    return {"all": [None], "pair": [*structure.pairs], "drug": drugs, "pattern": [*patterns]}


@cache
def summary_rows(structure: Structure) -> list[tuple[str, int]]:
    """Return each row's estimand, and the index of its pair, drug or pattern."""
    subjects = _subjects(structure)
    return [(name, i) for name, estimand in ESTIMANDS.items() for i in range(len(subjects[estimand.of]))]


@cache
def rows_of(structure: Structure, estimand: str) -> list[int]:
    """Return where an estimand's rows are in a summary."""
    return [row for row, (name, _) in enumerate(summary_rows(structure)) if name == estimand]


@cache
def subject_names(drugs: tuple[str, ...], kind: str) -> list[str]:
    """Name each pair, drug or pattern. A pattern's drugs are those in their upper components."""
    subjects = _subjects(structure_of(len(drugs)))[kind]
    return ["" if subject is None else ",".join(drugs[d] for d in subject) or "none" for subject in subjects]


@cache
def row_names(drugs: tuple[str, ...]) -> list[str]:
    """Return the index of a summary, such as ``rho`` and ``p[AMP]``."""
    rows = summary_rows(structure_of(len(drugs)))
    named = ((name, subject_names(drugs, ESTIMANDS[name].of)[index]) for name, index in rows)
    return [f"{name}[{subject}]" if subject else name for name, subject in named]


def row_draws(sites: Sites, structure: Structure) -> list[Any]:
    """Return the draws of each row, as ``[chains, draws]``."""
    shape = sites["p"].shape[:-1]
    return [ESTIMANDS[name].draws(sites).reshape(*shape, -1)[..., i] for name, i in summary_rows(structure)]


def with_multidrug(sites: Sites, structure: Structure, multidrug: Any) -> Sites:
    """Add what depends on which classes are ``multidrug`` resistant, which the model does not know."""
    if not structure.joint:
        return sites
    mdr, by_chance = sites["weights"] @ multidrug, independent_weights(sites["p"]) @ multidrug
    shown = {name: draws for name, draws in sites.items() if name not in ("partials", "log_odds")}
    return shown | {"mdr": mdr, "mdr_excess": mdr - by_chance}


def pair_sites(sites: Sites, structure: Structure, pair: tuple[int, int]) -> Sites:
    """Return the parameters of one pair's margin, which is the model of two drugs."""
    return {
        "weights": sites["weights"] @ structure.margin(pair),
        "mu": sites["mu"][..., np.array(pair), :],
        "sigma": sites["sigma"][..., np.array(pair)],
        "rho": sites["rho"].reshape(*sites["p"].shape[:-1], -1)[..., structure.pairs.index(pair)],
    }

"""What a fit estimates, and which of it the data support: judged from the readings, then from the draws."""

from dataclasses import dataclass
from functools import cache, reduce
from typing import NamedTuple

import numpy as np
import pandas as pd

from amrjax.mixture.cells import CellCounts, latent_classes
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.multidrug import FEWEST_CLASSES, independent_weights, multidrug_share
from amrjax.report.notes import Note, note

FEWEST_ISOLATES = 30
_FEWEST_IN_COMPONENT = 3
_SMALLEST_GAP = 2.0  # dilutions between components: a repeated test may differ by one
_SMALLEST_SEPARATION = 2.5  # the gap in sds: below 2, even equal components form a single hump
_CERTAINTY = 0.9
_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL = 10, 0.05
_WIDEST_RHO = 0.3  # posterior sd with two drugs, about half the prior's

Sites = dict[str, np.ndarray]  # draws, as [chains, draws, ...]
Causes = list[Note]


class Verdict(NamedTuple):
    """A fit's status, and why anything is withheld."""

    status: str
    reasons: tuple[Note, ...]


@dataclass(frozen=True)
class Support:
    """Why each thing is not estimated. There is no cause where all is well."""

    no_component: list[Causes]  # by drug
    no_rho: list[Causes]  # by pair
    no_phi: list[Causes]
    no_patterns: Causes
    no_mdr: Causes

    @property
    def status(self) -> str:
        if all(self.no_rho) and all(self.no_phi):
            return "not_identified"
        if all(self.no_phi) and not any(self.no_rho):
            return "rho_only"
        if any(self.no_phi) or self.no_mdr:
            return "partial"
        if all(self.no_rho):
            return "phi_only"
        return "partial" if any(self.no_rho) else "ok"

    @property
    def verdict(self) -> Verdict:
        reasons = []
        for name, by_pair in (("phi", self.no_phi), ("rho", self.no_rho), ("mdr", [self.no_mdr])):
            if causes := dict.fromkeys(cause for of_pair in by_pair for cause in of_pair):
                joined = reduce(lambda first, second: note("mdr_and", first=first, second=second), causes)
                term = f"mdr_no_{name}" if all(by_pair) else f"mdr_no_{name}_for_some"
                reasons.append(note(term, causes=joined))
        return Verdict(self.status, tuple(reasons))


@cache  # most rows of a large screen say this
def too_few(n: int, drugs: str | Note) -> Verdict:
    return Verdict("too_few", (note("mdr_too_few", n=n, drugs=drugs, needed=FEWEST_ISOLATES),))


def nothing_to_sample(data: DrugSet) -> Verdict | None:
    """Return the verdict, where no fit could estimate anything."""
    tested, counts = data.cells.tested, data.cells.counts
    together = (tested.T * counts) @ tested
    if (most := max(together[pair] for pair in data.pairs)) < FEWEST_ISOLATES:
        return too_few(most, note("mdr_any_two_drugs" if data.joint else "mdr_both_drugs"))
    if (fewest := together.diagonal().min()) < FEWEST_ISOLATES:
        return too_few(fewest, data.drugs[together.diagonal().argmin()])
    possible = find_support(data, None)
    return possible.verdict if possible.status == "not_identified" else None


def find_support(data: DrugSet, sites: Sites | None) -> Support:
    """Rule out what no fit could estimate, and then what the draws of ``sites`` show to be unfounded."""
    no_component = [_no_component(data, sites, d) for d in range(len(data.drugs))]
    no_rho, no_phi = [], []
    for index, (a, b) in enumerate(data.pairs):
        cells, drugs = data.cells.among((a, b)), f"{data.drugs[a]} and {data.drugs[b]}"
        few = _seldom_together(cells, drugs)
        no_phi.append(few or no_component[a] + no_component[b])
        no_rho.append(few or _no_spread(cells, 0, data.drugs[a]) + _no_spread(cells, 1, data.drugs[b]))
        if sites is not None and not no_rho[-1]:
            rho = sites["rho"].reshape(-1, len(data.pairs))[:, index]
            if rho.std() > _WIDEST_RHO * np.sqrt(3 / (len(data.drugs) + 1)):
                no_rho[-1] = [note("mdr_little_variation", drugs=drugs)]
    if not data.joint:
        return Support(no_component, no_rho, no_phi, [], [])
    no_patterns = [note("mdr_leave_out", drug=drug) for d, drug in enumerate(data.drugs) if no_component[d]]
    no_patterns += _seldom_together(data.cells.among(range(len(data.drugs))), note("mdr_every_drug"))
    no_mdr = no_patterns
    if (span := len(set(data.drug_classes))) < FEWEST_CLASSES:
        no_mdr = [note("mdr_few_classes", n=span, needed=FEWEST_CLASSES)]
    return Support(no_component, no_rho, no_phi, no_patterns, no_mdr)


def _seldom_together(cells: CellCounts, drugs: str | Note) -> Causes:
    return [note("mdr_seldom_together", n=cells.n, drugs=drugs)] if cells.n < FEWEST_ISOLATES else []


def _no_spread(cells: CellCounts, d: int, drug: str) -> Causes:
    on_panel = cells.counts @ np.isfinite(cells.bounds[:, d]).all(axis=1)
    if on_panel < max(_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL * cells.n):
        return [note("mdr_off_panel", n=on_panel, total=cells.n, drug=drug)]
    return [note("mdr_one_mic", drug=drug)] if len(cells.margin(d)[0]) == 1 else []


def _no_component(data: DrugSet, sites: Sites | None, d: int) -> Causes:
    splits = _may_split(data.cells, d) and (sites is None or _splits(data.cells, sites, d))
    return [] if splits else [note("mdr_one_component", drug=data.drugs[d])]


def _may_split(cells: CellCounts, d: int) -> bool:
    levels, counts = cells.margin(d)
    # A censored reading may lie any distance from the rest.
    wide = np.isinf(cells.bounds[cells.tested[:, d], d]).any() or levels[-1] - levels[0] >= _SMALLEST_GAP
    return wide and counts.sum() - counts.max() >= _FEWEST_IN_COMPONENT


def _splits(cells: CellCounts, sites: Sites, d: int) -> bool:
    gap, p = np.diff(sites["mu"])[..., d, 0], sites["p"][..., d]
    distinct = (gap >= _SMALLEST_GAP) & (gap >= _SMALLEST_SEPARATION * sites["sigma"][..., d])
    in_smaller = (cells.counts @ cells.tested[:, d]) * np.minimum(p, 1 - p)
    return np.mean(distinct & (in_smaller >= _FEWEST_IN_COMPONENT)) >= _CERTAINTY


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

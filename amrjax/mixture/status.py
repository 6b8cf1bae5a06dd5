"""What the data can support: judged from the readings before sampling, and from the posterior after."""

from dataclasses import dataclass

import numpy as np

from amrjax.mixture.cells import Counts
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.multidrug import FEWEST_CLASSES

FEWEST_ISOLATES = 30
_FEWEST_IN_COMPONENT = 3
_SMALLEST_GAP = 2.0  # dilutions between components: a repeated test may differ by one
_SMALLEST_SEPARATION = 2.5  # the gap in sds: below 2, even equal components form a single hump
_CERTAINTY = 0.9
_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL = 10, 0.05
_WIDEST_RHO = 0.3  # posterior sd with two drugs, about half the prior's

Why = list[str]


@dataclass(frozen=True)
class Support:
    """Why each thing is not estimated. There is no reason where all is well."""

    no_component: list[Why]  # by drug
    no_rho: list[Why]  # by pair
    no_phi: list[Why]
    no_patterns: Why
    no_mdr: Why

    @property
    def status(self) -> str:
        rho, phi = ([not why for why in each] for each in (self.no_rho, self.no_phi))
        if any(any(each) and not all(each) for each in (rho, phi)) or (all(phi) and self.no_mdr):
            return "partial"
        return ("not_identified", "phi_only", "rho_only", "ok")[2 * all(rho) + all(phi)]

    @property
    def reason(self) -> str:
        sentences = []
        for name, parts in (("phi", self.no_phi), ("rho", self.no_rho), ("mdr", [self.no_mdr])):
            if whys := dict.fromkeys(why for part in parts for why in part):
                sentences.append(f"No {name}{'' if all(parts) else ' for some pairs'}: {'; '.join(whys)}.")
        return " ".join(sentences)


def nothing_to_sample(data: DrugSet) -> tuple[str, str] | None:
    """Return the status and the reason, where no fit could estimate anything."""
    tested, counts = data.cells.tested, data.cells.counts
    together = (tested.T * counts) @ tested
    if (most := max(together[pair] for pair in data.pairs)) < FEWEST_ISOLATES:
        return "too_few", too_few(most, "any two of the" if data.joint else "both")
    if (fewest := together.diagonal().min()) < FEWEST_ISOLATES:
        return "too_few", too_few(fewest, data.drugs[together.diagonal().argmin()])
    possible = find_support(data, None)
    return (possible.status, possible.reason) if possible.status == "not_identified" else None


def too_few(n: int, which: str) -> str:
    return f"{n} isolates have {which} MICs, and {FEWEST_ISOLATES} are needed."


def find_support(data: DrugSet, sites: dict[str, np.ndarray] | None) -> Support:
    """Rule out what no fit could estimate, and then what the draws of ``sites`` show to be unfounded."""
    no_component = [
        []
        if _may_split(data.cells, d) and (sites is None or _splits(data.cells, sites, d))
        else [f"{drug} shows no distinct second component"]
        for d, drug in enumerate(data.drugs)
    ]
    no_rho, no_phi = [], []
    for place, pair in enumerate(data.pairs):
        cells, drugs = data.cells.among(pair), [data.drugs[d] for d in pair]
        few = _seldom_together(cells, " and ".join(drugs))
        no_phi.append(few or [why for d in pair for why in no_component[d]])
        no_rho.append(few or [why for d, drug in enumerate(drugs) for why in _no_spread(cells, d, drug)])
        if sites is not None and not no_rho[-1]:
            rho = sites["rho"].reshape(-1, len(data.pairs))[:, place]
            if rho.std() > _WIDEST_RHO * np.sqrt(3 / (len(data.drugs) + 1)):
                whose = f"{' and '.join(drugs)} " * data.joint
                no_rho[-1] = [f"the {whose}readings vary too little within components"]
    if not data.joint:
        return Support(no_component, no_rho, no_phi, [], [])
    no_patterns = [f"leave out {drug}" for drug, why in zip(data.drugs, no_component, strict=True) if why]
    no_patterns += _seldom_together(data.cells.among(range(len(data.drugs))), "every drug")
    span = len(set(data.classes))
    narrow = [f"the drugs span {span} of the {FEWEST_CLASSES} classes needed"] * (span < FEWEST_CLASSES)
    return Support(no_component, no_rho, no_phi, no_patterns, narrow or no_patterns)


def _seldom_together(cells: Counts, drugs: str) -> Why:
    n = cells.counts.sum()
    return [f"only {n} isolates have MICs of {drugs}"] * bool(n < FEWEST_ISOLATES)


def _no_spread(cells: Counts, d: int, drug: str) -> Why:
    n, on_panel = cells.counts.sum(), cells.counts @ np.isfinite(cells.bounds[:, d]).all(axis=1)
    if on_panel < max(_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL * n):
        return [f"only {on_panel:,.0f} of {n:,.0f} {drug} readings lie within the panel"]
    return [f"every {drug} reading is the same"] * (len(cells.margin(d)[0]) == 1)


def _may_split(cells: Counts, d: int) -> bool:
    levels, counts = cells.margin(d)
    # A censored reading may lie any distance from the rest.
    wide = np.isinf(cells.bounds[cells.tested[:, d], d]).any() or levels[-1] - levels[0] >= _SMALLEST_GAP
    return wide and counts.sum() - counts.max() >= _FEWEST_IN_COMPONENT


def _splits(cells: Counts, sites: dict[str, np.ndarray], d: int) -> bool:
    gap, p = np.diff(sites["mu"])[..., d, 0], sites["p"][..., d]
    distinct = (gap >= _SMALLEST_GAP) & (gap >= _SMALLEST_SEPARATION * sites["sigma"][..., d])
    return (
        distinct & ((cells.counts @ cells.tested[:, d]) * np.minimum(p, 1 - p) >= _FEWEST_IN_COMPONENT)
    ).mean() >= _CERTAINTY

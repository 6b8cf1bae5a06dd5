"""What a pair's data can support: judged from the readings before sampling, and from the posterior after."""

from dataclasses import dataclass, replace

import numpy as np

from amrjax.mixture.cells import Counts

FEWEST_ISOLATES = 30
_FEWEST_IN_COMPONENT = 3
_SMALLEST_GAP = 2.0  # dilutions between components: a repeated test may differ by one
_SMALLEST_SEPARATION = 2.5  # the gap in sds: below 2, even equal components form a single hump
_CERTAINTY = 0.9
_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL = 10, 0.05
_WIDEST_RHO = 0.3  # posterior sd, about half the prior's


@dataclass(frozen=True)
class Support:
    """Why rho is not estimated, and why each drug has no second component. Empty text where all is well."""

    no_rho: str
    no_component: tuple[str, ...]

    @property
    def rho(self) -> bool:
        return not self.no_rho

    @property
    def phi(self) -> bool:
        return not any(self.no_component)

    @property
    def status(self) -> str:
        return ("not_identified", "phi_only", "rho_only", "ok")[2 * self.rho + self.phi]

    @property
    def reason(self) -> str:
        parts = (("phi", "; ".join(filter(None, self.no_component))), ("rho", self.no_rho))
        return " ".join(f"No {name}: {why}." for name, why in parts if why)


def from_readings(cells: Counts, drugs: tuple[str, str]) -> Support:
    """Rule out what no fit could estimate."""
    no_rho, no_component, n = [], [], cells.counts.sum()
    for d, drug in enumerate(drugs):
        levels, counts = cells.margin(d)
        on_panel = cells.counts @ np.isfinite(cells.bounds[:, d]).all(axis=1)
        if on_panel < max(_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL * n):
            no_rho.append(f"only {on_panel:,.0f} of {n:,.0f} {drug} readings lie within the panel")
        elif len(levels) == 1:
            no_rho.append(f"every {drug} reading is the same")
        # A censored reading may lie any distance from the rest.
        seen = cells.bounds[:, d]
        wide = np.isinf(seen).any() or levels[-1] - levels[0] >= _SMALLEST_GAP
        apart = wide and n - counts.max() >= _FEWEST_IN_COMPONENT
        no_component.append("" if apart else _single(drug))
    return Support("; ".join(no_rho), tuple(no_component))


def from_posterior(cells: Counts, sites: dict[str, np.ndarray], drugs: tuple[str, str]) -> Support:
    """Rule out, further, what the draws show to be unfounded."""
    before, n = from_readings(cells, drugs), cells.counts.sum()
    gap, p = np.diff(sites["mu"])[..., 0], sites["p"]
    distinct = (gap >= _SMALLEST_GAP) & (gap >= _SMALLEST_SEPARATION * sites["sigma"])
    real = (distinct & (n * np.minimum(p, 1 - p) >= _FEWEST_IN_COMPONENT)).mean(axis=(0, 1)) >= _CERTAINTY
    no_component = tuple(before.no_component[d] or ("" if real[d] else _single(drugs[d])) for d in range(2))
    if before.rho and sites["rho"].std() > _WIDEST_RHO:
        return Support("the readings vary too little within components", no_component)
    return replace(before, no_component=no_component)


def too_few(n: int) -> str:
    return f"{n} isolates have both MICs, and {FEWEST_ISOLATES} are needed."


def _single(drug: str) -> str:
    return f"{drug} shows no distinct second component"

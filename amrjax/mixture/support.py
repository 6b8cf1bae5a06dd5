"""Which estimates the data support: judged from the readings, and then from the draws."""

from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np

from amrjax.mixture.cells import CellCounts, Margin
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import ESTIMANDS, Sites, rows_of, summary_rows
from amrjax.mixture.multidrug import FEWEST_CLASSES
from amrjax.mixture.structure import Structure
from amrjax.report.notes import Note, note

FEWEST_ISOLATES = 30
_FEWEST_IN_COMPONENT = 3
_SMALLEST_GAP = 2.0  # dilutions between components: a repeated test may differ by one
_SMALLEST_SEPARATION = 2.5  # the gap in sds: below 2, even equal components form a single hump
_CERTAINTY = 0.9
_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL = 10, 0.05
_WIDEST_RHO = 0.3  # posterior sd with two drugs, about half the prior's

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

    def allows(self, structure: Structure, sd: np.ndarray) -> np.ndarray:
        """Return which rows to report. A drug's rows need its two components, and a pair to report."""
        rho, phi = (np.array([not causes for causes in by_pair]) for by_pair in (self.no_rho, self.no_phi))
        components = np.array([not causes for causes in self.no_component]) & (
            structure.in_pair @ (rho | phi)
        )
        supported = {
            "mdr": np.array([not self.no_mdr]),
            "rho": rho,
            "phi": phi,
            "components": components,
            "spread": components & (structure.in_pair @ rho),
            "patterns": np.full(len(structure.classes), not self.no_patterns),
        }
        shown = []
        for row, (name, index) in enumerate(summary_rows(structure)):
            widest = ESTIMANDS[name].widest_sd
            shown.append(supported[ESTIMANDS[name].needs][index] and (widest is None or sd[row] < widest))
        return np.array(shown)


@cache  # most rows of a large screen say this
def too_few(n: int, drugs: str | Note) -> Verdict:
    return Verdict("too_few", (note("mdr_too_few", n=n, drugs=drugs, needed=FEWEST_ISOLATES),))


def nothing_to_sample(data: DrugSet) -> Verdict | None:
    """Return the verdict, where no fit could estimate anything."""
    if (most := max(cells.n for cells in data.pair_cells)) < FEWEST_ISOLATES:
        return too_few(most, note("mdr_any_two_drugs" if data.structure.joint else "mdr_both_drugs"))
    tested = data.cells.counts @ data.cells.tested
    if tested.min() < FEWEST_ISOLATES:
        return too_few(int(tested.min()), data.drugs[tested.argmin()])
    possible = find_support(data, None)
    return possible.verdict if possible.status == "not_identified" else None


class Evidence(NamedTuple):
    """What the draws say of a fit's support."""

    two_components: np.ndarray  # [drugs]: the share of the draws that have them
    sd: np.ndarray  # of each row of the summary


def two_components(sites: Sites, tested: Any) -> Any:
    """Return where draws give a drug two real components. ``tested`` counts each drug's isolates."""
    gap, p = sites["mu"][..., 1] - sites["mu"][..., 0], sites["p"]
    least = (_FEWEST_IN_COMPONENT / tested).reshape(*(1,) * (p.ndim - 1), -1)
    return (
        (gap >= _SMALLEST_GAP)
        & (gap >= _SMALLEST_SEPARATION * sites["sigma"])
        & (p >= least)
        & (1 - p >= least)
    )


def find_support(data: DrugSet, evidence: Evidence | None) -> Support:
    """Rule out what no fit could estimate, and then what the ``evidence`` shows to be unfounded."""
    structure, no_component, no_rho, no_phi = data.structure, [], [], []
    for d, (drug, margin) in enumerate(zip(data.drugs, data.cells.margins, strict=True)):
        splits = _may_split(margin) and (evidence is None or evidence.two_components[d] >= _CERTAINTY)
        no_component.append([] if splits else [note("mdr_one_component", drug=drug)])
    widest_rho = _WIDEST_RHO * (3 / (structure.drugs + 1)) ** 0.5
    for (a, b), cells, row in zip(structure.pairs, data.pair_cells, rows_of(structure, "rho"), strict=True):
        drugs = f"{data.drugs[a]} and {data.drugs[b]}"
        few = _seldom_together(cells, drugs)
        no_phi.append(few or no_component[a] + no_component[b])
        no_rho.append(few or _no_spread(cells, 0, data.drugs[a]) + _no_spread(cells, 1, data.drugs[b]))
        if evidence is not None and not no_rho[-1] and evidence.sd[row] > widest_rho:
            no_rho[-1] = [note("mdr_little_variation", drugs=drugs)]
    if not structure.joint:
        return Support(no_component, no_rho, no_phi, [], [])
    no_patterns = [note("mdr_leave_out", drug=drug) for d, drug in enumerate(data.drugs) if no_component[d]]
    no_patterns += _seldom_together(data.cells.among(range(structure.drugs)), note("mdr_every_drug"))
    no_mdr = no_patterns
    if (span := len(set(data.drug_classes))) < FEWEST_CLASSES:
        no_mdr = [note("mdr_few_classes", n=span, needed=FEWEST_CLASSES)]
    return Support(no_component, no_rho, no_phi, no_patterns, no_mdr)


def _seldom_together(cells: CellCounts, drugs: str | Note) -> Causes:
    return [note("mdr_seldom_together", n=cells.n, drugs=drugs)] if cells.n < FEWEST_ISOLATES else []


def _no_spread(cells: CellCounts, d: int, drug: str) -> Causes:
    margin = cells.margins[d]
    if margin.on_panel < max(_FEWEST_ON_PANEL, _SMALLEST_ON_PANEL * cells.n):
        return [note("mdr_off_panel", n=margin.on_panel, total=cells.n, drug=drug)]
    return [note("mdr_one_mic", drug=drug)] if len(margin.levels) == 1 else []


def _may_split(margin: Margin) -> bool:
    # A censored reading may lie any distance from the rest.
    wide = margin.on_panel < margin.n or margin.levels[-1] - margin.levels[0] >= _SMALLEST_GAP
    return wide and margin.n - margin.at_level.max() >= _FEWEST_IN_COMPONENT

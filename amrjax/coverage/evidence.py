"""What the isolates say of each pathogen's susceptibility to each regimen, before any prior."""

from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from amrjax.coverage.joint import scaled_weight
from amrjax.coverage.outcomes import COVERS, UNTESTED, Rules
from amrjax.coverage.slab import Regimen, Slab, any_covers
from amrjax.coverage.tally import Pathogens, Tally
from amrjax.coverage.totals import Totals
from amrjax.runtime.chunks import run_all


@dataclass(frozen=True)
class Evidence:
    """Arrays of ``[pathogens, regimens]``."""

    n_tested: np.ndarray  # isolates whose outcome is known
    n_covered: np.ndarray
    n_informative: np.ndarray  # those, and the ones with part of their results
    covered: np.ndarray  # the complete results that would tell as much
    failed: np.ndarray
    resisted: np.ndarray  # expected resistance to every agent
    untested: np.ndarray  # nothing is known
    unresolved: np.ndarray  # see `Totals`
    blind: np.ndarray
    selective: np.ndarray  # [..., 2]: an agent and the drug that decides its testing in the stratum, or -1

    @classmethod
    def of_counts(cls, tested: np.ndarray, covered: np.ndarray, resisted: np.ndarray) -> "Evidence":
        """Return the evidence of complete results."""
        nothing, unselected = np.zeros(tested.shape, np.float32), np.full((*tested.shape, 2), -1, np.int16)
        effective = covered.astype(float), (tested - covered).astype(float)
        untested = (tested == 0) & ~resisted
        return cls(
            tested,
            covered,
            tested.copy(),
            *effective,
            resisted,
            untested,
            nothing,
            nothing.copy(),
            unselected,
        )

    def at(self, pathogen: np.ndarray, regimen: np.ndarray) -> "Evidence":
        """Return the evidence of these pairs, along one axis."""
        return Evidence(*(values[pathogen, regimen] for values in vars(self).values()))

    def placed(self, places: np.ndarray, resisted: np.ndarray) -> "Evidence":
        """Return this evidence at ``places`` among more pathogens, of which only ``resisted`` is known."""
        tested, covered = np.zeros((2, *resisted.shape), np.int64)
        wider = Evidence.of_counts(tested, covered, resisted)
        self.write(wider, places)
        return wider

    def write(self, whole: "Evidence", where: Any) -> None:
        """Copy this evidence into part of a larger one."""
        for name, values in vars(self).items():
            getattr(whole, name)[where] = values


@dataclass(frozen=True)
class Changes:
    """By drug, how many results were inferred from surrogates, and overridden by expected resistance."""

    inferred: dict[str, int]
    overridden: dict[str, int]


def regimen_evidence(slab: Slab, regimen: Regimen) -> Evidence:
    """Return one regimen's evidence, without the axis of regimens."""
    tally, agents = slab.tally, [slab.agents[drug] for drug in regimen]
    outcomes, covers, known = slab.outcomes(regimen)
    evidence = Evidence.of_counts(tally.count(known), tally.count(covers), slab.resisted(regimen))
    evidence.selective[:] = slab.selective(regimen)[tally.pathogens.stratum]
    if not slab.rules.calibrated or known.all():
        return evidence
    explanations = slab.explanations(regimen, ~known)
    if len(regimen) == 1 and not explanations:
        return evidence

    tested = [(o != UNTESTED) & tally.per_isolate(~a.resisted) for o, a in zip(outcomes, agents, strict=True)]
    counts = [tally.count(each) for each in tested]
    # Agents that all failed, though never on the same isolate, do tell something.
    each_tested = np.all([(n > 0) | a.resisted for n, a in zip(counts, agents, strict=True)], axis=0)
    evidence.untested[each_tested] = False
    with_any = reduce(np.logical_or, tested)
    explained = reduce(np.logical_or, (live for _, live in explanations), np.zeros_like(evidence.resisted))
    which = ((tally.count(with_any & ~known) > 0) | explained) & ~evidence.untested & ~evidence.resisted
    totals = slab.totals(regimen, outcomes, explanations, partial(any_covers, len(regimen)), which)

    # Where no isolate has two agents' results, each agent's own estimate is sound, and the best is a floor.
    floor, apart = np.zeros(len(which)), which & ~explained & (tally.count(with_any) == sum(counts))
    for agent, outcome, n in zip(agents, outcomes, counts, strict=True):
        weight = scaled_weight(tally.pathogens.peers, 1 - n / tally.pathogens.n)
        own = (weight / 2 + tally.count(outcome == COVERS)) / (weight + n)
        floor = np.maximum(floor, own * (apart & ~agent.resisted))
    _match_moments(evidence, tally.pathogens, totals, floor, np.flatnonzero(which))
    return evidence


def _match_moments(
    evidence: Evidence, pathogens: Pathogens, totals: Totals, floor: np.ndarray, at: np.ndarray
) -> None:
    """Write the counts whose Beta has the mean and variance of the posterior over all completions."""
    isolates = totals.isolates[at]
    weight = scaled_weight(pathogens.peers[at], 1 - isolates / pathogens.n[at])
    mean = (weight / 2 + totals.mean[at, 0]) / (weight + isolates)
    size = diluted(weight + isolates, totals.variance[at], mean * (1 - mean))
    mean = np.maximum(mean, floor[at])
    evidence.covered[at], evidence.failed[at] = mean * size - weight / 2, (1 - mean) * size - weight / 2
    evidence.n_informative[at] = isolates
    evidence.unresolved[at], evidence.blind[at] = totals.unresolved[at], totals.blind[at]


def diluted(size: np.ndarray, variance: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return what is left of ``size`` when its total has ``variance``, and one isolate ``spread``."""
    return (size + 1) / (1 + variance / (size * spread)) - 1


def slab_evidence(slab: Slab, regimens: list[Regimen]) -> Evidence:
    parts = (vars(regimen_evidence(slab, regimen)).values() for regimen in regimens)
    return Evidence(*(np.stack(each, axis=1) for each in zip(*parts, strict=True)))


def gather_evidence(
    tally: Tally, regimens: list[Regimen], rules: Rules, progress: bool | None
) -> tuple[Evidence, Changes]:
    """Return the evidence of every stratum, counted a slab at a time and written in place."""
    shape = len(tally.pathogens.n), len(regimens)
    whole = Evidence.of_counts(np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.zeros(shape, bool))

    def count(bounds: tuple[int, int]) -> dict[str, tuple[int, int]]:
        slab = Slab(tally.slab(*bounds), regimens, rules)
        slab_evidence(slab, regimens).write(whole, slice(*tally.pathogens.starts[list(bounds)]))
        return {drug: (agent.inferred, agent.overridden) for drug, agent in slab.agents.items()}

    changed = run_all(count, tally.slab_bounds(), title="Counting", progress=progress)
    sums = ({d: n for d in changed[0] if (n := int(sum(each[d][i] for each in changed)))} for i in range(2))
    return whole, Changes(*sums)

"""From isolates to the Beta posterior of each pathogen's susceptibility to each regimen."""

from dataclasses import dataclass, fields
from functools import reduce
from typing import TypeVar

import numpy as np

from amrjax.coverage.joint import Score, Totals, expected_totals, scaled_weight
from amrjax.coverage.outcomes import COVERS, FAILS, UNTESTED, Agent, Rules, agent_outcomes
from amrjax.coverage.selective import find_selection
from amrjax.coverage.tally import Pathogens, Tally
from amrjax.runtime.chunks import run_all

Regimen = tuple[str, ...]
Arrays = TypeVar("Arrays")


@dataclass(frozen=True)
class Evidence:
    """Arrays are ``[pathogens, regimens]``, except where marked."""

    n_tested: np.ndarray  # isolates whose outcome is known
    n_covered: np.ndarray
    covered: np.ndarray  # the Beta's shapes
    failed: np.ndarray
    resisted: np.ndarray  # expected resistance to every agent
    untested: np.ndarray  # nothing is known, so the Beta is Jeffreys' prior
    unresolved: np.ndarray  # see `Totals`
    blind: np.ndarray
    selective: np.ndarray  # [strata, regimens, 2]: an agent and the drug that decides its testing, or -1


def beta_shapes(
    pathogens: Pathogens, covered: np.ndarray, tested: np.ndarray, resisted: np.ndarray, calibrated: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the conjugate posterior for ``covered`` of ``tested`` isolates of each pathogen."""
    half = scaled_weight(pathogens.peers, 1 - tested / pathogens.n) / 2 if calibrated else 0.5
    return np.where(resisted, 1, half) + covered, np.where(resisted, 9999, half) + (tested - covered)


def joined(parts: list[Arrays], join: object) -> Arrays:
    """Join dataclasses of arrays, field by field."""
    names = [field.name for field in fields(parts[0])]  # type: ignore[arg-type]
    return type(parts[0])(*(join([getattr(part, name) for part in parts]) for name in names))  # type: ignore[operator]


class Slab:
    """A run of strata, with the outcomes of the drugs that its regimens need."""

    def __init__(self, tally: Tally, drugs: set[str], rules: Rules) -> None:
        self.tally, self.rules = tally, rules
        self.agents = {drug: agent_outcomes(tally, drug, rules) for drug in drugs}
        self.selection = find_selection(tally, self.agents, rules)

    def selective(self, drugs: Regimen) -> np.ndarray:
        """Return ``[strata, 2]``: the agent most clearly tested on cue from another drug, and that drug."""
        place = np.array([list(self.tally.results).index(drug) for drug in drugs])
        triggers = np.stack([self.selection[drug].trigger for drug in drugs])
        z = np.stack([self.selection[drug].z for drug in drugs]) * ~np.isin(triggers, place)
        best = z.argmax(axis=0)
        found = np.stack([place[best], triggers[best, np.arange(len(best))]], axis=1)
        return np.where(z.any(axis=0)[:, None], found, -1).astype(np.int16)

    def reported(self, agents: list[Agent]) -> tuple[list[np.ndarray], np.ndarray]:
        """Return the outcomes that count, and the isolates that lack a result for an agent that matters."""
        gaps = [agent.outcome == UNTESTED for agent in agents]
        if self.rules.calibrated:
            resisted = np.all([agent.resisted for agent in agents], axis=0)
            matters = [self.tally.per_isolate(~agent.resisted | resisted) for agent in agents]
            gaps = [gap & where for gap, where in zip(gaps, matters, strict=True)]
        incomplete = reduce(np.logical_or, gaps)
        if self.rules.only_all_tested:
            return [agent.outcome * ~incomplete for agent in agents], incomplete
        return [agent.outcome for agent in agents], incomplete

    def totals(
        self, drugs: Regimen, score: Score, open_: np.ndarray, which: np.ndarray
    ) -> tuple[Totals, np.ndarray, np.ndarray]:
        """Estimate ``score`` for the pathogens in ``which`` whose ``open_`` isolates tell anything.

        Also return those pathogens, and those where results beyond the agents' explain what is missing.
        """
        tally, agents = self.tally, [self.agents[drug] for drug in drugs]
        variables = self.reported(agents)[0]
        live = [~agent.resisted for agent in agents]
        partial = reduce(np.logical_or, (v * tally.per_isolate(x) for v, x in zip(variables, live, strict=True)))
        needed = tally.count(open_ & partial.astype(bool)) > 0

        rule = reduce(np.maximum, (agent.rule for agent in agents))
        explanations = [(rule, open_ & (rule == FAILS))]
        trigger = self.selective(drugs)[tally.pathogens.stratum, 1]
        if self.rules.calibrated and trigger.max() >= 0:
            codes, trigger = list(tally.results.values()), tally.per_isolate(trigger)
            cue = np.full_like(rule, -1)
            for place in np.unique(trigger[trigger >= 0]):
                np.copyto(cue, codes[place], where=trigger == place)
            explanations.append((self.rules.outcome(cue), open_ & (cue >= 0)))
        explained = np.zeros_like(which)
        for variable, explains in explanations:
            if explains.any():
                variables = [*variables, variable]
                live.append(tally.count(explains) > 0)
                explained |= live[-1]
        which = which & (needed | explained)
        return expected_totals(tally, variables, np.stack(live, 1), len(agents), score, which), which, explained

    def evidence(self, regimen: Regimen) -> Evidence:
        """Return one regimen's evidence, without the axis of regimens."""
        tally, agents = self.tally, [self.agents[drug] for drug in regimen]
        outcomes, incomplete = self.reported(agents)
        covers = reduce(np.logical_or, (outcome == COVERS for outcome in outcomes))
        known = covers | ~incomplete
        n_covered, n_tested = tally.count(covers), tally.count(known)
        resisted = np.all([agent.resisted for agent in agents], axis=0)
        shapes = beta_shapes(tally.pathogens, n_covered, n_tested, resisted, self.rules.calibrated)
        untested = (n_tested == 0) & ~resisted
        unresolved = blind = np.zeros(len(resisted), np.float32)
        if self.rules.calibrated and not known.all():
            # Agents that all failed, though never on the same isolate, do tell something.
            seen = [(tally.count(o != UNTESTED) > 0) | a.resisted for o, a in zip(outcomes, agents, strict=True)]
            untested &= ~np.all(seen, axis=0)
            totals, which, explained = self.totals(
                regimen, lambda cells: cells[: len(regimen)].any(axis=0)[None], ~known, ~(untested | resisted)
            )
            if which.any():
                floor = self._best_agent(agents, outcomes) * ~explained
                _match_moments(shapes, tally.pathogens, totals, floor, which)
                unresolved, blind = totals.unresolved.astype(np.float32), totals.blind.astype(np.float32)
        return Evidence(
            n_tested, n_covered, *shapes, resisted, untested, unresolved, blind, self.selective(regimen)
        )

    def _best_agent(self, agents: list[Agent], outcomes: list[np.ndarray]) -> np.ndarray:
        """The best agent's own estimate where no two were tested on one isolate, and 0 elsewhere."""
        tally = self.tally
        tested = [(o != UNTESTED) & tally.per_isolate(~a.resisted) for o, a in zip(outcomes, agents, strict=True)]
        apart = tally.count(sum(each.view(np.int8) for each in tested) > 1) == 0  # type: ignore[arg-type]
        best = np.zeros(len(apart))
        for agent, outcome, own in zip(agents, outcomes, tested, strict=True):
            a, b = beta_shapes(tally.pathogens, tally.count(outcome == COVERS), tally.count(own), agent.resisted, True)
            best = np.maximum(best, a / (a + b))
        return best * apart


def _match_moments(
    shapes: tuple[np.ndarray, np.ndarray], pathogens: Pathogens, totals: Totals, floor: np.ndarray, which: np.ndarray
) -> None:
    """Overwrite ``shapes`` with the Beta that has the posterior's mean and variance over all completions."""
    isolates = totals.isolates[which]
    weight = scaled_weight(pathogens.peers[which], 1 - isolates / pathogens.n[which])
    size = weight + isolates
    mean = (weight / 2 + totals.mean[which, 0]) / size
    concentration = diluted(size, totals.variance[which], mean * (1 - mean))
    mean = np.maximum(mean, floor[which])
    shapes[0][which], shapes[1][which] = mean * concentration, (1 - mean) * concentration


def diluted(size: np.ndarray, variance: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return the concentration left of ``size`` when its total has ``variance``, and one isolate ``spread``."""
    return (size + 1) / (1 + variance / (size * spread)) - 1


def gather_evidence(
    tally: Tally, regimens: list[Regimen], rules: Rules, progress: bool | None
) -> tuple[Evidence, dict[str, int], dict[str, int]]:
    """Return the evidence, and by drug how many results were inferred and how many overridden."""
    drugs = dict.fromkeys(drug for regimen in regimens for drug in regimen)

    def count(bounds: tuple[int, int]) -> tuple[Evidence, list[tuple[int, int]]]:
        slab = Slab(tally.slab(*bounds), set(drugs), rules)
        evidence = joined([slab.evidence(regimen) for regimen in regimens], lambda x: np.stack(x, axis=1))
        return evidence, [(slab.agents[drug].inferred, slab.agents[drug].overridden) for drug in drugs]

    parts = run_all(count, tally.slab_bounds(), title="Counting", progress=progress)
    changed = np.sum([part[1] for part in parts], axis=0).T.tolist()
    inferred, overridden = ({d: n for d, n in zip(drugs, row, strict=True) if n} for row in changed)
    return joined([part[0] for part in parts], np.concatenate), inferred, overridden

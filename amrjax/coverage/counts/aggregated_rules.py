"""The clinical rules that counts allow: those of an organism alone, and of the markers in its name."""

import numpy as np
import pandas as pd

from amrjax.coverage.counts.assumed import only_failures_released, updated
from amrjax.coverage.counts.pathogens import Pathogens
from amrjax.coverage.counts.rule_tables import Regimen
from amrjax.coverage.counts.tallies import (
    Assumption,
    OutcomeCounts,
    Reliance,
    beta_of_total,
    calibrated_prior,
    prior_assumption,
    reliance_on,
)
from amrjax.isolates.names import markers_in_name
from amrjax.reference import expected_susceptibility, ineffective_source, inference_rules, resistance_source

_CERTAIN = 0.9999  # counts cannot be filled isolate by isolate, so a certain rule is the surest of priors


def _useless(spelling: str, organism: str, drug: str) -> Assumption | None:
    """Return why a drug fails whatever its result, expected resistance aside."""
    if ineffective_source(organism, drug):
        return Assumption("note_ineffective", drug)
    stated = markers_in_name(spelling, organism)
    rules = (rule for rule in inference_rules(organism, drug) if rule.overrides and "R" in rule.when)
    marker = next((rule.surrogate for rule in rules if stated.get(rule.surrogate)), None)
    return Assumption("note_overruled", drug, marker) if marker else None


def overrule(
    regimens: list[Regimen],
    pathogens: Pathogens,
    pathogen: np.ndarray,
    spelling: np.ndarray,
    regimen: np.ndarray,
    tested: np.ndarray,
    covered: np.ndarray,
) -> list[list[Reliance]]:
    """Correct the rows' ``tested`` and ``covered`` where they may give credit to a useless agent.

    A combination takes the counts of its other agents, if the table has those and they are lower.
    """
    reliance: list[list[Reliance]] = [[] for _ in regimens]
    keys = [spelling, pathogens.named(pathogen), regimen]
    kinds, index_of = pd.Series(pathogen).groupby(keys).indices, list(map(set, regimens))
    for (text, organism, index), rows in kinds.items():
        agents = [drug for drug in regimens[index] if not resistance_source(organism, drug)]
        useless = {drug: why for drug in agents if (why := _useless(text, organism, drug))}
        rest, by_marker = set(agents) - set(useless), any(why.surrogate for why in useless.values())
        if not useless or not (rest or by_marker):
            continue  # an organism that no agent treats is counted as expected to resist
        why, credit = next(iter(useless.values())), covered[rows].astype(float)
        if rest:
            others = (
                kinds.get((text, organism, index_of.index(rest)), rows[:0]) if rest in index_of else rows[:0]
            )
            others = others[tested[others] > 0]
            match = pd.Index(pathogen[others]).get_indexer(pathogen[rows])
            if not why.surrogate:
                doubted = np.bincount(pathogen[rows], credit * (match < 0))
                reliance[index] += reliance_on(
                    Assumption("note_counted_with", why.agent), doubted, doubted / 2
                )
            rows, others = rows[match >= 0], others[match[match >= 0]]
            credit = (covered[rows] - tested[rows] * covered[others] / tested[others]).clip(0)
            lower = credit > 0
            tested[rows[lower]], covered[rows[lower]] = tested[others[lower]], covered[others[lower]]
        else:
            covered[rows] = 0
        withdrawn = np.bincount(pathogen[rows], credit)
        reliance[index] += reliance_on(why, withdrawn, withdrawn)
    return reliance


def _prior_for(spelling: str, organism: str, agents: Regimen) -> tuple[float, Assumption] | None:
    """Return the chance that the best agent covers, from a marker in the name or from the species."""
    stated, chances = markers_in_name(spelling, organism), list[tuple[float, Assumption] | None]()
    for drug in agents:
        if resistance_source(organism, drug) or ineffective_source(organism, drug):
            continue
        rules = [rule for rule in inference_rules(organism, drug) if rule.surrogate in stated]
        if rule := next((rule for rule in rules if "SR"[stated[rule.surrogate]] in rule.when), None):
            sure = min(rule.probability, _CERTAIN)
            chances.append((1 - sure if rule.then == "R" else sure, prior_assumption(drug, rule.surrogate)))
        else:
            usual = expected_susceptibility(organism, drug)
            chances.append(None if usual is None else (usual, prior_assumption(drug, "")))
    best = max(filter(None, chances), default=None)
    if best is None or None not in chances or best[0] > 0.5:
        return best
    # A marker defeats one agent, and nothing is known of another: its isolates are not like the others.
    return (0.5, best[1]) if best[1].surrogate else None


def assume(
    counts: OutcomeCounts,
    pathogens: Pathogens,
    agents: Regimen,
    pathogen: np.ndarray,
    spelling: np.ndarray,
    isolates: np.ndarray,
    tested: np.ndarray,
    covered: np.ndarray,
) -> list[Reliance]:
    """Fill one regimen's ``counts`` where a rule gives a prior. The other arrays are by source."""
    kind, kinds = pd.factorize(pd.MultiIndex.from_arrays([spelling, pathogens.named(pathogen)]))
    priors = [_prior_for(text, organism, agents) for text, organism in kinds]
    blanks = (isolates - tested) * np.array([prior is not None for prior in priors])[kind]
    probability = np.array([prior[0] if prior else 0.5 for prior in priors])[kind]
    chance = updated(
        probability, tested, covered, only_failures_released(probability, tested, covered, blanks)
    )

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(pathogen, values, len(pathogens.n))

    rows = np.flatnonzero(summed(blanks))
    n, total = counts.n_tested + summed(blanks), counts.n_covered + summed(blanks * chance.mean)
    variance = summed(blanks * chance.mean * (1 - chance.mean) + blanks**2 * chance.variance)
    prior = calibrated_prior(pathogens, n[rows], rows)
    counts.set_beta(rows, *beta_of_total(n[rows], total[rows], variance[rows], prior), prior)
    counts.n_informative[rows], counts.n_assumed[rows], counts.never_tested[rows] = (
        n[rows],
        summed(blanks)[rows],
        False,
    )
    reliance = []
    for assumption in sorted({prior[1] for prior in priors if prior}):
        its = np.array([prior is not None and prior[1] == assumption for prior in priors])[kind]
        reliance += reliance_on(assumption, summed(blanks * its), summed(blanks * its * chance.owed))
    return reliance

"""What counting gives for each pathogen and regimen, before any prior."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from amrjax.coverage.counts.contingency import prior_size
from amrjax.coverage.counts.missing import effective_sample_size
from amrjax.coverage.counts.pathogens import Pathogens


class OutcomeCounts(NamedTuple):
    """Arrays of ``[pathogens, regimens]``, or of ``[pathogens]`` for one regimen."""

    n_tested: np.ndarray  # isolates whose outcome is known
    n_covered: np.ndarray
    n_inferred: np.ndarray  # of the tested, those known only by a certain rule
    n_assumed: np.ndarray  # of the others, those left to a rule's prior or to expected resistance
    n_informative: np.ndarray  # the tested, and the ones with part of their results
    covered: np.ndarray  # effective counts: the complete results that would tell as much
    failed: np.ndarray
    expected_resistant: np.ndarray  # to every agent
    never_tested: np.ndarray
    undetermined: np.ndarray  # see `Imputed`
    no_result: np.ndarray
    cascade: np.ndarray  # [..., 2]: an agent and the drug that decides its testing in the stratum, or -1

    def write(self, index: Any, part: "OutcomeCounts") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[index] = values

    def take(self, index: Any) -> "OutcomeCounts":
        return OutcomeCounts(*(values[index] for values in self))

    def widened(self, index: np.ndarray, expected_resistant: np.ndarray) -> "OutcomeCounts":
        """Return these counts at ``index`` among more pathogens, which have no isolates."""
        wider = no_results(expected_resistant)
        wider.write(index, self)
        return wider

    def set_beta(self, rows: Any, mean: np.ndarray, size: np.ndarray, prior: np.ndarray) -> None:
        """Set the effective counts that, with a ``prior`` of so many isolates, give a Beta of this size."""
        self.covered[rows], self.failed[rows] = mean * size - prior / 2, (1 - mean) * size - prior / 2


def complete_results(
    tested: np.ndarray, covered: np.ndarray, expected_resistant: np.ndarray
) -> OutcomeCounts:
    """Return the counts of isolates that each have a known outcome, or no result at all."""
    return OutcomeCounts(
        n_tested=tested,
        n_covered=covered,
        n_inferred=np.zeros(tested.shape, tested.dtype),
        n_assumed=np.zeros(tested.shape, tested.dtype),
        n_informative=tested.copy(),
        covered=covered.astype(float),
        failed=(tested - covered).astype(float),
        expected_resistant=expected_resistant,
        never_tested=(tested == 0) & ~expected_resistant,
        undetermined=np.zeros(tested.shape, np.float32),
        no_result=np.zeros(tested.shape, np.float32),
        cascade=np.full((*tested.shape, 2), -1, np.int16),
    )


def no_results(expected_resistant: np.ndarray) -> OutcomeCounts:
    tested, covered = np.zeros((2, *expected_resistant.shape), np.int64)
    return complete_results(tested, covered, expected_resistant)


def unwritten(pathogens: int, regimens: int) -> OutcomeCounts:
    """Return room for counts. A regimen's are adjacent in memory, which makes work on them much faster."""
    like = complete_results(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, bool))
    return OutcomeCounts(
        *(np.empty((regimens, pathogens, *x.shape[1:]), x.dtype).swapaxes(0, 1) for x in like)
    )


def beta_of_total(
    n: np.ndarray, total: np.ndarray, variance: np.ndarray, prior: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and size of the Beta that matches the posterior over every possible ``total``."""
    mean = (prior / 2 + total) / (prior + n)
    return mean, effective_sample_size(prior + n, variance, mean * (1 - mean))


def calibrated_prior(pathogens: Pathogens, informative: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
    """Return the prior's size for some pathogens, which have so many ``informative`` isolates."""
    return prior_size(pathogens.richness[rows], 1 - informative / pathogens.n[rows])


class Assumption(NamedTuple):
    """What a part of an estimate rests on."""

    term: str  # of its note
    agent: str
    surrogate: str = ""


class Reliance(NamedTuple):
    """What some pathogens owe to one assumption."""

    assumption: Assumption
    pathogen: np.ndarray
    isolates: np.ndarray  # those whose outcome it decides
    owed: np.ndarray  # how many more, or fewer, count as covered for it


def reliance_on(assumption: Assumption, isolates: np.ndarray, owed: np.ndarray) -> list[Reliance]:
    """Return a list with the reliance of ``isolates[pathogens]``, unless there are none."""
    pathogen = (isolates != 0).nonzero()[0]
    return [Reliance(assumption, pathogen, isolates[pathogen], owed[pathogen])] if len(pathogen) else []


def gathered(parts: list[Reliance]) -> list[Reliance]:
    """Join the parts of each assumption, which are of different pathogens."""
    by_assumption = defaultdict(list)
    for assumption, *arrays in parts:
        by_assumption[assumption].append(arrays)
    return [
        Reliance(assumption, *map(np.concatenate, zip(*by_assumption[assumption], strict=True)))
        for assumption in sorted(by_assumption)
    ]


def prior_assumption(agent: str, surrogate: str) -> Assumption:
    return Assumption("note_assumed_from" if surrogate else "note_assumed_usual", agent, surrogate)


class Tally(NamedTuple):
    """One regimen's counts."""

    counts: OutcomeCounts
    reliance: list[Reliance]
    by_isolate: np.ndarray | None = (
        None  # of those asked for: the chance of being covered, NaN if not imputed
    )

"""Two regimens compared on the same isolates.

A pathogen's isolates are Dirichlet over three classes: gained by the first regimen, lost, and the same.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from amrjax import report
from amrjax.coverage.counts.contingency import prior_size
from amrjax.coverage.counts.infections import by_unit
from amrjax.coverage.counts.missing import effective_sample_size
from amrjax.coverage.counts.outcomes import IsolateOutcomes
from amrjax.coverage.counts.pathogens import Pathogens, SortedIsolates
from amrjax.coverage.counts.rule_tables import Regimen, expected_to_resist
from amrjax.coverage.notes import CellNotes
from amrjax.coverage.options import ComparisonOptions, WiscaOptions
from amrjax.coverage.posterior.conjugate import BetaPosterior, concentration_for, variance_of_beta
from amrjax.coverage.posterior.pooled import AllStrata, PooledPosterior
from amrjax.coverage.simulate.blocks import Blocks
from amrjax.coverage.simulate.kernels import difference_model
from amrjax.coverage.simulate.simulation import Simulation, interval_ends, summarise
from amrjax.errors import InputError
from amrjax.isolates.drugs import regimen_agents
from amrjax.report import Decimal, Note, Printed, note
from amrjax.runtime.chunks import run_all

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from amrjax.coverage.analysis import PreparedCoverage

_MOST_AGENTS = 8
_COLUMNS = {"first", "second", "difference", "lower", "upper", "p_better", "p_noninferior", "note"}
_NOTICEABLE = 1e-9  # a smaller difference is no infection at all
_AGREES = 0.01  # with the difference of the two rows of the coverage table
_NEVER = 1e-12  # the shape of a class that cannot occur


class Comparison(pd.DataFrame):
    """A DataFrame with a row per stratum, and its own `plot`."""

    _metadata = ["_context", "_margin"]  # noqa: RUF012

    @property
    def _constructor(self) -> type:
        return Comparison

    def printed(self) -> Printed:
        """Return the comparison laid out for reading, with full names and its notes underneath."""
        title = f"Difference in coverage, margin {100 * self._intact()._margin:g} points"
        return Printed(title, self, "difference", self._context)

    def plot(self, *, language: str = "en") -> "Figure":
        """Plot each stratum's difference against zero and the margin."""
        table = pd.DataFrame(self._intact())
        return report.plot_comparison(table, self._context, margin=self._margin, language=language)

    def _intact(self) -> "Comparison":
        if "_context" not in vars(self) or not _COLUMNS.issubset(self.columns):
            raise InputError("Use the comparison as compare() returned it, or a selection of its rows.")
        return self


@dataclass(frozen=True)
class PreparedComparison:
    coverage: "PreparedCoverage"
    options: ComparisonOptions
    columns: list[int]  # of the two regimens
    paired: bool
    difference: np.ndarray  # [strata]: the exact mean
    units: Simulation

    @property
    def n_strata(self) -> int:
        return self.coverage.n_strata

    def assemble(self, results: np.ndarray) -> Comparison:
        coverage, regimens = self.coverage, list(self.coverage.counts.regimens)
        tails, probabilities = self._with_lost_results(results[:, 0, :2], results[:, 0, 2:])
        lower, upper = interval_ends(tails, coverage.options.interval_side, -1, 1)
        p_better, p_noninferior = probabilities.T
        figures = {
            "difference": self.difference,
            "lower": lower,
            "upper": upper,
            "p_better": p_better,
            "p_noninferior": p_noninferior,
        }
        withheld = np.logical_or(*coverage.posterior.withheld[:, self.columns].T)
        columns = {
            "first": regimens[self.columns[0]],
            "second": regimens[self.columns[1]],
            # Rounding clears the trace that classes which cannot occur leave, and adding zero its sign.
            **{name: np.where(withheld, np.nan, values.round(9) + 0.0) for name, values in figures.items()},
            "note": self._notes(regimens, withheld).column(coverage.context),
        }
        table = Comparison(coverage.counts.strata.beside(np.arange(self.n_strata), columns))
        table._context, table._margin = coverage.context, self.options.margin
        return coverage.context.captioned(table, "difference")

    def _with_lost_results(
        self, tails: np.ndarray, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Widen the ends for either outcome. The probabilities take the worse for the first regimen."""
        doubts, tail, (first, second) = self.coverage.doubts, self.coverage.options.tail, self.columns
        if doubts is None:
            return tails, probabilities
        failing, covering, widening = (
            doubts.shift(doubts.lost_fail),
            doubts.shift(doubts.lost_cover),
            doubts.widening(tail),
        )
        worst = self.difference + failing[:, first] - covering[:, second]
        tails = tails + widening[:, first] - widening[:, second, ::-1]
        a, b = (set(list(self.coverage.counts.regimens.values())[column]) for column in self.columns)
        sd = np.maximum(worst - tails[:, 0], 1e-9) / max(ndtri(1 - tail), 1e-9)
        cautious = ndtr((worst[:, None] + np.array([[0, self.options.margin]])) / sd[:, None])
        # Whatever was lost, a regimen covers all that a part of it does.
        cautious[:, 1] = np.maximum(cautious[:, 1], b < a)
        lost = doubts.lost[:, self.columns].any(axis=1, keepdims=True)
        return tails.clip(-float(not b < a), float(not a < b)), np.where(
            lost, np.minimum(probabilities, cautious), probabilities
        )

    def _notes(self, regimens: list[str], withheld: np.ndarray) -> CellNotes:
        """Return both regimens' notes, each under its name."""
        notes, inherited = CellNotes(self.n_strata), self.coverage.notes

        def under_its_name(regimen: str, cell: int) -> tuple[Note, ...]:
            return tuple(note("note_of_regimen", regimen=regimen, note=own) for own in inherited.cells[cell])

        for column in self.columns:
            cells = inherited.cell[column :: len(regimens)]
            notes.add_cells(np.arange(self.n_strata), partial(under_its_name, regimens[column]), cells)
        notes.add(np.full(self.n_strata, not self.paired), note("note_not_paired"))
        of_rows = np.subtract(*self.coverage.posterior.mean.coverage[:, self.columns].T)
        apart = (np.abs(self.difference - of_rows) > _AGREES) & ~withheld
        tenths, which = np.unique((100 * of_rows[apart]).round(1), return_inverse=True)
        points = [Decimal(each, "+z.1f") for each in tenths.tolist()]
        notes.add_each(apart, lambda index: note("note_unlike_rows", points=points[index]), which)
        return notes


def prepare_comparison(
    coverage: "PreparedCoverage", first: Any, second: Any, options: ComparisonOptions
) -> PreparedComparison:
    posterior, regimens, isolates = coverage.posterior, coverage.counts.regimens, coverage.counts.isolates
    if not isinstance(posterior, BetaPosterior):
        raise TypeError(f"A {type(posterior).__name__} has no comparison of regimens.")
    columns = [_find_regimen(regimens, text) for text in (first, second)]
    a, b = (list(regimens.values())[column] for column in columns)
    if set(a) == set(b):
        raise InputError(f"{first!r} and {second!r} are the same regimen.")
    if (agents := len({*a, *b})) > _MOST_AGENTS:
        raise InputError(f"Two regimens compared may have {_MOST_AGENTS} agents between them, not {agents}.")

    if coverage.options.has_prior:
        isolates = None  # the prior's counts cannot be paired
    if isolates is None:
        shapes = _unpaired(posterior, columns, a, b, coverage.options.calibrated)
    elif isinstance(posterior, PooledPosterior):
        shapes = _pooled(posterior, columns, isolates, a, b, coverage.options)
    else:
        shapes = _paired(isolates, a, b, coverage.options)
    pathogens, (gained, lost, _) = posterior.pathogens, shapes
    difference = pathogens.per_stratum(posterior.mean.incidence * (gained - lost) / shapes.sum(axis=0))

    complement = np.zeros((coverage.n_strata, 1), bool)
    sampler = Blocks(
        difference_model, pathogens.starts, posterior.concentration, [*shapes[..., None]], complement
    )
    thresholds = _NOTICEABLE, -options.margin - _NOTICEABLE
    units = coverage.simulation(
        partial(summarise, tail=coverage.options.tail, thresholds=thresholds), sampler
    )
    return PreparedComparison(
        coverage.without_isolates(), options, columns, isolates is not None, difference, units
    )


def _find_regimen(regimens: dict[str, Regimen], text: Any) -> int:
    """Return the index of a regimen, named as typed or by its agents in any spelling."""
    if isinstance(text, str):
        if text in regimens:
            return list(regimens).index(text)
        for index, agents in enumerate(regimens.values()):
            if set(agents) == set(regimen_agents(text)):
                return index
    listed = ", ".join(map(repr, regimens))
    raise InputError(f"{text!r} is not among this result's regimens: {listed}. Add it to the call of wisca.")


def _prior(pathogens: Pathogens, first: Regimen, second: Regimen, calibrated: bool) -> np.ndarray:
    """Return ``[2, pathogens]``: the shares gained and lost under a prior even over the possible cells."""
    own_agents = [tuple(set(first) - set(second)), tuple(set(second) - set(first))]
    may_gain, may_lose = ~expected_to_resist(pathogens, own_agents, calibrated).T
    cells = np.where(may_gain, 2, 1) * np.where(may_lose, 2, 1)
    return np.stack([may_gain, may_lose]) / cells


def _dirichlet(gained: np.ndarray, lost: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the Dirichlet with these two means, whose difference has ``variance``."""
    excess = np.maximum((gained + lost) / (1 - 1e-9), 1)
    gained, lost = gained / excess, lost / excess
    size = concentration_for(gained + lost - (gained - lost) ** 2, variance)
    return np.maximum(np.stack([gained, lost, 1 - gained - lost]) * size, _NEVER)


def _paired(isolates: SortedIsolates, first: Regimen, second: Regimen, options: WiscaOptions) -> np.ndarray:
    """Cross-classify each stratum's own isolates."""

    def count(chunk: SortedIsolates) -> np.ndarray:
        outcomes = by_unit(IsolateOutcomes(chunk, [first, second], options))
        pathogens, imputed = outcomes.pathogens, outcomes.impute_all([first, second], borrow=True).imputed
        richness = pathogens.richness if options.calibrated else np.ones(1)
        weight = prior_size(richness, 1 - imputed.n / pathogens.n)
        # The part of the prior that stands for untested isolates follows the stratum's tested ones.
        prior = _prior(pathogens, first, second, options.calibrated) / richness
        prior += (weight - 1 / richness) * imputed.prior_mean[1:3]
        size = weight + imputed.n
        gained, lost = (prior + imputed.total[1:3]) / size
        unit_variance = np.maximum(gained + lost - (gained - lost) ** 2, 1e-30)
        effective = effective_sample_size(size, imputed.variance, unit_variance)
        return _dirichlet(gained, lost, unit_variance / (effective + 1))

    chunks = [chunk for _, chunk in isolates.chunks()]
    return np.concatenate(run_all(count, chunks, title="Counting", progress=options.progress), axis=1)


def _pooled(
    posterior: PooledPosterior,
    columns: list[int],
    isolates: SortedIsolates,
    first: Regimen,
    second: Regimen,
    options: WiscaOptions,
) -> np.ndarray:
    """Pool the two discordant rates across strata. Those too unlike the others keep their own."""
    mix, overall = posterior.mix, AllStrata(isolates, [first, second], options)
    imputed, successes, trials = overall.impute([first, second], borrow=True)
    lends = posterior.lends[:, columns].all(axis=1)
    successes, trials = successes * lends, trials * lends
    possible = _prior(overall.outcomes.pathogens, first, second, True) > 0
    shared_variance = imputed.variance / np.maximum(imputed.n, 1) ** 2 / possible.sum(axis=0).clip(1)
    means, variance, outlying = [], np.zeros(1), np.asarray(posterior.outlying[:, columns].any(axis=1))
    for discordant, share, may_occur in zip(successes[1:3], imputed.prior_mean[1:3], possible, strict=True):
        fixed = ~may_occur | (imputed.n == 0)
        mean, part, rates = mix.pool(discordant, trials, fixed, (share, 1 - share), shared_variance)
        means.append(mean)
        variance, outlying = variance + part, outlying | rates.outlying
    shapes, apart = _dirichlet(means[0], means[1], variance), outlying[mix.seen.stratum]
    if apart.any():
        shapes[:, mix.seen_index[apart]] = _paired(isolates, first, second, options)[:, apart]
    return shapes


def _unpaired(
    posterior: BetaPosterior, columns: list[int], first: Regimen, second: Regimen, calibrated: bool
) -> np.ndarray:
    """Take the two susceptibilities as independent, since counts do not give each isolate's results."""
    if set(first) < set(second):
        lost, gained, same = _unpaired(posterior, columns[::-1], second, first, calibrated)
        return np.stack([gained, lost, same])
    p_first, p_second = posterior.mean.susceptibility[:, columns].T
    a, b = posterior.a[:, columns], posterior.b[:, columns]
    variance = variance_of_beta(a, b).sum(axis=1)
    if not set(second) < set(first):
        return _dirichlet(p_first * (1 - p_second), p_second * (1 - p_first), variance)

    # The wider regimen never loses, and gains at least the prior that a paired comparison gives it.
    prior = 0.5 / posterior.pathogens.richness
    least = np.minimum(prior / (1 + (a + b).min(axis=1)), (1 - p_second) / 2)
    gained = np.maximum(p_first - p_second, least)
    # With more variance than that prior leaves, a small gain would be drawn as almost surely none.
    variance = np.minimum(variance, gained * (1 - gained) / (prior / gained + 1))
    futile = expected_to_resist(posterior.pathogens, [tuple(set(first) - set(second))], calibrated)[:, 0]
    return _dirichlet(np.where(futile, 0, gained), np.zeros(len(gained)), variance)

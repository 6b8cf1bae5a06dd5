"""The result of `wisca`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import report
from amrjax.coverage.comparison import Comparison, prepare_comparison
from amrjax.coverage.counts.rule_tables import Regimen
from amrjax.coverage.options import PLOTS, ComparisonOptions
from amrjax.coverage.simulate.simulation import all_draws, interval_ends, summarise
from amrjax.errors import InputError, suggest
from amrjax.isolates.strata import label_text
from amrjax.options import choice, proportion, takes
from amrjax.report import Page, Printable, Printed, note
from amrjax.report.plots import MOST_STRATA
from amrjax.runtime.units import complete, run

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

    from amrjax.coverage.analysis import PreparedCoverage

RESERVED = (
    *("regimen", "coverage", "lower", "upper", "n", "n_tested", "untested_share", "note", "draw", "p_target"),
    *("n_inferred", "n_assumed", "n_covered", "incidence", "susceptibility", "uncovered_share"),
    "expected_resistant",
    *("first", "second", "difference", "p_better", "p_noninferior"),
)
_MOST_DRAWS_KEPT = 500_000_000


def coverage_result(prepared: "PreparedCoverage", tails: np.ndarray) -> "Coverage":
    """Assemble the result from the simulated ``tails`` of each stratum and regimen."""
    counts, posterior, pathogens = prepared.counts, prepared.posterior, prepared.posterior.pathogens
    if prepared.doubts:
        tails = tails + prepared.doubts.widening(prepared.options.tail)
    lower, upper = interval_ends(tails, prepared.options.interval_side, 0, 1)
    estimates = {"coverage": posterior.mean.coverage, "lower": lower, "upper": upper}
    stratum, regimen = np.indices(lower.shape).reshape(2, -1)
    columns = {
        "regimen": pd.Index(list(counts.regimens)).take(regimen),
        **{name: np.where(posterior.withheld, np.nan, values).ravel() for name, values in estimates.items()},
        "n": pathogens.per_stratum(pathogens.n)[stratum],
        **{
            name: pathogens.per_stratum(getattr(posterior.outcomes, name)).astype(np.int64).ravel()
            for name in ("n_tested", "n_inferred", "n_assumed")
        },
        "untested_share": posterior.untested_share.ravel(),
        "note": prepared.notes.column(prepared.context),
    }
    table, heterogeneity = counts.strata.beside(stratum, columns), getattr(posterior, "heterogeneity", None)
    return Coverage(
        prepared.context.captioned(table.copy(), "coverage"),
        dict(counts.regimens),
        counts.inferred,
        counts.overridden,
        heterogeneity,
        prepared,
        table,
    )


@dataclass(frozen=True, repr=False, eq=False)
class Coverage(Printable):
    """Estimated coverage of each regimen in each stratum.

    Attributes
    ----------
    table : DataFrame
        The strata's columns, ``regimen`` as typed, and ``coverage`` with ``lower`` and ``upper``, from 0 to
        1. Of ``n`` infections or isolates, ``n_tested`` have a known outcome, ``n_inferred`` of those only by
        a certain rule. ``n_assumed`` more are left to a rule's prior or to expected resistance.
        ``untested_share`` is the incidence of pathogens never tested for the regimen, and ``note`` says what
        weakens the estimate.
    regimens : dict
        The drug codes that each regimen was resolved to.
    inferred, overridden : dict
        By drug, how many missing results were inferred from surrogates, and how many that were reported to
        cover were overridden by a clinical rule.
    heterogeneity : DataFrame or None
        Under ``pool=True``, how much the strata differ, with intervals.
    """

    table: pd.DataFrame
    regimens: dict[str, Regimen]
    inferred: dict[str, int]
    overridden: dict[str, int]
    heterogeneity: pd.DataFrame | None
    _prepared: "PreparedCoverage"
    _table: pd.DataFrame  # the methods' own, which no edit of `table` reaches

    @cached_property
    def pathogens(self) -> pd.DataFrame:
        """The counts and posterior means of each stratum, regimen and organism.

        ``uncovered_share`` is the organism's part in what the regimen does not cover.
        """
        posterior, mean = self._prepared.posterior, self._prepared.posterior.mean
        pathogens, outcomes = posterior.pathogens, posterior.outcomes
        pathogen, regimen = np.indices(mean.susceptibility.shape).reshape(2, -1)
        order = np.lexsort([-pathogens.n[pathogen], regimen, pathogens.stratum[pathogen]])
        cells = pathogen, regimen = pathogen[order], regimen[order]
        uncovered = (
            mean.incidence[:, None] * (1 - mean.susceptibility) / (1 - mean.coverage)[pathogens.stratum]
        )
        notes = [
            (),
            (note("note_organism_unknown"),),
            (note("note_organism_untested"),),
            (note("note_organism_assumed"),),
        ]
        assumed = (2 * outcomes.n_assumed > pathogens.n[:, None]) & ~outcomes.expected_resistant
        note_index = np.select([outcomes.never_tested, outcomes.undetermined > 0, assumed], [2, 1, 3])
        columns = {
            "regimen": pd.Index(list(self.regimens)).take(regimen),
            "organism": pathogens.named(pathogen),
            "n": pathogens.n[pathogen],
            "n_tested": outcomes.n_tested[cells].astype(np.int64),
            "n_covered": outcomes.n_covered[cells].astype(np.int64),
            "n_inferred": outcomes.n_inferred[cells].astype(np.int64),
            "n_assumed": outcomes.n_assumed[cells].astype(np.int64),
            "expected_resistant": outcomes.expected_resistant[cells],
            "incidence": mean.incidence[pathogen],
            "susceptibility": mean.susceptibility[cells],
            "uncovered_share": np.where(posterior.withheld[pathogens.stratum], np.nan, uncovered)[cells],
            "note": pd.Index(self._prepared.context.notes.record(notes)).take(note_index[cells]),
        }
        table = self._prepared.counts.strata.beside(pathogens.stratum[pathogen], columns)
        return self._prepared.context.captioned(table, "coverage", interval=False)

    def draws(self, *, strata: Iterable[Any] | None = None) -> "xarray.DataArray":
        """Return the draws behind the intervals, as ``(stratum, regimen, draw)``, for some strata or all.

        The strata's columns and ``note`` are coordinates. Draws are NaN where there is no estimate.

        Examples
        --------
        >>> import amrjax
        >>> cover = amrjax.wisca(amrjax.example_isolates(), ["AMC", "AMC + GEN"], by="ward")
        >>> cover.draws(strata=["ICU"]).shape
        (1, 2, 1000)
        """
        import xarray

        every, chosen = self._prepared.counts.strata, self._find_strata(strata)
        if (
            count := len(chosen) * len(self.regimens) * self._prepared.options.simulations
        ) > _MOST_DRAWS_KEPT:
            raise InputError(
                f"draws() returns up to {_MOST_DRAWS_KEPT:,} draws, not {count:,}. Choose with strata=."
            )
        coordinates = {
            "stratum": np.array(every.names())[chosen],
            "regimen": list(self.regimens),
            "note": (
                ("stratum", "regimen"),
                self._table["note"].to_numpy().reshape(-1, len(self.regimens))[chosen],
            ),
            **{name: ("stratum", column.to_numpy()[chosen]) for name, column in every.labels.items()},
        }
        return xarray.DataArray(
            self._draws(chosen), coordinates, ("stratum", "regimen", "draw"), name="coverage"
        )

    def _draws(self, strata: np.ndarray) -> np.ndarray:
        values = run(self._prepared.simulation(all_draws), self._prepared.options, strata.tolist())
        if doubts := self._prepared.doubts:
            values = doubts.stretched(values, strata, self._prepared.options.tail)
        values[self._prepared.posterior.withheld[strata]] = np.nan
        return values

    def _find_strata(self, labels: Iterable[Any] | None) -> np.ndarray:
        """Return the indices of the strata with these labels, in the table's order; all of them for None."""
        if labels is None:
            return np.arange(self._prepared.n_strata)
        indices = {name: index for index, name in enumerate(self._prepared.counts.strata.names())}
        listed = labels if pd.api.types.is_list_like(labels) else [labels]
        parts = (label if isinstance(label, tuple | list) else [label] for label in listed)
        names = [", ".join(map(label_text, label)) for label in parts]
        if unknown := [name for name in names or [""] if name not in indices]:
            raise InputError(f"There is no stratum {unknown[0]!r}.{suggest(unknown[0], indices)}")
        return np.unique([indices[name] for name in names])

    @takes(ComparisonOptions)
    def compare(self, first: str, second: str, **options: Any) -> Comparison:
        """Return the first regimen's coverage less the second's in each stratum, paired by isolate.

        Parameters
        ----------
        first, second : str
            Two of this result's regimens.
        {options}

        Returns
        -------
        DataFrame
            ``difference`` with ``lower`` and ``upper``, the probabilities ``p_better`` and ``p_noninferior``,
            and both regimens' notes. It has its own ``plot()``.

        Examples
        --------
        >>> import amrjax
        >>> cover = amrjax.wisca(amrjax.example_isolates(), ["AMC", "AMC + GEN"])
        >>> cover.compare("AMC + GEN", "AMC")["p_better"].item()
        1.0
        """
        comparison = prepare_comparison(self._prepared, first, second, ComparisonOptions(**options))
        return complete(comparison, self._prepared.options)

    def reaching(self, target: float) -> pd.DataFrame:
        """Return the table with ``p_target``, the probability that coverage is at least ``target``.

        Examples
        --------
        >>> import amrjax
        >>> amrjax.wisca(amrjax.example_isolates(), ["AMC", "AMC + GEN"]).reaching(0.8)["p_target"].tolist()
        [0.0, 1.0]
        """
        prepared, table = self._prepared, self._table.copy()
        summary = partial(summarise, thresholds=[proportion("target", target)])
        reached = run(prepared.simulation(summary), prepared.options)[..., 0]
        if prepared.doubts:
            reached = prepared.doubts.cautious(reached, prepared.posterior.mean.coverage, target)
        reached[prepared.posterior.withheld] = np.nan
        table.insert(table.columns.get_loc("n"), "p_target", reached.ravel())
        return prepared.context.captioned(table, "coverage")

    def format(self, *, language: str = "en", digits: int = 1) -> report.TextTable:
        """Return the wide table for a guideline, with cells such as ``76.8% (74.7-79.0%)``."""
        return report.format_coverage(self._table, self._prepared.context, language=language, digits=digits)

    def plot(
        self, kind: str = "coverage", *, strata: Iterable[Any] | None = None, language: str = "en"
    ) -> "Figure":
        """Return a Matplotlib figure.

        Parameters
        ----------
        kind : {"coverage", "overview", "density", "pathogens", "uncovered"}
            The last three show up to eight strata.
        strata : list, optional
            Labels of the strata to show, as tuples where there are several columns.
        language : str
        """
        kind, chosen, context = choice("kind", kind, PLOTS), self._find_strata(strata), self._prepared.context
        rows = np.arange(len(self._table)).reshape(-1, len(self.regimens))[chosen]
        plot, table = getattr(report, f"plot_{kind}"), self._table.iloc[rows.ravel()].reset_index(drop=True)
        if kind in ("coverage", "overview"):
            return plot(table, context, language=language)
        if len(chosen) > MOST_STRATA:
            raise InputError(
                f"The {kind} plot shows up to {MOST_STRATA} strata, not {len(chosen):,}. "
                "Choose some with strata= (--stratum), or plot the overview."
            )
        return plot(
            table, self._draws(chosen) if kind == "density" else self.pathogens, context, language=language
        )

    def printed(self, table: pd.DataFrame) -> Printed:
        """Return rows of ``table``, or of `reaching`, laid out as this result prints."""
        return Printed("WISCA coverage", table, "coverage", self._prepared.context)

    def _page(self, rows: int | None) -> Page:
        return self.printed(self._table)._page(rows)

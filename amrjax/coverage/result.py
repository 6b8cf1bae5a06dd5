"""The result of `wisca`."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import options, report
from amrjax.coverage.analysis import Analysis
from amrjax.coverage.comparison import Comparison, Contrast
from amrjax.coverage.draws import share
from amrjax.coverage.notes import write_notes
from amrjax.coverage.printed import Printed
from amrjax.coverage.slab import Regimen
from amrjax.errors import InputError
from amrjax.report import Page, Printable

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

RESERVED = (
    *("regimen", "coverage", "lower", "upper", "n", "n_tested", "untested_share", "note", "draw", "p_target"),
    *("n_covered", "incidence", "susceptibility", "uncovered_share", "expected_resistant"),
    *("first", "second", "difference", "p_better", "p_noninferior"),
)
PLOTS = ("coverage", "overview", "density", "pathogens", "uncovered")
_MOST_DRAWS_KEPT = 500_000_000


def _coverage_table(analysis: Analysis, tails: np.ndarray) -> pd.DataFrame:
    """Return a row per stratum and regimen."""
    posterior, interval = analysis.posterior, analysis.interval
    pathogens, evidence = posterior.pathogens, posterior.evidence
    lower, upper = interval.ends(np.where(analysis.flipped[..., None], 1 - tails[..., ::-1], tails), 0, 1)
    estimates = {"coverage": posterior.coverage, "lower": lower, "upper": upper}
    untested_share = pathogens.per_stratum(posterior.incidence * evidence.untested)
    stratum, regimen = np.indices(lower.shape).reshape(2, -1)
    columns = {
        "regimen": pd.Index(list(analysis.regimens)).take(regimen),
        **{name: np.where(posterior.withheld, np.nan, each).ravel() for name, each in estimates.items()},
        "n": pathogens.per_stratum(pathogens.n)[stratum],
        "n_tested": pathogens.per_stratum(evidence.n_tested.astype(np.int64)).ravel(),
        "untested_share": untested_share.ravel(),
        "note": write_notes(
            posterior, untested_share, list(analysis.tally.results if analysis.tally else ())
        ).ravel(),
    }
    return analysis.strata.beside(stratum, columns)


@dataclass(frozen=True, repr=False, eq=False)
class Coverage(Printable):
    """Estimated coverage of each regimen in each stratum.

    Attributes
    ----------
    table : DataFrame
        The strata's columns, ``regimen`` as typed, and ``coverage`` with ``lower`` and ``upper``, from 0 to
        1. Of ``n`` isolates, ``n_tested`` have a known outcome. ``untested_share`` is the incidence of
        pathogens never tested for the regimen, and ``note`` says what weakens the estimate.
    regimens : dict
        The drug codes that each regimen was resolved to.
    inferred, overridden : dict
        By drug, how many missing results were inferred from surrogates, and how many that were reported to
        cover were overridden by expected resistance.
    heterogeneity : DataFrame or None
        Under ``pool=True``, how much the strata differ, with intervals.
    """

    table: pd.DataFrame
    regimens: dict[str, Regimen]
    inferred: dict[str, int]
    overridden: dict[str, int]
    heterogeneity: pd.DataFrame | None
    _analysis: Analysis
    _table: pd.DataFrame  # the methods' own, which no edit of `table` reaches

    @classmethod
    def of(cls, analysis: Analysis, tails: np.ndarray) -> "Coverage":
        """Assemble the result from the simulated ``both_tails`` of the analysis's interval."""
        table, changes = _coverage_table(analysis, tails), analysis.changes
        counts = changes.inferred, changes.overridden
        return cls(table.copy(), dict(analysis.regimens), *counts, analysis.heterogeneity, analysis, table)

    @property
    def _notes(self) -> np.ndarray:
        return self._table["note"].to_numpy().reshape(-1, len(self.regimens))

    @cached_property
    def pathogens(self) -> pd.DataFrame:
        """The counts and posterior means of each stratum, regimen and organism.

        ``uncovered_share`` is the organism's part in what the regimen does not cover.
        """
        posterior = self._analysis.posterior
        pathogens, evidence = posterior.pathogens, posterior.evidence
        susceptibility = posterior.susceptibility
        pathogen, regimen = np.indices(susceptibility.shape).reshape(2, -1)
        order = np.lexsort([-pathogens.n[pathogen], regimen, pathogens.stratum[pathogen]])
        at = pathogen[order], regimen[order]
        uncovered = posterior.incidence * (1 - susceptibility) / (1 - posterior.coverage)[pathogens.stratum]
        columns = {
            "regimen": pd.Index(list(self.regimens)).take(at[1]),
            "organism": pd.Index(pathogens.names).take(pathogens.organism[at[0]]),
            "n": pathogens.n[at[0]],
            "n_tested": evidence.n_tested[at].astype(np.int64),
            "n_covered": evidence.n_covered[at].astype(np.int64),
            "expected_resistant": evidence.resisted[at],
            "incidence": posterior.incidence[at[0], 0],
            "susceptibility": susceptibility[at],
            "uncovered_share": np.where(posterior.withheld[pathogens.stratum], np.nan, uncovered)[at],
            "note": pd.Index(["", "Partly unknown.", "Never tested."]).take(
                np.where(evidence.untested, 2, evidence.unresolved > 0)[at]
            ),
        }
        return self._analysis.strata.beside(pathogens.stratum[at[0]], columns)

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

        analysis = self._analysis
        places, names = analysis.find_strata(strata), analysis.strata.names()
        if (count := len(places) * len(self.regimens) * analysis.simulation.simulations) > _MOST_DRAWS_KEPT:
            raise InputError(
                f"draws() returns up to {_MOST_DRAWS_KEPT:,} draws, not {count:,}. Choose with strata=."
            )
        coordinates = {
            "stratum": [names[place] for place in places],
            "regimen": list(self.regimens),
            "note": (("stratum", "regimen"), self._notes[places]),
            **{
                name: ("stratum", column.to_numpy()[places])
                for name, column in analysis.strata.labels.items()
            },
        }
        return xarray.DataArray(
            analysis.draws(places), coordinates, ("stratum", "regimen", "draw"), name="coverage"
        )

    def compare(self, first: str, second: str, *, margin: float = 0.05) -> Comparison:
        """Return the first regimen's coverage less the second's in each stratum, paired by isolate.

        Parameters
        ----------
        first, second : str
            Two of this result's regimens.
        margin : float
            How much less the first may cover and still be non-inferior.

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
        analysis = self._analysis
        contrast = Contrast.of(analysis, first, second, margin)
        return contrast.table(analysis, self._table, contrast.job(analysis).run(analysis.simulation))

    def reaching(self, target: float) -> pd.DataFrame:
        """Return the table with ``p_target``, the probability that coverage is at least ``target``.

        Examples
        --------
        >>> import amrjax
        >>> amrjax.wisca(amrjax.example_isolates(), ["AMC", "AMC + GEN"]).reaching(0.8)["p_target"].tolist()
        [0.0, 1.0]
        """
        target, analysis = options.proportion("target", target), self._analysis
        either = analysis.simulate(
            lambda draws: np.stack([share(draws, low=target), share(draws, high=1 - target)], axis=-1)
        )
        chance = np.where(analysis.flipped, either[..., 1], either[..., 0])
        table = self._table.copy()
        table.insert(
            table.columns.get_loc("n"),
            "p_target",
            np.where(analysis.posterior.withheld, np.nan, chance).ravel(),
        )
        return table

    def format(self, *, language: str = "en", digits: int = 1) -> report.TextTable:
        """Return the wide table for a guideline, with cells such as ``76.8% (74.7-79.0%)``."""
        return report.format_coverage(self._table, self._analysis.context, language=language, digits=digits)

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
        kind, analysis = options.choice("kind", kind, PLOTS), self._analysis
        places, width = analysis.find_strata(strata), len(self.regimens)
        table = self._table.iloc[(places[:, None] * width + np.arange(width)).ravel()].reset_index(drop=True)
        detail: list[Any] = []
        if kind not in PLOTS[:2]:
            if len(places) > report.MOST_STRATA:
                raise InputError(
                    f"The {kind} plot shows up to {report.MOST_STRATA} strata, not {len(places):,}. "
                    "Choose some with strata= (--stratum), or plot the overview."
                )
            detail = [analysis.draws(places) if kind == "density" else self.pathogens]
        return getattr(report, f"plot_{kind}")(table, *detail, analysis.context, language=language)

    def printed(self, table: pd.DataFrame) -> Printed:
        """Return rows of ``table``, or of `reaching`, laid out as this result prints."""
        return Printed("WISCA coverage", table, "coverage", self._analysis.context)

    def _page(self, rows: int | None) -> Page:
        return self.printed(self._table)._page(rows)

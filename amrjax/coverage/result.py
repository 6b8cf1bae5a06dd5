"""The result of `wisca`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from amrjax.coverage.evidence import Evidence, Regimen
from amrjax.coverage.model import wisca_model
from amrjax.coverage.notes import WITHHELD, write_notes
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.simulate import Interval, Simulation
from amrjax.coverage.tally import Tally
from amrjax.errors import InputError
from amrjax.isolates.strata import Strata
from amrjax.reference import drug_name
from amrjax.report.printing import Page, Printable, percent_interval

if TYPE_CHECKING:
    import xarray

RESERVED = (
    *("regimen", "coverage", "lower", "upper", "n", "n_tested", "untested_share", "note", "draw"),
    *("n_covered", "incidence", "susceptibility", "uncovered_share", "expected_resistant"),
)
_MOST_DRAWS_KEPT = 500_000_000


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
    """

    regimens: dict[str, Regimen]
    inferred: dict[str, int]
    overridden: dict[str, int]
    _rules: Rules
    _interval: Interval
    _strata: Strata
    _tally: Tally
    _evidence: Evidence
    _simulation: Simulation
    table: pd.DataFrame = field(init=False)

    def __post_init__(self) -> None:
        pathogens, evidence = self._tally.pathogens, self._evidence
        ends = self._simulate(self._interval.both_tails)
        lower, upper = self._interval.ends(np.where(self._flipped[..., None], 1 - ends[..., ::-1], ends), 0, 1)
        untested_share = pathogens.per_stratum(self._incidence * evidence.untested)
        notes = write_notes(
            pathogens,
            untested=evidence.untested,
            untested_share=untested_share,
            unresolved=evidence.unresolved,
            withheld=self._withheld,
            selective=evidence.selective,
            drugs=list(self._tally.results),
        )
        estimates = {"coverage": self._mean, "lower": lower, "upper": upper}
        stratum, regimen = np.indices(notes.shape).reshape(2, -1)
        columns = {
            "regimen": pd.Index(list(self.regimens)).take(regimen),
            **{name: np.where(self._withheld, np.nan, each).ravel() for name, each in estimates.items()},
            "n": pathogens.per_stratum(pathogens.n)[stratum],
            "n_tested": pathogens.per_stratum(evidence.n_tested).ravel().astype(np.int64),
            "untested_share": untested_share.ravel(),
            "note": notes.ravel(),
        }
        object.__setattr__(self, "table", self._strata.beside(stratum, columns))

    @cached_property
    def _incidence(self) -> np.ndarray:
        pathogens, shapes = self._tally.pathogens, self._simulation.isolates
        return (shapes / pathogens.per_stratum(shapes)[pathogens.stratum])[:, None]

    @property
    def _susceptibility(self) -> np.ndarray:
        return self._evidence.covered / (self._evidence.covered + self._evidence.failed)

    @cached_property
    def _mean(self) -> np.ndarray:
        return self._tally.pathogens.per_stratum(self._incidence * self._susceptibility)

    @cached_property
    def _withheld(self) -> np.ndarray:
        pathogens, evidence = self._tally.pathogens, self._evidence
        unseen = pathogens.per_stratum(evidence.untested * pathogens.n[:, None] + evidence.blind)
        return (unseen > WITHHELD * pathogens.per_stratum(pathogens.n)[:, None]) & self._rules.calibrated

    @property
    def _flipped(self) -> np.ndarray:
        """Where the uncovered share is simulated instead, since float32 is coarse near 1 and fine near 0."""
        return self._mean > 0.5

    def _simulate(self, summarise: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        flipped = self._flipped[self._tally.pathogens.stratum]
        a, b = self._evidence.covered.astype(np.float32), self._evidence.failed.astype(np.float32)
        return self._simulation.run(wisca_model, [np.where(flipped, b, a), np.where(flipped, a, b)], summarise)

    @cached_property
    def pathogens(self) -> pd.DataFrame:
        """The counts and posterior means of each stratum, regimen and organism.

        ``uncovered_share`` is the organism's part in what the regimen does not cover.
        """
        pathogens, evidence = self._tally.pathogens, self._evidence
        pathogen, regimen = np.indices(evidence.covered.shape).reshape(2, -1)
        order = np.lexsort([-pathogens.n[pathogen], regimen, pathogens.stratum[pathogen]])
        at = pathogen[order], regimen[order]
        susceptibility = self._susceptibility
        uncovered = self._incidence * (1 - susceptibility) / (1 - self._mean)[pathogens.stratum]
        columns = {
            "regimen": pd.Index(list(self.regimens)).take(at[1]),
            "organism": pd.Index(pathogens.names).take(pathogens.organism[at[0]]),
            "n": pathogens.n[at[0]],
            "n_tested": evidence.n_tested[at].astype(np.int64),
            "n_covered": evidence.n_covered[at].astype(np.int64),
            "expected_resistant": evidence.resisted[at],
            "incidence": self._incidence[at[0], 0],
            "susceptibility": susceptibility[at],
            "uncovered_share": np.where(self._withheld[pathogens.stratum], np.nan, uncovered)[at],
            "note": np.select(
                [evidence.untested[at], evidence.unresolved[at] > 0], ["Never tested.", "Partly unknown."], ""
            ),
        }
        return self._strata.beside(pathogens.stratum[at[0]], columns)

    def draws(self) -> "xarray.DataArray":
        """Return the draws behind the intervals, as ``(stratum, regimen, draw)``. They are not kept in memory.

        The strata's columns and ``note`` are coordinates. Draws are NaN where there is no estimate.
        """
        import xarray

        if (count := self._mean.size * self._simulation.simulations) > _MOST_DRAWS_KEPT:
            raise InputError(
                f"{count:,} draws are more than the {_MOST_DRAWS_KEPT:,} that draws() returns. Run wisca on the "
                "strata that you need: with the same seed, they get the same draws."
            )
        values = self._simulate(lambda draws: draws).astype(float)
        np.subtract(1, values, out=values, where=self._flipped[..., None])
        values[self._withheld] = np.nan
        coordinates = {
            "stratum": [", ".join(label) or "all" for label in self._strata.texts()],
            "regimen": list(self.regimens),
            "note": (("stratum", "regimen"), self.table["note"].to_numpy().reshape(self._mean.shape)),
            **{name: ("stratum", column.to_numpy()) for name, column in self._strata.labels.items()},
        }
        return xarray.DataArray(values, coordinates, ("stratum", "regimen", "draw"), name="coverage")

    def _page(self, rows: int | None) -> Page:
        table = self.table.iloc[:rows]
        names = {text: " + ".join(map(drug_name, agents)) for text, agents in self.regimens.items()}
        shown = table[self._strata.labels.columns].assign(
            regimen=table["regimen"].map(names),
            coverage=percent_interval(table["coverage"], table["lower"], table["upper"]),
            n=table["n"],
            tested=table["n_tested"],
        )
        remarks = [self._rules.describe()]
        for text, counts in (
            ("Inferred from surrogate drugs", self.inferred),
            ("Overridden by expected resistance", self.overridden),
        ):
            if counts:
                remarks.append(f"{text}: {', '.join(f'{n:,} {drug}' for drug, n in counts.items())}.")
        method = "calibrated" if self._rules.calibrated else "published"
        title = f"WISCA coverage, {method} method, with {self._interval.describe()}"
        return Page(title, shown, table["note"].tolist(), remarks, len(self.table))

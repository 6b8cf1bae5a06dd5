"""The result of `screen_mdr`."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import report
from amrjax.errors import InputError, suggest
from amrjax.isolates.strata import label_text
from amrjax.mixture.estimands import headlines
from amrjax.mixture.fitting import PreparedFit
from amrjax.mixture.options import SCREEN_PLOTS, ChangeOptions, SamplingOptions
from amrjax.mixture.results.changes import find_changes
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.results.record import PATTERN_COLUMNS, Record, Row, drug_columns, table_columns
from amrjax.mixture.structure import Structure, structure_of
from amrjax.mixture.units import Fits, Task
from amrjax.options import RunOptions, choice, takes, whole_number
from amrjax.report import Notes, Page, Printable
from amrjax.runtime.units import complete

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Screen(Printable):
    """The mixture for many pairs, or for three to five drugs in many strata.

    Attributes
    ----------
    table : DataFrame
        A row for each ``organism``, stratum and pair, with ``rho``, ``phi`` and ``joint_upper`` and their 95%
        intervals. ``p_1`` and ``p_2`` stand beside the laboratory's ``resistant_1`` and ``resistant_2``.
        ``ess`` and ``r_hat`` are the worst of what is reported. The rest are as in `Fit`. A joint screen has
        a row for each organism and stratum, with ``mdr`` and ``mdr_excess``.
    """

    table: pd.DataFrame
    _table: pd.DataFrame  # the methods' own, which no edit of `table` reaches
    _by: list[Hashable]  # the columns of the strata, led by the organism
    _structure: Structure
    _records: list[Record]  # one for each row
    _notes: Notes
    _sampling: SamplingOptions
    _run: RunOptions

    @property
    def _drugs(self) -> list[str]:
        return drug_columns(self._structure)

    def _beside_strata(self, rows_by_fit: dict[int, list[Row]], columns: list[str]) -> pd.DataFrame:
        strata = self._table[self._by].take([index for index, rows in rows_by_fit.items() for _ in rows])
        table = pd.DataFrame([row for rows in rows_by_fit.values() for row in rows], columns=columns)
        return pd.concat([strata.reset_index(drop=True), table], axis=1)

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair of each fit. Unless the screen is joint, that is ``table``."""
        if not self._structure.joint:
            return self._table.copy()
        texts = self._table[["reason", "note"]].to_dict("records")
        rows = {
            index: [row | texts[index] for row in record.pair_rows()]
            for index, record in enumerate(self._records)
            if record.fit
        }
        return self._beside_strata(rows, table_columns(structure_of(2)))

    @property
    def patterns(self) -> pd.DataFrame:
        """The patterns of each fit of a joint screen, as in `Fit.patterns`."""
        if not self._structure.joint:
            raise InputError("Patterns need three drugs or more. Screen them with joint=True.")
        fits = {index: record.fit for index, record in enumerate(self._records) if record.fit}
        rows = {index: fit.patterns.to_dict("records") for index, fit in fits.items()}
        return self._beside_strata(rows, PATTERN_COLUMNS)

    def fit(self, row: int) -> Fit:
        """Return the whole fit of the row with this index label, by running it again."""
        row = whole_number("row", row, 0, len(self._table) - 1)
        if (record := self._records[row]).data is None:
            raise InputError(f"Row {row} has no fit. {self._table.at[row, 'reason']}")
        return complete(PreparedFit(Fits([Task(record.data, record.label)], self._sampling)), self._run)

    @takes(ChangeOptions)
    def changes(self, period: Hashable = "period", **options: Any) -> pd.DataFrame:
        """Return the change in each of the table's estimates between consecutive periods, clearest first.

        Parameters
        ----------
        period : str
            One of the ``by`` columns. Its labels' order is that of time.
        {options}

        Returns
        -------
        DataFrame
            ``before``, ``after``, and ``difference`` with its 95% interval and ``p_increase``. ``alert``
            marks a ``q_value`` within ``fdr``, and ``range_changed`` a change of dilution range.
        """
        return self._changes(period, ChangeOptions(**options)).reset_index(drop=True)

    def _changes(self, period: Hashable, options: ChangeOptions) -> pd.DataFrame:
        columns = [name for name in self._by if name != "organism"]
        if period not in columns:
            advice = f"Add it to by=.{suggest(period, columns)}"
            raise InputError(f"The screen was not stratified by {period!r}. {advice}")
        series = self._table[[*(name for name in self._by if name != period), *self._drugs]]
        return find_changes(self._records, series, self._table[period], options.fdr)

    def plot(
        self,
        kind: str = "pairs",
        *,
        strata: Iterable[Any] | None = None,
        period: Hashable = "period",
        parameter: str | None = None,
    ) -> "Figure":
        """Return a Matplotlib figure.

        Parameters
        ----------
        kind : {"pairs", "trends"}
            A heatmap of rho and phi for each stratum, or ``parameter`` over the ``period`` with its alerts.
        strata : list, optional
            Keep the rows whose organism or stratum has one of these labels.
        parameter : str, optional
            By default ``"joint_upper"``, or ``"mdr"`` in a joint screen.
        """
        kind = choice("kind", kind, SCREEN_PLOTS)
        parameter = parameter or ("mdr" if self._structure.joint else "joint_upper")
        choice("parameter", parameter, headlines(self._structure))
        table = self.pairs if kind == "pairs" else self._table
        if strata is not None:
            table = table[_in_strata(table[self._by], strata)]
        shown, notes = table.reset_index(drop=True), self._notes
        if kind == "pairs":
            return report.plot_pairs(shown, self._by, notes=notes)
        changes = self._changes(period, ChangeOptions())
        alerts = table.index.isin(changes.index[changes["alert"] & (changes["parameter"] == parameter)])
        return report.plot_trends(shown, self._by, period, parameter=parameter, alerts=alerts, notes=notes)

    def _page(self, rows: int | None) -> Page:
        table = self._table.iloc[:rows]
        shown = table[[*self._by, *self._drugs, "n"]].copy()
        for name in headlines(self._structure):
            shown[name] = spelled(table[name], table[f"{name}_lower"], table[f"{name}_upper"])
        shown["status"] = table["status"]
        counts = ", ".join(f"{n:,} {status}" for status, n in self._table["status"].value_counts().items())
        remarks = [f"Pairs: {counts}."]
        if self._structure.joint:
            remarks = [f"Fits: {counts}.", "mdr is among the drugs listed only."]
        notes = (table["reason"] + " " + table["note"]).str.strip().tolist()
        return Page("MDR screen, with 95% intervals", shown, notes, remarks, len(self._table))


def _in_strata(labels: pd.DataFrame, strata: Any) -> pd.Series:
    """Return the rows that have one of the labels ``strata`` in every column that holds any of them."""
    texts = labels.astype(object).map(label_text)
    wanted = [label_text(label) for label in (strata if pd.api.types.is_list_like(strata) else [strata])]
    if unknown := [text for text in wanted if not texts.eq(text).any(axis=None)]:
        raise InputError(f"There is no stratum {unknown[0]!r}.{suggest(unknown[0], np.unique(texts))}")
    named = texts.isin(wanted)
    return named.loc[:, named.any()].all(axis=1)


def spelled(estimates: pd.Series, lower: pd.Series, upper: pd.Series) -> list[str]:
    """Return ``0.62 (0.55 to 0.70)``, or a blank where the estimate is withheld."""
    return [
        "" if np.isnan(mid) else f"{mid:.3f} ({low:.3f} to {high:.3f})"
        for mid, low, high in zip(estimates, lower, upper, strict=True)
    ]

"""The result of `screen_mdr`."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import report
from amrjax.errors import InputError, suggest
from amrjax.isolates.strata import label_text
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.options import SCREEN_PLOTS, ChangeOptions
from amrjax.mixture.results.changes import CHANGE_COLUMNS, find_changes
from amrjax.mixture.results.fit import Fit
from amrjax.mixture.results.record import PAIR_COLUMNS, PATTERN_COLUMNS, Outcome, columns_of, parameters_of
from amrjax.options import choice, takes, whole_number
from amrjax.report import Page, Printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def reserved(drugs: int) -> tuple[str, ...]:
    """Return the names that the strata of a screen cannot have."""
    return (*PAIR_COLUMNS, *CHANGE_COLUMNS, *columns_of(drugs), *PATTERN_COLUMNS * (drugs > 2))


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
    _outcomes: list[Outcome]
    _refit: Callable[[DrugSet, int], Fit]

    @property
    def _by(self) -> list[Hashable]:
        return self._table.columns[: self._table.columns.get_loc("drug_1")].tolist()

    @property
    def _drugs(self) -> int:
        return self._table.columns.get_loc("n") - len(self._by)

    def _listed(self, part: str, columns: tuple[str, ...]) -> pd.DataFrame:
        """Return the rows that the joint fits list under ``part``, beside their strata."""
        lists = [outcome.row.get(part, []) for outcome in self._outcomes]
        strata = self._table[self._by].take(np.repeat(np.arange(len(lists)), list(map(len, lists))))
        rows = pd.DataFrame([row for own in lists for row in own], columns=columns)
        return pd.concat([strata.reset_index(drop=True), rows], axis=1)

    @property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair of each fit. Unless the screen is joint, that is ``table``."""
        return self._table.copy() if self._drugs == 2 else self._listed("pairs", PAIR_COLUMNS)

    @property
    def patterns(self) -> pd.DataFrame:
        """The patterns of each fit of a joint screen, as in `Fit.patterns`."""
        if self._drugs == 2:
            raise InputError("Patterns need three drugs or more. Screen them with joint=True.")
        return self._listed("patterns", PATTERN_COLUMNS)

    def fit(self, row: int) -> Fit:
        """Return the whole fit of the row with this index label, by running it again."""
        row = whole_number("row", row, 0, len(self._table) - 1)
        if (data := self._outcomes[row].data) is None:
            raise InputError(f"Row {row} has no fit. {self._table.at[row, 'reason']}")
        return self._refit(data, row)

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
        if period not in self._by[1:]:
            raise InputError(
                f"The screen was not stratified by {period!r}. Add it to by=.{suggest(period, self._by[1:])}"
            )
        fdr = ChangeOptions(**options).fdr
        return find_changes(self._table, self._outcomes, self._by, period, fdr, parameters_of(self._drugs))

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
        kind, parameters = choice("kind", kind, SCREEN_PLOTS), parameters_of(self._drugs)
        parameter = choice(
            "parameter", parameter or ("joint_upper" if self._drugs == 2 else "mdr"), parameters
        )
        table = self.pairs if kind == "pairs" else self._table
        if strata is not None:
            texts = table[self._by].astype(object).map(label_text)
            wanted = [
                label_text(each) for each in (strata if pd.api.types.is_list_like(strata) else [strata])
            ]
            if unknown := [text for text in wanted if not texts.eq(text).any(axis=None)]:
                raise InputError(
                    f"There is no stratum {unknown[0]!r}.{suggest(unknown[0], np.unique(texts))}"
                )
            named = texts.isin(wanted)
            table = table[named.loc[:, named.any()].all(axis=1)]
        if kind == "pairs":
            return report.plot_pairs(table.reset_index(drop=True), self._by)
        changes = self.changes(period)
        raised = changes.index[changes["alert"] & (changes["parameter"] == parameter)]
        return report.plot_trends(
            table.reset_index(drop=True),
            self._by,
            period,
            parameter=parameter,
            alerts=table.index.isin(raised // len(parameters)),
        )

    def _page(self, rows: int | None) -> Page:
        table = self._table.iloc[:rows]
        shown = table.loc[:, :"n"].assign(
            **{
                name: spelled(table[name], table[f"{name}_lower"], table[f"{name}_upper"])
                for name in parameters_of(self._drugs)
            }
        )
        counts = ", ".join(f"{n:,} {status}" for status, n in self._table["status"].value_counts().items())
        notes = (table["reason"] + " " + table["note"]).str.strip().tolist()
        return Page(
            "MDR screen, with 95% intervals",
            shown.assign(status=table["status"]),
            notes,
            [f"Pairs: {counts}."]
            if self._drugs == 2
            else [f"Fits: {counts}.", "mdr is among the drugs listed only."],
            len(self._table),
        )


def spelled(estimates: pd.Series, lower: pd.Series, upper: pd.Series) -> list[str]:
    """Return ``0.62 (0.55 to 0.70)``, or a blank where the estimate is withheld."""
    return [
        "" if np.isnan(mid) else f"{mid:.3f} ({low:.3f} to {high:.3f})"
        for mid, low, high in zip(estimates, lower, upper, strict=True)
    ]

"""The result of `fit_mdr`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import report
from amrjax.errors import InputError
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import (
    OF_ALL,
    OF_PAIR,
    Sites,
    pair_sites,
    row_draws,
    row_names,
    rows_of,
    subject_names,
)
from amrjax.mixture.inference.diagnostics import COLUMNS
from amrjax.mixture.inference.predictive import PredictiveCheck
from amrjax.mixture.multidrug import classes_resisted, independent_weights
from amrjax.mixture.options import FIT_PLOTS
from amrjax.mixture.support import Verdict
from amrjax.options import choice
from amrjax.reference import drug_name, find_drug
from amrjax.report import Decimal, Note, Notes, Page, Printable, in_words, note

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

_SUBSET = 0.2  # a drug tested on less than this share of the isolates may have been tested for a reason
_POOR_FIT = 0.1


def _percent(share: float) -> str:
    return f"{share:.2%}" if share >= 5e-5 else "under 0.01%"


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printable):
    """The posterior of the mixture for two to five drugs.

    Attributes
    ----------
    divergences : int
    """

    _estimates: np.ndarray  # the summary's
    divergences: int
    _verdict: Verdict
    _data: DrugSet
    _sites: Sites
    _checks: dict[int, PredictiveCheck]  # by the index of the pair

    @classmethod
    def unsampled(cls, data: DrugSet, verdict: Verdict) -> "Fit":
        return cls(np.full((len(row_names(data.drugs)), len(COLUMNS)), np.nan), 0, verdict, data, {}, {})

    @cached_property
    def summary(self) -> pd.DataFrame:
        """Rows ``rho``, ``phi``, ``joint_upper``, and each drug's ``p``, ``sigma`` and two means.

        The means are ``mu_lower`` and ``mu_upper``. With three drugs or more the rows are ``rho[AMP,CHL]``
        and so on, with ``mdr``, ``mdr_excess`` and each ``pattern``.

        The columns are ``mean``, ``sd``, the 95% interval ``lower`` and ``upper``, and the
        rank-normalised ``ess``, ``r_hat`` and ``ess_tail``. What the data do not support is NaN.
        """
        return pd.DataFrame(self._estimates, row_names(self.drugs), COLUMNS, copy=True)

    def _values(self, estimand: str, column: str = "mean") -> np.ndarray:
        """Return a column of the summary, for each of an estimand's rows."""
        return self._estimates[rows_of(self._data.structure, estimand), COLUMNS.index(column)]

    @property
    def status(self) -> str:
        """One of ok, phi_only, rho_only, partial, not_identified, too_few, not_converged and failed."""
        return self._verdict.status

    @property
    def reason(self) -> str:
        """Why anything is withheld."""
        return Notes().record([self._verdict.reasons])[0]

    @property
    def drugs(self) -> tuple[str, ...]:
        """The drugs' codes."""
        return self._data.drugs

    @property
    def n(self) -> int:
        """The number of isolates with both of two drugs' MICs, or with any of more."""
        return self._data.cells.n

    @property
    def spearman(self) -> pd.Series:
        """Spearman's ``rho`` of the readings, and ``phi`` of the laboratory's R against the rest."""
        names, structure = row_names(self.drugs), self._data.structure
        by_pair = (
            (names[rows_of(structure, name)[index]], values[index])
            for index in range(len(structure.pairs))
            for name, values in self._data.spearman.items()
        )
        return pd.Series(dict(by_pair))

    @property
    def resistant(self) -> pd.Series:
        """Each drug's share that the laboratory calls resistant. NaN without categories."""
        return pd.Series(self._data.resistant, self.drugs)

    @property
    def mdr_in_panel(self) -> float:
        """The share that the laboratory calls resistant in three classes or more of its whole panel.

        NaN without categories, and for two drugs.
        """
        return self._data.panel.share

    @property
    def misfit(self) -> float:
        """The share of isolates that would have to move for the worst pair's counts to match the model's."""
        return max((check.misfit for check in self._checks.values()), default=np.nan)

    @property
    def p_fit(self) -> float:
        """The worst pair's predictive p-value. With thousands of real isolates it is nearly always 0."""
        return min((check.p_value for check in self._checks.values()), default=np.nan)

    @property
    def note(self) -> str:
        """What to bear in mind when reading the estimates."""
        return Notes().record([self._notes])[0]

    @property
    def _notes(self) -> tuple[Note, ...]:
        notes = []
        by_drug = zip(self.drugs, self._data.tested, self._data.resistant, self._values("p"), strict=True)
        for drug, tested, resistant, upper in by_drug:
            if tested < _SUBSET:
                notes.append(note("mdr_small_subset", drug=drug, share=Decimal(tested, ".1%")))
            if resistant < upper / 2:
                shares = {"upper": Decimal(upper, ".1%"), "resistant": Decimal(resistant, ".1%")}
                notes.append(note("mdr_not_resistant", drug=drug, **shares))
        if self.misfit > _POOR_FIT and self.p_fit < 0.01:
            notes.append(note("mdr_poor_fit", share=Decimal(self.misfit, ".0%")))
        return tuple(notes)

    @property
    def patterns(self) -> pd.DataFrame:
        """A row for each pattern of three drugs or more, with a column for each drug that is True if upper.

        ``classes`` counts the drug classes in it. Its ``share``, from ``lower`` to ``upper``, stands beside
        what ``independent`` drugs would give, and the share ``resistant`` by the laboratory's categories.
        """
        if not self._data.structure.joint:
            raise InputError("Patterns need three drugs or more. For two, see joint_upper and p.")
        return pd.DataFrame(self._data.structure.upper, columns=self.drugs).assign(
            pattern=subject_names(self.drugs, "pattern"),
            classes=classes_resisted(self._data.drug_classes),
            share=self._values("pattern"),
            lower=self._values("pattern", "lower"),
            upper=self._values("pattern", "upper"),
            independent=independent_weights(self._values("p")),
            resistant=self._data.shares(range(len(self.drugs))),
        )

    def plot(self, kind: str | None = None, *, pair: Sequence[str] | None = None) -> "Figure":
        """Return a Matplotlib figure.

        Parameters
        ----------
        kind : {"mics", "cells", "traces", "patterns"}, optional
            The readings with the fitted components, observed against expected counts, the chains, or the
            share of each pattern. By default the first for two drugs, and the last for more.
        pair : two str, optional
            Which of three drugs or more the first two kinds show. By default, the first two.
        """
        data = self._data
        kind = choice(
            "kind", kind or ("patterns" if data.structure.joint and pair is None else "mics"), FIT_PLOTS
        )
        if pair is not None and kind not in ("mics", "cells"):
            raise InputError(f"pair= has no effect on the {kind} plot.")
        title, notes = self._title, list(filter(None, [self.reason, self.note]))
        index = 0 if pair is None else self._find_pair(pair)
        drugs = [self.drugs[d] for d in data.structure.pairs[index]]
        if kind == "patterns" and self.patterns["share"].notna().all():
            return report.plot_patterns(self.patterns, self.drugs, title=title, notes=self._about_mdr + notes)
        if kind == "mics":
            cells, fitted = data.pair_cells[index], self._fitted(index)
            return report.plot_mics(cells.bounds, cells.counts, drugs, **fitted, title=title, notes=notes)
        if kind == "traces" and self._sites:
            draws = dict(zip(row_names(self.drugs), row_draws(self._sites, data.structure), strict=True))
            return report.plot_traces(draws, title=title, notes=notes)
        if kind == "cells" and (check := self._checks.get(index)):
            grids = check.edges, check.observed, check.expected
            return report.plot_cells(*grids, drugs, title=title, notes=notes)
        raise InputError(f"There is no fit to plot as {kind!r}. {self.reason}")

    def _fitted(self, pair: int) -> dict[str, Any]:
        """Return the posterior means of a pair's parameters, or None for each if it has no components."""
        rho, phi = (self._values(name)[pair] for name in ("rho", "phi"))
        if np.isnan(phi):
            return dict.fromkeys(("mu", "sigma", "rho", "weights"))
        sites = pair_sites(self._sites, self._data.structure, self._data.structure.pairs[pair])
        return {name: draws.mean(axis=(0, 1)) for name, draws in sites.items()} | {"rho": rho}

    def _find_pair(self, names: Sequence[str]) -> int:
        codes = {name if name in self.drugs else getattr(find_drug(name), "code", name) for name in names}
        for index, pair in enumerate(self._data.structure.pairs):
            if codes == {self.drugs[d] for d in pair}:
                return index
        raise InputError(f"pair must name two of {', '.join(self.drugs)}, not {names!r}.")

    @property
    def _title(self) -> str:
        return f"MDR mixture of {in_words(map(drug_name, self.drugs))}, {self.n:,} isolates"

    @property
    def _about_mdr(self) -> list[str]:
        mean, lower, upper = self.summary.loc["mdr", ["mean", "lower", "upper"]]
        lines, panel = [], self._data.panel
        if not np.isnan(mean):
            lines.append(
                f"mdr: {_percent(mean)} ({_percent(lower)} to {_percent(upper)}) are in upper components for "
                f"three drug classes or more, among {', '.join(self.drugs)} only."
            )
        if panel.assessed:
            lines.append(
                f"Over its whole panel of {panel.classes} classes, the laboratory calls {panel.share:.2%} "
                f"of {panel.assessed:,} isolates resistant in three or more."
            )
        return lines

    @property
    def table(self) -> pd.DataFrame:
        """The summary as it is saved, with Spearman's estimates, the laboratory's shares and the status."""
        table = self.summary.assign(spearman=self.spearman, resistant=self.resistant.rename("p[{}]".format))
        if self._data.structure.joint:
            table.loc[table.index.str.startswith("pattern["), "resistant"] = self.patterns["resistant"].array
            table.loc["mdr", "resistant"] = self._data.multidrug
            table.loc["mdr", "resistant_in_panel"] = self.mdr_in_panel
        table = table.assign(status=self.status, reason=self.reason, note=self.note)
        return table.reset_index(names="parameter")

    @cached_property
    def posterior(self) -> "xarray.Dataset":
        """The raw draws by ``chain`` and ``draw``, whatever the summary withholds. ArviZ accepts them."""
        import xarray

        if not self._sites:
            raise InputError(f"These drugs were not sampled. {self.reason}")
        chains, draws, _ = self._sites["p"].shape
        axes = {"mu": ["drug", "component"], "sigma": ["drug"], "p": ["drug"], "weights": ["latent_class"]}
        coordinates = {
            "chain": np.arange(chains),
            "draw": np.arange(draws),
            "drug": list(self.drugs),
            "component": ["lower", "upper"],
            "latent_class": ["".join(map(str, components)) for components in self._data.structure.classes],
        }
        if self._data.structure.joint:
            axes |= {name: ["pair"] for name in OF_PAIR}
            coordinates["pair"] = subject_names(self.drugs, "pair")
        variables = {name: (["chain", "draw", *axes.get(name, [])], x) for name, x in self._sites.items()}
        return xarray.Dataset(variables, coordinates)

    def _page(self, rows: int | None) -> Page:
        table = self.table.set_index("parameter").loc[:, :"resistant"].drop(columns="ess_tail")
        table = table[table["mean"].notna() | table.index.str.startswith((*OF_ALL, *OF_PAIR))]
        digits = "{:.4f}" if self._data.structure.joint else "{:.3f}"
        shown = table.map(digits.format).assign(ess=table["ess"].map("{:.0f}".format))
        shown = shown.assign(r_hat=table["r_hat"].map("{:.3f}".format)).where(table.notna(), "")
        shown = shown.loc[:, table.notna().any() | (table.columns == "mean")].reset_index(names="")
        remarks = [
            " ".join(filter(None, [f"Status: {self.status}.", self.reason, self.note])),
            *(self._about_mdr if self._data.structure.joint else []),
            "rho correlates log2 MICs within components, and phi being in the upper ones. Intervals are 95%.",
        ]
        if len(table) < len(self.summary) and self.status in ("ok", "phi_only"):
            remarks.append("Means and sds that the panel does not pin down are left out.")
        if self._checks:
            remarks.append(
                f"Misfit {self.misfit:.1%}, predictive p {self.p_fit:.2f}, {self.divergences} divergences."
            )
        return Page(self._title, shown.iloc[:rows], [""] * len(shown.iloc[:rows]), remarks, len(shown))

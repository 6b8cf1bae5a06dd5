"""The result of `fit_mdr`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import options, report
from amrjax.errors import InputError
from amrjax.mixture.cells import latent_classes
from amrjax.mixture.drug_set import DrugSet
from amrjax.mixture.estimands import (
    OF_ALL,
    OF_PAIR,
    Sites,
    of_pair,
    pattern_names,
    patterns_of,
    row_names,
    rows_of,
)
from amrjax.mixture.inference.predictive import Check
from amrjax.mixture.multidrug import classes_resisted, independent_weights
from amrjax.mixture.options import FIT_PLOTS
from amrjax.reference import drug_name, find_drug
from amrjax.report import Page, Printable, in_words

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

_SUBSET = 0.2  # a drug tested on less than this share of the isolates may have been tested for a reason
_POOR_FIT = 0.1
_AXES = {"mu": ["drug", "component"], "sigma": ["drug"], "p": ["drug"], "weights": ["latent_class"]}


def _percent(share: float) -> str:
    return f"{share:.2%}" if share >= 5e-5 else "under 0.01%"


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printable):
    """The posterior of the mixture for two to five drugs.

    Attributes
    ----------
    summary : DataFrame
        Rows ``rho``, ``phi``, ``joint_upper``, and each drug's ``p``, ``sigma``, ``mu_lower`` and
        ``mu_upper``. With three drugs or more they are ``rho[AMP,CHL]`` and so on, with ``mdr``,
        ``mdr_excess`` and each ``pattern``. Columns ``mean``, ``sd``, the 95% interval ``lower`` and
        ``upper``, and rank-normalised ``ess`` and ``r_hat``. What the data do not support is NaN.
    status : {"ok", "phi_only", "rho_only", "partial", "not_identified", "too_few", "not_converged"}
    reason : str
        Why anything is withheld.
    divergences : int
    """

    summary: pd.DataFrame
    status: str
    reason: str
    divergences: int
    _data: DrugSet
    _sites: Sites
    _checks: dict[int, Check]  # by the place of the pair

    @classmethod
    def unsampled(cls, data: DrugSet, status: str, reason: str) -> "Fit":
        blank = pd.DataFrame(np.nan, row_names(data), ["mean", "sd", "lower", "upper", "ess", "r_hat"])
        return cls(blank, status, reason, 0, data, {}, {})

    @property
    def drugs(self) -> tuple[str, ...]:
        """The drugs' codes."""
        return self._data.drugs

    @property
    def n(self) -> int:
        """The number of isolates with both of two drugs' MICs, or with any of more."""
        return self._data.n

    @property
    def spearman(self) -> pd.Series:
        """Spearman's ``rho`` of the readings, and ``phi`` of the laboratory's R against the rest."""
        return pd.Series(self._data.spearman)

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
        notes = []
        for drug, tested, resistant in zip(self.drugs, self._data.tested, self._data.resistant, strict=True):
            if tested < _SUBSET:
                notes.append(
                    f"Small subset: {drug} was tested on {tested:.1%} of the isolates, perhaps selected ones."
                )
            if resistant < (upper := self.summary.at[f"p[{drug}]", "mean"]) / 2:
                notes.append(
                    f"Not a resistant component: {upper:.1%} are in {drug}'s upper one, and the laboratory "
                    f"calls {resistant:.1%} resistant."
                )
        if self.misfit > _POOR_FIT and self.p_fit < 0.01:
            notes.append(f"Poor fit: the model misplaces {self.misfit:.0%} of the isolates.")
        return " ".join(notes)

    @property
    def patterns(self) -> pd.DataFrame:
        """A row for each pattern of three drugs or more, with a column for each drug that is True if upper.

        ``classes`` counts the drug classes in it. Its ``share``, from ``lower`` to ``upper``, stands beside
        what ``independent`` drugs would give, and the share ``resistant`` by the laboratory's categories.
        """
        if not self._data.joint:
            raise InputError("Patterns need three drugs or more. For two, see joint_upper and p.")
        rows = self.summary.loc[pattern_names(self.drugs)].rename(columns={"mean": "share"})
        p = self.summary.loc[[f"p[{drug}]" for drug in self.drugs], "mean"].to_numpy()
        return pd.DataFrame(latent_classes(len(p)), columns=self.drugs).assign(
            pattern=patterns_of(self.drugs),
            classes=classes_resisted(self._data.classes),
            **{name: rows[name].to_numpy() for name in ("share", "lower", "upper")},
            independent=independent_weights(p),
            resistant=self._data.shares(range(len(p))),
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
        kind = options.choice(
            "kind", kind or ("patterns" if data.joint and pair is None else "mics"), FIT_PLOTS
        )
        if pair is not None and kind not in FIT_PLOTS[:2]:
            raise InputError(f"pair= has no effect on the {kind} plot.")
        text: dict[str, Any] = {"title": self._title, "notes": list(filter(None, [self.reason, self.note]))}
        place = 0 if pair is None else self._find_pair(pair)
        (counts, bounds), drugs = (
            data.cells.among(data.pairs[place]),
            [self.drugs[d] for d in data.pairs[place]],
        )
        if kind == "patterns" and self.patterns["share"].notna().all():
            text["notes"] = [*self._about_mdr(), *text["notes"]]
            return report.plot_patterns(self.patterns, self.drugs, **text)
        if kind == "mics":
            fitted: dict[str, Any] = dict.fromkeys(("mu", "sigma", "rho", "weights"))
            rho, phi = (self.summary.at[data.name(name, data.pairs[place]), "mean"] for name in OF_PAIR[:2])
            if not np.isnan(phi):
                fitted = {name: x.mean(axis=(0, 1)) for name, x in of_pair(self._sites, data, place).items()}
                fitted["rho"] = rho
            return report.plot_mics(bounds, counts, drugs, **fitted, **text)
        if kind == "traces" and self._sites:
            return report.plot_traces(rows_of(self._sites, data), **text)
        if kind == "cells" and place in self._checks:
            return report.plot_cells(*self._checks[place][:3], drugs, **text)
        raise InputError(f"There is no fit to plot as {kind!r}. {self.reason}")

    def _find_pair(self, pair: Sequence[str]) -> int:
        codes = {name if name in self.drugs else getattr(find_drug(name), "code", name) for name in pair}
        for place, own in enumerate(self._data.pairs):
            if codes == {self.drugs[d] for d in own}:
                return place
        raise InputError(f"pair must name two of {', '.join(self.drugs)}, not {pair!r}.")

    @property
    def _title(self) -> str:
        return f"MDR mixture of {in_words(map(drug_name, self.drugs))}, {self.n:,} isolates"

    def _about_mdr(self) -> list[str]:
        (mean, _, lower, upper, *_), panel = self.summary.loc["mdr"], self._data.panel
        ours = (
            f"mdr: {_percent(mean)} ({_percent(lower)} to {_percent(upper)}) are in upper components for "
            f"three drug classes or more, among {', '.join(self.drugs)} only."
        )
        theirs = (
            f"Over its whole panel of {panel.classes} classes, the laboratory calls {self.mdr_in_panel:.2%} "
            f"of {panel.assessed:,} isolates resistant in three or more."
        )
        return [ours] * (not np.isnan(mean)) + [theirs] * bool(panel.assessed)

    @property
    def table(self) -> pd.DataFrame:
        """The summary as it is saved, with Spearman's estimates, the laboratory's shares and the status."""
        table = self.summary.assign(spearman=self.spearman, resistant=self.resistant.rename("p[{}]".format))
        if self._data.joint:
            table.loc[pattern_names(self.drugs), "resistant"] = self._data.shares(range(len(self.drugs)))
            table.loc["mdr", "resistant"] = self._data.multidrug
            table.loc["mdr", "resistant_in_panel"] = self.mdr_in_panel
        return table.assign(status=self.status, reason=self.reason, note=self.note).reset_index(
            names="parameter"
        )

    @cached_property
    def posterior(self) -> "xarray.Dataset":
        """The raw draws by ``chain`` and ``draw``, whatever the summary withholds. ArviZ accepts them."""
        import xarray

        if not self._sites:
            raise InputError(f"These drugs were not sampled. {self.reason}")
        chains, draws, drugs = self._sites["p"].shape
        axes, coordinates = (
            _AXES,
            {
                "chain": np.arange(chains),
                "draw": np.arange(draws),
                "drug": list(self.drugs),
                "component": ["lower", "upper"],
                "latent_class": [f"{number:0{drugs}b}" for number in range(2**drugs)],
            },
        )
        if self._data.joint:
            axes = axes | {name: ["pair"] for name in OF_PAIR}
            coordinates["pair"] = [f"{self.drugs[a]},{self.drugs[b]}" for a, b in self._data.pairs]
        variables = {name: (["chain", "draw", *axes.get(name, [])], x) for name, x in self._sites.items()}
        return xarray.Dataset(variables, coordinates)

    def _page(self, rows: int | None) -> Page:
        table = self.table.set_index("parameter").loc[:, :"resistant"]
        table = table[table["mean"].notna() | table.index.str.startswith((*OF_ALL, *OF_PAIR))]
        digits = "{:.4f}" if self._data.joint else "{:.3f}"
        shown = table.map(digits.format).assign(ess=table["ess"].map("{:.0f}".format))
        shown = shown.assign(r_hat=table["r_hat"].map("{:.3f}".format)).where(table.notna(), "")
        shown = shown.loc[:, table.notna().any() | (table.columns == "mean")].reset_index(names="")
        remarks = [
            " ".join(filter(None, [f"Status: {self.status}.", self.reason, self.note])),
            *(self._about_mdr() if self._data.joint else []),
            "rho correlates log2 MICs within components, and phi being in the upper ones. Intervals are 95%.",
        ]
        if len(table) < len(self.summary) and self.status in ("ok", "phi_only"):
            remarks.append("Means and sds that the panel does not pin down are left out.")
        if self._checks:
            remarks.append(
                f"Misfit {self.misfit:.1%}, predictive p {self.p_fit:.2f}, {self.divergences} divergences."
            )
        return Page(self._title, shown.iloc[:rows], [""] * len(shown.iloc[:rows]), remarks, len(shown))

"""The result of `fit_mdr`."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from amrjax import options, report
from amrjax.errors import InputError
from amrjax.mixture.checks import Check
from amrjax.mixture.pairs import Pair
from amrjax.mixture.status import Support
from amrjax.reference import drug_name
from amrjax.report.printing import Page, Printable

if TYPE_CHECKING:
    import xarray
    from matplotlib.figure import Figure

PLOTS = ("mics", "cells", "traces")
_SUBSET = 0.2  # a drug tested on less than this share of the isolates may have been tested for a reason
_POOR_FIT = 0.1
_WIDEST_MEAN = 0.5  # posterior sd, in dilutions

_OF_PAIR, _OF_DRUG = ("rho", "phi", "joint_upper"), ("p", "sigma", "mu_lower", "mu_upper")
_AXES = {"mu": ["drug", "component"], "sigma": ["drug"], "p": ["drug"], "weights": ["latent_class"]}


def _row_names(drugs: tuple[str, str]) -> list[str]:
    return [*_OF_PAIR, *(f"{name}[{drug}]" for name in _OF_DRUG for drug in drugs)]


def rows_of(sites: dict[str, np.ndarray], drugs: tuple[str, str]) -> dict[str, np.ndarray]:
    """Return the draws of each row of the summary."""
    sites = sites | {"mu_lower": sites["mu"][..., 0], "mu_upper": sites["mu"][..., 1]}
    draws = [
        *(sites[name] for name in _OF_PAIR),
        *(sites[name][..., d] for name in _OF_DRUG for d in range(2)),
    ]
    return dict(zip(_row_names(drugs), draws, strict=True))


def reported(support: Support, summary: pd.DataFrame) -> np.ndarray:
    """Return which rows of the summary the data support. A drug's own rows need its two components."""
    p = np.array([not why and (support.rho or support.phi) for why in support.no_component])
    # Beyond the panel, only the prior bounds a mean.
    means = np.tile(p, 2) & (summary["sd"].to_numpy()[-4:] < _WIDEST_MEAN)
    return np.array([support.rho, support.phi, support.phi, *p, *p & support.rho, *means])


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Printable):
    """The posterior of the mixture for two drugs.

    Attributes
    ----------
    summary : DataFrame
        Rows ``rho``, ``phi``, ``joint_upper``, and each drug's ``p``, ``sigma``, ``mu_lower`` and
        ``mu_upper``. Columns ``mean``, ``sd``, the 95% interval ``lower`` and ``upper``, and rank-normalised
        ``ess`` and ``r_hat``. What the data do not support is NaN.
    status : {"ok", "phi_only", "rho_only", "not_identified", "too_few", "not_converged"}
    reason : str
        Why anything is withheld.
    divergences : int
    """

    summary: pd.DataFrame
    status: str
    reason: str
    divergences: int
    _pair: Pair
    _sites: dict[str, np.ndarray]
    _check: Check | None

    @classmethod
    def unsampled(cls, pair: Pair, status: str, reason: str) -> "Fit":
        blank = pd.DataFrame(np.nan, _row_names(pair.drugs), ["mean", "sd", "lower", "upper", "ess", "r_hat"])
        return cls(blank, status, reason, 0, pair, {}, None)

    @property
    def drugs(self) -> tuple[str, str]:
        """The two drugs' codes."""
        return self._pair.drugs

    @property
    def n(self) -> int:
        """The number of isolates with both MICs."""
        return self._pair.n

    @property
    def spearman(self) -> pd.Series:
        """Spearman's ``rho`` of the readings, and ``phi`` of the laboratory's R against the rest."""
        return pd.Series(self._pair.spearman)

    @property
    def resistant(self) -> pd.Series:
        """Each drug's share that the laboratory calls resistant. NaN without categories."""
        return pd.Series(self._pair.resistant, self.drugs)

    @property
    def misfit(self) -> float:
        """The share of isolates that would have to move for the counts to match the model's."""
        return self._check.misfit if self._check else np.nan

    @property
    def p_fit(self) -> float:
        """The predictive p-value of the deviance. With thousands of real isolates it is nearly always 0."""
        return self._check.p_value if self._check else np.nan

    @property
    def note(self) -> str:
        """What to bear in mind when reading the estimates."""
        notes = []
        for drug, tested, resistant in zip(self.drugs, self._pair.tested, self._pair.resistant, strict=True):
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

    def plot(self, kind: str = "mics") -> "Figure":
        """Return a Matplotlib figure.

        Parameters
        ----------
        kind : {"mics", "cells", "traces"}
            The readings with the fitted components, observed against expected counts, or the chains.
        """
        kind, (counts, bounds) = options.choice("kind", kind, PLOTS), self._pair.cells
        text: dict[str, Any] = {
            "title": self._title,
            "notes": [each for each in (self.reason, self.note) if each],
        }
        if kind == "mics":
            fitted: dict[str, Any] = dict.fromkeys(("mu", "sigma", "rho", "weights"))
            if self.status in ("ok", "phi_only"):
                fitted = {name: self._sites[name].mean(axis=(0, 1)) for name in fitted}
                fitted["rho"] = self.summary.at["rho", "mean"]
            return report.plot_mics(bounds, counts, self.drugs, **fitted, **text)
        if kind == "traces" and self._sites:
            return report.plot_traces(rows_of(self._sites, self.drugs), **text)
        if kind == "cells" and self._check:
            return report.plot_cells(*self._check[:3], self.drugs, **text)
        raise InputError(f"There is no fit to plot as {kind!r}. {self.reason}")

    @property
    def _title(self) -> str:
        return f"MDR mixture of {' and '.join(map(drug_name, self.drugs))}, {self.n:,} isolates"

    @property
    def table(self) -> pd.DataFrame:
        """The summary as it is saved, with Spearman's estimates, the laboratory's shares and the status."""
        table = self.summary.assign(spearman=self.spearman, resistant=self.resistant.rename("p[{}]".format))
        return table.assign(status=self.status, reason=self.reason, note=self.note).reset_index(
            names="parameter"
        )

    @cached_property
    def posterior(self) -> "xarray.Dataset":
        """The raw draws by ``chain`` and ``draw``, whatever the summary withholds. ArviZ accepts them."""
        import xarray

        if not self._sites:
            raise InputError(f"This pair was not sampled. {self.reason}")
        chains, draws = self._sites["rho"].shape
        coordinates = {
            "chain": np.arange(chains),
            "draw": np.arange(draws),
            "drug": list(self.drugs),
            "component": ["lower", "upper"],
            "latent_class": ["00", "01", "10", "11"],
        }
        variables = {name: (["chain", "draw", *_AXES.get(name, [])], x) for name, x in self._sites.items()}
        return xarray.Dataset(variables, coordinates)

    def _page(self, rows: int | None) -> Page:
        table = self.table.set_index("parameter").loc[:, :"resistant"]
        table = table[table["mean"].notna() | table.index.isin(_OF_PAIR)]
        shown = (
            table.map("{:.3f}".format).assign(ess=table["ess"].map("{:.0f}".format)).where(table.notna(), "")
        )
        shown = shown.loc[:, table.notna().any() | (table.columns == "mean")].reset_index(names="")
        remarks = [
            " ".join(filter(None, [f"Status: {self.status}.", self.reason, self.note])),
            "rho correlates log2 MICs within components, and phi being in the upper ones. Intervals are 95%.",
        ]
        if len(table) < len(self.summary) and self.status in ("ok", "phi_only"):
            remarks.append("Means and sds that the panel does not pin down are left out.")
        if self._check:
            remarks.append(
                f"Misfit {self.misfit:.1%}, predictive p {self.p_fit:.2f}, {self.divergences} divergences."
            )
        return Page(self._title, shown, [""] * len(shown), remarks, len(shown))

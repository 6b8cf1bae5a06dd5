"""`fit_mdr`: from isolates to a posterior that has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from amrjax.errors import InputError
from amrjax.isolates import read
from amrjax.mixture.cells import Cells
from amrjax.mixture.diagnostics import shortfall, summarise
from amrjax.mixture.model import mdr_model
from amrjax.mixture.pairs import Pair, readings_of, species_of
from amrjax.mixture.priors import Priors, check_priors, choose_priors
from amrjax.mixture.result import Fit, reported, rows_of
from amrjax.mixture.sampling import Effort, Target, sample
from amrjax.mixture.starts import find_modes
from amrjax.mixture.status import FEWEST_ISOLATES, from_posterior, from_readings
from amrjax.runtime import options
from amrjax.runtime.devices import Device, find_device
from amrjax.runtime.keys import label_keys

_ATTEMPTS = 3


@dataclass(frozen=True)
class Settings:
    """The checked options of a fit."""

    priors: str | Priors
    effort: Effort
    seed: int
    device: Device

    @classmethod
    def of(
        cls, priors: str | Priors, chains: int, warmup: int, draws: int, seed: int, device: Any
    ) -> "Settings":
        effort = Effort(
            options.whole_number("chains", chains, 1, 64),
            options.whole_number("warmup", warmup, 10, 100_000),
            options.whole_number("draws", draws, 10, 100_000),
        )
        return cls(check_priors(priors), effort, options.random_seed(seed), find_device(device))


def fit_mdr(
    isolates: Any,
    drugs: Sequence[str],
    *,
    priors: str | Priors = "default",
    chains: int = 4,
    warmup: int = 500,
    draws: int = 1000,
    seed: int = 0,
    device: str | Device | None = None,
    progress: bool | None = None,
) -> Fit:
    """Estimate how two drugs fail together, from their MICs in one species.

    Parameters
    ----------
    isolates : DataFrame or path
        Anything that `read` takes. The isolates with an MIC for both drugs are used.
    drugs : two str
    priors : {"default", "paper"} or Priors
        The default ones are on the scale of real MICs. The paper's are so wide that components beyond the
        panel may not converge.
    chains, warmup, draws : int
        NUTS's chains, and each one's iterations. A fit that has not converged is retried with more.
    seed : int
    device : str or jax.Device, optional
        ``"cpu"``, ``"gpu"`` or ``"gpu:1"``. JAX's default otherwise.
    progress : bool, optional
        Whether long work shows a progress bar. By default it does on a terminal.

    Returns
    -------
    Fit

    Examples
    --------
    >>> import amrjax
    >>> fit = amrjax.fit_mdr(amrjax.example_mics(), ["AMP", "CHL"])
    >>> fit.status, fit.summary.loc[["rho", "phi"], "mean"].round(1).tolist()
    ('ok', [0.5, 0.7])
    """
    settings = Settings.of(priors, chains, warmup, draws, seed, device)
    return fit_pair(_one_pair(isolates, drugs), settings, (), progress)


def model_arguments(
    isolates: Any, drugs: Sequence[str], *, priors: str | Priors = "default"
) -> tuple[Cells, Priors]:
    """Return the arguments of `mdr_model`, for use with NumPyro's own tools.

    Examples
    --------
    >>> import amrjax
    >>> cells, priors = model_arguments(amrjax.example_mics(), ["AMP", "CHL"])
    >>> int(cells.counts.sum())
    1000
    """
    cells = _one_pair(isolates, drugs).cells
    return cells, choose_priors(check_priors(priors), cells)


def _one_pair(isolates: Any, drugs: Sequence[str]) -> Pair:
    table = read(isolates)
    readings = readings_of(table, drugs)
    if len(readings) != 2:
        raise InputError(f"fit_mdr takes two drugs, not {len(readings)}.")
    if len(species := species_of(table).value_counts().loc[lambda n: n > 0]) > 1:
        listed = ", ".join(f"{name} ({n:,})" for name, n in species.head(4).items())
        raise InputError(
            f"The table mixes {len(species)} species, led by {listed}. Their differences would pass for "
            f"co-resistance. Fit one at a time: isolates[isolates['organism'] == {species.index[0]!r}], or "
            "--by organism on the command line."
        )
    pair = Pair.of(*readings)
    if pair.n == 0:
        raise InputError(f"No isolate has an MIC for both {pair.drugs[0]} and {pair.drugs[1]}.")
    return pair


def fit_pair(pair: Pair, settings: Settings, label: tuple[str, ...], progress: bool | None) -> Fit:
    """Fit one pair, unless its readings can support nothing. ``label`` names its stratum."""
    if pair.n < FEWEST_ISOLATES:
        reason = f"{pair.n} isolates have both MICs, and {FEWEST_ISOLATES} are needed."
        return Fit.unsampled(pair, "too_few", reason)
    possible = from_readings(pair.cells, pair.drugs)
    if possible.status == "not_identified":
        return Fit.unsampled(pair, possible.status, possible.reason)

    target = Target(mdr_model, (pair.cells, choose_priors(settings.priors, pair.cells)), settings.device)
    modes, effort = find_modes(target, pair.cells), settings.effort
    for key in label_keys(settings.seed, [(*label, *pair.drugs, str(i)) for i in range(_ATTEMPTS)]):
        draws = sample(target, modes, effort, key, progress)
        summary = summarise(rows_of(draws.sites, pair.drugs))
        support = from_posterior(possible, draws.sites, pair.n, pair.drugs)
        shown = reported(support)
        if not (fault := shortfall(summary[shown], draws.diverging)):
            break
        effort = effort.raised()
    summary.loc[~shown | bool(fault), "mean":"upper"] = np.nan
    status, reason = ("not_converged", fault) if fault else (support.status, support.reason)
    return Fit(summary, status, reason, int(draws.diverging.sum()), pair, draws.sites)

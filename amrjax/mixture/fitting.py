"""`fit_mdr`: from isolates to a posterior that has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from amrjax import options
from amrjax.errors import InputError
from amrjax.isolates import read
from amrjax.mixture.cells import Cells
from amrjax.mixture.checks import predictive_check
from amrjax.mixture.diagnostics import shortfall, summarise
from amrjax.mixture.model import with_default_priors, with_paper_priors
from amrjax.mixture.pairs import Pair, readings_of, species_of
from amrjax.mixture.priors import Priors, anchors, check_priors, default_priors, paper_priors
from amrjax.mixture.result import Fit, reported, rows_of
from amrjax.mixture.sampling import Effort, sample
from amrjax.mixture.starts import find_modes
from amrjax.mixture.status import FEWEST_ISOLATES, from_posterior, from_readings, too_few
from amrjax.mixture.target import Runner, Target
from amrjax.runtime.devices import Device, find_device
from amrjax.runtime.keys import label_keys

_ATTEMPTS = 3


@dataclass(frozen=True)
class Settings:
    """The checked options of a fit."""

    priors: str | Priors
    effort: Effort
    seed: int
    precision: str | None

    @classmethod
    def of(
        cls, priors: str | Priors, chains: int, warmup: int, draws: int, seed: int, precision: str | None
    ) -> "Settings":
        effort = Effort(
            options.whole_number("chains", chains, 1, 64),
            options.whole_number("warmup", warmup, 10, 100_000),
            options.whole_number("draws", draws, 10, 100_000),
        )
        if precision is not None:
            options.choice("precision", precision, ("float64", "float32"))
        return cls(check_priors(priors), effort, options.random_seed(seed), precision)

    def runner(self, device: str | Device | None) -> Runner:
        """Return how one fit runs on ``device``. TPUs have no float64."""
        place = find_device(device)
        return Runner(
            place, place.platform != "tpu" if self.precision is None else self.precision == "float64"
        )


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
    precision: str | None = None,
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
        ``"cpu"``, ``"gpu"`` or ``"gpu:1"``. By default the CPU, since one fit is a long chain of tiny steps.
    precision : {"float64", "float32"}, optional
        float64, except on a TPU.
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
    settings = Settings.of(priors, chains, warmup, draws, seed, precision)
    runner = settings.runner("cpu" if device is None else device)
    return fit_pair(_one_pair(isolates, drugs), settings, runner, (), progress)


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
    cells, priors = _one_pair(isolates, drugs).cells, check_priors(priors)
    own = priors if isinstance(priors, Priors) else Priors()
    return cells.laid_out(), paper_priors() if priors == "paper" else default_priors(anchors(cells), own)


def _one_pair(isolates: Any, drugs: Sequence[str]) -> Pair:
    table = read(isolates)
    readings = readings_of(table, drugs)
    if len(readings) != 2:
        raise InputError(f"fit_mdr takes two drugs, not {len(readings)}. screen_mdr fits every pair of more.")
    if len(species := species_of(table).value_counts().loc[lambda n: n > 0]) > 1:
        listed = ", ".join(f"{name} ({n:,})" for name, n in species.head(4).items())
        raise InputError(
            f"The table mixes {len(species)} species, led by {listed}. Their differences would pass for "
            f"co-resistance. Keep one, with isolates[isolates['organism'] == {species.index[0]!r}] "
            "(--organism), or fit each with screen_mdr (--by organism)."
        )
    pair = Pair.of(*readings)
    if pair.n == 0:
        raise InputError(f"No isolate has an MIC for both {pair.drugs[0]} and {pair.drugs[1]}.")
    return pair


def fit_pair(
    pair: Pair, settings: Settings, runner: Runner, label: tuple[str, ...], progress: bool | None
) -> Fit:
    """Fit one pair, with more effort until it converges. ``label`` names its stratum."""
    if pair.n < FEWEST_ISOLATES:
        return Fit.unsampled(pair, "too_few", too_few(pair.n))
    if (possible := from_readings(pair.cells, pair.drugs)).status == "not_identified":
        return Fit.unsampled(pair, possible.status, possible.reason)
    if settings.priors == "paper":
        target = Target(with_paper_priors, (pair.cells.laid_out(),), runner, tested=True)
    else:
        own = settings.priors if isinstance(settings.priors, Priors) else Priors()
        target = Target(
            with_default_priors,
            (pair.cells.laid_out(), anchors(pair.cells), own),
            runner,
            tested=settings.priors == "default",
        )
    modes, effort = find_modes(target, pair.cells), settings.effort
    for key in label_keys(settings.seed, [(*label, *pair.drugs, str(i)) for i in range(_ATTEMPTS)]):
        draws = sample(target, modes, effort, key, progress)
        summary = summarise(rows_of(draws.sites, pair.drugs))
        support = from_posterior(pair.cells, draws.sites, pair.drugs)
        shown = reported(support, summary)
        if not (fault := shortfall(summary[shown], draws.diverging)):
            break
        effort = effort.raised()
    summary.loc[~shown | bool(fault), "mean":"upper"] = np.nan
    status, reason = ("not_converged", fault) if fault else (support.status, support.reason)
    check = None if fault else predictive_check(pair.cells, draws.sites, key)
    return Fit(summary, status, reason, int(draws.diverging.sum()), pair, draws.sites, check)

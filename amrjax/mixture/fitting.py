"""`fit_mdr`: from isolates to a posterior that has been checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from amrjax import options
from amrjax.errors import InputError
from amrjax.isolates import read
from amrjax.mixture.cells import Cells, Counts
from amrjax.mixture.checks import predictive_check
from amrjax.mixture.drug_set import DrugSet, listed_drugs, readings_of, species_of
from amrjax.mixture.inference.diagnostics import shortfall, summarise
from amrjax.mixture.inference.sampling import Effort, sample
from amrjax.mixture.inference.starts import find_modes
from amrjax.mixture.inference.target import Runner, Target
from amrjax.mixture.joint.boxes import Boxes
from amrjax.mixture.model.priors import Priors, anchors, check_priors, default_priors, paper_priors
from amrjax.mixture.model.program import with_default_priors, with_paper_priors
from amrjax.mixture.multidrug import observe
from amrjax.mixture.result import Fit
from amrjax.mixture.rows import of_pair, reported, rows_of, with_multidrug
from amrjax.mixture.status import FEWEST_ISOLATES, find_support, nothing_to_sample
from amrjax.runtime.devices import Device, find_device
from amrjax.runtime.keys import label_keys

MOST_DRUGS = 5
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
        cls,
        priors: str | Priors,
        chains: int,
        warmup: int,
        draws: int,
        seed: int,
        precision: str | None,
        drugs: int = 2,
    ) -> "Settings":
        effort = Effort(
            options.whole_number("chains", chains, 1, 64),
            options.whole_number("warmup", warmup, 10, 100_000),
            options.whole_number("draws", draws, 10, 100_000),
        )
        if precision is not None:
            options.choice("precision", precision, ("float64", "float32"))
        return cls(check_priors(priors, drugs), effort, options.random_seed(seed), precision)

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
    """Estimate how two to five drugs fail together, from their MICs in one species.

    Parameters
    ----------
    isolates : DataFrame or path
        Anything that `read` takes.
    drugs : list of str
        Two drugs are fitted on the isolates that have both MICs. Three to five are fitted jointly on those
        that have any, which also estimates multidrug resistance.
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
    settings = Settings.of(priors, chains, warmup, draws, seed, precision, count_drugs(drugs))
    runner = settings.runner("cpu" if device is None else device)
    return fit_drugs(_one_species(isolates, drugs), settings, runner, (), progress)


def model_arguments(
    isolates: Any, drugs: Sequence[str], *, priors: str | Priors = "default"
) -> tuple[Cells | Boxes, Priors]:
    """Return the arguments of `mdr_model`, for use with NumPyro's own tools.

    Examples
    --------
    >>> import amrjax
    >>> cells, priors = model_arguments(amrjax.example_mics(), ["AMP", "CHL"])
    >>> int(cells.counts.sum())
    1000
    """
    priors = check_priors(priors, count_drugs(drugs))
    cells, own = _one_species(isolates, drugs).cells, priors if isinstance(priors, Priors) else Priors()
    chosen = paper_priors(cells.drugs) if priors == "paper" else default_priors(anchors(cells), own)
    return _laid_out(cells, "cpu"), chosen


def count_drugs(drugs: Any) -> int:
    """Return how many drugs one fit is asked for, refusing too many before any file is read."""
    count = len(listed_drugs(drugs))
    if not 2 <= count <= MOST_DRUGS:
        advice = " screen_mdr (amrjax screen) fits every pair of any number." * (count > 2)
        raise InputError(f"One fit takes from two drugs to five, not {count}.{advice}")
    return count


def _laid_out(cells: Counts, platform: str) -> Cells | Boxes:
    # A CPU wants blocks that stay in its cache, and an accelerator few steps.
    return cells.laid_out() if cells.drugs == 2 else Boxes.of(cells, width=64 if platform == "cpu" else 2048)


def _one_species(isolates: Any, drugs: Sequence[str]) -> DrugSet:
    table = read(isolates)
    readings = readings_of(table, drugs)
    if len(species := species_of(table).value_counts().loc[lambda n: n > 0]) > 1:
        listed = ", ".join(f"{name} ({n:,})" for name, n in species.head(4).items())
        raise InputError(
            f"The table mixes {len(species)} species, led by {listed}. Their differences would pass for "
            f"co-resistance. Keep one, with isolates[isolates['organism'] == {species.index[0]!r}] "
            "(--organism), or fit each with screen_mdr (--by organism)."
        )
    data = DrugSet.of(*readings)
    if data.joint:
        return replace(data, panel=observe(table, np.zeros(len(table), np.intp))[0])
    if data.n == 0:
        raise InputError(f"No isolate has an MIC for both {data.drugs[0]} and {data.drugs[1]}.")
    return data


def fit_drugs(
    data: DrugSet, settings: Settings, runner: Runner, label: tuple[str, ...], progress: bool | None
) -> Fit:
    """Fit one set of drugs, with more effort until it converges. ``label`` names its stratum."""
    if verdict := nothing_to_sample(data):
        return Fit.unsampled(data, *verdict)
    cells, own = _laid_out(data.cells, runner.device.platform), isinstance(settings.priors, Priors)
    if settings.priors == "paper":
        target = Target(with_paper_priors, (cells,), runner, fusable=not data.joint)
    else:
        arguments = cells, anchors(data.cells), settings.priors if own else Priors()
        target = Target(
            with_default_priors, arguments, runner, fusable=not own and (runner.float64 or not data.joint)
        )
    modes, effort = find_modes(target, data.cells), settings.effort
    for key in label_keys(settings.seed, [(*label, *data.drugs, str(i)) for i in range(_ATTEMPTS)]):
        draws = sample(target, modes, effort, key, progress)
        sites = with_multidrug(draws.sites, data)
        summary, support = summarise(rows_of(sites, data)), find_support(data, sites)
        shown = reported(support, summary, data)
        if not (fault := shortfall(summary[shown], draws.diverging)):
            break
        effort = effort.raised()
    summary.loc[~shown | bool(fault), "mean":"upper"] = np.nan
    status, reason = ("not_converged", fault) if fault else (support.status, support.reason)
    checks = {
        place: predictive_check(margin, of_pair(sites, data, place), key)
        for place, margin in enumerate(map(data.cells.among, data.pairs))
        if not fault and margin.counts.sum() >= FEWEST_ISOLATES
    }
    return Fit(summary, status, reason, int(draws.diverging.sum()), data, sites, checks)

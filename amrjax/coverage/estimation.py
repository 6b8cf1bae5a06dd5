"""`wisca` and `wisca_from_counts`."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from amrjax import options
from amrjax.coverage.analysis import Analysis, context_of
from amrjax.coverage.counts import Counted, load_counts, read_counts
from amrjax.coverage.evidence import Changes
from amrjax.coverage.interval import Interval
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.pooling.pool import Overall, Pool
from amrjax.coverage.pooling.posterior import describe, pooled_posterior
from amrjax.coverage.posterior import conjugate
from amrjax.coverage.priors import with_prior
from amrjax.coverage.regimens import count_regimens
from amrjax.coverage.result import RESERVED, Coverage
from amrjax.coverage.simulate.engine import Simulation
from amrjax.coverage.tally import Tally
from amrjax.errors import InputError
from amrjax.isolates.strata import find_column
from amrjax.runtime.devices import Device, find_devices
from amrjax.runtime.keys import label_keys

_MOST_DRAWS = 50_000_000  # simulations x regimens: one stratum's draws are held at once


def wisca(
    isolates: Any,
    regimens: str | Iterable[str],
    *,
    by: Any = None,
    simulations: int = 1000,
    conf_interval: float = 0.95,
    interval_side: str = "two-sided",
    combine_si: bool = True,
    method: str = "calibrated",
    only_all_tested: bool = False,
    pool: bool = False,
    prior: Any = None,
    prior_weight: float = 1.0,
    seed: int = 0,
    device: str | Device | None = None,
    progress: bool | None = None,
) -> Coverage:
    """Estimate the chance that each empirical regimen covers an infection.

    Parameters
    ----------
    isolates : DataFrame or path
        Anything that `read` takes. Every row counts, so keep first isolates only.
    regimens : list of str
        Drugs, or combinations of up to six such as ``"AMC + CIP"``, which cover when any agent does.
    by : str, list of str or array, optional
        The strata: a column, several, or one label per row.
    simulations : int
        Draws behind each interval. The estimate itself is exact.
    conf_interval : float
        The probability that the interval holds.
    interval_side : {"two-sided", "left", "right"}
        ``"left"`` gives a lower bound and sets ``upper`` to 1; ``"right"`` an upper one, with ``lower`` 0.
    combine_si : bool
        Whether I and SDD count as covered.
    method : {"calibrated", "published"}
        ``"published"`` reproduces R's AMR package, with the biases that the default mends.
    only_all_tested : bool
        Whether susceptibility rests only on isolates tested for every agent. This is biased where a second
        drug is tested only after the first fails.
    pool : bool
        Whether strata borrow from one another, as far as they prove alike. See ``heterogeneity``.
    prior : Coverage, DataFrame or path, optional
        An earlier result, or counts as `wisca_from_counts` takes them, to add to each stratum's own. Where
        it has some of the ``by`` columns, a stratum gets the counts under its own labels.
    prior_weight : float
        What one isolate of the prior is worth, from 0 to 1.
    seed : int
        With a stratum's label and its own data, this fixes its interval.
    device : str or jax.Device, optional
        ``"cpu"``, ``"gpu"`` for all GPUs, or ``"gpu:1"``. Otherwise JAX's default, or the CPU for small work.
    progress : bool, optional
        Whether long work shows a progress bar. By default it does on a terminal.

    Returns
    -------
    Coverage

    Examples
    --------
    >>> import amrjax
    >>> cover = amrjax.wisca(amrjax.example_isolates(), ["AMC", "AMC + GEN"], by="ward")
    >>> cover.table.columns.tolist()
    ['ward', 'regimen', 'coverage', 'lower', 'upper', 'n', 'n_tested', 'untested_share', 'note']
    """
    rules, interval = Rules.of(method, combine_si, only_all_tested), Interval.of(conf_interval, interval_side)
    plan = Plan(rules, interval, simulations, pool, prior, prior_weight, seed, device, progress)
    return _simulated(plan.of_isolates(isolates, regimens, by))


def wisca_from_counts(
    counts: Any,
    *,
    by: Any = None,
    simulations: int = 1000,
    conf_interval: float = 0.95,
    interval_side: str = "two-sided",
    combine_si: bool = True,
    method: str = "calibrated",
    pool: bool = False,
    prior: Any = None,
    prior_weight: float = 1.0,
    seed: int = 0,
    device: str | Device | None = None,
    progress: bool | None = None,
) -> Coverage:
    """Estimate coverage from an aggregated table. The other options are those of `wisca`.

    Parameters
    ----------
    counts : DataFrame or path
        A row for each stratum, ``organism`` and ``regimen``, with the number of ``isolates``, those
        ``tested`` and those ``susceptible``. A regimen with no row for an organism was not tested.
    by : str or list of str, optional
        The columns that name the strata. By default, ``stratum`` if there is one.
    combine_si : bool
        Whether ``susceptible`` includes I and SDD. It only labels the result.

    Returns
    -------
    Coverage

    Examples
    --------
    >>> import pandas as pd
    >>> counts = pd.DataFrame({"organism": ["E. coli", "K. pneumoniae"], "regimen": "CIP"})
    >>> cover = wisca_from_counts(counts.assign(isolates=[60, 40], tested=[60, 40], susceptible=[54, 28]))
    >>> cover.table["coverage"].round(2).item()
    0.82
    """
    rules, interval = Rules.of(method, combine_si, False), Interval.of(conf_interval, interval_side)
    plan = Plan(rules, interval, simulations, pool, prior, prior_weight, seed, device, progress)
    return _simulated(plan.of_counts(counts, by))


def _simulated(analysis: Analysis) -> Coverage:
    return Coverage.of(analysis, analysis.simulate(analysis.interval.both_tails))


@dataclass
class Plan:
    """The options, checked before any work."""

    rules: Rules
    interval: Interval
    simulations: int
    pool: bool
    prior: Any
    prior_weight: float
    seed: int
    device: str | Device | None
    progress: bool | None

    def __post_init__(self) -> None:
        self.simulations = options.whole_number("simulations", self.simulations, 2, 10_000_000)
        self.seed = options.random_seed(self.seed)
        find_devices(self.device)  # which of them runs is settled once the work is counted
        self.prior_weight = options.proportion("prior_weight", self.prior_weight, closed=True)
        if options.flag("pool", self.pool) and (self.prior is not None or not self.rules.calibrated):
            raise InputError(
                "pool=True learns its own priors, so it takes neither prior= nor method='published'."
            )

    def of_isolates(self, isolates: Any, regimens: str | Iterable[str], by: Any) -> Analysis:
        """Count isolates, and work out everything up to the simulation."""
        return self._analyse(*count_regimens(isolates, regimens, by, self.rules, RESERVED, self.progress))

    def of_counts(self, counts: Any, by: Any) -> Analysis:
        """Do the same for an aggregated table."""
        sheet = load_counts(counts)
        if by is None and find_column(sheet.frame, "stratum") is not None:
            by = "stratum"
        counted, overridden = read_counts(sheet, by, self.rules.calibrated, RESERVED)
        return self._analyse(counted, None, Changes({}, overridden))

    def _analyse(self, counted: Counted, tally: Tally | None, changes: Changes) -> Analysis:
        strata, regimens = counted.strata, counted.regimens
        if self.simulations * len(regimens) > _MOST_DRAWS:
            raise InputError(
                f"simulations x regimens may be at most {_MOST_DRAWS:,}. Ask for fewer of either."
            )
        pool = overall = heterogeneity = None
        alone = self.pool and len(strata.labels) == 1
        remarks = ["There is one stratum, so nothing was pooled."] if alone else []
        if has_prior := self.prior is not None and self.prior_weight > 0:
            posterior = with_prior(counted, self._prior(counted), self.prior_weight, self.rules.calibrated)
            remarks = [
                f"With a prior from other counts, each isolate of which counts as {self.prior_weight:g}."
            ]
        elif self.pool and not alone:
            pool = Pool(counted.pathogens)
            overall = Overall.of(tally, list(regimens.values()), self.rules) if tally else None
            posterior, heterogeneity = pooled_posterior(pool, counted, overall, self.interval, self.progress)
            remarks = [describe(heterogeneity)]
        else:
            posterior = conjugate(counted.pathogens, counted.evidence, self.rules.calibrated)
        context = context_of(
            regimens, self.interval, self.rules, changes, pooled=pool is not None, remarks=remarks
        )
        simulation = Simulation(
            label_keys(self.seed, strata.texts()), self.simulations, self.device, self.progress
        )
        return Analysis(
            counted,
            tally,
            self.rules,
            self.interval,
            simulation,
            posterior,
            context,
            has_prior,
            pool,
            overall,
            changes,
            heterogeneity,
        )

    def _prior(self, own: Counted) -> Counted:
        if isinstance(self.prior, Coverage):
            if self.prior._analysis.rules != self.rules:
                raise InputError("The prior was computed with another method, combine_si or only_all_tested.")
            return self.prior._analysis.counted
        sheet = load_counts(self.prior)
        by = [name for name in own.strata.labels if find_column(sheet.frame, name) is not None]
        return read_counts(sheet, by, self.rules.calibrated)[0]

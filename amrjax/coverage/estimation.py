"""`wisca`: from isolates to coverage."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from amrjax.coverage.evidence import Regimen, gather_evidence
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.result import RESERVED, Coverage
from amrjax.coverage.simulate import Interval, Simulation
from amrjax.coverage.tally import tally_isolates
from amrjax.errors import InputError
from amrjax.isolates import resolve_regimen
from amrjax.isolates.strata import stratify
from amrjax.runtime import options
from amrjax.runtime.devices import Device, find_device
from amrjax.runtime.keys import label_keys

MOST_AGENTS = 6
MOST_DRAWS = 50_000_000  # simulations x regimens: one stratum's draws are held at once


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
    seed : int
        With a stratum's label and its own data, this fixes its interval.
    device : str or jax.Device, optional
        ``"cpu"``, ``"gpu"`` or ``"gpu:1"``. JAX's default otherwise.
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
    rules = counting_rules(method, combine_si, only_all_tested)
    interval = Interval.of(conf_interval, interval_side)
    simulations = options.whole_number("simulations", simulations, 2, 10_000_000)
    seed, device = options.random_seed(seed), find_device(device)
    table, strata = stratify(isolates, by, reserved=RESERVED)
    agents = resolve_regimens(table, regimens)
    if simulations * len(agents) > MOST_DRAWS:
        raise InputError(f"simulations x regimens may be at most {MOST_DRAWS:,}. Ask for fewer of either.")

    tally = tally_isolates(table, strata, [drug for regimen in agents.values() for drug in regimen])
    evidence, inferred, overridden = gather_evidence(tally, list(agents.values()), rules, progress)
    pathogens = tally.pathogens
    shapes = pathogens.n + (1 / pathogens.peers if rules.calibrated else np.ones(1))
    keys = label_keys(seed, strata.texts())
    simulation = Simulation(keys, pathogens.starts, shapes, simulations, device, progress)
    return Coverage(agents, inferred, overridden, rules, interval, strata, tally, evidence, simulation)


def counting_rules(method: str, combine_si: bool, only_all_tested: bool) -> Rules:
    """Check the options that decide what counts as covered."""
    return Rules(
        options.choice("method", method, ("calibrated", "published")) == "calibrated",
        options.flag("combine_si", combine_si),
        options.flag("only_all_tested", only_all_tested),
    )


def resolve_regimens(table: pd.DataFrame, regimens: str | Iterable[str]) -> dict[str, Regimen]:
    """Map each regimen, as typed, to its agents."""
    typed = list(regimens) if pd.api.types.is_list_like(regimens) else [regimens]
    if not typed:
        raise InputError("No regimen was given. Name at least one, such as ['AMC', 'AMC + CIP'].")
    resolved: dict[str, Regimen] = {}
    for text in map(_as_given, typed):
        agents = resolve_regimen(table, text)
        if text in resolved:
            raise InputError(f"The regimen {text!r} is listed twice.")
        if len(agents) > MOST_AGENTS:
            raise InputError(f"A regimen may have up to {MOST_AGENTS} agents, but {text!r} has {len(agents)}.")
        resolved[text] = agents
    return resolved


def _as_given(text: Any) -> str:
    return str(text) if isinstance(text, np.str_) else text

"""`screen_mdr`: every pair of drugs, for each organism in every stratum."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from amrjax import options
from amrjax.errors import InputError
from amrjax.isolates import mic_drugs
from amrjax.isolates.strata import Strata, group, stratify
from amrjax.mixture.fitting import Settings, fit_pair
from amrjax.mixture.outcome import Outcome
from amrjax.mixture.pairs import Pair, Readings, readings_of, species_of
from amrjax.mixture.priors import Priors
from amrjax.mixture.result import Fit
from amrjax.mixture.screen import COLUMNS, RESERVED, Screen
from amrjax.mixture.status import FEWEST_ISOLATES, from_readings, too_few
from amrjax.reference import UNKNOWN_ORGANISM, find_drug
from amrjax.runtime.batching import Batcher
from amrjax.runtime.chunks import cores, run_all
from amrjax.runtime.devices import Device

_ACCELERATOR_BATCH = 256  # fits; a smaller screen stays on the CPU unless a device is named


def screen_mdr(
    isolates: Any,
    drugs: Sequence[str] | None = None,
    *,
    by: Any = None,
    across_classes: bool = False,
    priors: str | Priors = "default",
    chains: int = 4,
    warmup: int = 200,
    draws: int = 400,
    seed: int = 0,
    device: str | Device | None = None,
    precision: str | None = None,
    batch: int | None = None,
    progress: bool | None = None,
) -> Screen:
    """Fit the mixture to every pair of drugs, for each species in every stratum.

    The options not listed are those of `fit_mdr`. The chains are shorter, and lengthen only where a fit
    misses an ESS of 400 or an R-hat of 1.01.

    Parameters
    ----------
    isolates : DataFrame or path
    drugs : list of str, optional
        By default, every drug with MICs.
    by : str, list of str or array, optional
        The strata, such as the ``period`` that `add_periods` makes.
    across_classes : bool
        Whether to leave out pairs of the same drug class.
    device : str or jax.Device, optional
        By default, JAX's own for 256 fits or more, and the CPU for fewer.
    batch : int, optional
        How many fits run together under ``vmap``. By default 1 on a CPU, where each core takes its own
        fits, and 256 elsewhere.

    Returns
    -------
    Screen

    Examples
    --------
    >>> import amrjax
    >>> amrjax.screen_mdr(amrjax.example_mics()).table.loc[0, ["drug_1", "drug_2", "status"]].tolist()
    ['AMP', 'CHL', 'ok']
    """
    settings = Settings.of(priors, chains, warmup, draws, seed, precision)
    runner = settings.runner(device)
    batch = None if batch is None else options.whole_number("batch", batch, 1, 1024)
    table, strata = stratify(isolates, by, reserved=RESERVED)
    readings = readings_of(
        table, [d for d in mic_drugs(table) if table[f"{d}_mic"].notna().any()] if drugs is None else drugs
    )
    pairs = _pairs(readings, options.flag("across_classes", across_classes))
    # Categories keep the strata in their order, which for periods is that of time.
    labels = {
        name: pd.Series(pd.Categorical(column, column.dropna().unique()).take(strata.codes))
        for name, column in strata.labels.items()
        if name != "organism"
    }
    groups = group({"organism": species_of(table), **labels}, len(table))
    outcomes, texts = list(_sorted_out(groups, readings, pairs)), groups.texts()

    due = [i for i, outcome in enumerate(outcomes) if not outcome.row["status"]]
    if device is None and len(due) < _ACCELERATOR_BATCH:
        runner = settings.runner("cpu")
    batch = batch or (1 if runner.device.platform == "cpu" else _ACCELERATOR_BATCH)
    batcher = Batcher(batch * settings.effort.chains) if batch > 1 else None
    # With fewer fits than cores, the chains fill the rest.
    shared = replace(runner, threads=max(1, cores() // max(len(due), 1)), batcher=batcher)

    def fit(place: int) -> Outcome:
        pair = outcomes[place].pair
        assert pair is not None
        with batcher.task() if batcher else nullcontext():
            try:
                return Outcome.of(pair, fit_pair(pair, settings, shared, texts[place // len(pairs)], False))
            except Exception as error:  # one bad fit never stops the screen, and its row says why
                return Outcome.of(pair, Fit.unsampled(pair, "not_converged", f"The fit failed: {error}"))

    # Twice a batch of fits are under way, so that quick ones can be batched apart from slow ones.
    fitted = run_all(fit, due, title="Fitting", progress=progress, threads=2 * batch if batcher else None)
    for place, outcome in zip(due, fitted, strict=True):
        outcomes[place] = outcome
    rows = pd.DataFrame([outcome.row for outcome in outcomes], columns=COLUMNS)
    rows = groups.beside(np.arange(len(rows)) // len(pairs), dict(rows.items()))
    return Screen(
        rows.copy(),
        rows,
        outcomes,
        lambda pair, place: fit_pair(pair, settings, runner, texts[place // len(pairs)], progress),
    )


def _pairs(readings: list[Readings], across_classes: bool) -> list[tuple[int, int]]:
    classes = [getattr(find_drug(each.drug), "drug_class", each.drug) for each in readings]
    pairs = [
        (a, b)
        for a, b in combinations(range(len(readings)), 2)
        if not across_classes or classes[a] != classes[b]
    ]
    if not pairs:
        listed = ", ".join(each.drug for each in readings) or "none"
        raise InputError(
            f"A screen needs MICs of two drugs{' of different classes' * across_classes}, and has {listed}."
        )
    return pairs


def _sorted_out(groups: Strata, readings: list[Readings], pairs: list[tuple[int, int]]) -> Iterator[Outcome]:
    """Yield every group's pairs, with a status where there is nothing to sample."""
    order = np.argsort(groups.codes, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(groups.codes))[:-1])
    for organism, rows in zip(groups.labels["organism"], members, strict=True):
        own = [each.take(rows) for each in readings]
        tested = np.array([each.mics >= 0 for each in own], float)
        together = (tested @ tested.T).astype(int).tolist()
        for a, b in pairs:
            drugs, n = (own[a].drug, own[b].drug), together[a][b]
            if n < FEWEST_ISOLATES:
                yield Outcome.without_fit(drugs, n, None, "too_few", too_few(n))
            elif organism == UNKNOWN_ORGANISM and groups.labels["organism"].nunique() > 1:
                yield Outcome.without_fit(
                    drugs, n, None, "not_identified", "Unknown organisms may mix species."
                )
            else:
                pair = Pair.of(own[a], own[b])
                possible = from_readings(pair.cells, drugs)
                verdict = ("", "") if possible.rho or possible.phi else (possible.status, possible.reason)
                yield Outcome.without_fit(drugs, n, pair, *verdict)

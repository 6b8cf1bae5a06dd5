"""`screen_mdr`: every pair of drugs, for each organism in every stratum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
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
from amrjax.mixture.sharing import ACCELERATOR_BATCH, Task, check_batch, fit_all
from amrjax.mixture.status import FEWEST_ISOLATES, nothing_to_sample, too_few
from amrjax.reference import UNKNOWN_ORGANISM, find_drug
from amrjax.runtime.devices import Device, find_devices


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
        By default, all of JAX's own for 256 fits or more, and the CPU for fewer. ``"gpu"`` shares the
        fits among every local GPU.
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
    devices, batch = find_devices(device), check_batch(batch)
    screening = Screening.of(isolates, drugs, by, across_classes)
    tasks = screening.tasks()
    if device is None and len(tasks) < ACCELERATOR_BATCH:
        device, devices = "cpu", find_devices("cpu")
    fitted = [
        # One bad fit never stops the screen, and its row says why.
        Outcome.of(pair, Fit.unsampled(pair, "not_converged", f"The fit failed: {found}"))
        if isinstance(found, Exception)
        else found
        for (pair, _), found in zip(tasks, fit_all(tasks, settings, devices, batch, progress), strict=True)
    ]
    return screening.result(fitted, settings, device, progress)


@dataclass(frozen=True)
class Screening:
    """A screen before its fits: each group's pairs as counts, with a status where nothing is to sample."""

    groups: Strata
    outcomes: list[Outcome]  # each group's pairs in turn

    @classmethod
    def of(cls, isolates: Any, drugs: Sequence[str] | None, by: Any, across_classes: bool) -> "Screening":
        table, strata = stratify(isolates, by, reserved=RESERVED)
        if drugs is None:
            drugs = [drug for drug in mic_drugs(table) if table[f"{drug}_mic"].notna().any()]
        readings = readings_of(table, drugs)
        pairs = _pairs(readings, options.flag("across_classes", across_classes))
        # Categories keep the strata in their order, which for periods is that of time.
        labels = {
            name: pd.Series(pd.Categorical(column, column.dropna().unique()).take(strata.codes))
            for name, column in strata.labels.items()
            if name != "organism"
        }
        groups = group({"organism": species_of(table), **labels}, len(table))
        return cls(Strata(groups.labels, np.empty(0, np.intp)), list(_sorted_out(groups, readings, pairs)))

    @property
    def _group(self) -> np.ndarray:
        """Each row's group."""
        return np.repeat(np.arange(len(self.groups.labels)), len(self.outcomes) // len(self.groups.labels))

    def _labels(self) -> list[tuple[str, ...]]:
        return list(map(self.groups.texts().__getitem__, self._group.tolist()))

    def tasks(self) -> list[Task]:
        """Return the fits that are due."""
        rows = zip(self.outcomes, self._labels(), strict=True)
        return [Task(each.pair, label) for each, label in rows if each.pair and not each.row["status"]]

    def result(
        self, fitted: list[Outcome], settings: Settings, device: str | Device | None, progress: bool | None
    ) -> Screen:
        """Assemble the screen from the outcomes of `tasks`. The other arguments serve `Screen.fit`."""
        found = iter(fitted)
        outcomes = [each if each.row["status"] else next(found) for each in self.outcomes]
        rows = pd.DataFrame([outcome.row for outcome in outcomes], columns=COLUMNS)
        rows = self.groups.beside(self._group, dict(rows.items()))
        return Screen(
            rows.copy(), rows, outcomes, partial(_refit, self._labels(), settings, device, progress)
        )


def _refit(
    labels: list[tuple[str, ...]],
    settings: Settings,
    device: str | Device | None,
    progress: bool | None,
    pair: Pair,
    row: int,
) -> Fit:
    return fit_pair(pair, settings, settings.runner(device), labels[row], progress)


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
                yield Outcome.without_fit(drugs, n, pair, *(nothing_to_sample(pair) or ("", "")))

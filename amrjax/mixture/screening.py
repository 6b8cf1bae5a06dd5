"""`screen_mdr`: every pair of drugs, for each organism in every stratum."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from amrjax import options
from amrjax.errors import InputError
from amrjax.isolates import mic_drugs
from amrjax.isolates.strata import Strata, group, stratify
from amrjax.mixture.drug_set import DrugSet, Readings, readings_of, species_of
from amrjax.mixture.fitting import Settings, count_drugs, fit_drugs
from amrjax.mixture.model.priors import Priors
from amrjax.mixture.multidrug import mdr_classes, observe
from amrjax.mixture.outcome import Outcome, columns_of
from amrjax.mixture.result import Fit
from amrjax.mixture.screen import Screen, reserved
from amrjax.mixture.sharing import ACCELERATOR_BATCH, Task, fit_all
from amrjax.mixture.status import FEWEST_ISOLATES, nothing_to_sample, too_few
from amrjax.reference import UNKNOWN_ORGANISM
from amrjax.runtime.devices import Device, find_devices


def screen_mdr(
    isolates: Any,
    drugs: Sequence[str] | None = None,
    *,
    by: Any = None,
    across_classes: bool = False,
    joint: bool = False,
    priors: str | Priors = "default",
    chains: int = 4,
    warmup: int = 200,
    draws: int | None = None,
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
    joint : bool
        Whether three to five ``drugs`` are fitted together, for multidrug resistance in each stratum.
    draws : int, optional
        By default 400, or 1000 for a joint fit, which has many more estimates to check.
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
    together, batch = check_screen(drugs, across_classes, joint, batch)
    settings, devices = (
        screen_settings(together, priors, chains, warmup, draws, seed, precision),
        find_devices(device),
    )
    screening = Screening.of(isolates, together, drugs, by, across_classes)
    tasks = screening.tasks()
    if device is None and (joint or len(tasks) < ACCELERATOR_BATCH):
        device, devices = "cpu", find_devices("cpu")
    fitted = [
        # One bad fit never stops the screen, and its row says why.
        Outcome.of(data, Fit.unsampled(data, "not_converged", f"The fit failed: {found}"))
        if isinstance(found, Exception)
        else found
        for (data, _), found in zip(tasks, fit_all(tasks, settings, devices, batch, progress), strict=True)
    ]
    return screening.result(fitted, settings, device, progress)


def check_screen(drugs: Any, across_classes: bool, joint: bool, batch: int | None) -> tuple[int, int | None]:
    """Return how many drugs one fit has, and how many fits run together."""
    batch = None if batch is None else options.whole_number("batch", batch, 1, 1024)
    options.flag("across_classes", across_classes)
    if not options.flag("joint", joint):
        return 2, batch
    if drugs is None or count_drugs(drugs) == 2:
        raise InputError("A joint screen needs three to five drugs. Name them in drugs.")
    if across_classes or (batch or 1) > 1:
        raise InputError("across_classes and batch are for screens of pairs. A joint one takes neither.")
    return len(drugs), 1


def screen_settings(
    together: int,
    priors: str | Priors,
    chains: int,
    warmup: int,
    draws: int | None,
    seed: int,
    precision: str | None,
) -> Settings:
    usual = 400 if together == 2 else 1000
    return Settings.of(priors, chains, warmup, usual if draws is None else draws, seed, precision, together)


@dataclass(frozen=True)
class Screening:
    """A screen before its fits: each group's pairs as counts, with a status where nothing is to sample."""

    groups: Strata
    outcomes: list[Outcome]  # each group's pairs in turn, or its one joint fit
    together: int  # drugs in a fit

    @classmethod
    def of(
        cls, isolates: Any, together: int, drugs: Sequence[str] | None, by: Any, across_classes: bool
    ) -> "Screening":
        table, strata = stratify(isolates, by, reserved=reserved(together))
        if drugs is None:
            drugs = [drug for drug in mic_drugs(table) if table[f"{drug}_mic"].notna().any()]
        readings = readings_of(table, drugs)
        pairs = _pairs(readings, across_classes)
        # Categories keep the strata in their order, which for periods is that of time.
        labels = {
            name: pd.Series(pd.Categorical(column, column.dropna().unique()).take(strata.codes))
            for name, column in strata.labels.items()
            if name != "organism"
        }
        groups = group({"organism": species_of(table), **labels}, len(table))
        outcomes = _sorted_out(table, groups, readings, pairs if together == 2 else [tuple(range(together))])
        return cls(Strata(groups.labels, np.empty(0, np.intp)), list(outcomes), together)

    @property
    def _group(self) -> np.ndarray:
        """Each row's group."""
        return np.repeat(np.arange(len(self.groups.labels)), len(self.outcomes) // len(self.groups.labels))

    def _labels(self) -> list[tuple[str, ...]]:
        return list(map(self.groups.texts().__getitem__, self._group.tolist()))

    def tasks(self) -> list[Task]:
        """Return the fits that are due."""
        rows = zip(self.outcomes, self._labels(), strict=True)
        return [Task(each.data, label) for each, label in rows if each.data and not each.row["status"]]

    def result(
        self, fitted: list[Outcome], settings: Settings, device: str | Device | None, progress: bool | None
    ) -> Screen:
        """Assemble the screen from the outcomes of `tasks`. The other arguments serve `Screen.fit`."""
        found = iter(fitted)
        outcomes = [each if each.row["status"] else next(found) for each in self.outcomes]
        rows = pd.DataFrame([outcome.row for outcome in outcomes], columns=columns_of(self.together))
        rows = self.groups.beside(self._group, dict(rows.items()))
        return Screen(
            rows.copy(), rows, outcomes, partial(_refit, self._labels(), settings, device, progress)
        )


def _refit(
    labels: list[tuple[str, ...]],
    settings: Settings,
    device: str | Device | None,
    progress: bool | None,
    data: DrugSet,
    row: int,
) -> Fit:
    return fit_drugs(data, settings, settings.runner(device), labels[row], progress)


def _pairs(readings: list[Readings], across_classes: bool) -> list[tuple[int, ...]]:
    classes = mdr_classes([each.drug for each in readings])
    pairs: list[tuple[int, ...]] = [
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


def _sorted_out(
    table: pd.DataFrame, groups: Strata, readings: list[Readings], sets: list[tuple[int, ...]]
) -> Iterator[Outcome]:
    """Yield every group's ``sets`` of drugs, with a status where there is nothing to sample."""
    order = np.argsort(groups.codes, kind="stable")
    members = np.split(order, np.cumsum(np.bincount(groups.codes))[:-1])
    organisms, joint = groups.labels["organism"], len(sets[0]) > 2
    panels, mixed = observe(table, groups.codes) if joint else [], organisms.nunique() > 1
    for place, (organism, rows) in enumerate(zip(organisms, members, strict=True)):
        own = [each.take(rows) for each in readings]
        tested = np.array([each.mics >= 0 for each in own], float)
        both = (tested @ tested.T).astype(int).tolist()
        for chosen in sets:
            drugs = tuple(own[d].drug for d in chosen)
            n = int(tested.any(axis=0).sum()) if joint else both[chosen[0]][chosen[1]]
            # Most pairs of a large screen have too few isolates, and are not worth counting.
            if n < FEWEST_ISOLATES:
                yield Outcome.without_fit(
                    drugs, n, None, "too_few", too_few(n, "any of the" if joint else "both")
                )
            elif organism == UNKNOWN_ORGANISM and mixed:
                yield Outcome.without_fit(
                    drugs, n, None, "not_identified", "Unknown organisms may mix species."
                )
            else:
                data = DrugSet.of(*(own[d] for d in chosen))
                data = replace(data, panel=panels[place]) if joint else data
                status, reason = nothing_to_sample(data) or ("", "")
                yield Outcome.without_fit(drugs, n, None if status == "too_few" else data, status, reason)

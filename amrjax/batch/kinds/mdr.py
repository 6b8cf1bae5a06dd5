"""``[[mdr]]``. A unit is one fit in one stratum, from the counts of its readings."""

import io
import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from amrjax import options
from amrjax.batch import keys
from amrjax.batch.kinds.base import Assembled, Counts, Kind, Shared
from amrjax.batch.shards import Failure, Work, unit_keys
from amrjax.errors import InputError, suggest
from amrjax.isolates.values import plain
from amrjax.mixture.fitting import Settings
from amrjax.mixture.outcome import Outcome
from amrjax.mixture.screen import Screen
from amrjax.mixture.screening import Screening, check_screen, screen_mdr, screen_settings
from amrjax.mixture.sharing import ACCELERATOR_BATCH, Task, fit_all
from amrjax.report import screen_section
from amrjax.runtime.devices import Device

_SHARD_FITS = 16  # on a CPU: some seconds of work, and chains enough for 64 cores


class MdrKind(Kind):
    key = "mdr"

    def __init__(self, spec: dict[str, Any], shared: Shared) -> None:
        fdr = keys.defaults_of(Screen.changes)["fdr"]
        super().__init__(spec, shared, screen_mdr, changes=None, fdr=fdr)
        own = self.options
        keys.texts("drugs", own["drugs"])
        self._together, self._batch = check_screen(*self.given("drugs", "across_classes", "joint", "batch"))
        sampling = self.given("priors", "chains", "warmup", "draws", "seed", "precision")
        self._settings = screen_settings(self._together, *sampling)
        self.parts += ["pairs", "patterns"] * own["joint"]
        options.proportion("fdr", own["fdr"])
        if own["changes"] is None:
            own["changes"] = next((name for name in self.by if plain(name) == "period"), False)
        periods = [name for name in self.by if name != "organism"]
        if own["changes"] is not False:
            if own["changes"] not in periods:
                raise InputError(
                    f"changes takes false, or the column in by that holds the periods, not "
                    f"{own['changes']!r}.{suggest(own['changes'], periods)}"
                )
            self.parts.append("changes")
        elif "fdr" in spec:
            raise InputError("fdr has no effect without periods. Add 'period' to by, or set changes.")

    def count(self, isolates: pd.DataFrame | None) -> Counts:
        screening = Screening.of(isolates, self._together, *self.given("drugs", "by", "across_classes"))
        tasks, settings, batch, joint = screening.tasks(), self._settings, self._batch, self.options["joint"]
        work = Work(
            unit_keys(("mdr", settings), iter(tasks)),
            lambda places: _Fit([tasks[place] for place in places], settings, batch),
            on_cpu=1 if joint else max(_SHARD_FITS, 2 * (batch or 0)),
            on_accelerator=1 if joint else 2 * (batch or ACCELERATOR_BATCH),
            fewest_for_accelerator=len(tasks) + 1 if joint else ACCELERATOR_BATCH,
        )
        return Counts(len(screening.groups.labels), [work], partial(self._assemble, screening, tasks))

    def _assemble(self, screening: Screening, tasks: list[Task], found: list[list[bytes]]) -> Assembled:
        outcomes = [_decoded(content, task) for content, task in zip(found[0], tasks, strict=True)]
        screen = screening.result(outcomes, self._settings, "cpu", False)
        tables, (period, fdr) = {"": screen.table}, self.given("changes", "fdr")
        if self.options["joint"]:
            tables |= {"pairs": screen.pairs, "patterns": screen.patterns}
        if period:
            tables["changes"] = screen.changes(period, fdr=fdr).reset_index(drop=True)
        return tables, partial(screen_section, screen.table, screen.pairs, tables.get("changes"), fdr)


@dataclass(frozen=True)
class _Fit:
    tasks: list[Task]
    settings: Settings
    batch: int | None

    def __call__(self, device: Device) -> list[bytes | Failure]:
        found = fit_all(self.tasks, self.settings, [device], self.batch, False)
        return [
            Failure.of(each, f"{', '.join(filter(None, [*label, *data.drugs]))}: ")
            if isinstance(each, Exception)
            else _encoded(each)
            for (data, label), each in zip(self.tasks, found, strict=True)
        ]


def _encoded(outcome: Outcome) -> bytes:
    row = json.dumps(outcome.row, default=lambda number: number.item())
    arrays: dict[str, Any] = {"row": np.frombuffer(row.encode(), np.uint8), **outcome.draws}
    arrays |= {} if outcome.components is None else {"components": outcome.components}
    np.savez(buffer := io.BytesIO(), **arrays)
    return buffer.getvalue()


def _decoded(content: bytes, task: Task) -> Outcome:
    with np.load(io.BytesIO(content), allow_pickle=False) as stored:
        arrays = dict(stored)
    row, components = json.loads(arrays.pop("row").tobytes()), arrays.pop("components", None)
    return Outcome(row, task.data, arrays, components)

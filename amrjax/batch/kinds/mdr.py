"""``[[mdr]]``. A unit is one fit in one stratum, from the counts of its readings."""

from functools import partial
from typing import Any

import pandas as pd

from amrjax import options
from amrjax.batch import keys
from amrjax.batch.kinds.base import Assembled, Counts, Kind, Shared
from amrjax.batch.shards import Failure, Work, unit_keys
from amrjax.errors import InputError, suggest
from amrjax.isolates.values import plain
from amrjax.mixture.options import ChangeOptions, ScreenOptions
from amrjax.mixture.screening import PreparedScreen, prepare, screen_mdr
from amrjax.mixture.units import ACCELERATOR_BATCH, Fits
from amrjax.report import screen_section
from amrjax.runtime.devices import Device


class MdrKind(Kind):
    key = "mdr"

    def __init__(self, spec: dict[str, Any], shared: Shared) -> None:
        fdr = ChangeOptions().fdr
        super().__init__(spec, shared, screen_mdr, changes=None, fdr=fdr)
        own = self.options
        keys.texts("drugs", own["drugs"])
        self._options = ScreenOptions(**{k: v for k, v in own.items() if k not in ("changes", "fdr")})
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
        prepared = prepare(isolates, self._options)
        units = prepared.units
        shared, tasks = units.inputs()
        work = Work(
            unit_keys(shared, iter(tasks)),
            lambda places: partial(_compute, units.take(places)),
            on_cpu=units.shard_size(False),
            on_accelerator=units.shard_size(True),
            fewest_for_accelerator=ACCELERATOR_BATCH if units.workload else len(units) + 1,
        )
        return Counts(prepared.n_strata, [work], partial(self._assemble, prepared))

    def _assemble(self, prepared: PreparedScreen, found: list[list[bytes]]) -> Assembled:
        screen = prepared.assemble(prepared.units.from_bytes(found[0]))
        tables, (period, fdr) = {"": screen.table}, self.given("changes", "fdr")
        if self.options["joint"]:
            tables |= {"pairs": screen.pairs, "patterns": screen.patterns}
        if period:
            tables["changes"] = screen.changes(period, fdr=fdr).reset_index(drop=True)
        return tables, partial(screen_section, screen.table, screen.pairs, tables.get("changes"), fdr)


def _compute(units: Fits, device: Device) -> list[bytes | Failure]:
    results = units.compute([device], False)
    return [Failure(str(x)) if isinstance(x, Exception) else units.to_bytes(x) for x in results]

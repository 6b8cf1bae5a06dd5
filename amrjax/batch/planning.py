"""From a config to each analysis's counts, after which no patient's row is kept."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from amrjax.batch.config import Config
from amrjax.batch.digests import file_hash
from amrjax.batch.folder import Folder
from amrjax.batch.inputs import Loaded
from amrjax.batch.journal import Journal
from amrjax.batch.kinds import Counts, Kind
from amrjax.batch.shards import Shard, Store, cut
from amrjax.errors import Finding, Name, warn, within
from amrjax.isolates.filters import Filter, apply_filters
from amrjax.isolates.options import Periods
from amrjax.isolates.periods import add_periods
from amrjax.isolates.selection import Step
from amrjax.isolates.strata import find_column
from amrjax.isolates.values import plain
from amrjax.runtime.devices import find_device


@dataclass(frozen=True)
class Planned:
    """An analysis, its counts, and how its isolates were chosen."""

    analysis: Kind
    counts: Counts
    isolates: int | None  # None for aggregated counts
    filters: tuple[Filter, ...]
    steps: list[Step]

    @property
    def keys(self) -> list[str]:
        return [key for work in self.counts.work for key in work.keys]


@dataclass(frozen=True)
class Plan:
    """Every analysis, and the files behind them."""

    analyses: list[Planned]
    files: list[dict[str, Any]]
    other_files: list[dict[str, Any]]

    def shards(self, store: Store, device: str | None) -> list[Shard]:
        """Return the shards that are due. A unit that two analyses share is computed for the first."""
        # The device may be that of the workers alone.
        platform = device.lower().partition(":")[0] if device else find_device(None).platform
        known, shards = set(store.results), []
        for each in self.analyses:
            for work in each.counts.work:
                shards += cut(each.analysis.name, work, known, each.analysis.shard_size, device, platform)
                known.update(work.keys)
        return shards


def make_plan(config: Config, folder: Folder, journal: Journal) -> Plan:
    """Read, choose and count."""
    on_isolates = [each for each in config.analyses if each.reads_isolates]
    with journal.timing("read"), journal.noting():
        loaded = _load(config, on_isolates, folder) if on_isolates else Loaded()
        points = config.selection.breakpoints
        others = [file for each in config.analyses for file in each.files]
        others += [points.file] if points else []
        hashes = [{"path": _named(file, config), "sha256": file_hash(file)} for file in dict.fromkeys(others)]
    groups: dict[tuple[Filter, ...] | None, list[Kind]] = defaultdict(list)
    for each in config.analyses:
        groups[each.filters if each.reads_isolates else None].append(each)
    planned = {}
    for filters, analyses in groups.items():
        with journal.timing("select"), journal.noting(), within(analyses[0].place):
            table, steps = (None, []) if filters is None else _choose(config, loaded, filters, analyses)
        for each in analyses:
            with journal.timing("count"), journal.noting(), within(each.place):
                size, counts = None if table is None else len(table), each.count(table)
                if size and size >= 100 and counts.strata > size / 2:
                    words = "{analysis} has nearly a stratum for each isolate. Are its labels identifiers?"
                    warn([Finding(words, analysis=Name(each.name))])
                rules = () if filters is None else (*config.filters, *filters)
                planned[each.name] = Planned(each, counts, size, rules, steps)
        del table
    return Plan([planned[each.name] for each in config.analyses], loaded.files, hashes)


def _named(file: Path, config: Config) -> str:
    return str(file.relative_to(config.inputs.base) if file.is_relative_to(config.inputs.base) else file)


def _load(config: Config, analyses: list[Kind], folder: Folder) -> Loaded:
    needed = dict(config.columns)
    for each in analyses:
        needed |= {rule.column: f"the filter of {each.place}" for rule in each.filters}
        needed |= {name: f"by in {each.place}" for name in each.by if plain(name) != "period"}
    periodic = [each for each in analyses if each.periodic]
    wanted = [*needed, *["period", "date"] * bool(periodic and config.periods is None)]
    wanted += ["date"] * (config.selection.first_isolates is not None)
    loaded = config.inputs.read(config.inputs.find(folder.is_output), list(dict.fromkeys(wanted)))
    if periodic and config.periods is None and "date" not in loaded.table:
        needed["period"] = f"by in {periodic[0].place}, unless [periods] cuts it from a column of years"
    for name, key in needed.items():
        loaded.require(name, key)
    return loaded


def _choose(
    config: Config, loaded: Loaded, filters: tuple[Filter, ...], analyses: list[Kind]
) -> tuple[pd.DataFrame, list[Step]]:
    # Filters come first: a patient's urine isolate must not make their first blood isolate a repeat.
    table, filtered = apply_filters(loaded.table, (*config.filters, *filters), config.inputs.dayfirst)
    table, chosen = config.selection.apply(table)
    periodic = any(each.periodic for each in analyses)
    if periodic and (config.periods is not None or find_column(table, "period") is None):
        table = add_periods(table, **vars(config.periods or Periods()))
    return table, [*loaded.steps, *filtered, *chosen]


@dataclass(frozen=True, repr=False, eq=False)
class Preview:
    """What `run` would do.

    Attributes
    ----------
    table : DataFrame
        For each ``analysis``, its ``kind``, ``isolates``, ``strata`` and ``fits``. Of the fits, ``finished``
        are in the output folder already, and the rest would make this many ``shards``.
    """

    table: pd.DataFrame

    @classmethod
    def of(cls, plan: Plan, store: Store, shards: list[Shard]) -> "Preview":
        rows = [
            {
                "analysis": each.analysis.name,
                "kind": each.analysis.key,
                "isolates": each.isolates,
                "strata": each.counts.strata,
                "fits": len(each.keys),
                "finished": sum(key in store.results for key in each.keys),
                "shards": sum(shard.analysis == each.analysis.name for shard in shards),
            }
            for each in plan.analyses
        ]
        return cls(pd.DataFrame(rows).astype({"isolates": "Int64"}))

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\nThis was a dry run: nothing was written."

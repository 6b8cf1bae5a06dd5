"""From a config to each analysis's counts, after which no patient's row is kept."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from amrjax.batch.analyses import Analysis, Work
from amrjax.batch.config import Config
from amrjax.batch.folder import Folder
from amrjax.batch.inputs import Loaded
from amrjax.batch.journal import Journal
from amrjax.batch.shards import Place, Shard, Store, cut, place_of, unit_keys
from amrjax.errors import Finding, Name, warn, within
from amrjax.isolates.filters import Filter, apply_filters
from amrjax.isolates.options import Periods
from amrjax.isolates.selection import Step
from amrjax.isolates.strata import add_periods, find_column
from amrjax.isolates.values import plain
from amrjax.runtime.storage import file_checksum


@dataclass(frozen=True)
class Planned:
    """An analysis, its work, and how its isolates were chosen."""

    analysis: Analysis
    work: Work
    places: list[Place]  # of each of the work's units
    keys: list[list[str]]
    isolates: int | None  # None for aggregated counts
    filters: tuple[Filter, ...]
    steps: list[Step]

    @property
    def all_keys(self) -> list[str]:
        return [key for keys in self.keys for key in keys]


@dataclass(frozen=True)
class Plan:
    """Every analysis, and the files behind them."""

    analyses: list[Planned]
    files: list[dict[str, Any]]
    other_files: list[dict[str, Any]]

    def shards(self, store: Store) -> list[Shard]:
        """Return the shards that are due. A unit that two analyses share is computed for the first."""
        known, shards = set(store.results), []
        for planned in self.analyses:
            for units, place, keys in zip(planned.work.units, planned.places, planned.keys, strict=True):
                due = {index: key for index, key in enumerate(keys) if key not in known}
                shards += cut(planned.analysis.name, units, due, planned.analysis.keys.shard_size, place)
                known.update(keys)
        return shards

    def preview(self, store: Store, shards: list[Shard]) -> "Preview":
        rows = [
            {
                "analysis": planned.analysis.name,
                "kind": planned.analysis.kind,
                "isolates": planned.isolates,
                "strata": planned.work.n_strata,
                "fits": len(planned.all_keys),
                "finished": sum(key in store.results for key in planned.all_keys),
                "shards": sum(shard.analysis == planned.analysis.name for shard in shards),
            }
            for planned in self.analyses
        ]
        return Preview(pd.DataFrame(rows).astype({"isolates": "Int64"}))


def make_plan(config: Config, folder: Folder, journal: Journal, device: str | None, local: bool) -> Plan:
    """Read, choose and count. Unless the run is ``local``, the ``device`` may be the workers' alone."""
    with journal.timing("read"), journal.noting():
        loaded = _load(config, folder)
        others = [file for analysis in config.analyses for file in analysis.files]
        if config.selection.breakpoints:
            others.append(config.selection.breakpoints.file)
        hashes = [
            {"path": _named(file, config), "sha256": file_checksum(file)} for file in dict.fromkeys(others)
        ]
    groups: dict[tuple[Filter, ...] | None, list[Analysis]] = defaultdict(list)
    for analysis, own_filters in config.analyses.items():
        groups[(*config.filters, *own_filters) if analysis.reads_isolates else None].append(analysis)
    planned = {}
    for filters, analyses in groups.items():
        with journal.timing("select"), journal.noting(), within(str(analyses[0])):
            table, steps = (None, []) if filters is None else _choose(config, loaded, filters, analyses)
        for analysis in analyses:
            with journal.timing("count"), journal.noting(), within(str(analysis)):
                size, work = None if table is None else len(table), analysis.prepare(table)
                if size and size >= 100 and work.n_strata > size / 2:
                    words = "{analysis} has nearly a stratum for each isolate. Are its labels identifiers?"
                    warn([Finding(words, analysis=Name(analysis.name))])
                places = [place_of(units, device, local) for units in work.units]
                keys = list(map(unit_keys, work.units, places))
                planned[analysis] = Planned(analysis, work, places, keys, size, filters or (), steps)
        del table
    return Plan([planned[analysis] for analysis in config.analyses], loaded.files, hashes)


def _named(file: Path, config: Config) -> str:
    return str(file.relative_to(config.inputs.base) if file.is_relative_to(config.inputs.base) else file)


def _load(config: Config, folder: Folder) -> Loaded:
    analyses = [analysis for analysis in config.analyses if analysis.reads_isolates]
    if not analyses:
        return Loaded()
    needed = dict(config.columns)
    for analysis in analyses:
        needed |= {rule.column: f"the filter of {analysis}" for rule in config.analyses[analysis]}
        needed |= {name: f"by in {analysis}" for name in analysis.by if plain(name) != "period"}
    if config.selection.first_isolates and config.selection.first_isolates.number_episodes:
        needed.pop("episode", None)
    wanted = list(needed)
    # Without [periods], they come from the input's own column, or else from its dates.
    periodic = [analysis for analysis in analyses if analysis.periodic and config.periods is None]
    if periodic:
        wanted += ["period", "date"]
    if config.selection.first_isolates:
        wanted.append("date")
    needs_dates = "date" in map(plain, wanted)
    wanted += [name for analysis in analyses for name in analysis.also_reads]
    files = config.inputs.find(folder.is_output)
    loaded = config.inputs.read(files, list(dict.fromkeys(wanted)), needs_dates=needs_dates)
    if periodic and "date" not in loaded.table:
        needed["period"] = f"by in {periodic[0]}, unless [periods] cuts it from a column of years"
    for name, key in needed.items():
        loaded.require(name, key)
    return loaded


def _choose(
    config: Config, loaded: Loaded, filters: tuple[Filter, ...], analyses: list[Analysis]
) -> tuple[pd.DataFrame, list[Step]]:
    # Filters come first: a patient's urine isolate must not make their first blood isolate a repeat.
    table, filtered = apply_filters(loaded.table, filters, config.inputs.reading.dayfirst)
    table, chosen = config.selection.apply(table)
    periodic = any(analysis.periodic for analysis in analyses)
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

    def __repr__(self) -> str:
        return f"{self.table.to_string(index=False)}\nThis was a dry run: nothing was written."

"""A config, checked in full before any isolate is read."""

import os
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from amrjax import options
from amrjax.batch import keys
from amrjax.batch.inputs import Inputs
from amrjax.batch.kinds import KINDS, Kind, Shared
from amrjax.batch.privacy import WITHHELD, Privacy
from amrjax.errors import InputError, within
from amrjax.isolates import drop_contaminants, first_isolates, interpret
from amrjax.isolates.breakpoints import read_breakpoints, site_parts
from amrjax.isolates.choosing import Selection
from amrjax.isolates.filters import Filter
from amrjax.isolates.periods import add_periods
from amrjax.isolates.selection import METHODS

_TOP = {
    "output": keys.REQUIRED,
    "title": "Antimicrobial resistance report",
    "seed": 0,
    **dict.fromkeys(("input", "device", "columns", "aliases", "rename", "dayfirst", "sheet", "filter")),
    **dict.fromkeys((*keys.defaults_of(Selection), "periods", *KINDS)),
}


@dataclass(frozen=True)
class Config:
    """What to read, which isolates to keep, and the analyses. ``echo`` is the config as it may be stored."""

    title: str
    output: Path
    seed: int
    device: str | None
    inputs: Inputs
    filters: tuple[Filter, ...]
    selection: Selection
    periods: dict[str, Any] | None
    analyses: list[Kind]
    columns: dict[str, str]  # those that the shared steps need, and the key that asks for each
    echo: dict[str, Any]


def load_config(source: str | os.PathLike[str] | Mapping[str, Any]) -> Config:
    """Read and check a TOML file, or the same as a dict, whose paths start from the working directory."""
    if isinstance(source, Mapping):
        with within("the config"):
            return _checked(keys.plain_data(source), Path.cwd())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give a config as a file's path or a dict, not {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the config {str(path)!r} as TOML in UTF-8: {error}") from None
    with within(repr(path.name)):
        return _checked(keys.plain_data(given), path.absolute().parent)


def _checked(given: dict[str, Any], base: Path) -> Config:
    top = keys.filled(given, _TOP)
    inputs = Inputs.of(top, base)
    privacy = Privacy(inputs.columns, inputs.rename)
    shared = Shared(base, options.random_seed(top["seed"]), privacy, frozenset(_TOP))
    analyses = _analyses(given, shared)
    if top["input"] is None and any(each.reads_isolates for each in analyses):
        raise InputError("The key 'input' is missing.")
    filters = shared.filters(top["filter"])
    columns = {each.column: "filter" for each in filters}
    selection = _selection(top, shared, columns)
    periods = _step("periods", top["periods"], add_periods, "column")
    if periods is not None:
        with within("periods"):
            columns[keys.text("column", periods["column"])] = "periods"
            add_periods(_PROBE, years=periods["years"], starts=periods["starts"])
    return Config(
        keys.text("title", top["title"]),
        shared.path("output", top["output"]).resolve(),
        shared.seed,
        None if top["device"] is None else keys.text("device", top["device"]),
        inputs,
        filters,
        selection,
        periods,
        analyses,
        columns,
        _echo(given, privacy),
    )


def _analyses(given: dict[str, Any], shared: Shared) -> list[Kind]:
    found: dict[str, Kind] = {}
    for key in (key for key in given if key in KINDS):
        if not isinstance(given[key], list) or not all(isinstance(each, dict) for each in given[key]):
            raise InputError(f"Start each {key} analysis with [[{key}]], in double brackets.")
        for number, spec in enumerate(given[key], 1):
            with within(f"[[{key}]] {spec.get('name', number)!r}"):
                analysis = KINDS[key](spec, shared)
            # Many file systems ignore case, and how an accent is stored.
            other = found.setdefault(unicodedata.normalize("NFKC", analysis.name).casefold(), analysis)
            if other is not analysis:
                raise InputError(f"The analyses {other.name!r} and {analysis.name!r} would share a file.")
    if not found:
        raise InputError(f"There is no analysis. Add one of {', '.join(f'[[{key}]]' for key in KINDS)}.")
    return list(found.values())


# Each step checks its own options, so one isolate finds a fault before millions are read.
_PROBE = pd.DataFrame({"organism": ["E. coli"], "patient": "A", "date": "2024-01-31", "AMC": "S"})


def _step(key: str, given: Any, function: Any, main: str) -> dict[str, Any] | None:
    """Return a step's options. ``true`` stands for its defaults, and a bare value for the ``main`` one."""
    if given is None or given is False:
        return None
    with within(key):
        given = {} if given is True else given if isinstance(given, dict) else {main: given}
        defaults = keys.defaults_of(function, without=["isolates"])
        if function is interpret:
            defaults = {"file": defaults.pop("breakpoints"), **defaults}
        return keys.filled(given, defaults)


def _selection(top: dict[str, Any], shared: Shared, columns: dict[str, str]) -> Selection:
    """Check the steps that choose isolates, and add the ``columns`` that they need."""
    if (points := _step("breakpoints", top["breakpoints"], interpret, "file")) is not None:
        with within("breakpoints"):
            points["breakpoints"] = shared.path("file", points.pop("file"))
            if points["guideline"] is not None:
                keys.text("guideline", points["guideline"])
            sites = read_breakpoints(points["breakpoints"], points["guideline"]).sites
            if points["site"] is not None and not site_parts(keys.text("site", points["site"])) <= sites:
                columns[points["site"]] = f"breakpoints.site, since the table's sites are {sorted(sites)}"
    if (first := _step("first_isolates", top["first_isolates"], first_isolates, "method")) is not None:
        with within("first_isolates"):
            method = options.choice("method", first["method"], METHODS)
            first_isolates(_PROBE, episode_days=first["episode_days"])
            needed = ["patient", *["date"] * (method != "patient")]
            needed += [] if first["within"] is None else [keys.text("within", first["within"])]
        columns |= dict.fromkeys(needed, "first_isolates")
    if (spare := _step("drop_contaminants", top["drop_contaminants"], drop_contaminants, "keep")) is not None:
        with within("drop_contaminants"):
            drop_contaminants(_PROBE, keep=keys.texts("keep", spare["keep"] or None))
    n, organism = top["top_organisms"], top["organism"]
    return Selection(
        breakpoints=points,
        first_isolates=first,
        drop_contaminants=spare,
        top_organisms=None if n is None else options.whole_number("top_organisms", n, 1),
        organism=None if organism is None else keys.text("organism", organism),
    )


def _echo(table: dict[str, Any], privacy: Privacy) -> dict[str, Any]:
    """Return the config without the values of filters on identifiers."""
    echo = dict(table)
    if "filter" in table:
        rules = table["filter"].items()
        echo["filter"] = {name: WITHHELD if privacy.identifies(name) else rule for name, rule in rules}
    return echo | {key: [_echo(each, privacy) for each in table[key]] for key in table if key in KINDS}

"""A config, checked in full before any isolate is read."""

import os
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from amrjax import options
from amrjax.batch import keys
from amrjax.batch.inputs import Inputs
from amrjax.batch.kinds import KINDS, Kind, Shared
from amrjax.batch.privacy import Privacy
from amrjax.datasets import EXAMPLES
from amrjax.errors import WITHHELD, InputError, within
from amrjax.isolates.filters import Filter
from amrjax.isolates.io.layouts import NAMED_ROLES
from amrjax.isolates.options import Breakpoints, Contaminants, FirstIsolates, Periods
from amrjax.isolates.selection import Selection
from amrjax.isolates.values import plain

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
    periods: Periods | None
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
    inputs = _inputs(top, base)
    privacy = Privacy(inputs.columns, inputs.rename)
    shared = Shared(base, options.random_seed(top["seed"]), privacy, frozenset(_TOP))
    analyses = _analyses(given, shared)
    if top["input"] is None and any(each.reads_isolates for each in analyses):
        raise InputError("The key 'input' is missing.")
    filters = shared.filters(top["filter"])
    columns = {each.column: "filter" for each in filters}
    selection = _selection(top, shared)
    with within("breakpoints"):
        columns |= selection.needed_columns()
    if periods := _step("periods", top["periods"], Periods, "column"):
        columns[keys.text("column", periods.column)] = "periods"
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


def _inputs(top: Mapping[str, Any], base: Path) -> Inputs:
    source, example = top["input"], None
    if isinstance(source, dict):
        with within("input"):
            make = EXAMPLES[options.choice("example", source.get("example"), EXAMPLES)]
            arguments = keys.filled(source, {"example": keys.REQUIRED, **keys.defaults_of(make)})
        del arguments["example"]
        source, example = None, lambda: make(**arguments)
    columns, rename = (
        {old: keys.text(f"{key}.{old}", new) for old, new in keys.table(key, top[key]).items()}
        for key in ("columns", "rename")
    )
    if roles := [new for new in rename.values() if plain(new) in NAMED_ROLES]:
        raise InputError(f"Say which column is the {roles[0]} under columns, not under rename.")
    if source == []:
        raise InputError("input lists no file.")
    return Inputs(
        base,
        keys.texts("input", source),
        example,
        columns,
        keys.table("aliases", top["aliases"]),
        rename,
        None if top["dayfirst"] is None else options.flag("dayfirst", top["dayfirst"]),
        None if top["sheet"] is None else keys.text("sheet", top["sheet"]),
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


def _step(key: str, given: Any, step: type[options.Options], main: str) -> Any:
    """Return a step's options. ``true`` stands for its defaults, and a bare value for the ``main`` one."""
    if given is None or given is False:
        return None
    with within(key):
        given = {} if given is True else given if isinstance(given, dict) else {main: given}
        return step(**keys.filled(given, keys.defaults_of(step)))


def _selection(top: dict[str, Any], shared: Shared) -> Selection:
    """Check the steps that choose isolates."""
    if points := _step("breakpoints", top["breakpoints"], Breakpoints, "file"):
        points = replace(points, file=shared.path("file", points.file))
    first = _step("first_isolates", top["first_isolates"], FirstIsolates, "method")
    if first and first.within is not None:
        keys.text("within", first.within)
    spare = _step("drop_contaminants", top["drop_contaminants"], Contaminants, "keep")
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

"""Check the keys of a config's tables against the signatures of the functions that take them."""

import inspect
import os
from collections.abc import Callable, Collection, Mapping
from datetime import date
from numbers import Integral, Real
from typing import Any

from amrjax.errors import InputError, suggest

REQUIRED = inspect.Parameter.empty


def defaults_of(function: Callable[..., Any], *, without: Collection[str] = ()) -> dict[str, Any]:
    """Return each parameter's default, or `REQUIRED`."""
    parameters = inspect.signature(function).parameters
    return {name: each.default for name, each in parameters.items() if name not in without}


def filled(given: Any, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``given`` with its defaults, and refuse a key that is unknown or missing."""
    if not isinstance(given, Mapping):
        raise InputError(f"It takes a table with the keys {', '.join(defaults)}, not {given!r}.")
    for key in given:
        if key not in defaults:
            raise InputError(
                f"Unknown key {key!r}.{suggest(key, defaults)} The keys here are {', '.join(defaults)}."
            )
    if missing := [key for key, default in defaults.items() if default is REQUIRED and key not in given]:
        raise InputError(f"The key {missing[0]!r} is missing.")
    return {**defaults, **given}


def text(key: str, value: Any) -> str:
    """Return ``value`` if it is text that says something."""
    if not isinstance(value, str) or not value.strip() or "\0" in value:
        raise InputError(f"{key} must be text in quotes, not {value!r}.")
    return value


def texts(key: str, value: Any) -> list[str]:
    """Return one text, several or none as a list."""
    return [text(key, each) for each in (value if isinstance(value, list) else [value] * (value is not None))]


def table(key: str, value: Any) -> dict[str, Any]:
    """Return ``value`` if it is a table, or an empty one for None."""
    if not isinstance(value, dict | None):
        raise InputError(f"{key} must be a table, such as {key} = {{ name = ... }}, not {value!r}.")
    return value or {}


def plain_data(value: Any) -> Any:
    """Return a config given in Python as TOML would have given it. None leaves a key out."""
    if isinstance(value, Mapping):
        return {str(key): plain_data(each) for key, each in value.items() if each is not None}
    if isinstance(value, list | tuple):
        return list(map(plain_data, value))
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, str | bool | date):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    raise InputError(f"A config holds text, numbers, dates, lists and tables, not a {type(value).__name__}.")

"""A config's tables as pydantic models. Those of the analyses are made from their options classes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, StringConstraints, ValidationError, create_model

from amrjax.errors import InputError, suggest
from amrjax.options import REQUIRED, Option, Options, RunOptions

Text = Annotated[str, StringConstraints(pattern=r"^\s*[^\s\x00][^\x00]*$")]
Texts = Annotated[list[Text], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]

# Numbers and Booleans are left to their options' own checks, which say more.
_WRITTEN = {str: Text, Path: Text, list[str]: Texts}
_EXPECTED = {
    "string_type": "text in quotes",
    "string_pattern_mismatch": "text in quotes",
    "bool_type": "true or false",
    "int_type": "a whole number",
    "dict_type": "a table, such as { name = ... }",
}


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


def config_options(*classes: type[Options]) -> list[Option]:
    """Return the options that a table takes. The device and the progress bar belong to the whole run."""
    of_run = {option.name for option in RunOptions.declared()}
    return [option for cls in classes for option in cls.declared() if option.name not in of_run]


def with_options(keys: type[Table], *classes: type[Options]) -> type[Table]:
    """Return a table of ``keys``, and of the options of ``classes``."""
    fields: dict[str, Any] = {
        option.name: (
            _WRITTEN.get(option.written, Any),
            ... if option.default is REQUIRED else option.default,
        )
        for option in config_options(*classes)
    }
    return create_model(keys.__name__, __base__=keys, **fields)


def validate(keys: type[Table], given: Mapping[str, Any]) -> Any:
    """Return the checked table, or name its first fault. A misspelled key explains a missing one."""
    try:
        return keys.model_validate(given)
    except ValidationError as error:
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    key, known = ".".join(part for part in fault["loc"] if isinstance(part, str)), keys.model_fields
    if fault["type"] == "extra_forbidden":
        raise InputError(f"Unknown key {key!r}.{suggest(key, known)} The keys here are {', '.join(known)}.")
    if fault["type"] == "missing":
        raise InputError(f"The key {key!r} is missing.")
    if advice := known[str(fault["loc"][0])].description:
        raise InputError(advice.format(key=key))
    if expected := _EXPECTED.get(fault["type"]):
        raise InputError(f"{key} must be {expected}, not {fault['input']!r}.")
    raise InputError(f"{key} cannot be {fault['input']!r}. {fault['msg']}.")


def make_options(cls: type[Options], keys: Table, base: Path) -> Any:
    """Return the options in a checked table. Paths start from ``base``."""
    values = {}
    for option in config_options(cls):
        values[option.name] = value = getattr(keys, option.name)
        if option.written is Path and value is not None:
            values[option.name] = base / Path(value).expanduser()
    return cls(**values)

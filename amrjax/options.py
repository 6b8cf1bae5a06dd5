"""How an analysis declares its options, once, for its function, its command and its table in a config.

The command line reads options classes to build its help, so their modules import nothing heavy.
"""

import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

from amrjax.errors import InputError, suggest

Check = Callable[[str, Any], Any]  # takes an option's name and value, and returns the value to use
Function = TypeVar("Function", bound=Callable[..., Any])
Subset = TypeVar("Subset", bound="Options")
REQUIRED = inspect.Parameter.empty


class Option(NamedTuple):
    """One field of an options class. See `option`."""

    name: str
    default: Any
    help: str
    check: Check | None
    written: Any
    needs: str | None


def option(
    default: Any, help: str, check: Check | None = None, *, written: Any = None, needs: str | None = None
) -> Any:
    """Declare a field of an options class.

    ``written`` is its type on the command line and in a config, if Python takes more: ``str``, ``list[str]``
    or ``Path``. Those two also refuse it unless the option that it ``needs`` is given.
    """
    if isinstance(default, bool):
        check = check or flag
    declared = Option("", default, help, check, written, needs)
    return field(default=MISSING if default is REQUIRED else default, metadata={"option": declared})


@dataclass_transform(kw_only_default=True, frozen_default=True)
class Options:
    """The base of every options class, which it makes a frozen dataclass. Making an instance checks it."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls) -> None:
        # Each method that a dataclass generates would delay the start of every command.
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)

    @classmethod
    def declared(cls) -> list[Option]:
        pairs = ((own, own.metadata["option"]) for own in fields(cls))
        return [given._replace(name=own.name, written=given.written or own.type) for own, given in pairs]

    def __post_init__(self) -> None:
        for declared in self.declared():
            value = getattr(self, declared.name)
            if declared.check and not (value is None and declared.default is None):
                object.__setattr__(self, declared.name, declared.check(declared.name, value))

    def only(self, base: type[Subset]) -> Subset:
        """Return the options that one of this class's bases declares."""
        return base(**{each.name: getattr(self, each.name) for each in fields(base)})


class RunOptions(Options):
    """Where work runs. In a batch these belong to the whole run, and not to one analysis."""

    device: Any = option(
        None,
        "cpu, gpu for all GPUs, or gpu:1. By default the CPU for small work, and else JAX's own devices.",
        written=str,
    )
    progress: bool | None = option(None, "Show a progress bar on long work.")


def refuse_idle(declared: Iterable[Option], given: Mapping[str, Any], spell: Callable[[str], str]) -> None:
    """Refuse an option that would be ignored, since the one that it needs is not ``given``."""
    for option in declared:
        if option.needs and given[option.name] != option.default and not given[option.needs]:
            raise InputError(f"{spell(option.name)} has no effect without {spell(option.needs)}.")


def takes(options: type[Options]) -> Callable[[Function], Function]:
    """Spell out a function's ``**options`` in its signature, and in place of its docstring's {options}."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        *parameters, _ = signature.parameters.values()
        entries = []
        for declared, own in zip(options.declared(), fields(options), strict=True):
            if own.name not in signature.parameters:
                kind = inspect.Parameter.KEYWORD_ONLY
                parameters.append(inspect.Parameter(own.name, kind, default=own.default, annotation=own.type))
                text = textwrap.indent(textwrap.fill(declared.help, 100), "    ")
                entries.append(f"{own.name} : default {own.default!r}\n{text}")
        function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        function.__doc__ = (inspect.getdoc(function) or "").replace("{options}", "\n".join(entries))
        return function

    return spell_out


def whole_number(name: str, value: object, lowest: int, highest: int | None = None) -> int:
    """Return ``value`` if it is a whole number from ``lowest`` to ``highest``."""
    if isinstance(value, Integral | float) and not isinstance(value, bool):
        number = value if isinstance(value, float) else int(value)
        if lowest <= number <= (number if highest is None else highest) and number % 1 == 0:
            return int(number)
    allowed = f"of at least {lowest:,}" if highest is None else f"from {lowest:,} to {highest:,}"
    raise InputError(f"{name} must be a whole number {allowed}, not {value!r}.")


def proportion(name: str, value: object, *, closed: bool = False) -> float:
    """Return ``value`` if it lies between 0 and 1, which themselves count only when ``closed``."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if 0 < number < 1 or (closed and number in (0, 1)):
            return number
        if 1 < number < 100:
            raise InputError(f"{name} must lie between 0 and 1: for {number:g}%, pass {number / 100:g}.")
    raise InputError(f"{name} must be a number between 0 and 1, not {value!r}.")


def choice(name: str, value: object, allowed: Collection[str]) -> str:
    """Return ``value`` if it is one of ``allowed``."""
    if isinstance(value, str) and value in allowed:
        return value
    listed = ", ".join(map(repr, allowed))
    raise InputError(f"{name} must be one of {listed}, not {value!r}.{suggest(value, allowed)}")


def flag(name: str, value: object) -> bool:
    """Return ``value`` if it is Python's Boolean or NumPy's: the text "False" would count as true."""
    if type(value).__name__ == "bool":
        return bool(value)
    raise InputError(f"{name} must be True or False, not {value!r}.")


def between(lowest: int, highest: int | None = None) -> Check:
    return partial(whole_number, lowest=lowest, highest=highest)


def one_of(*allowed: str) -> Check:
    return partial(choice, allowed=allowed)


def random_seed(value: object) -> int:
    """Return ``value`` if it can seed a run."""
    return whole_number("seed", value, 0, 2**64 - 1)


def seed_option() -> Any:
    return option(0, "With a stratum's label and data, this fixes its result.", between(0, 2**64 - 1))


def by_option() -> Any:
    return option(None, "The column, or columns, whose labels make the strata.", written=list[str])

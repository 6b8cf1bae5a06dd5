"""Checks of the options that public functions share."""

from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from amrjax.errors import InputError, suggest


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
    """Return ``value`` if it is a Boolean: the text "False" would otherwise count as true."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {value!r}.")


def random_seed(value: object) -> int:
    """Return ``value`` if it can seed a run."""
    return whole_number("seed", value, 0, 2**64 - 1)

"""What amrjax raises and warns when the input is at fault."""

import inspect
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

_MOST_NAMED = 5


class InputError(ValueError):
    """Bad input. The message names the column, row or value, and says what to do."""


class InputWarning(UserWarning):
    """Part of the input was not understood or was left out. The message counts it."""


def warn(lines: list[str]) -> None:
    """Give one warning for all of ``lines``, if there are any, from the line that called amrjax."""
    if not lines:
        return
    package, frame, level = f"{Path(__file__).parent}{os.sep}", inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn("\n".join(lines), InputWarning, stacklevel=level)


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in a config, or in which file, bad input was found."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from None


def suggest(name: object, known: Iterable[object]) -> str:
    """Return ``" Did you mean 'x'?"`` for the known names nearest to ``name``, or nothing."""
    spelled = {str(each).casefold(): str(each) for each in known}
    near = get_close_matches(str(name).casefold(), spelled, n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(repr(spelled[each]) for each in near)}?" if near else ""


def counted(count: int, noun: str) -> str:
    """``"1 row"`` or ``"1,200 rows"``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: list[str]) -> str:
    """The first few items, and the number of the rest."""
    rest = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")

"""What amrjax raises and warns when the input is at fault."""

import inspect
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Number
from pathlib import Path
from string import Formatter

WITHHELD = "(withheld)"
_MOST_NAMED = 5


class InputError(ValueError):
    """Bad input. The message names the column, row or value, and says what to do."""


class Name(str):
    """Text that identifies nobody, such as a header, a file's name or a drug's code."""


class Finding:
    """One line of a warning: a ``template`` in our own literal words, and the values of its fields.

    Numbers and each `Name` are public, and ``{field!r}`` quotes a name. Any other value is taken for a cell
    of the user's data, which may hold anything. A value may also be a finding, or a list of values.

    Examples
    --------
    >>> words = "{n:,} rows of {name!r} say {cells}."
    >>> finding = Finding(words, n=1200, name=Name("GEN"), cells=["Ann", "?"])
    >>> print(finding)
    1,200 rows of 'GEN' say 'Ann', '?'.
    >>> print(finding.text(withhold=True))
    1,200 rows of 'GEN' say (withheld), (withheld).
    """

    def __init__(self, template: str, /, **values: object) -> None:
        self.template, self.values = template, values

    def __str__(self) -> str:
        return self.text(withhold=False)

    def text(self, *, withhold: bool) -> str:
        """Fill in the template, with or without the cells."""
        words = []
        for literal, field, spec, conversion in Formatter().parse(self.template):
            words.append(literal)
            if field is not None:
                words.append(_spell(self.values[field], spec or "", conversion == "r", withhold))
        return "".join(words)


def _spell(value: object, spec: str, quoted: bool, withhold: bool) -> str:
    match value:
        case Finding():
            return value.text(withhold=withhold)
        case list() | tuple():
            return some([_spell(item, spec, quoted, withhold) for item in value])
        case Name():
            return repr(value) if quoted else value
        case Number():
            return format(value, spec)
    return WITHHELD if withhold else repr(str(value))


class InputWarning(UserWarning):
    """Part of the input was not understood or was left out. The message counts it."""

    findings: Sequence[Finding] = ()


def warn(findings: Sequence[Finding]) -> None:
    """Give one warning for all ``findings``, if there are any, from the line that called amrjax."""
    if not findings:
        return
    warning = InputWarning("\n".join(map(str, findings)))
    warning.findings = findings
    package, frame, level = f"{Path(__file__).parent}{os.sep}", inspect.currentframe(), 1
    while frame and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


@contextmanager
def within(place: str) -> Iterator[None]:
    """Say where in a config, or in which file, bad input was found."""
    try:
        yield
    except InputError as error:
        raise InputError(f"In {place}: {error}") from None


def suggest(name: object, known: Iterable[object]) -> str:
    """Return ``" Did you mean 'x'?"`` for the known names nearest to ``name``, or nothing."""
    spelled = {str(other).casefold(): str(other) for other in known}
    near = get_close_matches(str(name).casefold(), spelled, n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(repr(spelled[match]) for match in near)}?" if near else ""


def counted(count: int, noun: str) -> Name:
    """``"1 row"`` or ``"1,200 rows"``."""
    return Name(f"1 {noun}" if count == 1 else f"{count:,} {noun}s")


def some(items: list[str]) -> str:
    """The first few items, and the number of the rest."""
    rest = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + (f" and {rest:,} more" if rest > 0 else "")

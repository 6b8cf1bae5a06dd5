"""What amrjax raises and warns when the input is at fault."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the column, row or value, and says what to do."""


class InputWarning(UserWarning):
    """Part of the input was not understood or was left out. The message counts it."""


def suggest(name: object, known: Iterable[object]) -> str:
    """Return ``" Did you mean 'x'?"`` for the known names nearest to ``name``, or nothing."""
    spelled = {str(each).casefold(): str(each) for each in known}
    near = get_close_matches(str(name).casefold(), spelled, n=3, cutoff=0.6)
    return f" Did you mean {' or '.join(repr(spelled[each]) for each in near)}?" if near else ""

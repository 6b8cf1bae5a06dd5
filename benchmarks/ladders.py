"""A study's cases, measured from small to large for as long as the next is predicted to fit."""

import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from benchmarks.timing import Figures

_MARGIN = 1.3  # for making the data, and for the baselines


class Case(NamedTuple):
    name: str
    measure: Callable[[], Figures]
    work: float | None = None  # in proportion to its time; None for a case that is no rung of a ladder
    ladder: str = ""


def climb(cases: Iterable[Case], deadline: float) -> Iterator[tuple[str, Figures]]:
    """Yield each case's name and figures, or why it has none as ``missing``."""
    pace: dict[str, float] = {}  # seconds for a unit of work, on each ladder's last rung
    broken = set()
    for name, measure, work, ladder in cases:
        predicted, left = _MARGIN * pace.get(ladder, 0) * (work or 0), max(0, deadline - time.time())
        if work and ladder in broken:
            yield name, {"missing": "skipped: a smaller size failed"}
        elif predicted > left:
            yield name, {"missing": f"skipped: about {predicted:,.0f} s, with {left:.0f} s left"}
        else:
            try:
                figures = measure()
            except Exception as error:  # the other ladders go on
                traceback.print_exc()
                broken.add(ladder)
                # The message may hold local paths, so it is shown and not stored.
                cause = "out of memory" if "RESOURCE_EXHAUSTED" in str(error) else type(error).__name__
                yield name, {"missing": f"failed: {cause}"}
                continue
            if work:
                pace[ladder] = figures["seconds"] / work
            yield name, figures

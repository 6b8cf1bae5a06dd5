"""How much room text takes in a plot, estimated before anything is drawn."""

from collections.abc import Iterable

from amrjax.terminal import width, wrap

SIZE, SMALL = 9, 8  # points
LINE = 0.16  # inches, at SIZE
_CHARACTER = 0.072
LABEL_LINES = 6  # a longer label loses its middle
_NARROWEST = 8  # characters


def inches(lines: Iterable[str]) -> float:
    """Return the width of the widest line at SIZE. Capitals count extra, as labs often write in them."""
    extras = ((line, sum(0.25 * each.isupper() + 0.5 * (each in "MWmw%") for each in line)) for line in lines)
    return _CHARACTER * max((width(line) + extra for line, extra in extras), default=0)


def fit(text: str, room: float, *, indent: str = "", most_lines: int | None = None) -> list[str]:
    """Break ``text`` into lines that are at most ``room`` inches wide at SIZE."""
    limit = int(room / _CHARACTER)
    while (
        inches(lines := wrap(text, limit, indent=indent, most_lines=most_lines)) > room and limit > _NARROWEST
    ):
        limit -= 1 + limit // 25
    return lines

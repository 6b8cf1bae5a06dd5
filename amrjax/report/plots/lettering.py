"""Text in plots: the room that it takes, estimated before anything is drawn, and the fonts that it needs."""

from collections.abc import Iterable
from functools import lru_cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from amrjax.terminal import width, wrap

SIZE, SMALL = 9, 8  # points
LINE, _CHARACTER = 0.16, 0.072  # inches, at SIZE
LABEL_LINES = 6  # a longer label loses its middle
_NARROWEST = 8  # characters


def widest(*texts: str) -> float:
    """Return the inches of the widest line. Capitals count extra, as labs often write in them."""
    sizes = [
        width(line) + sum(0.25 for c in line if c.isupper()) + sum(0.5 for c in line if c in "MWmw%")
        for line in "\n".join(texts).split("\n")
    ]
    return _CHARACTER * max(sizes)


def tallest(*texts: str) -> float:
    """Return the inches of the text with most lines."""
    return LINE * max(len(text.splitlines()) for text in texts)


def wrapped(text: str, room: float, *, indent: str = "", most_lines: int | None = None) -> str:
    """Break ``text`` into lines that are at most ``room`` inches wide."""
    limit = int(room / _CHARACTER)
    while True:
        lines = "\n".join(wrap(text, limit, indent=indent, most_lines=most_lines))
        if widest(lines) <= room or limit <= _NARROWEST:
            return lines
        limit -= 1 + limit // 25


@lru_cache(maxsize=8)
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives the files
        return frozenset()


def fonts_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the installed families that ``texts`` need besides the usual one, and what none of them has."""
    lacking = {character for text in texts for character in text if not character.isascii()}
    if lacking:
        lacking -= _characters(font_manager.findfont(font_manager.FontProperties()))
    families, installed = [], font_manager.fontManager.ttflist
    for font in sorted(installed, key=lambda font: ("Sans" not in font.name, font.name)):
        if not lacking:
            break
        # The Last Resort font has a box for every character.
        placeholder = "lastresort" in font.name.lower().replace(" ", "")
        if font.style == "normal" and not placeholder and lacking & _characters(font.fname):
            families.append(font.name)
            lacking -= _characters(font.fname)
    return families, lacking

"""The Matplotlib figure and fonts. This is the only module that imports Matplotlib as it loads."""

from collections.abc import Iterable
from functools import lru_cache
from io import BytesIO

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text


class Plot(Figure):
    """A figure that pyplot does not hold on to, and that a notebook shows all the same."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := BytesIO(), format="png")
        return image.getvalue()

    def keep_text_literal(self) -> None:
        """Stop dollar signs from starting mathematics, and find fonts for what the usual one lacks."""
        texts = self.findobj(Text)
        families, _ = fonts_for(text.get_text() for text in texts)
        for text in texts:
            text.set(parse_math=False, usetex=False, fontfamily=[*text.get_fontfamily(), *families])


@lru_cache(maxsize=8)
def _characters(path: str) -> frozenset[str]:
    try:
        return frozenset(map(chr, FT2Font(path).get_charmap()))
    except (OSError, RuntimeError):  # Matplotlib's list of fonts outlives the files
        return frozenset()


def fonts_for(texts: Iterable[str]) -> tuple[list[str], set[str]]:
    """Return the installed families that ``texts`` need besides the usual one, and what none of them has."""
    lacking = {each for text in texts for each in text if not each.isascii()}
    if lacking:
        lacking -= _characters(font_manager.findfont(font_manager.FontProperties()))
    families = []
    for font in sorted(
        font_manager.fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)
    ):
        if not lacking:
            break
        # The Last Resort font has a box for every character.
        placeholder = "lastresort" in font.name.lower().replace(" ", "")
        if font.style == "normal" and not placeholder and (found := lacking & _characters(font.fname)):
            families.append(font.name)
            lacking -= found
    return families, lacking

"""Users' text, made fit to show: no control characters, and measured in terminal cells."""

import re
import textwrap
import unicodedata
from collections.abc import Iterable

# Control codes, line separators, direction overrides, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_FILLER = "\0"


def visible(text: str) -> str:
    r"""Spell out control characters, as in ``\x1b``, so that they neither act nor hide."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def _cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def width(text: str) -> int:
    """Count the cells that ``text`` takes: two for a Chinese character, none for an accent."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def wrap(text: str, limit: int, *, indent: str = "", most_lines: int | None = None) -> list[str]:
    """Break ``text`` into visible lines. Beyond ``most_lines`` its middle goes: labels differ at the ends."""
    text = visible(text)
    if width(text) <= limit:
        return [text]
    # textwrap counts characters, so a wide one is given a filler.
    padded = "".join(each + _FILLER * (_cells(each) - 1) for each in text)
    lines = textwrap.wrap(padded, limit, subsequent_indent=indent) or [""]
    if most_lines and len(lines) > most_lines:
        tail = limit // 2 if most_lines == 1 else limit - 1
        lines = [*lines[: most_lines - 1], padded[: limit - 1 - tail] + "…" + padded[-tail:]]
    return [line.replace(_FILLER, "") for line in lines]


def distinct(texts: Iterable[str]) -> list[str]:
    """Number the repeats, so that different things never show the same name."""
    seen: dict[str, None] = {}
    for text in texts:
        name, copy = text, 1
        while name in seen:
            copy += 1
            name = f"{text} ({copy})"
        seen[name] = None
    return list(seen)


def in_words(names: Iterable[object]) -> str:
    """Spell ``ward, sex and age``."""
    *rest, last = [visible(str(name)) for name in names] or [""]
    return f"{', '.join(rest)} and {last}" if rest else last

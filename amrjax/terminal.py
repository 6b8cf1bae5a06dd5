"""Users' text in a terminal: control characters spelled out, widths in cells, and aligned tables."""

import re
import textwrap
from itertools import zip_longest

import pandas as pd

# Control codes, line separators, direction overrides, and what neither UTF-8 nor XML can hold.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_NUMBER = re.compile(r"[<>]?[-+]?[\d.,]*(e[-+]?\d+)?%?|nan|inf|no estimate")
_FILLER = "\0"
_TABLE_WIDTH, _GAP = 122, "  "
_NARROWEST, _WIDEST = 36, 60  # a column is wrapped to no less and no more; an estimate stays on one line


def visible(text: str) -> str:
    r"""Spell out control characters, as in ``\x1b``, so that they neither act nor hide."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def width(text: str) -> int:
    """Count the cells that visible ``text`` takes: two for a Chinese character, none for an accent."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def wrap(text: str, limit: int, *, indent: str = "", most_lines: int | None = None) -> list[str]:
    """Break ``text`` into visible lines. Beyond ``most_lines`` its middle goes: labels differ at the ends."""
    text = visible(text)
    if width(text) <= limit:
        return [text]
    # textwrap counts characters, so a wide one is given a filler.
    padded = "".join(character.ljust(width(character), _FILLER) for character in text)
    lines = textwrap.wrap(padded, limit, subsequent_indent=indent) or [""]
    if most_lines and len(lines) > most_lines:
        tail = limit // 2 if most_lines == 1 else limit - 1
        lines = [*lines[: most_lines - 1], padded[: limit - 1 - tail] + "…" + padded[-tail:]]
    return [line.replace(_FILLER, "") for line in lines]


def table_text(frame: pd.DataFrame, *, leading: int = 0) -> str:
    """Lay out the headings and cells of ``frame`` as plain text, with numbers to the right and no index.

    Long cells run on over further lines, since a cut could make two labels alike. If ``leading`` columns
    name the rows, a table too wide for a terminal goes on below, repeating them.
    """
    columns = [[visible(str(cell)) for cell in (name, *cells.tolist())] for name, cells in frame.items()]
    widths = [max(map(width, column)) for column in columns]
    for limit in range(_WIDEST, _NARROWEST - 1, -1):
        needed = [min(size, limit) + len(_GAP) for size in widths]
        if sum(needed) <= _TABLE_WIDTH:
            break
    blocks: list[list[int]] = [list(range(leading))]
    for column in range(leading, len(columns)):
        too_wide = sum(needed[i] for i in [*blocks[-1], column]) > _TABLE_WIDTH
        if too_wide and 0 < leading < len(blocks[-1]):
            blocks.append(list(range(leading)))
        blocks[-1].append(column)
    return "\n\n".join(_block([columns[i] for i in block], limit) for block in blocks)


def _block(columns: list[list[str]], limit: int) -> str:
    wrapped = [[wrap(text, limit, indent=" ") for text in column] for column in columns]
    sizes = [max(width(line) for cell in column for line in cell) for column in wrapped]
    aligns = [str.rjust if all(map(_NUMBER.fullmatch, column[1:])) else str.ljust for column in columns]
    lines = []
    for row in zip(*wrapped, strict=True):
        for parts in zip_longest(*row, fillvalue=""):
            cells = zip(parts, aligns, sizes, strict=True)
            padded = [align(part, size + len(part) - width(part)) for part, align, size in cells]
            lines.append(_GAP.join(padded).rstrip())
    return "\n".join(lines)

"""Tables as HTML and Markdown in which every cell stays text."""

import re
from collections.abc import Callable, Sequence
from html import escape
from typing import Any

import pandas as pd

from amrjax.isolates.strata import label_text
from amrjax.terminal import visible, width

# Notebooks would otherwise typeset whatever stands between two dollar signs.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"
# An underscore within a word and brackets without a target are plain already, and read better unescaped.
_MARKDOWN = re.compile(r"[\\`*|$~^]|(?<![^\W_])_|_(?![^\W_])|(?<=\])[(:]")
_PAGE = """<!DOCTYPE html>
<meta charset="utf-8">
<title>{title}</title>
<style>
body {{ font: 15px/1.4 system-ui, sans-serif; margin: 2em; }}
table {{ border-collapse: collapse; }}
th, td {{ padding: 0.3em 0.8em; text-align: left; border-bottom: 1px solid #ccc; }}
td {{ white-space: nowrap; }}
</style>
{body}
"""


def cell_text(value: Any) -> str:
    """Spell any cell. A gap is empty, and six significant digits never turn a near miss into 1."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return ""
    if isinstance(value, float) and not value.is_integer():
        return short if not float(short := f"{value:.6g}").is_integer() else str(value)
    return visible(label_text(value))


def texts(frame: pd.DataFrame, spell: Callable[[Any], str] = cell_text) -> pd.DataFrame:
    """Return ``frame`` with its cells and headings spelled out."""
    cells = pd.DataFrame(frame).astype(object).map(spell)
    return cells.set_axis(list(map(spell, frame.columns)), axis=1)


def html(frame: pd.DataFrame, *, title: str = "", below: Sequence[str] = (), **options: Any) -> str:
    """Return a table between a title and lines of footnotes. ``options`` go to pandas' ``to_html``."""
    table = pd.DataFrame(frame).to_html(**{"index": False, "border": 0, "na_rep": "", **options})
    above = f"<p><b>{escape(visible(title))}</b></p>\n" if title else ""
    footer = f"\n<p>{'<br>'.join(escape(visible(line)) for line in below)}</p>" if below else ""
    return f'<div class="{_NO_MATHS}">\n{above}{table}{footer}\n</div>'


def html_page(body: str, title: str) -> str:
    """Return a whole page, which names its encoding."""
    return _PAGE.format(title=escape(visible(title)), body=body)


def _markdown_text(value: Any) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", escape(cell_text(value), quote=False))


def markdown(frame: pd.DataFrame, *, below: Sequence[str] = (), **options: Any) -> str:
    """Return a pipe table and its footnotes. Only ``options``, which go to tabulate, need that package."""
    cells = texts(frame, _markdown_text)
    if options:
        table = cells.to_markdown(index=False, **{"disable_numparse": True, **options})
    else:
        rows = [cells.columns.tolist(), *cells.to_numpy().tolist()]
        sizes = [max(3, *map(width, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * size for size in sizes])
        padded = (
            [text + " " * (n - width(text)) for text, n in zip(row, sizes, strict=True)] for row in rows
        )
        table = "\n".join(f"| {' | '.join(row)} |" for row in padded)
    return "\n\n".join([table, *map(_markdown_text, below)])

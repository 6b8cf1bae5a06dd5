"""Names as text."""

from collections.abc import Iterable

from amrjax.terminal import visible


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

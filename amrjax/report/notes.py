"""Notes on estimates, as numbered marks and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from amrjax.report.numbers import Numbers

MOST_FOOTNOTES = 10
# A sentence's kind is what it says before its particulars, as in "Never tested (12% of isolates): ...".
_KIND = re.compile(r"(?:^|(?<=\. ))([A-Z].*?)(?= \(|:|\. |\.?$)")


def marks(notes: Iterable[str]) -> dict[str, str]:
    """Give each distinct note its mark, ``[1]`` onwards."""
    return {note: f"[{i}]" for i, note in enumerate(dict.fromkeys(filter(None, notes)), start=1)}


def split_footnotes(cells: Iterable[str]) -> list[str]:
    """Return the distinct footnotes in cells of the form ``[1] text [2] text``."""
    return list(
        dict.fromkeys(each for cell in cells for each in re.split(r" (?=\[\d+\] )", cell) if each.strip())
    )


def footnotes(notes: Sequence[str], numbers: Numbers, *, marked: bool = True) -> tuple[list[str], list[str]]:
    """Return each estimate's marks, and few enough lines for a plot: many notes are counted by kind.

    Where estimates are too small to be ``marked``, the lines have counts and no marks.
    """
    say, own = numbers.language.say, marks(notes)
    few = len(own) <= MOST_FOOTNOTES
    if few and marked:
        return [own.get(note, "") for note in notes], [f"{mark} {note}" for note, mark in own.items()]
    kinds = {note: [note.removesuffix(".")] if few else _kinds(note) for note in own}
    common = dict(Counter(kind for note in notes if note for kind in kinds[note]).most_common(MOST_FOOTNOTES))
    for note, found in kinds.items():
        kinds[note] = list(dict.fromkeys(kind if kind in common else say("other_notes") for kind in found))
    counts = Counter(kind for note in notes if note for kind in kinds[note])
    by_kind, total = marks(counts), numbers.count(len(notes))
    lines = [
        f"{by_kind[kind]} " * marked + say("note_count", note=kind, n=numbers.count(n), total=total)
        for kind, n in counts.items()
    ]
    on_each = ["".join(by_kind[kind] for kind in kinds.get(note, ())) for note in notes]
    return on_each, lines if few else [*lines, say("see_table")]


def _kinds(note: str) -> list[str]:
    # Plots count what is withheld on a line of its own.
    return _KIND.findall(note.removeprefix("No estimate. ")) or [note]

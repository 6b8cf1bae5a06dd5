"""Notes on estimates, as numbered marks and footnotes."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from amrjax.report.numbers import Numbers

MOST_FOOTNOTES = 10
# A sentence's kind is what it says before its particulars, as in "Never tested (12% of isolates): ...".
_KIND = re.compile(r"(?:^|(?<=\. ))([A-Z].*?)(?= \(|:|\. |\.?$)")


class Note(NamedTuple):
    """One thing that a reader must know: a ``term`` of the translations table, and what fills it in."""

    term: str
    values: tuple[tuple[str, Any], ...] = ()

    def text(self, numbers: Numbers) -> str:
        return numbers.language.say(self.term, **{name: _spell(x, numbers) for name, x in self.values})


def note(term: str, **values: Any) -> Note:
    """Return a `Note`. A value is text, a count, a `Decimal`, a `Drug`, another note, or a tuple of these."""
    return Note(term, tuple(values.items()))


class Decimal(NamedTuple):
    """A number and its format, such as ``".0%"``."""

    value: float
    spec: str


class Drug(NamedTuple):
    """A drug, which is shown by its full name in the reader's language."""

    code: str


def _spell(value: Any, numbers: Numbers) -> str:
    match value:
        case str():
            return value
        case Note():
            return value.text(numbers)
        case Decimal():
            return numbers._local(format(value.value, value.spec))
        case Drug():
            return numbers.language.drug(value.code)
        case tuple():
            return ", ".join([_spell(item, numbers) for item in value])
    return numbers.count(value)


class Notes(dict[str, tuple[Note, ...]]):
    """The notes behind each English text of a table's ``note`` column, to translate and to count."""

    def record(self, cells: Iterable[tuple[Note, ...]]) -> list[str]:
        """Keep each cell's notes, and return its English text."""
        english, cells = Numbers.of("en", 1), list(cells)
        texts = {cell: " ".join([each.text(english) for each in cell]) for cell in dict.fromkeys(cells)}
        self.update({text: cell for cell, text in texts.items()})
        return [texts[cell] for cell in cells]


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

"""Notes on estimates: kept as data, and shown in the reader's language as marks and footnotes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from amrjax.report.numbers import Numbers, numbers_in

MOST_FOOTNOTES = 10
_FULL_STOPS = ".。"


class Note(NamedTuple):
    """One thing that a reader must know: a ``term`` of the translations table, and what fills it in."""

    term: str
    values: tuple[tuple[str, Any], ...] = ()

    def text(self, numbers: Numbers) -> str:
        return numbers.language.say(self.term, **{name: _spell(x, numbers) for name, x in self.values})

    def kind(self, numbers: Numbers) -> str:
        """Say what the note is about, without its particulars, so that like notes can be counted."""
        if self.term == "note_of_regimen":
            return dict(self.values)["note"].kind(numbers)
        if self.term == "note_withheld":  # plots count these on a line of their own
            return ""
        return numbers.language.texts.get(f"{self.term}_kind") or self.text(numbers)


def note(term: str, **values: Any) -> Note:
    """Return a `Note`. A value is text, a count, a `Decimal`, a `DrugCode`, a note, or a tuple of them."""
    return Note(term, tuple(values.items()))


class Decimal(NamedTuple):
    """A number and its format, such as ``".0%"``."""

    value: float
    spec: str


class DrugCode(NamedTuple):
    """A drug, which is shown by its full name in the reader's language."""

    code: str


def _spell(value: Any, numbers: Numbers) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, Note):
        return value.text(numbers)
    if isinstance(value, Decimal):
        return numbers.decimal(value.value, value.spec)
    if isinstance(value, DrugCode):
        return numbers.language.drug(value.code)
    if isinstance(value, tuple):
        return ", ".join([item if isinstance(item, str) else _spell(item, numbers) for item in value])
    return numbers.count(value)


def _sentences(notes: Iterable[Note], numbers: Numbers) -> str:
    return " ".join([note.text(numbers) for note in notes])


class Footnotes(NamedTuple):
    marks: list[tuple[str, ...]]  # for each estimate
    lines: list[str]


class Notes(dict[str, tuple[Note, ...]]):
    """The notes behind each English text of a table's ``note`` column. Any other text shows as it is."""

    def record(self, cells: Iterable[tuple[Note, ...]]) -> list[str]:
        """Keep each cell's notes, and return its English text."""
        english, texts = numbers_in("en"), []
        spelled = cache(partial(Note.text, numbers=english))  # many cells share a note
        for cell in cells:
            texts.append(" ".join(map(spelled, cell)))
            self[texts[-1]] = cell
        return texts

    def translate(self, texts: Sequence[str], numbers: Numbers) -> list[str]:
        """Return a table's English ``texts`` in the language of ``numbers``."""
        if numbers.language.code == "en":
            return list(texts)
        translated = {text: _sentences(self[text], numbers) for text in set(texts) if text in self}
        return [translated.get(text, text) for text in texts]

    def footnotes(self, texts: Sequence[str], numbers: Numbers, *, marked: bool = True) -> Footnotes:
        """Return few enough lines for a plot: many notes are counted by kind.

        Where estimates are too small to be ``marked``, the lines have counts and no marks.
        """
        say, uses = numbers.language.say, Counter(filter(None, texts))
        few = len(uses) <= MOST_FOOTNOTES
        if few:
            kinds = {text: self.translate([text], numbers) for text in uses}
        else:
            kinds = self._commonest_kinds(uses, numbers)
        counts = _count(kinds, uses)
        mark, total, lines = number_notes(counts), numbers.count(len(texts)), []
        for kind, n in counts.items():
            line = say("note_count", note=kind.rstrip(_FULL_STOPS), n=numbers.count(n), total=total)
            if marked:
                line = f"{mark[kind]} {kind if few else line}"
            lines.append(line)
        if not few:
            lines.append(say("see_table"))
        marks = {text: tuple(mark[kind] for kind in kinds[text]) for text in uses}
        return Footnotes([marks.get(text, ()) for text in texts], lines)

    def _commonest_kinds(self, uses: Counter[str], numbers: Numbers) -> dict[str, list[str]]:
        """Return the kinds of note in each text, with the rarest gathered as "Other notes"."""
        kinds = {}
        for text in uses:
            said = [note.kind(numbers) for note in self[text]] if text in self else [text]
            kinds[text] = list(filter(None, said))
        common = dict(_count(kinds, uses).most_common(MOST_FOOTNOTES))
        other = numbers.language.say("other_notes")
        return {
            text: list(dict.fromkeys(kind if kind in common else other for kind in kinds[text]))
            for text in kinds
        }


def _count(kinds: dict[str, list[str]], uses: Counter[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for text, n in uses.items():
        for kind in kinds[text]:
            counts[kind] += n
    return counts


def with_marks(text: str, marks: Iterable[str]) -> str:
    return f"{text} {''.join(marks)}".strip()


def number_notes(notes: Iterable[str]) -> dict[str, str]:
    """Give each distinct note its mark, ``[1]`` onwards."""
    return {note: f"[{i}]" for i, note in enumerate(dict.fromkeys(filter(None, notes)), start=1)}

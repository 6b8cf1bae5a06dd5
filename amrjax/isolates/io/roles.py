"""The organism, patient, date and marker columns, and the labels of strata."""

import re
from collections.abc import Hashable
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import pandas as pd

from amrjax.errors import Name
from amrjax.isolates.annotations import is_annotation, marker_cells
from amrjax.isolates.dates import parse_dates
from amrjax.isolates.distinct import Distinct, distinct
from amrjax.isolates.io.columns.layouts import NAMED_ROLES, ORGANISM_ROLES, is_hint, roles_of
from amrjax.isolates.io.columns.plan import ColumnPlan
from amrjax.isolates.io.files.sheets import TOTAL, Columns, Sheet
from amrjax.isolates.io.findings import ReadingLog
from amrjax.isolates.io.instructions import Clash, Suggestion
from amrjax.isolates.names import Aliases, guess_organism, markers_in_name, organism_name
from amrjax.isolates.values import fold, is_blank
from amrjax.reference import UNKNOWN_ORGANISM, why_no_isolate
from amrjax.reference.markers import marker_of_header

_STRAIN = re.compile(r"[#\s(]([1-9])\)?$")
_CONTROL = re.compile(r"\b(ATCC|NCTC|DSMZ?|CCUG|CIP) ?\d{4}", re.IGNORECASE)


class Organisms(NamedTuple):
    """The cells that name organisms, and what each distinct text is."""

    header: str
    cells: Distinct
    names: list[str | None]  # None where there is no isolate. An unknown name stays as it is
    reasons: list[str | None]  # why there is none
    unknown: list[int]

    def column(self) -> pd.Series:
        """Spread the names over the rows. Those that are not isolates are missing."""
        used = set(self.names if self.cells.codes.min() < 0 else self.names[:-1])
        dtype = pd.CategoricalDtype(sorted(filter(None, used)))
        return pd.Series(self.cells.relabel(self.names, dtype), copy=False)

    def strains(self) -> np.ndarray | None:
        """Return each row's number in a name such as "E. coli #2", or -1. None if no name has one."""
        numbers = [_STRAIN.search(text) for text in self.cells.texts]
        return self.cells.spread([int(x[1]) if x else -1 for x in numbers]) if any(numbers) else None

    def only(self, keep: np.ndarray) -> "Organisms":
        """Return the rows to ``keep``. The texts that are left with none lose their names."""
        cells = Distinct(self.cells.codes[keep], self.cells.texts)
        return self._replace(
            cells=cells, names=[x if n else None for x, n in zip(self.names, cells.counts, strict=True)]
        )

    def report(
        self, leads: np.ndarray | None, counts: np.ndarray | None, sheet: Sheet, log: ReadingLog
    ) -> None:
        """Log the names. ``leads`` are the first rows of a long table's isolates."""
        cells = self.cells
        if controls := cells.present(i for i, text in enumerate(cells.texts) if _CONTROL.search(text)):
            words = (
                "Kept, though named like strains for quality control: {texts}. Leave each out with "
                "aliases={{{first}: 'no growth'}}."
            )
            log.note(words, texts=[cells.texts[i] for i in controls], first=cells.texts[controls[0]])
        if not (log.for_check or (log.lists_names and self.unknown)):
            return
        codes = cells.codes if leads is None else cells.codes[leads]
        isolates = np.bincount(codes.astype(np.intp) % len(cells.texts), counts, len(cells.texts)).astype(int)
        unknown = cells.present(self.unknown)
        log.add_unknown("organism", Name(self.header), cells, unknown, sheet.place, guess_organism, isolates)
        for index in cells.present(range(len(cells.texts)) if log.for_check else ()):
            sizes = int(cells.counts[index]), int(isolates[index])
            log.organisms.append((cells.texts[index], str(self.names[index]), *sizes))


def find_organisms(frame: Columns, plan: ColumnPlan, aliases: Aliases) -> Organisms | None:
    if not (headers := [plan.roles[role] for role in ORGANISM_ROLES if role in plan.roles]):
        return None
    cells = distinct(frame[headers[0]])
    if len(headers) > 1:
        cells = cells.join(distinct(frame[headers[1]]), _binomial)
    return name_organisms(" + ".join(map(str, headers)), cells, aliases)


def name_organisms(header: str, cells: Distinct, aliases: Aliases) -> Organisms:
    found, spellings = Organisms(header, cells, [], [], []), dict[str, str]()
    for index, spelling in enumerate(cells.texts):
        text = aliases.organisms.get(fold(spelling), spelling)
        # A name given as its own alias is one that the user vouches for.
        vouched = bool(spelling) and fold(aliases.organisms.get(fold(spelling), "")) == fold(spelling)
        reason = (
            None
            if vouched
            else "summary"
            if TOTAL.fullmatch(text) or is_hint("summary", text)
            else why_no_isolate(text)
        )
        name = None if reason else UNKNOWN_ORGANISM if is_blank(text) else organism_name(text)
        if not (name or reason):
            name = spellings.setdefault(fold(text), normalize("NFC", " ".join(text.split())))
            found.unknown.extend([] if vouched else [index])
        found.names.append(name)
        found.reasons.append(reason)
    return found


def apply_roles(
    frame: Columns,
    organisms: Organisms | None,
    plan: ColumnPlan,
    aliases: Aliases,
    sheet: Sheet,
    log: ReadingLog,
    dayfirst: bool | None,
) -> Columns:
    """Give the columns that are no drugs their canonical names and types."""
    # A column that has a role's name but not the role gives way.
    renamed: dict[Hashable, str] = {role: f"{role} (source)" for role in NAMED_ROLES}
    renamed |= {plan.roles[role]: role for role in NAMED_ROLES if role in plan.roles}
    renamed |= {name: f"{name} (source)" for name in plan.renamed.values()} | plan.renamed
    columns = {renamed.get(name, name): column for name, column in frame.items()}
    log.columns |= {str(header): f"kept as {name!r}" for header, name in plan.renamed.items()}
    for header in (name for name in frame if name not in (*plan.drugs, *plan.roles.values())):
        name = renamed.get(header, header)
        if (marker := marker_of_header(str(name))) and str(header) not in plan.untouched:
            columns[name] = _marker_column(marker, str(header), columns[name], aliases, sheet, log)
        elif aliases.labels and not (
            is_annotation(name)
            or {"isolate", "specimen", "patient"} & roles_of(plan.layout, str(header)).keys()
        ):
            columns[name] = _with_labels(columns[name], aliases.labels)
    if organisms:
        if "organism" not in columns:
            columns = {"organism": organisms.column()} | columns
        elif sheet.is_text or not _is_canonical(columns["organism"], organisms):
            columns["organism"] = organisms.column()
        for name, flags in _named_markers(organisms.cells, organisms.names, aliases).items():
            columns[name] = flags.fillna(columns[name]) if name in columns else flags
    if "date" in plan.roles:
        columns["date"] = _dates(columns["date"], dayfirst, sheet, log)
    return columns


def _with_labels(column: pd.Series, labels: dict[str, str]) -> pd.Series:
    """Return a column of text with the user's aliases in place."""
    cells = distinct(column) if column.dtype.kind in "OU" else None
    if cells is None or not any(fold(text) in labels for text in cells.texts):
        return column
    texts = [labels.get(fold(text), text) or None for text in cells.texts]
    if isinstance(column.dtype, pd.CategoricalDtype):
        dtype = pd.CategoricalDtype(list(dict.fromkeys(filter(None, texts))), column.dtype.ordered)
        return pd.Series(cells.relabel(texts, dtype))
    return pd.Series(cells.spread(texts, object)).infer_objects()


def _marker_column(
    marker: str, header: str, column: pd.Series, aliases: Aliases, sheet: Sheet, log: ReadingLog
) -> pd.Series:
    """Return a marker's column with the user's aliases in place, and report what is not understood."""
    cells = distinct(column)
    if any(fold(text) in aliases.values for text in cells.texts):
        cells = Distinct(cells.codes, [aliases.values.get(fold(text), text) for text in cells.texts])
        column = pd.Series(cells.spread([text or None for text in cells.texts], object))
    said, unread = marker_cells(marker, cells)
    if not unread or any(x is not None for x in said):
        log.columns[header] = f"marker: {marker}"
        log.add_unknown("value", Name(header), cells, unread if log.lists_names else [], sheet.place)
    elif log.lists_names:
        words = (
            "Column {header!r} was not used as a marker of resistance: {texts} is neither positive nor "
            "negative. Say which with aliases= (R for positive, S for negative)."
        )
        log.note(words, header=Name(header), texts=[cells.texts[i] for i in cells.commonest(unread)])
    return column


def _named_markers(cells: Distinct, names: list[str | None], aliases: Aliases) -> dict[str, pd.Series]:
    """Return a column for each marker that organisms' names state, which the canonical names would lose."""
    stated = [
        markers_in_name(text, name) | markers_in_name(aliases.organisms.get(fold(text), ""), name)
        if name
        else {}
        for text, name in zip(cells.texts, names, strict=True)
    ]
    return {
        f"{marker}_in_name": pd.Series(
            pd.array([each.get(marker) for each in stated], "boolean").take(cells.codes)
        )
        for marker in sorted(set().union(*stated))
    }


def _binomial(genus: str, species: str) -> str:
    if is_blank(species) or is_blank(genus):
        return genus if is_blank(species) else species
    has_genus = fold(species).replace(".", " ").split()[0] in (fold(genus), fold(genus)[0])
    return species if has_genus else f"{genus} {species}"


def _is_canonical(column: pd.Series, organisms: Organisms) -> bool:
    if not isinstance(column.dtype, pd.CategoricalDtype) or organisms.cells.codes.min() < 0:
        return False
    return organisms.names[:-1] == column.dtype.categories.tolist()


def _dates(column: pd.Series, dayfirst: bool | None, sheet: Sheet, log: ReadingLog) -> pd.Series:
    if column.dtype.kind == "M":
        return column
    cells = distinct(column)
    dates = parse_dates(cells, dayfirst)
    if dates.misfit:
        log.clashes.append(Clash(f"The dates cannot be read: {dates.problem}."))
    elif dates.values is None:
        choices = (Suggestion("", "dayfirst", (True, False)),) if dates.ambiguous else ()
        log.doubts.append(
            Clash(f"The dates were kept as text, and cannot be used: {dates.problem}.", choices)
        )
    if dates.values is None:
        return sheet.kept(column).astype("category")
    log.add_unknown("value", Name("date"), cells, dates.unreadable, sheet.place)
    return pd.Series(dates.values, copy=False)

"""Decide what each column of a source is."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from amrjax.errors import InputError, suggest
from amrjax.isolates import layouts
from amrjax.isolates.cells import Cells
from amrjax.isolates.findings import Findings, Memo
from amrjax.isolates.layouts import ROLES, VALUE_ROLES, WIDE_ROLES, Layout
from amrjax.isolates.names import Aliases, DrugName, ambiguity, drug_code, organism_name
from amrjax.isolates.results import has_categories
from amrjax.isolates.sheets import Columns
from amrjax.isolates.values import Value, fold, sign_of, understand
from amrjax.reference import UNKNOWN_ORGANISM

_SAMPLE = 256


class DrugColumn(NamedTuple):
    """A column of a wide table: its drug, and whether it holds any result, MICs, disk zones or signs."""

    drug: DrugName
    holds: str


@dataclass
class Plan:
    """The column for each role, and the drug in each other column that has one."""

    layout: Layout
    roles: dict[str, Hashable] = field(default_factory=dict)
    drugs: dict[Hashable, DrugColumn] = field(default_factory=dict)
    untouched: list[str] = field(default_factory=list)

    @property
    def is_long(self) -> bool:
        return "drug" in self.roles


def header_score(row: Sequence[str], columns: Mapping[str, str]) -> int:
    """How many different cells of ``row`` name a role or a drug, less those that are a test's result."""
    said = {fold(str(each)) for pair in columns.items() for each in pair}
    layout, cells = layouts.layout_of(tuple(row)), set(row) - {""}
    names = {
        cell
        for cell in cells
        if fold(cell) in said
        or layouts.roles_of(layout, cell)
        or drug_code(layouts.drug_header(layout, cell).name)
    }
    return max(0, len(names) - sum(understand(cell) not in (None, Value()) for cell in cells - names))


def _instructions(columns: Mapping[str, str], frame: Columns) -> dict[Hashable, str]:
    """``columns=`` as source column -> meaning, whichever way round each pair was written."""
    present = {fold(str(name)): name for name in frame} | {str(name): name for name in frame}
    said = {}
    for pair in columns.items():
        key, value = map(str, pair)
        found = [present.get(each, present.get(fold(each))) for each in (key, value)]
        if found[1] is not None and (found[0] is None or (key in ROLES and value not in (*ROLES, "other"))):
            said[found[1]] = key
        elif found[0] is not None:
            said[found[0]] = value
        else:
            missing = value if key in ROLES else key
            raise InputError(
                f"columns= names {missing!r}, but there is no such column.{suggest(missing, frame)}"
            )
    return said


def _sample(column: pd.Series) -> list[tuple[str, int]]:
    """The texts in a spread of rows, or in all where those are nearly empty, with their counts."""
    if column.dtype.kind in "biufmM":
        return []
    for part in (column.iloc[:: len(column) // _SAMPLE + 1], column):
        cells = Cells.of(part)
        held = [(t, n) for t, n in zip(cells.texts, cells.counts.tolist(), strict=True) if n and t]
        if sum(count for _, count in held) >= 20 or len(part) == len(column):
            break
    return sorted(held, key=lambda pair: -pair[1])[:_SAMPLE]


def _share(sample: list[tuple[str, int]], passing: list[bool]) -> float:
    total = sum(count for _, count in sample)
    return sum(count for (_, count), ok in zip(sample, passing, strict=True) if ok) / total if total else 0


def _holds_results(sample: list[tuple[str, int]]) -> bool:
    """Whether a column that names no known drug holds results all the same."""
    sample = [(text, count) for text, count in sample if understand(text) != Value()]
    values = [understand(text) or Value() for text, _ in sample]
    if _share(sample, [value.category is not None for value in values]) >= 0.8:
        return True
    # Ages and counts are censored too, but they do not double.
    doubling = [bool(v.number) and (v.number < 1 or int(v.number).bit_count() == 1) for v in values]  # type: ignore
    return any(value.sign for value in values) and _share(sample, doubling) >= 0.9 and len(sample) > 2


def _pick_roles(plan: Plan, frame: Columns, free: list[Hashable]) -> dict[str, list[Hashable]]:
    """Give each open role its best-named column. Return the roles for which several tie."""
    ranks = {name: layouts.roles_of(plan.layout, str(name)) for name in free}
    ties = {}
    for role in ROLES:
        rivals = [name for name in free if role in ranks[name] and name not in plan.roles.values()]
        if role in plan.roles or not rivals:
            continue
        best = min(ranks[name][role] for name in rivals)
        rivals = (
            [role] if role in rivals and role in WIDE_ROLES else [n for n in rivals if ranks[n][role] == best]
        )
        if all(frame[rivals[0]].equals(frame[name]) for name in rivals[1:]):
            plan.roles[role] = rivals[0]
        else:
            ties[role] = rivals
    return ties


def _named_drug(plan: Plan, header: str, aliases: Aliases) -> DrugColumn:
    whole = aliases.drug(header.strip())
    name, holds, system = layouts.drug_header(plan.layout, header)
    # The user may have aliased the whole header, suffix and all.
    return DrugColumn(whole if whole.aliased else aliases.drug(name, system), holds)


def _follow(plan: Plan, said: dict[Hashable, str], aliases: Aliases) -> None:
    for column, meaning in said.items():
        if meaning == "other":
            plan.untouched.append(str(column))
        elif meaning in ROLES:
            if plan.roles.setdefault(meaning, column) != column:
                raise InputError(f"columns= makes both {plan.roles[meaning]!r} and {column!r} the {meaning}.")
        else:
            drug, holds = _named_drug(plan, meaning, aliases)
            if not drug.known and fold(meaning) != fold(str(column)) and suggest(meaning, ROLES):
                raise InputError(
                    f"columns= calls {column!r} {meaning!r}, which is not a role or a known drug."
                    f"{suggest(meaning, ROLES)}"
                )
            plan.drugs[column] = DrugColumn(
                drug._replace(source=str(column), known=True, aliased=True), holds
            )


def make_plan(
    frame: Columns,
    columns: Mapping[str, str],
    aliases: Aliases,
    memo: Memo,
    findings: Findings,
) -> Plan:
    """Work out the roles and drugs from the user's word, then the headers, and last the content."""
    plan = Plan(layouts.layout_of(tuple(map(str, frame))))
    said = _instructions(columns, frame)
    _follow(
        plan, said | {name: "other" for name in memo.untouched if name in frame and name not in said}, aliases
    )
    free = [name for name in frame if name not in said and str(name) not in plan.untouched]
    named = {name: _named_drug(plan, str(name), aliases) for name in free}
    for name, column in named.items():
        if column.drug.known or column.drug.aliased or ambiguity(column.drug.stem):
            plan.drugs[name] = column
    ties = _pick_roles(plan, frame, [name for name in free if name not in plan.drugs])

    # A wide table may well have a column for the antibiotic given and one for the culture's result.
    has_values = any(role in plan.roles or role in ties for role in VALUE_ROLES)
    long = "drug" in said.values() or (
        has_values
        and ("drug" in plan.roles or "drug" in ties)
        and not any(
            has_categories(frame[name]) or _holds_results(_sample(frame[name])) for name in plan.drugs
        )
    )
    if long:
        plan.drugs = {}
    else:
        plan.roles = {role: name for role, name in plan.roles.items() if role in WIDE_ROLES}
    if "organism" in plan.roles:
        plan.roles = {role: name for role, name in plan.roles.items() if role not in ("genus", "species")}
    for role, rivals in ties.items():
        if role == "organism" or long:
            raise InputError(_choose(role, rivals))
        if role in WIDE_ROLES:
            findings.remarks.append(_choose(role, rivals))
    _by_content(plan, frame, {name: named[name] for name in free if name not in plan.drugs}, memo)
    return plan


def _by_content(plan: Plan, frame: Columns, rest: dict[Hashable, DrugColumn], memo: Memo) -> None:
    """Find unknown drugs, stray sign columns and an oddly named organism column."""
    seen, samples = set(memo.not_drugs), {}
    for name, column in rest.items():
        canonical = has_categories(frame[name])
        if name in plan.roles.values() or (str(name) in seen and not canonical):
            continue
        sample = [] if canonical else _sample(frame[name])
        possible = not plan.is_long and not layouts.never_a_drug(plan.layout, column.drug.source)
        if canonical or (possible and (column.holds == "mic" or _holds_results(sample))):
            plan.drugs[name] = column
        else:
            samples[name] = sample
    measured = {each.drug.stem for each in rest.values() if each.holds != "sign"}
    for name, sample in samples.items():
        signs = [sign_of(text) for text, _ in sample]
        if None in signs or not (any(signs) or rest[name].holds == "sign"):
            continue
        if rest[name].holds == "sign" and rest[name].drug.stem in measured:
            plan.drugs |= {n: each for n, each in rest.items() if each.drug.stem == rest[name].drug.stem}
        elif any(signs):
            # Without its signs, every censored MIC would pass for an exact one.
            meaning = "sign" if plan.is_long else "AMC_sign"
            raise InputError(
                f"Column {name!r} holds signs such as '<=', and nothing says whose they are. Say so with "
                f"columns={{{name!r}: {meaning!r}}}, or leave it alone with columns={{{name!r}: 'other'}}."
            )
    if not plan.roles.keys() & {"organism", "genus", "species"}:
        organisms = [name for name, sample in samples.items() if _holds_organisms(sample)]
        if len(organisms) > 1:
            raise InputError(_choose("organism", organisms))
        if organisms:
            plan.roles["organism"] = organisms[0]


def _holds_organisms(sample: list[tuple[str, int]]) -> bool:
    # Short codes match by chance, so only written-out names count.
    names = [organism_name(text) if len(text) > 5 else None for text, _ in sample]
    return (
        _share(sample, [name is not None and " " in name and name != UNKNOWN_ORGANISM for name in names])
        > 0.5
    )


def _choose(role: str, rivals: list[Hashable]) -> str:
    return f"Columns {rivals} could each be the {role}. Choose with columns={{{rivals[0]!r}: {role!r}}}."

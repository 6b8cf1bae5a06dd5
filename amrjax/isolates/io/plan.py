"""Decide what each column of a source is."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from amrjax.errors import InputError, suggest
from amrjax.isolates.io import layouts
from amrjax.isolates.io.cells import Cells
from amrjax.isolates.io.content import holds_drugs, holds_organisms, holds_results, sample_of
from amrjax.isolates.io.findings import Findings
from amrjax.isolates.io.layouts import ROLES, VALUE_ROLES, WIDE_ROLES, Layout
from amrjax.isolates.io.sheets import Columns
from amrjax.isolates.names import Aliases, DrugName, ambiguity, drug_code
from amrjax.isolates.table import Memo, has_categories
from amrjax.isolates.values import CATEGORIES, Value, fold, sign_of, understand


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
    cells = set(row) - {""}
    if sum(cell in CATEGORIES for cell in row) > 3:
        return 0
    layout = layouts.layout_of(tuple(row))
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
        # {"MRN": "patient"} does not say that a column named patient is the drug MRN.
        if found[0] is None and value in WIDE_ROLES and key not in ROLES:
            found[1] = None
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


def named_drug(plan: Plan, header: str, aliases: Aliases) -> DrugColumn:
    """The drug that a header would name, known or not."""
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
            drug, holds = named_drug(plan, meaning, aliases)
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
    named = {name: named_drug(plan, str(name), aliases) for name in free}
    for name, column in named.items():
        if column.drug.known or column.drug.aliased or ambiguity(column.drug.stem):
            plan.drugs[name] = column
    ties = _pick_roles(plan, frame, [name for name in free if name not in plan.drugs])

    long = "drug" in said.values() or _is_long(plan, frame, ties, memo)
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


def _is_long(plan: Plan, frame: Columns, ties: dict[str, list[Hashable]], memo: Memo) -> bool:
    """Whether there is a row per drug. If so, ``plan`` gets a column of drugs that no header announced."""
    found = plan.roles.keys() | ties.keys()
    has_values = not found.isdisjoint(VALUE_ROLES)
    if "drug" not in found and not has_values:
        return False
    # A wide table may well have a column for the antibiotic given and one for the culture's result.
    if memo.not_drugs or any(map(has_categories, frame.values())):
        return False
    if plan.drugs:
        texts = (text for name in plan.drugs for text in Cells.of(frame[name]).texts)
        return has_values and "drug" in found and all(understand(text) in (None, Value()) for text in texts)
    if "drug" in found:
        return has_values or "drug" in ties or holds_drugs(sample_of(frame[plan.roles["drug"]]))
    named = [
        name for name in frame if name not in plan.roles.values() and holds_drugs(sample_of(frame[name]))
    ]
    if len(named) == 1:
        plan.roles["drug"] = named[0]
    return len(named) == 1


def _by_content(plan: Plan, frame: Columns, rest: dict[Hashable, DrugColumn], memo: Memo) -> None:
    """Find unknown drugs, stray sign columns and an oddly named organism column."""
    seen, samples = set(memo.not_drugs), {}
    for name, column in rest.items():
        canonical = has_categories(frame[name])
        if name in plan.roles.values() or (str(name) in seen and not canonical):
            continue
        sample = [] if canonical else sample_of(frame[name])
        possible = not plan.is_long and not layouts.never_a_drug(plan.layout, column.drug.source)
        if canonical or (possible and (column.holds == "mic" or holds_results(sample))):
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
        organisms = [name for name, sample in samples.items() if holds_organisms(sample)]
        if len(organisms) > 1:
            raise InputError(_choose("organism", organisms))
        if organisms:
            plan.roles["organism"] = organisms[0]


def _choose(role: str, rivals: list[Hashable]) -> str:
    return f"Columns {rivals} could each be the {role}. Choose with columns={{{rivals[0]!r}: {role!r}}}."

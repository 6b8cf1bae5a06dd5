"""The columns of a large file that are worth reading."""

from collections.abc import Collection, Hashable, Mapping
from itertools import chain
from typing import TYPE_CHECKING

from amrjax.isolates.annotations import is_annotation, may_name_markers
from amrjax.isolates.cultures import describes_culture
from amrjax.isolates.io.columns import layouts
from amrjax.isolates.io.columns.contents import sample_of, seems_results
from amrjax.isolates.io.columns.headers import Headers
from amrjax.isolates.io.columns.layouts import ORGANISM_ROLES, VALUE_ROLES, WIDE_ROLES
from amrjax.isolates.io.columns.plan import ColumnPlan, find_by_header
from amrjax.isolates.names import Aliases
from amrjax.isolates.values import Value, plain, sign_of, understand

if TYPE_CHECKING:
    import pyarrow as pa


def bears_on_counts(header: Hashable) -> bool:
    """Whether a column that is no drug can change a result without being asked for."""
    return is_annotation(header) or may_name_markers(header) or describes_culture(header)


def needed_headers(
    wanted: Collection[str], columns: Mapping[str, str], aliases: Aliases, head: "pa.RecordBatch"
) -> tuple[list[str], list[str]]:
    """From a table's first rows, the columns that can change a result, and the drugs among them.

    Every drug is needed, since any may be a surrogate or reveal a cascade.
    """
    everything = head.schema.names
    plan = ColumnPlan(layouts.layout_of(tuple(everything)))
    roles = {name: layouts.roles_of(plan.layout, name).keys() for name in everything}
    offered = set(chain(*columns.items(), *roles.values()))
    # A long table needs its identifiers, and an organism with no telling header is found by content.
    if offered & {"drug", *VALUE_ROLES} or offered.isdisjoint(ORGANISM_ROLES):
        return everything, []
    names = set(map(plain, chain(wanted, *columns.items())))
    # A role's rivals come together, or another column would take the role.
    asked = names.union(ORGANISM_ROLES, *(roles[name] for name in everything if plain(name) in names))
    asked &= set(WIDE_ROLES)
    named = find_by_header(plan, everything, Headers(plan.layout, aliases, everything))
    asked |= {"count", "patient", "isolate", "specimen"} if "count" in offered else set()
    # "Newmycin" may hold plain numbers, and be a drug by its "Newmycin sign".
    stems = {each.drug.stem for each in named.values() if each.is_named or each.holds != "result"}
    drugs = [name for name in everything if named[name].drug.stem in stems]
    needed = [
        name
        for name in everything
        if name in drugs
        or plain(name) in names
        or roles[name] & asked
        or bears_on_counts(name)
        or _may_hold_results(name, head[name])
    ]
    if layouts.layout_of(tuple(needed)) != plan.layout:
        return everything, []
    return needed, drugs


def _may_hold_results(header: str, head: "pa.Array") -> bool:
    """Whether a column's first rows leave it open that it holds results."""
    from pyarrow import types

    sample = sample_of(head.to_pandas())
    if types.is_primitive(head.type) or types.is_decimal(head.type):
        return seems_results(header, sample)
    values = [understand(text) or Value() for text, _ in sample]
    telling = any(sign_of(text) for text, _ in sample) or any(
        value.category or value.sign for value in values
    )
    return sum(n for _, n in sample) < 20 or telling or seems_results(header, sample)

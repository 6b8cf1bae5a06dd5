"""Read from a Parquet file only the columns that can change a result."""

from collections.abc import Collection, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from amrjax.isolates.io.content import sample_of
from amrjax.isolates.io.layouts import VALUE_ROLES, WIDE_ROLES, layout_of, roles_of
from amrjax.isolates.io.plan import Plan, named_drug
from amrjax.isolates.io.sheets import rows_where
from amrjax.isolates.names import Aliases, ambiguity
from amrjax.isolates.values import Value, plain, sign_of, understand

_ORGANISM_ROLES = {"organism", "genus", "species"}
_HEAD = 10_000  # rows that show what a column of text holds


def read_pruned(
    source: Any, wanted: Collection[str], columns: Mapping[str, str], aliases: Aliases
) -> tuple[pd.DataFrame, list[str]]:
    """Return the ``wanted`` columns, the organism and whatever may be a drug; and every header.

    Every drug is read, since any may be a surrogate or reveal a cascade.
    """
    file = pq.ParquetFile(source)
    types = dict(zip(file.schema_arrow.names, file.schema_arrow.types, strict=True))
    headers, said = list(types), {text for pair in columns.items() for text in pair}
    plan = Plan(layout_of(tuple(headers)))
    roles = {header: roles_of(plan.layout, header).keys() for header in headers}
    offered = said.union(*roles.values())
    # A long table needs its identifiers, and an organism with no telling header is found by content.
    if offered & {"drug", *VALUE_ROLES} or not offered & _ORGANISM_ROLES:
        return pd.read_parquet(source), headers

    names, named = set(map(plain, {*wanted, *said})), {h: named_drug(plan, h, aliases) for h in headers}
    stems = {
        drug.stem
        for drug, holds in named.values()
        if drug.known or drug.aliased or ambiguity(drug.stem) or holds != "result"
    }
    drugs = [header for header in headers if named[header].drug.stem in stems]
    # A role's rivals come together, or another column would take the role.
    asked = names.union(_ORGANISM_ROLES, *(roles[h] for h in headers if plain(h) in names)) & set(WIDE_ROLES)
    kept = {*drugs, *(h for h in headers if plain(h) in names or roles[h] & asked)}
    doubtful = [h for h in headers if h not in kept and not _is_measurement(types[h])]
    for head in file.iter_batches(_HEAD, columns=doubtful) if doubtful else ():
        kept |= {header for header in doubtful if _may_hold_results(head[header].to_pandas())}
        break
    chosen = [header for header in headers if header in kept]
    if layout_of(tuple(chosen)) == plan.layout:
        texts = [header for header in drugs if types[header] in (pa.string(), pa.large_string())]
        frame = pd.read_parquet(source, columns=chosen, read_dictionary=texts)
        # A row that looks empty here is an isolate if any other column is filled.
        if not frame.empty and not rows_where(frame, pd.isna).size:
            return frame, headers
    return pd.read_parquet(source), headers


def _is_measurement(kind: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(kind) or pa.types.is_decimal(kind))


def _may_hold_results(head: pd.Series) -> bool:
    sample = sample_of(head)
    values = [(understand(text) or Value(), sign_of(text)) for text, _ in sample]
    return sum(n for _, n in sample) < 20 or any(each.category or each.sign or sign for each, sign in values)

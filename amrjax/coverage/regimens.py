"""From a table and regimens as typed to their evidence."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from amrjax.coverage.counts import Counted
from amrjax.coverage.evidence import Changes, gather_evidence
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.slab import Regimen
from amrjax.coverage.tally import Tally, tally_isolates
from amrjax.errors import InputError
from amrjax.isolates import resolve_regimen
from amrjax.isolates.strata import stratify

MOST_AGENTS = 6


def count_regimens(
    isolates: Any,
    regimens: str | Iterable[str],
    by: Any,
    rules: Rules,
    reserved: tuple[str, ...],
    progress: bool | None,
) -> tuple[Counted, Tally, Changes]:
    """Read, stratify and count: the part that WISCA and the antibiogram share."""
    table, strata = stratify(isolates, by, reserved=reserved)
    agents = _resolve(table, regimens)
    tally = tally_isolates(table, strata, [drug for regimen in agents.values() for drug in regimen])
    evidence, changes = gather_evidence(tally, list(agents.values()), rules, progress)
    return Counted(strata, tally.pathogens, agents, evidence), tally, changes


def _resolve(table: pd.DataFrame, regimens: str | Iterable[str]) -> dict[str, Regimen]:
    """Map each regimen, as typed, to its agents."""
    typed: list[Any] = list(regimens) if pd.api.types.is_list_like(regimens) else [regimens]
    if not typed:
        raise InputError("No regimen was given. Name at least one, such as ['AMC', 'AMC + CIP'].")
    resolved: dict[str, Regimen] = {}
    for text in (str(each) if isinstance(each, np.str_) else each for each in typed):
        agents = resolve_regimen(table, text)
        if text in resolved:
            raise InputError(f"The regimen {text!r} is listed twice.")
        if len(agents) > MOST_AGENTS:
            raise InputError(
                f"A regimen may have up to {MOST_AGENTS} agents, but {text!r} has {len(agents)}."
            )
        resolved[text] = agents
    return resolved

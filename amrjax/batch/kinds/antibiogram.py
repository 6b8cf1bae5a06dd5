"""``[[antibiogram]]``, which is all counting and has no shards."""

from typing import Any

import pandas as pd

from amrjax.batch import keys
from amrjax.batch.kinds.base import Counts, Kind, Shared
from amrjax.coverage.classical import antibiogram, check_minimum
from amrjax.coverage.interval import Interval
from amrjax.coverage.outcomes import Rules
from amrjax.report import antibiogram_section, row_codes


class AntibiogramKind(Kind):
    key = "antibiogram"

    def __init__(self, spec: dict[str, Any], shared: Shared) -> None:
        super().__init__(spec, shared, antibiogram)
        keys.texts("regimens", self.options["regimens"])
        Rules.of(*self.given("method", "combine_si", "only_all_tested"))
        Interval.of(*self.given("conf_interval", "interval_side"))
        check_minimum(self.options["minimum"])

    def count(self, isolates: pd.DataFrame | None) -> Counts:
        result = antibiogram(isolates, **self.options)
        table, strata = result.table, int(row_codes(result.table, self.by).max()) + 1
        return Counts(
            strata, [], lambda _: ({"": table}, lambda: antibiogram_section(table, result._context))
        )

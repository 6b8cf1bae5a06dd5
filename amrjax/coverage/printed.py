"""How the tables of coverage, comparisons and antibiograms print."""

from dataclasses import dataclass

import pandas as pd

from amrjax.reference import drug_name
from amrjax.report import Context, Page, Printable, difference_interval, percent_interval, probability


@dataclass(frozen=True, repr=False, eq=False)
class Printed(Printable):
    """A table under the drugs' full names, and with how I was counted."""

    title: str
    table: pd.DataFrame
    measure: str
    context: Context

    def _page(self, rows: int | None) -> Page:
        part, context = self.table.iloc[:rows], self.context
        names = {text: " + ".join(map(drug_name, agents)) for text, agents in context.regimens.items()}
        paired = self.measure == "difference"
        named = ["first", "second"] if paired else ["regimen"]
        spell = difference_interval if paired else percent_interval
        shown = pd.DataFrame(part.loc[:, : named[-1]]).assign(
            **{column: part[column].map(names) for column in named},
            **{self.measure: spell(part[self.measure], part["lower"], part["upper"])},
        )
        for column in part.loc[:, "upper":].columns:
            if column.startswith("p_") or column in ("n", "n_tested"):
                shown[column] = probability(part[column]) if column.startswith("p_") else part[column]
        remarks = [f"I and SDD count as {'covered' if context.combine_si else 'not covered'}."]
        remarks += ["Only isolates tested for every agent count."] * context.only_all_tested
        kind = {"two-sided": "intervals", "left": "lower bounds", "right": "upper bounds"}[context.side]
        method = f"{context.method} method{', pooled' * context.pooled}"
        title = f"{self.title}, {method}, with {100 * context.mass:g}% {kind}"
        return Page(
            title, shown, part["note"].tolist(), [*remarks, *map(str, context.remarks)], len(self.table)
        )

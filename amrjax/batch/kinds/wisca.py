"""``[[wisca]]``. A unit is one stratum's simulation, from its key and posterior shapes."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from amrjax import options
from amrjax.batch import keys
from amrjax.batch.kinds.base import Assembled, Counts, Kind, Shared
from amrjax.batch.shards import Work, unit_keys
from amrjax.coverage.analysis import Analysis
from amrjax.coverage.comparison import Contrast
from amrjax.coverage.estimation import Plan, wisca, wisca_from_counts
from amrjax.coverage.interval import Interval
from amrjax.coverage.job import Job
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.result import Coverage
from amrjax.coverage.simulate.engine import WORTH_AN_ACCELERATOR, Simulation
from amrjax.errors import InputError
from amrjax.report import coverage_section
from amrjax.runtime.devices import Device

_SHARD_DRAWS = 10_000_000  # strata x regimens x simulations on a CPU: a second or so of work


class WiscaKind(Kind):
    key = "wisca"

    def __init__(self, spec: dict[str, Any], shared: Shared) -> None:
        self.reads_isolates = "counts" not in spec
        margin = keys.defaults_of(Coverage.compare)["margin"]
        function = wisca if self.reads_isolates else wisca_from_counts
        super().__init__(spec, shared, function, compare=[], margin=margin, pathogens=False)
        own = self.options
        keys.texts("regimens", own.get("regimens"))
        if self.filters and not self.reads_isolates:
            raise InputError("A filter chooses isolates, so it cannot apply to counts.")
        paths = {key: shared.path(key, own[key]) for key in ("counts", "prior") if own.get(key) is not None}
        self.files, self._counts = list(paths.values()), paths.get("counts")
        self._plan = Plan(
            Rules.of(own["method"], own["combine_si"], own.get("only_all_tested", False)),
            Interval.of(*self.given("conf_interval", "interval_side")),
            own["simulations"],
            own["pool"],
            paths.get("prior"),
            own["prior_weight"],
            own["seed"],
            "cpu",  # each shard runs on its worker's device
            False,
        )
        pairs = own["compare"]
        if not isinstance(pairs, list) or not all(
            isinstance(each, list) and len(each) == 2 for each in pairs
        ):
            raise InputError('compare takes pairs of regimens, as in compare = [["AMC + CIP", "AMC"]].')
        options.proportion("margin", own["margin"], closed=True)
        wanted = (pairs, options.flag("pathogens", own["pathogens"]), own["pool"])
        self.parts += [part for part, on in zip(_PARTS, wanted, strict=True) if on]

    def count(self, isolates: pd.DataFrame | None) -> Counts:
        if self.reads_isolates:
            analysis = self._plan.of_isolates(isolates, *self.given("regimens", "by"))
        else:
            analysis = self._plan.of_counts(self._counts, self.options["by"])
        contrasts = [Contrast.of(analysis, a, b, self.options["margin"]) for a, b in self.options["compare"]]
        jobs = [analysis.job(analysis.interval.both_tails), *(each.job(analysis) for each in contrasts)]
        return Counts(
            len(analysis.strata.labels),
            [_work(job, analysis.simulation) for job in jobs],
            partial(self._assemble, analysis.without_isolates(), contrasts),
        )

    def _assemble(self, analysis: Analysis, contrasts: list[Contrast], found: list[list[bytes]]) -> Assembled:
        tails, *differences = (
            np.frombuffer(b"".join(each), "<f8").reshape(len(each), width, -1)
            for each, width in zip(found, [len(analysis.regimens)] + [1] * len(contrasts), strict=True)
        )
        cover = Coverage.of(analysis, tails)
        tables = {"": cover.table}
        if contrasts:
            pairs = zip(contrasts, differences, strict=True)
            compared = [pd.DataFrame(each.table(analysis, cover.table, figures)) for each, figures in pairs]
            tables["comparisons"] = pd.concat(compared, ignore_index=True)
        if self.options["pathogens"]:
            tables["pathogens"] = cover.pathogens
        if cover.heterogeneity is not None:
            tables["heterogeneity"] = cover.heterogeneity
        comparisons, margin = tables.get("comparisons"), self.options["margin"]
        return tables, partial(coverage_section, cover.table, analysis.context, comparisons, margin)


_PARTS = ("comparisons", "pathogens", "heterogeneity")


@dataclass(frozen=True)
class _Simulate:
    job: Job
    keys: np.ndarray
    simulations: int

    def __call__(self, device: Device) -> list[bytes]:
        found = self.job.run(Simulation(self.keys, self.simulations, device, False))
        return [stratum.tobytes() for stratum in found.astype("<f8")]


def _work(job: Job, simulation: Simulation) -> Work:
    seeds, simulations = simulation.keys, simulation.simulations
    rows = (slice(*ends) for ends in pairwise(job.starts.tolist()))
    units = (
        (seed, job.isolates[own], *(shape[own] for shape in job.shapes))
        for seed, own in zip(seeds, rows, strict=True)
    )
    size = max(1, _SHARD_DRAWS // (job.shapes[0].shape[1] * max(simulations, 256)))
    return Work(
        unit_keys((job.model, job.summarise, simulations), units),
        lambda places: _Simulate(job.take(np.array(places)), seeds[places], simulations),
        on_cpu=size,
        on_accelerator=8 * size,
        fewest_for_accelerator=WORTH_AN_ACCELERATOR * len(seeds) // (job.shapes[0].size * simulations),
    )

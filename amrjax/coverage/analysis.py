"""What one call of `wisca` worked out, from which each of its outputs is made."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from amrjax.coverage.counts import Counted, regimen_agents
from amrjax.coverage.draws import Summary
from amrjax.coverage.evidence import Changes
from amrjax.coverage.interval import Interval
from amrjax.coverage.job import Job
from amrjax.coverage.model import wisca_model
from amrjax.coverage.outcomes import Rules
from amrjax.coverage.pooling.pool import Overall, Pool
from amrjax.coverage.posterior import Posterior
from amrjax.coverage.simulate.engine import Simulation
from amrjax.coverage.slab import Regimen
from amrjax.coverage.tally import Tally
from amrjax.errors import InputError, suggest
from amrjax.isolates.strata import Strata, label_text
from amrjax.report import Context


def context_of(
    regimens: dict[str, Regimen], interval: Interval, rules: Rules, changes: Changes, **more: Any
) -> Context:
    """Return what a reader must know about how a table was computed."""
    kinds = (
        ("Inferred from surrogate drugs", changes.inferred),
        ("Overridden by expected resistance", changes.overridden),
    )
    remarks = [
        f"{kind}: {', '.join(f'{n:,} {drug}' for drug, n in counts.items())}."
        for kind, counts in kinds
        if counts
    ]
    return Context(
        regimens=regimens,
        mass=interval.mass,
        side=interval.side,
        method="calibrated" if rules.calibrated else "published",
        combine_si=rules.combine_si,
        only_all_tested=rules.only_all_tested,
        remarks=(*remarks, *more.pop("remarks", ())),
        **more,
    )


@dataclass(frozen=True)
class Analysis:
    counted: Counted
    tally: Tally | None  # None for aggregated counts
    rules: Rules
    interval: Interval
    simulation: Simulation
    posterior: Posterior
    context: Context
    has_prior: bool
    pool: Pool | None
    overall: Overall | None
    changes: Changes
    heterogeneity: pd.DataFrame | None

    @property
    def strata(self) -> Strata:
        return self.counted.strata

    @property
    def regimens(self) -> dict[str, Regimen]:
        return self.counted.regimens

    @property
    def flipped(self) -> np.ndarray:
        """Where the uncovered share is simulated instead, since float32 is coarse near 1 and fine near 0."""
        return self.posterior.coverage > 0.5

    def job(self, summarise: Summary) -> Job:
        """Return the simulation of the coverage, or of its complement where `flipped`."""
        posterior = self.posterior
        flipped = self.flipped[posterior.pathogens.stratum]
        a, b = posterior.covered.astype(np.float32), posterior.failed.astype(np.float32)
        shapes = [np.where(flipped, b, a), np.where(flipped, a, b)]
        return Job(wisca_model, posterior.pathogens.starts, posterior.isolates, shapes, summarise)

    def simulate(self, summarise: Summary, strata: np.ndarray | None = None) -> np.ndarray:
        """Run `job` here."""
        return self.job(summarise).run(self.simulation, strata)

    def without_isolates(self) -> "Analysis":
        """Return what the tables need, without the memory that grows with the isolates."""
        counted = replace(self.counted, strata=replace(self.strata, codes=np.empty(0, np.intp)))
        drugs = dict.fromkeys(self.tally.results if self.tally else (), np.empty(0, np.int8))
        return replace(self, counted=counted, tally=Tally(counted.pathogens, drugs), pool=None, overall=None)

    def draws(self, strata: np.ndarray) -> np.ndarray:
        """Return ``[strata, regimens, draws]``, NaN where there is no estimate."""
        values = self.simulate(np.asarray, strata).astype(float)
        np.subtract(1, values, out=values, where=self.flipped[strata, :, None])
        values[self.posterior.withheld[strata]] = np.nan
        return values

    def find_regimen(self, text: Any) -> int:
        """Return the place of a regimen, named as typed or by its agents in any spelling."""
        if isinstance(text, str):
            if text in self.regimens:
                return list(self.regimens).index(text)
            for place, agents in enumerate(self.regimens.values()):
                if set(agents) == set(regimen_agents(text)):
                    return place
        listed = ", ".join(map(repr, self.regimens))
        raise InputError(
            f"{text!r} is not among this result's regimens: {listed}. Add it to the call of wisca."
        )

    def find_strata(self, labels: Iterable[Any] | None) -> np.ndarray:
        """Return the places of the strata with these labels, in the table's order; all of them for None."""
        if labels is None:
            return np.arange(len(self.strata.labels))
        places = {name: place for place, name in enumerate(self.strata.names())}
        listed = labels if pd.api.types.is_list_like(labels) else [labels]
        parts = (each if isinstance(each, tuple | list) else [each] for each in listed)
        texts = [", ".join(map(label_text, each)) for each in parts]
        if unknown := [text for text in texts or [""] if text not in places]:
            raise InputError(f"There is no stratum {unknown[0]!r}.{suggest(unknown[0], places)}")
        return np.unique([places[text] for text in texts])

"""A simulation that is still to run, here or on another machine."""

from dataclasses import dataclass, replace

import numpy as np

from amrjax.coverage.draws import Summary
from amrjax.coverage.simulate.engine import Simulation
from amrjax.coverage.step import Model


@dataclass(frozen=True)
class Job:
    """The arguments of `Simulation.run`: posterior shapes, and nothing of any one isolate."""

    model: Model
    starts: np.ndarray  # [strata + 1], each stratum's first pathogen
    isolates: np.ndarray  # [pathogens]
    shapes: list[np.ndarray]  # each [pathogens, regimens]
    summarise: Summary

    def run(self, simulation: Simulation, strata: np.ndarray | None = None) -> np.ndarray:
        """Return the summaries of ``strata``, or of all."""
        return simulation.run(self.model, self.starts, self.isolates, self.shapes, self.summarise, strata)

    def take(self, strata: np.ndarray) -> "Job":
        """Return the job of these strata alone."""
        rows = np.concatenate([np.arange(self.starts[each], self.starts[each + 1]) for each in strata])
        starts = np.append(0, np.cumsum(np.diff(self.starts)[strata]))
        shapes = [shape[rows] for shape in self.shapes]
        return replace(self, starts=starts, isolates=self.isolates[rows], shapes=shapes)

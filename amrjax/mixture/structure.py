"""The shape of a fit: each drug's components, the latent classes that they form, and the pairs of drugs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from math import prod

import numpy as np


@dataclass(frozen=True)
class Structure:
    """Fits of one structure share their compiled programs."""

    components: tuple[int, ...]  # how many each drug has

    @property
    def drugs(self) -> int:
        return len(self.components)

    @property
    def joint(self) -> bool:
        """Whether there are more drugs than the paper's two."""
        return self.drugs > 2

    @cached_property
    def classes(self) -> np.ndarray:
        """Each class's component of each drug, as ``[classes, drugs]``. The last drug's changes fastest."""
        return np.indices(self.components).reshape(self.drugs, -1).T

    @cached_property
    def upper(self) -> np.ndarray:
        """Where each class is above a drug's lowest component, as ``[classes, drugs]``."""
        return self.classes > 0

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(self.drugs), 2))

    @cached_property
    def in_pair(self) -> np.ndarray:
        """As ``[drugs, pairs]``."""
        return np.array([[drug in pair for pair in self.pairs] for drug in range(self.drugs)])

    def margin(self, drugs: Sequence[int]) -> np.ndarray:
        """Return ``[classes, classes of these drugs alone]``, which sums the other drugs out of weights."""
        shape = [self.components[drug] for drug in drugs]
        return np.eye(prod(shape))[np.ravel_multi_index(list(self.classes.T[list(drugs)]), shape)]


@cache
def structure_of(drugs: int) -> Structure:
    """Return the structure in which each of so many drugs has a lower and an upper component."""
    return Structure((2,) * drugs)

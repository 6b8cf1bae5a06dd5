"""Multidrug resistance: three drug classes or more, in the model's components and in the laboratory's."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from amrjax.isolates import CATEGORIES, category_codes, category_drugs
from amrjax.mixture.structure import structure_of
from amrjax.reference import base_drug, expected_resistance, find_drug

FEWEST_CLASSES = 3


class Observed(NamedTuple):
    """Multidrug resistance by the laboratory's categories, over its whole panel."""

    resistant: int
    assessed: int  # isolates with categories in three classes or more
    classes: int

    @property
    def share(self) -> float:
        return self.resistant / (self.assessed or np.nan)


UNOBSERVED = Observed(0, 0, 0)


def mdr_classes(drugs: Sequence[str]) -> tuple[str, ...]:
    """Return the class that each drug counts under. An unknown drug is one of its own."""
    return tuple(getattr(find_drug(base_drug(drug)), "mdr_class", drug) for drug in drugs)


def classes_resisted(drug_classes: Sequence[str]) -> np.ndarray:
    """Return how many drug classes each latent class is in an upper component for."""
    upper, names = structure_of(len(drug_classes)).upper, np.array(drug_classes)
    return np.sum([upper[:, names == name].any(axis=1) for name in set(drug_classes)], axis=0)


@cache
def is_multidrug(drug_classes: tuple[str, ...]) -> np.ndarray:
    """Return which latent classes are multidrug resistant."""
    return classes_resisted(drug_classes) >= FEWEST_CLASSES


def independent_weights(p: Any) -> Any:
    """Return the latent classes' weights if each drug's component were independent of the others'."""
    upper = structure_of(p.shape[-1]).upper.reshape(*(1,) * (p.ndim - 1), -1, p.shape[-1])
    return (upper * p[..., None, :] + ~upper * (1 - p[..., None, :])).prod(axis=-1)


def observe(table: pd.DataFrame, group: np.ndarray) -> list[Observed]:
    """Count each group's isolates that are R in three classes. Expected resistance is not acquired."""
    drugs, members = category_drugs(table), defaultdict(list)
    organisms = table["organism"].array if "organism" in table else pd.Categorical([""] * len(table))
    expected = expected_resistance(list(organisms.categories), drugs)
    for drug, name, intrinsic in zip(drugs, mdr_classes(drugs), expected.T, strict=True):
        members[name].append(np.where(intrinsic[organisms.codes], -1, category_codes(table, drug)))
    tested, resistant = np.zeros((2, len(table)), np.int16)
    classes = np.zeros(group.max() + 1, int)
    for codes in members.values():
        given = np.max(codes, axis=0) >= 0
        tested += given
        resistant += np.any(np.equal(codes, CATEGORIES.index("R")), axis=0)
        classes += np.bincount(group, given) > 0
    counts = (np.bincount(group, n >= FEWEST_CLASSES).astype(int).tolist() for n in (resistant, tested))
    return list(map(Observed, *counts, classes.tolist()))

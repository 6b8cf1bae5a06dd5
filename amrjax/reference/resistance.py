"""Expected resistance: the drugs that an organism resists whatever its test says."""

from collections.abc import Sequence

import numpy as np

from amrjax.reference.scope import Scope, scope_of
from amrjax.reference.store import cached, rows


@cached
def resistance_rules() -> list[Scope]:
    """Return the rows of the expected_resistance table."""
    return [scope_of("expected_resistance", row) for row in rows("expected_resistance")]


@cached
def _resisted(organism: str) -> dict[str, str]:
    rules = [rule for rule in resistance_rules() if rule.holds_for(organism)]
    return {drug: rule.source for rule in reversed(rules) for drug in rule.drugs}


def expected_resistance(organisms: Sequence[str], drugs: Sequence[str]) -> np.ndarray:
    """Return whether each organism is expected to resist each drug.

    Parameters
    ----------
    organisms : sequence of str
        Canonical names. An unknown organism is expected to resist nothing.
    drugs : sequence of str
        Canonical codes. No organism is expected to resist an unknown drug.

    Returns
    -------
    numpy.ndarray of bool, shape (organisms, drugs)

    Examples
    --------
    >>> expected_resistance(["Klebsiella pneumoniae", "Enterococcus"], ["AMP", "CRO"]).tolist()
    [[True, False], [False, True]]
    """
    cells = [drug in resisted for resisted in map(_resisted, organisms) for drug in drugs]
    return np.array(cells, dtype=bool).reshape(len(organisms), len(drugs))


def resistance_source(organism: str, drug: str) -> str | None:
    """Return the source for expecting an organism to resist a drug (a code), or None where none is expected.

    Examples
    --------
    >>> resistance_source("Escherichia coli", "VAN")
    'EUCAST Expected Resistant Phenotypes 1.2 table 1'
    """
    return _resisted(organism).get(drug)

"""The options of `fit_mdr`, `screen_mdr` and `Screen.changes`."""

from collections.abc import Collection, Sequence
from typing import Any

from amrjax.errors import InputError
from amrjax.options import (
    REQUIRED,
    Options,
    RunOptions,
    between,
    by_option,
    choice,
    one_of,
    option,
    proportion,
    seed_option,
)

FIT_PLOTS, SCREEN_PLOTS = ("mics", "cells", "traces", "patterns"), ("pairs", "trends")
_MOST_DRUGS = 5
_ITERATIONS = between(10, 100_000)


def _drug_list(name: str, drugs: Any) -> list[Any]:
    if isinstance(drugs, str | bytes) or not isinstance(drugs, Collection):
        raise InputError(f"Name the {name} in a list, such as ['AMP', 'CHL'], not {drugs!r}.")
    return list(drugs)


def _check_one_fit(n_drugs: int, priors: Any) -> None:
    if not 2 <= n_drugs <= _MOST_DRUGS:
        advice = " screen_mdr (amrjax screen) fits every pair of any number." if n_drugs > 2 else ""
        raise InputError(f"One fit takes from two drugs to five, not {n_drugs}.{advice}")
    if isinstance(priors, str):
        choice("priors", priors, ("default", "paper"))
    else:
        from amrjax.mixture.model.priors import check_priors  # loads NumPyro

        check_priors(priors, n_drugs)


class SamplingOptions(Options):
    """All that a fit's result depends on, besides its counts and its stratum's label."""

    priors: Any = option(
        "default",
        "default, on the scale of real MICs, or paper, which are so wide that components beyond the panel "
        "may not converge. Python also takes a Priors.",
        written=str,
    )
    chains: int = option(4, "The number of NUTS chains.", between(1, 64))
    warmup: int = option(100, "Each chain's warm-up iterations.", _ITERATIONS)
    draws: int | None = option(
        None,
        "Each chain's draws. By default as many as convergence needs, and 1000 for one fit of a pair.",
        _ITERATIONS,
    )
    seed: int = seed_option()
    precision: str | None = option(
        None, "float64 or float32. By default float64, except on a TPU.", one_of("float64", "float32")
    )


class FitOptions(RunOptions, SamplingOptions):
    """The options of `fit_mdr`."""

    drugs: Sequence[str] = option(REQUIRED, "Two to five drugs with MICs.", _drug_list, written=list[str])

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_one_fit(len(self.drugs), self.priors)
        if self.draws is None and len(self.drugs) == 2:  # they take a moment, and steady the intervals' ends
            object.__setattr__(self, "draws", 1000)


class ScreenOptions(RunOptions, SamplingOptions):
    """The options of `screen_mdr`."""

    drugs: Sequence[str] | None = option(
        None, "The drugs to pair. By default, every drug with MICs.", _drug_list, written=list[str]
    )
    by: Any = by_option()
    across_classes: bool = option(False, "Leave out pairs of the same drug class.")
    joint: bool = option(False, "Fit three to five drugs together, for multidrug resistance in each stratum.")
    batch: int | None = option(
        None,
        "How many fits run together under vmap. By default 1 on a CPU, where each core takes its own fits, "
        "and elsewhere 1024 pairs or 16 joint fits.",
        between(1, 1024),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.joint and (self.drugs is None or len(self.drugs) == 2):
            raise InputError("A joint screen needs three to five drugs. Name them in drugs.")
        _check_one_fit(self.drugs_per_fit, self.priors)
        if self.joint and self.across_classes:
            raise InputError(
                "across_classes is for screens of pairs. A joint one fits all its drugs together."
            )

    @property
    def drugs_per_fit(self) -> int:
        return len(self.drugs or ()) if self.joint else 2


class ChangeOptions(Options):
    """The options of `Screen.changes`."""

    fdr: float = option(
        0.05, "The share of alerts that may be false, across everything that was screened.", proportion
    )

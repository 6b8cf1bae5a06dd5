"""The posterior of `conjugate_model`, from the published priors, the calibrated ones, or other counts."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import jax
import numpy as np
from jax import Array

from amrjax.coverage.counts.contingency import prior_size
from amrjax.coverage.counts.counting import Counts
from amrjax.coverage.counts.pathogens import Pathogens, pathogens_of
from amrjax.coverage.counts.rule_tables import expected_to_resist
from amrjax.coverage.counts.tallies import OutcomeCounts
from amrjax.coverage.models import beta_prior
from amrjax.coverage.posterior.base import Mean, Posterior, mostly_unknown
from amrjax.coverage.simulate.blocks import Blocks
from amrjax.coverage.simulate.kernels import wisca_model
from amrjax.errors import Finding, InputError, warn
from amrjax.isolates.strata import Strata, find_column
from amrjax.report import Decimal, note


@dataclass(frozen=True, kw_only=True)
class BetaPosterior(Posterior):
    """Incidence is Dirichlet(``concentration``), and susceptibility Beta(``a``, ``b``)."""

    concentration: np.ndarray  # [pathogens]
    a: np.ndarray  # [pathogens, regimens]
    b: np.ndarray
    # Where it draws on others' doubtful results: its `moments` under other readings of them.
    readings: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    @cached_property
    def mean(self) -> Mean:
        pathogens, susceptibility = self.pathogens, self.a / (self.a + self.b)
        incidence = self.concentration / pathogens.per_stratum(self.concentration)[pathogens.stratum]
        return Mean(incidence, susceptibility, pathogens.per_stratum(incidence[:, None] * susceptibility))

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of coverage, as ``[strata, regimens]``."""
        (incidence, susceptibility, coverage), per_stratum = self.mean, self.pathogens.per_stratum
        within, size = variance_of_beta(self.a, self.b), per_stratum(self.concentration)[:, None]
        of_one = per_stratum(incidence[:, None] * (susceptibility**2 + within)) - coverage**2
        return coverage, (of_one + size * per_stratum(incidence[:, None] ** 2 * within)) / (size + 1)

    def sample(self, key: Array, stratum: int, draws: int) -> tuple[Array, Array]:
        rows, keys = slice(*self.pathogens.starts[stratum : stratum + 2]), jax.random.split(key)
        a, b = self.a[rows, :, None], self.b[rows, :, None]
        incidence = jax.random.dirichlet(keys[0], self.concentration[rows], (draws,)).T
        return incidence, jax.random.beta(keys[1], a, b, (*a.shape[:2], draws))

    def sampler(self, streams: np.ndarray) -> Blocks:
        # float32 is coarse near 1 and fine near 0, so above a half the uncovered share is simulated instead.
        complement = self.mean.coverage > 0.5
        swap, a, b = complement[self.pathogens.stratum], self.a.astype(np.float32), self.b.astype(np.float32)
        shapes = [np.where(swap, b, a), np.where(swap, a, b)]
        return Blocks(wisca_model, self.pathogens.starts, self.concentration, shapes, complement, streams)


def prior_sizes(
    pathogens: Pathogens, outcomes: OutcomeCounts, calibrated: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the isolates that the priors add to each pathogen's incidence, and to each susceptibility."""
    if not calibrated:
        return np.ones(1), np.ones((1, 1))
    missing = 1 - outcomes.n_informative / pathogens.n[:, None]
    return 1 / pathogens.richness, prior_size(pathogens.richness[:, None], missing)


def conjugate_posterior(pathogens: Pathogens, outcomes: OutcomeCounts, calibrated: bool) -> BetaPosterior:
    """Add the counts to the published priors, or to the scaled ones."""
    alpha, size = prior_sizes(pathogens, outcomes, calibrated)
    a, b = beta_prior(outcomes.expected_resistant, size)
    a += outcomes.covered
    b += outcomes.failed
    unknown = outcomes.never_tested * pathogens.n[:, None].astype(float)
    unknown += outcomes.no_result
    withheld = mostly_unknown(pathogens, unknown) & calibrated
    return BetaPosterior(
        pathogens=pathogens, outcomes=outcomes, withheld=withheld, concentration=pathogens.n + alpha, a=a, b=b
    )


def variance_of_beta(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a * b / (a + b) ** 2 / (a + b + 1)


def concentration_for(unit_variance: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Return the concentration at which a mean has ``variance``, given that of one isolate."""
    return np.clip(unit_variance / np.maximum(variance, 1e-30) - 1, 0.01, 1e9)


def posterior_with_prior(counts: Counts, prior: Counts, weight: float, calibrated: bool) -> BetaPosterior:
    """Count each of the prior's isolates as ``weight`` of one, in the strata whose labels it shares."""
    source = _matching_strata(counts.strata, prior.strata)
    wanted, offered = ([*map(frozenset, side.regimens.values())] for side in (counts, prior))
    regimen = _match(Finding("regimens"), wanted, offered, list(counts.regimens))
    readings = {
        name: _add_prior(counts.under(name), prior.under(name), source, regimen, weight, calibrated).moments()
        for name in counts.readings | prior.readings
    }
    return replace(_add_prior(counts, prior, source, regimen, weight, calibrated), readings=readings)


def _add_prior(
    counts: Counts, prior: Counts, source: np.ndarray, regimen: np.ndarray, weight: float, calibrated: bool
) -> BetaPosterior:
    """``source`` and ``regimen`` are the prior's for each stratum and regimen, or -1."""
    matched = np.flatnonzero(source >= 0)
    rows, starts = pathogens_of(prior.pathogens.starts, source[matched])
    stratum = np.repeat(matched, np.diff(starts))
    pathogens, old, new = counts.pathogens.including(stratum, prior.pathogens.named(rows))
    outcomes = counts.outcomes.widened(
        old, expected_to_resist(pathogens, list(counts.regimens.values()), calibrated)
    )

    def weighted(values: np.ndarray) -> np.ndarray:
        added = np.zeros(outcomes.covered.shape)
        added[new] = np.where(regimen >= 0, weight * values[rows][:, regimen].clip(0), 0)
        return added

    n = pathogens.n.astype(float)
    n[new] += weight * prior.pathogens.n[rows]
    informative, no_result = weighted(prior.outcomes.n_informative), weighted(prior.outcomes.no_result)
    # The prior fills the stratum's gaps only as far as it has none itself.
    unfilled = np.divide(no_result, informative, out=np.ones(no_result.shape), where=informative > 0)
    combined = outcomes._replace(
        covered=outcomes.covered.clip(0) + weighted(prior.outcomes.covered),
        failed=outcomes.failed.clip(0) + weighted(prior.outcomes.failed),
        n_informative=outcomes.n_informative + informative,
        never_tested=outcomes.never_tested & (informative == 0),
        no_result=outcomes.no_result * unfilled + no_result,
    )
    both = conjugate_posterior(replace(pathogens, n=n), combined, calibrated)
    # A large prior on other pathogens must not hide that the stratum's own are unknown.
    unknown = (outcomes.never_tested * pathogens.n[:, None] + outcomes.no_result) * unfilled
    withheld = both.withheld | (mostly_unknown(pathogens, unknown) & calibrated)
    remark = note("remark_prior", weight=Decimal(weight, "g"))
    return replace(both, pathogens=pathogens, outcomes=outcomes, withheld=withheld, remarks=(remark,))


def _matching_strata(strata: Strata, prior: Strata) -> np.ndarray:
    """Return the prior's stratum for each of ``strata``, or -1."""
    columns = [find_column(strata.labels, name) for name in prior.labels]
    if None in columns:
        extra = prior.labels.columns[columns.index(None)]
        raise InputError(f"The prior is stratified by {extra!r}, and this analysis is not.")
    if not columns:
        return np.zeros(len(strata.labels), np.intp)
    shared = replace(strata, labels=strata.labels[columns])
    return _match(Finding("strata"), shared.texts(), prior.texts(), shared.names())


def _match(
    kind: Finding, wanted: Sequence[Hashable], offered: Sequence[Hashable], names: list[str]
) -> np.ndarray:
    known = {key: index for index, key in enumerate(offered)}
    indices = np.array([known.get(key, -1) for key in wanted])
    if (absent := indices < 0).any():
        finding = Finding(
            "The prior has no counts for {n:,} of {total:,} {kind}, such as {first}.",
            n=int(absent.sum()),
            total=len(indices),
            kind=kind,
            first=names[absent.argmax()],
        )
        if absent.all():
            raise InputError(str(finding))
        warn([finding])
    return indices

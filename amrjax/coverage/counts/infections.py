"""Infections in place of isolates: one is covered only if all the organisms of its culture are.

Missing results are imputed by organism, from all its isolates. docs/wisca-methods.md gives the method.
"""

from functools import cached_property

import numpy as np

from amrjax.coverage.counts.contingency import Imputed
from amrjax.coverage.counts.missing import Imputation, effective_sample_size, imputed_variance, paired_scores
from amrjax.coverage.counts.outcomes import IsolateOutcomes, agents_of
from amrjax.coverage.counts.pathogens import Pathogens, SortedIsolates, group_pathogens
from amrjax.coverage.counts.results import R
from amrjax.coverage.counts.rule_tables import Regimen, expected_to_resist
from amrjax.coverage.counts.tallies import Tally, beta_of_total, calibrated_prior, complete_results

SEVERAL = "(several organisms)"
_ALIKE = 5  # the failures that it is worth to expect an organism to resist alike in any company


class Infections:
    """Isolates gathered by culture. Infections with several organisms are one more pathogen of a stratum.

    The *members* are the isolates that share a culture. An organism's members in one culture are a *strain*.
    """

    def __init__(self, isolates: SortedIsolates) -> None:
        assert isolates.culture is not None
        self.isolates = isolates
        self.organisms = organisms = isolates.pathogens
        rows = np.flatnonzero(isolates.culture >= 0)
        self.rows = rows[np.argsort(isolates.culture[rows], kind="stable")]
        self.owner = isolates.pathogen[self.rows]  # [members]: among the organisms
        opens = np.diff(isolates.culture[self.rows], prepend=-1) != 0
        new_strain = opens | (np.diff(self.owner, prepend=-1) != 0)
        self.infection, self.strain = opens.cumsum() - 1, new_strain.cumsum() - 1  # [members]
        self.leads, self.strain_leads = np.flatnonzero(opens), np.flatnonzero(new_strain)
        self.first_strains = self.strain[self.leads]

        self.n_alone = organisms.n - self.by_organism(np.ones(len(rows))).astype(np.int64)
        self.with_alone, lead = np.flatnonzero(self.n_alone), self.owner[self.leads]
        mixed = np.diff(self.first_strains, append=len(self.strain_leads)) > 1
        self.pathogens, pathogen = group_pathogens(
            organisms.stratum[np.append(self.with_alone, lead)],
            np.append(
                organisms.organism[self.with_alone],
                np.where(mixed, len(organisms.names), organisms.organism[lead]),
            ),
            [*organisms.names, SEVERAL],
            len(organisms.starts) - 1,
            np.append(self.n_alone[self.with_alone], np.ones(len(lead))),
        )
        # The pathogen of each organism that grew alone, and of each infection.
        self.alone, self.pathogen = np.split(pathogen, [len(self.with_alone)])
        self.unchanged = (
            organisms.per_stratum(organisms.n - self.n_alone)[organisms.stratum[self.with_alone]] == 0
        )

    def by_organism(self, values: np.ndarray) -> np.ndarray:
        """Sum ``[members]`` to ``[organisms]``."""
        return np.bincount(self.owner, values, len(self.organisms.n))

    def pathogen_by_isolate(self) -> np.ndarray:
        pathogen = np.zeros(len(self.organisms.n), np.intp)
        pathogen[self.with_alone] = self.alone
        pathogen = np.repeat(pathogen, self.organisms.n)
        pathogen[self.rows] = self.pathogen[self.infection]
        return pathogen

    def total(self, alone: np.ndarray, infections: np.ndarray) -> np.ndarray:
        """Sum the ``[organisms]`` of isolates that are ``alone``, and ``[infections]``, by pathogen."""
        index, values = np.append(self.alone, self.pathogen), np.append(alone[self.with_alone], infections)
        # Rounding removes the last bits, which vary with the order of the rows.
        return np.bincount(index, values, len(self.pathogens.n)).round(7)

    def recounted(self, of_all: np.ndarray, members: np.ndarray, infections: np.ndarray) -> np.ndarray:
        """Return `total`, from the organisms' totals ``of_all`` their isolates, the ``members`` included."""
        return self.total((of_all - self.by_organism(members)).clip(0, self.n_alone), infections)

    def any(self, members: np.ndarray) -> np.ndarray:
        return np.bincount(self.infection, members, len(self.leads)) > 0

    def covered(self, chance: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return each infection's chance of being covered, from its members'."""
        if not len(chance):
            return chance
        strains = np.minimum.reduceat(np.where(self.repeated(known), 1, chance), self.strain_leads)
        return np.multiply.reduceat(strains, self.first_strains)

    def in_company(self, chance: np.ndarray, informative: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """Give the members with no result their chance where the rest of their culture is covered.

        Organisms that grow together tend to resist together. ``usual`` is each organism's own mean.
        """
        told = np.where(informative, chance, 1)
        zero = told < 1e-12
        others_fail = np.bincount(self.infection, zero)[self.infection] > zero
        logs = np.log(np.where(zero, 1, told))
        weight = np.exp(np.bincount(self.infection, logs)[self.infection] - logs) * ~others_fail * informative
        seen, expected = (self.by_organism(weight * (1 - each)) for each in (told, usual[self.owner]))
        ratio = self.failure_ratio(seen, expected)[self.owner]
        return np.where(informative, chance, (1 - ratio * (1 - usual[self.owner])).clip(0))

    def failure_ratio(self, seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """Return, for each organism, its stratum's failures over those expected."""
        seen, expected = (self.organisms.per_stratum(each).round(7) + _ALIKE for each in (seen, expected))
        return (seen / expected)[self.organisms.stratum]

    @cached_property
    def _twins(self) -> tuple[np.ndarray, np.ndarray]:
        """The members that share a strain, and the drugs and markers that each is R to, as bits."""
        twins = np.flatnonzero(np.bincount(self.strain)[self.strain] > 1)
        resists = [codes.take(self.rows[twins]) == R for codes in self.isolates.results.values()]
        return twins, np.packbits(np.stack(resists, axis=1), axis=1)

    def repeated(self, known: np.ndarray) -> np.ndarray:
        """Mark the members that add nothing: a laboratory tests one of two bottles that grow the same.

        One that shows a resistance which the ``known`` ones lack is not the same.
        """
        repeated, (twins, resists) = ~known & (np.bincount(self.strain, known) > 0)[self.strain], self._twins
        if len(twins):
            opens = np.diff(self.strain[twins], prepend=-1) != 0
            seen = np.bitwise_or.reduceat(resists * known[twins, None], np.flatnonzero(opens))
            repeated[twins] &= ~(resists & ~seen[opens.cumsum() - 1]).any(axis=1)
        return repeated

    def weight(self, chance: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Return how far each member that is not ``known`` decides its infection."""
        deciding = ~known & ~self.repeated(known)
        rest = np.minimum(self.covered(chance, known)[self.infection] / np.maximum(chance, 1e-12), 1)
        return deciding * rest / np.bincount(self.strain, deciding).clip(1)[self.strain]


class Gaps:
    """The isolates whose outcome is not known, and what they do to the infections' totals."""

    def __init__(self, infections: Infections, n: np.ndarray, chance: np.ndarray, known: np.ndarray) -> None:
        """``n`` is their number by organism. ``chance`` and ``known`` are of the members."""
        self.infections, self.n, self.weight = infections, n.clip(1), infections.weight(chance, known)
        self.alone = n - infections.by_organism(~known)

    def shared_out(self, amount: np.ndarray, power: int = 1) -> np.ndarray:
        """Spread each organism's ``amount`` evenly over its gaps, and sum it by pathogen."""
        infections, each = self.infections, amount / self.n
        members = each[infections.owner] * self.weight**power
        return infections.total(
            each * self.alone, np.bincount(infections.infection, members, len(infections.leads))
        )

    def variance(self, of_all: np.ndarray, scatter: np.ndarray) -> np.ndarray:
        """Share out the variance of each organism's total. Beyond the ``scatter``, its gaps err together."""
        scatter = np.minimum(scatter, of_all)
        reach = (self.alone + self.infections.by_organism(self.weight)) / self.n
        return self.shared_out(scatter, 2) + self.shared_out((of_all - scatter) * reach)


class InfectionOutcomes:
    """Counts and imputes as `IsolateOutcomes` does, for infections."""

    def __init__(self, outcomes: IsolateOutcomes) -> None:
        self.outcomes, self.infections = outcomes, Infections(outcomes.isolates)
        self.members = outcomes.isolates.singly(self.infections.rows)

    @property
    def pathogens(self) -> Pathogens:
        return self.infections.pathogens

    def count(self, regimen: Regimen) -> Tally:
        """Count one regimen. The reliance stays that of the isolates' own pathogens."""
        infections, organisms, pathogens = self.infections, self.outcomes.pathogens, self.pathogens
        own, reliance, imputed = self.outcomes.count(regimen, asked=self.members)
        rows, owner, outcome = infections.rows, infections.owner, self.outcomes.under(regimen)
        resistant = own.expected_resistant
        tested, covers = self.members.within(outcome.known), self.members.within(outcome.covers)

        # An infection's outcome is known if all its members' are, or if any fails.
        pending = ~tested & ~infections.repeated(tested)
        fails = infections.any(tested & ~covers)
        known = fails | ~infections.any(pending)
        counts = complete_results(
            infections.recounted(own.n_tested, tested, known).astype(int),
            infections.recounted(own.n_covered, covers, known & ~fails).astype(int),
            expected_to_resist(pathogens, [regimen], self.outcomes.options.calibrated)[:, 0],
        )
        counts.cascade[:] = own.cascade[organisms.starts[pathogens.stratum]]
        inferred, assumed = (
            np.zeros(len(rows), bool) if marks is None else self.members.within(marks)
            for marks in (self.outcomes.inferred(regimen, outcome.known), self.outcomes.assumed(regimen))
        )
        assumed = ~tested & (assumed | resistant[owner])
        counts.n_inferred[:] = infections.recounted(
            own.n_inferred, inferred, known & infections.any(inferred)
        )
        counts.n_assumed[:] = infections.recounted(own.n_assumed, assumed, ~known & infections.any(assumed))
        if not self.outcomes.options.calibrated:
            return Tally(counts, reliance)

        # Each organism's total over all its isolates, with the variance that its Beta implies.
        prior = calibrated_prior(organisms, own.n_informative)
        size = own.covered + own.failed + prior
        mean = np.where(resistant, 0, (own.covered + prior / 2) / size)
        total = np.where(resistant, 0, mean * (prior + organisms.n) - prior / 2)
        variance = imputed_variance(prior + organisms.n, size, mean * (1 - mean))
        n_gaps = np.where(resistant, 0, organisms.n - own.n_tested)
        of_a_gap = ((total - own.n_covered) / n_gaps.clip(1)).clip(0, 1)

        chance = np.full(len(rows), np.nan) if imputed is None else imputed
        informative = tested | ~np.isnan(chance)
        settled = tested | resistant[owner]
        chance = np.where(settled, covers, np.where(informative, chance, mean[owner]))
        # Those with no result, alone or in company, depart from the usual as the others like them do.
        total -= infections.by_organism(chance)
        unseen = (
            (organisms.n - own.n_informative - infections.by_organism(~informative)) * (1 - mean) * ~resistant
        )
        expected = infections.n_alone * (1 - mean) * ~resistant - unseen
        total += unseen * (
            1 - infections.failure_ratio((infections.n_alone - total) * ~resistant - unseen, expected)
        )
        chance = infections.in_company(chance, informative | settled, mean)
        gaps = Gaps(infections, n_gaps, chance, settled)
        total = infections.total(total.clip(0, infections.n_alone), infections.covered(chance, settled))
        variance = gaps.variance(variance, n_gaps * of_a_gap * (1 - of_a_gap))
        mean, size = beta_of_total(pathogens.n, total, variance, 1 / pathogens.richness)
        counts.n_informative[:] = infections.recounted(
            own.n_informative, informative, infections.any(informative | settled)
        )
        free = np.flatnonzero(~counts.expected_resistant)
        counts.set_beta(
            free, mean[free], size[free], calibrated_prior(pathogens, counts.n_informative[free], free)
        )

        never = own.never_tested * organisms.n
        unknown = gaps.shared_out(never + own.no_result)
        counts.never_tested[:] &= (unknown >= pathogens.n) & (pathogens.organism < len(organisms.names))
        counts.no_result[:] = np.minimum(unknown, pathogens.n) * ~counts.never_tested
        undetermined = gaps.shared_out(never + own.undetermined)
        counts.undetermined[:] = np.minimum(undetermined, pathogens.n) * ~counts.never_tested
        counts.write(
            infections.alone[infections.unchanged], own.take(infections.with_alone[infections.unchanged])
        )
        return Tally(counts, reliance)

    def impute_all(self, regimens: list[Regimen], *, borrow: bool) -> Imputation:
        """Impute one regimen or two. ``by_isolate`` is of the members, with an infection's at one of them."""
        own, values, _ = self.outcomes.impute_all(regimens, borrow=borrow, asked=self.members)
        return self._of_infections(regimens, own, values)

    def impute_each(self, regimens: list[Regimen], *, borrow: bool) -> Imputation:
        """As `impute_all`, with the isolates that grew alone too."""
        (own, values, _), rows = self.outcomes.impute_each(regimens, borrow=borrow), self.infections.rows
        found = self._of_infections(regimens, own, values[:, rows])
        values[:, rows] = found.by_isolate
        return found._replace(by_isolate=values)

    def _of_infections(self, regimens: list[Regimen], own: Imputed, values: np.ndarray) -> Imputation:
        """Go from the organisms' ``own`` totals, and the members' ``values``, to the infections'."""
        infections, organisms, outcomes = self.infections, self.outcomes.pathogens, self.outcomes
        resistant = outcomes.expected_resistant(agents_of(regimens))
        known = outcomes.known(regimens)
        n_gaps = np.where(resistant, 0, organisms.n - outcomes.sets.count(known))

        prior = calibrated_prior(organisms, own.n)
        mean = (prior[None] * own.prior_mean + own.total) / (prior + own.n)[None]
        total = own.total + (organisms.n - own.n)[None] * mean
        unit_variance = np.maximum(mean[:3][-2:].sum(axis=0) - mean[0] ** 2, 1e-30)
        size = effective_sample_size(prior + own.n, own.variance, unit_variance)
        variance = imputed_variance(prior + organisms.n, size, unit_variance) * ~resistant

        owner = infections.owner
        informative, settled = ~np.isnan(values[0]), self.members.within(known) | resistant[owner]
        members = np.where(informative[None], values, mean[:, owner])
        if len(regimens) == 1:
            chance = infections.in_company(members[0], informative | settled, mean[0])
            scores = infections.covered(chance, settled)[None]
            total = infections.recounted(total[0], members[0], scores[0])[None]
        else:
            first, second, both = members[1] + members[3], members[2] + members[3], members[3]
            chance = (first + second) / 2
            first, second, both = (infections.covered(each, settled) for each in (first, second, both))
            scores = paired_scores(first, second, np.minimum(both, np.minimum(first, second)))
            gained, lost, both = map(infections.recounted, total[1:], members[1:], scores[1:])
            total = np.stack([gained - lost, gained, lost, both])
        gaps = Gaps(infections, n_gaps, chance, settled)
        variance = gaps.variance(variance, n_gaps * unit_variance)

        pathogens, told = self.pathogens, infections.any(informative | settled)
        n = pathogens.n * (infections.recounted(own.n, informative, told) > 0)
        at_prior = [
            infections.total(each * infections.n_alone, each[owner[infections.leads]])
            for each in own.prior_mean
        ]
        undetermined, no_result = gaps.shared_out(own.undetermined), gaps.shared_out(own.no_result)
        prior_mean = np.stack(at_prior) / pathogens.n[None]
        imputed = Imputed(
            n * 1.0, total * (n > 0)[None], variance * (n > 0), undetermined, no_result, prior_mean
        )
        for whole, part in zip(imputed, own, strict=True):
            whole[..., infections.alone[infections.unchanged]] = part[
                ..., infections.with_alone[infections.unchanged]
            ]
        values[:] = np.nan
        values[:, infections.leads[told]] = scores[:, told]
        return Imputation(imputed, values, np.empty(0))


Outcomes = IsolateOutcomes | InfectionOutcomes


def by_unit(outcomes: IsolateOutcomes) -> Outcomes:
    """Return the outcomes of what is counted: infections where the isolates have their cultures."""
    return outcomes if outcomes.isolates.culture is None else InfectionOutcomes(outcomes)

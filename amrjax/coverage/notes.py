"""What a reader must know before trusting a stratum's estimate."""

from itertools import pairwise

import numpy as np

from amrjax.coverage.posterior import Posterior
from amrjax.coverage.tally import Pathogens
from amrjax.reference import drug_name

MARKED = 0.1  # from this share of a stratum, missing evidence is pointed out
_MOST_NAMES = 10


def write_notes(posterior: Posterior, untested_share: np.ndarray, drugs: list[str]) -> np.ndarray:
    """Return ``[strata, regimens]`` of text, empty where there is nothing to say."""
    pathogens, evidence = posterior.pathogens, posterior.evidence
    notes = np.full(untested_share.shape, "", object)
    notes[posterior.withheld] = "No estimate. "
    size = pathogens.per_stratum(pathogens.n)[:, None]
    never = evidence.untested * pathogens.n[:, None]
    never_share, open_share = (
        pathogens.per_stratum(counts) / size for counts in (never, evidence.unresolved)
    )
    unknown = (never_share + open_share >= MARKED) | posterior.withheld
    for counts, share, marked, text in (
        (never, never_share, unknown | (untested_share >= MARKED), "Never tested"),
        (evidence.unresolved, open_share, unknown, "Outcome unknown, with no like isolate tested in full"),
    ):
        marked = marked & (share >= 0.005)
        parts = zip(
            share[marked].tolist(), _names(pathogens, counts * marked[pathogens.stratum]), strict=True
        )
        notes[marked] += np.array(
            [f"{text} ({part:.0%} of isolates): {who}. " for part, who in parts], object
        )
    notes[(untested_share >= MARKED) & (never_share < 0.005)] += "Never tested: pathogens of the prior. "
    selective = np.maximum.reduceat(evidence.selective, pathogens.starts[:-1], axis=0)
    chosen = selective[..., 0] >= 0
    notes[chosen] += np.array([selective_note(pair, drugs) + " " for pair in selective[chosen]], object)
    if posterior.outlying is not None:
        notes[posterior.outlying] += "Not pooled: susceptibility is too unlike that of the other strata. "
    written = notes != ""
    notes[written] = [note.rstrip() for note in notes[written]]
    return notes


def selective_note(places: np.ndarray, drugs: list[str]) -> str:
    agent, trigger = (drug_name(drugs[place]) for place in places)
    return f"Selective testing: whether {agent} was tested depends on the result for {trigger}."


def _names(pathogens: Pathogens, counts: np.ndarray) -> list[str]:
    """List the pathogens with a count, largest first, for each stratum and regimen that has any."""
    pathogen, regimen = np.nonzero(counts)
    place = pathogens.stratum[pathogen] * counts.shape[1] + regimen
    order = np.lexsort([-counts[pathogen, regimen], place])
    names = np.array(pathogens.names, object)[pathogens.organism[pathogen[order]]].tolist()
    starts = np.flatnonzero(np.diff(place[order], prepend=-1, append=-1)).tolist()
    return [
        ", ".join(names[first:last])
        if last - first <= _MOST_NAMES + 1
        else f"{', '.join(names[first : first + _MOST_NAMES])} and {last - first - _MOST_NAMES} rarer ones"
        for first, last in pairwise(starts)
    ]

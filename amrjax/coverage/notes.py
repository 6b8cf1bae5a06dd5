"""What a reader must know before trusting a stratum's estimate."""

from itertools import pairwise

import numpy as np

from amrjax.coverage.tally import Pathogens
from amrjax.reference import drug_name

MARKED = 0.1  # from this share of a stratum, missing evidence is pointed out
WITHHELD = 0.5  # beyond this share, the default method gives no estimate
_MOST_NAMES = 10


def write_notes(
    pathogens: Pathogens,
    *,
    untested: np.ndarray,
    untested_share: np.ndarray,
    unresolved: np.ndarray,
    withheld: np.ndarray,
    selective: np.ndarray,
    drugs: list[str],
) -> np.ndarray:
    """Return ``[strata, regimens]`` of text, empty where there is nothing to say."""
    notes = np.where(withheld, "No estimate. ", "").astype(object)
    size = pathogens.per_stratum(pathogens.n)[:, None]
    never = untested * pathogens.n[:, None]
    never_share, open_share = pathogens.per_stratum(never) / size, pathogens.per_stratum(unresolved) / size
    unknown = never_share + open_share >= MARKED
    for counts, share, marked, text in (
        (never, never_share, unknown | (untested_share >= MARKED), "Never tested"),
        (unresolved, open_share, unknown, "Outcome unknown, with no like isolate tested in full"),
    ):
        marked = marked & (share >= 0.005)
        names = _names(pathogens, counts * marked[pathogens.stratum])
        notes[marked] += np.array(
            [f"{text} ({part:.0%} of isolates): {who}. " for part, who in zip(share[marked].tolist(), names, strict=True)],
            object,
        )
    for stratum, regimen in np.argwhere(selective[..., 0] >= 0):
        agent, trigger = (drug_name(drugs[place]).lower() for place in selective[stratum, regimen])
        notes[stratum, regimen] += f"Selective testing: whether {agent} was tested depends on {trigger}. "
    written = notes != ""
    notes[written] = [note.rstrip() for note in notes[written]]
    return notes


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

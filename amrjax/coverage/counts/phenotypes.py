"""The sets of isolates that have each result."""

from functools import cached_property

import numpy as np

from amrjax.coverage.counts.pathogens import SortedIsolates
from amrjax.coverage.counts.results import COVERING_I, FAILING_I, PLAIN_I, R, S, last_covering
from amrjax.coverage.counts.sets import Outcome
from amrjax.coverage.options import EstimateOptions

RESULTS = (S, COVERING_I, PLAIN_I, R, FAILING_I)  # the codes, which are also their places
_ANY_I = len(RESULTS)
_CATEGORY = np.array([S, _ANY_I, _ANY_I, R, _ANY_I])


class Phenotypes:
    """Sets by column. The last column, "", stands for no surrogate: every isolate is S in it."""

    def __init__(self, isolates: SortedIsolates, options: EstimateOptions) -> None:
        self.isolates, self.sets, self.columns = isolates, isolates.sets, [*isolates.results, ""]
        shape = len(self.columns), self.sets.words
        self._by_code = np.zeros((len(RESULTS) + 1, *shape), np.uint64)
        self.occurs = np.zeros((len(self.columns), len(RESULTS)), bool)
        self.tested, self.failed = np.zeros((2, *shape), np.uint64)
        self._by_code[S, -1], self.tested[-1], self.occurs[-1, S] = self.sets.every, self.sets.every, True
        codes = np.stack(list(isolates.results.values()))
        for code in RESULTS:
            marked = codes == code
            if not len(having := marked.any(axis=1).nonzero()[0]):
                continue
            found = self.sets.pack(marked if len(having) == len(marked) else marked[having])
            for column, own in zip(having.tolist(), found, strict=True):
                self._by_code[code, column], self.occurs[column, code] = own, True
                self.tested[column] |= own
                if code > last_covering(options):
                    self.failed[column] |= own
                if code not in (S, R):
                    self._by_code[_ANY_I, column] |= own

    def outcome(self, column: int) -> Outcome:
        """Return a column's results as they were reported."""
        return Outcome(self.tested[column] & ~self.failed[column], self.failed[column])

    def with_code(self, column: int, code: int) -> np.ndarray:
        return np.asarray(self._by_code[code, column])

    def place(self, column: np.ndarray, code: np.ndarray, *, any_i: bool = False) -> np.ndarray:
        """Return where some results' sets start, for `words_at`. With ``any_i``, one I is like another."""
        return np.asarray(
            ((_CATEGORY.take(code) if any_i else code) * len(self.columns) + column) * self.sets.words
        )

    def words_at(self, places: np.ndarray) -> np.ndarray:
        return self._by_code.take(places)

    @cached_property
    def flags(self) -> tuple[np.ndarray, np.ndarray]:
        """``[columns, pathogens]``: the isolates that are R, and whether some are and none is S."""
        n_flagged, n_clear = self.sets.count(self._by_code[R]), self.sets.count(self._by_code[S])
        return n_flagged, (n_flagged > 0) & (n_clear == 0)

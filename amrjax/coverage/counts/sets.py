"""Sets of isolates, with a bit for each, so that ``&``, ``|`` and counting take 64 isolates at a time.

A set is an array of words, and no word is shared by two pathogens. Bits that stand for no isolate are 0, so
use ``~`` only in ``a & ~b``.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

_BITS, _ONE, _ALL = 64, np.uint64(1), np.uint64(2**64 - 1)


def runs(firsts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """List ``sizes[i]`` numbers from ``firsts[i]`` on, for each i in turn."""
    numbers = (firsts - sizes.cumsum() + sizes).repeat(sizes)
    numbers += np.arange(len(numbers))
    return numbers


class Outcome(NamedTuple):
    """The isolates that a drug covers, and those that it fails. The rest are untested."""

    covers: np.ndarray
    fails: np.ndarray

    @property
    def tested(self) -> np.ndarray:
        return np.asarray(self.covers | self.fails)

    def among(self, isolates: np.ndarray) -> "Outcome":
        return Outcome(self.covers & isolates, self.fails & isolates)


class Parts(NamedTuple):
    """Many small sets, each within one word and with a label."""

    word: np.ndarray
    bits: np.ndarray
    label: np.ndarray

    @property
    def sizes(self) -> np.ndarray:
        return np.bitwise_count(self.bits)

    def take(self, index: np.ndarray) -> "Parts":
        return Parts(self.word.take(index), self.bits.take(index), self.label.take(index))

    def within(self, isolates: np.ndarray) -> np.ndarray:
        """Mark the parts that have any of ``isolates[..., words]``."""
        return np.asarray(isolates.take(self.word, axis=-1) & self.bits[(None,) * (isolates.ndim - 1)] != 0)

    def outcomes(self, variables: list[Outcome]) -> np.ndarray:
        """Return ``[variables, parts]``: 0 for untested, 1 for covered and 2 for failed."""
        codes = np.empty((len(variables), len(self.word)), np.int8)
        for own, (covers, fails) in zip(codes, variables, strict=True):
            own[:] = self.within(covers).view(np.int8) + 2 * self.within(fails).view(np.int8)
        return codes

    def split(self, isolates: np.ndarray, where: np.ndarray | None = None) -> "Parts":
        """Cut in two each part that has some of ``isolates`` and some others, or only ``where`` it holds."""
        inside = isolates.take(self.word) & self.bits
        mixed = (inside != 0) & (inside != self.bits)
        if not len(cut := (mixed if where is None else mixed & where).nonzero()[0]):
            return self
        added = Parts(self.word.take(cut), inside.take(cut), self.label.take(cut))
        parts = Parts(*map(np.concatenate, zip(self, added, strict=True)))
        parts.bits[cut] ^= added.bits
        return parts

    def split_by(self, variables: list[Outcome]) -> "Parts":
        """Cut the parts until the isolates of each have the same outcomes."""
        parts = self
        for covers, fails in variables:
            parts = parts.split(covers).split(fails)
        return parts

    def overlaps(self, others: "Parts", words: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each pair of one of these and one of ``others`` that share isolates, and the shared bits."""
        order, in_word = others.word.argsort(kind="stable"), np.bincount(others.word, minlength=words)
        sizes = in_word.take(self.word)
        own = np.arange(len(sizes)).repeat(sizes)
        other = order.take(runs((in_word.cumsum() - in_word).take(self.word), sizes))
        shared = self.bits.take(own) & others.bits.take(other)
        kept = (shared != 0).nonzero()[0]
        return own.take(kept), other.take(kept), shared.take(kept)


def parts_of(isolates: np.ndarray) -> Parts:
    """Return a set as a part for each word that is not empty, labelled in turn."""
    word = (isolates != 0).nonzero()[0]
    return Parts(word, isolates.take(word), np.arange(len(word)))


class IsolateSets:
    """How sets are laid out: every pathogen's first word, and then the further words of the large ones."""

    def __init__(self, n: np.ndarray) -> None:
        """``n`` is each pathogen's number of isolates."""
        self.n, self.is_large = n, n > _BITS
        self._large = self.is_large.nonzero()[0]
        self._further = (n.take(self._large) - 1) // _BITS  # [large pathogens]
        self._further_starts = self._further.cumsum() - self._further
        self._further_ends = self._further_starts + self._further - 1
        self._further_pathogen = self._large.repeat(self._further)
        self.words = len(n) + len(self._further_pathogen)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Spread ``[..., pathogens]`` over their words."""
        if not len(self._large):
            return values
        return np.concatenate([values, values.take(self._further_pathogen, axis=-1)], axis=-1)

    @cached_property
    def pathogen(self) -> np.ndarray:
        """Each word's."""
        return self.spread(np.arange(len(self.n)))

    @cached_property
    def _earlier(self) -> np.ndarray:
        """For each word, its pathogen's isolates in the words before it."""
        return _BITS * np.append(np.zeros_like(self.n), runs(np.ones_like(self._further), self._further))

    @cached_property
    def _second_word(self) -> np.ndarray:
        """Each pathogen's, if it has one."""
        second = np.zeros(len(self.n), np.intp)
        second[self._large] = len(self.n) + self._further_starts
        return second

    @cached_property
    def _first_rows(self) -> np.ndarray:
        return np.asarray(self.n.cumsum() - self.n)

    @cached_property
    def every(self) -> np.ndarray:
        """The set of all the isolates."""
        return np.asarray(_ALL >> (_BITS - self.spread(self.n) + self._earlier).clip(0).astype(np.uint64))

    def pack(self, marked: np.ndarray) -> np.ndarray:
        """Return the sets of the isolates that are ``marked[sets, isolates]``, in the pathogens' order."""
        in_a_row = np.zeros((len(marked), marked.shape[1] // _BITS + 2), "<u8")
        packed = np.packbits(marked, axis=1, bitorder="little")
        in_a_row.view(np.uint8)[:, : packed.shape[1]] = packed
        first = self.spread(self._first_rows) + self._earlier
        word, bit = first // _BITS, (first % _BITS).astype(np.uint64)[None]
        sets = in_a_row.take(word, axis=1) >> bit
        sets |= in_a_row.take(word + 1, axis=1) << (np.uint64(_BITS) - bit)
        sets &= self.every[None]
        return np.asarray(sets)

    def singly(self, rows: np.ndarray, pathogen: np.ndarray) -> Parts:
        """Return a part for each of some isolates, given their rows and their pathogens."""
        place = rows - self._first_rows.take(pathogen)
        word = np.where(place < _BITS, pathogen, self._second_word.take(pathogen) + place // _BITS - 1)
        return Parts(word, _ONE << (place % _BITS).astype(np.uint64), pathogen)

    def joined(self, parts: Parts) -> np.ndarray:
        """Return the set of all the isolates in some parts, which must not overlap."""
        isolates = np.zeros(self.words, np.uint64)
        np.add.at(isolates, parts.word, parts.bits)
        return isolates

    def count(self, isolates: np.ndarray, dtype: type = np.int32) -> np.ndarray:
        """Count ``isolates[..., words]`` by pathogen."""
        ones = np.bitwise_count(isolates)
        counts: np.ndarray = ones[..., : len(self.n)].astype(dtype)
        if len(self._large):
            # Differences of a running total are several times faster than `reduceat`.
            totals = ones[..., len(self.n) :].cumsum(axis=-1, dtype=np.intp).take(self._further_ends, axis=-1)
            further = counts.take(self._large, axis=-1) + totals
            further[..., 1:] -= totals[..., :-1]
            counts[..., self._large] = further
        return counts

    def only(self, isolates: np.ndarray, pathogens: np.ndarray) -> np.ndarray:
        """Keep of a set the isolates whose ``pathogens`` are marked."""
        return np.asarray(isolates * self.spread(pathogens))

    def select(self, pathogens: np.ndarray) -> tuple["IsolateSets", np.ndarray]:
        """Return the layout of some pathogens, which may repeat, and where its words are among these."""
        some = IsolateSets(self.n.take(pathogens))
        if not len(some._large):
            return some, pathogens
        further = runs(self._second_word.take(pathogens.take(some._large)), some._further)
        return some, np.concatenate([pathogens, further])

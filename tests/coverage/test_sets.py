"""Sets of isolates as bits, against a flag for each isolate."""

from collections import Counter

import numpy as np
import pytest

from amrjax.coverage.counts.sets import IsolateSets, Outcome, parts_of

pytestmark = pytest.mark.parametrize("sizes", [[1], [64], [63, 1, 64, 200, 1, 128, 65], list(range(1, 90))])


def laid_out(sizes):
    """The layout, each isolate's pathogen, and each isolate as a part."""
    sets, pathogen = IsolateSets(np.array(sizes)), np.repeat(np.arange(len(sizes)), sizes)
    return sets, pathogen, sets.singly(np.arange(len(pathogen)), pathogen)


def test_counting_bits_agrees_with_summing_each_pathogens_isolates(sizes):
    sets, pathogen, each = laid_out(sizes)
    marked = np.random.default_rng(0).random((3, len(pathogen))) < np.array([[0], [0.5], [1]])
    packed = sets.pack(marked)
    assert sets.count(packed).tolist() == [np.bincount(pathogen, row).tolist() for row in marked]
    np.testing.assert_array_equal(each.within(packed), marked)
    np.testing.assert_array_equal(packed[2], sets.every)
    np.testing.assert_array_equal(sets.joined(each.take(np.flatnonzero(marked[1]))), packed[1])


def test_selected_pathogens_keep_their_isolates(sizes):
    (sets, pathogen, _), rng = laid_out(sizes), np.random.default_rng(1)
    marked, chosen = rng.random(len(pathogen)) < 0.5, rng.integers(0, len(sizes), 20)
    some, words = sets.select(chosen)
    expected = np.concatenate([marked[pathogen == own] for own in chosen])
    np.testing.assert_array_equal(sets.pack(marked[None])[:, words], some.pack(expected[None]))


def test_parts_tally_the_patterns_of_results(sizes):
    sets, pathogen, each = laid_out(sizes)
    codes = np.random.default_rng(2).integers(0, 3, (3, len(pathogen)))
    variables = [Outcome(*sets.pack(np.array([own == 1, own == 2]))) for own in codes]
    parts = parts_of(sets.every).split_by(variables)
    outcomes = parts.outcomes(variables)
    found = np.vstack([sets.pathogen[parts.word], outcomes]).repeat(parts.sizes, axis=1)
    assert Counter(map(tuple, found.T)) == Counter(zip(pathogen, *codes, strict=True))
    isolate, part, _ = each.overlaps(parts, sets.words)
    assert isolate.tolist() == list(range(len(pathogen)))
    np.testing.assert_array_equal(outcomes[:, part], codes)

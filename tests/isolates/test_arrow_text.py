"""Long columns are read on several threads, and give what one thread does."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import amrjax
from amrjax.isolates import arrow_text
from amrjax.isolates.distinct import factorize
from amrjax.isolates.strata import stratify


def use_threads(monkeypatch):
    monkeypatch.setattr(arrow_text, "_WORTH_A_THREAD", 10)
    monkeypatch.setattr(pa, "cpu_count", lambda: 3)


@pytest.mark.parametrize("dtype", ["string[pyarrow]", pd.ArrowDtype(pa.string())])
@pytest.mark.parametrize("missing", [0, 0.3, 1])
def test_pieces_are_coded_as_the_whole_column_is(monkeypatch, dtype, missing):
    rng = np.random.default_rng(0)
    texts = np.array([f"ward {number}" for number in rng.geometric(0.1, 200)], object)
    texts[:150][rng.random(150) < missing] = None
    column = pd.Series(texts, dtype=dtype)
    use_threads(monkeypatch)
    (codes, values), expected = factorize(column), pd.factorize(column)
    np.testing.assert_array_equal(codes, expected[0])
    pd.testing.assert_index_equal(values, expected[1])


def test_a_table_is_read_alike_on_several_threads(monkeypatch):
    rng = np.random.default_rng(1)
    cells = {
        "organism": ["E. coli", "sau", "Klebsiella pneumoniae"],
        "ward": ["ICU", "ICU ", "", "A", None],
        **dict.fromkeys(["AMC", "GEN", "CRO", "TZP"], ("S", "I", "R", "", None)),
        "MEM": ["<=0.25", "2", ">8", None],
    }
    table = pd.DataFrame({name: rng.choice(own, 100) for name, own in cells.items()}, dtype="string[pyarrow]")
    table["CRO"] = table["CRO"].astype("category")
    expected, strata = amrjax.read(table), stratify(table.astype({"ward": object}), "ward")[1]
    use_threads(monkeypatch)
    found, found_strata = stratify(table, "ward")
    pd.testing.assert_frame_equal(found, expected)
    assert found_strata.texts() == strata.texts()
    np.testing.assert_array_equal(found_strata.codes, strata.codes)

"""Strata: every row gets one, under a label that reads the same whatever its type."""

import datetime

import numpy as np
import pandas as pd
import pytest

from amrjax import InputError, InputWarning
from amrjax.isolates.strata import MISSING, dense_codes, label_text, stratify


def table(**columns):
    return pd.DataFrame(columns).assign(organism="E. coli", CIP="S")


def split(frame, by, **options):
    """The strata's names in order, and each row's."""
    strata = stratify(frame, by, **options)[1]
    return strata.names(), [strata.names()[code] for code in strata.codes]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["b", "a", None], ["b", "a", MISSING]),
        ([" b", "a ", ""], ["b", "a", MISSING]),
        (pd.array(["b", "a", None], "string"), ["b", "a", MISSING]),
        ([10, 9, None], ["10", "9", MISSING]),
        (pd.array([10, 9, None], "Int64"), ["10", "9", MISSING]),
        ([2.5, -np.inf, np.nan], ["2.5", "-inf", MISSING]),
        ([True, False, None], ["True", "False", MISSING]),
        (pd.Categorical(["high", "low", None], ["unused", "low", "high"]), ["high", "low", MISSING]),
        (pd.Categorical([10, 9, None]), ["10", "9", MISSING]),
        (pd.cut([15, 5, 99], [2, 10, 20]), ["(10, 20]", "(2, 10]", MISSING]),
        (pd.to_datetime(["2024-02-01", "2023-12-31", None]), ["2024-02-01", "2023-12-31", MISSING]),
        (
            [datetime.date(2024, 2, 1), datetime.date(2023, 12, 31), None],
            ["2024-02-01", "2023-12-31", MISSING],
        ),
        (pd.PeriodIndex(["2024Q1", "2023Q4", None], freq="Q"), ["2024Q1", "2023Q4", MISSING]),
    ],
)
def test_labels_sort_in_their_own_order_with_missing_ones_last(labels, expected):
    frame = table(group=labels)
    order = [expected[1], expected[0], MISSING]
    assert split(frame, "group") == (order, expected)
    assert split(frame.drop(columns="group"), frame["group"]) == (order, expected)


def test_labels_that_read_the_same_are_one_stratum():
    assert split(table(x=["ICU", "ICU ", " ", None]), "x")[0] == ["ICU", MISSING]
    assert split(table(x=[2024, "2024", 2024.0, "other"]), "x")[0] == ["2024", "other"]
    assert label_text(np.datetime64("2024-02-01T00:00")) == label_text(datetime.date(2024, 2, 1))


@pytest.mark.parametrize("labels", [[None, None], [np.nan, np.nan], pd.Categorical([None, None], ["a"])])
def test_a_column_of_missing_labels_is_one_stratum(labels):
    assert split(table(x=labels), "x")[0] == [MISSING]


@pytest.mark.parametrize("twin", ["réa 1", "Réa  1", "Réa\xa01", "Re\u0301a 1"])
def test_labels_that_only_look_alike_stay_apart_with_a_warning(twin):
    with pytest.warns(InputWarning, match="2 labels in 'x' differ only in case"):
        assert len(split(table(x=["Réa 1", twin, "Réa 2"]), "x")[0]) == 3


def test_several_columns_give_only_the_combinations_that_occur_and_keep_their_types():
    frame = table(Ward_name=["b", "a", "b", "b"], year=[2024, 2024, 2023, 2024])
    strata = stratify(frame, ["ward name", "year"])[1]
    assert strata.labels.to_dict("list") == {"ward name": ["a", "b", "b"], "year": [2024, 2023, 2024]}
    assert strata.codes.tolist() == [2, 0, 1, 2]


@pytest.mark.parametrize("by", [None, []])
def test_no_columns_give_one_stratum(by):
    assert split(table(x=[1, 2]), by) == (["all"], ["all", "all"])


@pytest.mark.parametrize("kind", [list, tuple, np.array, pd.Series, pd.Index, pd.Categorical])
def test_own_labels_stay_with_their_rows_when_others_are_left_out(kind):
    frame = pd.DataFrame({"organism": ["E. coli", "no growth", "E. coli"], "CIP": ["S", None, "R"]})
    with pytest.warns(InputWarning, match="growth"):
        kept, strata = stratify(frame, kind(["z", "gone", "a"]))
    assert strata.labels["stratum"].take(strata.codes).tolist() == ["z", "a"]
    assert kept["CIP"].tolist() == ["S", "R"]


def test_a_series_is_aligned_by_its_index_and_lends_its_name():
    strata = stratify(table(x=[1, 2, 3]).iloc[[2, 0]], pd.Series(["a", "b", "c"], name="site"))[1]
    assert strata.labels["site"].take(strata.codes).tolist() == ["c", "a"]


def test_a_list_as_long_as_the_table_names_columns_if_it_can():
    assert split(table(x=[1, 2], y=[3, 4]), ["x", "y"])[0] == ["1, 3", "2, 4"]


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("wart", "no column 'wart'.*Did you mean 'ward'"),
        ("n", "its own column 'n'"),
        (np.arange(2), "each of 3 rows"),
        (np.zeros((3, 2)), "shape"),
        (pd.Series([1, 2, 3], index=[7, 8, 9]), "index"),
        ([np.arange(3)], "not ndarray items"),
        (pd.DataFrame({"ward": [1, 1, 2]}), "not a DataFrame"),
    ],
)
def test_bad_strata_are_refused(by, message):
    with pytest.raises(InputError, match=message):
        stratify(table(ward=["a", "b", "c"], n=1), by, reserved=["n"])


@pytest.mark.parametrize("size", [10, 10**12], ids=["by table", "by sorting"])
def test_dense_codes_close_the_gaps(size):
    dense, old = dense_codes(np.array([9, 2, 9, 4]), size)
    assert (dense.tolist(), old.tolist()) == ([2, 0, 2, 1], [2, 4, 9])

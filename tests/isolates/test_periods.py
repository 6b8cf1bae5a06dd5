import pandas as pd
import pytest

from amrjax import InputError, add_periods


def periods(values, **options):
    return add_periods(pd.DataFrame({"when": values, "AMP": "S"}), "when", **options)["period"]


@pytest.mark.parametrize(
    "values",
    [
        [2009, 2010, 2016, None],
        ["2009", " 2010", "2016*", ""],
        ["31 Dec 2009", "1 Jan 2010", "5 May 2016", None],
        pd.to_datetime(["2009-12-31", "2010-01-01", "2016-05-05", None]),
    ],
)
def test_years_and_dates_in_any_spelling_give_the_same_periods(values):
    found = periods(values, years=5)
    assert found[:3].tolist() == ["2005-2009", "2010-2014", "2015-2019"] and pd.isna(found[3])
    assert found.cat.ordered and periods(values)[:3].tolist() == ["2009", "2010", "2016"]
    assert periods(values, starts=[2000, 2010])[:3].tolist() == ["2009", "2010-2016", "2010-2016"]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["2009", "soon"], {}, "soon"),
        ([2009], {"years": 0}, "years must"),
        ([2009], {"years": 2, "starts": [2010]}, "either"),
        ([2009], {"starts": 2010}, "either"),
        ([None, None], {}, "empty|cannot be read"),
    ],
)
def test_bad_periods_are_refused(values, options, message):
    with pytest.raises(InputError, match=message):
        periods(values, **options)

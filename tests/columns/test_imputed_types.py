"""ForestImputer keeps each column's type. A column here has two values, which a key gives away."""

import datetime as dt
import io
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import rforest
from rforest import ForestImputer

KEY = np.arange(40) % 2
GAPS = np.arange(40) < 4
DAYS = dt.date(2024, 1, 31), dt.date(1950, 7, 14)
TIMES = dt.datetime(2024, 1, 31, 8, 30, 1), dt.datetime(1950, 7, 14, 23)
ZONED = tuple(time.replace(tzinfo=ZoneInfo("Europe/Paris")) for time in TIMES)
SPANS = dt.timedelta(hours=3), dt.timedelta(days=-2, seconds=5)
CLOCKS = dt.time(8, 30), dt.time(23, 0, 1)
MONEY = Decimal("1.25"), Decimal("-7.50")
WORDS, FLAGS, LONG = ("oak", "a longer word"), (True, False), (2**53 + 1, 2**53)
ARROW = [
    ((3, -7), pa.int8()),
    ((3, 2**63 + 2048), pa.uint64()),
    (LONG, pa.int64()),
    ((0.5, 7.25), pa.float32()),
    (FLAGS, pa.bool_()),
    (WORDS, pa.string()),
    (WORDS, pa.string_view()),
    ((b"a", b"\xff"), pa.binary()),
    (WORDS, pa.dictionary(pa.int8(), pa.string())),
    (WORDS, pa.dictionary(pa.int8(), pa.string(), ordered=True)),
    (DAYS, pa.date32()),
    (DAYS, pa.date64()),
    (TIMES, pa.timestamp("s")),
    (ZONED, pa.timestamp("ns", "Europe/Paris")),
    (SPANS, pa.duration("ms")),
    (CLOCKS, pa.time64("us")),
    (MONEY, pa.decimal128(5, 2)),
    ((Decimal(3), Decimal(9)), pa.decimal128(5, 0)),
]
PANDAS = [
    ((0.5, 7.25), "float32"),
    ((0.5, 7.25), "Float32"),
    ((0.5, 7.25), "Sparse[float]"),
    ((3, -7), "Int8"),
    (LONG, "Int64"),
    (FLAGS, "boolean"),
    (WORDS, "string"),
    (WORDS, "str"),
    (WORDS, "category"),
    (WORDS, pd.CategoricalDtype(["unused", *WORDS], ordered=True)),
    ((10, 20), "category"),
    (tuple(map(pd.Timestamp, ZONED)), "category"),
    ((pd.Interval(0.0, 1.0), pd.Interval(1.0, 2.0)), "category"),
    (TIMES, "datetime64[s]"),
    ((pd.Timestamp(2**60), pd.Timestamp(2**60 + 1)), "datetime64[ns]"),
    (ZONED, "datetime64[us, Europe/Paris]"),
    (SPANS, "timedelta64[ns]"),
    ((pd.Period("2024-01"), pd.Period("1999-12")), "period[M]"),
    *((pair, object) for pair in (FLAGS, WORDS, DAYS, ZONED, SPANS, CLOCKS, MONEY, (3, 9), (1, "one"))),
    *((pair, "str") for pair in (("1.50", "1e3"), ("31/01/2024", "14/07/1950"), ("007", "010"))),
]


def cells(pair, gaps=False):
    return [None if gaps and gap else pair[key] for key, gap in zip(KEY, GAPS, strict=True)]


def fitted(X, **params):
    """By way of a file, which must hold every kind of cell."""
    ForestImputer(4, max_features=None, random_state=0, **params).fit(X).save(file := io.BytesIO())
    return rforest.load(io.BytesIO(file.getvalue()))


def frame(values, dtype=None):
    return pd.DataFrame({"key": KEY, "x": pd.Series(values, dtype=dtype)}).set_axis(KEY + 5)


@pytest.mark.parametrize(("pair", "dtype"), PANDAS, ids=str)
def test_pandas(pair, dtype):
    whole = frame(cells(pair), dtype)
    gappy = frame(cells(pair, gaps=True), whole["x"].dtype)
    imputer = fitted(gappy)
    assert_frame_equal(imputer.transform(gappy), whole, check_exact=True)
    assert_frame_equal(imputer.transform(gappy[:2]), whole[:2], check_exact=True)
    assert gappy["x"].isna().sum() == 4


@pytest.mark.parametrize(("pair", "kind"), ARROW, ids=str)
def test_arrow_and_polars(pair, kind):
    whole, gappy = (pa.table({"key": KEY, "x": pa.array(cells(pair, gaps), kind)}) for gaps in (False, True))
    imputer = fitted(gappy)
    assert imputer.transform(gappy).equals(whole)
    assert imputer.transform(gappy[:2]).to_pylist() == whole[:2].to_pylist()
    assert imputer.transform(gappy.to_batches()[0]).equals(whole.to_batches()[0])
    filled = imputer.transform(gappy.to_pandas(types_mapper=pd.ArrowDtype))
    assert filled["x"].array.__arrow_array__().equals(whole["x"])
    polars.testing.assert_frame_equal(
        fitted(pl.from_arrow(gappy)).transform(pl.from_arrow(gappy)), pl.from_arrow(whole)
    )


@pytest.mark.parametrize("pair", [(0.5, 7.25), (3, 9), FLAGS, WORDS, TIMES, ZONED, SPANS, LONG], ids=str)
def test_a_column_with_no_value_and_no_type_gets_that_of_fit(pair):
    imputer = fitted(frame(cells(pair)))
    rows = [{"key": key, "x": None} for key in (0, 1)]
    assert [(type(x := imputer.transform(row)["x"]), x) for row in rows] == [(type(x), x) for x in pair]
    assert imputer.transform(pd.Series(rows[0], dtype=object))["x"] == pair[0]
    for X in pd.DataFrame(rows), pd.DataFrame(rows, dtype=float), pd.DataFrame(rows).astype({"x": "string"}):
        assert imputer.transform(X)["x"].tolist() == list(pair)
    for X in pl.DataFrame(rows), pl.DataFrame(rows).cast({"x": pl.String}):
        assert imputer.transform(X)["x"].to_list() == list(pair)
    assert imputer.transform(pa.Table.from_pylist(rows))["x"].to_pylist() == list(pair)
    assert rows[0]["x"] is None


@pytest.mark.parametrize(
    ("pair", "first", "dtype", "expected"),
    [
        (WORDS, "oak", "category", ["oak", "a longer word"]),
        (("010", "020"), 10, "Int64", [10, 20]),
        (("1", "3+"), 1, "Int64", ["1", "3+"]),
        ((3, 900), 3, "Int8", [3, 900]),
        ((0.25, 7.25), 3, "Int64", [3, 7]),
        ((3, 9), "3", "string", ["3", "9"]),
        (TIMES, "2024-01-01", "string", ["2024-01-01", "1950-07-14T23:00:00"]),
        (("31/01/2024", "14/07/1950"), TIMES[0], "datetime64[us]", [TIMES[0], dt.datetime(1950, 7, 14)]),
    ],
    ids=str,
)
def test_a_column_of_another_type_than_at_fit(pair, first, dtype, expected):
    imputer, X = (
        fitted(frame(cells(pair))),
        pd.DataFrame({"key": [0, 1], "x": pd.Series([first, None], dtype=dtype)}),
    )
    assert imputer.transform(X)["x"].tolist() == [first, expected[1]]
    assert imputer.transform(pl.from_pandas(X))["x"].to_list() == expected
    assert imputer.transform(pa.table(X))["x"].to_pylist() == expected


def test_an_enum_gains_a_label_that_it_lacks():
    X = pl.DataFrame({"key": [0, 1], "x": pl.Series(["oak", None], dtype=pl.Enum(["oak"]))})
    filled = fitted(frame(cells(WORDS))).transform(X)["x"]
    assert filled.dtype == pl.Enum(WORDS) and filled.to_list() == list(WORDS)


def test_merged_labels_keep_their_spellings_and_a_gap_gets_the_commonest():
    words = cells((" oak", "elm"), gaps=True)
    words[4] = "oak"
    assert fitted(frame(words)).transform(frame(words))["x"].tolist() == [
        " oak",
        "elm",
        " oak",
        "elm",
        *words[4:],
    ]


def test_whole_numbers_and_whole_days_stay_whole():
    counts = np.random.default_rng(0).integers(0, 50, 40)
    X = pd.DataFrame({"key": KEY, "count": counts, "day": pd.to_datetime(counts, unit="D")})
    X.loc[GAPS, ["count", "day"]] = None
    filled = fitted(X).transform(X)
    assert (filled["count"] % 1 == 0).all() and filled["day"].equals(filled["day"].dt.normalize())
    array = X[["key", "count"]].to_numpy(float)
    assert (fitted(array).transform(array) % 1).any()


def test_arrays():
    numbers = np.c_[KEY, 5 * KEY + 2]
    hidden = np.c_[np.zeros(40, bool), GAPS]
    words = np.array([KEY, cells(WORDS)], object).T
    for whole, gappy, marks in [
        (numbers.astype(np.float32), np.where(hidden, np.nan, numbers).astype(np.float32), [1]),
        (numbers, np.ma.array(numbers * ~hidden, mask=hidden), None),
        (words, np.where(hidden, None, words), [1]),
        ((numbers * 1.0).view("f8,f8")[:, 0], np.where(hidden, np.nan, numbers).view("f8,f8")[:, 0], None),
    ]:
        before = gappy.tolist()
        filled = fitted(gappy, categorical_features=marks).transform(gappy)
        assert type(filled) is type(gappy) and filled.dtype == whole.dtype
        assert filled.tolist() == whole.tolist() and str(gappy.tolist()) == str(before)

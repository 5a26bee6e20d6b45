"""What the trees see of arrays, frames and dicts."""

import datetime as dt
import io
import json
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

from rforest._data.rows import take_rows
from rforest._data.table import Schema, fit_input
from rforest._format.format1 import upgrade_schema

NAN = np.nan
LIBRARIES = {
    "pandas": lambda table: table.to_pandas(),
    "pandas-arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-nullable": lambda table: table.to_pandas().convert_dtypes().astype({"bool": "boolean"}),
    "pandas-objects": lambda table: pd.DataFrame(table.to_pydict(), dtype=object),
    "polars": pl.from_arrow,
    "pyarrow": lambda table: table,
    "pyarrow-chunks": lambda table: pa.concat_tables([table[:1], table[1:]]),
    "pyarrow-batch": lambda table: table.to_batches()[0],
    "dicts": lambda table: table.to_pylist(),
}
DAY = dt.datetime(2024, 3, 1)
SECONDS = 1_709_251_200
# Each column, and the numbers that it must become. The odd codes of labels are left for unseen ones.
COLUMNS = {
    "float": (pa.array([1.5, None, -2.0]), [1.5, NAN, -2]),
    "int": (pa.array([7, None, 2**40 + 1]), [7, NAN, 2**40 + 1]),
    "small": (pa.array([7, 0, -1], pa.int8()), [7, 0, -1]),
    "bool": (pa.array([True, None, False]), [1, NAN, 0]),
    "decimal": (pa.array([Decimal("1.25"), None, Decimal("3.00")]), [1.25, NAN, 3]),
    "text": (pa.array(["oak", None, "ash"]), [2, NAN, 0]),
    "odd text": (pa.array(["nan", None, ""]), [2, NAN, 0]),
    "category": (pa.array(["oak", None, "ash"]).dictionary_encode(), [2, NAN, 0]),
    "date": (pa.array([DAY.date(), None, dt.date(1969, 12, 31)]), [SECONDS, NAN, -86400]),
    "instant": (pa.array([DAY, None, DAY + dt.timedelta(seconds=0.5)]), [SECONDS, NAN, SECONDS + 0.5]),
    "zoned": (pa.array([SECONDS, None, 0], pa.timestamp("s", "Asia/Seoul")), [SECONDS, NAN, 0]),
    "duration": (pa.array([dt.timedelta(days=1), None, dt.timedelta(seconds=-1.5)]), [86400, NAN, -1.5]),
    "clock": (pa.array([dt.time(1, 30), None, dt.time(0)]), [5400, NAN, 0]),
    "nothing": (pa.array([None] * 3), [NAN] * 3),
}
TABLE = pa.table({name: values for name, (values, _) in COLUMNS.items()})
EXPECTED = np.array([numbers for _, numbers in COLUMNS.values()]).T


def schema_of(**columns):
    return fit_input(pd.DataFrame(columns))[1]


def encoded(schema, **columns):
    return schema.encode(pd.DataFrame(columns))[:, 0]


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_kind_of_column_reads_the_same_in_every_library(library):
    matrix, schema = fit_input(LIBRARIES[library](TABLE))
    assert_array_equal(matrix, EXPECTED)
    assert schema == fit_input(TABLE)[1]
    assert schema.categorical == [5, 6, 7]
    for convert in LIBRARIES.values():
        assert_array_equal(schema.encode(convert(TABLE)), EXPECTED)
        for row in range(3):
            assert_array_equal(schema.encode(convert(TABLE[row : row + 1])), EXPECTED[[row]])
    many = pa.concat_tables([TABLE] * 400).combine_chunks()
    assert_array_equal(schema.encode(LIBRARIES[library](many)), np.tile(EXPECTED, (400, 1)))


def test_one_row_as_dict_series_or_object_array():
    frame = TABLE.to_pandas()
    schema = fit_input(frame)[1]
    for row in range(3):
        series = frame.iloc[row]
        for X in series, series[::-1], series.to_dict(), {**series, "extra": []}, frame.to_numpy()[[row]]:
            assert_array_equal(schema.encode(X), EXPECTED[[row]])
    assert_array_equal(schema.encode(TABLE.to_pylist() * 20), np.tile(EXPECTED, (20, 1)))
    with pytest.raises(ValueError, match="Row 60 of X lacks the column 'float'"):
        schema.encode([*TABLE.to_pylist() * 20, {}])


def test_schema_survives_json():
    frame = TABLE.to_pandas().assign(id=2**60 + np.arange(3))
    frame.columns = [("a", 1), 2024, 0.5, None, pd.Timestamp(DAY), *frame.columns[5:]]
    matrix, schema = fit_input(frame)
    restored = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    assert restored == schema
    assert_array_equal(restored.encode(frame.iloc[:, ::-1]), matrix)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.uint8, np.int32, np.int64])
def test_supported_arrays_and_uniform_frames_are_not_copied(dtype):
    for X in np.ones((4, 3), dtype), np.ones((4, 3), dtype, order="F"):
        for given in X, pd.DataFrame(X, copy=False):
            matrix, schema = fit_input(given)
            assert np.shares_memory(matrix, X) and np.shares_memory(schema.encode(given), X)


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint16, np.uint32, np.uint64, np.float16, ">f8", object, str]
)
def test_other_arrays_keep_their_values(dtype):
    matrix, schema = fit_input(np.array([[0, 1], [1, 1]]).astype(dtype))
    assert_array_equal(matrix, [[0, 1], [1, 1]])
    assert matrix.dtype.isnative and schema.is_plain


def test_masked_and_structured_arrays():
    assert_array_equal(fit_input(np.ma.masked_equal([[1, -9], [2, 3]], -9))[0], [[1, NAN], [2, 3]])
    matrix, schema = fit_input(np.array([(1.5, "b"), (2, "a")], [("x", float), ("s", "U1")]))
    assert_array_equal(matrix, [[1.5, 2], [2, 0]])
    assert schema.names == ["x", "s"]


def test_float32_only_where_exact():
    rows = np.arange(2000)
    assert fit_input(pd.DataFrame({"a": rows, "b": rows / 2}))[0].dtype == np.float32
    for column in np.append(rows[1:], 2**24 + 1), np.append(rows[1:], 0.1), np.append(rows[1:], 1e300):
        assert_array_equal(fit_input(pd.DataFrame({"a": column, "b": rows > 5}))[0][:, 0], column)


def test_sparse_duplicates_are_summed_in_a_copy():
    X = sp.csr_array(([1.0, 2.0, 4.0], [1, 1, 0], [0, 2, 3]), shape=(2, 2))
    matrix, schema = fit_input(X)
    assert_array_equal(sp.csc_array(matrix[:3]).toarray(), [[0, 3], [4, 0]])
    assert_array_equal(schema.encode(X).data, [3, 4])
    assert_array_equal(X.data, [1, 2, 4])
    assert_array_equal(schema.encode(X.todok()).data, [3, 4])
    frame = pd.DataFrame([[0, 3], [4, 0]]).astype(pd.SparseDtype(float, 0))
    assert_array_equal(fit_input(frame)[0].data, [4, 3])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.arange(3.0), ValueError, "Reshape your data"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "2D"),
        (np.ones((0, 2)), ValueError, r"0 sample\(s\)"),
        (pd.DataFrame(index=[0]), ValueError, r"0 feature\(s\)"),
        ([[1, 2], [3]], ValueError, "same length"),
        ([[1j]], ValueError, "Complex data not supported"),
        (pd.DataFrame({"z": [1j]}), ValueError, "'z'.*Complex data not supported"),
        ([[1, "oak"]], ValueError, "Column 1 holds text, such as 'oak'.*categorical_features"),
        (pd.DataFrame({"tags": [["a"], ["b"]]}), TypeError, "'tags' holds a list"),
        (pl.DataFrame({"tags": [["a"], ["b"]]}), ValueError, "'tags' has the nested type"),
        (pd.DataFrame({"when": [DAY, "soon"]}), ValueError, "'when' mixes.*'soon'"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, "duplicate columns named 'a'"),
        (pa.table([[1], [2]], names=["a", "a"]), ValueError, "duplicate columns named 'a'"),
        (pl.LazyFrame({"a": [1]}), TypeError, "Collect it first"),
        (np.broadcast_to(np.int8(0), (2**29 + 1, 1)), ValueError, "536,870,913 rows"),
        (sp.csr_array((1, 2**40)), ValueError, "columns, and the limit"),
    ],
)
def test_bad_training_data(X, error, message):
    with pytest.raises(error, match=message):
        fit_input(X)


def test_columns_match_by_name():
    schema = fit_input(pd.DataFrame({"a": [1.0], 2024: [2.0]}))[1]
    given = pd.DataFrame([[2.0, "x", "y", 1.0]], columns=[2024, "extra", "extra", "a"])
    for X in given, pl.DataFrame({"2024": [2.0], "a": [1.0]}), {"2024": 2, "a": 1}, [[1, 2]]:
        assert_array_equal(schema.encode(X), [[1, 2]])
    with pytest.raises(ValueError, match=r"missing columns.*'a'\. It has 'A ', spelled differently"):
        schema.encode(given.rename(columns={"a": "A "}))
    with pytest.raises(ValueError, match="duplicate columns named 'a'"):
        schema.encode(given.rename(columns={"extra": "a"}))
    with pytest.raises(ValueError, match="X has 3 features, but rforest is expecting 2"):
        schema.encode(np.ones((1, 3)))


@pytest.mark.filterwarnings("ignore::rforest.exceptions.AmbiguousDataWarning")
def test_a_near_miss_matches_only_one_known_label():
    schema = schema_of(c=["Caf\u00e9", "us", "US", "oak"])
    assert schema.columns[0].labels == ("Caf\u00e9", "oak", "US", "us")
    given = [" OAK\u00a0", "cafe\u0301", "us", "US", "Us", "cafe", "fir"]
    assert_array_equal(encoded(schema, c=given), [2, 0, 6, 4, 3, 3, 3])


def test_ordered_categories_keep_their_order():
    sizes = ["small", "medium", "large"]
    frame = pd.DataFrame({"size": pd.Categorical(["large", "small", None], sizes, ordered=True)})
    polars = pl.DataFrame({"size": pl.Series(["large", "small", None], dtype=pl.Enum(sizes))})
    for X in frame, pa.table(frame), pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype), polars:
        matrix, schema = fit_input(X)
        assert_array_equal(matrix[:, 0], [2, 0, NAN])
        assert schema.categorical == []
        assert_array_equal(encoded(schema, size=pd.Categorical(sizes)), [0, 1, 2])


def test_categories_that_are_not_text():
    schema = schema_of(c=pd.Categorical([30, 10, 200]))
    for given in [200.0, 10.0, NAN], pd.array([200, 10, None]), ["200", "010.0", " "]:
        assert_array_equal(encoded(schema, c=given), [4, 0, NAN])
    assert_array_equal(encoded(schema, c=[200, 5]), [4, 3])
    assert fit_input(pa.table({"c": pa.array([30, 10, 200]).dictionary_encode()}))[1] == schema
    bins = pd.cut([15, 5, NAN], [0, 10, 20])
    assert_array_equal(encoded(schema_of(c=bins), c=bins.astype(object)), [1, 0, NAN])
    days = pd.date_range(DAY, periods=2, tz="UTC")
    assert_array_equal(encoded(schema_of(c=pd.Categorical(days)), c=days.tz_convert("Asia/Seoul")), [0, 2])
    assert_array_equal(encoded(schema_of(c=[7, "7", "a", "b"]), c=[7, 8]), [0, 1])


@pytest.mark.parametrize("marks", [[1], [-1], [False, True], np.array([1]), np.array([False, True])])
def test_categorical_features_of_an_array(marks):
    matrix, schema = fit_input(np.array([[0.5, 90], [1.5, -3], [2.5, NAN]]), marks)
    assert_array_equal(matrix, [[0.5, 2], [1.5, 0], [2.5, NAN]])
    assert schema.categorical == [1]
    assert_array_equal(schema.encode(np.array([[4.0, 90], [5, 1]])), [[4, 2], [5, 1]])
    assert_array_equal(fit_input(np.array([[0.5, "b"], [2, "a"]]), marks)[0], [[0.5, 2], [2, 0]])


@pytest.mark.parametrize("marks", ["a", ["b"], [5], [True, False], 0, [0.5]])
def test_bad_categorical_features(marks):
    with pytest.raises(ValueError, match="categorical_features"):
        fit_input(pd.DataFrame({"a": [1]}), marks)


def test_an_instant_is_the_same_in_any_unit_or_zone():
    times = pd.Series(pd.to_datetime(["2024-03-31 00:59:59.123", "1901-01-01 00:00:00.007"], utc=True))
    matrix, schema = fit_input(times.to_frame("t"))
    for unit in "ms", "us", "ns":
        for zone in "UTC", "Europe/London", "Asia/Kolkata":
            moved = times.dt.as_unit(unit).dt.tz_convert(zone)
            assert_array_equal(encoded(schema, t=moved), matrix[:, 0])
            assert_array_equal(schema.encode([{"t": time} for time in moved]), matrix)


@pytest.mark.parametrize(
    "values",
    [
        np.array([-(2**63) + 1, 5, 2**62, 2**62 + 1, 2**63 - 1]),
        np.array([0, 2**63, 2**63 + 1, 2**64 - 2, 2**64 - 1], np.uint64),
        np.array([0, 10**18, 10**18 + 1, 10**18 + 2, 2 * 10**18], "M8[ns]"),
        np.array([0, 2**70, 2**70 + 1, 2**70 + 2, 2**80], object),
    ],
)
def test_long_ids_and_nanoseconds_stay_distinct(values):
    for X in values[:, None], pd.DataFrame({"id": values}):
        matrix, schema = fit_input(X)
        assert_array_equal(matrix[:, 0], range(5))
        assert_array_equal(schema.encode(X[::-1]), matrix[::-1])
        assert_array_equal(schema.encode(X[2:3]), [[2]])
    assert_array_equal(schema.encode([{"id": value} for value in [*values, None]])[:, 0], [*range(5), NAN])


@pytest.mark.parametrize(
    ("fitted", "given", "shown"),
    [
        ([1.5, 2], ["1,5", None], "'1,5'"),
        (["a", "b"], [NAN, 3], "3"),
        (pd.Categorical([1, 2]), ["one", "2"], "'one'"),
        ([True, False], ["True", "no"], "'True'"),
        ([DAY, DAY], ["01/03/2024"] * 2, "'01/03/2024'"),
        ([DAY, DAY], [SECONDS] * 2, str(SECONDS)),
        ([DAY, DAY], [pd.Timestamp(DAY, tz="UTC")] * 2, "with a time zone"),
        (["spring"] * 2, [DAY, DAY], "2024-03-01"),
        (["2024-03-01"] * 2, [SECONDS] * 2, str(SECONDS)),
    ],
)
def test_a_column_that_changed_type_is_an_error(fitted, given, shown):
    schema = schema_of(c=fitted)
    for X in pd.DataFrame({"c": given}), [{"c": value} for value in given]:
        with pytest.raises(ValueError, match=f"Column 'c' held .* at fit.*{shown}"):
            schema.encode(X)
    for nothing in None, NAN, pd.NA, pd.NaT, np.datetime64("NaT"):
        assert_array_equal(encoded(schema, c=[nothing]), [NAN])
        assert_array_equal(schema.encode({"c": nothing}), [[NAN]])


def test_the_error_shows_the_cell_that_made_a_column_text():
    with pytest.raises(ValueError, match=r"such as '\?'"):
        encoded(schema_of(c=[1.5, 2]), c=["1.5", "?", "2"])


def test_a_column_that_was_empty_at_fit_takes_anything():
    assert_array_equal(encoded(schema_of(a=[NAN, NAN], b=[1.0, 2.0]), a=["text"], b=[1.0]), [NAN])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "?"], r"'\?'.*na_values"),
        (["1.5", " ", "-"], "na_values"),
        (["1.5", "#DIV/0!"], "'#DIV/0!'.*na_values"),
        ([*map(str, range(30)), "not asked"], "'not asked'.*na_values"),
        (["3", "1,5", "2,25"], "'1,5'.*decimal=','"),
        (["1,234.50", "12"], "'1,234.50'.*thousands"),
        (["1.5", "2.5-"], "'2.5-'.*to_numeric"),
        (["$5", "$7.20"], r"'\$5'.*to_numeric"),
        (["5%", "\u22127%"], "'5%'.*to_numeric"),
    ],
)
@pytest.mark.filterwarnings("ignore::rforest.exceptions.AmbiguousDataWarning")
def test_numbers_read_as_text_are_refused(cells, message):
    frame = pd.read_csv(io.StringIO("price;n\n" + "".join(f"{cell};1\n" for cell in cells)), sep=";")
    with pytest.raises(ValueError, match=f"Column 'price' looks like numbers.*{message}"):
        fit_input(frame)
    assert fit_input(frame, ["price"])[1].categorical == [0]
    assert fit_input(frame.astype({"price": "category"}))[1].categorical == [0]


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "2", "3+"],
        ["02134", "10001"],
        [*"23456789JQKA"],
        ["?", "Private"],
        ["1.2.10", "3.11.12"],
    ],
)
def test_labels_with_digits_are_categories(labels):
    assert set(schema_of(c=labels).columns[0].labels) == set(labels)


def test_values_are_shown_in_the_users_terms():
    columns = dict(zip(COLUMNS, fit_input(TABLE)[1].columns, strict=True))
    assert columns["text"].show(2) == "oak"
    assert columns["date"].show(SECONDS) == "2024-03-01"
    assert columns["zoned"].show(SECONDS + 60.5) == "2024-03-01 00:01:00.5 UTC"
    assert columns["duration"].show(-90000) == "-1 days 1:00:00"


def test_arrays_do_not_import_the_frame_libraries():
    code = (
        "import sys; from rforest._data.table import fit_input; fit_input([[1, None]])[1].encode([[1, 2]]);"
        "print({'narwhals', 'pandas', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize("n_rows", [2, 50])
def test_listed_series_and_named_tuples_are_matched_by_name(n_rows):
    frame = pd.DataFrame({"a": np.arange(n_rows) * 1.0, "b": -1.0})
    schema, swapped = fit_input(frame)[1], frame[["b", "a"]]
    for rows in [row for _, row in swapped.iterrows()], list(swapped.itertuples()):
        assert_array_equal(schema.encode(rows), frame)


def test_key_that_the_first_dict_lacks_is_not_dropped():
    with pytest.raises(ValueError, match="Row 0 of X lacks the column 'b'"):
        fit_input([{"a": 1}, {"a": 1, "b": 2}])


def test_listed_masked_rows_keep_their_masks():
    rows = list(np.ma.array([[1.0, 2.0], [3.0, 4.0]], mask=[[0, 0], [1, 0]]))
    assert_array_equal(fit_input(rows)[0], [[1, 2], [NAN, 4]])


def test_long_ids_beside_floats_stay_distinct():
    rows = [[2**60 + step, 0.5] for step in range(3)]
    sparse = pd.DataFrame(rows).astype({0: pd.SparseDtype(int, 0), 1: pd.SparseDtype(float, 0)})
    for X in rows, sparse:
        matrix, schema = fit_input(X)
        assert_array_equal(matrix, [[0, 0.5], [1, 0.5], [2, 0.5]])
        assert_array_equal(schema.encode(X), matrix)


def test_sparse_ids_are_refused_only_if_they_would_merge():
    ids = 2**60 + np.arange(2)
    assert_array_equal(fit_input(sp.csr_array(ids[None, :]))[0].data, [2.0**60] * 2)
    with pytest.raises(ValueError, match=f"Column 0 .* {ids[0]} and {ids[1]}"):
        fit_input(sp.csr_array(ids[:, None]))


def test_what_is_no_table_is_named():
    with pytest.raises(ValueError, match="got dict"):
        fit_input({"a": [1, 2]})


@pytest.mark.parametrize(
    ("text", "zone", "seconds"),
    [
        ("2024-03-01", None, 0),
        (" 2024/3/1 8:30", None, 30600),
        ("20240301T000001", None, 1),
        ("2024-03-01T00:00:00.25Z", "UTC", 0.25),
        ("2024-03-01 00:00:00-01:30", "UTC", 5400),
    ],
)
def test_dates_left_as_text_are_dates(text, zone, seconds):
    for library in pd.DataFrame, pl.DataFrame, pa.table:
        matrix, schema = fit_input(library({"day": [text, None]}))
        assert_array_equal(matrix, [[SECONDS + seconds], [NAN]])
    schema = Schema.from_json(json.loads(json.dumps(schema.to_json())))
    assert schema.encode({"day": text.replace("2024", "2025")}) == SECONDS + seconds + 365 * 86400
    assert_array_equal(schema.encode(pd.DataFrame({"day": [pd.Timestamp(DAY, tz=zone)] * 2})), SECONDS)
    with pytest.raises(ValueError, match=r"'day'.*'01/03/2024'"):
        schema.encode({"day": "01/03/2024"})


@pytest.mark.parametrize("cell", ["01/02/2024", "1.2.2024", "1/2/24", "01-Feb-24", "2024-02-30", "?"])
def test_dates_that_cannot_be_parsed_are_refused_unless_marked(cell):
    frame = pd.DataFrame({"day": ["2024-03-01", cell]})
    with pytest.raises(ValueError, match=r"'day' (looks like|holds) dates") as caught:
        fit_input(frame)
    assert repr(cell) in str(caught.value)
    assert fit_input(frame, ["day"])[1].categorical == [0]


def test_from_dtype_marks_nothing_more():
    assert fit_input(TABLE, "from_dtype")[1] == fit_input(TABLE)[1]


def test_arrow_string_views():
    sides = ["left", "right", None] * 400
    kinds = {"text": pl.String, "category": pl.Categorical, "enum": pl.Enum(["right", "left"])}
    frame = pl.DataFrame({name: pl.Series(sides, dtype=kind) for name, kind in kinds.items()})
    table, rows = pa.table(frame), np.arange(1100)[::-1]
    assert table["text"].type == pa.string_view()
    for X in table, table.to_batches()[0], table.to_pandas(types_mapper=pd.ArrowDtype):
        assert_array_equal(fit_input(take_rows(X, rows))[0], fit_input(frame)[0][rows])
    assert take_rows(table["text"], np.array([1, 0])).to_pylist() == ["right", "left"]


@pytest.mark.parametrize("name", ["*", "^a.*$"])
@pytest.mark.parametrize("values", [[0.5, 1.5, None], [7, None, 9], ["x", None, "y"]])
def test_polars_names_are_not_patterns(name, values):
    frame = pl.DataFrame({name: values * 400, "ab": [1.0, 2.0, 3.0] * 400})
    matrix, schema = fit_input(frame)
    assert frame.columns == schema.names == [name, "ab"]
    assert_array_equal(matrix, fit_input(frame.to_pandas())[0])
    assert_array_equal(schema.encode(frame[:, ::-1]), matrix)


@pytest.mark.parametrize("fill", [pd.NA, NAN])
@pytest.mark.parametrize("dtype", [float, int, object])
def test_sparse_columns_filled_with_a_gap(dtype, fill):
    values = pd.arrays.SparseArray([3, NAN, 0], dtype=pd.SparseDtype(float, NAN))
    frame = pd.DataFrame({"c": values.astype(pd.SparseDtype(dtype, fill))})
    matrix, schema = fit_input(frame)
    assert_array_equal(matrix[:, 0], [3, NAN, 0])
    assert_array_equal(schema.encode(frame), matrix)


def test_gaps_are_noted_in_any_container():
    X = np.array([[1, NAN, 0, NAN], [2, 3, 0, 0]])
    for given in X, sp.csr_array(X), pd.DataFrame(X).astype({0: int}):
        assert fit_input(given)[1].gaps == {1, 3}


def test_a_schema_of_format_1_reads_as_it_did():
    columns = [
        {
            "feature": 0,
            "kind": "category",
            "holds": ["text"],
            "labels": ["", "07", "oak", "oak "],
            "edges": [],
        },
        {"feature": 1, "kind": "instant", "holds": ["instant", "text"], "labels": [], "edges": []},
    ]
    schema = Schema.from_json(upgrade_schema({"n_features": 2, "names": ["c", "day"], "columns": columns}))
    for loaded in schema, Schema.from_json(json.loads(json.dumps(schema.to_json()))):
        labels = ["", " ", "07", "7", "oak", "oak ", " oak", "fir"]
        assert_array_equal(encoded(loaded, c=labels, day=None), [0, 0, 1, NAN, 2, 3, NAN, NAN])
        assert loaded.encode({"c": None, "day": "2024/3/1 0:01"})[0, 1] == SECONDS + 60
        with pytest.raises(ValueError, match="'c' held text"):
            loaded.encode({"c": 7, "day": None})

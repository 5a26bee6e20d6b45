"""Labels, numbers and dates as real tables hold them: read rightly, or pointed out."""

import datetime as dt
import enum
import io
import json
import uuid
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn.model_selection
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import rforest
from rforest import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor
from rforest._data.table import fit_input
from rforest.exceptions import AmbiguousDataWarning
from rforest.inspection import oob_permutation_importance
from rforest.model_selection import KFold, cross_val_score, cross_validate

pytestmark = pytest.mark.filterwarnings("error::rforest.exceptions.AmbiguousDataWarning")

NAN = np.nan
HOLDERS = {
    "objects": lambda cells: pd.DataFrame({"c": pd.Series(cells, dtype=object)}),
    "strings": lambda cells: pd.DataFrame({"c": pd.Series(cells, dtype="string")}),
    "polars": lambda cells: pl.DataFrame({"c": list(cells)}),
    "pyarrow": lambda cells: pa.table({"c": list(cells)}),
    "dicts": lambda cells: [{"c": cell} for cell in cells],
}
frame = HOLDERS["objects"]
AMOUNTS = np.random.default_rng(0).integers(80_000, size=300).tolist()
TIMES = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.array(AMOUNTS) * 541, "s")


def read(cells, **options):
    """The numbers that a column becomes, beside one that varies, and what is learned of it."""
    matrix, schema = fit_input(frame(cells).assign(x=range(len(cells))), **options)
    return matrix[:, 0], schema.columns[0]


def through_csv(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


@pytest.mark.parametrize(("different", "gap"), [(10**9, None), (2000, None), (300, None), (10**9, "")])
def test_a_rare_label_is_not_missing(different, gap):
    rng = np.random.default_rng(1)
    y = rng.random(1200) < 0.5
    refunds = [
        f"R{code}" if filled else gap
        for code, filled in zip(rng.integers(different, size=1200), y, strict=True)
    ]
    X = frame(refunds).assign(noise=rng.random(1200))
    model = RandomForestClassifier(50, random_state=0).fit(X[:900], y[:900])
    assert model.score(X[900:], y[900:]) == 1


@pytest.mark.parametrize("common", ["ash", "elm", "yew"])
@pytest.mark.parametrize("woods", [["ash", "yew"], ["ash", "elm", "yew"]])
@pytest.mark.parametrize("ordered", [False, True])
def test_an_unseen_label_goes_with_the_typical_row(common, woods, ordered):
    cells = [common] * 60 + [*woods, None] * 3
    X = pd.DataFrame({"c": pd.Categorical(cells, ordered=ordered)})
    y = [{common: 0, None: 500}.get(cell, 100) for cell in cells]
    model = DecisionTreeRegressor().fit(X, y)
    assert [model.predict({"c": cell})[0] for cell in ("acacia", "zebrawood", None, " ")] == [0, 0, 500, 500]


def test_codes_do_not_depend_on_how_often_labels_occur():
    """So trees of two forests can be joined."""
    labels = [f"shop{number}" for number in range(150)]
    first, second = (read(labels * 2 + [common] * 900) for common in ("shop1", "shop99"))
    assert_array_equal(first[0][:150], second[0][:150])
    assert first[1] == second[1] and first[1].other != second[1].other
    assert not {first[1].other, second[1].other} & set(first[0])


def test_ids_are_not_stored():
    cells = [f"row{number}" for number in range(100)] + ["guest", "guest", None]
    values, column = read(cells)
    assert column.labels == ("guest",)
    assert_array_equal(values, [column.other] * 100 + [0, 0, NAN])
    assert len(read(cells, sample_weight=np.full(103, 2))[1].labels) == 101
    assert read(cells, sample_weight=np.full(103, 2.5))[1].labels == ("guest",)
    assert read(["a", "b", "b"], sample_weight=[0, 1, 1])[1].labels == ("b",)


def test_out_of_bag_inspection_knows_training_data_with_ids():
    X = frame([f"row{number}" for number in range(60)] + ["ROW1"] * 2).assign(x=range(62))
    model = RandomForestRegressor(10, random_state=0).fit(X, 2 * X["x"])
    assert oob_permutation_importance(model, X, 2 * X["x"]).importances_mean.argmax() == 1


def test_ids_are_used_if_nothing_else_varies():
    X, y = frame([f"county{number:03}" for number in range(200)]).assign(year=2020), np.arange(200.0)
    for weights in None, np.full(200, 1000), np.full(200, 0.5):
        assert_allclose(DecisionTreeRegressor().fit(X, y, sample_weight=weights).predict(X), y)
    assert RandomForestRegressor(40, oob_score=True, random_state=0).fit(X, y).oob_score_ < 0.1


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_spaces_and_unicode_form_never_matter(holder):
    matrix, schema = fit_input(holder(["Caf\u00e9", " Cafe\u0301", "tea\u00a0", "\uff54ea", "tea"]))
    assert schema.columns[0].labels == ("Caf\u00e9", "tea")
    assert_array_equal(matrix[:, 0], [0, 0, 2, 2, 2])
    assert_array_equal(schema.encode(holder(["Cafe\u0301\t", " tea"]))[:, 0], [0, 2])


def test_labels_of_odd_types():
    wood = enum.Enum("Wood", {"A": "ash", "B": "oak"}, type=str)
    cells, y = [wood.A, wood.B, np.str_("yew"), "x\ud800", "x\ud801"], [1, 2, 3, 4, 5]
    for X in frame(cells), HOLDERS["dicts"](cells):
        DecisionTreeRegressor().fit(X, y).save(file := io.BytesIO())
        model = rforest.load(io.BytesIO(file.getvalue()))
        assert_array_equal(model.predict(X), y)
        assert model.predict({"c": "oak"}) == model.predict({"c": wood.B}) == 2


def test_a_number_matches_the_only_label_with_its_value():
    _, column = read(["0310", "07", "7", "none"])
    assert [column.encode_value(value) for value in (310, 310.0, "310", " 310.0", "00310")] == [0] * 5
    assert [column.encode_value(value) for value in ("07", 7, "007")] == [2, 4, column.other]


def test_intervals_match_their_text():
    for values in np.arange(40.0), TIMES:
        X = pd.DataFrame({"c": pd.cut(values, [-1, 7.5, 20, 40] if len(values) == 40 else 3)})
        for fitted, given in (X, through_csv(X)), (through_csv(X), X):
            matrix, schema = fit_input(fitted)
            assert_array_equal(schema.encode(given), matrix)


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_text_of_plain_numbers_is_numbers(holder):
    cells, numbers = (
        ["12", " -0.5", "1e3", "", " ", "nan", "inf", None],
        [12, -0.5, 1000, NAN, NAN, NAN, np.inf, NAN],
    )
    matrix, schema = fit_input(holder(cells))
    assert_array_equal(matrix[:, 0], numbers)
    for fitted in schema, fit_input(holder([1.5, 2.5]))[1]:
        assert_array_equal(fitted.encode(holder(cells * 5))[:, 0], numbers * 5)
    assert_array_equal(fit_input(np.array(cells[:-1])[:, None])[0][:, 0], numbers[:-1])


def test_blanks_beside_real_values_and_long_numbers_as_text():
    assert_array_equal(read([1, "", 2.5])[0], [1, NAN, 2.5])
    assert_array_equal(read([dt.date(1970, 1, 2), " ", "1970-01-03"])[0], [86400, NAN, 172800])
    assert_array_equal(read([dt.timedelta(1), ""])[0], [86400, NAN])
    assert_array_equal(read([str(2**60 + step) for step in (2, 0, 1)])[0], [2, 0, 1])
    assert_array_equal(read(["\uff11\uff0e\uff15", "\u22122"])[0], [1.5, -2])
    assert read(["1_000", "2_000"])[1].kind == read(["007", "12"])[1].kind == "category"


@pytest.mark.parametrize("word", ["3+", "Unknown", "?"])
def test_a_few_codes_beside_a_word_are_labels(word):
    X = frame(["0", "1", "2", word] * 10)
    model = DecisionTreeRegressor().fit(X, [5, 1, 7, 3] * 10)
    assert_array_equal(model.predict(through_csv(X[:3])), [5, 1, 7])
    lacking = DecisionTreeRegressor().fit(X[X["c"] != word], [5, 1, 7] * 10)
    with pytest.warns(AmbiguousDataWarning, match="'c' held whole numbers as text"):
        assert lacking.predict({"c": word}) == 1


def test_many_numbers_beside_a_word():
    with pytest.raises(ValueError, match=r"'c' looks like numbers.*'refused'"):
        read([*map(str, AMOUNTS), *["refused"] * 200])
    with pytest.warns(AmbiguousDataWarning, match="'c' is read as labels.*'refused'"):
        read([*map(str, range(18, 80)), "refused"] * 3)


@pytest.mark.parametrize(
    "spelling",
    [
        *["%d %b %Y", "%d%b%Y", "%B %d, %Y", "%Y/%b/%d", "%Y. %m. %d.", "%d-%b-%y", "%b %d, %y", "%b %Y"],
        *["%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%H:%M %d/%m/%Y"],
        *["%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S +0000 %Y", "%Y%m%dT%H%M%S", "%Y-%m"],
    ],
)
def test_dates_with_one_reading(spelling):
    texts = TIMES.strftime(spelling)
    seconds = pd.to_datetime(texts, format=spelling).as_unit("s").asi8
    values, column = read([*texts, ""])
    assert_array_equal(values, [*seconds, NAN])
    assert [column.encode_value(text) for text in texts] == seconds.tolist()
    assert column.encode_value("1970-01-01T00:01:00" + "Z" * ("zoned instant" in column.holds)) == 60


def test_zones_fractions_and_far_years():
    assert_array_equal(read(["Thu Jan 01 1970 01:00:00 GMT+0100", "1969-12-31 23:00:01-01:00"])[0], [0, 1])
    assert_array_equal(read([f"2024-03-01 00:00:00.00000000{digit}" for digit in "312"])[0], [2, 0, 1])
    assert_array_equal(read(["0001-01-01", "9999-12-31"])[0], [-62135596800, 253402214400])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2021", "03/04/2021"], "day first or month first.*'01/02/2021'"),
        (["21/03/04", "21/03/25"], "day first or year first"),
        (["25/01/2021", "01/25/2021"], "different orders.*'01/25/2021' and '25/01/2021'"),
        (["2021-01-01 10:00", "2021-01-01 10:00Z"], "with and without a time zone"),
        (["2021-01-01 10:00 CST"], "time zone is unclear"),
        (["03/25/55"], "century"),
    ],
)
def test_dates_with_two_readings_are_refused(cells, message):
    with pytest.raises(ValueError, match=f"Column 'c' .*{message}"):
        read(cells)


def test_the_order_of_day_and_month_is_kept():
    days = pd.date_range("2021-01-01", periods=365)
    DecisionTreeRegressor().fit(frame(days.strftime("%d/%m/%Y")), days.month).save(file := io.BytesIO())
    model = rforest.load(io.BytesIO(file.getvalue()))
    assert model.predict({"c": "03/09/2021"}) == model.predict({"c": "2021-09-03"}) == 9
    with pytest.raises(ValueError, match=r"'c' held dates written day first.*'09/25/2021'"):
        model.predict({"c": "09/25/2021"})


@pytest.mark.parametrize("times", [TIMES, TIMES.tz_localize("Asia/Seoul"), pd.Categorical(TIMES[:5])])
def test_any_date_column_takes_iso_text(times):
    X = pd.DataFrame({"c": times})
    matrix, schema = fit_input(X)
    assert_array_equal(schema.encode(json.loads(X.to_json(orient="records", date_format="iso"))), matrix)


@pytest.mark.parametrize(
    "labels",
    [
        ["May", "June"],
        ["Mon", "Tue"],
        ["1st", "2nd"],
        ["10-12", "1-5"],
        ["2010-11", "2012-13"],
        ["Mar-21", "May 12"],
    ],
)
def test_words_that_a_date_parser_would_take_are_labels(labels):
    assert set(read(labels)[1].labels) == set(labels)


@pytest.mark.parametrize(
    "cells",
    [
        [f"{amount} kg" for amount in AMOUNTS],
        [f"R$ {amount}" for amount in AMOUNTS],
        [f"USD{amount / 100}" for amount in AMOUNTS],
        [f"{amount:07}" for amount in AMOUNTS],
        TIMES.strftime("%H:%M:%S"),
        list(TIMES.strftime("%Y\u5e74%m\u6708%d\u65e5")) * 3,
        [*map(str, AMOUNTS), *"abcdefgh"],
    ],
)
def test_measures_that_are_taken_for_ids_are_pointed_out(cells):
    with pytest.warns(AmbiguousDataWarning, match="'c' has .* different texts such as .*convert"):
        read(cells)
    assert read(cells, categorical_features=["c"])[1].kind == "category"


@pytest.mark.parametrize(
    "spell",
    [
        *[
            "row{}".format,
            "ORD-2024-{:05}".format,
            "Customer {}".format,
            "{:06}".format,
            "u{}@example.org".format,
        ],
        lambda number: str(uuid.UUID(int=(number + 1) * 7**45 % 2**128)),
        lambda number: f"555-{number:03}-{AMOUNTS[number] % 9999:04}",
        lambda number: (
            f"{'PC ' * (number % 4 == 0)}{'ABCDEFG'[number % 7] * (number % 4 == 0)}{AMOUNTS[number]}"
        ),
    ],
)
def test_honest_ids_pass_in_silence(spell):
    assert read(list(map(spell, range(300))))[1].labels == ()


def test_labels_that_differ_in_case_stay_apart():
    for X in frame(["AA", "Aa"]), frame(["AA", "Aa"]).astype("category"):
        with pytest.warns(AmbiguousDataWarning, match="'c' .* only in case, such as 'AA' and 'Aa'"):
            assert_array_equal(fit_input(X)[0][:, 0], [0, 2])
    assert read(["AA", "Aa"], categorical_features=["c"])[1].labels == ("AA", "Aa")


@pytest.mark.parametrize("holder", HOLDERS.values(), ids=HOLDERS)
def test_a_renamed_label_is_pointed_out(holder):
    schema = fit_input(holder(["free", "team", "pro"] * 100))[1]
    for batch in ["free", "team", "business"] * 10, ["business"] * 3:
        with pytest.warns(AmbiguousDataWarning, match="'c' has labels that fit did not see.*'business'"):
            schema.encode(holder(batch))
    for batch in ["business"], ["new", "newer"], ["free"] * 500 + ["new"] * 4, [None] * 50:
        assert len(schema.encode(holder(batch))) == len(batch)


@pytest.mark.parametrize("skew", [1.1, 1.5, 2.5])
def test_new_labels_from_the_same_source_pass_in_silence(skew):
    rng = np.random.default_rng(0)
    for trained in 30, 300, 3000:
        X = frame([f"w{word}" for word in rng.zipf(skew, trained + 5000)]).assign(
            x=rng.random(trained + 5000)
        )
        schema = fit_input(X[:trained])[1]
        for size in 3, 30, 5000:
            assert len(schema.encode(X[trained : trained + size])) == size


def awkward_table():
    """The first of three unshuffled folds tests the only word, and all the days above 12."""
    days = pd.to_datetime([f"2021-{1 + row % 12}-{25 if row < 5 else 1 + row % 11}" for row in range(90)])
    columns = {
        "code": ["3+"] + [row % 3 for row in range(89)],
        "day": days.strftime("%d/%m/%Y"),
        "pair": [f"pair{row % 45}" for row in range(90)],
        "site": np.repeat(["north", "south", "west"], 30),
    }
    return pd.DataFrame(columns), days.month.to_numpy(float)


class OwnTree(DecisionTreeRegressor):
    """A subclass is fitted fold by fold."""


@pytest.mark.parametrize(
    "model",
    [DecisionTreeRegressor(), OwnTree(), make_pipeline(FunctionTransformer(), DecisionTreeRegressor())],
)
def test_folds_read_columns_as_the_whole_table_does(model):
    X, y = awkward_table()
    for rows in slice(None), slice(None, None, -1):
        results = cross_validate(
            model, X[rows], y[rows], cv=KFold(3), return_estimator=True, error_score="raise"
        )
        for fitted in results["estimator"]:
            code, day, pair, site = getattr(fitted, "steps", [[fitted]])[-1][-1]._fitted.schema.columns
            assert (code.kind, day.order) == ("category", "dmy")
            assert len(pair.labels) >= 30 and len(site.labels) == 2


def test_a_column_that_a_pipeline_changes_is_read_afresh():
    X, y = awkward_table()
    mend = FunctionTransformer(lambda table: table[["code"]].replace("3+", "3").astype(str))
    results = cross_validate(make_pipeline(mend, DecisionTreeRegressor()), X, y, return_estimator=True)
    assert {fitted[-1]._fitted.schema.columns[0].kind for fitted in results["estimator"]} == {"number"}


@pytest.mark.parametrize(("codes", "words"), [(3, 1), (30, 1), (30, 21), (60, 5)])
def test_scikit_learns_folds_accept_what_fit_does(codes, words):
    rng = np.random.default_rng(0)
    X = frame(
        rng.permutation([*map(str, rng.integers(codes, size=200 - words)), *["other"] * words]).tolist()
    )
    warnings.simplefilter("ignore", AmbiguousDataWarning)
    model = DecisionTreeRegressor().fit(X, y := rng.random(200))
    assert np.isfinite(sklearn.model_selection.cross_val_score(model, X, y, error_score="raise")).all()


@pytest.mark.parametrize(
    ("model", "n_jobs"),
    [(DecisionTreeRegressor(), None), (OwnTree(), None), (make_pipeline(DecisionTreeRegressor()), 2)],
)
def test_folds_warn_once(model, n_jobs):
    X = frame([f"{amount} kg" for amount in AMOUNTS]).assign(case=["a", "A"] * 150)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        cross_val_score(model, X, AMOUNTS, n_jobs=n_jobs)
    assert [str(warning.message).split("'")[1] for warning in caught] == ["c", "case"]


def test_a_warm_start_keeps_the_earlier_reading():
    X, y = awkward_table()
    model = RandomForestRegressor(1, bootstrap=False, warm_start=True).fit(X[["day"]], y)
    assert_array_equal(
        model.set_params(n_estimators=2).fit(X[["day"]][5:], y[5:]).predict(X[["day"]][5:]), y[5:]
    )


@pytest.mark.parametrize("late", [[0.0, 1.0], [0, 1], ["no", "yes"], ["2021-01-01", "2022-01-01"]])
def test_a_warm_start_learns_a_column_that_was_empty(late):
    X, y = pd.DataFrame({"late": NAN, "side": ["a", "a", "b", "b"] * 25}), 5 + np.arange(100) % 2
    model = RandomForestClassifier(1, warm_start=True, random_state=0).fit(X, y)
    X["late"] = late * 50
    assert_array_equal(model.set_params(n_estimators=20).fit(X, y).predict(X), y)


def test_trees_of_two_batches_can_be_joined():
    batches = [frame(["ash", "elm", "yew"] * 20 + extra) for extra in (["ash"] * 99, ["yew"] * 99 + [None])]
    first, second = (
        RandomForestRegressor(2, categorical_features="from_dtype", random_state=0).fit(X, X["c"] == "elm")
        for X in batches
    )
    first.estimators_ += second.estimators_
    assert_array_equal(first.predict(batches[0][:3]), [0, 1, 0])

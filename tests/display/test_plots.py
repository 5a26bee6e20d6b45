import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn.tree

import rforest
from rforest.inspection import partial_dependence, shap_values
from rforest.tree import export_graphviz, export_text

PRICE, LONG = r"$\bad{ $", "Living area in square feet, as reported by the county assessor at the last sale"
BANDS = [r"$1\bad{-$9", "$10-$99", "_none"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def table():
    draw = np.random.default_rng(0).integers(300, size=(5, 300))
    frame = pd.DataFrame(
        {
            LONG: draw[0] * 1e-5,
            PRICE: np.array(BANDS)[draw[1] % 3],
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(draw[2], "D"),
            "zone": [f"zone {number % 40}" for number in draw[3]],
            "wait": pd.to_timedelta(draw[4], "min"),
        }
    )
    return frame, draw[0] / 100 + draw[1] % 3 + draw[2] / 100 + draw[3] % 40 / 10


@pytest.fixture(scope="module")
def forest(table):
    return rforest.RandomForestRegressor(3, max_depth=5, random_state=0).fit(*table)


def texts(labels):
    return [label.get_text() for label in labels]


def assert_legible(ax):
    ax.figure.canvas.draw()
    for axis in ax.xaxis, ax.yaxis:
        low, high = sorted(axis.get_view_interval())
        shown = [tick.label1 for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
        extents = [label.get_window_extent() for label in shown if not label.get_rotation()]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))
        assert all(ax.figure.bbox.padded(1).contains(*corner) for box in extents for corner in box.corners())


@pytest.mark.parametrize("scale", [1e-9, 2e-4, 2e-3, 2e5, 1e12])
def test_ticks_of_importances_stay_apart(table, scale):
    model = rforest.DecisionTreeRegressor(max_depth=4).fit(table[0], table[1] * scale)
    assert_legible(shap_values(model, table[0]).plot())


def test_dependence_as_lines(forest, table):
    result = partial_dependence(forest, table[0], "sold", "both", grid_resolution=10)
    assert_legible(ax := result.plot())
    assert len(ax.lines) == 150 + 1
    np.testing.assert_array_equal(ax.lines[-1].get_xdata(), result.grid_values[0])
    np.testing.assert_array_equal(ax.lines[-1].get_ydata(), result.average[0])
    ax = partial_dependence(
        forest, table[0], "wait", custom_values={"wait": pd.to_timedelta([4, 1], "h")}
    ).plot()
    assert (ax.get_xlabel(), ax.lines[0].get_xdata().tolist()) == ("wait (hours)", [1, 4])


def test_dependence_as_bars(forest, table):
    result = partial_dependence(forest, table[0], PRICE)
    assert_legible(ax := result.plot())
    drawn = zip(texts(ax.get_yticklabels()), (bar.get_width() for bar in ax.patches), strict=True)
    assert dict(drawn) == dict(zip(result.grid_values[0], result.average[0], strict=True))
    ax = partial_dependence(forest, table[0], "zone").plot(top=7)
    counts = table[0]["zone"].value_counts()
    assert sorted(counts[texts(ax.get_yticklabels())]) == sorted(counts[:7])
    assert ax.get_title("left") == "zone (7 commonest of 40)"
    ax = partial_dependence(forest, table[0], 0, "individual", custom_values={0: [0.5, None]}).plot()
    assert texts(ax.get_yticklabels()) == ["0.5", "missing"]


def test_dependence_of_classes(table):
    frame = table[0].drop(columns=PRICE)
    model = rforest.DecisionTreeClassifier(max_depth=4).fit(frame, table[0][PRICE])
    assert_legible(ax := partial_dependence(model, frame, LONG).plot())
    assert texts(ax.get_legend().get_texts()) == model.classes_.tolist()
    result = partial_dependence(model, frame, [LONG, "sold"], grid_resolution=6)
    assert_legible(ax := result.plot(output="$10-$99"))
    cells = result.average[model.classes_.tolist().index("$10-$99")].T
    np.testing.assert_array_equal(ax.collections[0].get_array().ravel(), cells.ravel())
    for output, message in (None, "Pick one"), ("other", "output must be one of"), (3, "got 3"):
        with pytest.raises(ValueError, match=message):
            result.plot(output=output)


def test_shap_plots_of_dates_and_labels(forest, table):
    import shap

    explanation = shap_values(forest, table[0]).to_explanation()
    assert_legible(ax := shap.plots.scatter(explanation[:, "sold"], color=explanation[:, "wait"], show=False))
    assert 2023.9 < ax.get_xlim()[0] < ax.get_xlim()[1] < 2025
    assert_legible(shap.plots.scatter(explanation[:, "zone"], show=False))
    ax = shap.plots.scatter(explanation[:, 1], show=False)
    ax.figure.canvas.draw()
    assert {text.replace(r"\$", "$") for text in texts(ax.get_xticklabels())} == set(BANDS)
    plt.figure()
    figure = shap.plots.waterfall(explanation[0], show=False).figure
    figure.canvas.draw()
    named = texts(figure.axes[0].get_yticklabels())
    assert {f"{table[0]['sold'][0]:%Y-%m-%d} = sold", f"{table[0]['zone'][0]} = zone"} <= set(named)


def test_boxes_wrap_names_and_keep_labels_whole(table):
    def lines(column, y):
        source = export_graphviz(rforest.DecisionTreeRegressor(max_depth=1).fit(table[0][[column]], y))
        return source.split('label="')[1].split(r"\nsquared_error")[0].split(r"\n")

    assert " ".join(lines(LONG, table[1])[:-1]) == LONG and max(map(len, lines(LONG, table[1]))) <= 32
    _, *listed = lines("zone", table[1])
    assert len(listed) > 1 and all(line.endswith((",", "more}")) for line in listed)


def test_a_converted_tree_says_or_missing_only_of_gaps():
    def text(values):
        theirs = sklearn.tree.DecisionTreeClassifier().fit(np.c_[values], [0, 0, 0, 0, 1, 1])
        return export_text(rforest.from_sklearn(theirs))

    assert "missing" not in text([1, 2, 3, 4, 5, 6])
    assert ">  4.50 or missing" in text([1, 2, 3, 4, 5, np.nan])

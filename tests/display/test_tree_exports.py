import io
import itertools
import re
import shutil
import subprocess
import warnings
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.datasets import load_breast_cancer, load_iris

import rforest
from rforest import DecisionTreeClassifier, DecisionTreeRegressor
from rforest.tree import export_graphviz, export_text, plot_tree

HOSTILE = ['say "hi"', "<script>a</script>", r"$\bad{ $", "키와 몸무게", "a\\N &amp; b\\", "{x|y}"]
needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz's `dot` on the PATH")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def hostile():
    """A tree that splits on every one of the hostile names, which are its classes too."""
    frame = pd.DataFrame(np.eye(7)[:, :6], columns=HOSTILE)
    return DecisionTreeClassifier(random_state=0).fit(frame, [*HOSTILE, "other"])


def stump(values, y, **options):
    tree = DecisionTreeClassifier(max_depth=1).fit(pd.DataFrame({"c": values}), y)
    return [line.removeprefix("|--- ") for line in export_text(tree, **options).splitlines()[::2]]


@pytest.mark.parametrize(
    "options", [{}, {"max_depth": 1, "show_weights": True}, {"spacing": 5, "decimals": 4, "max_depth": 0}]
)
def test_text_is_scikit_learns(options):
    X, y = load_iris(return_X_y=True)
    for ours in DecisionTreeClassifier(random_state=0), DecisionTreeRegressor(max_depth=3, random_state=0):
        expected = sklearn.tree.export_text(ours.fit(X, y).to_sklearn(), **options)
        assert export_text(ours, **options) == expected


def test_splits_are_shown_in_the_users_terms():
    y, nan = [0, 0, 0, 1, 1], np.nan
    days = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03", "2020-01-05", None])
    sizes = pd.Categorical(list("SSMLL"), categories=list("SML"), ordered=True)
    assert stump([1, 2, 3, 4, nan], y) == ["c <= 3.50", "c >  3.50 or missing"]
    assert stump([1, nan, 3, 4, 5], y) == ["c <= 3.50 or missing", "c >  3.50"]
    assert stump([1, 2, 3, nan, nan], y) == ["c is not missing", "c is missing"]
    assert stump(days, y) == ["c <= 2020-01-04", "c >  2020-01-04 or missing"]
    # Which side is the left depends on the tree's order of the levels.
    assert set(stump(["a", "b", "b", "c, d", None], y)) == {'c not in {"c, d"}', 'c in {"c, d"} or missing'}
    assert set(stump(["a", "b", "c", None, None], y)) == {"c is not missing", "c is missing"}
    assert stump(sizes, y) == ["c <= M", "c >  M"]
    assert stump(sizes, y, show_missing=True) == ["c <= M or missing", "c >  M"]
    assert stump(days, y, show_missing=False) == ["c <= 2020-01-04", "c >  2020-01-04"]
    assert stump(np.array(y, bool), y) == ["c is False", "c is True"]
    assert stump(np.arange(5) * 1e-9, y)[0] == "c <= 2.50e-09"
    assert stump(1 + np.arange(5) * 2.0**-30, y)[0] == f"c <= {1 + 2.5 * 2.0**-30}"


def test_printed_rules_predict_what_the_tree_does():
    rng = np.random.default_rng(0)
    level = rng.integers(6, size=600)
    level[:3] = 6, 7, 8  # too rare to be in every tree's sample
    frame = pd.DataFrame({"c": np.where(np.arange(600) % 10 == 9, None, np.array(list("abcdefghi"))[level])})
    forest = rforest.RandomForestClassifier(6, random_state=0).fit(
        frame, np.array(list("xyz"))[level * 2 % 3]
    )
    assert any(tree.tree_.level_orders for tree in forest)
    for tree, label in itertools.product(forest, [*"abcdefghi", "unseen", None]):
        depth, reached = 0, []
        for line in export_text(tree).splitlines():
            if line.count("|") - 1 != depth or reached:
                continue
            if "class: " in line:
                reached.append(line[-1])
            elif label is None:
                depth += line.endswith(("or missing", "is missing"))
            elif listed := re.search(r"\{(.*)\}", line):
                depth += (label in listed[1].split(", ")) != ("not in" in line)
            else:
                depth += line.endswith("is not missing")
        assert reached == tree.predict({"c": label}).tolist()


def test_names_come_from_the_model_or_the_caller():
    X, y = load_iris(return_X_y=True, as_frame=True)
    names = np.array(["setosa", "versicolor", "virginica"])
    tree = rforest.RandomForestClassifier(2, random_state=0).fit(X, names[y]).estimators_[1]
    assert "petal width (cm)" in export_text(tree) and "class = virginica" in export_graphviz(tree)
    text = export_text(tree, feature_names=X.columns.str.upper(), class_names=pd.Index(["A", "B", "C\nD"]))
    assert "PETAL WIDTH (CM)" in text and r"class: C\nD" in text
    assert "class = " not in export_graphviz(tree, class_names=False)


@pytest.mark.parametrize("export", [export_text, export_graphviz, plot_tree])
def test_bad_arguments_are_named(export, hostile):
    for name, value in ("feature_names", ["one"]), ("class_names", ["one"]), ("max_depth", -1):
        with pytest.raises(ValueError, match=name):
            export(hostile, **{name: value})
    with pytest.raises(rforest.exceptions.NotFittedError):
        export(DecisionTreeClassifier())
    with pytest.raises(TypeError, match=r"estimators_\[0\]"):
        export(rforest.RandomForestClassifier())


def rendered_lines(source):
    svg = subprocess.run(["dot", "-Tsvg"], input=source.encode(), capture_output=True, check=True).stdout
    return [text.text for text in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


@needs_dot
@pytest.mark.parametrize("special", [False, True])
def test_names_stay_text_in_graphviz(hostile, special):
    options = {"filled": True, "rounded": True, "leaves_parallel": True, "fontname": "Noto Sans"}
    lines = rendered_lines(export_graphviz(hostile, special_characters=special, **options))
    for name in HOSTILE:
        assert f"{name} {'≤' if special else '<='} 0.5" in lines and f"class = {name}" in lines


def test_graphviz_options_and_files(tmp_path, hostile):
    tree = DecisionTreeClassifier().fit([[0], [1], [2], [3]], list("aaab"), sample_weight=[1, 1, 0.5, 2.5])
    assert r'"x[0] <= 2.5\ngini = 0.5\nsamples = 4\nvalue = [2.5, 2.5]\nclass = a"' in export_graphviz(tree)
    source = export_graphviz(tree, label="root", proportion=True, node_ids=True, impurity=False)
    assert r'"#1\n75.0%\n[1, 0]\na"' in source and r'"node #0\n' in source
    assert export_graphviz(tree, max_depth=0).count("(...)") == 2
    two = DecisionTreeRegressor().fit([[0], [1]], [[1, 20], [2, 30]])
    assert "value = [1.5, 25]" in export_graphviz(two, filled=True)

    with pytest.raises(ValueError, match="fontname"):
        export_graphviz(tree, fontname='a"b')

    stream = io.StringIO()
    assert export_graphviz(hostile, stream) is export_graphviz(hostile, tmp_path / "tree.dot") is None
    assert stream.getvalue() == (tmp_path / "tree.dot").read_text("utf-8") == export_graphviz(hostile)


def test_fill_colors():
    tree = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
    source = export_graphviz(tree, filled=True, fill_colors=["red", (0, 0, 1)])
    assert re.findall(r'fillcolor="(.*?)"', source) == ["#ffffff", "#ff0000", "#0000ff"]
    assert export_graphviz(tree, fill_colors=["red"]) == export_graphviz(tree)
    nodes = plot_tree(DecisionTreeRegressor().fit([[0], [1]], [0, 1]), filled=True, fill_colors=["#00ff00"])
    assert nodes[2].get_bbox_patch().get_facecolor() == (0, 1, 0, 1)
    with pytest.raises(ValueError, match="fill_colors must list 2"):
        plot_tree(tree, filled=True, fill_colors=["red"])


def test_very_deep_trees_export():
    tree = DecisionTreeClassifier().fit(np.arange(1500)[:, None], np.arange(1500) % 2)
    assert export_text(tree, max_depth=None).count("class: ") == 1500
    assert export_graphviz(tree).count("->") == 2998


@pytest.mark.parametrize("figsize", [None, (6.4, 4.8), (20, 10)])
def test_nothing_overlaps_at_depth_four(figsize):
    X, _ = load_breast_cancer(return_X_y=True, as_frame=True)
    tree = DecisionTreeRegressor(max_depth=4, min_samples_leaf=5, random_state=0).fit(
        X, X.pop("mean texture")
    )
    if figsize:
        plt.figure(figsize=figsize)
    nodes = plot_tree(tree, filled=True, rounded=True)
    ax = nodes[0].axes
    ax.figure.canvas.draw()
    assert len(nodes) == tree.tree_.node_count >= 27
    extents = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(extents, 2))
    assert all(ax.bbox.contains(*corner) for extent in extents for corner in extent.corners())
    assert figsize or nodes[0].get_fontsize() > 8.9


def test_names_stay_text_in_plots(hostile):
    nodes = plot_tree(hostile)
    bars = rforest.inspection.shap_values(hostile, np.eye(6)).plot()
    with warnings.catch_warnings():
        has_korean_font = any("CJK" in font.name for font in plt.matplotlib.font_manager.fontManager.ttflist)
        warnings.simplefilter("error" if has_korean_font else "ignore")
        nodes[0].figure.canvas.draw()
        bars.figure.canvas.draw()
    assert {label.get_text() for label in bars.get_yticklabels()} == set(HOSTILE)
    assert {f"{name} <= 0.5" for name in HOSTILE} <= {node.get_text().split("\n")[0] for node in nodes}


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.text += text


def test_notebook_view():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6)), columns=HOSTILE)
    y = np.where(X.sum(axis=1) > 0, "<img onerror=a>", "b")
    model = rforest.RandomForestClassifier(30, oob_score=True, class_weight={"<img onerror=a>": 2})
    assert "not fitted" in Page(model._repr_html_()).text
    page = Page(model.fit(X, y)._repr_html_())
    assert page.tags <= {"div", "span", "b", "details", "summary"} and page.attributes == {"style"}
    leaves = sum(tree.get_n_leaves() for tree in model)
    for shown in *HOSTILE, "{'<img onerror=a>': 2}", f"{model.oob_score_:.4f}", f"leaves{leaves:,}":
        assert shown in page.text

import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from sklearn.datasets import load_iris

EXAMPLE = Path(__file__).parents[1] / "examples" / "explain_a_forest.py"


@pytest.mark.parametrize("own_table", [False, True])
def test_example_tunes_draws_and_ranks(own_table, tmp_path, monkeypatch):
    arguments = ["--out", str(tmp_path)]
    if own_table:
        load_iris(as_frame=True).frame.to_csv(tmp_path / "iris.csv", index=False)
        arguments += ["--table", str(tmp_path / "iris.csv")]
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *arguments])
    plt.close("all")
    made = runpy.run_path(str(EXAMPLE), run_name="__main__")
    plt.close("all")
    assert made["forest"].score(made["X_test"], made["y_test"]) > 0.9
    importance = made["importance"]
    assert importance.feature_names[importance.importances_mean.argmax()].startswith(
        ("Culmen", "Flipper", "petal")
    )
    for picture in "tree.png", "importance.png":
        assert plt.imread(tmp_path / picture).std() > 0

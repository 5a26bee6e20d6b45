"""Models that were saved or pickled in any format load for ever."""

import json
import pickle
import pickletools
import runpy
from pathlib import Path

import pytest

import rforest

HERE = Path(__file__).parent
MAKERS = {folder: runpy.run_path(str(HERE / folder / "make.py")) for folder in ("format1", "format2")}
MORE = runpy.run_path(str(HERE / "format2" / "make_more.py"))


@pytest.mark.parametrize(
    ("folder", "name"), [(folder, name) for folder, maker in MAKERS.items() for name in maker["models"]()]
)
def test_saved_models_answer_as_they_did(folder, name):
    path, answers = HERE / folder / name, MAKERS[folder]["answers"]
    expected = json.loads(path.with_suffix(".json").read_text())
    for model in rforest.load(path.with_suffix(".rforest")), unpickled(path):
        assert answers(model) == expected
        if hasattr(model, "estimators_"):
            X, y = MAKERS[folder]["frame"](), MAKERS[folder]["models"]()[name][1]
            rows = json.loads(path.with_suffix(".rows.json").read_text())
            assert MAKERS["format1"]["row_answers"](model, X, y) == rows


@pytest.mark.parametrize("name", MORE["models"]())
def test_saved_decisions_and_other_forests_answer_as_they_did(name):
    path = HERE / "format2" / name
    for model in rforest.load(path.with_suffix(".rforest")), unpickled(path):
        assert MORE["answers"](name, model) == json.loads(path.with_suffix(".json").read_text())


def unpickled(path):
    return pickle.loads(path.with_suffix(".pickle").read_bytes())


@pytest.mark.parametrize("name", [*MAKERS["format2"]["models"](), *MORE["models"]()])
def test_the_pickles_of_format_2_pin_the_function_that_opens_them(name):
    data = (HERE / "format2" / f"{name}.pickle").read_bytes()
    assert [text for _, text, _ in pickletools.genops(data) if isinstance(text, str)][:2] == [
        "rforest",
        "_blank",
    ]


def test_a_search_that_the_first_release_pickled_still_opens():
    path = HERE / "format1" / "search.json"
    assert MAKERS["format1"]["search_answers"](unpickled(path)) == json.loads(path.read_text())

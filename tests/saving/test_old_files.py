"""Models that were saved or pickled in any format load for ever."""

import json
import pickle
import runpy
from pathlib import Path

import pytest

import rforest

HERE = Path(__file__).parent
MAKERS = {folder: runpy.run_path(str(HERE / folder / "make.py")) for folder in ("format1", "format2")}


@pytest.mark.parametrize(
    ("folder", "name"), [(folder, name) for folder, maker in MAKERS.items() for name in maker["models"]()]
)
def test_saved_models_answer_as_they_did(folder, name):
    path, answers = HERE / folder / name, MAKERS[folder]["answers"]
    expected = json.loads(path.with_suffix(".json").read_text())
    assert answers(rforest.load(path.with_suffix(".rforest"))) == expected
    assert answers(pickle.loads(path.with_suffix(".pickle").read_bytes())) == expected

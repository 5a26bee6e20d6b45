"""Models that were saved or pickled in format 1 load for ever."""

import json
import pickle
import runpy
from pathlib import Path

import pytest

import rforest

FOLDER = Path(__file__).parent / "format1"
MAKER = runpy.run_path(str(FOLDER / "make.py"))


@pytest.mark.parametrize("name", MAKER["models"]())
def test_format_1(name):
    expected = json.loads((FOLDER / f"{name}.json").read_text())
    assert MAKER["answers"](rforest.load(FOLDER / f"{name}.rforest")) == expected
    assert MAKER["answers"](pickle.loads((FOLDER / f"{name}.pickle").read_bytes())) == expected

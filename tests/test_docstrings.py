"""The examples in docstrings hold, and the types and defaults listed for parameters are the real ones."""

import ast
import doctest
import importlib
import inspect
import re
from pathlib import Path

import numpy as np
import pytest
from oracle import NAMES, theirs_named

import rforest
from rforest._model.params import check_param
from rforest.exceptions import InvalidParameterError
from rforest.model_selection import KFold

PACKAGE = Path(rforest.__file__).parent
WITH_EXAMPLES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): prompts
    for path in sorted(PACKAGE.rglob("*.py"))
    if (prompts := len(re.findall(r"(?m)^ *>>> ", path.read_text("utf-8"))))
}
COUNTERPARTS = {name: name for name in NAMES} | {"RandomForestQuantileRegressor": "RandomForestRegressor"}
# The defaults of the parameters that scikit-learn lacks.
OUR_DEFAULTS = {
    "categorical_features": None,
    "sampler": None,
    "voting": "soft",
    "calibrate": False,
    "threshold": None,
    "default_quantiles": "mean",
}
# A value of each type that a docstring may name.
SAMPLES = {
    "None": None,
    "bool": True,
    "int": 2,
    "float": 0.25,
    "callable": max,
    "scorer": max,
    "str": "accuracy",
    "list of floats": [0.1, 0.9],
    "RandomState": np.random.RandomState(0),
    "splitter": KFold(),
    "dict": {0: 1},
    "list": [0],
    "list of dicts": [{0: 1}],
    "list of index arrays": [np.arange(3)],
    "array-like": np.zeros(3),
}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_examples_hold(name):
    failed, attempted = doctest.testmod(importlib.import_module(name), verbose=False)
    assert failed == 0
    assert attempted == WITH_EXAMPLES[name], "doctest did not find every example in the source"


def documented(name):
    """The types, words and default that the docstring gives each parameter."""
    entries = re.findall(r"(?m)^(\w+) : (.+), default=(.+)\n    \S", getattr(rforest, name).__doc__)
    return {
        parameter: (
            set(re.split(r", | or ", re.sub(r'[{}]|"\w+"', "", kinds))) - {""},
            re.findall(r'"(\w+)"', kinds),
            ast.literal_eval(default),
        )
        for parameter, kinds, default in entries
    }


def accepts(name, parameter, value):
    cls = getattr(rforest, name)
    try:
        check_param(cls._rules, cls, parameter, value)
    except InvalidParameterError:
        return False
    return True


@pytest.mark.parametrize("name", COUNTERPARTS)
def test_documented_defaults_are_scikit_learns(name):
    theirs = inspect.signature(theirs_named(COUNTERPARTS[name])).parameters
    ours = getattr(rforest, name)().get_params()
    expected = {key: value for key, value in OUR_DEFAULTS.items() if key in ours}
    expected |= {key: parameter.default for key, parameter in theirs.items()}
    assert ours.keys() == expected.keys()
    # As text, since max_features=1 is not max_features=1.0.
    assert {key: repr(default) for key, (_, _, default) in documented(name).items()} == {
        key: repr(default) for key, default in expected.items()
    }


@pytest.mark.parametrize("name", COUNTERPARTS)
def test_documented_types_are_those_accepted(name):
    entries = documented(name)
    assert entries
    for parameter, (types, words, default) in entries.items():
        for value in (default, *words, *(SAMPLES[kind] for kind in types)):
            assert accepts(name, parameter, value), f"{parameter} refuses the documented {value!r}"
        assert not accepts(name, parameter, "no such word"), f"{parameter} has no rule"
        for kind in "None", "int", "float", "callable", "RandomState", "splitter":
            # An int is a float wherever the two mean the same.
            if kind not in types and {"int": "float", "callable": "scorer"}.get(kind) not in types:
                assert not accepts(name, parameter, SAMPLES[kind]), f"{parameter} also takes {kind}"

"""docs/api.md names everything public."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

import rforest

PAGE = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
NAMED = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`]*)`", PAGE))))
MODULES = [
    f"rforest.{found.name}" for found in pkgutil.iter_modules(rforest.__path__) if found.name[0] != "_"
]


def public_members(cls):
    ours = [base for base in cls.__mro__ if base.__module__.startswith("rforest")]
    names = {name for base in ours for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    if hasattr(cls, "apply"):
        names |= set(inspect.signature(cls).parameters)
    return {name for name in names if not name.startswith("_")}


@pytest.mark.parametrize("name", ["rforest", *MODULES])
def test_every_public_name_is_in_the_reference(name):
    module = importlib.import_module(name)
    exports = [getattr(module, export) for export in module.__all__]
    members = set().union(*(public_members(export) for export in exports if inspect.isclass(export)))
    assert {*name.split("."), *module.__all__, *members} - NAMED == set()

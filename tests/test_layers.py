"""What import-linter cannot see of the package's layers."""

import ast
import importlib.metadata
import inspect
import re
import sys
from pathlib import Path

import pytest

import rforest

PACKAGE = Path(rforest.__file__).parent
SOURCES = {path.relative_to(PACKAGE).as_posix(): path.read_text("utf-8") for path in PACKAGE.rglob("*.py")}


def test_modules_take_only_other_modules_from_the_package():
    names = {
        alias.name
        for source in SOURCES.values()
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.ImportFrom) and node.module == "rforest"
        for alias in node.names
    }
    assert "_core" in names
    assert all(inspect.ismodule(getattr(rforest, name)) for name in names)


def test_only_estimators_touch_the_fitted_attribute():
    readers = {
        path.partition("/")[0] for path, source in SOURCES.items() if re.search(r"\b_fitted\b", source)
    }
    writers = [path for path, source in SOURCES.items() for _ in re.findall(r"\._fitted = ", source)]
    assert readers == {"_estimator", "ensemble", "tree"}
    assert writers == ["_estimator/saving.py"]


@pytest.mark.parametrize("name", [name for name in rforest.__all__ if hasattr(getattr(rforest, name), "fit")])
def test_an_estimators_source_can_be_shown(name):
    assert f"class {name}(" in inspect.getsource(getattr(rforest, name))


def test_no_folder_of_tests_passes_for_a_package():
    """tests/ is on the import path, where a folder would stand in for a package that is not installed."""
    folders = {path.name for path in Path(__file__).parent.iterdir() if any(path.glob("test_*.py"))}
    assert folders
    assert not folders & {*sys.stdlib_module_names, *importlib.metadata.packages_distributions()}

#!/usr/bin/env bash
# Runs the tests that compare with scikit-learn against its newest version, on the extension that
# `make build` left in the checkout: one abi3 build serves every Python.
#
#   scripts/check_parity.sh PYTHON ENVIRONMENT [PYTEST ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/.."
python=${2:?name a Python 3.12+, and a folder for its environment}/bin/python

"$python" -c '' 2>/dev/null || "$1" -m venv --clear "$2"
"$python" -m pip install --quiet "pip>=25.1"
sed -n '/^dependencies = \[/,/^\]/s/^ *"\(.*\)",$/\1/p' pyproject.toml >"$2/dependencies.txt"
"$python" -m pip install --quiet --requirement "$2/dependencies.txt" --group parity

PYTHONPATH=$PWD/python "$python" -m pytest tests/model/test_parity_*.py tests/convert \
    tests/estimator/test_protocol.py tests/metrics tests/model_selection/test_splitters.py "${@:3}"

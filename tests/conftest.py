import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real tables. Tests that need it are skipped without it."""
    if not os.environ.get("RFOREST_DATA"):
        pytest.skip("needs real tables: set RFOREST_DATA to their folder")
    return Path(os.environ["RFOREST_DATA"])


@pytest.fixture
def run_script():
    """Runs code in a new interpreter and returns what it prints, so a crash or hang fails one test only."""

    def run(code, **environment):
        command = [sys.executable, "-c", textwrap.dedent(code)]
        done = subprocess.run(
            command, env=os.environ | environment, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run

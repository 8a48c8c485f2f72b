import os
from pathlib import Path

import pytest
from hypothesis import settings

# The same examples on every run, and no verdict that depends on the machine's speed.
settings.register_profile("primum", derandomize=True, deadline=None, database=None)
settings.load_profile("primum")


@pytest.fixture(scope="session")
def trial_file():
    """The path of a real trial's file in the folder that PRIMUM_TRIALS names. The test skips without it."""

    def find(name):
        folder = os.environ.get("PRIMUM_TRIALS")
        if not folder or not (Path(folder) / name).is_file():
            pytest.skip(f"needs {name} in the folder that PRIMUM_TRIALS names")
        return Path(folder).resolve() / name

    return find

import shutil

import pytest
from running import Workspace


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A small study that has run. Tests that change anything take `again`."""
    workspace = Workspace.of_example("ivf", tmp_path_factory.mktemp("finished"), rows=1000, grid={"beta": [0.1]})
    workspace.first_run = workspace.run()
    return workspace


@pytest.fixture
def again(finished, tmp_path):
    """A copy of the finished study, results and all."""
    copy = shutil.copytree(finished.folder, tmp_path / "again", ignore=shutil.ignore_patterns(".snakemake"))
    return Workspace(copy, finished.settings)


@pytest.fixture
def fresh(again):
    """The same study before its first run."""
    shutil.rmtree(again.output)
    return again

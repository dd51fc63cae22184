from pathlib import Path

import pytest
from filelock import FileLock

import toothstudio
from toothstudio.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the evaluation data in ../shared, which is not part of the project")
    return SHARED


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows on one screen would take the keyboard from each other, so one process runs them all."""
    for item in items:
        if item.path.name.startswith("test_window"):
            item.add_marker(pytest.mark.xdist_group("window"))


def _demo(kind, tmp_path_factory, worker_id):
    """Made by whichever of the test processes needs it first."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / f"{kind} demo"
    with FileLock(folder.with_suffix(".lock")):
        return folder if folder.exists() else toothstudio.run_demo(kind, folder).folder


@pytest.fixture(scope="session")
def teeth_demo(tmp_path_factory, worker_id):
    """A finished case. Copy it before changing it."""
    return _demo("teeth", tmp_path_factory, worker_id)


@pytest.fixture(scope="session")
def palate_demo(tmp_path_factory, worker_id):
    """A finished case. Copy it before changing it."""
    return _demo("palate", tmp_path_factory, worker_id)


@pytest.fixture
def cli(capsys):
    def run(*arguments, status=0):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else printed.out

    return run

from pathlib import Path

import pytest

import toothstudio
from toothstudio.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the evaluation data in ../shared, which is not part of the project")
    return SHARED


@pytest.fixture(scope="session")
def teeth_demo(tmp_path_factory):
    """A finished case. Copy it before changing it."""
    return toothstudio.run_demo("teeth", tmp_path_factory.mktemp("cases") / "teeth demo").folder


@pytest.fixture(scope="session")
def palate_demo(tmp_path_factory):
    """A finished case. Copy it before changing it."""
    return toothstudio.run_demo("palate", tmp_path_factory.mktemp("cases") / "palate demo").folder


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

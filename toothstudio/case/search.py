"""Finding cases among other files."""

from pathlib import Path

from toothstudio.case.folder import RECORD_FILE, Case, read_case


def cases_under(folder: Path) -> dict[str, Case]:
    """By their paths within the folder, which may itself be a case."""
    paths = sorted(path.parent for path in folder.rglob(RECORD_FILE))
    return {
        path.relative_to(folder).as_posix() if path != folder else path.name: read_case(path)
        for path in paths
    }

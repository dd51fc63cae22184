"""Third-party notices, from the files that PyInstaller has really collected."""

import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib.metadata import Distribution, distribution, distributions
from pathlib import Path

HERE = Path(__file__).resolve().parent
_LICENCE_FILE = re.compile(r"(?i)(^|/)(licen[cs]es?/|(licen[cs]e|copying|notice)[^/]*$)")

Entries = Iterable[tuple[str, str, str]]


def write_notices(path: Path, modules: Entries, files: Entries) -> Path:
    sources = {Path(source) for _, source, kind in (*modules, *files) if kind != "SYMLINK"}
    libraries = {Path(source) for _, source, kind in files if kind == "BINARY"}
    packages = {each.name.lower(): each for each in distributions() if _gave(each, sources)}
    packages.pop("toothstudio", None)
    packages["pyinstaller"] = distribution("pyinstaller")  # Its bootloader.
    listed = [packages[name] for name in sorted(packages)]
    sections = [
        ("Python packages", "\n".join(f"{each.name} {each.version}: {_licence(each)}" for each in listed)),
        ("Native libraries", "\n".join(sorted({library.name for library in libraries}))),
        (f"Python {platform.python_version()}", _python_licence()),
        *((f"{each.name} {each.version}", _texts(each)) for each in listed),
        *_system_packages(libraries),
        *((text.stem, _read(text)) for text in sorted(HERE.glob("licences/*.txt"))),
    ]
    body = "".join(f"\n\n{'=' * 80}\n{title}\n{'=' * 80}\n\n{text}" for title, text in sections)
    path.write_text(_read(HERE / "notices-preface.txt") + body + "\n", encoding="utf-8")
    return path


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace").strip()


def _gave(package: Distribution, sources: set[Path]) -> bool:
    """Metadata alone does not count: transformers asks for that of packages which it never imports."""
    return any(
        Path(file.locate()) in sources for file in package.files or () if not file.parts[0].endswith("-info")
    )


def _licence(package: Distribution) -> str:
    metadata = package.metadata
    classes = [
        each.split(" :: ")[-1] for each in metadata.get_all("Classifier", []) if each.startswith("License")
    ]
    stated = (
        metadata.get("License-Expression") or ", ".join(classes) or metadata.get("License") or "see below"
    )
    return stated.strip().splitlines()[0]


def _texts(package: Distribution) -> str:
    files = [file for file in package.files or () if _LICENCE_FILE.search(file.as_posix())]
    texts = {_read(Path(file.locate())): file for file in files if file.suffix not in (".py", ".pyc")}
    found = "\n\n".join(f"--- {file}\n\n{text}" for text, file in texts.items())
    return found or package.metadata.get("License") or _licence(package)


def _python_licence() -> str:
    places = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    return _read(next(path for place in places for path in place.glob("LICENSE.txt")))


def _system_packages(libraries: set[Path]) -> Iterator[tuple[str, str]]:
    """Debian and Ubuntu keep each package's notice in a known place. Elsewhere, libraries are only listed."""
    if not shutil.which("dpkg-query"):
        return
    # The package list may name a library under /lib or under /usr/lib.
    names = [f"*/{path.parent.name}/{path.name}" for path in libraries if path.parts[1] in ("lib", "usr")]
    owners = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True).stdout
    for name in sorted({line.split(":")[0] for line in owners.splitlines()}):
        notice = Path("/usr/share/doc", name, "copyright")
        yield (
            f"{name} (system package)",
            _read(notice) if notice.exists() else "See its distribution's source.",
        )

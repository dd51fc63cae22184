"""Check that the lock can be installed from wheels alone on each system that the app is built for.

Needs uv (`pip install uv`): pip evaluates markers for the system that it runs on, and so would miss
what only another system needs. Only metadata is fetched.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARGETS = {"Windows": "x86_64-pc-windows-msvc", "macOS": "aarch64-apple-darwin"}
OLDEST_MACOS = "15.0"


def pins(text: str) -> set[str]:
    return {re.sub(r"[-_]", "-", pin.lower()) for pin in re.findall(r"(?m)^[\w.-]+==[^\s;]+", text)}


def check(system: str, platform: str) -> bool:
    command = "uv pip compile pyproject.toml --extra dev --constraint requirements.lock --only-binary :all:"
    resolved = subprocess.run(
        [*command.split(), "--python-version", "3.11", "--python-platform", platform],
        cwd=ROOT,
        env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": OLDEST_MACOS},
        capture_output=True,
        text=True,
    )
    if resolved.returncode:
        print(f"{system}: {resolved.stderr}")
        return False
    needed = pins(resolved.stdout)
    unlocked = sorted(needed - pins((ROOT / "requirements.lock").read_text(encoding="utf-8")))
    print(
        f"{system}: all {len(needed)} packages have wheels.",
        *(f"Not locked: {pin}" for pin in unlocked),
        sep="\n  ",
    )
    return not unlocked


if __name__ == "__main__":
    results = [check(*target) for target in TARGETS.items()]
    sys.exit(not all(results))

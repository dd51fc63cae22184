"""Where the packaged programs start."""

import multiprocessing
import os
import sys
from pathlib import Path
from types import ModuleType

multiprocessing.freeze_support()

if sys.stderr is None:  # A windowed program has no streams.
    sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115

# Workers are started as `sys.executable -P -m MODULE`, and need the program that has streams.
sys.executable = str(Path(sys.executable).with_stem("toothstudio"))

# Open3D imports its viewers at once, and they bring a web framework that is left out.
sys.modules["open3d.visualization"] = ModuleType("open3d.visualization")

if sys.argv[1:] == ["-P", "-m", "toothstudio.jobs.worker"]:
    from toothstudio.jobs.worker import serve

    serve()
else:
    from toothstudio.cli import main

    sys.exit(main())

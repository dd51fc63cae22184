"""Where the packaged programs start."""

import multiprocessing
import os
import sys
from pathlib import Path

multiprocessing.freeze_support()

if sys.stderr is None:  # A windowed program has no streams.
    sys.stdout = sys.stderr = Path(os.devnull).open("w", encoding="utf-8")  # noqa: SIM115

# Workers are started as `sys.executable -P -m MODULE`, and need the program that has streams.
sys.executable = str(Path(sys.executable).with_stem("toothstudio"))

if sys.argv[1:] == ["-P", "-m", "toothstudio.worker"]:
    from toothstudio.worker import serve

    serve()
else:
    from toothstudio.cli import main

    sys.exit(main())

"""Each feature as a command, as a call and as a user's clicks. speed.py runs them in a scratch folder.

python benchmarks/speed_features.py api|window FEATURE INPUTS    prints the seconds, without the start-up
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

BOX = (-99, -99, -9), (99, 99, 9)

Action = Callable[[], object]


def commands(inputs: Path) -> dict[str, list]:
    """`case` is a copy of the finished case, in the working folder."""
    corners = [",".join(map(str, corner)) for corner in BOX]
    return {
        "start-up": ["--help"],
        "import": ["import", inputs / "scan", "-o", "new"],
        "teeth": ["teeth", inputs / "scan", "-o", "new"],
        "palate": ["palate", inputs / "video.mp4", "-o", "new", "--mirror"],
        "plate": ["plate", inputs / "cast.stl", "-o", "plate.stl"],
        "fuse": ["fuse", "case", inputs / "jaw.stl"],
        "compare": ["compare", inputs / "jaw.stl", inputs / "jaw-again.stl"],
        "curvature": ["export", "case", "-o", "out", "--format", "ply", "--curvature", "mean"],
        "crop": ["export", "case", "-o", "out", "--crop", *corners],
        "export": ["export", "case", "-o", "out"],
    }


def call(feature: str, inputs: Path) -> Action:
    import toothstudio as t

    if feature != "start-up":
        _ = [getattr(t, name) for name in t.__all__]
    return {
        "start-up": lambda: t.segment_teeth,
        "import": lambda: t.import_scan(inputs / "scan", "new"),
        "teeth": lambda: t.segment_teeth(inputs / "scan", "new"),
        "palate": lambda: t.reconstruct_palate(inputs / "video.mp4", "new", mirror=True),
        "plate": lambda: t.export_plate(t.make_plate(t.analyse_palate(inputs / "cast.stl")), "plate.stl"),
        "fuse": lambda: t.fuse_scan("case", inputs / "jaw.stl"),
        "compare": lambda: t.compare_meshes(inputs / "jaw.stl", inputs / "jaw-again.stl"),
        "curvature": lambda: [t.curvature(mesh) for mesh in t.current_meshes(t.open_case("case")).values()],
        "crop": lambda: t.crop_case("case", t.Box(*BOX)),
        "export": lambda: t.export_case("case", "out"),
    }[feature]


def clicks(user: Any, feature: str, inputs: Path) -> tuple[Action, Action]:
    """Opens the input. Gives what is to be timed, and what is true once that has worked."""
    from toothstudio.ui.state import Step

    here, state = Path.cwd(), user.state
    sources = {
        "import": "scan",
        "teeth": "scan",
        "palate": "video.mp4",
        "plate": "cast.stl",
        "compare": "jaw.stl",
    }
    user.drop(inputs / sources[feature] if feature in sources else here / "case")
    if feature == "import":
        user.click(user.panel.options.fold)
        return lambda: user.press(user.panel.options.draw_box.buttons[True]), state.scan.get
    if feature == "palate":
        user.click(user.panel.mirror.buttons[True])
        user.click(user.workspace.frame_view)
    if feature in ("teeth", "palate"):
        return lambda: user.press(user.panel.start), lambda: state.case.finished
    if feature == "curvature":
        return lambda: user.go(Step.CURVATURE), state.shading.get
    if feature == "plate":
        return lambda: (user.go(Step.PLATE), user.browse(user.panel.export, here)), lambda: [
            *here.glob("*.stl")
        ]
    user.go(Step[feature.upper()])
    if feature == "crop":
        user.move_side(0, 2, BOX[0][2])
    return {
        "fuse": (lambda: user.browse(user.panel.choose, inputs / "jaw.stl"), lambda: state.scene.get().fused),
        "compare": (lambda: user.browse(user.panel.choose, inputs / "jaw-again.stl"), state.shading.get),
        "crop": (lambda: user.press(user.panel.apply), lambda: state.case.record.edits),
        "export": (lambda: user.browse(user.panel.export, here), lambda: [*here.glob("*.stl")]),
    }[feature]


def print_seconds(action: Action) -> None:
    start = time.perf_counter()
    action()
    print(time.perf_counter() - start)


def main(interface: str, feature: str, inputs: str) -> None:
    if interface == "api":
        return print_seconds(call(feature, Path(inputs)))
    from PySide6.QtWidgets import QApplication
    from window_driver import Driver

    application = QApplication([])
    user = Driver(Path.cwd())
    user.settle()
    action, worked = clicks(user, feature, Path(inputs))
    print_seconds(action)
    assert worked(), user.notice
    user.close()
    application.quit()


if __name__ == "__main__":
    main(*sys.argv[1:])

"""What the window needs of the computer, and what to say where it is missing."""

import os
import sys

NO_SCREEN = "There is no screen to open the window on. See `toothstudio --help` for the commands."
_LINUX_REMEDY = (
    "Start it from a desktop, and install the graphics driver or Mesa. "
    "On Debian or Ubuntu: sudo apt install libgl1 libegl1 libgl1-mesa-dri libxcb-cursor0."
)
_DRIVER_REMEDY = (
    "Install the graphics driver from the computer's maker. In a remote desktop or a virtual machine, "
    "turn on 3D acceleration, or start ToothStudio at the computer itself."
)
OPENGL_REMEDY = _LINUX_REMEDY if sys.platform == "linux" else _DRIVER_REMEDY


def has_screen() -> bool:
    named = (os.environ.get(name) for name in ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    return sys.platform != "linux" or any(named)

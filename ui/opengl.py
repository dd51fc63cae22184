"""Starting Qt with the OpenGL that the 3D view needs, and finding out whether there is any."""

import os
import sys
from importlib import import_module

from PySide6.QtCore import qVersion
from PySide6.QtGui import QGuiApplication, QOffscreenSurface, QOpenGLContext, QSurfaceFormat

from toothstudio.errors import JobError
from toothstudio.progress import Report

_VERSION = (3, 2)
_GL_RENDERER = 0x1F01


def prepare_qt() -> None:
    """What Qt must be told before its first window is made."""
    os.environ["QT_API"] = "pyside6"
    if sys.platform == "linux" and os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "xcb")  # VTK is more reliable there than on Wayland.
    surface = QSurfaceFormat()
    surface.setRenderableType(QSurfaceFormat.RenderableType.OpenGL)
    surface.setProfile(QSurfaceFormat.OpenGLContextProfile.CoreProfile)
    surface.setVersion(*_VERSION)
    QSurfaceFormat.setDefaultFormat(surface)


def require_opengl() -> str:
    """Its version and renderer. Without this check, VTK would crash when it first draws."""
    context, surface = QOpenGLContext(), QOffscreenSurface()
    if context.create():
        surface.create()
    if not (context.isValid() and context.makeCurrent(surface)) or context.format().version() < _VERSION:
        raise JobError("The 3D view needs OpenGL 3.2, which this computer does not offer.")
    renderer = context.functions().glGetString(_GL_RENDERER)
    context.doneCurrent()
    return "Version {}.{} on {}.".format(*context.format().version(), renderer)


def libraries(report: Report) -> str:
    """For a worker: loads all that the window does."""
    prepare_qt()
    import_module(".workspace", __package__)
    return f"Loaded Qt {qVersion()} and VTK {import_module('vtkmodules').__version__}."


def probe(report: Report) -> str:
    """For a worker, which Qt ends if it cannot reach the screen."""
    prepare_qt()
    _application = QGuiApplication(["ToothStudio"])
    return require_opengl()

"""What goes into the app beyond what imports show, and what stays out although they show it."""

import pkgutil
import re
import subprocess
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

Entry = tuple[str, str, str]
"""PyInstaller's name, source and kind of a file."""

# PyVista loads VTK's classes by name. Its file readers and most of its filters are not used.
_VTK = """
    numpy_interface.dataset_adapter util.pickle_support util.vtkAlgorithm vtkChartsCore vtkCommonColor
    vtkCommonComputationalGeometry vtkFiltersExtraction vtkFiltersGeometry vtkFiltersModeling vtkFiltersPython
    vtkImagingSources vtkInteractionStyle vtkInteractionWidgets vtkPythonContext2D vtkRenderingAnnotation
    vtkRenderingFreeType vtkRenderingLabel vtkRenderingOpenGL2 vtkRenderingUI vtkRenderingVolumeOpenGL2
    vtkRenderingContextOpenGL2 vtkRenderingMatplotlib vtkViewsContext2D
"""
_BY_NAME = """
    imagecodecs._jpeg8 imagecodecs._jpegls imagecodecs._ljpeg imagecodecs._shared imagecodecs._shared_cython
    matplotlib.backends.backend_agg matplotlib.backends.backend_pdf matplotlib.backends.backend_svg
    transformers.models.sam2.configuration_sam2 transformers.models.sam2.modeling_sam2
"""
_TRANSFORMERS_MODELS = {"auto", "encoder_decoder", "sam2"}
# Optional imports of the libraries, and the project's tools.
_UNUSED_PACKAGES = """
    IPython _distutils_hack _gdcm _pytest dash flask fsspec gdcm hf_xet imageio ipywidgets jedi jsonschema
    jupyter_core kernels markdown_it mypy nbformat plotly py pydantic pygments pytest readline rich setuptools
    tkinter typer werkzeug open3d._ml3d open3d.visualization open3d.web_visualizer
    PySide6.QtNetwork PySide6.QtQml PySide6.QtQuick PySide6.QtTest
"""
_UNUSED_FILES = re.compile(
    r"""
      torch/(include|share|test)/ | torch/bin/(?!torch_shm_manager)
    | torch/lib/.*(_test|backend_with|custom_ops)
    # These are in the archive too. torch reads the source of only its settings and scripted functions.
    | torch/(_export|_inductor|ao|onnx|testing|distributed(?!/optim))/(?!.*config).*\.py$
    | open3d/(resources/|open3d_(tf|torch)_ops)
    | PySide6/(Qt/)?translations/
    | PySide6/Qt/plugins/(egldeviceintegrations|generic|platformthemes/libqgtk3)
    | PySide6/Qt/plugins/platforms/libq(eglfs|linuxfb|minimalegl|vkkhrdisplay|vnc)
    | (cv2/data|matplotlib/mpl-data/sample_data|pydicom/data/charset_files|skimage/data)/
    | .*-info/RECORD$
    # The system's own must be used: its graphics driver may need newer ones than the builder's.
    | lib(stdc\+\+|gcc_s|mvec)\.so
    # Would list the fonts again at every start.
    | pyi_rth_mplconfig
    """
    # Loads Qt into every command and worker, to set paths that Qt finds by itself there.
    + "| pyi_rth_pyside6" * (sys.platform == "linux"),
    re.VERBOSE,
)


def _modules_in(package: str) -> list[str]:
    top, *below = package.split(".")
    folder = Path(find_spec(top).origin).parent.joinpath(*below)
    return [f"{package}.{module.name}" for module in pkgutil.iter_modules([folder])]


def _own_modules(site: Path) -> list[str]:
    paths = (path.relative_to(site).with_suffix("") for path in sorted(site.glob("toothstudio/**/*.py")))
    return [".".join(path.parts).removesuffix(".__init__") for path in paths]


@cache
def _vtk_modules(site: Path) -> list[str]:
    """PyVista's and our own, with those that they import from native code."""
    source = "".join(path.read_text(encoding="utf-8") for path in site.glob("toothstudio/**/*.py"))
    for name in (*_VTK.split(), *re.findall(r"from vtkmodules\.([\w.]+)", source)):
        import_module(f"vtkmodules.{name}")
    return sorted(name for name in sys.modules if name.startswith("vtkmodules."))


def modules_loaded_by_name(site: Path) -> list[str]:
    return [
        *_own_modules(site),
        *_vtk_modules(site),
        *_BY_NAME.split(),
        *_modules_in("transformers.models.auto"),
    ]


def unused_modules(site: Path) -> list[str]:
    codecs = [name for name in _modules_in("imagecodecs") if "._" in name]
    optional = {*_modules_in("transformers.models"), *_modules_in("vtkmodules"), *codecs}
    models = [f"transformers.models.{name}" for name in _TRANSFORMERS_MODELS]
    return [*_UNUSED_PACKAGES.split(), *sorted(optional - {*models, *_vtk_modules(site), *_BY_NAME.split()})]


def own_files(site: Path) -> list[tuple[str, str]]:
    files = (
        path for path in sorted(site.rglob("*")) if path.is_file() and path.suffix not in (".py", ".pyc")
    )
    return [(str(path), str(path.parent.relative_to(site))) for path in files]


def unused_files(entries: list[Entry]) -> set[str]:
    """Their names, with those of links to them."""
    unused = {name for name, _, _ in entries if _UNUSED_FILES.match(Path(name).as_posix())}
    if sys.platform == "linux":
        unused |= _orphans([entry for entry in entries if entry[0] not in unused])
    return unused | {name for name, source, kind in entries if kind == "SYMLINK" and source in unused}


def _orphans(entries: list[Entry]) -> set[str]:
    """Libraries of the system or of Qt that nothing links to, once some plug-ins are left out."""
    native = {name: source for name, source, kind in entries if kind in ("BINARY", "EXTENSION")}
    shared = {name for name in native if re.match(r"lib(?!python)[^/]*$|PySide6/Qt/lib/", name)}
    users = [source for name, source in native.items() if name not in shared]
    linked = set(subprocess.run(["ldd", *users], capture_output=True, text=True).stdout.split())
    return {name for name in shared if Path(name).name not in linked}

"""What goes into the app beyond what imports show, and what stays out although they show it."""

import ast
import compileall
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


@cache
def _modules_in(package: str) -> list[str]:
    top, *below = package.split(".")
    folders = [Path(folder, *below) for folder in find_spec(top).submodule_search_locations or ()]
    return [f"{package}.{module.name}" for module in pkgutil.iter_modules(folders)]


@cache
def _own_imports(site: Path) -> list[str]:
    """The modules of libraries that the project imports."""
    modules, names = set(), set()
    for path in site.glob("toothstudio/**/*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
                names |= {f"{node.module}.{alias.name}" for alias in node.names}
    modules = {module for module in modules if not module.startswith("toothstudio")}
    return sorted(modules | {name for module in modules for name in _modules_in(module) if name in names})


def write_script(site: Path, launcher: Path, script: Path) -> None:
    """The launcher with the project's imports. PyInstaller's slow analysis is kept until this changes."""
    imports = "".join(f"    import {module}\n" for module in _own_imports(site))
    text = f"def never_called():\n{imports}\n{launcher.read_text(encoding='utf-8')}"
    if not (script.exists() and script.read_text(encoding="utf-8") == text):
        script.write_text(text, encoding="utf-8")


@cache
def _vtk_modules(site: Path) -> list[str]:
    """PyVista's and our own, with those that they import from native code."""
    for name in (*_VTK.split(), *re.findall(r"vtkmodules\.([\w.]+)", " ".join(_own_imports(site)))):
        import_module(f"vtkmodules.{name}")
    return sorted(name for name in sys.modules if name.startswith("vtkmodules."))


def modules_loaded_by_name(site: Path) -> list[str]:
    return [*_vtk_modules(site), *_BY_NAME.split(), *_modules_in("transformers.models.auto")]


def unused_modules(site: Path) -> list[str]:
    codecs = [name for name in _modules_in("imagecodecs") if "._" in name]
    optional = {*_modules_in("transformers.models"), *_modules_in("vtkmodules"), *codecs}
    models = [f"transformers.models.{name}" for name in _TRANSFORMERS_MODELS]
    return [*_UNUSED_PACKAGES.split(), *sorted(optional - {*models, *_vtk_modules(site), *_BY_NAME.split()})]


def own_files(site: Path) -> list[Entry]:
    """Compiled here, since the app's folder may be read-only."""
    compileall.compile_dir(site, stripdir=str(site), legacy=True, quiet=1)
    files = (path for path in sorted(site.rglob("*")) if path.is_file() and path.suffix != ".py")
    return [(str(path.relative_to(site)), str(path), "DATA") for path in files]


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

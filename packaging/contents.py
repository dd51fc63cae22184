"""What goes into the app beyond what imports show, and what stays out although they show it."""

import pkgutil
import re
from importlib.util import find_spec
from pathlib import Path

Entry = tuple[str, str, str]
"""PyInstaller's name, source and kind of a file."""

# PyVista loads VTK's classes by name. Its file readers and writers are not used.
_VTK = """
    numpy_interface.dataset_adapter numpy_interface.vtk_aos_array numpy_interface.vtk_implicit_array
    util.data_model util.execution_model util.numpy_support util.pickle_support util.vtkAlgorithm
    vtkChartsCore vtkCommonColor vtkCommonComputationalGeometry vtkFiltersExtraction vtkFiltersGeneral
    vtkFiltersGeometry vtkFiltersHybrid vtkFiltersModeling vtkFiltersSources vtkFiltersTexture
    vtkFiltersVerdict vtkImagingCore vtkInteractionStyle vtkInteractionWidgets vtkRenderingAnnotation
    vtkRenderingFreeType vtkRenderingLabel vtkRenderingOpenGL2 vtkRenderingUI vtkRenderingVolume
    vtkRenderingContext2D vtkRenderingVolumeOpenGL2 vtkViewsContext2D
"""
_BY_NAME = """
    imagecodecs._jpeg8 imagecodecs._jpegls imagecodecs._ljpeg imagecodecs._shared imagecodecs._shared_cython
    matplotlib.backends.backend_agg matplotlib.backends.backend_pdf matplotlib.backends.backend_svg
    transformers.models.sam2.configuration_sam2 transformers.models.sam2.modeling_sam2
"""
_TRANSFORMERS_MODELS = {"auto", "encoder_decoder", "sam2"}
# Optional imports of the libraries, and the project's tools.
_UNUSED_PACKAGES = """
    IPython _gdcm _pytest dash flask gdcm hf_xet ipywidgets jedi jupyter_core mypy nbformat plotly
    pydantic pytest readline tkinter werkzeug open3d._ml3d open3d.visualization open3d.web_visualizer
    PySide6.QtNetwork PySide6.QtQml PySide6.QtQuick PySide6.QtTest
"""
_UNUSED_FILES = re.compile(
    r"""
      torch/(include|share|test)/ | torch/bin/(?!torch_shm_manager)
    | torch/lib/.*(_test|backend_with|custom_ops)
    | open3d/(resources/|open3d_(tf|torch)_ops)
    | PySide6/(Qt/)?translations/
    | PySide6/(Qt/)?plugins/(egldeviceintegrations|generic|platformthemes/libqgtk3)
    | PySide6/Qt/plugins/platforms/libq(eglfs|linuxfb|minimalegl|vkkhrdisplay|vnc)
    | (cv2/data|matplotlib/mpl-data/sample_data|pydicom/data/charset_files|skimage/data)/
    | .*-info/(direct_url\.json|RECORD)$
    # The system's graphics driver may need newer ones than the builder's.
    | lib(stdc\+\+|gcc_s)\.so
    # Would list the fonts again at every start.
    | pyi_rth_mplconfig
    """,
    re.VERBOSE,
)


def _modules_in(package: str) -> list[str]:
    top, *below = package.split(".")
    folder = Path(find_spec(top).origin).parent.joinpath(*below)
    return [module.name for module in pkgutil.iter_modules([folder])]


def _own_modules(site: Path) -> list[str]:
    paths = (path.relative_to(site).with_suffix("") for path in sorted(site.glob("toothstudio/**/*.py")))
    return [".".join(path.parts).removesuffix(".__init__") for path in paths]


def modules_loaded_by_name(site: Path) -> list[str]:
    auto = [f"transformers.models.auto.{name}" for name in _modules_in("transformers.models.auto")]
    return [*_own_modules(site), *(f"vtkmodules.{name}" for name in _VTK.split()), *_BY_NAME.split(), *auto]


def unused_modules() -> list[str]:
    models = set(_modules_in("transformers.models")) - _TRANSFORMERS_MODELS
    vtk = [
        name
        for name in _modules_in("vtkmodules")
        if re.match(r"all$|vtkAccel|vtkWeb|vtkIO(?!Core$|Image$)", name)
    ]
    codecs = {f"imagecodecs.{name}" for name in _modules_in("imagecodecs") if name.startswith("_")}
    return [
        *_UNUSED_PACKAGES.split(),
        *(f"transformers.models.{name}" for name in sorted(models)),
        *(f"vtkmodules.{name}" for name in vtk),
        *sorted(codecs - set(_BY_NAME.split())),
    ]


def own_files(site: Path) -> list[tuple[str, str]]:
    files = (
        path for path in sorted(site.rglob("*")) if path.is_file() and path.suffix not in (".py", ".pyc")
    )
    return [(str(path), str(path.parent.relative_to(site))) for path in files]


def without_unused(entries: list[Entry], binaries: list[Entry]) -> list[Entry]:
    def unused(name: str) -> bool:
        return bool(_UNUSED_FILES.match(Path(name).as_posix()))

    return [
        entry for entry in entries if not (unused(entry[0]) or (entry[2] == "SYMLINK" and unused(entry[1])))
    ]

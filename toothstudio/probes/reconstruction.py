"""The native libraries behind a palate's cameras and surface."""

import open3d
import pycolmap

from toothstudio.progress import Report


def libraries(report: Report) -> str:
    return f"Loaded Open3D {open3d.__version__} and COLMAP {pycolmap.__version__}."

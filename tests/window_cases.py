"""Small cases of known geometry, made without the pipelines, for states that the demos do not reach."""

import queue
from functools import cache

import mesh_shapes
import numpy as np
import trimesh

from toothstudio.case.folder import SCAN_FILE, starting
from toothstudio.case.record import StageRecord
from toothstudio.errors import CancelledError
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.volume import Volume
from toothstudio.io.volumes import write_nifti
from toothstudio.progress import Progress

RADIUS = 4.0
CENTRES = {
    "11": (-5.0, -12.0, 6.0),
    "21": (5.0, -12.0, 6.0),
    "26": (18.0, 6.0, 6.0),
    "46": (-18.0, 6.0, -6.0),
    "unnumbered-1": (12.0, -4.0, -8.0),
}


def ball(centre, radius=RADIUS, subdivisions=4):
    return mesh_shapes.ball(radius, subdivisions).transformed(
        trimesh.transformations.translation_matrix(centre)
    )


@cache
def scan_of_balls():
    """Bright balls in voxels whose axes are swapped, flipped and turned against the patient's."""
    affine = trimesh.transformations.rotation_matrix(0.3, (0, 0, 1))
    affine[:3, :3] = affine[:3, [2, 0, 1]] * (-0.6, 0.5, 0.5)
    shape = (60, 120, 100)
    affine[:3, 3] = -affine[:3, :3] @ shape / 2
    points = transform_points(affine, np.indices(shape).transpose(1, 2, 3, 0))
    distance = np.min([np.linalg.norm(points - centre, axis=-1) for centre in CENTRES.values()], axis=0)
    return Volume(np.where(distance < RADIUS, 2000, 100 + points[..., 2]).astype(np.int16), affine)


def _import_balls(case, orientation_known=True):
    write_nifti(scan_of_balls(), case.folder / SCAN_FILE)
    case.record.stages["scan"] = StageRecord("scan", {}, {}, {"orientation_known": orientation_known})


def _finish_teeth(case, centres, settings, subdivisions=4):
    meshes = {name: ball(centre, RADIUS, subdivisions) for name, centre in centres.items()}
    mesh_shapes.finish_case(case, meshes, settings, {"46": ["cut by the edge of the scan"]})


def teeth_case(folder, centres=CENTRES, orientation_known=True, subdivisions=4, **settings):
    """Balls for teeth. Tooth 46 is flagged."""
    with starting(folder, "teeth", "Balls") as case:
        _import_balls(case, orientation_known)
        _finish_teeth(case, centres, settings, subdivisions)
    return folder


class TeethJob:
    """Stands in for `segment_teeth`. It obeys `orders`: a tooth's name, an error to raise, or "finish"."""

    def __init__(self):
        self.orders, self.calls = queue.SimpleQueue(), []

    def __call__(self, scan, folder, *, series, label, on_progress, cancel, labels, box, models, **detail):
        self.box = box
        self.calls.append({"labels": labels, **detail})
        with starting(folder, "teeth", label) as case:
            if scan:
                _import_balls(case)
            if labels or "outline" not in case.record.stages:
                digest = "digest" if labels else ""
                case.record.stages["outline"] = StageRecord(
                    f"key{digest}", {"labels_digest": digest, "box": None}, {}, {}
                )
            case.save()
            on_progress(Progress("Shaping each tooth", 0.5))
            while (order := self._next_order(cancel)) != "finish":
                if isinstance(order, Exception):
                    raise order
                on_progress(Progress("Shaping each tooth", 0.6, (order, ball(CENTRES[order]))))
            _finish_teeth(case, CENTRES, detail)
            on_progress(Progress("Done", 1.0))
            return case

    def _next_order(self, cancel):
        while self.orders.empty():
            if cancel.wait(0.02):
                raise CancelledError("Cancelled.")
        return self.orders.get()


def palate_case(folder):
    """A red, rippled sheet 44 units wide, filled in along its middle, with no size."""
    x, y = np.meshgrid(np.linspace(-22, 22, 45), np.linspace(-15, 15, 31))
    index = np.arange(x.size).reshape(x.shape)
    a, b, c, d = (
        corner.ravel() for corner in (index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1])
    )
    x, y = x.ravel(), y.ravel()
    attributes = {
        "colour": np.tile(np.uint8([200, 90, 90]), (x.size, 1)),
        "confidence": np.float32(abs(x) / 22),
        "origin": np.where(abs(x) < 4, 2, 1).astype(np.uint8),
    }
    height = -4 * np.cos(x / 5) + 2 * np.sin((y + x / 3) / 4)
    sheet = Mesh(np.c_[x, y, height], np.r_[np.c_[a, b, c], np.c_[a, c, d]], attributes)
    with starting(folder, "palate", "Sheet") as case:
        mesh_shapes.finish_case(case, {"palate": sheet}, {"mirror": True})
    return folder

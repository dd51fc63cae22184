"""The dense stage: one surface that all the views agree with, as a cloud of its confirmed points."""

import numpy as np
import torch

from toothstudio.case.stage import Findings, StageContext
from toothstudio.devices import on_best_device, side_by_side
from toothstudio.geometry.mesh import Mesh
from toothstudio.palate.advice import film_again
from toothstudio.palate.certainty import expected_errors
from toothstudio.palate.cloud import SEEN_ERROR, Cloud
from toothstudio.palate.evidence import exposure_of, gather
from toothstudio.palate.keyframes import read_keyframes
from toothstudio.palate.pictures import Album, Pictures
from toothstudio.palate.refinement import refine, soft_normals
from toothstudio.palate.scene import (
    Scene,
    View,
    final_scene,
    first_depth,
    neighbours,
    spread_views,
    thinned,
    views_of,
)
from toothstudio.palate.sheet import Sheet, in_bands
from toothstudio.palate.sweep import merged, swept_depth
from toothstudio.palate.trimming import large_pieces, with_holes
from toothstudio.progress import Report, portion

_REFERENCES = 10
_VIEWS_EACH = 16
_SWEEP_PIXEL = 0.2
_LEVELS = ((0.1, 12, 0.2, 0.45), (0.07, 6, 0.55, 0.9))
"""The width of a pixel, the number of steps, and their span of the progress. Edges are halved in between."""
_COLOUR_PIXEL = 0.17
_MOST_VIEWS = 80
_WORST_ERROR = 0.4
_MIN_SEEN = 0.25
_SPOT = 0.003
_DISAGREE = "The views disagree about most of the surface: it moved, or the picture is too blurred."


def measure_depths(context: StageContext) -> Findings:
    scene = final_scene(context.case)
    scene = scene.with_views(np.array(thinned(scene.posed.tolist(), _MOST_VIEWS)))
    views = views_of(scene, read_keyframes(context.case)[1])
    cloud, faces, explained = on_best_device(
        lambda device: _whole_cloud(scene, views, device, context.report)
    )
    seen = float(np.mean(cloud.error < SEEN_ERROR))
    if seen < _MIN_SEEN:
        raise film_again(_DISAGREE)
    # Amid measured tissue, a doubtful point is still the best guess. Beyond it lie lips.
    mesh = Mesh(cloud.points, faces)
    # No view vouches for a pale landmark, which passes for a glint, but its points carry its colour.
    cloud = cloud[with_holes(mesh, cloud.error < _WORST_ERROR) & with_holes(mesh, cloud.views > 0, _SPOT)]
    cloud.save(context.output)
    return {
        "points": len(cloud.points),
        "measured_share": round(seen, 3),
        "shading_share": round(explained, 3),
    }


def _whole_cloud(
    scene: Scene, views: dict[int, View], device: torch.device, report: Report
) -> tuple[Cloud, np.ndarray, float]:
    """Every vertex, the faces between them, and the share of the changing brightness that they explain."""
    album = Album(list(views.values()), device)
    sheet, lighting = _rough_sheet(scene, views, album.patterns(_SWEEP_PIXEL)), None
    for level, (width, steps, start, end) in enumerate(_LEVELS):
        sheet, pictures = sheet.subdivided() if level else sheet, album.details(width)
        lighting = refine(sheet, pictures, steps, lighting, portion(report, start, end))
    assert lighting
    soft = soft_normals(sheet)
    exposure = exposure_of(pictures, sheet.points, soft, sheet.spacing)
    evidence = gather(pictures, lighting, sheet.points, soft, exposure)
    errors = expected_errors(sheet, evidence)
    confidence = 1 / (1 + (errors / SEEN_ERROR) ** 4)
    colours = _colours(sheet, album.colours(_COLOUR_PIXEL), exposure)
    agreeing = np.ceil((evidence.views - 1).clip(0) * np.minimum(2 * confidence, 1)).astype(np.int16)
    return (
        Cloud(sheet.points, sheet.normals, colours, confidence, errors, agreeing),
        sheet.faces,
        lighting.explained,
    )


def _colours(sheet: Sheet, pictures: Pictures, exposure: torch.Tensor) -> np.ndarray:
    """The weighted mean of the views that show each vertex, or else that of its neighbours."""
    channels = pictures.at(pictures.project(pictures.tensor(sheet.points))[0])
    sums = torch.stack([(channel * exposure).sum(0) for channel in channels], 1).cpu().numpy()
    sums += 0.002 * sheet.blurred(sums, 0.5) + 1e-6 * sums.mean(0)
    return np.rint(sums[:, :3] / sums[:, 3:]).astype(np.uint8)


def _rough_sheet(scene: Scene, views: dict[int, View], patterns: Pictures) -> Sheet:
    places, references = list(views), spread_views(scene, _REFERENCES)

    def depth_map(number: int) -> np.ndarray:
        others = [places.index(other) for other in thinned(neighbours(scene, number), _VIEWS_EACH, number)]
        return swept_depth(views[number], patterns[others], first_depth(scene, views[number], number))

    maps = list(side_by_side(depth_map, references))
    mesh = merged([views[number] for number in references], maps, patterns.layers.device)
    if not len(mesh.faces):
        raise film_again(_DISAGREE)
    sheet = Sheet(in_bands(large_pieces(mesh)))
    for flattening in (1, 1, 0, 0, 0):
        sheet.relax(flattening)
    return sheet

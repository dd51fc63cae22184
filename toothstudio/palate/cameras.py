"""The third stage: where the phone was for each keyframe."""

import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.palate.advice import TOO_LITTLE_PARALLAX, film_again
from toothstudio.palate.colmap import adjusted, first_solution, write_sparse
from toothstudio.palate.flow import holds, refined
from toothstudio.palate.keyframes import Film, Keyframe, read_keyframes
from toothstudio.palate.parallel import in_parallel
from toothstudio.palate.rejoin import rejoined
from toothstudio.palate.scene import (
    Scene,
    first_depth,
    homogeneous,
    neighbours,
    read_scene,
    spread_views,
    thinned,
    unit,
    views_of,
)
from toothstudio.palate.soundness import (
    depth_resolution,
    parallax_degrees,
    require_parallax,
    require_resolution,
    sound_part,
    turned_inside_out,
)
from toothstudio.palate.stereo import overlay, refined_depth
from toothstudio.palate.tracks import TRACKS_FILE, best_tracks
from toothstudio.progress import Report, portion

UNITS_ACROSS = 45.0
_FIRST_TRACKS = 700
_ANCHORS = 3
_MIN_CORRELATION = (0.35, 0.45)
"""With the other views' mean, at each level. Chance gives about half of this."""
_CLEARLY_WORSE = 1.05
_TRACKS_EACH = 500


def solve_cameras(context: StageContext) -> Findings:
    film, keyframes = read_keyframes(context.case)
    tracks = np.load(context.case.stage_folder("tracks") / TRACKS_FILE)
    in_parallel(lambda keyframe: keyframe.texture, keyframes)
    few = tracks[:: len(tracks) // _FIRST_TRACKS + 1]
    scene = adjusted(first_solution(few, film, context.draft), film, pixels=1.0)
    require_parallax(scene, degrees=1.5)  # A still phone gives nothing that could be refined.
    sound = sound_part(scene.with_tracks(tracks)).posed
    scene = _right_side_out(scene.with_views(sound), film)
    context.report(0.25)
    scene = rejoined(scene.with_tracks(tracks), tracks, keyframes, film)
    for level, start, end in ((1, 0.3, 0.5), (0, 0.55, 0.9)):
        wide = _rematched(scene, keyframes, level, portion(context.report, start, end))
        scene = sound_part(adjusted(scene.with_tracks(wide), film))
    return _published(context, _upright(adjusted(scene, film)), film)


def solve_again(context: StageContext) -> Findings:
    """Without the points that the shape prior rejected, and in the same coordinates."""
    film, _ = read_keyframes(context.case)
    scene = read_scene(context.case.stage_folder("cameras"))
    kept = np.load(context.case.stage_folder("prior") / "kept.npy")
    before = sound_part(scene.keeping(kept[:, None]))
    after = adjusted(before, film)
    return _published(context, after.moved_onto(before), film)


def _published(context: StageContext, scene: Scene, film: Film) -> Findings:
    require_parallax(scene)
    require_resolution(scene)
    scene.save(context.output)
    write_sparse(scene, film, context.draft / "sparse")
    return {
        "cameras": len(scene.posed),
        "points": len(scene.points),
        "focal_pixels": round(float(scene.lens[0, 0] * film.full_size[0] / film.size[0]), 1),
        "error_pixels": round(float(np.nanmedian(scene.errors())), 3),
        "depth_resolution": round(depth_resolution(scene), 3),
        "parallax_degrees": round(parallax_degrees(scene), 1),
    }


def _right_side_out(scene: Scene, film: Film) -> Scene:
    """Of a scene and its reversed relief, the one that explains the tracks better."""
    candidates = [adjusted(each, film, pixels=1.0) for each in (scene, turned_inside_out(scene))]
    misfits = [np.nanmean(np.log1p(each.errors() ** 2)) for each in candidates]
    # The adjustment may turn one into the other. If both stand and fit alike, left cannot be told from right.
    linear = np.linalg.lstsq(homogeneous(candidates[0].points), candidates[1].points, rcond=None)[0][:3]
    if np.linalg.det(linear) <= 0 and max(misfits) < _CLEARLY_WORSE * min(misfits):
        raise film_again(TOO_LITTLE_PARALLAX)
    return candidates[int(np.argmin(misfits))]


def _rematched(scene: Scene, keyframes: list[Keyframe], level: int, report: Report) -> np.ndarray:
    """Tracks through all views within reach, however far apart in time, guided by the scene so far.

    They close the loop that the phone made, and their wide angles fix the lens and the depth of the relief.
    """
    views = views_of(scene, keyframes)

    def tracks_from(anchor: int) -> np.ndarray:
        own, near, matches = views[anchor], neighbours(scene, anchor), {}
        few = [views[number] for number in thinned(near, 16)]
        depth, _ = refined_depth(own, few, first_depth(scene, own, anchor), (1, 1, 1))
        laid = overlay(own, [views[number] for number in near], depth, level)
        for place, number in enumerate(near):
            target = {level: laid.without(place)}
            match, correlation = refined(target, keyframes[number], laid.matches[place], (level, level))
            margin = (correlation - _MIN_CORRELATION[level]) * (laid.exposure[place] > 0.5)
            if holds(own.keyframe, margin > 0):
                matches[number] = match, margin
        return best_tracks(keyframes, anchor, matches, _TRACKS_EACH)

    return np.concatenate(in_parallel(tracks_from, spread_views(scene, _ANCHORS), report))


def _upright(scene: Scene) -> Scene:
    """Centred and of a palate's size, with the cameras towards +z and the top of the picture towards +y."""
    posed = scene.posed
    z = unit(scene.directions[posed].mean(0))
    x = unit(np.cross(-scene.poses[posed, 1, :3].mean(0), z))
    axes = np.array([x, np.cross(z, x), z])
    low, high = np.quantile(scene.points @ axes.T, [0.005, 0.995], axis=0)
    middle, factor = (low + high) / 2 @ axes, UNITS_ACROSS / (high - low).max()
    return scene.moved(factor, axes, middle)

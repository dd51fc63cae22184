"""The "cameras" and "adjusted" stages: where the phone was for each keyframe."""

from pathlib import Path

import numpy as np

from toothstudio.case.stage import Findings, StageContext
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.palate.advice import TOO_LITTLE_PARALLAX, film_again
from toothstudio.palate.colmap import adjusted, first_solution, write_sparse
from toothstudio.palate.flow import holds, refined
from toothstudio.palate.keyframes import Film, Keyframe, read_film, read_keyframes
from toothstudio.palate.parallel import in_parallel
from toothstudio.palate.rejoin import rejoined, some
from toothstudio.palate.scene import (
    Scene,
    first_depth,
    homogeneous,
    neighbours,
    read_scene,
    spread_views,
    thinned,
    views_of,
)
from toothstudio.palate.shutter import with_shutter
from toothstudio.palate.soundness import (
    depth_resolution,
    parallax_degrees,
    require_parallax,
    require_resolution,
    sound_part,
    still_part,
    turned_inside_out,
)
from toothstudio.palate.stereo import overlay, refined_depth
from toothstudio.palate.tracks import TRACKS_FILE, best_tracks
from toothstudio.progress import Report, portion

UNITS_ACROSS = 45.0
_FIRST_TRACKS = 700
_ANCHORS = 3
_MIN_CORRELATION = 0.35
"""With the other views' mean. Chance gives about half of this."""
_CLEARLY_WORSE = 1.05
_TRACKS = 1500
_SEED_VIEWS = 30
_CENTRAL_SHARE = 0.4


def solve_cameras(context: StageContext) -> Findings:
    film, keyframes = read_keyframes(context.case)
    stages = [name for name in ("tracks", "matches") if name in context.case.record.stages]
    tracks = np.concatenate([np.load(context.case.stage_folder(name) / TRACKS_FILE) for name in stages])
    seed = _seed(_central(tracks, keyframes), film, context.draft)
    context.report(0.15)
    scene = still_part(rejoined(_right_side_out(seed, film)[0], tracks, film).with_tracks(tracks))
    tracks = scene.tracks
    scene, clear = _right_side_out(scene.with_tracks(some(tracks, _FIRST_TRACKS)), film)
    if not clear:
        raise film_again(TOO_LITTLE_PARALLAX)
    in_parallel(lambda keyframe: keyframe.texture.level(0), keyframes)
    scene = _settled(scene.with_tracks(some(tracks, 2 * _TRACKS)), film)
    scene = scene.with_tracks(_rematched(scene, keyframes, portion(context.report, 0.3, 0.9)))
    scene = sound_part(_settled(scene, film))
    return _published(context, _upright(_settled(scene, film)), film)


def solve_again(context: StageContext) -> Findings:
    """Without the points that the shape prior rejected, and in the same coordinates."""
    film = read_film(context.case)
    scene = read_scene(context.case.stage_folder("cameras"))
    kept = np.load(context.case.stage_folder("prior") / "kept.npy")
    before = sound_part(scene.keeping(kept[:, None]))
    return _published(context, _settled(before, film).moved_onto(before), film)


def _settled(scene: Scene, film: Film) -> Scene:
    """Shears come last. Fitted first, they would hide a skewed shape from the adjustment."""
    return with_shutter(adjusted(scene, film, iterations=6))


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


def _central(tracks: np.ndarray, keyframes: list[Keyframe]) -> np.ndarray:
    """The tracks nearest the middle of the masks. Lips and gloves that a mask took in lie round its edge."""
    insides = [np.argwhere(keyframe.mask[::4, ::4])[:, ::-1] * 4 + keyframe.origin for keyframe in keyframes]
    offsets = tracks - [inside.mean(0) for inside in insides]
    radii = np.nanmean(np.linalg.norm(offsets, axis=2) / np.sqrt(list(map(len, insides))), axis=1)
    return tracks[np.sort(np.argsort(radii)[: max(int(_CENTRAL_SHARE * len(tracks)), _FIRST_TRACKS)])]


def _seed(tracks: np.ndarray, film: Film, scratch: Path) -> Scene:
    """A sound set of cameras to grow from. The mapper's time goes with the square of its views."""
    few = some(tracks, _FIRST_TRACKS).copy()
    few[:, np.arange(few.shape[1]) % (few.shape[1] // _SEED_VIEWS or 1) > 0] = np.nan
    scene = adjusted(first_solution(few, film, scratch), film, pixels=1.0)
    require_parallax(scene, degrees=1.5)  # A still phone gives nothing that could be refined.
    return scene.with_views(sound_part(scene.with_tracks(tracks)).posed)


def _right_side_out(scene: Scene, film: Film) -> tuple[Scene, bool]:
    """Of a scene and its reversed relief, the one that explains the tracks better, and if it clearly does."""
    candidates = [adjusted(each, film, pixels=1.0) for each in (scene, turned_inside_out(scene))]
    misfits = [np.nanmean(np.log1p(each.errors() ** 2)) for each in candidates]
    # The adjustment may turn one into the other. If both stand and fit alike, left cannot be told from right.
    linear = np.linalg.lstsq(homogeneous(candidates[0].points), candidates[1].points, rcond=None)[0][:3]
    clear = np.linalg.det(linear) > 0 or max(misfits) > _CLEARLY_WORSE * min(misfits)
    return candidates[int(np.argmin(misfits))], clear


def _rematched(scene: Scene, keyframes: list[Keyframe], report: Report) -> np.ndarray:
    """Tracks through all views within reach, however far apart in time, guided by the scene so far.

    They are matched with the mean of many views, which is cleaner than any one, and their wide angles
    fix the lens and the depth of the relief.
    """
    views, anchors = views_of(scene, keyframes), spread_views(scene, _ANCHORS)

    def tracks_from(anchor: int) -> np.ndarray:
        own, near, matches = views[anchor], neighbours(scene, anchor), {}
        few = [views[number] for number in thinned(near, 16)]
        depth = refined_depth(own, few, first_depth(scene, own, anchor), (1, 1, 1))
        laid = overlay(own, [views[number] for number in near], depth, 0)
        for place, number in enumerate(near):
            target = {0: laid.without(place)}.__getitem__
            match, correlation = refined(target, keyframes[number], laid.matches[place], (0, 0), clean=True)
            margin = (correlation - _MIN_CORRELATION) * (laid.exposure[place] > 0.5)
            if holds(own.keyframe, margin > 0):
                matches[number] = match, margin
        return best_tracks(keyframes, anchor, matches, max(_TRACKS // len(anchors), _TRACKS // 6))

    return np.concatenate(in_parallel(tracks_from, anchors, report))


def _upright(scene: Scene) -> Scene:
    """Centred and of a palate's size, with the cameras towards +z and the top of the picture towards +y."""
    posed = scene.posed
    z = unit_vectors(scene.directions[posed].mean(0))
    x = unit_vectors(np.cross(-scene.poses[posed, 1, :3].mean(0), z))
    axes = np.array([x, np.cross(z, x), z])
    low, high = np.quantile(scene.points @ axes.T, [0.005, 0.995], axis=0)
    middle, factor = (low + high) / 2 @ axes, UNITS_ACROSS / (high - low).max()
    return scene.moved(factor, axes, middle)

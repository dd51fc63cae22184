"""Correct matches of LoFTR and of tuned SIFT, on keyframes 20° to 35° apart.

python benchmarks/matcher.py CASE CLIP [--weights FILE] [--views N]

CASE is a finished case, and CLIP the folder with its truth.ply and truth.npz. A match is correct if it lies
within 3 pixels of where the true surface and cameras put it. SIFT is tuned on these same pairs.
"""

import argparse
import json
from collections.abc import Callable
from itertools import combinations, product
from pathlib import Path

import cv2
import numpy as np
import torch
from clip_truth import true_cameras
from vtkmodules.vtkCommonCore import reference
from vtkmodules.vtkCommonDataModel import vtkStaticCellLocator
from vtkmodules.vtkIOPLY import vtkPLYReader

from toothstudio.case.folder import read_case
from toothstudio.geometry.vectors import unit_vectors
from toothstudio.palate.keyframes import Keyframe, read_keyframes
from toothstudio.palate.matcher_network import Matcher
from toothstudio.palate.matcher_weights import find_weights
from toothstudio.palate.scene import View, views_of
from toothstudio.palate.texture import matt_pixels, resized, without_gaps

CORRECT_PIXELS = 3
RATIOS = (0.8, 0.9, 1.0)
"""Lowe's test. At 1, every mutual nearest neighbour counts: the most correct matches, and the most wrong."""


def equalised(keyframe: Keyframe) -> np.ndarray:
    return cv2.createCLAHE(8, (8, 8)).apply(cv2.cvtColor(keyframe.image, cv2.COLOR_RGB2GRAY))


def band_passed(keyframe: Keyframe) -> np.ndarray:
    pattern = sum(resized(without_gaps(keyframe.texture.level(n)), keyframe.mask.shape) for n in range(3))
    return np.clip(128 + 20 * pattern, 0, 255).astype(np.uint8)


def sift_features(keyframe: Keyframe, enhance: Callable, upright: bool) -> tuple[np.ndarray, np.ndarray]:
    """RootSIFT with almost no contrast threshold, inside the mask and away from glints."""
    sift, picture = cv2.SIFT.create(8000, contrastThreshold=0.002, edgeThreshold=20), enhance(keyframe)
    points = sift.detect(picture, matt_pixels(keyframe.image, keyframe.mask).astype(np.uint8))
    if upright:
        points = list({point.pt: point for point in points}.values())
        for point in points:
            point.angle = 0
    points, descriptors = sift.compute(picture, points)
    return np.array([point.pt for point in points]), unit_vectors(np.sqrt(descriptors))


def sift_matches(first: tuple, second: tuple) -> tuple[np.ndarray, np.ndarray]:
    """Mutual nearest neighbours, and each one's ratio to the next nearest."""
    likeness = torch.from_numpy(first[1]) @ torch.from_numpy(second[1]).T
    best, nearest = (each.numpy() for each in likeness.topk(2))
    mutual = best[:, 0] == likeness.amax(0).numpy()[nearest[:, 0]]
    ratios = np.sqrt((1 - best[:, 0]) / (1 - best[:, 1]))
    return np.stack([first[0], second[0][nearest[:, 0]]], 1)[mutual], ratios[mutual]


def correct(surface: vtkStaticCellLocator, first: View, second: View, pixels: np.ndarray) -> np.ndarray:
    """1 or 0 for each match, and NaN for one that starts beside the true surface."""
    rays = unit_vectors(np.c_[pixels[:, 0], np.ones(len(pixels))] @ np.linalg.inv(first.projection[:, :3]).T)
    points, start = np.full((len(rays), 3), np.nan), first.centre
    for point, end in zip(points, start + 1000 * rays, strict=True):
        hit = [0.0] * 3
        if surface.IntersectWithLine(start, end, 1e-6, reference(0.0), hit, [0.0] * 3, reference(0)):
            point[:] = hit
    misses = np.linalg.norm(second.project(points)[0] - pixels[:, 1], axis=1)
    return np.where(np.isnan(misses), np.nan, misses < CORRECT_PIXELS)


def summary(marks: list[np.ndarray]) -> dict[str, float]:
    every = np.concatenate(marks)
    return {"correct": round(np.nansum(every) / len(marks), 1), "precision": round(np.nanmean(every), 3)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--weights")
    parser.add_argument("--views", type=int, default=8, help="all pairs among this many keyframes are tried")
    options = parser.parse_args()
    film, keyframes = read_keyframes(read_case(options.case))
    scene = true_cameras(options.clip, film)
    views = views_of(scene, keyframes)
    chosen = np.linspace(0, len(keyframes) - 1, options.views).astype(int).tolist()
    pairs = [(a, b) for a, b in combinations(chosen, 2) if 20 <= scene.angles_from(a)[b] <= 35]
    reader, surface = vtkPLYReader(), vtkStaticCellLocator()
    reader.SetFileName(str(options.clip / "truth.ply"))
    reader.Update()
    surface.SetDataSet(reader.GetOutput())
    surface.BuildLocator()

    loftr = Matcher(find_weights(options.weights)[0], [keyframes[n] for n in chosen], torch.device("cpu"))
    marks = [correct(surface, views[a], views[b], loftr.match(*map(chosen.index, (a, b)))) for a, b in pairs]
    print(f"LoFTR, mean of {len(pairs)} pairs", json.dumps(summary(marks)), flush=True)
    for enhance, upright in product((equalised, band_passed), (False, True)):
        features = {number: sift_features(keyframes[number], enhance, upright) for number in chosen}
        found = [sift_matches(features[a], features[b]) for a, b in pairs]
        marks = [
            correct(surface, views[a], views[b], each[0]) for (a, b), each in zip(pairs, found, strict=True)
        ]
        for ratio in RATIOS:
            kept = [mark[each[1] <= ratio] for mark, each in zip(marks, found, strict=True)]
            print(f"SIFT, {enhance.__name__}, {upright=}, {ratio=}", json.dumps(summary(kept)), flush=True)


if __name__ == "__main__":
    main()

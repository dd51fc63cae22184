"""Cameras of the real photos of a plaster figure, against those measured by its gantry.

python benchmarks/dino.py SHARED [CASE]

A CASE that is already finished is scored as it is.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pycolmap
from measuring import timed
from scipy.spatial.distance import pdist
from trimesh.registration import procrustes


def camera_errors(case: Path, truth: Path) -> dict[str, float]:
    """Centres after the best similarity that does not mirror, in per cent of the path's extent."""
    rows = [line.split() for line in truth.read_text().splitlines()[1:]]
    poses = {name: np.array(values, float)[9:] for name, *values in filter(None, rows)}
    true = {name: -pose[:9].reshape(3, 3).T @ pose[9:] for name, pose in poses.items()}
    model = pycolmap.Reconstruction(case / "sparse")
    images = [model.image(number) for number in model.reg_image_ids()]
    targets = np.array([true[image.name] for image in images])
    centres = np.array([image.projection_center() for image in images])
    _, moved, _ = procrustes(centres, targets, reflection=False)
    errors = 100 * np.linalg.norm(moved - targets, axis=1) / pdist(list(true.values())).max()
    return {
        "cameras": len(images),
        "photos": len(true),
        "mean_percent": round(errors.mean(), 2),
        "worst_percent": round(errors.max(), 2),
        "focal_pixels": round(model.camera(1).focal_length),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("case", type=Path, nargs="?")
    options = parser.parse_args()
    footage = options.shared / "data/check/real-footage"
    with tempfile.TemporaryDirectory() as scratch:
        case = options.case or Path(scratch, "case")
        if not (case / "sparse").is_dir():
            print(json.dumps(timed("palate", footage / "plaster-dino", "-o", case, "--direct", "--no-prior")))
        print(json.dumps(camera_errors(case, footage / "plaster-dino-cameras.txt")))


if __name__ == "__main__":
    main()

"""Accuracy, time and memory of whole jobs on the evaluation data, with default settings.

python benchmarks/jobs.py SHARED [NAME ...]
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from measuring import scored, timed
from scipy.spatial.transform import Rotation

from toothstudio.geometry.mesh import transform_points
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.io.scans import read_scan
from toothstudio.io.volumes import write_nifti
from toothstudio.teeth.resample import resample

Centres = dict[str, np.ndarray]
Change = Callable[[Volume, Centres], tuple[Volume, Centres]]


def regridded(
    scan: Volume, centres: Centres, voxel_mm: float, tilt_degrees: float = 0
) -> tuple[Volume, Centres]:
    shape = tuple((np.ptp(scan.bounds, axis=0) / voxel_mm).astype(int))
    tilt = Rotation.from_euler("x", tilt_degrees, degrees=True).as_matrix()
    seen, upright = (Grid.around(scan.bounds.mean(0), shape, turn * voxel_mm) for turn in (tilt, np.eye(3)))
    voxels = resample(scan, seen, float(scan.voxels[0, 0, 0])).round().short().numpy()
    move = upright.affine @ np.linalg.inv(seen.affine)
    return Volume(voxels, upright.affine), {name: transform_points(move, c) for name, c in centres.items()}


def regreyed(scan: Volume, centres: Centres) -> tuple[Volume, Centres]:
    table = (3000 + 60000 * np.linspace(0, 1, int(scan.voxels.max()) + 1) ** 0.8).astype(np.uint16)
    return Volume(table[scan.voxels], scan.affine), centres


def noisy(scan: Volume, centres: Centres) -> tuple[Volume, Centres]:
    """In 0.3 mm voxels, with a spread of 15 % of the scan's bright tissue."""
    scan, _ = regridded(scan, centres, 0.3)
    spread = 0.15 * (np.quantile(scan.voxels, 0.99) - np.median(scan.voxels))
    noise = np.random.default_rng(0).standard_normal(scan.voxels.shape, np.float32) * spread
    return Volume((scan.voxels + noise).round().astype(np.int16), scan.affine), centres


def cropped(
    scan: Volume, centres: Centres, around: list[str], reach_mm: list[float]
) -> tuple[Volume, Centres]:
    """The truth keeps the teeth whose centres lie in the field; score.py calls any others wrong."""
    middle = np.mean([centres[name] for name in around], axis=0)
    box, grid = scan.grid.part_covering(np.array([middle - reach_mm, middle + reach_mm]))
    inside = {name: c for name, c in centres.items() if (np.abs(c - middle) < reach_mm).all()}
    return Volume(scan.voxels[box], grid.affine), inside


VARIANTS: dict[str, Change] = {
    "real-0.3mm": partial(regridded, voxel_mm=0.3),
    "real-0.5mm": partial(regridded, voxel_mm=0.5),
    "real-tilted": partial(regridded, voxel_mm=0.3, tilt_degrees=15),
    "real-greys": regreyed,
    "real-noisy": noisy,
    "real-lower-jaw": partial(cropped, around=["34", "44"], reach_mm=[60, 60, 10.5]),
    "real-5cm": partial(cropped, around=["24", "35"], reach_mm=[25, 25, 25]),
}


def teeth_job(shared: Path, scratch: Path, scan: Path, truth: Path | None = None) -> dict:
    figures: dict = timed("teeth", scan, "-o", scratch / "case")
    teeth = json.loads((scratch / "case/case.json").read_text())["stages"]["surface"]["findings"]["teeth"]
    figures |= {"teeth": len(teeth), "flags": {name: t["flags"] for name, t in teeth.items() if t["flags"]}}
    return figures | (scored(shared, "teeth", scratch / "case/teeth", truth) if truth else {})


def variant_job(shared: Path, scratch: Path, change: Change) -> dict:
    real = shared / "data/check/cbct-real"
    centres = {name: np.array(c) for name, c in json.loads((real / "tooth-centres.json").read_text()).items()}
    scan, centres = change(read_scan(real / "dicom").volume, centres)
    write_nifti(scan, scratch / "scan.nii.gz")
    (scratch / "truth.json").write_text(json.dumps({name: c.tolist() for name, c in centres.items()}))
    figures = teeth_job(shared, scratch, scratch / "scan.nii.gz", scratch / "truth.json")
    del figures["peak_gb"]  # A child starts from this process's peak, which making the variant has raised.
    return figures


def palate_job(shared: Path, scratch: Path, clip: Path) -> dict:
    way = "--mirror" if clip.name.endswith("mirror") else "--direct"
    figures = timed("palate", clip / "video.mp4", "-o", scratch / "case", way)
    return figures | scored(shared, "palate", scratch / "case/palate-unscaled.ply", clip)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    check = options.shared / "data/check"
    jobs: dict[str, Callable[[Path, Path], dict]] = {
        "real": partial(
            teeth_job, scan=check / "cbct-real/dicom", truth=check / "cbct-real/tooth-centres.json"
        ),
        "phantom": partial(
            teeth_job, scan=check / "cbct-phantom/scan.nii.gz", truth=check / "cbct-phantom/teeth"
        ),
        "one-molar": partial(teeth_job, scan=check / "cbct-one-molar"),
        "toothless": partial(teeth_job, scan=check / "ct-toothless"),
        **{name: partial(variant_job, change=change) for name, change in VARIANTS.items()},
        **{clip.name: partial(palate_job, clip=clip) for clip in sorted((check / "palate-clips").iterdir())},
    }
    for name in options.names or jobs:
        with tempfile.TemporaryDirectory() as scratch:
            print(name, json.dumps(jobs[name](options.shared, Path(scratch))), flush=True)


if __name__ == "__main__":
    main()

"""Simulated inputs for speed.py, from seeds that nothing else uses. Each maker needs a process of its own."""

import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np

import toothstudio

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

SEED = 31_000
CLEFT = "left"


def scan(path: Path, large: bool) -> None:
    """DICOM: a 5 cm field at 0.3 mm, or both jaws in 600 × 600 × 450 voxels of 0.2 mm."""
    import torch
    from scan_files import dicom_slices, save

    from toothstudio.geometry.volume import Grid, Volume
    from toothstudio.teeth.resample import resample
    from toothstudio.training.scan_simulator import simulate_scan
    from toothstudio.training.tooth_forms import random_form
    from toothstudio.training.tooth_library import load_library

    known = simulate_scan(partial(random_form, load_library()), SEED + large, 0.45 if large else 0.3, True)
    grid = Grid.around(np.array([0, 35, -2]), (600, 600, 450), np.eye(3) * 0.2)
    grid = grid if large else Grid.around(np.array([26, 26, 0]), (166, 166, 166), np.eye(3) * 0.3)
    voxels = resample(known.scan, grid, -0.6).add_(torch.randn(grid.shape), alpha=0.03).mul_(1000).short()
    save(dicom_slices(Volume(voxels.numpy(), grid.affine)), path)


def case(path: Path, _: bool) -> None:
    toothstudio.segment_teeth(path.with_name("scan"), path)


def video(path: Path, large: bool) -> None:
    """6 s of 640 × 480, or 12 s of 1920 × 1080."""
    from toothstudio.training.cleft import make_cleft
    from toothstudio.training.mouth_camera import Filming
    from toothstudio.training.mouth_clip import write_clip

    filming = Filming(True, 12, 25, 1920, 1080) if large else Filming(True, 6, 25, 640, 480)
    write_clip(make_cleft(CLEFT, SEED + large), filming, scratch := path.with_suffix(""), SEED + large)
    (scratch / "video.mp4").rename(path)
    shutil.rmtree(scratch)


def cast(path: Path, large: bool) -> None:
    from toothstudio.training.cleft import make_cleft

    toothstudio.write_mesh(make_cleft(CLEFT, SEED + large, voxel_mm=0.17 if large else 0.6).tissue, path)


def jaw(path: Path, large: bool, seed: int = SEED) -> None:
    """An intra-oral scan of the case's lower teeth, in any pose."""
    from trimesh.remesh import subdivide

    from toothstudio.training.intraoral_scan import random_pose, simulate_intraoral_scan

    found = toothstudio.open_case(path.with_name("case"))
    teeth = {name: tooth for name, tooth in toothstudio.current_teeth(found).items() if name[0] in "34"}
    meshes = {name: mesh for name, mesh in toothstudio.current_meshes(found).items() if name in teeth}
    scanned = simulate_intraoral_scan(meshes, teeth, seed, edge_mm=0.12 if large else 0.3)
    if large:
        scanned = toothstudio.Mesh(*subdivide(scanned.vertices, scanned.faces))
    toothstudio.write_mesh(scanned.transformed(random_pose(seed)), path)


MAKERS = {
    "scan": scan,
    "case": case,
    "video.mp4": video,
    "cast.stl": cast,
    "jaw.stl": jaw,
    "jaw-again.stl": partial(jaw, seed=SEED + 1),
}

if __name__ == "__main__":
    MAKERS[Path(sys.argv[1]).name](Path(sys.argv[1]), Path(sys.argv[1]).parent.name == "large")

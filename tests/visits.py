"""A patient of drawn teeth in drawn bone, who can be scanned more than once."""

import numpy as np
from mesh_shapes import finish_case, molar
from scipy import ndimage
from trimesh.transformations import translation_matrix

from toothstudio.case.folder import SCAN_FILE, starting
from toothstudio.case.record import StageRecord
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.io.volumes import write_nifti

PLACES = {"46": (-14, 8, -4), "41": (-6, -6, -4), "31": (6, -6, -4), "36": (14, 8, -4)}


def visit(folder, head=None, moves=None, bone_seed=0, tooth=None):
    """`head` is the pose in the scanner, and `moves` take teeth elsewhere in the bone."""
    head = np.eye(4) if head is None else head
    grid = Grid.around(np.array([0, 0, -14.0]), (80, 70, 60), np.eye(3) * 0.8)
    bone = ndimage.gaussian_filter(np.random.default_rng(bone_seed).normal(size=grid.shape), 3)
    with starting(folder, "teeth") as case:
        write_nifti(
            Volume((500 + 250 * bone / bone.std()).astype(np.int16), head @ grid.affine), folder / SCAN_FILE
        )
        greys = {"greys": {"soft_tissue": 0, "dentin": 1000}}
        case.record.stages |= {"scan": StageRecord("", {}, {}, {}), "outline": StageRecord("", {}, {}, greys)}
        poses = {n: head @ translation_matrix(p) @ (moves or {}).get(n, np.eye(4)) for n, p in PLACES.items()}
        finish_case(case, {name: (tooth or molar()).transformed(pose) for name, pose in poses.items()})
    return folder

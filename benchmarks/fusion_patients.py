"""Patients for the fusion benchmark: a case, the true teeth, and a simulated intra-oral scan of each jaw."""

from pathlib import Path

import numpy as np
import torch
from real_crowns import Crown
from surfaces import FIRST_SEED, pose_of

from toothstudio.geometry.isosurface import isosurface
from toothstudio.geometry.mesh import Mesh, transform_points
from toothstudio.geometry.narrow_band import sample_near_surface
from toothstudio.geometry.pieces import largest_piece
from toothstudio.geometry.simplify import simplified
from toothstudio.geometry.volume import Grid, Volume
from toothstudio.io.meshes import write_mesh
from toothstudio.io.volumes import write_nifti
from toothstudio.teeth.anatomy import fdi_number
from toothstudio.teeth.resample import values_at
from toothstudio.training.dentition import Placement
from toothstudio.training.scan_simulator import simulate_scan
from toothstudio.training.tooth_forms import Form, random_form
from toothstudio.training.tooth_library import load_library
from toothstudio.training.tooth_shapes import CONTACT_GAP_MM

_TRUTH_VOXEL_MM = 0.15


def simulate_patient(crowns: Path, library_file: Path, number: int, voxel_mm: float, folder: Path) -> None:
    """Writes scan.nii.gz and teeth/, as the phantom has them."""
    library, forms = load_library(library_file), []

    def make_form(rng: np.random.Generator, placement: Placement) -> Form:
        form = Crown.load(crowns, placement).on_root(random_form(library, rng, placement))
        forms.append((placement, form))
        return form

    simulated = simulate_scan(make_form, FIRST_SEED + number, voxel_mm, healthy=True)
    (folder / "teeth").mkdir(parents=True, exist_ok=True)
    for (placement, form), truth in zip(forms, simulated.teeth, strict=True):
        others = [t.distance for t in simulated.teeth if 0 < np.linalg.norm(t.centre - truth.centre) < 22]
        name = fdi_number(truth.upper, truth.left, truth.position)
        write_mesh(_true_mesh(placement, form, truth.distance, others), folder / "teeth" / f"{name}.ply")
    write_nifti(simulated.scan, folder / "scan.nii.gz")


def _true_mesh(placement: Placement, form: Form, rough: Volume, others: list[Volume]) -> Mesh:
    """Where two crowns would overlap, the simulator cuts each back."""
    to_local = np.linalg.inv(pose_of(placement))

    def distance(points: np.ndarray) -> np.ndarray:
        own = form(torch.from_numpy(transform_points(to_local, points)).float()).distance.numpy()
        rival = np.min([values_at(other, points) for other in others], axis=0)
        return np.maximum(own, CONTACT_GAP_MM - rival)

    def guess(grid: Grid) -> np.ndarray:
        points = transform_points(grid.affine, np.indices(grid.shape).reshape(3, -1).T)
        return values_at(rough, points).reshape(grid.shape)

    shape = tuple((np.ptp(rough.bounds, axis=0) / _TRUTH_VOXEL_MM).astype(int).tolist())
    field = sample_near_surface(
        distance, guess, Grid.around(rough.bounds.mean(0), shape, np.eye(3) * _TRUTH_VOXEL_MM)
    )
    return simplified(largest_piece(isosurface(field.voxels, field.affine)), 0.005)

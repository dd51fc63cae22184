"""The public API."""

from .case.folder import Case
from .case.meshes import current_meshes
from .case.record import Box, Brush, Crowns, Lasso, Length, Plane, Ridges
from .case.teeth import current_teeth, fused_teeth
from .errors import CancelledError, CaseError, InputError, JobError, ToothStudioError
from .geometry.cropping import cross_section
from .geometry.curvature import curvature
from .geometry.mesh import Mesh
from .io.meshes import read_mesh, write_mesh
from .io.scans import list_series
from .jobs.compare import Comparison, compare_meshes, write_error_map
from .jobs.corrections import (
    add_tooth,
    delete_tooth,
    merge_teeth,
    paint_tooth,
    renumber_tooth,
    split_tooth,
)
from .jobs.demo import demo_input, run_demo
from .jobs.doctor import SetupCheck, check_setup
from .jobs.edits import confirm_orientation, crop_case, open_case, redo_edit, undo_edit
from .jobs.evaluate import Evaluation, evaluate_teeth
from .jobs.export import export_case
from .jobs.fuse import Fusion, fuse_scan, fusions, unfuse_teeth
from .jobs.measure import (
    add_measurement,
    clear_measurements,
    measurements,
    tooth_movement,
    tooth_sizes,
    write_measurements,
)
from .jobs.palate import first_usable_frame, reconstruct_palate, revise_palate
from .jobs.plate import (
    PlateCheckError,
    analyse_palate,
    draw_sides,
    export_plate,
    make_plate,
    preview_plate,
    save_design,
)
from .jobs.scale import (
    check_marker,
    describe_size,
    scale_by_lengths,
    scale_by_marker,
    scale_like,
    write_marker_sheet,
)
from .jobs.teeth import import_scan, segment_teeth
from .jobs.train import Training, train_model
from .palate.smoothing import Smoothing
from .plate.checks import Check
from .plate.design import Dab, Design
from .plate.results import Plate, PlateSite
from .progress import Progress

__all__ = [
    "Box",
    "Brush",
    "CancelledError",
    "Case",
    "CaseError",
    "Check",
    "Comparison",
    "Crowns",
    "Dab",
    "Design",
    "Evaluation",
    "Fusion",
    "InputError",
    "JobError",
    "Lasso",
    "Length",
    "Mesh",
    "Plane",
    "Plate",
    "PlateCheckError",
    "PlateSite",
    "Progress",
    "Ridges",
    "SetupCheck",
    "Smoothing",
    "ToothStudioError",
    "Training",
    "add_measurement",
    "add_tooth",
    "analyse_palate",
    "check_marker",
    "check_setup",
    "clear_measurements",
    "compare_meshes",
    "confirm_orientation",
    "crop_case",
    "cross_section",
    "current_meshes",
    "current_teeth",
    "curvature",
    "delete_tooth",
    "demo_input",
    "describe_size",
    "draw_sides",
    "evaluate_teeth",
    "export_case",
    "export_plate",
    "first_usable_frame",
    "fuse_scan",
    "fused_teeth",
    "fusions",
    "import_scan",
    "list_series",
    "make_plate",
    "measurements",
    "merge_teeth",
    "open_case",
    "paint_tooth",
    "preview_plate",
    "read_mesh",
    "reconstruct_palate",
    "redo_edit",
    "renumber_tooth",
    "revise_palate",
    "run_demo",
    "save_design",
    "scale_by_lengths",
    "scale_by_marker",
    "scale_like",
    "segment_teeth",
    "split_tooth",
    "tooth_movement",
    "tooth_sizes",
    "train_model",
    "undo_edit",
    "unfuse_teeth",
    "write_error_map",
    "write_marker_sheet",
    "write_measurements",
    "write_mesh",
]

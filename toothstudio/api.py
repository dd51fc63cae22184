"""The public API. Import these names from `toothstudio`."""

from toothstudio.case.folder import Case
from toothstudio.case.meshes import current_meshes
from toothstudio.case.record import Length
from toothstudio.errors import CancelledError, CaseError, InputError, JobError, ToothStudioError
from toothstudio.geometry.curvature import curvature
from toothstudio.geometry.mesh import Mesh
from toothstudio.io.meshes import read_mesh, write_mesh
from toothstudio.io.scans import list_series
from toothstudio.jobs.compare import Comparison, compare_meshes, write_error_map
from toothstudio.jobs.demo import demo_input, run_demo
from toothstudio.jobs.edits import confirm_orientation, crop_case, open_case, undo_edit
from toothstudio.jobs.export import export_case
from toothstudio.jobs.palate import first_usable_frame, reconstruct_palate
from toothstudio.jobs.plate import (
    PlateCheckError,
    analyse_palate,
    draw_sides,
    export_plate,
    make_plate,
    preview_plate,
    save_design,
)
from toothstudio.jobs.scale import (
    check_marker,
    describe_size,
    scale_by_lengths,
    scale_by_marker,
    scale_like,
    write_marker_sheet,
)
from toothstudio.jobs.teeth import import_scan, segment_teeth
from toothstudio.plate.checks import Check
from toothstudio.plate.design import Dab, Design
from toothstudio.plate.measure import cross_section
from toothstudio.plate.results import Plate, PlateSite
from toothstudio.progress import Progress

__all__ = [
    "CancelledError",
    "Case",
    "CaseError",
    "Check",
    "Comparison",
    "Dab",
    "Design",
    "InputError",
    "JobError",
    "Length",
    "Mesh",
    "Plate",
    "PlateCheckError",
    "PlateSite",
    "Progress",
    "ToothStudioError",
    "analyse_palate",
    "check_marker",
    "compare_meshes",
    "confirm_orientation",
    "crop_case",
    "cross_section",
    "current_meshes",
    "curvature",
    "demo_input",
    "describe_size",
    "draw_sides",
    "export_case",
    "export_plate",
    "first_usable_frame",
    "import_scan",
    "list_series",
    "make_plate",
    "open_case",
    "preview_plate",
    "read_mesh",
    "reconstruct_palate",
    "run_demo",
    "save_design",
    "scale_by_lengths",
    "scale_by_marker",
    "scale_like",
    "segment_teeth",
    "undo_edit",
    "write_error_map",
    "write_marker_sheet",
    "write_mesh",
]

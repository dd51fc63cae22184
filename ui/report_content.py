"""What a report says."""

from toothstudio.jobs.compare import Comparison
from toothstudio.jobs.measure import tooth_sizes
from toothstudio.jobs.scale import describe_size
from toothstudio.teeth.movement import Movements

from .notation import Notation, short_name
from .report import Table
from .scene import Scene
from .shading import FIGURES
from .sources import verdict_of


def report_tables(
    scene: Scene, comparison: Comparison | None, movement: Movements | None, notation: Notation
) -> list[Table]:
    case = scene.document.case
    sizes = [
        (
            short_name(name, notation) + " *" * bool(scene.teeth[name].flags),
            f"{size.length_mm:.1f} mm",
            "–" if size.crown_width_mm is None else f"{size.crown_width_mm:.1f} mm",
            f"{size.volume_mm3:.0f} mm³",
        )
        for name, size in (tooth_sizes(case) if case else {}).items()
    ]
    moves = [
        (short_name(name, notation), f"{moved.mm:.1f} mm", f"{moved.degrees:.0f}°")
        for name, moved in (movement.teeth if movement else {}).items()
    ]
    measured = [(str(number), str(one)) for number, one in enumerate(scene.document.measurements, 1)]
    distances = [
        (name, *(f"{getattr(side, key):.2f} mm" for side in (comparison, comparison.reverse)))
        for key, name in FIGURES.items()
        if comparison
    ]
    tables: list[Table] = [
        [("Tooth", "Length", "Crown width", "Volume"), *sizes],
        [("Tooth", "Moved", "Turned"), *moves],
        [("Measurement", "Value"), *measured],
        [("Distance", "To reference", "From it"), *distances],
    ]
    return [table for table in tables if len(table) > 1]


def report_notes(scene: Scene, notation: Notation) -> list[str]:
    if not (case := scene.document.case):
        return []
    if case.kind == "palate":
        return [verdict_of(case).get("text", ""), describe_size(case)]
    flagged: dict[str, list[str]] = {}
    for name, tooth in scene.teeth.items():
        for flag in tooth.flags:
            flagged.setdefault(flag, []).append(short_name(name, notation))
    flags = "; ".join(f"{flag}: {', '.join(names)}" for flag, names in flagged.items())
    method = f"{notation} numbers. Sizes are of whole teeth. {inferred_detail(scene, notation)}"
    return [f"* {flags}.", method] if flags else [method]


def inferred_detail(scene: Scene, notation: Notation, voxel_mm: float | None = None) -> str:
    voxels = f"finer than the CBCT's voxels{f' ({voxel_mm:.2g} mm)' if voxel_mm else ''}"
    if not scene.fused:
        return f"Detail {voxels} is inferred, not measured."
    names = ", ".join(short_name(name, notation) for name in scene.fused)
    return (
        f"The visible crowns of {names} are from an intra-oral scan. Elsewhere, detail {voxels} is inferred."
    )

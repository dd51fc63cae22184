"""What the command line prints: progress on standard error, results on standard output."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

import toothstudio as api
from toothstudio.case.folder import Case
from toothstudio.case.meshes import mesh_path
from toothstudio.case.teeth import current_teeth, fused_teeth, lost_corrections
from toothstudio.progress import OnProgress, Progress


@contextmanager
def progress_bar() -> Iterator[OnProgress]:
    """A bar in a terminal. In a log, one line for each step."""
    layout = "{desc:<24}{percentage:3.0f}% |{bar}| {elapsed}"
    with tqdm(total=1.0, bar_format=layout, leave=False, disable=None) as bar:
        steps = set()

        def show(progress: Progress) -> None:
            if not bar.disable:
                bar.n = progress.fraction
                bar.set_description_str(progress.step)
            elif progress.step not in steps:
                print(f"{progress.fraction:4.0%} {progress.step}", file=sys.stderr)
            steps.add(progress.step)

        yield show


def describe_case(case: Case) -> str:
    lines = _teeth(case) if case.kind == "teeth" else _palate(case)
    if case.orientation_in_doubt:
        lines.append("The file did not say which side is left. Check that in the window before you export.")
    if case.stale_edits:
        lines.append("Earlier crops and sizes no longer apply, because the mesh was made again.")
    if lost_corrections(case):
        lines.append("Some corrections or fusions no longer apply, because their teeth were not found again.")
    return "\n".join(lines)


def count_teeth(case: Case) -> str:
    count = len(current_teeth(case))
    return {0: "no teeth", 1: "1 tooth"}.get(count, f"{count} teeth")


def _teeth(case: Case) -> list[str]:
    if not case.finished:
        scan = case.findings("scan")
        shape, voxel = (" x ".join(f"{value:g}" for value in scan[key]) for key in ("shape", "voxel_mm"))
        return [f"Imported {shape} voxels of {voxel} mm into {case.folder}."]
    teeth = current_teeth(case)
    if not teeth:
        return ["No teeth found. Check that the scan shows the jaws."]
    return [
        f"{count_teeth(case)} in {case.folder / 'teeth'}: {' '.join(teeth)}",
        *(f"  Check {name}: {'; '.join(tooth.flags)}" for name, tooth in teeth.items() if tooth.flags),
        *([f"  With scanned crowns: {' '.join(fused)}"] if (fused := fused_teeth(case)) else []),
    ]


def _palate(case: Case) -> list[str]:
    lines = [f"The palate is in {mesh_path(case, 'palate')}."]
    if verdict := case.findings("surface").get("verdict"):
        lines.append(verdict["text"])
    lines.append(api.describe_size(case))
    return lines if case.scale else [*lines, "Set it with 'toothstudio scale', or in the window."]


def describe_fusion(fusion: "api.Fusion") -> str:
    lines = [
        f"Fused in the {fusion.jaw} jaw: {' '.join(fusion.fused)}",
        f"The scanned crowns lie {fusion.mean_mm:.2f} mm from the CBCT's on average, "
        f"and 95 % within {fusion.p95_mm:.2f} mm.",
    ]
    return "\n".join(lines + [f"  {name} stays as it was: {why}." for name, why in fusion.left.items()])


def describe_comparison(comparison: "api.Comparison") -> str:
    rows = [f"{'mm':<19}{'mean':>8}{'RMS':>8}{'95 %':>8}{'max':>8}{'overlap':>9}"]
    for title, side in (("mesh to reference", comparison), ("reference to mesh", comparison.reverse)):
        figures = "".join(f"{value:8.3f}" for value in (side.mean_mm, side.rms_mm, side.p95_mm, side.max_mm))
        rows.append(f"{title:<19}{figures}{side.overlap:9.0%}")
    return "\n".join(rows)

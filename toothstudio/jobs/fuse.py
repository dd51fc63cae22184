"""Putting an intra-oral scan's crowns on a case's roots, and going back. Both can be undone."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from toothstudio.case.folder import Case
from toothstudio.case.meshes import cbct_meshes, store_for_edit
from toothstudio.case.record import Fuse, Fused, Unfuse, Verdict
from toothstudio.case.teeth import current_teeth, edit_file, fused_teeth, names_at
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.colouring import ERROR_LIMIT_MM
from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import mesh_volume
from toothstudio.io.meshes import Unit, read_own_mesh
from toothstudio.jobs.compare import MeshSource, read_measurable
from toothstudio.jobs.corrections import Folder, correcting, named_tooth
from toothstudio.jobs.export import write_signed_map
from toothstudio.progress import OnProgress, Progress, ignore
from toothstudio.teeth.contacts import clear_of, near, with_origin_of
from toothstudio.teeth.fusion_result import FusedJaw
from toothstudio.worker import call_in_worker

Pairs = Sequence[Sequence[Sequence[float]]]
"""Each is a point on the scan, in mm, and the same place on the case's teeth."""

_LEAST_SPREAD_MM = 1.0


@dataclass(frozen=True, eq=False)
class Fusion:
    """What one scan did, in the teeth's present names."""

    jaw: str
    fused: list[str]
    left: dict[str, str]
    """Teeth in the scan that stayed as they were, each with the reason."""
    transform: np.ndarray
    """The rigid 4×4 map from the scan, in mm, to the CBCT."""
    mean_mm: float
    p95_mm: float
    """Of the distances between the scanned crowns and the CBCT's."""
    map_file: Path

    def error_map(self) -> Mesh:
        """The aligned scan. Its "signed_mm" is positive outside the CBCT's teeth, and NaN on the gum."""
        return read_own_mesh(self.map_file)

    def write_error_map(
        self, path: str | PathLike[str], *, limit_mm: float = ERROR_LIMIT_MM, overwrite: bool = False
    ) -> Path:
        """As PLY: red where the scan lies outside the CBCT's teeth, blue inside, grey on the gum."""
        return write_signed_map(self.error_map(), path, limit_mm, overwrite)


def fuse_scan(
    folder: Folder,
    scan: MeshSource,
    *,
    unit: Unit | None = None,
    pairs: Pairs | None = None,
    on_progress: OnProgress = ignore,
    cancel: threading.Event | None = None,
) -> Fusion:
    """Give the teeth that an intra-oral scan of one jaw shows unchanged their scanned crowns.

    The scan may lie anywhere. If it cannot be placed unaided, give three or more `pairs`.
    """
    points = None if pairs is None else _checked_pairs(pairs)
    with correcting(folder) as case:
        if not (teeth := current_teeth(case)):
            raise CaseError("This case has no teeth to put crowns on.")
        on_progress(Progress("Reading the scan", 0.0))
        arguments = {"case": case, "scan": read_measurable([scan], unit)[0], "pairs": points}
        made: FusedJaw = call_in_worker(
            "Fusing", "toothstudio.teeth.fusion:fuse_crowns", arguments, on_progress, cancel
        )
        on_progress(Progress("Saving the teeth", 0.85))
        edit = Fuse(
            _settled(case, made.meshes, ()),
            made.jaw,
            tuple(Verdict(teeth[name].centre, reason) for name, reason in made.reasons.items()),
            tuple(map(tuple, made.transform.tolist())),
            round(float(made.gaps_mm.mean()), 3),
            round(float(np.quantile(made.gaps_mm, 0.95)), 3),
            store_for_edit(case, made.error_map),
            basis=case.basis,
        )
        case.record.edits.append(edit)
    return _fusion(case, edit)


def unfuse_teeth(folder: Folder, names: Iterable[str] | None = None) -> Case:
    """Take the named teeth, or all that were fused, back to their CBCT-only forms."""
    with correcting(folder) as case:
        fused = fused_teeth(case)
        chosen = list(fused) if names is None else [names] if isinstance(names, str) else [*map(str, names)]
        centres = tuple(named_tooth(case, name).centre for name in chosen)
        if not chosen or (plain := [name for name in chosen if name not in fused]):
            raise InputError(
                f"Tooth {plain[0]} has no scanned crown." if chosen else "No tooth has a scanned crown."
            )
        case.record.edits.append(Unfuse(centres, _settled(case, {}, chosen), basis=case.basis))
    return case


def fusions(case: Case) -> list[Fusion]:
    """One for each scan that a tooth still has its crown from, oldest first."""
    found, unexplained = [], set(fused_teeth(case))
    for edit in reversed(case.edits(Fuse)):
        if (fusion := _fusion(case, edit, unexplained)).fused:
            found.append(fusion)
            unexplained -= set(fusion.fused)
    return found[::-1]


def _fusion(case: Case, edit: Fuse, among: set[str] | None = None) -> Fusion:
    names = names_at(case, (verdict.tooth for verdict in edit.verdicts))
    reasons = {name: v.left_because for name, v in zip(names, edit.verdicts, strict=True) if name}
    return Fusion(
        edit.jaw,
        [name for name, reason in reasons.items() if not reason and (among is None or name in among)],
        {name: reason for name, reason in reasons.items() if reason},
        np.array(edit.transform),
        edit.mean_mm,
        edit.p95_mm,
        edit_file(case, edit.error_map),
    )


def _checked_pairs(pairs: Pairs) -> np.ndarray:
    try:
        points = np.array(pairs, float)
    except (TypeError, ValueError):
        points = np.empty(0)
    if points.shape[1:] != (2, 3) or len(points) < 3 or not np.isfinite(points).all():
        raise InputError(
            "Give at least three pairs, each a point on the scan and the same place on the teeth."
        )
    if np.linalg.svdvals((points - points.mean(0)).swapaxes(0, 1))[:, 1].min() < _LEAST_SPREAD_MM:
        raise InputError("The points lie on one line. Spread them out in a triangle.")
    return points


def _settled(case: Case, new: dict[str, Mesh], unfused: Sequence[str]) -> tuple[Fused, ...]:
    """The fused forms in and beside a change. They yield, since a CBCT-only form never changes."""
    teeth, cbct = current_teeth(case), cbct_meshes(case)
    earlier = {n: form for n, form in fused_teeth(case).items() if n not in new and n not in unfused}
    shown = cbct | {name: read_own_mesh(edit_file(case, form.file)) for name, form in earlier.items()}
    changed = new | {name: cbct[name] for name in unfused}
    beside = [name for name in earlier if near(changed, shown[name].bounds)]
    wholes = {name: read_own_mesh(edit_file(case, earlier[name].whole)) for name in beside} | new
    standing = {name: mesh for name, mesh in shown.items() if name not in wholes}
    forms = []
    for name, whole in wholes.items():
        standing[name] = mesh = with_origin_of(clear_of(whole, standing.values()), whole)
        volume, file = round(mesh_volume(mesh), 1), store_for_edit(case, mesh)
        if name in new:
            cbct_mm3 = round(mesh_volume(cbct[name]), 1)
            forms.append(Fused(teeth[name].centre, cbct_mm3, volume, store_for_edit(case, whole), file))
        else:
            forms.append(replace(earlier[name], volume_mm3=volume, file=file))
    return tuple(forms)

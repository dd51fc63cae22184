"""A folder of palate scans and finished video cases, each laid in the arch's frame with its crests marked."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toothstudio.case.atomic import replacing
from toothstudio.case.folder import Case
from toothstudio.case.meshes import current_meshes, shape_digest
from toothstudio.case.record import digest
from toothstudio.case.search import cases_under
from toothstudio.errors import InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.io.meshes import MESH_FORMATS, read_mesh
from toothstudio.plate.analysis import analyse
from toothstudio.progress import Report
from toothstudio.teeth.labelled import file_digest
from toothstudio.training.recipe import Plan, Sample


@dataclass(frozen=True)
class Palate:
    """It lies as `cleft_arch` describes."""

    mesh: Mesh
    crest: np.ndarray
    """Points along the ridges from the left tuberosity to the right one, with none in a gap."""
    kind: str


def gather_palates(plan: Plan, report: Report) -> tuple[list[Sample], int]:
    """Ridges and cleft are model-labelled, by the plate's finder, which shares nothing with the prior."""
    sources = [pair for folder in plan.data for pair in _sources(folder).items()]
    samples, causes = [], []
    for done, (name, source) in enumerate(sources):
        report(done / len(sources))
        try:
            samples.append(_prepared(name, source, plan.cache))
        except InputError as error:
            causes.append(f" {name}: {error}")
    if not samples:
        raise InputError(
            "No palate was found. Give a folder of scans or casts of cleft palates, in mm, or of finished "
            "video cases." + "".join(causes[:1])
        )
    return samples, len(causes)


def read_palate(path: Path) -> Palate:
    with np.load(path) as arrays:
        return Palate(Mesh(arrays["vertices"], arrays["faces"]), arrays["crest"], str(arrays["kind"]))


def _sources(folder: Path) -> dict[str, Case | Path]:
    cases = cases_under(folder)
    meshes = [
        path
        for path in sorted(folder.rglob("[!.]*"))
        if path.suffix[1:].lower() in MESH_FORMATS
        and not any(path.is_relative_to(case.folder) for case in cases.values())
    ]
    palates = {name: case for name, case in cases.items() if case.kind == "palate"}
    return {**palates, **{path.relative_to(folder).as_posix(): path for path in meshes}}


def _prepared(name: str, source: Case | Path, cache: Path) -> Sample:
    if isinstance(source, Case) and not source.findings("surface").get("verdict", {}).get("passed"):
        raise InputError("Its surface has not passed the verdict.")
    key = file_digest(source) if isinstance(source, Path) else digest(shape_digest(source))
    if not (path := cache / f"{key}.npz").exists():
        found = analyse(read_mesh(source) if isinstance(source, Path) else current_meshes(source)["palate"])
        mesh, crest = found.tissue.mesh, found.ridges.crest[~found.ridges.in_gap][::-1]
        stated = None if isinstance(source, Path) else source.record.stages["surface"].settings["cleft"]
        with replacing(path) as draft:
            np.savez(draft, vertices=mesh.vertices, faces=mesh.faces, crest=crest, kind=stated or found.side)
    return Sample(name, key, path, source)

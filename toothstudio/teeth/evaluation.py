"""Running the teeth pipeline on labelled scans, and marking it and other programs alike."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import torch

from toothstudio.case.atomic import replacing
from toothstudio.case.record import digest
from toothstudio.case.teeth import FIRST_UNNUMBERED
from toothstudio.devices import on_best_device
from toothstudio.errors import InputError
from toothstudio.geometry.labelling import label_volume
from toothstudio.geometry.volume import Volume
from toothstudio.io.scans import read_scan
from toothstudio.progress import Report, ignore
from toothstudio.teeth.anatomy import FDI_NUMBERS, FDI_OF_UNIVERSAL
from toothstudio.teeth.close_ups import Examiner
from toothstudio.teeth.field import RESOLUTION_MM, checked_field
from toothstudio.teeth.greys import GreyScale
from toothstudio.teeth.labelled import CROWN, Example, file_digest
from toothstudio.teeth.labelled_reading import Labelled, labels_on, read_example, relabelled
from toothstudio.teeth.networks import Delineator, Detector, load_network
from toothstudio.teeth.scoring import Marks, matched
from toothstudio.teeth.stages import found_teeth
from toothstudio.teeth.surfaces import tooth_meshes
from toothstudio.weights import model_hash

_NUMBERINGS = (
    {number: number for number in FDI_NUMBERS},
    dict(enumerate(sorted(FDI_OF_UNIVERSAL.values()), 1)),  # ToothSeg's.
    FDI_OF_UNIVERSAL,
)


def mark_example(
    example: Example, models: Path | None, prediction: Path | None, kept_in: Path, report: Report
) -> Marks:
    """`prediction` is another program's label volume for the scan."""
    key = digest([example.key(), prediction and file_digest(prediction)])
    theirs = partial(_their_labels, example, prediction) if prediction else None
    return kept_marks(key, partial(read_example, example), models, kept_in, theirs)


def kept_marks(
    key: str,
    read: Callable[[], Labelled],
    models: Path | None,
    kept_in: Path,
    theirs: Callable[[np.ndarray], np.ndarray] | None = None,
) -> Marks:
    """Each scan's marks are kept as they come, so that a long run can be resumed."""
    hashes = [model_hash(kind.NAME, models) for kind in (Detector, Delineator)]
    path = kept_in / f"{digest([key, hashes, version('toothstudio')])}.json"
    if not path.exists():
        labelled = read()
        truth = Volume(labelled.labels * (labelled.labels != CROWN), labelled.scan.affine)
        other = matched(truth, theirs(truth.voxels)) if theirs else None
        try:
            ours, refused = on_best_device(partial(_our_labels, checked_field(labelled.scan), models)), False
        except InputError:
            ours, refused = np.zeros_like(truth.voxels), True
        kept_in.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(
                msgspec.json.encode(Marks(matched(truth, ours), other, labelled.turned, refused))
            )
    return msgspec.json.decode(path.read_bytes(), type=Marks)


def _our_labels(scan: Volume, models: Path | None, device: torch.device) -> np.ndarray:
    """What `labels.nii.gz` would hold in a case made from this scan."""
    greys, unnumbered = GreyScale.of(scan), count(FIRST_UNNUMBERED)
    outlines, numbers, _ = found_teeth(ignore, scan, greys, models, device)
    examiner = Examiner(scan, greys, load_network(Delineator, device, models))
    meshes = zip(tooth_meshes(examiner, outlines, RESOLUTION_MM), numbers, strict=True)
    teeth = {number.fdi or next(unnumbered): mesh for mesh, number in meshes if len(mesh.faces)}
    return label_volume(teeth, scan.grid).voxels


def _their_labels(example: Example, prediction: Path, truth: np.ndarray) -> np.ndarray:
    """In whichever numbering suits them best."""
    try:
        values = labels_on(read_scan(example.labels).volume, read_scan(prediction).volume)
    except InputError as error:
        raise InputError(f"The prediction for {example.name} cannot be used. {error}") from error
    teeth = truth > 0
    named = {value: number for value, number in example.named.items() if number != CROWN}
    numbering = max((*_NUMBERINGS, named), key=lambda n: (relabelled(values[teeth], n) == truth[teeth]).sum())
    return relabelled(values, numbering)

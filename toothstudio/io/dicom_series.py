"""Finding the volumes among DICOM files, whose series UIDs alone cannot be trusted."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256

import numpy as np

from toothstudio.errors import InputError
from toothstudio.io.archives import Entry, damaged
from toothstudio.io.dicom_frames import CutOffError, Frame, read_frames
from toothstudio.io.dicom_geometry import Stack, arrange, places
from toothstudio.io.dicom_pixels import encoded_frames, read_grey_values
from toothstudio.io.stored_volume import EXPORT_ADVICE, MIN_SLICES, NO_SPACING, NOT_3D, StoredVolume
from toothstudio.progress import Report, ignore

# A list of what to refuse, since CBCT scanners also call their volumes DX, XA, PX or OT.
_OTHER_MODALITIES = {
    "MR": "an MRI",
    "PT": "a PET scan",
    "NM": "a nuclear medicine scan",
    "US": "an ultrasound scan",
    "SEG": "a segmentation",
    "RTDOSE": "a radiotherapy dose map",
}
_RADIOGRAPHS = {"CR", "DX", "IO", "PX", "RG"}
_SPLITS: tuple[Callable[[Frame], Hashable], ...] = (
    lambda frame: frame.variant,
    lambda frame: frame.file.entry.path.parent,
    lambda frame: frame.file,
)


@dataclass
class DicomExport:
    """The headers of some files."""

    frames: list[Frame] = field(default_factory=list)
    cut_off: list[CutOffError] = field(default_factory=list)

    @classmethod
    def survey(cls, entries: list[Entry], report: Report = ignore) -> "DicomExport":
        export = cls()
        for done, entry in enumerate(entries, 1):
            try:
                export.frames += read_frames(entry)
            except CutOffError as error:
                export.cut_off.append(error)
            report(done / len(entries))
        return export

    def volumes(self, containing: Frame | None = None) -> list[StoredVolume]:
        """The CT volumes, or those in one frame's series. Faulty ones are listed, and refuse to be read."""
        slices = [frame for frame in self.frames if frame.file.is_slice]
        groups = _series(frame for frame in slices if frame.file.modality not in _OTHER_MODALITIES)
        stacks = [stack for group in groups if _is_volume(group) for stack in _stacks(group)]
        if containing:
            stacks = _nearest(stacks, containing)
        # Runs of screenshots have no spacing, and are no rival to a scan that has.
        stacks = [stack for stack in stacks if stack.fault != NO_SPACING] or stacks
        stacks.sort(key=lambda stack: stack.frames[0].file.series_number)
        return [self._stored(stack) for stack in stacks]

    def refusal(self) -> InputError | None:
        """What these files are, given that they hold no volume. None if they are not DICOM images."""
        if self.cut_off:
            return damaged(self.cut_off[0].entry.path)
        if not self.frames:
            return None
        [(modality, _)] = Counter(frame.file.modality for frame in self.frames).most_common(1)
        if modality in _OTHER_MODALITIES:
            return InputError(f"This is {_OTHER_MODALITIES[modality]}, not a CBCT. {EXPORT_ADVICE}")
        return InputError(NOT_3D)

    def _stored(self, stack: Stack) -> StoredVolume:
        first = stack.frames[0].file
        return StoredVolume(
            (first.pixels.columns, first.pixels.rows, len(stack.frames)),
            stack.affine,
            stack.orientation_known,
            partial(read_grey_values, stack.frames),
            self._damage(stack) or stack.fault,
            first.description,
            first.patient_name,
            first.patient_id,
        )

    def _damage(self, stack: Stack) -> str:
        """A first or last slice leaves no gap, so any broken file that could be one of them counts."""
        if stack.frames[0].file.is_whole:
            return ""
        folders = {frame.file.entry.path.parent for frame in stack.frames}
        series = {frame.file.series for frame in stack.frames}
        for error in self.cut_off:
            may_belong = len(series) > 1 or any(each.startswith(error.series) for each in series)
            if may_belong and error.entry.path.parent in folders:
                return str(damaged(error.entry.path))
        return ""


def _grouped(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _series(frames: Iterable[Frame]) -> list[list[Frame]]:
    series = []
    for alike in _grouped(frames, _kind):
        for parallel in _parallel(alike):
            named = _grouped(parallel, lambda frame: frame.file.series)
            series += [group for group in named if len(group) >= MIN_SLICES]
            # Some exporters give every slice a new series UID.
            series.append([frame for group in named if len(group) < MIN_SLICES for frame in group])
    return series


def _kind(frame: Frame) -> Hashable:
    file = frame.file
    layout = (file.pixels.rows, file.pixels.columns, bool(frame.position), bool(frame.orientation))
    return file.patient_id, file.patient_name, file.sop_class, bool(frame.pixel_spacing), layout


def _parallel(frames: list[Frame]) -> list[list[Frame]]:
    """Groups with the same orientation and pixel spacing, to within the noise of their last digits."""
    groups = []
    planes = np.array([(*frame.orientation, *map(math.log, frame.pixel_spacing)) for frame in frames])
    left = np.arange(len(frames))
    while left.size:
        same = np.all(np.abs(planes[left] - planes[left[0]]) < 1e-3, axis=1)
        groups.append([frames[index] for index in left[same]])
        left = left[~same]
    return groups


def _is_volume(frames: list[Frame]) -> bool:
    if len(frames) < MIN_SLICES:
        return False
    first = frames[0]
    if any((*first.thickness, *first.slice_spacing)) or len({frame.position for frame in frames}) > 1:
        return True
    return first.file.modality not in _RADIOGRAPHS


def _stacks(frames: list[Frame]) -> list[Stack]:
    """One stack, or several where different pictures claim the same places."""
    frames = _without_copies(frames)
    if _overlap(frames):
        for split in _SPLITS:
            parts = [part for part in _grouped(frames, split) if len(part) >= MIN_SLICES]
            if parts and not any(map(_overlap, parts)):
                return [arrange(part) for part in parts]
    return [arrange(frames)] if len(frames) >= MIN_SLICES else []


def _overlap(frames: list[Frame]) -> bool:
    return len(set(places(frames))) < len(frames)


def _without_copies(frames: list[Frame]) -> list[Frame]:
    """Only the pixels tell a copy from a second reconstruction, so they are read where places repeat."""
    place = dict(zip(frames, places(frames), strict=True))
    rivals = [frame for group in _grouped(frames, place.get) if len(group) > 1 for frame in group]
    content = {frame: sha256(data).digest() for frame, _, data in encoded_frames(rivals)}
    return [copies[0] for copies in _grouped(frames, lambda frame: (place[frame], content.get(frame)))]


def _nearest(stacks: list[Stack], chosen: Frame) -> list[Stack]:
    """The stack that holds the chosen file or a copy of it; for a scout, those in its series."""
    path, series = chosen.file.entry.path, chosen.file.series
    holding = [stack for stack in stacks if any(frame.file.entry.path == path for frame in stack.frames)]
    return holding or [stack for stack in stacks if any(each.file.series == series for each in stack.frames)]

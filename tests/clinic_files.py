"""Files as clinics have them, a row for each kind, for the command line's tests and the window's alike."""

import json
import sys
import zipfile
import zlib
from copy import deepcopy
from functools import cache
from io import BytesIO

import av
import cv2
import numpy as np
import pyvista
from mesh_shapes import ball, molar, pose, saved
from PIL import Image
from pydicom import Dataset, dcmread, dcmwrite, uid
from pydicom.fileset import FileSet
from scan_files import (
    change,
    dicom_slices,
    enhanced,
    mha,
    multiframe,
    new_uid,
    nifti,
    nrrd_file,
    restacked,
    save,
    transcode,
    with_voxels,
    zipped,
)
from video_files import MILLISECOND, add_sound, add_track, as_hdr, demo_images, encode, write_video

from toothstudio.geometry.mesh import Mesh
from toothstudio.geometry.pieces import inside_out, merge_meshes
from toothstudio.geometry.volume import Volume
from toothstudio.io.hdr import HLG, PQ
from toothstudio.io.video import read_frames
from toothstudio.io.volumes import read_nifti
from toothstudio.jobs.demo import demo_input
from toothstudio.resources import asset_path

NAME, BIRTH_DATE, PATIENT_ID, PLACE = "Okonkwo", "19840217", "QZ773219", "+48.8583+002.2944"
SECRETS = (NAME, BIRTH_DATE, "1984-02-17", PATIENT_ID, "48.8583")
SMALL = 0.6
OUTLINE = SMALL * np.array(json.loads(asset_path("demo/palate.json").read_bytes())["outline"])
NO_PLACE = {"ImagePositionPatient": None, "ImageOrientationPatient": None}


@cache
def demo_part(lower, upper):
    scan = read_nifti(demo_input("teeth"))
    box, grid = scan.grid.part_covering(np.array([lower, upper]))
    return Volume(scan.voxels[box].astype(np.int16) * 12 - 1000, grid.affine)


SCAN = demo_part((18, 18, 2), (30, 30, 4))
PREMOLARS = demo_part((12, 3, -4), (30, 30, 22))
"""Holds teeth 24, 25 and 26 whole."""
TILTED = Volume(SCAN.voxels, SCAN.affine + np.outer((0, 0.1, 0, 0), (0, 0, 1, 0)))


def series(folder, volume=SCAN, name="{:03}.dcm", **attributes):
    save(dicom_slices(volume, **attributes), folder, name)
    return folder


def containers(folder):
    disc = FileSet()
    study = {"StudyInstanceUID": new_uid(), "StudyDate": "20000101", "StudyTime": "1200", "StudyID": "1"}
    for image in dicom_slices(SCAN, SeriesNumber=1, **study):
        disc.add(image)
    disc.write(folder / "disc")
    archive = zipped(folder / "disc", folder / "disc.zip", {"Viewer/viewer.exe": b"MZ", "../out.txt": "x"})
    return [folder / "disc", folder / "disc/DICOMDIR", next(folder.rglob("IM*")), archive]


def odd_names(folder):
    slices = [change(image, InstanceNumber=7 * n % 11) for n, image in enumerate(dicom_slices(SCAN))]
    for path in save(slices[1::2] + slices[::2], folder, "IM{}"):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\26\7" + bytes(200))
    return [folder]


def malformed(folder):
    odd = {
        "PatientName": "山田".encode("shift_jis"),
        "InstanceNumber": b"4.1",
        "SeriesInstanceUID": b"1.02.x..3",
    }
    slices = dicom_slices(SCAN, **odd)
    for image in slices:
        block = image.private_block(0x0019, "VENDOR", create=True)
        block.add_new(1, "SQ", [change(Dataset(), Rows=1)])
        block[1].is_undefined_length = True
    return [save(slices, folder / "Müller 歯科", "снимок {}")[0].parent]


def encodings(folder):
    """Each slice in another: compressed four ways, implicit without a preamble, and big endian."""
    slices = dicom_slices(SCAN)
    slices[4].file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
    slices[5].file_meta.TransferSyntaxUID = uid.ExplicitVRBigEndian
    slices[5].PixelData = SCAN.voxels[:, :, 5].byteswap().tobytes("F")
    paths = save(slices, folder)
    packed = (uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless)
    for path, syntax in zip(paths, packed, strict=False):
        transcode(path, syntax)
    meta_bytes = 12 + dcmread(paths[4]).file_meta.FileMetaInformationGroupLength
    paths[4].write_bytes(paths[4].read_bytes()[132 + meta_bytes :])
    return [folder]


def multiframes(folder):
    return save([enhanced(SCAN), multiframe(SCAN, SpacingBetweenSlices=0.36, SliceThickness=1)], folder)


def directions(folder):
    stacks = [((0, 1, 2), (0, 1, 2)), ((0, 2, 1), (1,)), ((1, 2, 0), (1,))]
    return [series(folder / str(n), restacked(SCAN, *stack)) for n, stack in enumerate(stacks)]


def strays(folder):
    slices = [change(image, SeriesInstanceUID=new_uid()) for image in dicom_slices(SCAN)]
    flat = with_voxels(SCAN, SCAN.voxels[:20, :, :1])
    scout, panoramic, screenshot = (
        dicom_slices(flat, SeriesInstanceUID=slices[0].SeriesInstanceUID, **kind)[0]
        for kind in (
            {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"]},
            {"Modality": "PX", **NO_PLACE},
            {"SOPClassUID": uid.SecondaryCaptureImageStorage, "PixelSpacing": None, **NO_PLACE},
        )
    )
    save([scout, *slices, deepcopy(slices[2]), panoramic, screenshot], folder)
    return [folder]


def volume_files(folder):
    return [
        nifti(folder / "a.nii", SCAN),
        nrrd_file(folder / "a.nrrd", SCAN, "RAS"),
        mha(folder / "a.mha", SCAN),
    ]


SAME_SCANS = {
    "containers": (containers, SCAN),
    "odd names": (odd_names, SCAN),
    "malformed values": (malformed, SCAN),
    "encodings": (encodings, SCAN),
    "multi-frame": (multiframes, SCAN),
    "directions": (directions, SCAN),
    "gantry tilt": (lambda folder: [series(folder, TILTED)], TILTED),
    "strays": (strays, SCAN),
    "wrong thickness": (lambda folder: [series(folder, SliceThickness=1)], SCAN),
    "volume files": (volume_files, SCAN),
}


def in_other_greys(volume):
    """Stored voxels and their attributes, for each way in which scanners depart from Hounsfield units."""
    levels = (volume.voxels + 1000) // 12
    padded = np.pad(volume.voxels, ((6, 6), (6, 6), (0, 0)), constant_values=-32768)
    corner = volume.affine @ [[1, 0, 0, -6], [0, 1, 0, -6], [0, 0, 1, 0], [0, 0, 0, 1]]
    return {
        "8-bit": (with_voxels(volume, levels.astype(np.uint8)), {}),
        "tens of thousands": (with_voxels(volume, levels.astype(np.uint16) * 200 + 9000), {}),
        "padding": (Volume(padded, corner), {}),
        "MONOCHROME1": (
            with_voxels(volume, (4095 - 15 * levels).astype(np.uint16)),
            {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12, "RescaleIntercept": 500},
        ),
    }


def named_scan(folder, greys):
    """Whose patient is named in its path, its file names and all the tags that can hold a name."""
    volume, attributes = in_other_greys(PREMOLARS)[greys]
    names = {"PatientName": f"{NAME}^Ada", "PatientID": PATIENT_ID, "PatientBirthDate": BIRTH_DATE}
    names |= dict.fromkeys(("SeriesDescription", "ImageComments", "StudyDescription"), f"{NAME} {PLACE}")
    return series(folder / f"{NAME} {BIRTH_DATE}", volume, f"{PATIENT_ID}-{{}}.dcm", **names, **attributes)


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def faulty_scans(folder):
    """Each with words of its message."""
    (series(folder / "gap") / "002.dcm").unlink()
    last = max(series(folder / "cut").iterdir())
    last.write_bytes(last.read_bytes()[:-99])
    return {
        series(folder / "sizeless", PixelSpacing=None): "does not state its voxel size",
        folder / "gap": "1 slice is missing",
        folder / "cut": f"“{last.name}” is damaged or cut off",
    }


def other_scans(folder):
    vendors = {
        "CT_0.vol": "Morita",
        "case.gwg": "Sirona Galileos",
        "NNTViewer.exe": "NewTom",
        "a.inv": "Invivo",
    }
    flat = with_voxels(SCAN, SCAN.voxels[:, :, :1])
    files = {written(folder / maker / name, b"proprietary" * 50): maker for name, maker in vendors.items()}
    files |= {
        series(folder / "mri", Modality="MR"): "an MRI",
        series(folder / "2d", flat, Modality="PX"): "2D",
    }
    return {path: f"{words}.*Export the CBCT as DICOM" for path, words in files.items()}


@cache
def demo_pictures():
    frames = read_frames(demo_input("palate"))
    return [
        cv2.resize(frame.image, None, fx=SMALL, fy=SMALL, interpolation=cv2.INTER_AREA) for frame in frames
    ]


def phone_clips(folder):
    """Of a phone that never moves. Each shows `demo_pictures()[0]`, but stores it in its own way."""
    picture, uneven = demo_pictures()[0], [0, 17, 33, 50, *range(500, 4000, 500)]
    with av.open(str(folder / "IMG_0001.MOV"), "w") as container:
        write_sound = add_sound(container)
        tracks = [[picture[::4, ::4]] * len(uneven), [np.rot90(picture, -1)] * len(uneven)]
        streams = [add_track(container, track, color_range=2, time_base=MILLISECOND) for track in tracks]
        streams[1].set_display_rotation(90)
        for stream, track in zip(streams, tracks, strict=True):
            encode(stream, track, uneven)
        write_sound()
    deep = {"codec": "libx265", "pix_fmt": "yuv420p10le", "color_primaries": 9, "colorspace": 9}
    hdr = [
        write_video(
            folder / name, [as_hdr(picture, curve)] * 11, milliseconds=uneven, color_trc=curve, **deep
        )
        for name, curve in (("hlg.mp4", HLG), ("hdr10.mp4", PQ))
    ]
    return [folder / "IMG_0001.MOV", *hdr]


def looks_natural(image, clean):
    exposure = image.mean() / clean.mean()
    return image.shape == clean.shape and 0.8 < exposure < 1.1 and np.abs(image / exposure - clean).mean() < 4


def faulty_clips(folder):
    cut = write_video(folder / "cut.mp4", demo_images() * 8)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    short = write_video(folder / "short.mp4", demo_images())
    return {short: "shorter than 2 seconds.*Film again", cut: "cut off.*film again"}


ROOM, GLOVE, JERK, ZOOMED = 8, range(50, 56), range(100, 104), 158
"""The troubled clip's frames: the first that shows the mouth, two spans, and the first on another lens."""


def troubled_clip(folder):
    """The demo as a messenger passes it on, with all that goes wrong in a clinic, and the patient's name."""
    pictures = [picture.copy() for picture in demo_pictures()]
    height, width = pictures[0].shape[:2]
    room = np.uint8([150, 145, 120]) + cv2.resize(demo_images()[0][..., [1, 1, 1]] // 3, (width, height))
    closer = cv2.getRotationMatrix2D((width / 2, height / 2), 0, 1.5)
    zoomed = [cv2.warpAffine(picture, closer, (width, height)) for picture in pictures[:-25:-1]]
    frames = [room] * ROOM + pictures + zoomed + [room] * 8
    for step, index in enumerate(GLOVE):
        frames[index][:, 60 * step : 60 * step + 260] = (90, 130, 220)
    for index in JERK:
        frames[index] = cv2.blur(np.roll(frames[index], 70, axis=0), (5, 45))
    (home := folder / f"{NAME} {BIRTH_DATE}").mkdir()
    with av.open(str(home / f"{PATIENT_ID}.mp4"), "w") as container:
        container.metadata.update(location=PLACE, title=NAME, comment=f"{PATIENT_ID} {BIRTH_DATE}")
        stream = add_track(container, frames)
        stream.options = {"crf": "23", "preset": "veryfast"}
        encode(stream, frames)
    return home / f"{PATIENT_ID}.mp4"


def named_photos(folder):
    exif = Image.Exif()
    exif.update({0x010E: NAME, 0x8825: {1: "N", 0x1B: PLACE.encode()}})
    for index in range(6):
        Image.fromarray(demo_pictures()[0]).save(folder / f"{NAME}_{PATIENT_ID}_{index}.jpg", exif=exif)
    return folder


def same_meshes(folder):
    """Of `molar()`."""
    for name in ("text.stl", "text.ply", "scan.obj"):
        pyvista.PolyData.from_regular_faces(molar().vertices, molar().faces).save(folder / name, binary=False)
    corners = inside_out(molar()).vertices[inside_out(molar()).faces].reshape(-1, 3)
    soup = merge_meshes(
        [Mesh(corners, np.arange(len(corners)).reshape(-1, 3)), ball(0.3, 1).transformed(pose(0))]
    )
    solid = saved(soup, folder / "solid.STL")
    solid.write_bytes(b"solid scan".ljust(80) + solid.read_bytes()[80:])
    return [
        folder / "text.stl",
        folder / "text.ply",
        folder / "scan.obj",
        solid,
        saved(soup, folder / "soup.ply"),
    ]


def deflated_giant(path):
    """A header that states 3.2 billion voxels, and 2.2 GB of them in 2 MB."""
    image = multiframe(SCAN, Rows=20_000, Columns=20_000, NumberOfFrames=8, PixelData=bytes(2))
    image.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    dcmwrite(whole := BytesIO(), image, enforce_file_format=True)
    content = whole.getvalue()
    start = 144 + int.from_bytes(content[140:144], "little")
    packer = zlib.compressobj(wbits=-15)
    header = packer.compress(zlib.decompress(content[start:], -15)) + packer.flush(zlib.Z_FULL_FLUSH)
    zeros = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    return written(path, content[:start] + header + zeros * 2200 + packer.flush())


def oversized(folder):
    """Each with the command that takes it, and words of its refusal."""
    with zipfile.ZipFile(folder / "many.zip", "w") as many, zipfile.ZipFile(folder / "big.zip", "w") as big:
        many.writestr("0", "")
        many.filelist *= 50_001
        for index in range(9):
            big.writestr(str(index), "x")
            big.filelist[-1].file_size = 2 * 10**9
    long = write_video(
        folder / "long.mp4", demo_images()[:3], milliseconds=[0, 610_000, 610_040], max_b_frames=0
    )
    return {
        nifti(folder / "giant.nii", dim=[3, 1300, 1300, 1300, 1, 1, 1, 1]): ("teeth", "2 billion"),
        deflated_giant(folder / "giant" / "giant.dcm"): ("teeth", "2 billion"),
        folder / "many.zip": ("teeth", "50,000 entries"),
        folder / "big.zip": ("teeth", "16 GB"),
        long: ("palate", "10 minutes"),
        write_video(folder / "wide.mp4", [np.zeros((16, 8208, 3), np.uint8)]): ("palate", "8K"),
        written(folder / "fine.stl", bytes(80) + (20_000_001).to_bytes(4, "little")): ("plate", "20 million"),
    }


def leaks(*places):
    """The secrets in the names or contents of files, also where those are packed, or in two-byte letters."""

    def layers(path):
        yield str(path.relative_to(place.parent)).encode()
        yield (content := path.read_bytes() if path.is_file() else b"")
        if path.suffix == ".gz":
            yield zlib.decompress(content, 31)
        if path.is_file() and zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, archive.namelist())
        for part in content.split(b"stream\n")[1:] if path.suffix == ".pdf" else ():
            yield zlib.decompressobj().decompress(part) if part.startswith(b"x") else b""

    found = set()
    for place in places:
        for path in (place, *place.rglob("*")):
            for layer in layers(path):
                forms = ((word, code) for word in SECRETS for code in ("ascii", "utf-16-be"))
                found |= {(path.name, word) for word, code in forms if word.encode(code) in layer}
    return found


def capped(command, path, folder):
    """The command line for one of `oversized`, with 2 GB of address space."""
    options = {
        "teeth": [folder / "case"],
        "palate": [folder / "case", "--mirror"],
        "plate": [folder / "plate.stl"],
    }
    shell = ["sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh"]
    return [*shell, sys.executable, "-m", "toothstudio", command, path, "-o", *options[command]]

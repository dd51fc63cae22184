"""How soon inputs past a limit are refused, and how time and memory grow below the limits.

python benchmarks/limits.py [refusals] [scan] [clip] [mesh]
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from measuring import timed

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))


def made(function: object, *arguments: object) -> object:
    """In another process: a command that is started from here would count this one's memory as its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def refused_commands(folder: Path) -> list[list]:
    from clinic_files import capped, oversized

    return [capped(command, path, folder) for path, (command, _) in oversized(folder).items()]


def write_scan(folder: Path, side: int) -> None:
    """The demo head in finer voxels, as DICOM."""
    import numpy as np
    import torch
    from scan_files import dicom_slices, save

    import toothstudio
    from toothstudio.geometry.volume import Grid, Volume
    from toothstudio.io.volumes import read_nifti
    from toothstudio.teeth.resample import resample

    scan = read_nifti(toothstudio.demo_input("teeth"))
    grid = Grid.around(scan.bounds.mean(0), (side, side, side * 4 // 5), np.eye(3) * 90 / side)
    voxels = resample(scan, grid, 0).mul_(12).sub_(1000).to(torch.int16).numpy()
    save(dicom_slices(Volume(voxels, grid.affine)), folder)


def write_clip(path: Path, seconds: int) -> list[str]:
    """The demo's circle, there and back, at half its pace. Returns the outline to give."""
    import av
    from video_files import add_track, encode

    import toothstudio
    from toothstudio.io.video import read_frames
    from toothstudio.resources import asset_path

    images = [frame.image for frame in read_frames(toothstudio.demo_input("palate"))]
    there_and_back = [image for image in images + images[::-1] for _ in range(2)]
    with av.open(str(path), "w") as container:
        stream = add_track(container, images)
        stream.options = {"crf": "20", "preset": "ultrafast"}
        encode(stream, (there_and_back[index % len(there_and_back)] for index in range(25 * seconds)))
    return [f"{x},{y}" for x, y in json.loads(asset_path("demo/palate.json").read_bytes())["outline"]]


def write_meshes(folder: Path, triangles: int) -> None:
    """A bumpy sheet of an arch's size, and a coarser one 0.1 mm above it."""
    import numpy as np
    from mesh_shapes import gum_height

    from toothstudio import Mesh, write_mesh

    for name, side, lift in (("mesh.stl", round((triangles / 2) ** 0.5) + 1, 0), ("reference.stl", 300, 0.1)):
        x, y = np.meshgrid(np.linspace(-21, 21, side), np.linspace(-13, 15, side), indexing="ij")
        corner = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
        faces = np.concatenate(
            [corner + np.array(steps) for steps in ((0, side, side + 1), (0, side + 1, 1))]
        )
        write_mesh(
            Mesh(np.stack([x, y, gum_height(x, y, 0) + lift], -1).reshape(-1, 3), faces), folder / name
        )


def refusals(folder: Path) -> None:
    for command in made(refused_commands, folder):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        print(
            f"{time.perf_counter() - start:.2f} s, status {done.returncode}: {done.stderr.splitlines()[-1]}"
        )


def scan(folder: Path) -> None:
    for side in (500, 1000):
        made(write_scan, folder / str(side), side)
        figures = timed("teeth", folder / str(side), "-o", folder / f"case-{side}")
        teeth = len(list(folder.glob(f"case-{side}/teeth/*")))
        print(f"{side} × {side} × {side * 4 // 5} voxels: {teeth} teeth", figures, flush=True)


def clip(folder: Path) -> None:
    for seconds in (20, 180):
        outline = made(write_clip, folder / f"{seconds}.mp4", seconds)
        command = ["palate", folder / f"{seconds}.mp4", "-o", folder / str(seconds), "--mirror"]
        print(f"{seconds} s of 960 × 720:", timed(*command, "--outline", *outline), flush=True)


def mesh(folder: Path) -> None:
    for millions in (1, 10):
        made(write_meshes, folder, millions * 10**6)
        figures = timed("compare", folder / "mesh.stl", folder / "reference.stl")
        print(f"{millions} million triangles, read, aligned and compared:", figures, flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (refusals, scan, clip, mesh)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()

"""Numbered outlines on disk, between the stage that finds them and the one that makes their surfaces."""

from dataclasses import asdict, fields
from pathlib import Path

import numpy as np

from toothstudio.geometry.volume import Volume
from toothstudio.teeth.numbering import Number
from toothstudio.teeth.outlines import Outline
from toothstudio.teeth.votes import Detection


def save_outlines(folder: Path, outlines: list[Outline], numbers: list[Number]) -> None:
    for index, (outline, number) in enumerate(zip(outlines, numbers, strict=True)):
        np.savez_compressed(
            folder / f"{index:03}.npz",
            depth=outline.depth.voxels.astype(np.float16),
            affine=outline.depth.affine,
            agreement=outline.agreement,
            fdi=number.fdi or 0,
            confidence=number.confidence,
            **asdict(outline.detection),
        )


def load_outlines(folder: Path) -> tuple[list[Outline], list[Number]]:
    outlines, numbers = [], []
    for path in sorted(folder.glob("[0-9]*.npz")):
        with np.load(path) as saved:
            detection = Detection(*(saved[field.name][()] for field in fields(Detection)))
            depth = Volume(saved["depth"].astype(np.float32), saved["affine"])
            outlines.append(Outline(detection, depth, float(saved["agreement"])))
            numbers.append(Number(int(saved["fdi"]) or None, float(saved["confidence"])))
    return outlines, numbers

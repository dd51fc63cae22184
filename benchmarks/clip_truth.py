"""The cameras that a rendered clip was filmed with."""

from pathlib import Path

import numpy as np

from toothstudio.palate.keyframes import Film
from toothstudio.palate.scene import Scene


def true_cameras(clip: Path, film: Film) -> Scene:
    truth, frames = np.load(clip / "truth.npz"), [int(Path(crop.name).stem) for crop in film.crops]
    focal, (width, height) = truth["focal"] * film.size[0] / film.full_size[0], film.size
    lens = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    turns = truth["R"][frames].transpose(0, 2, 1)
    return Scene(lens, np.dstack([turns, -turns @ truth["C"][frames, :, None]]), truth["ridge"], np.empty(0))

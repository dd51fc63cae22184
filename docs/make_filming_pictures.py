"""Draws the pictures of filming.md with the mouth simulator.

python docs/make_filming_pictures.py
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from toothstudio.palate.marker_pattern import LENGTH_MM, WIDTH_MM, white_cells
from toothstudio.training.cleft import demo_cleft
from toothstudio.training.mouth_camera import Filming, phone_pose, project
from toothstudio.training.mouth_render import Studio
from toothstudio.training.mouth_scene import make_mouth

IMAGES = Path(__file__).resolve().parent / "images"
CLEFT = demo_cleft()
GOOD = Filming(mirror=False, seconds=12, width=480, height=400, cluttered=True)
SEED = 4
GREEN, RED, INK = "#1b7f4b", "#b3261e", "#222222"


def show(axes: Axes, filming: Filming, seconds: float, title: str, colour: str = INK) -> None:
    mouth = make_mouth(CLEFT, np.random.default_rng(SEED), filming)
    axes.imshow(Studio(mouth, filming, SEED, None).shoot(seconds).image)
    axes.set_title(title, color=colour, size=11)
    axes.set_axis_off()


def row(count: int) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(2.4 * count, 2.3), layout="constrained")
    return figure, np.array(figure.subplots(1, count))


def save(figure: Figure, name: str) -> None:
    figure.savefig(IMAGES / f"filming-{name}.jpg", dpi=100, pil_kwargs={"quality": 82, "optimize": True})


def circle() -> None:
    figure, (plan, *views) = row(5)
    times = GOOD.seconds * np.arange(len(views)) / len(views)
    # Seen from behind the phone, the baby's left is on the right.
    path = np.array([phone_pose(GOOD, SEED, seconds).centre[:2] for seconds in GOOD.times])
    plan.scatter(*CLEFT.ridge[:, :2].T, s=1, color="#e8a09c")
    plan.plot(*path.T, color=INK)
    for number, (axes, seconds) in enumerate(zip(views, times, strict=True), 1):
        show(axes, GOOD, seconds, f"{number}: after {seconds:.0f} s" if seconds else "1: at the start")
        place = phone_pose(GOOD, SEED, seconds).centre[:2]
        plan.text(*place, str(number), ha="center", va="center", bbox={"boxstyle": "circle", "fc": "white"})
    plan.set(aspect="equal")
    plan.margins(0.12)
    plan.set_title("The phone's path", color=INK, size=11)
    plan.set_axis_off()
    save(figure, "circle")


def faults() -> None:
    figure, panels = row(5)
    show(panels[0], GOOD, 0, "Good", GREEN)
    flawed = {
        "Too far": replace(GOOD, distance_mm=190),
        "Too close": replace(GOOD, distance_mm=55),
        "Blurred": replace(GOOD, defocus=12),
        "Finger on the ridge": replace(GOOD, hidden_at=0.75),
    }
    for axes, (title, filming) in zip(panels[1:], flawed.items(), strict=True):
        show(axes, filming, 0, title, RED)
    save(figure, "faults")


def sides() -> None:
    figure, panels = row(2)
    for axes, mirror, title in zip(panels, (False, True), ("Directly", "In a mirror"), strict=True):
        filming = replace(GOOD, mirror=mirror)
        show(axes, filming, 0, title)
        ends = project(CLEFT.pearls[[0, 2]] * [1.6, 0.5, 1], phone_pose(filming, SEED, 0), filming)
        for place, side in zip(ends, "LR", strict=True):
            axes.text(*place, side, ha="center", va="center", bbox={"boxstyle": "circle", "fc": "white"})
    save(figure, "sides")


def marker() -> None:
    figure, (pattern, *panels) = row(4)
    pattern.imshow(np.pad(white_cells(), 1, constant_values=True), cmap="gray", interpolation="nearest")
    pattern.set(xticks=[], yticks=[])
    pattern.set_title(f"The marker, {WIDTH_MM} × {LENGTH_MM} mm", color=INK, size=11)
    moments = {
        "Film the palate first": 0.1,
        "Rest the spatula on the ridge": 0.64,
        "Hold it, and keep circling": 0.8,
    }
    for axes, (title, share) in zip(panels, moments.items(), strict=True):
        show(axes, replace(GOOD, marker=True), share * GOOD.seconds, title)
    save(figure, "marker")


if __name__ == "__main__":
    for draw in (circle, faults, sides, marker):
        draw()

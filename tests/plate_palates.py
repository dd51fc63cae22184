"""Generated palates and their plates, made once for all plate tests."""

from functools import cache

from toothstudio import analyse_palate, make_plate, preview_plate
from toothstudio.training.cleft import make_cleft
from toothstudio.training.cleft_arch import CleftSizes

SIZES = CleftSizes(width=30, depth=24, vault=8, cleft_width=12, gap=6, ridge_radius=3.5)


@cache
def cleft(kind="left"):
    return make_cleft(kind, 7, SIZES, voxel_mm=0.5)


@cache
def site():
    return analyse_palate(cleft().palate)


@cache
def plate():
    return make_plate(site())


@cache
def preview():
    return preview_plate(site())


def failed(checks):
    return {check.name: check for check in checks if not check.passed}

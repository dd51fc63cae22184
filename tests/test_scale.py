import numpy as np
import pytest
from mesh_shapes import cast, make_case, molar, palate, pose, resized, saved

from toothstudio.case.folder import changing, read_case
from toothstudio.case.record import Length, StageRecord
from toothstudio.errors import CaseError, InputError
from toothstudio.geometry.mesh import Mesh
from toothstudio.io.meshes import read_mesh, read_own_mesh
from toothstudio.jobs.scale import (
    adopt_marker,
    check_marker,
    describe_size,
    scale_by_lengths,
    scale_by_marker,
    scale_like,
)

MM_PER_UNIT = 0.8
WIDE, DEEP = (300, 2200), (1235, 1265)


def unscaled_case(folder, mesh):
    return make_case(folder / "case", {"palate": resized(mesh, 1 / MM_PER_UNIT)})


@pytest.fixture
def folder(tmp_path):
    return unscaled_case(tmp_path, palate())


def length(vertices, error_mm=0.0, mm_per_unit=MM_PER_UNIT):
    start, end = palate().vertices[list(vertices)]
    return Length(
        tuple(start / mm_per_unit), tuple(end / mm_per_unit), np.linalg.norm(end - start) + error_mm
    )


def test_one_length_sets_the_size_and_renames_the_mesh(folder):
    scale = scale_by_lengths(folder, [length(WIDE)]).scale
    assert (scale.mm_per_unit, scale.uncertainty) == pytest.approx((MM_PER_UNIT, 0.5 / length(WIDE).mm))
    assert read_own_mesh(folder / "palate.ply").vertices == pytest.approx(palate().vertices, abs=1e-4)
    assert not (folder / "palate-unscaled.ply").exists()


def test_a_second_scale_takes_points_on_the_scaled_mesh(folder):
    first = scale_by_lengths(folder, [length(WIDE)]).scale
    second = scale_by_lengths(folder, [length(WIDE, length(WIDE).mm / 10, mm_per_unit=1)]).scale
    assert second.mm_per_unit == pytest.approx(1.1 * MM_PER_UNIT)
    assert second.lengths[0].start == pytest.approx(first.lengths[0].start)


def test_agreement_narrows_the_uncertainty_but_repeats_and_disagreement_do_not(folder):
    def uncertainty(*lengths):
        fresh = unscaled_case(folder.parent / str(hash(lengths)), palate())
        return scale_by_lengths(fresh, lengths).scale.uncertainty

    alone = uncertainty(length(WIDE))
    assert uncertainty(length(WIDE), length(WIDE)) == alone
    assert uncertainty(length(WIDE), length(DEEP)) < alone < uncertainty(length(WIDE), length(DEEP, 1))


@pytest.mark.parametrize(
    ("lengths", "words"),
    [
        ([], "at least one"),
        *[
            ([Length(length(WIDE).start, length(WIDE).end, mm)], "cannot set")
            for mm in (0, -30, 3.2, np.nan, np.inf)
        ],
        ([length(WIDE, 400)], "mm across"),
        ([Length((0, 0, 40), length(WIDE).end, 30)], "not on the palate"),
        ([Length((0, 0, np.nan), length(WIDE).end, 30)], "three numbers"),
        ([Length(length(WIDE).end, length(WIDE).end, 30)], "same place"),
        ([length(WIDE), length(DEEP, 2.5)], "disagree"),
    ],
)
def test_bad_lengths_leave_the_case_unscaled(folder, lengths, words):
    with pytest.raises(InputError, match=words):
        scale_by_lengths(folder, lengths)
    assert read_case(folder).scale is None


def with_marker(folder, **findings):
    with changing(folder) as case:
        case.record.stages["marker"] = StageRecord("marker", {}, {}, {"sightings": 15, **findings})
        case.save()
        adopt_marker(case)
    return read_case(folder)


def test_a_marker_sets_the_size_and_lengths_check_or_replace_it(folder):
    found = {"mm_per_unit": MM_PER_UNIT, "uncertainty": 0.003}
    assert "from the marker, to ±0.3 %" in describe_size(with_marker(folder, **found))
    assert read_own_mesh(folder / "palate.ply").vertices == pytest.approx(palate().vertices, abs=1e-4)
    near, far = ([length(WIDE, error_mm, mm_per_unit=1)] for error_mm in (0.4, 4))
    assert "within their uncertainty" in check_marker(folder, near)
    assert read_case(folder).scale.method == "marker"
    assert "one of them is wrong" in describe_size(scale_by_lengths(folder, far))
    assert with_marker(folder, **found).scale.method == "lengths"
    assert scale_by_marker(folder).scale.mm_per_unit == MM_PER_UNIT


def test_an_unused_marker_says_why(folder):
    assert describe_size(with_marker(folder, reason="It slid.")) == "It has no size yet. It slid."
    with pytest.raises(CaseError, match="It slid"):
        scale_by_marker(folder)


def test_teeth_and_unfinished_cases_take_no_scale(tmp_path):
    with pytest.raises(CaseError, match="from the scan"):
        scale_by_lengths(make_case(tmp_path / "teeth", {"16": molar()}), [length(WIDE)])
    with pytest.raises(CaseError, match="did not finish"):
        scale_like(make_case(tmp_path / "cut", {"palate": palate()}, finished=False), tmp_path / "scan.stl")


def test_a_cast_in_any_pose_sets_the_size_of_an_imperfect_palate(tmp_path):
    warped = Mesh(palate().vertices + 0.25 * np.sin(palate().vertices[:, [1, 2, 0]] / 2), palate().faces)
    scan = saved(cast().transformed(pose(0)), tmp_path / "cast.stl")
    scale = scale_like(unscaled_case(tmp_path, warped.transformed(pose(1))), scan).scale
    assert abs(scale.mm_per_unit / MM_PER_UNIT - 1) < 2 * scale.uncertainty < 0.04


@pytest.mark.parametrize(
    ("mesh", "words"),
    [
        (lambda: palate(1), "another patient"),
        (lambda: resized(palate(), -1, 1, 1), "mirror image"),
        (lambda: resized(palate(), 1, 1, 0.05), "too flat"),
    ],
)
def test_a_scan_that_does_not_match_is_refused(tmp_path, mesh, words):
    folder = unscaled_case(tmp_path, mesh())
    with pytest.raises(InputError, match=words):
        scale_like(folder, saved(cast(), tmp_path / "cast.stl"))
    assert read_case(folder).scale is None


def test_a_real_cast_sets_the_size(tmp_path, shared):
    folder = unscaled_case(tmp_path, read_mesh(shared / "data/check/palate-clips/left-mirror/truth.ply"))
    case = scale_like(folder, shared / "data/check/cleft-casts/left-complete.ply")
    assert case.scale.mm_per_unit == pytest.approx(MM_PER_UNIT, rel=1e-3)

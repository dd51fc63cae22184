"""What is written for a plate, and what keeps it from being written."""

import re
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
import trimesh
from matplotlib.figure import Figure
from mesh_shapes import is_solid, make_case, molar, resized, saved
from plate_palates import cleft, failed, plate, preview, site

import toothstudio
from toothstudio import (
    CaseError,
    Dab,
    Design,
    InputError,
    Length,
    analyse_palate,
    export_plate,
    preview_plate,
)
from toothstudio.case.folder import changing
from toothstudio.case.meshes import publish
from toothstudio.case.record import PlateDesign, Scale, StageRecord
from toothstudio.cli import main
from toothstudio.geometry.pieces import mesh_volume
from toothstudio.plate.gates import CONFIRM_SIDES, check_source

SEEN = {"judged": True, "passed": True, "text": "All seen."}
ACROSS, ALONG = ((-15, 0, 0), (15, 0, 0)), ((0, -12, 0), (0, 12, 0))


def scale(uncertainty=0.005, *lengths, mm_per_unit=1.0):
    return Scale(mm_per_unit, uncertainty, "lengths" if lengths else "marker", lengths, basis="last")


def changed(folder, size=None, stated="left", verdict=SEEN, key="last"):
    with changing(folder) as case:
        case.record.stages["dense"] = StageRecord(key, {}, {}, {})
        case.record.stages["surface"] = StageRecord(key, {"cleft": stated}, {}, {"verdict": verdict})
        case.record.edits.append(size or scale())
        publish(case)
    return case


@pytest.fixture
def folder(tmp_path):
    return make_case(tmp_path / "case", {"palate": cleft().palate}, label="Baby $1$")


def gates(case, **design):
    return failed(check_source(case, site().analysis, Design(**design)))


@pytest.fixture
def sheet_text(monkeypatch):
    texts, save = [], Figure.savefig

    def noting(figure, *arguments, **options):
        texts.extend(text.get_text().replace("\n", " ") for text in figure.texts)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", noting)
    return texts


def test_a_mesh_gives_a_plate_its_copies_its_palate_and_one_page(tmp_path, capsys, sheet_text):
    scan = saved(cleft().tissue, tmp_path / "Jane Doe.ply")
    arguments = ["plate", str(scan), "-o", str(tmp_path / "out/p.stl"), "--copies", "--palate"]
    assert main([*arguments, "--captured", "2024-03-01"]) == 0
    assert "Removable" in capsys.readouterr().out
    names = ("p-smaller", "p", "p-larger", "p-palate")
    smaller, middle, larger, palate = (toothstudio.read_mesh(tmp_path / f"out/{name}.stl") for name in names)
    assert all(map(is_solid, (smaller, middle, larger)))
    widths = np.array([np.ptp(mesh.vertices[:, 0]) for mesh in (smaller, middle, larger)])
    assert np.diff(widths) == pytest.approx([0.37, 0.37], abs=0.15)
    assert middle.bounds == pytest.approx(plate().mesh.bounds, abs=2)
    assert (palate.bounds[0, :2] < middle.bounds[0, :2]).all() and np.ptp(palate.vertices[:, 0]) < 47
    assert palate.vertices[:, 2].min() > cleft().tissue.bounds[0, 2] + 1

    sheet, text = (tmp_path / "out/p.pdf").read_bytes(), " ".join(sheet_text)
    assert len(re.findall(rb"/Type /Page\b", sheet)) == 1
    for wanted in (
        "01 March 2024",
        "outgrown",
        "biocompatible",
        "Approved by",
        "No weak neck",
        "p-larger.stl",
    ):
        assert wanted in text
    assert "Jane" not in text and b"Jane" not in sheet


def test_a_case_gives_a_3mf_and_its_date(folder, tmp_path, sheet_text):
    with changing(changed(folder).folder) as case:
        case.record.captured = date.today()
        case.save()
    assert main(["plate", str(folder), "-o", str(tmp_path / "p.3mf")]) == 0
    written = trimesh.load_mesh(tmp_path / "p.3mf")
    assert written.is_watertight and written.volume == pytest.approx(mesh_volume(plate().mesh), rel=0.02)
    assert "Baby $1$" in sheet_text and f"{date.today():%d %B %Y}" in " ".join(sheet_text)


def test_a_failed_check_writes_nothing_and_says_where(folder, tmp_path, capsys):
    changed(folder, stated="bilateral")
    outline = [f"{min(x, 8):.2f},{y:.2f},{z:.2f}" for x, y, z in plate().outline]
    # Naming the case's own mesh is no way round its gates.
    assert (
        main(["plate", str(folder / "palate.ply"), "-o", str(tmp_path / "p.stl"), "--outline", *outline]) == 1
    )
    message = capsys.readouterr().err
    assert "--confirm-sides" in message and re.search("uncovered at the .* patient's left side", message)
    assert (folder / "left-and-right.png").is_file() and not list(tmp_path.glob("*p.*"))


def test_nothing_unchecked_stale_or_in_the_way_is_written(folder, tmp_path):
    with pytest.raises(InputError, match="preview"):
        export_plate(preview(), tmp_path / "p.stl")
    with pytest.raises(InputError, match=r"must end in \.stl"):
        export_plate(plate(), tmp_path / "p.pdf")
    of_the_case = replace(plate(), site=replace(site(), case=changed(folder)))
    changed(folder, scale(mm_per_unit=1.05))
    with pytest.raises(CaseError, match="has changed since"):
        export_plate(of_the_case, tmp_path / "p.stl")
    (tmp_path / "p.pdf").write_text("mine")
    with pytest.raises(InputError, match="already exists"):
        export_plate(plate(), tmp_path / "p.stl")
    assert not (tmp_path / "p.stl").exists() and (tmp_path / "p.pdf").read_text() == "mine"


def test_without_a_size_or_a_palate_there_is_no_plate(folder, tmp_path):
    for source in (folder, folder / "palate-unscaled.ply", folder / "stages/surface/palate.ply"):
        with pytest.raises(CaseError, match="no size yet"):
            analyse_palate(source)
    with pytest.raises(InputError, match="no size"):
        analyse_palate(saved(cleft().palate, tmp_path / "x-palate-unscaled.ply"))
    with pytest.raises(CaseError, match="holds teeth"):
        analyse_palate(make_case(tmp_path / "teeth", {"16": molar()}))


@pytest.mark.parametrize(
    ("size", "fault"),
    [
        (scale(), None),
        (scale(0.03), "a plate needs 2%"),
        (scale(0.017, Length(*ACROSS, 30)), "one length"),
        (scale(0.012, Length(*ACROSS, 30), Length(*ACROSS[::-1], 30.1)), "one length"),
        (scale(0.015, Length(*ACROSS, 30), Length(*ALONG, 24.7)), "disagree by 2.9%"),
        (scale(0.013, Length(*ACROSS, 30), Length(*ALONG, 24.3)), None),
    ],
)
def test_a_doubtful_scale_blocks_the_plate(folder, size, fault):
    found = gates(changed(folder, size))
    assert fault in found["Scale"].text if fault else not found


def test_lengths_that_the_marker_contradicts_block_the_plate(folder):
    lengths = scale(0.013, Length(*ACROSS, 30), Length(*ALONG, 24))
    with changing(changed(folder, lengths).folder) as case:
        case.record.stages["marker"] = StageRecord("", {}, {}, {"mm_per_unit": 1.08, "uncertainty": 0.005})
    assert "one of them is wrong" in failed(preview_plate(replace(site(), case=case)).checks)["Scale"].text


def test_a_doubtful_side_blocks_the_plate(folder):
    case = changed(folder, stated=None)
    assert "--cleft" in gates(case)["Side"].text
    assert not gates(case, cleft="left")
    assert "mirror" in gates(case, cleft="right", sides_confirmed=True)["Side"].text
    assert "through the gum ridge" in gates(case, cleft="palate", sides_confirmed=True)["Side"].text
    assert CONFIRM_SIDES in gates(case, cleft="bilateral")
    assert not gates(case, cleft="bilateral", sides_confirmed=True)
    assert "Side" in gates(None, cleft="right") and not gates(None)


def test_ridges_that_the_video_did_not_see_block_the_plate(folder):
    unseen = {"judged": True, "passed": False, "text": "The front was not seen."}
    assert gates(changed(folder, verdict=unseen))["Ridges seen"].text == unseen["text"]
    assert "Ridges seen" in gates(changed(folder, verdict={}))


def test_a_saved_design_follows_the_scale_but_not_a_new_surface(folder):
    outline = tuple(map(tuple, plate().outline))
    design = Design(thickness_mm=2.5, outline=outline, relief=(Dab((1, 2, -5)),), sides_confirmed=True)
    toothstudio.save_design(replace(site(), case=changed(folder)), design)
    changed(folder, scale(mm_per_unit=1.1))
    larger = analyse_palate(folder)
    assert larger.design.outline == pytest.approx(1.1 * plate().outline) and not larger.note
    assert larger.design.relief[0].centre == pytest.approx((1.1, 2.2, -5.5))
    assert larger.mesh.bounds == pytest.approx(resized(cleft().palate, 1.1).bounds, abs=1e-4)

    changed(folder, Scale(1, 0.005, "marker", basis="new"), key="new")
    again = analyse_palate(folder)
    assert again.design == Design(thickness_mm=2.5) and "reconstructed again" in again.note
    with changing(folder) as case:
        case.record.edits.append(PlateDesign({"gap_mm": "wide"}, 1, basis="new"))
        case.save()
    assert "cannot be read" in analyse_palate(folder).note


def test_a_capture_cannot_lie_in_the_future():
    with pytest.raises(InputError, match="future"):
        preview_plate(site(), Design(captured=date.today() + timedelta(30)))

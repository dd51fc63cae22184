"""Stages resume, and whatever interrupts them, a case is never left half changed."""

import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from mesh_shapes import ball, make_case, molar

import toothstudio
from toothstudio import CancelledError, CaseError, InputError, JobError
from toothstudio.case.folder import changing, starting
from toothstudio.case.stage import Stage
from toothstudio.jobs.runner import run_stages
from toothstudio.progress import ignore


@pytest.fixture(autouse=True)
def workers_find_toy_stages(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "case"


def writing(folder, name, text="a"):
    return Stage(name, name.title(), "toy_stages:write", 1, {"text": text}, {"runs": folder.parent / "runs"})


def run(folder, *stages, on_progress=ignore, cancel=None):
    with starting(folder, "teeth") as case:
        run_stages(case, stages, on_progress, cancel)
    return case


def runs(folder):
    return (folder.parent / "runs").read_text().split()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def test_only_a_changed_stage_and_those_after_it_run_again(folder):
    run(folder, writing(folder, "one"), writing(folder, "two"), writing(folder, "three"))
    case = run(folder, writing(folder, "one"), writing(folder, "two", "longer"), writing(folder, "three"))
    assert runs(folder) == ["one", "two", "three", "two", "three"]
    assert (case.stage_folder("two") / "result.txt").read_text() == "longer"
    assert toothstudio.open_case(folder).findings("two") == {"length": 6}


def test_a_stage_sees_only_those_before_it(folder):
    run(folder, writing(folder, "one"), writing(folder, "two"), writing(folder, "three"))
    case = run(folder, writing(folder, "one"), Stage("three", "Three", "toy_stages:look_back", 1))
    assert case.findings("three") == {"sees": ["one"]}


def test_progress_rises_to_one_and_names_each_step(folder):
    seen = []
    run(folder, writing(folder, "one"), writing(folder, "two"), on_progress=seen.append)
    assert [(p.step, p.fraction) for p in seen] == [
        ("One", 0),
        ("One", 0.25),
        ("Two", 0.5),
        ("Two", 0.75),
        ("Done", 1),
    ]


def test_cancel_keeps_finished_stages_and_the_job_resumes(folder, tmp_path):
    cancel = threading.Event()
    slow = Stage("two", "Two", "toy_stages:linger", 1, sources={"pid_file": tmp_path / "pid"})
    with pytest.raises(CancelledError):
        run(
            folder,
            writing(folder, "one"),
            slow,
            on_progress=lambda p: p.fraction > 0.5 and cancel.set(),
            cancel=cancel,
        )
    assert list(toothstudio.open_case(folder).record.stages) == ["one"]
    assert not list(folder.rglob("half.txt"))
    run(folder, writing(folder, "one"), writing(folder, "two"))
    assert runs(folder) == ["one", "two"]


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("abort", "stopped abruptly"),
        ("memory", "out of memory"),
        ("disk", "No space left"),
        ("bug", "KeyError"),
    ],
)
def test_a_failed_stage_names_the_cause_and_changes_nothing(folder, how, words):
    run(folder, writing(folder, "one"))
    before = contents(folder)
    with pytest.raises(JobError, match=words):
        run(folder, Stage("one", "One", "toy_stages:fail", 1, {"how": how}))
    assert contents(folder) == before


def test_a_case_whose_first_stage_fails_leaves_no_folder(folder):
    with pytest.raises(JobError):
        run(folder, Stage("one", "One", "toy_stages:fail", 1, {"how": "bug"}))
    assert not folder.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="looks for the worker in /proc")
def test_killing_the_app_ends_its_worker_and_the_case_resumes(folder, tmp_path):
    pid_file = tmp_path / "pid"
    script = f"""
from test_case import *
folder = Path({str(folder)!r})
slow = Stage("two", "Two", "toy_stages:linger", 1, sources={{"pid_file": Path({str(pid_file)!r})}})
run(folder, writing(folder, "one"), slow)
"""

    def wait_until(condition):
        deadline = time.monotonic() + 50
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with subprocess.Popen([sys.executable, "-c", script]) as app:
        wait_until(lambda: pid_file.exists() and pid_file.read_text())
        app.kill()
    wait_until(lambda: not Path(f"/proc/{pid_file.read_text()}/exe").exists())
    run(folder, writing(folder, "one"), writing(folder, "two"))
    assert runs(folder) == ["one", "two"]
    assert not list(folder.rglob("half.txt"))


def test_a_folder_that_holds_something_else_is_refused_untouched(folder):
    folder.mkdir()
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(CaseError, match="not a case"):
        run(folder, writing(folder, "one"))
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]


def test_a_case_of_the_other_job_is_refused(folder):
    make_case(folder, {"palate": ball()})
    with pytest.raises(CaseError, match="holds a palate case"):
        run(folder, writing(folder, "one"))


def test_two_programs_cannot_change_one_case(folder):
    make_case(folder, {"11": ball()})
    with changing(folder):
        with pytest.raises(CaseError, match="another ToothStudio"):
            toothstudio.crop_case(folder, toothstudio.Box((0, 0, 0), (9, 9, 9)))
        assert toothstudio.open_case(folder).finished


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (json.dumps({"format": 2, "unknown": 1}), "newer"),
        ('{"format": 1', "cannot be read"),
        ("[]", "cannot be read"),
    ],
)
def test_a_newer_or_damaged_case_is_refused_untouched(folder, text, words):
    make_case(folder, {"11": ball()})
    (folder / "case.json").write_text(text)
    before = contents(folder)
    for attempt in (toothstudio.open_case, toothstudio.undo_edit, run):
        with pytest.raises(CaseError, match=words):
            attempt(folder)
    assert contents(folder) == before


def test_a_crop_is_saved_and_undo_restores_the_same_bytes(folder):
    make_case(folder, {"36": molar()})
    tooth = folder / "teeth" / "36.ply"
    before = tooth.read_bytes()
    toothstudio.crop_case(folder, toothstudio.Box((50, 50, 50), (-50, -50, 1)))
    assert toothstudio.read_mesh(tooth).bounds[0, 2] == pytest.approx(1)
    assert toothstudio.current_meshes(toothstudio.open_case(folder))["36"].bounds[0, 2] == pytest.approx(1)
    toothstudio.undo_edit(folder)
    assert tooth.read_bytes() == before


@pytest.mark.parametrize("corner", [(90, 90, 90), (np.nan, 0, 0), (1, 2)])
def test_a_box_that_keeps_nothing_is_refused(folder, corner):
    make_case(folder, {"11": ball()})
    before = contents(folder)
    with pytest.raises(InputError):
        toothstudio.crop_case(folder, toothstudio.Box(corner, (99, 99, 99)))
    assert contents(folder) == before


def test_opening_mends_meshes_that_a_crash_left_unwritten(folder):
    make_case(folder, {"11": ball()})
    record = json.loads((folder / "case.json").read_text())
    (folder / "case.json").write_text(json.dumps(record | {"published": ""}))
    (folder / "teeth" / "11.ply").unlink()
    toothstudio.open_case(folder)
    assert len(toothstudio.read_mesh(folder / "teeth" / "11.ply").faces) == len(ball().faces)

"""Whenever a case's writing stops, and whatever a case holds, nothing is lost and nothing else is touched."""

import errno
import os
import shutil
import tempfile
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from mesh_shapes import ball, make_case, molar

import toothstudio as ts
from toothstudio import devices
from toothstudio.case.draft import finish_adoption
from toothstudio.case.folder import changing, is_case, read_case, starting
from toothstudio.case.stage import Stage
from toothstudio.jobs import runner
from toothstudio.progress import ignore
from toothstudio.worker import Worker

NOBODY = 65534


@pytest.fixture(autouse=True)
def stages_run_in_this_process(monkeypatch):
    """So that their writes are interrupted too, and hundreds of runs take a second."""

    def call(worker, title, function, arguments, report, cancel):
        return runner._enter(**arguments, report=report)

    monkeypatch.setattr(Worker, "call", call)


@contextmanager
def before_each_change(act):
    """Calls `act` before any file is flushed, renamed or removed."""
    with pytest.MonkeyPatch.context() as patch:
        acting = False

        def watched(function):
            def call(*arguments, **options):
                nonlocal acting
                if not acting:
                    acting = True
                    try:
                        act()
                    finally:
                        acting = False
                return function(*arguments, **options)

            return call

        for name in ("fsync", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


def job(folder, radius):
    stages = [
        Stage("scan", "", "toy_stages:blank_scan", 1),
        Stage("surface", "", "toy_stages:two_balls", 1, {"radius": radius}),
    ]
    with starting(folder, "teeth", "Case") as case:
        runner.run_stages(case, stages, ignore, None)


STEPS = [
    lambda folder: job(folder, 4.0),
    lambda folder: ts.renumber_tooth(folder, "11", 12),
    lambda folder: ts.paint_tooth(folder, "21", ts.Brush(((9, 0, 0, 2),))),
    lambda folder: ts.crop_case(folder, ts.Plane((0, 0, 2), (0, 0, 1))),
    lambda folder: job(folder, 4.2),
]


def result(folder):
    return {path.name: path.read_bytes() for path in (*folder.glob("teeth/*"), *folder.glob("*.nii.gz"))}


def assert_resumes(folder, step, edits, wanted):
    """`edits` had been made before the step began, and `wanted` is what the step gives undisturbed."""
    case = ts.open_case(folder) if is_case(folder) else None
    made = len(case.record.edits) if case else 0
    assert made in (edits, edits + 1)
    if case:
        assert {path.stem for path in folder.glob("teeth/*")} == set(ts.current_meshes(case))
    if made == edits:
        step(folder)
    assert result(folder) == wanted


def test_a_kill_at_any_write_loses_nothing(tmp_path):
    folder, moments = tmp_path / "case", count()
    for step in STEPS:
        edits, left = len(read_case(folder).record.edits) if is_case(folder) else 0, []
        with before_each_change(
            lambda left=left: left.append(shutil.copytree(folder, tmp_path / str(next(moments))))
        ):
            step(folder)
        for remains in left:
            assert_resumes(remains, step, edits, result(folder))
    assert next(moments) > 100


def test_stages_that_join_together_are_all_old_or_all_new_after_a_kill(tmp_path):
    def revise(folder, text):
        stages = [
            Stage(name, "", "toy_stages:write", 1, {"text": text}, runs) for name in ("second", "third")
        ]
        stages.append(Stage("surface", "", "toy_stages:two_balls", 1, {"radius": 3.0 + len(text)}))
        with changing(folder) as case:
            runner.run_stages(case, stages, ignore, None, after="scan")

    def state(folder):
        texts = [path.read_text() for path in folder.glob("stages/*/result.txt")]
        return texts, ts.open_case(folder).record.stages, result(folder)

    folder, runs, left = tmp_path / "case", {"runs": tmp_path / "runs"}, []
    job(folder, 4.0)
    revise(folder, "a")
    old = state(folder)
    with before_each_change(lambda: left.append(shutil.copytree(folder, tmp_path / str(len(left))))):
        revise(folder, "bb")
    assert any(not read_case(remains).finished for remains in left)
    for remains in left:
        with changing(remains) as case:
            finish_adoption(case)
        assert state(remains) in (old, state(folder))


def test_a_disk_that_fills_at_any_write_loses_nothing(tmp_path, monkeypatch):
    folder, flush, trials = tmp_path / "case", os.fsync, count()
    folder.mkdir()
    for step in STEPS:
        before = shutil.copytree(folder, tmp_path / f"before {next(trials)}")
        edits = len(read_case(folder).record.edits) if is_case(folder) else 0
        step(folder)
        for room in count():
            trial, writes = shutil.copytree(before, tmp_path / str(next(trials))), count()

            def filling(file, room=room, writes=writes):
                if next(writes) >= room:
                    raise OSError(errno.ENOSPC, "No space left on device")

            monkeypatch.setattr(os, "fsync", filling)
            try:
                step(trial)
                break
            except ts.CaseError as error:
                assert "No space left" in str(error)
                assert not edits or ts.open_case(trial).record.stages, "it opens while the disk is full"
            finally:
                monkeypatch.setattr(os, "fsync", flush)
            assert_resumes(trial, step, edits, result(folder))
    assert next(trials) > 30


@pytest.mark.skipif(os.name != "posix", reason="sets POSIX permissions")
def test_a_read_only_case_opens_and_exports_but_refuses_changes():
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o777)
        folder = make_case(Path(scratch, "case"), {"36": molar()})
        ts.export_case(folder, Path(scratch, "first"))  # Loads libraries that another user may not reach.
        before, user = result(folder), os.geteuid()
        for path in (folder, *folder.rglob("*")):
            path.chmod(0o555)
        os.seteuid(user or NOBODY)  # Root writes anywhere.
        try:
            with pytest.raises(ts.CaseError, match="cannot be written"):
                ts.crop_case(folder, ts.Crowns())
            assert len(ts.export_case(ts.open_case(folder).folder, Path(scratch, "out"))) == 1
        finally:
            os.seteuid(user)
        assert result(folder) == before


@pytest.mark.parametrize(
    "name", ["stages", "stages/surface", "teeth", "edits", ".lock", ".draft", ".ready", "case.json"]
)
def test_a_link_in_a_case_leads_no_write_outside_it(tmp_path, name):
    job(folder := tmp_path / "case", 4.0)
    (outside := tmp_path / "outside").mkdir()
    with suppress(FileNotFoundError):
        (folder / name).rename(outside / "target")
    (folder / name).symlink_to(outside / "target")
    before = {path: path.is_file() and path.read_bytes() for path in outside.rglob("*")}
    for step in STEPS[1:]:
        with pytest.raises(ts.CaseError, match="link to another place"):
            step(folder)
    assert {path: path.is_file() and path.read_bytes() for path in outside.rglob("*")} == before


def test_a_record_cannot_name_a_file_outside_the_case(tmp_path):
    folder = make_case(tmp_path / "case", {"11": ball()})
    [tooth] = ts.paint_tooth(folder, "11", ts.Brush(((5, 0, 0, 2),))).record.edits[0].added
    record = folder / "case.json"
    record.write_text(record.read_text().replace(tooth.file, "../../outside"))
    with pytest.raises(ts.CaseError, match="cannot be read"):
        ts.open_case(folder)


class Trap:
    def __init__(self, sprung):
        self.sprung = sprung

    def __reduce__(self):
        return open, (str(self.sprung), "w")


def test_a_pickle_in_a_case_runs_no_code(palate_demo, tmp_path, monkeypatch):
    monkeypatch.undo()
    folder = shutil.copytree(palate_demo, tmp_path / "case")
    for path in folder.rglob("*.npz"):
        with np.load(path) as arrays:
            names = list(arrays)
        np.savez(path, **dict.fromkeys(names, np.array([Trap(tmp_path / "sprung")])))
    with pytest.raises(ts.ToothStudioError):
        ts.revise_palate(folder, smoothing=ts.Smoothing(2.5))
    assert not (tmp_path / "sprung").exists()


def test_a_gpu_that_runs_out_of_memory_hands_over_to_the_cpu(monkeypatch):
    def work(device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return device.type

    monkeypatch.setattr(devices, "best_device", lambda: torch.device("cuda"))
    assert devices.on_best_device(work) == "cpu"

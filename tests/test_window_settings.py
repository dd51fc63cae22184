"""Choosing trained models in the window."""

from labelled_scans import round_tooth
from safetensors.numpy import load_file, save_file

from toothstudio.io.volumes import write_nifti
from toothstudio.ui.settings import SettingsDialog
from toothstudio.weights import model_hash, model_path

pytest_plugins = ["window_driver"]


def test_the_chosen_models_make_the_next_case_and_must_still_be_there(user, teeth_demo, tmp_path):
    (models := tmp_path / "models").mkdir()
    user.click(user.window.header.settings)
    dialog = user.dialog(SettingsDialog)
    user.browse(dialog.choose, models)
    assert "no trained model" in dialog.problem.text() and not user.window.preferences.trained_models
    weights = load_file(model_path("tooth-detector"))
    save_file(weights | {"head.bias": weights["head.bias"] - 1000}, models / "tooth-detector.safetensors")
    user.browse(dialog.choose, models)
    assert dialog.in_use.text().splitlines()[:2] == [
        f"Finding teeth: from {models}",
        "Shaping teeth: bundled",
    ]
    dialog.accept()

    write_nifti(round_tooth(teeth_demo, 36)[0], tmp_path / "scan.nii")
    user.drop(tmp_path / "scan.nii")
    models.rename(tmp_path / "away")
    user.press(user.panel.start)
    assert "no trained model" in user.notice
    (tmp_path / "away").rename(models)
    user.press(user.panel.start)
    assert user.state.case.record.stages["outline"].models["tooth-detector"] == model_hash(
        "tooth-detector", models
    )
    assert user.state.case.finished and not user.state.has_surfaces  # These weights see no tooth anywhere.

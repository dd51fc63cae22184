"""The scan simulator and the training loop."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from toothstudio.geometry.mesh import transform_points
from toothstudio.teeth.networks import Delineator, Detector
from toothstudio.teeth.resample import values_at
from toothstudio.training.delineator_lesson import delineator_loss
from toothstudio.training.detector_lesson import detector_loss
from toothstudio.training.loop import Moment, Schedule, train
from toothstudio.training.prior_lesson import PriorLesson
from toothstudio.training.prior_shapes import example, varied_cleft
from toothstudio.training.scan_store import ScanStore


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Its share of simulation is so small that it draws only one scan."""
    return ScanStore(tmp_path_factory.mktemp("training"), simulated=0.01)


def test_simulated_teeth_are_dense_and_lie_where_their_truth_says(store):
    simulated = store.simulated(0).known
    assert len(simulated.teeth) > 5
    for label, tooth in enumerate(simulated.teeth, 1):
        inside = simulated.labels == label
        assert transform_points(simulated.scan.affine, np.argwhere(inside).mean(0)) == pytest.approx(
            tooth.centre, abs=0.05
        )
        assert np.median(simulated.scan.voxels[inside]) > 0.6
        assert (tooth.centre[0] > 0) == tooth.left or tooth.position == 1
        assert (tooth.crownward[2] < 0) == tooth.upper or tooth.position == 8
        errors = values_at(tooth.distance, tooth.queries[:, :3]) - tooth.queries[:, 3]
        assert np.median(np.abs(errors)) < 0.05


@pytest.mark.parametrize(("kind", "loss"), [(Detector, detector_loss), (Delineator, delineator_loss)])
def test_each_lesson_reaches_every_weight(store, kind, loss):
    network = kind()
    sum(loss(network, store, np.random.default_rng(0), Moment(0, 0)).values()).backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in network.parameters())


def test_the_priors_lesson_reaches_every_weight():
    rng = np.random.default_rng(0)
    lesson = PriorLesson([example(varied_cleft(seed), rng) for seed in range(2)], np.ones(2))
    sum(lesson.losses(rng, Moment(0, 0)).values()).backward()
    assert all(weight.grad.isfinite().all() and weight.grad.any() for weight in lesson.prior.parameters())


def test_an_interrupted_run_learns_and_ends_as_an_unbroken_one_does(tmp_path):
    def run(name, interrupt_at=None):
        torch.manual_seed(0)
        network, errors = nn.Sequential(nn.Conv3d(2, 24, 3, padding=1), nn.Conv3d(24, 2, 1)), []

        def losses(rng, moment):
            if moment.step == interrupt_at:
                raise KeyboardInterrupt
            image = torch.tensor(
                rng.normal(size=(2, 2, 4, 4, 4)), dtype=torch.float32, device=network[0].weight.device
            )
            errors.append((network(image) - 0.2 * image).square().mean())
            return {"error": errors[-1]}

        train(network, losses, Schedule(200), tmp_path / name, torch.device("cpu"))
        return load_file(tmp_path / name), errors

    whole, errors = run("whole.safetensors")
    assert errors[-1] < errors[0] / 5
    with pytest.raises(KeyboardInterrupt):
        run("broken.safetensors", interrupt_at=130)
    resumed, errors = run("broken.safetensors")
    assert len(errors) == 100
    assert torch.equal(resumed["0.weight"], whole["0.weight"])


def test_a_close_up_alone_gives_what_it_gives_in_a_batch():
    torch.manual_seed(0)
    network, images = Delineator().eval(), torch.randn(2, *Delineator.SHAPE)
    with torch.inference_mode():
        alone, together = (network(some)[0][0] for some in (images[:1], images))
    torch.testing.assert_close(alone, together, atol=1e-4, rtol=1e-4)

import numpy as np
import pytest
import torch

from coursekit.errors import CourseError
from coursekit.judging.weights import credit, require_fit
from data_scripts import ecg5000


def arrays(model):
    return {name: weights.numpy() for name, weights in model.state_dict().items()}


@pytest.fixture
def trained(ecg, real_data):
    module = ecg.module("trained")
    module.held_out_beats.cache_clear()
    yield module
    module.held_out_beats.cache_clear()


@pytest.mark.parametrize(("frame", "hidden", "latent"), [(10, 16, 20), (9, 5, 1)])
def test_numpy_draws_what_pytorch_draws(ecg, frame, hidden, latent):
    torch.manual_seed(0)
    model = ecg.Autoencoder(frame, hidden, latent, 0.3)
    for weights in model.parameters():
        torch.nn.init.normal_(weights, std=0.5)  # Large enough for the output to depend on the input.
    beats = torch.randn(6, 140).numpy()
    require_fit(arrays(model), ecg.assignment.trained)
    drawn = ecg.module("trained").reconstruct(arrays(model), beats)
    np.testing.assert_allclose(drawn, ecg.reconstruct(model, beats)[0], atol=1e-4)
    assert drawn.std(axis=0).max() > 0.01


@pytest.mark.parametrize("updates", [0, 100])
def test_untrained_and_barely_trained_weights_earn_nothing(ecg, trained, updates):
    model = ecg.new_model()
    ecg.fit(model, ecg5000.load(ecg5000.TRAIN).values, updates, "")
    figure = trained.measure(arrays(model))
    beats = ecg5000.load(ecg5000.TEST).values[::3]
    assert figure == pytest.approx(ecg.rmse(beats, ecg.reconstruct(model, beats)[0]), abs=1e-4)
    assert credit(ecg.assignment.trained, figure) == 0


def test_the_mean_beat_earns_nothing(ecg, trained):
    assert credit(ecg.assignment.trained, float(np.sqrt(trained.held_out_beats().var(axis=0).mean()))) == 0


@pytest.mark.parametrize(("frame", "latent", "size"), [(10, 21, "latent"), (140, 20, "frame")])
def test_a_model_that_could_copy_is_refused(ecg, frame, latent, size):
    with pytest.raises(CourseError, match=f"{size} = "):
        require_fit(arrays(ecg.Autoencoder(frame, 8, latent, 0.0)), ecg.assignment.trained)


def test_weights_that_overflow_are_refused(ecg, trained):
    weights = arrays(ecg.Autoencoder(10, 4, 2, 0.0)) | {"decoder.to_mu.bias": np.full(10, 1e300)}
    with pytest.raises(CourseError, match="overflows"):
        trained.measure(weights)

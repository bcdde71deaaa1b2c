import numpy as np
import pytest
import tensorflow as tf

from coursekit.errors import CourseError
from coursekit.judging.weights import credit, require_fit
from data_scripts import fsdd


@pytest.fixture(scope="module")
def vrnn(solution):
    return solution("vrnn")


@pytest.fixture(scope="module")
def trained(vrnn):
    """The marking module, with no clips left in its cache from other data."""
    module = vrnn.module("trained")
    module.held_out_frames.cache_clear()
    yield module
    module.held_out_frames.cache_clear()


def small_weights(vrnn):
    return vrnn.new_weights(vrnn.layer_shapes("VRNN", fsdd.FRAME, 0, state=5, hidden=7, latent=3), 0)


def arrays(weights):
    return {name: variable.numpy() for name, variable in weights.items()}


def test_the_measure_is_the_notebooks_bound(vrnn, trained):
    rng = np.random.default_rng(0)
    weights = small_weights(vrnn)
    for variable in weights.values():
        variable.assign(rng.normal(0, 0.3, variable.shape))
    clips = [rng.normal(size=(length, fsdd.FRAME)).astype(np.float32) for length in (6, 4, 4, 1)]
    frames, lengths = vrnn.module("vrnn_batches").pad(clips)
    eps = vrnn.draw_eps(weights, frames, rng)
    loss = vrnn.run_model(weights, *map(tf.constant, (frames, lengths, eps)), 1.0)[0]
    by_time = eps.swapaxes(0, 1)[np.arange(6)[:, None] < lengths]
    assert trained.bound(arrays(weights), clips, by_time) == pytest.approx(-float(loss) / fsdd.FRAME, rel=1e-5)


def test_untrained_and_barely_trained_weights_miss_the_mark(vrnn, trained, real_data):
    marks, speech = vrnn.assignment.trained, fsdd.load()
    weights = vrnn.new_weights(vrnn.speech_shapes("VRNN"), 0)
    require_fit(arrays(weights), marks)
    untrained = trained.measure(arrays(weights))
    batches = vrnn.module("vrnn_batches").speech_crops([clip.samples for clip in speech.train], 32, 10, 0)
    vrnn.train("barely", weights, batches, 60)
    barely = trained.measure(arrays(weights))
    assert untrained + 0.3 < barely == trained.measure(arrays(weights))
    assert credit(marks, untrained) == credit(marks, barely) == 0
    in_notebook = vrnn.evaluate(weights, [fsdd.to_frames(clip.samples) for clip in speech.test])
    assert barely == pytest.approx(in_notebook.bound / fsdd.FRAME, abs=0.02)


def test_certainty_about_silence_earns_no_more_than_the_floor_allows(vrnn, trained):
    weights = {name: np.zeros_like(array) for name, array in arrays(small_weights(vrnn)).items()}
    weights["decoder_sigma_bias"] -= 1e6
    figure = trained.bound(weights, [np.zeros((2, fsdd.FRAME), np.float32)], np.ones((2, 3), np.float32))
    assert figure == pytest.approx(-np.log(vrnn.SIGMA_FLOOR * np.sqrt(2 * np.pi)))


def test_another_frame_size_does_not_fit(vrnn):
    weights = vrnn.new_weights(vrnn.layer_shapes("VRNN", 40, 0, state=5, hidden=7, latent=3), 0)
    with pytest.raises(CourseError, match="80"):
        require_fit(arrays(weights), vrnn.assignment.trained)


def test_weights_that_overflow_are_refused(vrnn, trained, real_data):
    with pytest.raises(CourseError, match="diverged"):
        trained.measure({name: array * 1e30 for name, array in arrays(small_weights(vrnn)).items()})


def test_an_interrupt_keeps_the_progress_and_warm_up_weights_the_kl(vrnn):
    def interrupted():
        yield from [(np.ones((2, 3, fsdd.FRAME), np.float32), np.int32([3, 2]))] * 4
        raise KeyboardInterrupt

    weights = small_weights(vrnn)
    history = vrnn.train("interrupted", weights, interrupted(), 10, learning_rate=0.05, warm_up=0.2)
    assert weights["decoder_mu_bias"].numpy().min() > 0
    expected = np.array(history["reconstruction"]) + np.array([0, 0.5, 1, 1]) * history["KL"]
    np.testing.assert_allclose(history["loss"], expected, rtol=1e-6)


def test_tensorboard_logs_can_be_read_back(vrnn, tmp_path):
    with vrnn.module("vrnn_tensorboard").scalar_log(str(tmp_path), "pen, warm-up 0.5") as log:
        log(7, {"KL": 1.5})
    (path,) = tmp_path.glob("*/events.*")
    events = tf.compat.v1.train.summary_iterator(str(path))
    assert [(e.step, value.tag, value.simple_value) for e in events for value in e.summary.value] == [(7, "KL", 1.5)]


def test_crops_are_unbroken_excerpts_and_short_clips_stay_short(vrnn):
    waves = [np.arange(2000, dtype=np.float32), np.arange(250, dtype=np.float32)]
    frames, lengths = next(vrnn.module("vrnn_batches").speech_crops(waves, 64, 10, 0))
    assert set(lengths) == {3, 10}
    assert all((np.diff(row[:length].ravel()) == 1).all() for row, length in zip(frames, lengths, strict=True))

import numpy as np
import pytest
from scipy.io import wavfile

from data_scripts import fsdd, omniglot


@pytest.fixture(scope="module")
def vrnn(solution):
    return solution("vrnn")


@pytest.fixture(scope="module")
def sound(vrnn):
    return vrnn.module("vrnn_sound")


def test_a_label_is_a_shift_of_the_first_layers_biases(vrnn):
    """The model with a label, against one without whose biases hold what the label would add."""
    rng, label = np.random.default_rng(0), np.float32([[0.5, -2.0]])
    wide = vrnn.new_weights(vrnn.layer_shapes("VRNN", 3, 1, state=4, hidden=5, latent=2, labels=2), 0)
    narrow = {name: variable.numpy() for name, variable in wide.items()}
    for layer, first in {"prior_hidden": 4, "encoder_hidden": 9, "decoder_hidden": 9, "gates": 10}.items():
        narrow[f"{layer}_bias"] = label[0] @ narrow[f"{layer}_weight"][first : first + 2]
        narrow[f"{layer}_weight"] = np.delete(narrow[f"{layer}_weight"], [first, first + 1], axis=0)
    batch = vrnn.as_tensors(*(rng.standard_normal((1, 3, width), np.float32) for width in (4, 2)), np.int32([3]))
    told, shifted = (
        vrnn.run_model(weights, batch[0], batch[2], batch[1], 1.0)[3]
        for weights in (vrnn.tell(wide, vrnn.tensor(label)), {name: vrnn.tensor(one) for name, one in narrow.items()})
    )
    for ours, theirs in zip(told, shifted, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_the_loss_sees_one_end_in_each_word_and_none_from_the_draft(vrnn):
    frames, lengths = np.zeros((3, 4, 1), np.float32), np.array([1, 4, 2])

    def counted(marked):
        return [row[:length, -1].tolist() for row, length in zip(marked, lengths, strict=True)]

    assert counted(vrnn.mark_ends(frames, lengths)) == [[1], [-1, -1, -1, 1], [-1, 1]]
    assert counted(vrnn.mark_ends_draft(frames, lengths)) == [[-1], [-1, -1, -1, -1], [-1, -1]]


def test_words_are_cut_where_the_pen_would_stop(vrnn):
    frames = np.where(np.random.default_rng(0).random((200, 6, 4)) < 0.2, 1.0, -1.0)
    drawn = [sum(map(len, omniglot.to_strokes(row))) for row in frames]
    assert vrnn.spoken_lengths(frames).tolist() == drawn
    assert set(drawn) == {1, 2, 3, 4, 5, 6}


def test_a_tone_keeps_its_pitch_and_length_and_loses_its_silence(sound, tmp_path):
    tone = np.sin(2 * np.pi * 440 * np.arange(3200) / fsdd.RATE)
    sound.save(tmp_path / "spoken" / "0_0.wav", sound.to_sound(sound.to_spectrogram(np.pad(5 * tone, 2000))))
    rate, samples = wavfile.read(tmp_path / "spoken" / "0_0.wav")
    assert (rate, samples.dtype) == (8000, np.int16)
    assert len(samples) == pytest.approx(3200, abs=900)
    assert np.abs(np.fft.rfft(samples, rate)).argmax() == pytest.approx(440, abs=16)


@pytest.mark.parametrize("value", [np.nan, np.inf, -50.0])
def test_the_output_of_a_broken_model_can_still_be_played(sound, value):
    assert np.isfinite(sound.to_sound(np.full((1, sound.BINS), value, np.float32))).all()


def test_a_copy_of_a_training_clip_shows(sound):
    real = list(np.random.default_rng(0).normal(size=(4, 24 // sound.COLUMNS, sound.BINS)))
    assert sound.novelty([one.copy() for one in real], real) == pytest.approx((np.sqrt(2), 0), abs=0.05)
    assert sound.novelty(real, real)[1] > 1.3


def test_the_recogniser_knows_real_words_after_the_round_trip(sound, real_data):
    speech = fsdd.load()
    dev = sound.words(speech.dev[::5])
    heard = sound.Recogniser(sound.words(speech.train[::2])).hears([sound.to_sound(word.frames) for word in dev])
    assert np.mean(heard == [word.digit for word in dev]) > 0.9

"""From a recording to spectrogram frames and back, and a recogniser of spoken digits."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import dct, irfft, rfft
from scipy.io import wavfile
from scipy.signal.windows import hann
from scipy.spatial.distance import cdist
from sklearn.svm import SVC

from data_scripts import fsdd

WINDOW = hann(256, sym=False).astype(np.float32)  # 32 ms.
HOP = 128  # A column of the spectrogram every 16 ms.
FREQUENCIES = len(WINDOW) // 2 + 1
# Up to 1 kHz every frequency is a band, which keeps the pitch. Above that, bands widen.
BAND_CENTRES = np.r_[np.arange(32), np.geomspace(32, FREQUENCIES - 1, 32)]
COLUMNS = 4  # In one frame. Fewer steps train faster, and stray less in generation.
BINS = COLUMNS * len(BAND_CENTRES)
VOICES = 6
LONGEST = 14  # Frames.
FLOOR = 1e-3  # Of a clip's largest magnitude: 60 dB below it.
SILENCE = 0.02  # Of a clip's loudest column.
CENTRE, SPREAD = -4.4, 1.5  # About the mean and deviation of the log magnitudes.


class Word(NamedTuple):
    frames: np.ndarray  # [time, BINS]
    digit: int
    speaker: int


def words(clips: Sequence[fsdd.Clip]) -> list[Word]:
    names = speakers(clips)
    return [Word(to_spectrogram(clip.samples), clip.digit, names.index(clip.speaker)) for clip in clips]


def speakers(clips: Sequence[fsdd.Clip]) -> list[str]:
    return sorted({clip.speaker for clip in clips})


def labels(digits: Sequence[int], speakers: Sequence[int]) -> np.ndarray:
    """[word, 10 + VOICES]: the digit one-hot, then the speaker. Times 3, so that they count after few updates."""
    return 3 * np.hstack([np.eye(10)[list(digits)], np.eye(VOICES)[list(speakers)]]).astype(np.float32)


def to_spectrogram(samples: np.ndarray) -> np.ndarray:
    """[time, BINS] scaled log magnitudes, whatever the loudness, without the silence at either end."""
    magnitudes = np.abs(_transform(samples, HOP))
    loudness = np.linalg.norm(magnitudes, axis=1)
    first, last = np.flatnonzero(loudness >= SILENCE * loudness.max())[[0, -1]]
    kept = magnitudes[first : last + 1][: LONGEST * COLUMNS] / (magnitudes.max() + 1e-12)
    bands = np.sqrt(kept**2 @ (_TO_FREQUENCIES / _TO_FREQUENCIES.sum(axis=1, keepdims=True)).T)
    whole = np.pad(bands, [(0, -len(bands) % COLUMNS), (0, 0)], "edge")
    return ((np.log(whole + FLOOR) - CENTRE) / SPREAD).astype(np.float32).reshape(-1, BINS)


def to_columns(frames: np.ndarray) -> np.ndarray:
    """[column, FREQUENCIES] log magnitudes."""
    logs = np.nan_to_num(frames, posinf=1e3, neginf=-1e3).reshape(-1, len(BAND_CENTRES)) * SPREAD + CENTRE
    return np.clip(logs, np.log(FLOOR), 2) @ _TO_FREQUENCIES


def to_sound(frames: np.ndarray, rounds: int = 20) -> np.ndarray:
    """Samples within ±1 that have about this spectrogram, by Griffin and Lim's search for the missing phases."""
    hop = HOP // 2  # The more that windows overlap, the more they say about each other's phases.
    quiet = np.full((1, FREQUENCIES), np.log(FLOOR))
    logs = np.concatenate([quiet, to_columns(frames), quiet])
    magnitudes = (np.exp(_stretch(logs, 2 * len(logs) - 1)) - 0.99 * FLOOR).astype(np.float32)
    spectra = previous = magnitudes * np.exp(2j * np.pi * np.random.default_rng(0).random(magnitudes.shape, "f"))
    for _ in range(rounds):
        possible = _transform(_inverse(spectra, hop), hop)
        ahead, previous = possible + 0.9 * (possible - previous), possible  # Momentum, for fewer rounds.
        spectra = magnitudes * ahead / (np.abs(ahead) + 1e-12)
    samples = _inverse(spectra, hop)
    return 0.9 * samples / np.abs(samples).max()


def save(path: Path, samples: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, fsdd.RATE, (32767 * samples).astype(np.int16))


def outline(frames: np.ndarray) -> np.ndarray:
    """A word of any length as 192 numbers: the rough shape of its spectrum at 12 moments."""
    bands = np.log(np.exp(2 * to_columns(frames)) @ _MELS)
    return _stretch(dct(bands, norm="ortho")[:, :16], 36).reshape(12, 3, -1).mean(axis=1).ravel()


class Recogniser:
    """A support vector machine that has heard real recordings alone."""

    def __init__(self, real: Sequence[Word]) -> None:
        outlines = np.array([outline(word.frames) for word in real])
        self._scale = np.sqrt(outlines.std(axis=0))
        self._machine = SVC(C=10).fit(outlines / self._scale, [word.digit for word in real])

    def hears(self, sounds: Sequence[np.ndarray]) -> np.ndarray:
        """The digit in each waveform."""
        return self._machine.predict([outline(to_spectrogram(sound)) / self._scale for sound in sounds])


def gaps(some: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> np.ndarray:
    """[some, others] root mean square differences of spectrograms that are stretched to one length."""
    bands = len(BAND_CENTRES)
    first, second = ([_stretch(one.reshape(-1, bands), 24).ravel() for one in group] for group in (some, others))
    return cdist(first, second) / np.sqrt(24 * bands)


def novelty(made: Sequence[np.ndarray], real: Sequence[np.ndarray]) -> tuple[float, float]:
    """The mean gap between two of the made words, and from one to the nearest real word other than itself."""
    to_real = np.where([[one is other for other in real] for one in made], np.inf, gaps(made, real))
    return float(gaps(made, made)[np.triu_indices(len(made), 1)].mean()), float(to_real.min(axis=1).mean())


def _stretch(frames: np.ndarray, length: int) -> np.ndarray:
    places = np.linspace(0, len(frames) - 1, length)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(len(frames)))) @ frames


def _transform(samples: np.ndarray, hop: int) -> np.ndarray:
    return rfft(sliding_window_view(np.pad(samples, len(WINDOW) // 2), len(WINDOW))[::hop] * WINDOW)


def _inverse(spectra: np.ndarray, hop: int) -> np.ndarray:
    places = (hop * np.arange(len(spectra))[:, None] + np.arange(len(WINDOW))).ravel()
    inner = slice(len(WINDOW) // 2, -len(WINDOW) // 2)
    summed = np.bincount(places, (irfft(spectra) * WINDOW).ravel())[inner]
    return (summed / np.bincount(places, np.tile(WINDOW**2, len(spectra)))[inner]).astype(np.float32)


def _mel_bands(count: int) -> np.ndarray:
    """[FREQUENCIES, count] triangles, evenly spaced in pitch as the ear hears it."""
    mels = np.log1p(np.linspace(0, fsdd.RATE / 2, FREQUENCIES) / 700)
    return np.maximum(0, 1 - np.abs(mels[:, None] / mels[-1] * (count + 1) - np.arange(1, count + 1)))


_MELS = _mel_bands(26)
_TO_FREQUENCIES = np.array([np.interp(range(FREQUENCIES), BAND_CENTRES, one) for one in np.eye(len(BAND_CENTRES))])

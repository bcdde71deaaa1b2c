"""ECG5000: 5,000 heartbeats of one patient, each stretched to 140 values and standardised."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from data_scripts.sources import DataFile, Download, fetch

CREDIT = (
    "ECG5000: Y. Chen and E. Keogh, UCR Time Series Archive, from record chf07 of the BIDMC Congestive Heart Failure "
    "Database (Baim et al., J Am Coll Cardiol 7(3), 1986) on PhysioNet (Goldberger et al., Circulation 101(23), 2000)."
)
LENGTH = 140
# The files only number the classes. These are the usual names; some sources swap the third and the fourth.
CLASS_NAMES = ("normal", "R-on-T", "ventricular", "supraventricular", "unclassified")
NORMAL = 0

_ARCHIVE = "https://www.timeseriesclassification.com/aeon-toolkit/ECG5000.zip"
TRAIN = DataFile(
    "ecg5000/ECG5000_TRAIN.txt",
    "c2baa7d28bf27031615e40d8e3f5bec1a88ebe790cc1d14e236209c072100c22",
    (Download(_ARCHIVE, "ECG5000_TRAIN.txt"),),
)
TEST = DataFile(
    "ecg5000/ECG5000_TEST.txt",
    "ea5cddc98855082d7f0eb05363bc4bc7e0bfe0b09a167bf2442ee5e450a56909",
    (Download(_ARCHIVE, "ECG5000_TEST.txt"),),
)
FILES = (TRAIN, TEST)


@dataclass(frozen=True)
class Beats:
    values: np.ndarray  # [beat, LENGTH], float32
    labels: np.ndarray  # Positions in CLASS_NAMES; the files count from 1.


def load(file: DataFile) -> Beats:
    table = np.loadtxt(fetch(file), dtype=np.float32, encoding="utf-8")
    return Beats(np.ascontiguousarray(table[:, 1:]), table[:, 0].astype(np.int64) - 1)


# Per class, the position, width and height of each wave of a practice beat.
_PRACTICE_WAVES = (
    ((0.03, 0.03, -4.0), (0.73, 0.06, 1.8), (0.96, 0.02, 1.2)),
    ((0.03, 0.06, -3.0), (0.60, 0.25, 0.6), (0.97, 0.04, -4.0)),
    ((0.02, 0.08, -2.0), (0.45, 0.15, 0.8), (0.93, 0.06, -3.0)),
    ((0.03, 0.05, -3.5), (0.70, 0.10, 0.9), (0.97, 0.03, -1.5)),
    ((0.08, 0.05, -2.5), (0.40, 0.08, 1.5), (0.85, 0.05, -1.0)),
)


def write_practice(folder: Path) -> None:
    """Write files of the same format, with made-up beats: three bumps each, moved and scaled at random."""
    rng = np.random.default_rng(0)
    time = np.linspace(0, 1, LENGTH)
    for file, counts in ((TRAIN, (110, 66, 8, 11, 5)), (TEST, (170, 102, 9, 14, 5))):
        labels = np.repeat(np.arange(len(counts)), counts)
        waves = np.array(_PRACTICE_WAVES)[labels]
        waves *= rng.normal(1, (0.01, 0.1, 0.15), waves.shape)
        position, width, height = np.split(waves, 3, axis=2)
        beats = (height * np.exp(-0.5 * ((time - position) / width) ** 2)).sum(axis=1)
        beats += rng.normal(0, 0.04, beats.shape)
        beats = (beats - beats.mean(axis=1, keepdims=True)) / beats.std(axis=1, keepdims=True)
        path = folder / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, np.column_stack([labels + 1, beats]), fmt="%15.7e", encoding="utf-8")

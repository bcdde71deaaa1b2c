"""Train the ECG solution with several seeds, and print the figures of docs/results/ecg_autoencoder.md.

Usage: python benchmarks/ecg_autoencoder_seeds.py [SEED ...]
"""

import contextlib
import io
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch

from autograder.source.solution import Solution
from data_scripts import ecg5000

SOLUTION = Solution(Path(__file__).resolve().parent.parent / "solutions" / "ecg_autoencoder")
BARELY = 100


def trained(seed: int, beats: np.ndarray, updates: int) -> Any:
    model = SOLUTION.new_model(seed=seed)
    with contextlib.redirect_stdout(io.StringIO()):
        SOLUTION.fit(model, beats, updates, "")
    return model


def marked_rmse(model: Any) -> float:
    return SOLUTION.module("trained").measure({name: array.numpy() for name, array in model.state_dict().items()})


def study(seed: int, train: ecg5000.Beats, test: ecg5000.Beats) -> dict[str, float]:
    is_fitted = np.arange(len(train.labels)) % 5 != 4
    beats, normal_beats = train.values[is_fitted], train.values[is_fitted & (train.labels == ecg5000.NORMAL)]
    started = time.process_time()
    model = trained(seed, beats, SOLUTION.UPDATES)
    figures = {"CPU seconds of training": time.process_time() - started}
    untrained = SOLUTION.new_model(seed=seed)
    figures["Test RMSE"] = SOLUTION.rmse(test.values, SOLUTION.reconstruct(model, test.values)[0])
    figures["Marked RMSE"] = marked_rmse(model)
    figures["Marked RMSE, untrained"] = marked_rmse(untrained)
    figures[f"Marked RMSE, {BARELY} updates"] = marked_rmse(trained(seed, beats, BARELY))
    for name, scores in SOLUTION.compare_features(model, untrained, beats, train, test).items():
        figures |= {f"{name}: {measure}": score for measure, score in scores.items()}
    detector = trained(seed, normal_beats, SOLUTION.DETECTOR_UPDATES)
    for name, (_, false_rate, true_rate) in SOLUTION.anomaly_curves(detector, normal_beats, test).items():
        figures[f"Anomaly AUC: {name}"] = float(np.trapezoid(true_rate, false_rate))
    return figures


def main() -> None:
    torch.set_num_threads(1)
    seeds = [int(seed) for seed in sys.argv[1:]] or list(range(5))
    train, test = ecg5000.load(ecg5000.TRAIN), ecg5000.load(ecg5000.TEST)
    runs = [study(seed, train, test) for seed in seeds]
    print(f"{'':36}{'mean':>8}", *(f"{f'seed {seed}':>8}" for seed in seeds))
    for name in runs[0]:
        figures = [run[name] for run in runs]
        print(f"{name:36}{np.mean(figures):8.4f}", *(f"{figure:8.4f}" for figure in figures))


if __name__ == "__main__":
    main()

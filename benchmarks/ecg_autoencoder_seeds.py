"""Train the ECG solution with several seeds, and print the figures of docs/results/ecg_autoencoder.md.

Usage: python benchmarks/ecg_autoencoder_seeds.py [--studies NAME ...] [--seeds N ...]
"""

import argparse
import contextlib
import io
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from autograder.source.solution import Solution
from data_scripts import ecg5000

FOLDER = Path(__file__).resolve().parent.parent / "solutions" / "ecg_autoencoder"
SOLUTION, LAB = Solution(FOLDER), Solution(FOLDER, "lab")
GIVEN_UPDATES, GIVEN_BLEND = 1500, 0.0
TRAIN, TEST = ecg5000.load(ecg5000.TRAIN), ecg5000.load(ecg5000.TEST)
IS_FITTED, IS_NORMAL = np.arange(len(TRAIN.labels)) % 5 != 4, TRAIN.labels == ecg5000.NORMAL
BEATS, VALIDATION = TRAIN.values[IS_FITTED], TRAIN.values[~IS_FITTED]

Figures = dict[str, float]


def flat(table: Mapping[str, Mapping[Any, float]]) -> Figures:
    return {f"{name}: {measure}": score for name, scores in table.items() for measure, score in scores.items()}


def trained(seed: int, beats: np.ndarray, updates: int, **changes: float) -> Any:
    model = SOLUTION.new_model(seed=seed)
    SOLUTION.fit(model, beats, updates, "", **changes)
    return model


def errors(name: str, model: Any) -> Figures:
    weights = {name: array.numpy() for name, array in model.state_dict().items()}
    parts = {"validation": VALIDATION, "test": TEST.values}
    found = {part: SOLUTION.rmse(beats, SOLUTION.reconstruct(model, beats)[0]) for part, beats in parts.items()}
    return flat({name: found | {"marked": SOLUTION.module("trained").measure(weights)}})


def main_model(seed: int) -> Figures:
    model, untrained = trained(seed, BEATS, SOLUTION.UPDATES), SOLUTION.new_model(seed=seed)
    return errors("RMSE", model) | flat(SOLUTION.compare_features(model, untrained, BEATS, TRAIN, TEST))


def given_settings(seed: int) -> Figures:
    return errors("RMSE", trained(seed, BEATS, GIVEN_UPDATES, blend=GIVEN_BLEND))


def one_change(seed: int) -> Figures:
    longer, blended = trained(seed, BEATS, SOLUTION.UPDATES, blend=GIVEN_BLEND), trained(seed, BEATS, GIVEN_UPDATES)
    return errors("Only longer", longer) | errors("Only blended", blended)


def latent_sizes(seed: int) -> Figures:
    return flat(SOLUTION.errors_by_size(BEATS, TEST.values, seed)[1])


def shift_of_least_error(row: np.ndarray, pca: tuple[np.ndarray, np.ndarray]) -> int:
    positions = np.arange(len(row))
    turned = row[positions[None, :] - positions[:, None]]
    return int(((turned - SOLUTION.redraw(turned, pca)) ** 2).sum(axis=1).argmin())


def monitor(seed: int) -> Figures:
    """The notebook's methods, and a weaker and a stronger way to re-align."""
    pca = SOLUTION.fit_pca(BEATS, SOLUTION.MONITOR_LATENT - 1)
    others = {
        "Re-aligning to the mean beat": partial(SOLUTION.best_shift, templates=pca[0][None]),
        "PCA at every shift": partial(shift_of_least_error, pca=pca),
    }
    methods = SOLUTION.monitor_methods(BEATS, seed)
    methods |= {name: partial(SOLUTION.by_pca, pca=pca, shift_of=shift_of) for name, shift_of in others.items()}
    fitted = ecg5000.Beats(BEATS, TRAIN.labels[IS_FITTED])
    held_out = ecg5000.Beats(VALIDATION.repeat(10, axis=0), TRAIN.labels[~IS_FITTED].repeat(10))
    validated = SOLUTION.compare_on_cuts({"Validation": methods["Autoencoder"]}, fitted, held_out, seed)
    return flat(validated | SOLUTION.compare_on_cuts(methods, TRAIN, TEST, seed))


def alarm_rates(solution: Solution, detector: Any) -> Figures:
    alarms = solution.raise_alarms(detector, TRAIN.values[~IS_FITTED & IS_NORMAL], TEST.values)[1]
    is_normal = TEST.labels == ecg5000.NORMAL
    return {"Alarms, abnormal": alarms[~is_normal].mean(), "Alarms, normal": alarms[is_normal].mean()}


def anomalies(seed: int) -> Figures:
    detector = trained(seed, normal_beats := TRAIN.values[IS_FITTED & IS_NORMAL], SOLUTION.BRIEF_UPDATES)
    curves = SOLUTION.anomaly_curves(detector, normal_beats, TEST)
    areas = {f"AUC: {name}": np.trapezoid(true_rate, false_rate) for name, (_, false_rate, true_rate) in curves.items()}
    return areas | alarm_rates(SOLUTION, detector)


def lab(seed: int) -> Figures:
    LAB.train_model.__globals__["SEED"] = seed
    detector = LAB.train_model(TRAIN.values[IS_FITTED & IS_NORMAL], LAB.UPDATES // 2, "")
    return errors("RMSE", LAB.train_model(BEATS, LAB.UPDATES, "")) | alarm_rates(LAB, detector)


STUDIES = {one.__name__: one for one in (main_model, given_settings, one_change, latent_sizes, monitor, anomalies, lab)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--seeds", nargs="+", type=int, default=list(range(5)))
    options = parser.parse_args()
    torch.set_num_threads(1)
    for study in options.studies:
        started = time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            runs = [STUDIES[study](seed) for seed in options.seeds]
        title = f"{study}, {(time.process_time() - started) / len(runs):.0f} CPU s a seed"
        print(f"\n{title:44}{'mean':>8}", *(f"{f'seed {seed}':>8}" for seed in options.seeds))
        for name in runs[0]:
            figures = [run[name] for run in runs]
            print(f"{name:44}{np.mean(figures):8.4f}", *(f"{figure:8.4f}" for figure in figures), flush=True)


if __name__ == "__main__":
    main()

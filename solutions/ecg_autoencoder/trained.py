"""The reconstruction error of saved weights on held-out beats, in NumPy."""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np

from coursekit.errors import CourseError
from data_scripts import ecg5000

Weights = Mapping[str, np.ndarray]


@cache
def held_out_beats() -> np.ndarray:
    return ecg5000.load(ecg5000.TEST).values[::3]


def measure(weights: Weights) -> float:
    beats = held_out_beats()
    with np.errstate(all="ignore"):
        errors = reconstruct({name: array.astype(np.float32) for name, array in weights.items()}, beats) - beats
        rmse = float(np.sqrt(np.mean(np.square(errors, dtype=np.float64))))
    if not math.isfinite(rmse):
        raise CourseError("The weights are so large that the model overflows. Train again with a lower rate.")
    return rmse


def reconstruct(weights: Weights, beats: np.ndarray) -> np.ndarray:
    """Activations are [feature, beat], so that each gate is one contiguous block."""
    count, time = beats.shape
    frame = weights["encoder.lstm.weight_ih_l0"].shape[1]
    if 0 in (frame, *weights["encoder.to_latent.weight"].shape):
        raise CourseError("The weights have a size of 0. Run the cell that saves them again.")
    frames = list(np.pad(beats.T, ((0, -time % frame), (0, 0))).reshape(-1, frame, count))
    states = lstm(weights, "encoder.lstm", 1, lstm(weights, "encoder.lstm", 0, frames))
    z = linear(weights, "encoder.to_latent", states[-1])
    states = lstm(weights, "decoder.lstm", 0, [linear(weights, "decoder.from_latent", z)] * len(frames))
    return np.concatenate([linear(weights, "decoder.to_mu", state) for state in states])[:time].T


def linear(weights: Weights, name: str, inputs: np.ndarray) -> np.ndarray:
    return weights[f"{name}.weight"] @ inputs + weights[f"{name}.bias"][:, None]


def lstm(weights: Weights, name: str, layer: int, inputs: list[np.ndarray]) -> list[np.ndarray]:
    w_input, w_hidden, b_input, b_hidden = (
        weights[f"{name}.{part}_l{layer}"] for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    # tanh(x) = 2 sigmoid(2 x) - 1, so one exp, which is twice as quick as tanh, serves all four gates.
    factors = np.repeat(np.array([-1, -1, -2, -1], np.float32), w_hidden.shape[1])[:, None]
    joined = factors * np.hstack([w_input, w_hidden, (b_input + b_hidden)[:, None]])
    hidden, cell = np.zeros((2, w_hidden.shape[1], inputs[0].shape[1]), dtype=np.float32)
    states, ones, gates = [], np.ones_like(hidden[:1]), np.concatenate([hidden] * 4)
    for step in inputs:
        np.matmul(joined, np.concatenate([step, hidden, ones]), out=gates)
        write, keep, candidate, show = np.split(logistic_of_minus(gates), 4)
        cell = keep * cell + write * (2 * candidate - 1)
        states.append(hidden := show * (2 * logistic_of_minus(-2 * cell) - 1))
    return states


def logistic_of_minus(x: np.ndarray) -> np.ndarray:
    """In place."""
    np.exp(x, out=x)
    x += 1
    return np.reciprocal(x, out=x)

"""The bound that saved weights reach on the test clips, in nats per audio sample.

The frames, their scaling and the floor on sigma are fixed here, so weights can only choose among normalised densities.
"""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from coursekit.errors import CourseError
from data_scripts import fsdd

SIGMA_FLOOR = 0.01
NOISE_SEED = 1506

Weights = Mapping[str, np.ndarray]


def measure(weights: Weights) -> float:
    clips = held_out_frames()
    eps = fixed_noise(sum(map(len, clips)), weights["phi_z_weight"].shape[0])
    with np.errstate(all="ignore"):
        figure = bound(weights, clips, eps)
    if not np.isfinite(figure):
        raise CourseError("The weights give a bound of NaN or inf: training diverged. Try a lower rate.")
    return figure


@cache
def held_out_frames() -> list[np.ndarray]:
    return sorted((fsdd.to_frames(clip.samples) for clip in fsdd.load().test), key=len, reverse=True)


@cache
def fixed_noise(frames: int, latent: int) -> np.ndarray:
    """Every frame has its own draw: a model could cancel noise that repeated."""
    # RandomState's stream, unlike Generator's, is frozen across NumPy versions.
    return np.random.RandomState(NOISE_SEED).standard_normal((frames, latent)).astype(np.float32)


def bound(weights: Weights, clips: Sequence[np.ndarray], eps: np.ndarray) -> float:
    """`clips` come longest first. `eps` has a row for every frame: all first frames, then all second ones..."""
    arrays = {name: array.astype(np.float32) for name, array in weights.items()}

    def linear(name: str, *inputs: np.ndarray) -> np.ndarray:
        return np.concatenate(inputs, axis=1) @ arrays[f"{name}_weight"] + arrays[f"{name}_bias"]

    def relu(name: str, *inputs: np.ndarray) -> np.ndarray:
        return np.maximum(linear(name, *inputs), 0)

    def gaussian(name: str, *inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        hidden = relu(f"{name}_hidden", *inputs)
        return linear(f"{name}_mu", hidden), _softplus(linear(f"{name}_sigma", hidden)) + SIGMA_FLOOR

    h = c = np.zeros((len(clips), len(arrays["prior_hidden_weight"])), dtype=np.float32)
    nats, done = 0.0, 0
    for t in range(len(clips[0])):
        x = np.array([clip[t] for clip in clips if len(clip) > t])
        h, c = h[: len(x)], c[: len(x)]
        x_features = relu("phi_x", x)
        mu_p, sigma_p = gaussian("prior", h)
        mu_q, sigma_q = gaussian("encoder", x_features, h)
        z_features = relu("phi_z", mu_q + sigma_q * eps[done : done + len(x)])
        mu, sigma = gaussian("decoder", z_features, h)
        ratio = sigma_q / sigma_p
        kl = 0.5 * (ratio**2 + ((mu_q - mu_p) / sigma_p) ** 2 - 1) - np.log(ratio)
        nll = 0.5 * ((x - mu) / sigma) ** 2 + np.log(sigma)
        nats += kl.sum(dtype=np.float64) + nll.sum(dtype=np.float64)
        i, f, g, o = np.split(linear("gates", x_features, z_features, h), 4, axis=1)
        c = _sigmoid(f) * c + _sigmoid(i) * np.tanh(g)
        h = _sigmoid(o) * np.tanh(c)
        done += len(x)
    return float(-nats / (done * fsdd.FRAME) - 0.5 * np.log(2 * np.pi))


def _sigmoid(a: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * a)


def _softplus(a: np.ndarray) -> np.ndarray:
    return np.maximum(a, 0) + np.log(1 + np.exp(-np.abs(a)))  # log1p is slower, and the floor hides the gain.

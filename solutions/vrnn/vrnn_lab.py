"""The lab's networks, and the loops that train them and make them speak. The mathematics is handed in."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from vrnn_sound import BINS, LONGEST, Word

from coursekit import training

BATCH = 32
LEARNING_RATE = 0.005


class Costs(NamedTuple):
    kl: Callable[..., Tensor]
    real: Callable[..., Tensor]
    signs: Callable[..., Tensor]


class Gaussian(nn.Module):
    """From any number of inputs and a digit to a mean, a deviation and, if asked for, logits."""

    def __init__(self, inputs: Sequence[int], hidden: int, width: int, signs: int = 0) -> None:
        super().__init__()
        self.readers = nn.ModuleList(nn.Linear(one, hidden) for one in inputs)
        self.digits = nn.Embedding(10, hidden)
        self.digits.weight.data *= 0.3
        self.out = nn.Linear(hidden, 2 * width + signs)
        self.widths = [width, width, signs]

    def forward(self, digits: Tensor, *inputs: Tensor) -> tuple[Tensor, ...]:
        drive = sum((read(one) for read, one in zip(self.readers, inputs, strict=True)), self.digits(digits))
        mu, spread, logits = self.out(nn.functional.silu(drive)).split(self.widths, -1)
        return (mu, 0.02 + 2 * spread.sigmoid(), logits)[: 3 if self.widths[-1] else 2]


class Networks(nn.Module):
    def __init__(self, seed: int, real: int = BINS, state: int = 96, hidden: int = 96, latent: int = 16) -> None:
        super().__init__()
        torch.manual_seed(seed)
        self.phi_x = nn.Sequential(nn.Linear(real + 1, hidden), nn.SiLU())
        self.phi_z = nn.Sequential(nn.Linear(latent, hidden), nn.SiLU())
        self.prior = Gaussian([state], hidden, latent)
        self.encoder = Gaussian([hidden, state], hidden, latent)
        self.decoder = Gaussian([hidden, state], hidden, real, signs=1)
        self.lstm = nn.LSTMCell(hidden, state)

    def parts(self, digits: Sequence[int]) -> dict[str, Any]:
        """The networks of a `Cell`, for a batch that says these digits."""
        said = torch.tensor(digits)
        return {
            "phi_x": self.phi_x,
            "phi_z": self.phi_z,
            "prior": lambda h: self.prior(said, h),
            "encoder": lambda x_features, h: self.encoder(said, x_features, h),
            "decoder": lambda z_features, h: self.decoder(said, z_features, h),
            "recurrence": lambda x_features, z_features, state: self.lstm(x_features - z_features, state),
        }

    def blank_state(self, batch: int) -> tuple[Tensor, Tensor]:
        return torch.zeros(batch, self.lstm.hidden_size), torch.zeros(batch, self.lstm.hidden_size)


def batch_from(words: Sequence[Word], rng: np.random.Generator) -> tuple[Tensor, list[int]]:
    """[time, batch, bins] frames of equally long words, and their digits."""
    time = len(words[int(rng.integers(len(words)))].frames)
    alike = [word for word in words if len(word.frames) == time]
    chosen = [alike[at] for at in rng.integers(len(alike), size=BATCH)]
    return torch.tensor(np.stack([word.frames for word in chosen], 1)), [word.digit for word in chosen]


def train(
    networks: Networks,
    words: Sequence[Word],
    updates: int,
    seed: int,
    cell_for: Callable[[list[int]], Any],
    explain: Callable[..., Any],
    costs: Costs,
) -> dict[str, list[float]]:
    optimizer = torch.optim.Adam(networks.parameters(), fused=True)
    rng, history = np.random.default_rng(seed), dict[str, list[float]]()
    made_from = (train, words, seed, cell_for, explain, costs)
    steps = training.steps("speaker", updates, [networks, optimizer, rng, history], made_from)

    def one_batch() -> Any:
        spectra, digits = batch_from(words, rng)
        cell, state, nats = cell_for(digits), networks.blank_state(BATCH), defaultdict[str, Any](float)
        noise = torch.tensor(rng.standard_normal((len(spectra), BATCH, networks.prior.widths[0]), np.float32))
        for left, spectrum, eps in zip(range(len(spectra), 0, -1), spectra, noise, strict=True):
            sign = torch.full((BATCH, 1), 1.0 if left == 1 else -1.0)
            seen, state = explain(torch.hstack([spectrum, sign]), state, eps, cell)
            nats["KL"] += costs.kl(*seen[2:4], *seen[:2])
            nats["reconstruction"] += costs.real(spectrum, *seen[5:7]) + costs.signs(sign, seen[7])
        nats["loss"] = sum(nats.values())
        for name, value in nats.items():
            history.setdefault(name, []).append(value.mean().item() / len(spectra))
        parameters = list(networks.parameters())
        gradients = torch.autograd.grad(nats["loss"].mean() / len(spectra), parameters, materialize_grads=True)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient

    with training.interruptible():
        for done in steps:
            optimizer.param_groups[0]["lr"] = LEARNING_RATE * min((done + 1) / 20, 1 - done / updates)
            optimizer.step(one_batch)
    return history


@torch.no_grad()
def utter(networks: Networks, imagine: Callable[..., Any], cell: Any, heat: float, rng: np.random.Generator) -> Any:
    """The decoder's means, one frame after another, until the model says that the word has ended."""
    state, means, has_ended = networks.blank_state(1), list[Tensor](), False
    while not has_ended and len(means) < LONGEST:
        noise = heat * rng.standard_normal((1, networks.prior.widths[0])), heat * rng.standard_normal((1, BINS))
        uniform = expit(heat * rng.logistic(size=(1, 1)))  # At a heat of 0, this is one half.
        made = imagine(state, *(torch.tensor(one).float() for one in (*noise, uniform)), cell)
        has_ended, state = made[0][0, -1] > 0, made[-1]
        means += made[1]
    return np.array([mean.numpy() for mean in means])

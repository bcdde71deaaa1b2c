"""Call a PyTorch answer on one case and take its gradients."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from coursekit.calls import float_inputs, name_outputs, output_weights
from coursekit.spec import Inputs, Result


@contextmanager
def standard_settings() -> Iterator[None]:
    """Check on the CPU, in float32 and with gradients, as grading does, and keep the notebook's random stream."""
    # In PyTorch 2.9, `get_default_device` fails once the default has been set to None.
    dtype, device = torch.get_default_dtype(), torch.empty(0).device
    deterministic = torch.are_deterministic_algorithms_enabled()
    torch.set_default_dtype(torch.float32)
    torch.set_default_device(None)
    try:
        # Each of these also puts back what an answer switches and leaves.
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autograd.set_detect_anomaly(False),
            torch.random.fork_rng(devices=[]),
        ):
            yield
    finally:
        if torch.are_deterministic_algorithms_enabled() != deterministic:
            torch.use_deterministic_algorithms(deterministic)
        torch.set_default_dtype(dtype)
        torch.set_default_device(None if device.type == "cpu" else device)


def seed_random_numbers(seed: int) -> None:
    torch.default_generator.manual_seed(seed)


def differentiate(
    function: Callable[..., Any],
    inputs: Inputs,
    outputs: Sequence[str] = ("result",),
    wrt: Sequence[str] | None = None,
    parameters: Mapping[str, torch.Tensor] | None = None,
) -> Result:
    """Call `function` with the inputs in order, arrays as tensors.

    Gradients are for `wrt`, which defaults to every float array, and for a module's `parameters`.
    """
    tensors = {name: torch.tensor(value) if isinstance(value, np.ndarray) else value for name, value in inputs.items()}
    leaves = {name: tensors[name].requires_grad_() for name in (float_inputs(inputs) if wrt is None else wrt)}
    # Copies, because PyTorch refuses in-place arithmetic on a leaf, and an answer may use it.
    arguments = [value.clone() if name in leaves else value for name, value in tensors.items()]
    values = name_outputs(function(*arguments), outputs)
    sources = {**leaves, **(parameters or {})}
    terms = [
        (value * torch.from_numpy(output_weights(position, value.shape))).sum()
        for position, value in enumerate(values.values())
        if isinstance(value, torch.Tensor) and value.requires_grad
    ]
    trainable = {name: source for name, source in sources.items() if source.requires_grad}
    gradients = {name: torch.zeros_like(source) for name, source in sources.items()}
    if terms and trainable:
        found = torch.autograd.grad(terms, list(trainable.values()), materialize_grads=True)
        gradients |= {name: gradient.to_dense() for name, gradient in zip(trainable, found, strict=True)}
    return Result(values, gradients)

"""Call a PyTorch answer on one case and take its gradients."""

import importlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from coursekit.calls import float_inputs, name_outputs, output_weights
from coursekit.spec import Inputs, Result, RuleBroken


@contextmanager
def standard_settings() -> Iterator[None]:
    """Check on the CPU, in float32 and with gradients, as grading does, and keep the notebook's random stream."""
    # In PyTorch 2.9, `get_default_device` fails once the default has been set to None.
    dtype, device = torch.get_default_dtype(), torch.empty(0).device
    deterministic, with_onednn = torch.are_deterministic_algorithms_enabled(), torch.backends.mkldnn.enabled
    # oneDNN compiles a kernel for each new shape, which takes far longer than a case does.
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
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
        torch.backends.mkldnn.enabled = with_onednn
        torch.set_default_dtype(dtype)
        torch.set_default_device(None if device.type == "cpu" else device)


def prepare_to_fork() -> None:
    importlib.import_module("torch._dynamo")  # Each child's first optimizer would.


def prepare_a_child() -> None:
    """PyTorch needs nothing."""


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


def run_module(module: torch.nn.Module, inputs: Inputs, arguments: Sequence[str], **options: Any) -> Result:
    """Put the case's `weights` into the module, then differentiate it. `options` are those of `differentiate`."""
    parameters = dict(module.named_parameters())
    for name, weights in inputs["weights"].items():
        if name not in parameters:
            raise RuleBroken(f"Your module has no weight `{name}`. Compare your layers with the docstring's.")
        if parameters[name].shape != weights.shape:
            found = tuple(parameters[name].shape)
            raise RuleBroken(f"Your `{name}` has shape {found}, not {weights.shape}. Check that layer's sizes.")
        parameters[name].detach().copy_(torch.tensor(weights))
    if extra := [name for name in parameters if name not in inputs["weights"]]:
        raise RuleBroken(f"Your module has a weight `{extra[0]}` that the docstring does not ask for.")
    return differentiate(module, {name: inputs[name] for name in arguments}, parameters=parameters, **options)


def module_call(made_from: Sequence[str], outputs: Sequence[str] = ("result",)) -> Callable[[Any, Inputs], Result]:
    """The `call` of a module: it is built from these inputs, and run on all others but `weights`."""

    def call(answer: Any, inputs: Inputs) -> Result:
        arguments = [name for name in inputs if name not in (*made_from, "weights")]
        return run_module(answer(*(inputs[name] for name in made_from)), inputs, arguments, outputs=outputs)

    return call


class StandIn(torch.nn.Module):
    """A model whose mathematics is no exercise's. It keeps the shape of its input, and uses every weight."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        super().__init__()
        for name, value in weights.items():
            self.register_parameter(name, torch.nn.Parameter(torch.tensor(value)))

    def forward(self, x: torch.Tensor, *others: Any) -> torch.Tensor:
        shift = sum((weight + 2).square().mean() for weight in self.parameters())
        return torch.sin(x + shift) * (2 if self.training else 1) + shift  # Dropout's effect, without its randomness.


def step_call(
    train: Callable[..., Any], *names: str, model: Callable[[Any], torch.nn.Module] = StandIn
) -> Callable[[Any, Inputs], Result]:
    """The `call` of a training step. Two are taken, so that gradients that were not cleared show."""

    def call(answer: Any, inputs: Inputs) -> Result:
        trained, values = model(inputs["weights"]), dict[str, Any]()
        optimizer = torch.optim.SGD(trained.parameters(), lr=0.1)  # Adam would hide the gradient's length.
        given = [torch.tensor(one) if isinstance(one := inputs[name], np.ndarray) else one for name in names]
        for step in ("first", "second"):
            before = torch.nn.utils.parameters_to_vector(trained.parameters()).detach()
            loss = train(answer, trained, optimizer, *given)
            values |= name_outputs(loss, (f"the {step} step's loss",))
            if isinstance(loss, torch.Tensor):
                raise RuleBroken("Return the loss as a Python float. A loss tensor keeps its graph in memory.")
            after = torch.nn.utils.parameters_to_vector(trained.parameters()).detach()
            values[f"the {step} step's change of the weights"] = after - before
        return Result(values)

    return call

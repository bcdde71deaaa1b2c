"""The inputs of every exercise, and how it is called.

The collaborators here are stand-ins: they have the shapes of the real parts and other mathematics.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from coursekit.calls import Counted, counting, name_outputs, plain
from coursekit.inputs import Draw, Rng, Sizes, draw, drawn, normal, positive, shape, size, sizes
from coursekit.spec import Assignment, Exercise, Inputs, Result, Rule, RuleBroken, TrainedResult, edge

Tensor = Any
State = tuple[Tensor, Tensor]
Cases = Callable[[Rng], list[Inputs]]

# %% tags=["full"]
import tensorflow as ops

from coursekit.tensorflow_calls import differentiate, must_trace, without_graph_optimizer

FRAMEWORK, DISTRIBUTIONS = "tensorflow", ["tensorflow_probability"]
constant, total = ops.constant, ops.reduce_sum

# %% tags=["pytorch", "lab"]
import torch as ops

from coursekit.torch_calls import differentiate

FRAMEWORK, DISTRIBUTIONS = "torch", ["torch.distributions", "torch.nn.functional.gaussian_nll_loss"]
constant, total = ops.tensor, ops.sum


# %%
class Cell(NamedTuple):
    phi_x: Any
    phi_z: Any
    prior: Any
    encoder: Any
    reparameterize: Any
    decoder: Any
    recurrence: Any


class Step(NamedTuple):
    prior_mu: Tensor
    prior_sigma: Tensor
    posterior_mu: Tensor
    posterior_sigma: Tensor
    z: Tensor
    mu: Tensor
    sigma: Tensor
    logits: Tensor


STEP_WIDTHS = dict(zip(Step._fields, ["latent"] * 5 + ["real", "real", "signs"], strict=True))
STATE = {"h": "batch state", "c": "batch state"}
NEXT_STATE = {"next h": "batch state", "next c": "batch state"}


def gaussian_axes(width: str) -> dict[str, str]:
    return {"mu": f"batch {width}", "sigma": f"batch {width}"}


def step_axes(leading: str) -> dict[str, str]:
    return {name: f"{leading} {width}" for name, width in STEP_WIDTHS.items()}


# Drawing inputs


def coins(axes: str) -> Draw:
    """±1, with both present whenever there is room."""
    both = np.array([-1, 1], np.float32)
    return lambda rng, row: rng.permutation(np.resize(both, np.prod(shape(axes, row)))).reshape(shape(axes, row))


def mixed(leading: str) -> Draw:
    """Frames: real channels, then signs."""
    return lambda rng, row: np.concatenate(draw([f"{leading} real", coins(f"{leading} signs")], rng, row), -1)


def alike(*shapes: str, **kinds: Callable[[str], Draw]) -> Cases:
    """A case for each shape, in which every input has that shape."""
    return lambda rng: [{name: kind(axes)(rng, {}) for name, kind in kinds.items()} for axes in shapes]


# Stand-ins


@lru_cache
def mixing_matrix(inputs: int, outputs: int, salt: int) -> np.ndarray:
    return np.random.RandomState(salt).uniform(-1, 1, (inputs, outputs)).astype(np.float32)


def mix(outputs: int, salt: int, *inputs: Tensor) -> Tensor:
    """`outputs` numbers, each of which depends on every input and on their order."""
    flat = inputs[0] if len(inputs) == 1 else ops.concat(inputs, -1)
    return ops.sin(ops.matmul(flat, constant(mixing_matrix(flat.shape[-1], outputs, salt))))


def mixes(widths: list[int], salt: int, *inputs: Tensor) -> tuple[Tensor, ...]:
    return tuple(ops.split(mix(sum(widths), salt, *inputs), widths, -1))


def stand_in_cell(state: int, latent: int, real: int, signs: int) -> Cell:
    def decoder(z_features: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        mu, sigma, logits = mixes([real, real, signs], 5, z_features, h)
        return mu, sigma + 1.5, 3 * logits

    def gaussian(salt: int, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        mu, sigma = mixes([latent, latent], salt, *inputs)
        return mu, sigma + 1.5

    widths = [state, state]
    return Cell(
        phi_x=lambda x: mix(7, 1, x),
        phi_z=lambda z: mix(7, 2, z),
        prior=lambda h: gaussian(3, h),
        encoder=lambda x_features, h: gaussian(4, x_features, h),
        # The cases' noise is ±1, so an answer that samples for itself gets the same result.
        reparameterize=lambda mu, sigma, eps: ops.where(eps > 0, mu + sigma, mu - sigma),
        decoder=decoder,
        recurrence=lambda x_features, z_features, state: mixes(widths, 6, x_features, z_features, *state),
    )


# Reading what an answer returned


def unpack(returned: Any, names: Sequence[str]) -> list[Any]:
    return list(name_outputs(returned, names).values())


def unpack_part(part: Any, what: str, names: Sequence[str]) -> list[Any]:
    if not isinstance(part, tuple | list) or len(part) != len(names):
        raise RuleBroken(f"The {what} that you return must hold {len(names)} tensors: {', '.join(names)}.")
    return list(part)


def step_and_state(returned: Any) -> list[Any]:
    step, state = unpack(returned, ["a Step", "the state"])
    if not hasattr(step, "_fields"):
        raise RuleBroken("The first thing that you return must be a `Step`: later code reads its fields by name.")
    return unpack_part(step, "Step", Step._fields) + unpack_part(state, "state", list(STATE))


# Distributions

SHAPES = ("1", "4 3", "2 3 5")
NOISE: dict[str, Any] = {"mu": normal, "sigma": positive, "eps": normal}
TWO_GAUSSIANS: dict[str, Any] = {"mu_q": normal, "sigma_q": positive, "mu_p": normal, "sigma_p": positive}
POINTS: dict[str, Any] = {"x": normal, "mu": normal, "sigma": positive}


def keeping_axes(**kinds: Callable[[str], Draw]) -> Rule:
    return Rule("A leading axis of size one is kept.", "a batch of one", alike("1 3", "2 1 3", **kinds))


def summed_over_gaussians(name: str, kinds: dict[str, Any]) -> Exercise:
    def narrow(axes: str) -> Draw:
        """The products of these deviations, and the densities of these points, are 0 in float32."""
        return lambda rng, row: 0.1 * positive(axes)(rng, row)

    many = alike("2 80", **{name: narrow if kind is positive else kind for name, kind in kinds.items()})
    statement = "The result stays right for 80 narrow Gaussians, whose densities underflow."
    rules = keeping_axes(**kinds), Rule(statement, "80 narrow Gaussians", many)
    return Exercise(
        name, alike(*SHAPES, **kinds), differentiate, {"result": "*batch"}, rules=rules, bans=(*DISTRIBUTIONS,)
    )


def bernoulli_cases(rng: Rng) -> list[Inputs]:
    extreme = np.array([[100, -100], [-100, 100], [30, -30]]) * rng.uniform(0.92, 1, (3, 2))
    confident = {"signs": np.array([[1, -1]] * 3, np.float32), "logits": extreme.astype(np.float32)}
    empty, full = alike("3 0", "2 3 5", signs=coins, logits=normal)(rng)
    return [*alike("1", signs=coins, logits=positive)(rng), empty, edge("very confident logits", confident), full]


UNDECIDED = alike("2 3", signs=coins, logits=partial(normal, scale=0))

# One step, with a frame and without

CELL_SIZES = partial(sizes, "batch state latent real signs", (1, 2, 1, 1, 0))


def call_step(answer: Any, inputs: Inputs) -> Result:
    def run(x: Tensor, h: Tensor, c: Tensor, eps: Tensor, signs: int) -> Any:
        returned = answer(x, (h, c), eps, stand_in_cell(h.shape[-1], eps.shape[-1], x.shape[-1] - signs, signs))
        outputs = step_and_state(returned)
        if not isinstance(returned[1], tuple):
            raise RuleBroken("The state must stay a tuple, as it came in: the next step gets it as it is.")
        return outputs

    return differentiate(run, inputs, [*Step._fields, *NEXT_STATE], wrt=["x", "h", "c"])


def uniform(rng: Rng, row: Sizes) -> np.ndarray:
    return rng.uniform(0.02, 0.98, shape("batch signs", row)).astype(np.float32)


def call_sample(answer: Any, inputs: Inputs) -> Result:
    h, c, eps_z, eps_x, uniform = map(constant, inputs.values())
    cell = stand_in_cell(h.shape[-1], eps_z.shape[-1], eps_x.shape[-1], uniform.shape[-1])
    names = ["frame", "mu", "sigma"]
    *outputs, state = unpack(answer((h, c), eps_z, eps_x, uniform, cell), [*names, "the state"])
    return Result(name_outputs(outputs + unpack_part(state, "state", list(STATE)), [*names, *NEXT_STATE]))


EXERCISES = [
    Exercise(
        "reparameterize",
        alike(*SHAPES, **NOISE),
        differentiate,
        {"result": "*batch latent"},
        rules=(keeping_axes(**NOISE),),
    ),
    summed_over_gaussians("gaussian_kl", TWO_GAUSSIANS),
    summed_over_gaussians("gaussian_nll", POINTS),
    Exercise(
        "bernoulli_nll",
        bernoulli_cases,
        partial(differentiate, wrt=["logits"]),
        {"result": "*batch"},
        rules=(
            keeping_axes(signs=coins, logits=normal),
            Rule("The gradient is right where a logit is exactly 0.", "logits of exactly 0", UNDECIDED),
        ),
    ),
    Exercise(
        "vrnn_step",
        drawn(CELL_SIZES((4, 6, 5, 3, 2)), x=mixed("batch"), **STATE, eps=coins("batch latent"), signs=size("signs")),
        call_step,
        step_axes("batch") | NEXT_STATE,
    ),
    Exercise(
        "sample_step",
        # Many coins in the last case, so that a wrong probability is sure to turn one.
        drawn(
            CELL_SIZES((24, 4, 2, 3, 6)),
            **STATE,
            eps_z=coins("batch latent"),
            eps_x=coins("batch real"),
            uniform=uniform,
        ),
        call_sample,
        {"frame": "batch channels"} | gaussian_axes("real") | NEXT_STATE,
    ),
]

# %% tags=["lab"]
ASSIGNMENT = Assignment(
    tuple(EXERCISES),
    (FRAMEWORK,),
    data=("fsdd",),
    ships=("vrnn_lab.py", "vrnn_plots.py", "vrnn_sound.py"),
    requirements=("scikit-learn", "scipy"),
)

# %% tags=["full"]
# What goes into a graph

ACTIVATIONS, OWN_FILES = ops.nn, ["vrnn_tensorboard.py"]


@lru_cache(maxsize=1)
def traced_unroll(answer: Any) -> Any:
    """One graph for every batch size and length."""
    # Bound beforehand: as an argument it would be unwrapped, and AutoGraph would convert it after all.
    step, spec = ops.autograph.experimental.do_not_convert(stand_in_step), ops.TensorSpec
    graph = ops.function(partial(answer, step)).get_concrete_function(
        spec((None, None, 3)), (spec((None, 4)), spec((None, 4))), spec((None, None, 2))
    )
    return lambda _, *tensors: graph(*tensors)


def call_unroll(answer: Any, inputs: Inputs) -> Result:
    if len(inputs["h"]) == 1:  # Gradients come from this eager case, since tracing a loop's gradient is slow.
        return unrolled(answer, inputs)
    with without_graph_optimizer():
        return unrolled(traced_unroll(answer), inputs, wrt=[])


def call_loss(answer: Any, inputs: Inputs) -> Result:
    run, result = run_loss(answer, inputs)
    if len(inputs["lengths"]) == 1:  # Once is enough.
        sequences = [ops.TensorSpec((None, None, inputs[name].shape[-1])) for name in ("frames", *Step._fields)]
        must_trace(run, ops.TensorSpec((None,), ops.int32), ops.TensorSpec(()), *sequences, autograph=True)
    return result


class StandInOptimizer:
    """Plain gradient descent, behind the two methods of a Keras optimizer."""

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Tensor, Tensor]]) -> None:
        for gradient, variable in grads_and_vars:
            variable.assign_sub(0.5 * gradient)

    def apply(self, grads: Iterable[Tensor], trainable_variables: Iterable[Tensor]) -> None:
        self.apply_gradients(zip(grads, trainable_variables, strict=True))


def call_train(answer: Any, inputs: Inputs) -> Result:
    variables, optimizer = [ops.Variable(inputs[name]) for name in "ab"], StandInOptimizer()
    result = one_update(answer, inputs, variables, optimizer)
    if inputs["a"].size == 1:  # Once is enough.
        compute_loss = partial(stand_in_loss, *variables)
        must_trace(lambda: answer(compute_loss, variables, optimizer, inputs["max_norm"]), autograph=True)
    return result


# %% tags=["pytorch"]
ACTIVATIONS, OWN_FILES = ops, []


def call_unroll(answer: Any, inputs: Inputs) -> Result:
    return unrolled(answer, inputs)


def call_loss(answer: Any, inputs: Inputs) -> Result:
    return run_loss(answer, inputs)[1]


class Descent:
    """Plain gradient descent. A real optimizer takes a second to import."""

    def __init__(self, variables: Iterable[Tensor]) -> None:
        self.param_groups = [{"params": list(variables)}]

    def zero_grad(self, set_to_none: bool = True) -> None:
        for variable in self.param_groups[0]["params"]:
            variable.grad = None

    def step(self) -> None:
        for variable in self.param_groups[0]["params"]:
            variable.detach().sub_(0 if variable.grad is None else 0.5 * variable.grad.detach())


def call_train(answer: Any, inputs: Inputs) -> Result:
    variables = [constant(inputs[name], requires_grad=True) for name in "ab"]
    optimizer = Descent(variables)
    # The update that counts is the second from the same weights, so that gradients left by the first show.
    one_update(answer, inputs, variables, optimizer)
    for variable, name in zip(variables, "ab", strict=True):
        variable.detach().copy_(constant(inputs[name]))
    return one_update(answer, inputs, variables, optimizer)


# %% tags=["full", "pytorch"]
# Layers and networks

DENSE_SIZES = sizes(
    "batch inputs outputs activation", (1, 1, 1, None), (1, 2, 2, "tanh"), (3, 2, 4, None), (4, 3, 5, "relu")
)
HEAD_SIZES = sizes("batch hidden width floor", (1, 1, 1, 0.5), (4, 5, 3, 0.1))
NETWORK_SIZES = sizes("batch hidden state width signs", (1, 2, 1, 1, 0), (4, 6, 5, 3, 2))
LSTM_SIZES = sizes("batch x z state", (1, 1, 1, 1), (2, 5, 6, 3))
NETWORK = {"h": "batch state", "width": size("width")}
DECODER_CASES = drawn(NETWORK_SIZES, z_features="batch hidden", **NETWORK, signs=size("signs"))
RECURRENCE_CASES = drawn(LSTM_SIZES, x_features="batch x", z_features="batch z", **STATE)
MOVED = "with its logits moved"


def stand_in_layer(outputs: int, salt: int, bias: np.ndarray | None = None) -> Callable[..., Tensor]:
    def layer(x: Tensor, activation: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        mixed = 3 * mix(outputs, salt, x)
        mixed = mixed if bias is None else mixed + constant(bias)
        return activation(mixed) if activation else mixed

    return layer


def call_dense(answer: Any, inputs: Inputs) -> Result:
    activation = (name := inputs.pop("activation")) and getattr(ACTIVATIONS, name)
    return differentiate(lambda *arrays: answer(*arrays, activation), inputs)


def confident_signs(rng: Rng) -> list[Inputs]:
    return [DECODER_CASES(rng)[-1] | {MOVED: np.array([100, -100], np.float32)}]


def long_memory(rng: Rng) -> list[Inputs]:
    case = RECURRENCE_CASES(rng)[-1]
    return [case | {"c": case["c"] + 100 * np.sign(case["c"])}]


def call_head(answer: Any, inputs: Inputs) -> Result:
    def run(hidden: Tensor, width: int, floor: float) -> Any:
        return answer(hidden, stand_in_layer(width, 1), stand_in_layer(width, 2), floor)

    return differentiate(run, inputs, ("mu", "sigma"))


def call_network(answer: Any, inputs: Inputs) -> Result:
    width, outputs = inputs.pop("width"), ["mu", "sigma"]
    parts = [stand_in_layer(7, 1), lambda hidden: (mix(width, 20, hidden), mix(width, 21, hidden) + 1.5)]
    if "signs" in inputs:
        parts.append(stand_in_layer(inputs.pop("signs"), 2, inputs.pop(MOVED, None)))
        outputs.append("logits")
    return differentiate(lambda *arrays: answer(*arrays, *parts), inputs, outputs)


def call_recurrence(answer: Any, inputs: Inputs) -> Result:
    def run(x_features: Tensor, z_features: Tensor, h: Tensor, c: Tensor) -> Any:
        return answer(x_features, z_features, (h, c), stand_in_layer(4 * h.shape[-1], 1))

    return differentiate(run, inputs, list(NEXT_STATE))


# Whole sequences

UNROLL_SIZES = sizes("batch time state", (1, 2, 4), (3, 1, 4), (6, 5, 4))
LOSS_TERMS = ("loss", "kl", "reconstruction")
LOSS_SIZES = sizes(
    "lengths batch time latent real signs kl_weight",
    ([2], 1, 2, 1, 1, 1, 1.0),
    ([1, 3], 2, 3, 1, 4, 0, 0.0),
    ([2, 0, 6, 1], 4, 7, 5, 3, 2, 0.25),
)


def lengths(rng: Rng, row: Sizes) -> np.ndarray:
    return np.array(row["lengths"], np.int32)


def step_fields(leading: str) -> dict[str, Any]:
    return {name: positive(axes) if "sigma" in name else axes for name, axes in step_axes(leading).items()}


def stand_in_step(x: Tensor, state: State, eps: Tensor) -> tuple[Step, State]:
    *fields, h, c = mixes([2, 2, 2, 2, 2, 1, 1, 2, 4, 4], 1, x, *state, eps)
    return Step(*fields), (h, c)


def unrolled(answer: Any, inputs: Inputs, wrt: Sequence[str] | None = None) -> Result:
    def run(frames: Tensor, h: Tensor, c: Tensor, eps: Tensor) -> Any:
        return step_and_state(answer(stand_in_step, frames, (h, c), eps))

    return differentiate(run, inputs, [*Step._fields, *NEXT_STATE], wrt)


def stand_in_terms(shift: int) -> dict[str, Callable[..., Tensor]]:
    """Without a shift, two arguments of the KL, and two of the Gaussian NLL, can be swapped unseen."""
    return {
        "gaussian_kl": lambda mu_q, sigma_q, mu_p, sigma_p: total(mu_q * (sigma_p + shift) + sigma_q - mu_p, -1),
        "gaussian_nll": lambda x, mu, sigma: total(x * (sigma + shift) - mu, -1),
        "bernoulli_nll": lambda signs, logits: total(signs * logits + logits + signs, -1),
    }


def with_ordered_arguments(cases: Cases) -> Rule:
    statement = "Means and deviations go to the functions that you are given in the order of their parameters."
    return Rule(statement, "", lambda rng: [cases(rng)[-1] | {"in order": True}])


def run_loss(answer: Any, inputs: Inputs) -> tuple[Callable[..., Any], Result]:
    terms = stand_in_terms(int(inputs.pop("in order", False))).values()

    def run(lengths: Tensor, kl_weight: float, frames: Tensor, *fields: Tensor) -> Any:
        return answer(frames, Step(*fields), lengths, kl_weight, *terms)

    return run, differentiate(run, inputs, LOSS_TERMS, wrt=[name for name in Step._fields if name != "z"])


PADDED = {"lengths": lengths, "kl_weight": size("kl_weight"), "frames": mixed("batch time")}
loss_cases = drawn(LOSS_SIZES, **PADDED, **step_fields("batch time"))


def layer_axes(channels: str, real: str) -> dict[str, str]:
    """The axes of every weight and bias of a VRNN without signs."""
    layers = {
        "phi_x": (channels, "hidden"),
        "phi_z": ("latent", "hidden"),
        "prior_hidden": ("state", "hidden"),
        "encoder_hidden": ("hidden+state", "hidden"),
        "decoder_hidden": ("hidden+state", "hidden"),
        "gates": ("2*hidden+state", "4*state"),
    }
    for network, width in (("prior", "latent"), ("encoder", "latent"), ("decoder", real)):
        layers[f"{network}_mu"] = layers[f"{network}_sigma"] = ("hidden", width)
    weights = {f"{name}_weight": f"{inputs} {outputs}" for name, (inputs, outputs) in layers.items()}
    return weights | {f"{name}_bias": outputs for name, (_, outputs) in layers.items()}


def model_weights(rng: Rng, row: Sizes) -> Inputs:
    """Positive biases keep the ReLUs alive, and the deviations well above their floor."""
    arrays = layer_axes("real+signs", "real") | {"decoder_signs_weight": "hidden signs", "decoder_signs_bias": "signs"}
    return {name: normal(axes, 0.3)(rng, row) + 0.5 * name.endswith("bias") for name, axes in arrays.items()}


MODEL_SIZES = sizes(
    "lengths batch time latent real signs hidden state kl_weight", ([1, 2, 2], 3, 2, 1, 3, 1, 6, 5, 0.25)
)


def call_model(answer: Any, inputs: Inputs) -> Result:
    arrays = inputs.pop("weights")

    def run(lengths: Tensor, kl_weight: float, frames: Tensor, eps: Tensor, bias: Tensor) -> Any:
        weights = {name: constant(array) for name, array in arrays.items()} | {"decoder_mu_bias": bias}
        *terms, steps = unpack(answer(weights, frames, lengths, eps, kl_weight), [*LOSS_TERMS, "steps"])
        return *terms, Step(*unpack_part(steps, "Step", Step._fields)).mu

    # The parts' gradients have their own checks; one weight shows that a gradient gets through the whole.
    inputs["decoder_mu_bias"] = arrays["decoder_mu_bias"]
    return differentiate(run, inputs, [*LOSS_TERMS, "steps.mu"], wrt=["decoder_mu_bias"])


def joined_step(x: Tensor, state: State, eps: Tensor, cell: Cell) -> tuple[Step, State]:
    mu = cell.decoder(x, eps)[0] + mix(3, 2, state[0] + 1, state[1], x, eps)
    return Step(*[mu * number for number in range(1, 9)]), state


def joined_unroll(step: Any, frames: Tensor, state: State, eps: Tensor) -> tuple[Step, State]:
    fields, state = step(total(frames, 1), state, total(eps, 1))
    return Step(*[field[:, None] * frames[..., :1] for field in fields]), state


def joined_loss(
    frames: Tensor,
    steps: Step,
    lengths: Tensor,
    kl_weight: float,
    gaussian_kl: Any,
    gaussian_nll: Any,
    bernoulli_nll: Any,
) -> tuple[Tensor, ...]:
    kl = total(gaussian_kl(*steps[:4])) + int(total(lengths))
    rest = total(gaussian_nll(*steps[4:7]) - bernoulli_nll(frames, frames))
    return kl * kl_weight + rest, kl, rest


JOINED: dict[str, Any] = {
    "dense": lambda x, weight, bias, activation=None: mix(len(bias), 1, x) * bias,
    "gaussian_head": lambda hidden, mu_layer, sigma_layer, floor: (mu_layer(hidden), hidden),
    "reparameterize": lambda mu, sigma, eps: eps,
    **stand_in_terms(1),
    "prior": lambda h, hidden_layer, head: head(h),
    "encoder": lambda x_features, h, hidden_layer, head: head(h),
    "decoder": lambda z_features, h, hidden_layer, head, sign_layer: (*head(h), h),
    "recurrence": lambda x_features, z_features, state, gate_layer: state,
    "vrnn_step": joined_step,
    "unroll": joined_unroll,
    "vrnn_loss": joined_loss,
}

# Training

train_cases = drawn(
    sizes("rows columns entries max_norm", (1, 1, 1, 50.0), (2, 3, 4, 0.7)),
    a=positive("rows columns"),
    b=lambda rng, row: -positive("entries")(rng, row),
    max_norm=size("max_norm"),
)


def at_the_minimum(rng: Rng) -> list[Inputs]:
    case = train_cases(rng)[-1]
    return [case | {name: np.zeros_like(case[name]) for name in "ab"}]


def stand_in_loss(a: Tensor, b: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    loss = total(a * a) + total(b * b * b)
    return loss, {"loss": loss}


def one_update(answer: Any, inputs: Inputs, variables: list[Tensor], optimizer: Any) -> Result:
    counted = Counted("compute_loss", partial(stand_in_loss, *variables))
    report, norm = unpack(answer(counted, list(variables), optimizer, inputs["max_norm"]), ["report", "norm"])
    counted.require_at_most(1, inputs)
    if not isinstance(report, dict) or "loss" not in report:
        raise RuleBroken("The first thing that you return must be the report from `compute_loss`, untouched.")
    changes = {f"change in {name}": one - constant(inputs[name]) for name, one in zip("ab", variables, strict=True)}
    return Result({**changes, "norm": norm, "the report's loss": report["loss"]})


# Generation

GENERATE_SIZES = sizes("batch given num state", (1, 0, 1, 5), (1, 1, 2, 5), (6, 3, 4, 5))


def call_generate(answer: Any, inputs: Inputs) -> Result:
    def observe(x: Tensor, state: State) -> tuple[Tensor, ...]:
        return mixes([5, 5], 1, x, *state)

    def imagine(state: State) -> tuple[Tensor, Tensor, Tensor, State]:
        frame, mu, sigma, h, c = mixes([3, 2, 2, 5, 5], 2, *state)
        return frame, mu, sigma, (h, c)

    primer, h, c = (constant(inputs[name]) for name in ("primer", "h", "c"))
    return Result(name_outputs(answer(observe, imagine, primer, (h, c), inputs["num"]), ["frames", "mus", "sigmas"]))


# Speaking

LABEL_SIZES = sizes("batch labels hidden state", (1, 1, 2, 1), (4, 3, 6, 5))
TOLD = ("prior", "encoder", "decoder", "recurrence", "phi_x", "phi_z", "reparameterize")


def call_with_label(answer: Any, inputs: Inputs) -> Result:
    def run(label: Tensor, x_features: Tensor, z_features: Tensor, h: Tensor, c: Tensor) -> Any:
        cell = answer(stand_in_cell(h.shape[-1], 2, 2, 1), label)
        if not all(callable(getattr(cell, part, None)) for part in Cell._fields):
            raise RuleBroken("Your answer must return a `Cell` whose seven parts are all functions.")
        given = cell.prior(h), cell.encoder(x_features, h), cell.decoder(z_features, h)
        state = cell.recurrence(x_features, z_features, (h, c))
        if not all(isinstance(one, tuple | list) for one in (*given, state)):
            raise RuleBroken("Each new part must return all that the old part returns.")
        joined = [ops.concat(one, -1) for one in (*given, state)]
        return *joined, cell.phi_x(h), cell.phi_z(h), cell.reparameterize(h, c, ops.ones_like(h))

    return differentiate(run, inputs, [f"what {part} gives" for part in TOLD], wrt=["x_features", "z_features", "h"])


WORD_SIZES = sizes("lengths batch time bins", ([2], 1, 3, 1), ([1, 1], 2, 1, 3), ([3, 6, 1, 4], 4, 6, 2))


def call_mark_ends(answer: Any, inputs: Inputs) -> Result:
    frames, valid = inputs["frames"], np.arange(inputs["frames"].shape[1]) < inputs["lengths"][:, None]
    marked = np.asarray(plain(answer, inputs).values["result"])
    if marked.shape[:-1] == frames.shape[:-1]:  # The padding may hold any finite numbers.
        marked = marked * valid[..., None]
    return Result({"result": marked})


def spoken_cases(rng: Rng) -> list[Inputs]:
    def case(real: int, *rows: str) -> Inputs:
        signs = np.array([[[1 if mark == "+" else -1] for mark in row] for row in rows], np.float32)
        return {"frames": np.concatenate([rng.standard_normal((*signs.shape[:2], real), np.float32), signs], -1)}

    shuffled = ["".join(rng.permutation(list(row))) for row in ("+------", "++-----", "+++----")]
    return [case(1, "-+-"), case(2, "+", "-"), case(3, "--+-+--", "-------", "+----+-", *shuffled)]


# Extra credit

IMPORTANCE_SIZES = sizes(
    "lengths runs batch time latent real signs",
    ([1], 1, 1, 1, 1, 1, 1),
    ([2, 2], 3, 2, 2, 1, 4, 0),
    ([2, 0, 5, 1], 6, 4, 7, 5, 3, 2),
)


def importance_cases(rng: Rng) -> list[Inputs]:
    cases = drawn(IMPORTANCE_SIZES, lengths=lengths, frames=mixed("batch time"), **step_fields("runs batch time"))(rng)
    cases[1]["mu"] += np.array([150, -150])[:, None, None]  # Weights that overflow and underflow, even in float64.
    return cases


def call_importance(answer: Any, inputs: Inputs) -> Result:
    _, *terms = stand_in_terms(int(inputs.pop("in order", False))).values()
    lengths, frames, *fields = map(constant, inputs.values())
    return Result(name_outputs(answer(frames, Step(*fields), lengths, *terms), ["result"]))


EXERCISES += [
    Exercise(
        "dense",
        drawn(DENSE_SIZES, x="batch inputs", weight="inputs outputs", bias="outputs", activation=size("activation")),
        call_dense,
        {"result": "batch outputs"},
    ),
    Exercise(
        "gaussian_head",
        drawn(HEAD_SIZES, hidden="batch hidden", width=size("width"), floor=size("floor")),
        call_head,
        gaussian_axes("width"),
    ),
    Exercise("prior", drawn(NETWORK_SIZES, **NETWORK), call_network, gaussian_axes("latent")),
    Exercise(
        "encoder", drawn(NETWORK_SIZES, x_features="batch hidden", **NETWORK), call_network, gaussian_axes("latent")
    ),
    Exercise(
        "decoder",
        DECODER_CASES,
        call_network,
        gaussian_axes("real") | {"logits": "batch signs"},
        rules=(Rule("A logit may be ±100, and is not clipped.", "logits of ±100", confident_signs),),
    ),
    Exercise(
        "recurrence",
        RECURRENCE_CASES,
        call_recurrence,
        NEXT_STATE,
        rules=(Rule("The memory may grow to ±100, and is not clipped.", "a memory of ±100", long_memory),),
    ),
    Exercise(
        "unroll",
        drawn(UNROLL_SIZES, frames="batch time 3", **STATE, eps="batch time 2"),
        call_unroll,
        step_axes("batch time") | NEXT_STATE,
        atol=1e-3,
    ),
    Exercise("vrnn_loss", loss_cases, call_loss, rules=(with_ordered_arguments(loss_cases),)),
    Exercise(
        "run_model",
        drawn(MODEL_SIZES, **PADDED, eps="batch time latent", weights=model_weights),
        call_model,
        {"steps.mu": "batch time real"},
        joins=tuple(JOINED),
        stand_ins=JOINED,
    ),
    Exercise(
        "train_step",
        train_cases,
        call_train,
        rules=(
            counting("`compute_loss` is called once.", train_cases),
            Rule("A gradient of 0 moves nothing.", "a gradient of 0", at_the_minimum),
        ),
    ),
    Exercise(
        "generate",
        drawn(GENERATE_SIZES, num=size("num"), primer="batch given 3", **STATE),
        call_generate,
        {"frames": "batch num channels", "mus": "batch num real", "sigmas": "batch num real"},
        atol=1e-3,
    ),
    Exercise(
        "with_label",
        drawn(LABEL_SIZES, label="batch labels", x_features="batch hidden", z_features="batch hidden", **STATE),
        call_with_label,
    ),
    Exercise("spoken_lengths", spoken_cases, plain, {"result": "batch"}),
    Exercise(
        "mark_ends",
        drawn(WORD_SIZES, frames="batch time bins", lengths=lengths),
        call_mark_ends,
        {"result": "batch time bins+1"},
    ),
    Exercise(
        "importance_estimate",
        importance_cases,
        call_importance,
        {"result": "batch"},
        extra_credit=True,
        rules=(with_ordered_arguments(importance_cases),),
    ),
]

ASSIGNMENT = Assignment(
    tuple(EXERCISES),
    (FRAMEWORK,),
    TrainedResult(
        measure="the bound on the test clips, in nats per audio sample",
        arrays=layer_axes(channels="80", real="80"),
        largest={"hidden": 512, "state": 512, "latent": 128},
        no_marks_at=0.0,
        full_marks_at=0.48,
        suspicious_at=1.5,
        dev_measure="bound on the dev clips",
        dev_gap=-0.07,
    ),
    data=("fsdd", "omniglot"),
    ships=("vrnn_batches.py", "vrnn_plots.py", "vrnn_sound.py", *OWN_FILES),
    requirements=("scikit-learn", "scipy"),
)

"""The inputs of every exercise, and how it is called.

The collaborators here are stand-ins: they have the shapes of the real parts and other mathematics.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf

from coursekit.calls import Counted, counting, name_outputs
from coursekit.spec import Assignment, Exercise, Inputs, Result, Rule, RuleBroken, TrainedResult, edge
from coursekit.tensorflow_calls import differentiate, must_trace

Rng = np.random.Generator
Tensor: TypeAlias = tf.Tensor
State = tuple[Tensor, Tensor]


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
STATE_AXES = {"next h": "batch state", "next c": "batch state"}
LOSS_TERMS = ("loss", "kl", "reconstruction")


# Drawing inputs

floats, integers = partial(np.array, dtype=np.float32), partial(np.array, dtype=np.int32)


def normal(rng: Rng, *shape: int) -> np.ndarray:
    return rng.normal(0, 1, shape).astype(np.float32)


def deviations(rng: Rng, *shape: int) -> np.ndarray:
    """Far enough from 0 that a guard of 1e-8 changes nothing."""
    return rng.uniform(0.5, 2, shape).astype(np.float32)


def coins(rng: Rng, *shape: int) -> np.ndarray:
    """±1, with both present whenever there is room."""
    return rng.permutation(np.resize(floats([-1, 1]), np.prod(shape))).reshape(shape)


def mixed_frames(rng: Rng, batch: int, time: int, real: int, signs: int) -> np.ndarray:
    return np.concatenate([normal(rng, batch, time, real), coins(rng, batch, time, signs)], axis=-1)


def step_fields(rng: Rng, leading: Sequence[int], **widths: int) -> Inputs:
    draw = {name: deviations if name.endswith("sigma") else normal for name in Step._fields}
    return {name: draw[name](rng, *leading, widths[width]) for name, width in STEP_WIDTHS.items()}


# Stand-ins


@lru_cache
def mixing_matrix(inputs: int, outputs: int, salt: int) -> np.ndarray:
    return np.random.RandomState(salt).uniform(-1, 1, (inputs, outputs)).astype(np.float32)


def mix(outputs: int, salt: int, *inputs: Tensor) -> Tensor:
    """`outputs` numbers, each of which depends on every input and on their order."""
    flat = inputs[0] if len(inputs) == 1 else tf.concat(inputs, -1)
    return tf.sin(tf.matmul(flat, mixing_matrix(flat.shape[-1], outputs, salt)))


def stand_in_layer(outputs: int, salt: int, scale: float = 3.0) -> Callable[..., Tensor]:
    def layer(x: Tensor, activation: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        mixed = scale * mix(outputs, salt, x)
        return activation(mixed) if activation else mixed

    return layer


def stand_in_head(width: int) -> Callable[[Tensor], tuple[Tensor, Tensor]]:
    return lambda hidden: (mix(width, 20, hidden), mix(width, 21, hidden) + 1.5)


def stand_in_cell(width: int, latent: int, real: int, signs: int) -> SimpleNamespace:
    def parts(salt: int, widths: Sequence[int], *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(tf.split(mix(sum(widths), salt, *inputs), widths, -1))

    def decoder(z_features: Tensor, h: Tensor) -> tuple[Tensor, ...]:
        mu, sigma, logits = parts(5, [real, real, signs], z_features, h)
        return mu, sigma + 1.5, 3 * logits

    def gaussian(salt: int, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        mu, sigma = parts(salt, [latent, latent], *inputs)
        return mu, sigma + 1.5

    return SimpleNamespace(
        phi_x=lambda x: mix(7, 1, x),
        phi_z=lambda z: mix(7, 2, z),
        prior=lambda h: gaussian(3, h),
        encoder=lambda x_features, h: gaussian(4, x_features, h),
        # The cases' noise is ±1, so an answer that samples for itself gets the same result.
        reparameterize=lambda mu, sigma, eps: tf.where(eps > 0, mu + sigma, mu - sigma),
        decoder=decoder,
        recurrence=lambda x_features, z_features, state: parts(6, [width, width], x_features, z_features, *state),
    )


def stand_in_kl(mu_q: Tensor, sigma_q: Tensor, mu_p: Tensor, sigma_p: Tensor) -> Tensor:
    return tf.reduce_sum(mu_q * sigma_p + sigma_q - mu_p, -1)


def stand_in_real_nll(x: Tensor, mu: Tensor, sigma: Tensor) -> Tensor:
    return tf.reduce_sum(x * sigma - mu, -1)


def stand_in_sign_nll(signs: Tensor, logits: Tensor) -> Tensor:
    return tf.reduce_sum(signs * logits + logits + signs, -1)


def with_ordered_arguments(cases: Callable[[Rng], list[Inputs]]) -> Rule:
    statement = "Means and deviations go to the functions that you are given in the order of their parameters."
    return Rule(statement, "", lambda rng: [cases(rng)[-1] | {"in order": True}])


def stand_in_terms(inputs: Inputs) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    """The KL and the NLL. Two of their arguments can be swapped unseen, except in a case that is "in order"."""
    if not inputs.pop("in order", False):
        return stand_in_kl, stand_in_real_nll
    return (
        lambda mu_q, sigma_q, mu_p, sigma_p: stand_in_kl(mu_q, sigma_q, mu_p, sigma_p + 1),
        lambda x, mu, sigma: stand_in_real_nll(x, mu, sigma + 1),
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
    return unpack_part(step, "Step", Step._fields) + unpack_part(state, "state", ["h", "c"])


def tensors(inputs: Inputs, names: Iterable[str]) -> list[Tensor]:
    return [tf.constant(inputs[name]) for name in names]


# Layers


def dense_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "x": normal(rng, batch, inputs),
            "weight": normal(rng, inputs, outputs),
            "bias": normal(rng, outputs),
            "activation": activation,
        }
        for batch, inputs, outputs, activation in [(1, 1, 1, None), (1, 2, 2, "tanh"), (4, 3, 5, "relu")]
    ]


def call_dense(answer: Any, inputs: Inputs) -> Result:
    return differentiate(lambda x, weight, bias, name: answer(x, weight, bias, name and getattr(tf.nn, name)), inputs)


def head_cases(rng: Rng) -> list[Inputs]:
    return [
        {"hidden": normal(rng, 1, 1), "width": 1, "floor": 0.5},
        {"hidden": normal(rng, 4, 5), "width": 3, "floor": 0.1},
    ]


def call_head(answer: Any, inputs: Inputs) -> Result:
    def run(hidden: Tensor, width: int, floor: float) -> Any:
        return answer(hidden, stand_in_layer(width, 1), stand_in_layer(width, 2), floor)

    return differentiate(run, inputs, ("mu", "sigma"))


# Distributions

SHAPES = [(1,), (4, 3), (2, 3, 5)]


def drawn_alike(shapes: Sequence[tuple[int, ...]], **draws: Callable[..., np.ndarray]) -> Callable[[Rng], list[Inputs]]:
    return lambda rng: [{name: draw(rng, *shape) for name, draw in draws.items()} for shape in shapes]


def keeping_axes(**draws: Callable[..., np.ndarray]) -> Rule:
    return Rule("A leading axis of size one is kept.", "a batch of one", drawn_alike([(1, 3), (2, 1, 3)], **draws))


def many_and_narrow(**draws: Callable[..., np.ndarray]) -> Rule:
    """The products of these deviations, and the densities of these points, are 0 in float32."""
    draws = {name: (lambda *size: 0.1 * deviations(*size)) if "sigma" in name else draw for name, draw in draws.items()}
    statement = "The result stays right for 80 narrow Gaussians, whose densities underflow."
    return Rule(statement, "80 narrow Gaussians", drawn_alike([(2, 80)], **draws))


def undecided_logits(rng: Rng) -> list[Inputs]:
    return [{"signs": coins(rng, 2, 3), "logits": np.zeros((2, 3), np.float32)}]


def bernoulli_cases(rng: Rng) -> list[Inputs]:
    extreme = floats([[100, -100], [-100, 100], [30, -30]]) * rng.uniform(0.92, 1, (3, 2)).astype(np.float32)
    return [
        {"signs": coins(rng, 1), "logits": deviations(rng, 1)},
        {"signs": coins(rng, 3, 0), "logits": normal(rng, 3, 0)},
        edge("very confident logits", {"signs": floats([[1, -1]] * 3), "logits": extreme}),
        {"signs": coins(rng, 2, 3, 5), "logits": normal(rng, 2, 3, 5)},
    ]


# The cell


def network_cases(*feature_names: str, signs: bool = False) -> Callable[[Rng], list[Inputs]]:
    def cases(rng: Rng) -> list[Inputs]:
        return [
            {name: normal(rng, batch, features) for name in feature_names}
            | {"h": normal(rng, batch, state), "width": width}
            | ({"signs": sign_count} if signs else {})
            for batch, features, state, width, sign_count in [(1, 2, 1, 1, 0), (4, 6, 5, 3, 2)]
        ]

    return cases


def call_network(answer: Any, inputs: Inputs) -> Result:
    parts = [stand_in_layer(7, 1), stand_in_head(inputs.pop("width"))]
    outputs = ["mu", "sigma"]
    if "signs" in inputs:
        parts.append(stand_in_layer(inputs.pop("signs"), 2))
        outputs.append("logits")
    return differentiate(lambda *arrays: answer(*arrays, *parts), inputs, outputs)


def recurrence_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "x_features": normal(rng, batch, x_width),
            "z_features": normal(rng, batch, z_width),
            "h": normal(rng, batch, state),
            "c": normal(rng, batch, state),
        }
        for batch, x_width, z_width, state in [(1, 1, 1, 1), (2, 5, 6, 3)]
    ]


def call_recurrence(answer: Any, inputs: Inputs) -> Result:
    def run(x_features: Tensor, z_features: Tensor, h: Tensor, c: Tensor) -> Any:
        return answer(x_features, z_features, (h, c), stand_in_layer(4 * h.shape[-1], 1))

    return differentiate(run, inputs, list(STATE_AXES))


CELL_SIZES = [(1, 2, 1, 1, 0), (4, 6, 5, 3, 2)]  # batch, state, latent, real, signs


def step_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "x": mixed_frames(rng, batch, 1, real, signs)[:, 0],
            "h": normal(rng, batch, state),
            "c": normal(rng, batch, state),
            "eps": coins(rng, batch, latent),
            "signs": signs,
        }
        for batch, state, latent, real, signs in CELL_SIZES
    ]


def call_step(answer: Any, inputs: Inputs) -> Result:
    def run(x: Tensor, h: Tensor, c: Tensor, eps: Tensor, signs: int) -> Any:
        cell = stand_in_cell(h.shape[-1], eps.shape[-1], x.shape[-1] - signs, signs)
        returned = answer(x, (h, c), eps, cell)
        outputs = step_and_state(returned)
        if not isinstance(returned[1], tuple):
            raise RuleBroken("The state must stay a tuple: a graph's loop cannot swap one for a list.")
        return outputs

    return differentiate(run, inputs, [*Step._fields, *STATE_AXES], wrt=["x", "h", "c"])


# Whole sequences

UNROLL_WIDTHS = {"frames": 3, "h": 4, "c": 4, "eps": 2}


@tf.autograph.experimental.do_not_convert
def stand_in_step(x: Tensor, state: State, eps: Tensor) -> tuple[Step, State]:
    *fields, h, c = tf.split(mix(22, 1, x, *state, eps), [2, 2, 2, 2, 2, 1, 1, 2, 4, 4], -1)
    return Step(*fields), (h, c)


def unroll_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "frames": normal(rng, batch, time, UNROLL_WIDTHS["frames"]),
            "h": normal(rng, batch, UNROLL_WIDTHS["h"]),
            "c": normal(rng, batch, UNROLL_WIDTHS["c"]),
            "eps": normal(rng, batch, time, UNROLL_WIDTHS["eps"]),
            "traced": traced,
        }
        for batch, time, traced in [(1, 2, False), (3, 1, True), (6, 5, True)]
    ]


@lru_cache(maxsize=1)
def traced_unroll(answer: Any) -> Any:
    """One graph for every batch size and length."""
    frames, h, c, eps = UNROLL_WIDTHS.values()
    state = (tf.TensorSpec((None, h)), tf.TensorSpec((None, c)))
    specs = tf.TensorSpec((None, None, frames)), state, tf.TensorSpec((None, None, eps))
    return tf.function(answer).get_concrete_function(stand_in_step, *specs)


def call_unroll(answer: Any, inputs: Inputs) -> Result:
    def run(frames: Tensor, h: Tensor, c: Tensor, eps: Tensor, traced: bool) -> Any:
        return step_and_state((traced_unroll(answer) if traced else answer)(stand_in_step, frames, (h, c), eps))

    # Gradients come from the eager case, since tracing a loop's gradient is slow.
    return differentiate(run, inputs, [*Step._fields, *STATE_AXES], wrt=[] if inputs["traced"] else None)


def loss_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "lengths": integers(lengths),
            "kl_weight": kl_weight,
            "frames": mixed_frames(rng, len(lengths), time, real, signs),
            **step_fields(rng, (len(lengths), time), latent=latent, real=real, signs=signs),
        }
        for lengths, time, latent, real, signs, kl_weight in [
            ([2], 2, 1, 1, 1, 1.0),
            ([1, 3], 3, 1, 4, 0, 0.0),
            ([2, 0, 6, 1], 7, 5, 3, 2, 0.25),
        ]
    ]


def call_loss(answer: Any, inputs: Inputs) -> Result:
    kl, real_nll = stand_in_terms(inputs)

    def run(lengths: Tensor, kl_weight: float, frames: Tensor, *fields: Tensor) -> Any:
        return answer(frames, Step(*fields), lengths, kl_weight, kl, real_nll, stand_in_sign_nll)

    result = differentiate(run, inputs, LOSS_TERMS, wrt=[name for name in Step._fields if name != "z"])
    if len(inputs["lengths"]) == 1:  # Once is enough.
        sequences = [tf.TensorSpec((None, None, inputs[name].shape[-1])) for name in ("frames", *Step._fields)]
        must_trace(run, tf.TensorSpec((None,), tf.int32), tf.TensorSpec(()), *sequences, autograph=True)
    return result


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


def model_cases(rng: Rng) -> list[Inputs]:
    sizes = {"hidden": 6, "state": 5, "latent": 1, "real": 3, "signs": 1, "channels": 4}
    sizes |= {"hidden+state": 11, "2*hidden+state": 17, "4*state": 20}
    axes = layer_axes("channels", "real") | {"decoder_signs_weight": "hidden signs", "decoder_signs_bias": "signs"}
    # Positive biases keep the ReLUs alive, and the deviations well above their floor.
    weights = {
        name: 0.3 * normal(rng, *[sizes[axis] for axis in names.split()]) + (0.5 if name.endswith("bias") else 0)
        for name, names in axes.items()
    }
    frames, eps = mixed_frames(rng, 3, 2, 3, 1), normal(rng, 3, 2, 1)
    return [{"lengths": integers([1, 2, 2]), "kl_weight": 0.25, "frames": frames, "eps": eps, "weights": weights}]


def call_model(answer: Any, inputs: Inputs) -> Result:
    weights = {name: tf.constant(array) for name, array in inputs.pop("weights").items()}

    def run(lengths: Tensor, kl_weight: float, frames: Tensor, eps: Tensor, bias: Tensor) -> Any:
        returned = answer(weights | {"decoder_mu_bias": bias}, frames, lengths, eps, kl_weight)
        *terms, steps = unpack(returned, [*LOSS_TERMS, "steps"])
        return *terms, np.asarray(Step(*unpack_part(steps, "Step", Step._fields)).mu)

    # The parts' gradients have their own checks; one weight shows that the tape reaches through the whole.
    inputs["decoder_mu_bias"] = weights["decoder_mu_bias"].numpy()
    return differentiate(run, inputs, [*LOSS_TERMS, "steps.mu"], wrt=["decoder_mu_bias"])


# Training


class StandInOptimizer:
    """Plain gradient descent, behind the two methods of a Keras optimizer."""

    def apply_gradients(self, grads_and_vars: Iterable[tuple[Tensor, tf.Variable]]) -> None:
        for gradient, variable in grads_and_vars:
            variable.assign_sub(0.5 * gradient)

    def apply(self, grads: Iterable[Tensor], trainable_variables: Iterable[tf.Variable]) -> None:
        self.apply_gradients(zip(grads, trainable_variables, strict=True))


def train_cases(rng: Rng) -> list[Inputs]:
    return [
        {"a": deviations(rng, *a_shape), "b": -deviations(rng, b_size), "max_norm": max_norm}
        for a_shape, b_size, max_norm in [((1, 1), 1, 50.0), ((2, 3), 4, 0.7)]
    ]


def call_train(answer: Any, inputs: Inputs) -> Result:
    a, b = tf.Variable(inputs["a"]), tf.Variable(inputs["b"])

    def compute_loss() -> tuple[Tensor, dict[str, Tensor]]:
        loss = tf.reduce_sum(a * a) + tf.reduce_sum(b * b * b)
        return loss, {"loss": loss}

    counted = Counted("compute_loss", compute_loss)
    report, norm = unpack(answer(counted, [a, b], StandInOptimizer(), inputs["max_norm"]), ["report", "norm"])
    counted.require_at_most(1, inputs)
    if not isinstance(report, dict) or "loss" not in report:
        raise RuleBroken("The first thing that you return must be the report from `compute_loss`, untouched.")
    changes = {"change in a": a.numpy() - inputs["a"], "change in b": b.numpy() - inputs["b"]}
    if inputs["a"].size == 1:  # Once is enough.
        must_trace(lambda: answer(compute_loss, [a, b], StandInOptimizer(), inputs["max_norm"]), autograph=True)
    return Result({**changes, "norm": norm, "the report's loss": report["loss"]})


# Generation


def sample_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "h": normal(rng, batch, state),
            "c": normal(rng, batch, state),
            "eps_z": coins(rng, batch, latent),
            "eps_x": coins(rng, batch, real),
            "uniform": rng.uniform(0.02, 0.98, (batch, signs)).astype(np.float32),
        }
        # Many coins in the last case, so that a wrong probability is sure to turn one.
        for batch, state, latent, real, signs in [CELL_SIZES[0], (24, 4, 2, 3, 6)]
    ]


def call_sample(answer: Any, inputs: Inputs) -> Result:
    h, c, eps_z, eps_x, uniform = tensors(inputs, ["h", "c", "eps_z", "eps_x", "uniform"])
    cell = stand_in_cell(h.shape[-1], eps_z.shape[-1], eps_x.shape[-1], uniform.shape[-1])
    names = ["frame", "mu", "sigma"]
    *outputs, state = unpack(answer((h, c), eps_z, eps_x, uniform, cell), [*names, "the state"])
    return Result(name_outputs(outputs + unpack_part(state, "state", ["h", "c"]), [*names, *STATE_AXES]))


def generate_cases(rng: Rng) -> list[Inputs]:
    return [
        {"num": num, "primer": normal(rng, batch, given, 3), "h": normal(rng, batch, 5), "c": normal(rng, batch, 5)}
        for batch, given, num in [(1, 0, 1), (1, 1, 2), (6, 3, 4)]
    ]


def call_generate(answer: Any, inputs: Inputs) -> Result:
    def observe(x: Tensor, state: State) -> State:
        h, c = tf.split(mix(10, 1, x, *state), 2, -1)
        return h, c

    def imagine(state: State) -> tuple[Tensor, Tensor, Tensor, State]:
        frame, mu, sigma, h, c = tf.split(mix(17, 2, *state), [3, 2, 2, 5, 5], -1)
        return frame, mu, sigma, (h, c)

    primer, h, c = tensors(inputs, ["primer", "h", "c"])
    return Result(name_outputs(answer(observe, imagine, primer, (h, c), inputs["num"]), ["frames", "mus", "sigmas"]))


# Extra credit


def importance_cases(rng: Rng) -> list[Inputs]:
    def case(runs: int, lengths: list[int], time: int, latent: int, real: int, signs: int, shift: float = 0) -> Inputs:
        fields = step_fields(rng, (runs, len(lengths), time), latent=latent, real=real, signs=signs)
        fields["mu"] += shift * floats([(-1) ** row for row in range(len(lengths))])[:, None, None]
        return {"lengths": integers(lengths), "frames": mixed_frames(rng, len(lengths), time, real, signs), **fields}

    # The second case has weights that overflow and underflow, even in float64.
    return [case(1, [1], 1, 1, 1, 1), case(3, [2, 2], 2, 1, 4, 0, shift=150), case(6, [2, 0, 5, 1], 7, 5, 3, 2)]


def call_importance(answer: Any, inputs: Inputs) -> Result:
    frames, lengths, *fields = tensors(inputs, ["frames", "lengths", *Step._fields])
    returned = answer(frames, Step(*fields), lengths, stand_in_terms(inputs)[1], stand_in_sign_nll)
    return Result(name_outputs(returned, ["result"]))


def gaussian_axes(width: str) -> dict[str, str]:
    return {"mu": f"batch {width}", "sigma": f"batch {width}"}


def step_axes(leading: str) -> dict[str, str]:
    return {name: f"{leading} {width}" for name, width in STEP_WIDTHS.items()} | STATE_AXES


SUMMED = {"result": "*batch"}
NOISE = {"mu": normal, "sigma": deviations, "eps": normal}
TWO_GAUSSIANS = {"mu_q": normal, "sigma_q": deviations, "mu_p": normal, "sigma_p": deviations}
POINTS = {"x": normal, "mu": normal, "sigma": deviations}
PARTS = (
    Exercise("dense", dense_cases, call_dense, {"result": "batch outputs"}),
    Exercise("gaussian_head", head_cases, call_head, gaussian_axes("width")),
    Exercise(
        "reparameterize",
        drawn_alike(SHAPES, **NOISE),
        differentiate,
        {"result": "*batch latent"},
        rules=(keeping_axes(**NOISE),),
    ),
    Exercise(
        "gaussian_kl",
        drawn_alike(SHAPES, **TWO_GAUSSIANS),
        differentiate,
        SUMMED,
        rules=(keeping_axes(**TWO_GAUSSIANS), many_and_narrow(**TWO_GAUSSIANS)),
    ),
    Exercise(
        "gaussian_nll",
        drawn_alike(SHAPES, **POINTS),
        differentiate,
        SUMMED,
        rules=(keeping_axes(**POINTS), many_and_narrow(**POINTS)),
    ),
    Exercise(
        "bernoulli_nll",
        bernoulli_cases,
        partial(differentiate, wrt=["logits"]),
        SUMMED,
        rules=(
            keeping_axes(signs=coins, logits=normal),
            Rule("The gradient is right where a logit is exactly 0.", "logits of exactly 0", undecided_logits),
        ),
    ),
    Exercise("prior", network_cases(), call_network, gaussian_axes("latent")),
    Exercise("encoder", network_cases("x_features"), call_network, gaussian_axes("latent")),
    Exercise(
        "decoder",
        network_cases("z_features", signs=True),
        call_network,
        gaussian_axes("real") | {"logits": "batch signs"},
    ),
    Exercise("recurrence", recurrence_cases, call_recurrence, STATE_AXES),
    Exercise("vrnn_step", step_cases, call_step, step_axes("batch")),
    Exercise("unroll", unroll_cases, call_unroll, step_axes("batch time"), atol=1e-3),
    Exercise("vrnn_loss", loss_cases, call_loss, rules=(with_ordered_arguments(loss_cases),)),
)

ASSIGNMENT = Assignment(
    exercises=(
        *PARTS,
        Exercise(
            "run_model", model_cases, call_model, {"steps.mu": "batch time real"}, tuple(part.name for part in PARTS)
        ),
        Exercise(
            "train_step", train_cases, call_train, rules=(counting("`compute_loss` is called once.", train_cases),)
        ),
        Exercise(
            "sample_step", sample_cases, call_sample, {"frame": "batch channels"} | gaussian_axes("real") | STATE_AXES
        ),
        Exercise(
            "generate",
            generate_cases,
            call_generate,
            {"frames": "batch num channels", "mus": "batch num real", "sigmas": "batch num real"},
            atol=1e-3,
        ),
        Exercise(
            "importance_estimate",
            importance_cases,
            call_importance,
            {"result": "batch"},
            extra_credit=True,
            rules=(with_ordered_arguments(importance_cases),),
        ),
    ),
    frameworks=("tensorflow",),
    trained=TrainedResult(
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
    ships=("vrnn_batches.py", "vrnn_plots.py", "vrnn_tensorboard.py"),
    requirements=("scipy",),
)

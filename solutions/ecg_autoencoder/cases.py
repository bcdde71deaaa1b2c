"""The inputs of every exercise, and how it is called. The stand-ins have the right shapes and other mathematics."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from coursekit.calls import Counted, counting, name_outputs
from coursekit.spec import Assignment, Exercise, Inputs, Result, Rule, RuleBroken, TrainedResult
from coursekit.torch_calls import differentiate

Rng = np.random.Generator
Shapes = dict[str, tuple[int, ...]]

# Lengths, and the width that they are padded to: one value, no padding, unsorted, and padded beyond the longest.
BATCHES = (([1], 1), ([3, 3], 3), ([2, 5, 1], 5), ([4, 7, 1, 6], 9))


def normal(rng: Rng, *shape: int, scale: float = 1.0) -> np.ndarray:
    return rng.normal(0, scale, shape).astype(np.float32)


def deviations(rng: Rng, *shape: int) -> np.ndarray:
    """Far from 1, where sigma and its square agree, and from 0, where a harmless guard would show."""
    return (rng.uniform(0.5, 0.8, shape) * rng.choice([1, 2.5], shape)).astype(np.float32)


def padded(rng: Rng, lengths: Sequence[int], time: int) -> Inputs:
    return {"x": normal(rng, len(lengths), time), "lengths": np.array(lengths, dtype=np.int64)}


def with_zeros(cases: Callable[[Rng], list[Inputs]]) -> Rule:
    def zeroed(rng: Rng) -> list[Inputs]:
        case = cases(rng)[-1]
        for at, row in enumerate(case["series"] if "series" in case else case["x"]):
            row[(len(row) if "series" in case else case["lengths"][at]) - 1 :: -3] = 0
        return [case]

    return Rule("A real value may be exactly 0, and still counts.", "real values that are 0", zeroed)


def require_tensor(value: Any, name: str, dtype: torch.dtype) -> None:
    if not isinstance(value, Tensor) or value.dtype != dtype:
        found = value.dtype if isinstance(value, Tensor) else type(value).__name__
        raise RuleBroken(f"`{name}` must be a tensor of {dtype}, not {found}.")


def call_numpy(answer: Callable[..., Any], inputs: Inputs, outputs: Sequence[str] = ("result",)) -> Result:
    arguments = {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in inputs.items()}
    values = name_outputs(answer(*arguments.values()), outputs)
    for name, value in inputs.items():
        if isinstance(value, np.ndarray) and not np.array_equal(value, arguments[name]):
            raise RuleBroken(f"Your answer changed `{name}`, which its caller still needs. Work on a copy.")
    return Result(values)


def pad_batch_cases(rng: Rng) -> list[Inputs]:
    return [{"series": [normal(rng, length) for length in lengths]} for lengths, _ in BATCHES]


def call_pad_batch(answer: Callable[..., Any], inputs: Inputs) -> Result:
    values = name_outputs(answer([series.copy() for series in inputs["series"]]), ("x", "lengths"))
    require_tensor(values["x"], "x", torch.float32)
    require_tensor(values["lengths"], "lengths", torch.int64)
    return Result(values)


def to_frames_cases(rng: Rng) -> list[Inputs]:
    sizes = (([1], 1, 1), ([6], 6, 2), ([2], 2, 3), ([7, 2], 7, 3), ([5, 12, 1, 10], 12, 5), ([4, 2, 3], 8, 4))
    return [padded(rng, lengths, time) | {"frame": frame} for lengths, time, frame in sizes]


def call_to_frames(answer: Callable[..., Any], inputs: Inputs) -> Result:
    x = torch.tensor(inputs["x"])
    values = name_outputs(answer(x, torch.tensor(inputs["lengths"]), inputs["frame"]), ("frames", "steps"))
    if not np.array_equal(x.numpy(), inputs["x"]):
        raise RuleBroken("Your answer changed `x`, which its caller still needs. Work on a copy.")
    require_tensor(values["frames"], "frames", torch.float32)
    require_tensor(values["steps"], "steps", torch.int64)
    return Result(values)


def linear_shapes(name: str, inputs: int, outputs: int) -> Shapes:
    return {f"{name}.weight": (outputs, inputs), f"{name}.bias": (outputs,)}


def lstm_shapes(layer: int, inputs: int, hidden: int) -> Shapes:
    columns = {"weight_ih": (inputs,), "weight_hh": (hidden,), "bias_ih": (), "bias_hh": ()}
    return {f"lstm.{name}_l{layer}": (4 * hidden, *rest) for name, rest in columns.items()}


def encoder_shapes(frame: int, hidden: int, latent: int) -> Shapes:
    return lstm_shapes(0, frame, hidden) | lstm_shapes(1, hidden, hidden) | linear_shapes("to_latent", hidden, latent)


def decoder_shapes(latent: int, hidden: int, frame: int) -> Shapes:
    heads = linear_shapes("to_mu", hidden, frame) | linear_shapes("to_sigma", hidden, frame)
    return linear_shapes("from_latent", latent, hidden) | lstm_shapes(0, hidden, hidden) | heads


def draw_weights(rng: Rng, shapes: Shapes, prefix: str = "") -> dict[str, np.ndarray]:
    return {prefix + name: normal(rng, *shape, scale=0.7) for name, shape in shapes.items()}


def run_module(module: nn.Module, inputs: Inputs, arguments: Sequence[str], **options: Any) -> Result:
    """Put the case's weights into the module, then differentiate it."""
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
    # oneDNN compiles a kernel for each new shape, which takes far longer than these cases do.
    was_enabled = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        return differentiate(module, {name: inputs[name] for name in arguments}, parameters=parameters, **options)
    finally:
        torch.backends.mkldnn.enabled = was_enabled


def encoder_cases(rng: Rng) -> list[Inputs]:
    sizes = (([1], 1, 2, 3, 1), ([2, 1], 3, 1, 4, 5), ([2, 4, 1], 4, 2, 5, 6))
    return [
        {
            "frames": normal(rng, len(steps), most, frame),
            "steps": np.array(steps, dtype=np.int64),
            "sizes": {"frame": frame, "hidden": hidden, "latent": latent},
            "weights": draw_weights(rng, encoder_shapes(frame, hidden, latent)),
        }
        for steps, most, frame, hidden, latent in sizes
    ]


def call_encoder(answer: Callable[..., Any], inputs: Inputs) -> Result:
    sizes = [inputs["sizes"][name] for name in ("frame", "hidden", "latent")]
    result = run_module(answer(*sizes, 0.0), inputs, ("frames", "steps"), outputs=("z",))
    dropout = {"self.lstm.dropout, given dropout=0.25": float(answer(*sizes, 0.25).lstm.dropout)}
    return Result(result.values | dropout, result.gradients)


def decoder_cases(rng: Rng) -> list[Inputs]:
    sizes = ((1, 1, 2, 3, 1), (2, 6, 1, 4, 3), (4, 7, 2, 5, 3))
    cases: list[Inputs] = [
        {
            "z": normal(rng, batch, latent),
            "time": time,
            "sizes": {"latent": latent, "hidden": hidden, "frame": frame},
            "weights": draw_weights(rng, decoder_shapes(latent, hidden, frame)),
        }
        for batch, time, latent, hidden, frame in sizes
    ]
    cases[-1]["weights"]["to_sigma.bias"][0] = -6  # One sigma in each frame lies close to the floor.
    return cases


def whole_frames(rng: Rng) -> list[Inputs]:
    sizes = {"latent": 5, "hidden": 3, "frame": 2}
    return [{"z": normal(rng, 4, 5), "time": 14, "sizes": sizes, "weights": draw_weights(rng, decoder_shapes(**sizes))}]


def call_decoder(answer: Callable[..., Any], inputs: Inputs) -> Result:
    sizes = [inputs["sizes"][name] for name in ("latent", "hidden", "frame")]
    return run_module(answer(*sizes), inputs, ("z", "time"), outputs=("mu", "sigma"))


def autoencoder_cases(rng: Rng) -> list[Inputs]:
    frame, hidden, latent = 3, 4, 5
    return [
        padded(rng, lengths, time)
        | {
            "sizes": {"frame": frame, "hidden": hidden, "latent": latent},
            "weights": draw_weights(rng, encoder_shapes(frame, hidden, latent), "encoder.")
            | draw_weights(rng, decoder_shapes(latent, hidden, frame), "decoder."),
        }
        for lengths, time in (([2], 2), ([2, 5], 7))
    ]


def call_autoencoder(answer: Callable[..., Any], inputs: Inputs) -> Result:
    model = answer(*(inputs["sizes"][name] for name in ("frame", "hidden", "latent")), 0.0)
    result = run_module(model, inputs, ("x", "lengths"), outputs=("mu", "sigma", "z"), wrt=())
    encoded = model.encode(torch.tensor(inputs["x"]), torch.tensor(inputs["lengths"]))
    return Result(result.values | name_outputs(encoded, ("encode(x, lengths)",)), result.gradients)


def sequence_nll_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "x": normal(rng, len(lengths), time),
            "mu": normal(rng, len(lengths), time),
            "sigma": deviations(rng, len(lengths), time),
            "lengths": np.array(lengths, dtype=np.int64),
        }
        for lengths, time in BATCHES
    ]


def marginal_penalty_cases(rng: Rng, sizes: Sequence[tuple[int, int]] = ((2, 1), (3, 2), (5, 4))) -> list[Inputs]:
    # Rows are spread out on purpose: a variance near zero would magnify a harmless guard in the logarithm.
    return [
        {"z": normal(rng, batch, latent, scale=0.3) + normal(rng, latent) + ladder(rng, batch, latent)}
        for batch, latent in sizes
    ]


def ladder(rng: Rng, rows: int, columns: int) -> np.ndarray:
    rungs = np.tile(np.linspace(-2, 2, rows, dtype=np.float32)[:, None], columns)
    return rng.permuted(rungs, axis=0)


def vae_kl_cases(rng: Rng) -> list[Inputs]:
    return [{"mu": normal(rng, *shape), "sigma": deviations(rng, *shape)} for shape in ((1, 1), (2, 3), (5, 4))]


class StandInModel(nn.Module):
    """In training mode it doubles its features: dropout's effect, without the randomness."""

    def __init__(self, weights: np.ndarray) -> None:
        super().__init__()
        self.gain, self.shift = (nn.Parameter(torch.tensor(row)) for row in weights)
        self.largest_batch = 0

    def features(self, x: Tensor, lengths: Tensor) -> Tensor:
        return torch.sin(x[:, :1] * self.gain + lengths[:, None] * self.shift) * (2 if self.training else 1)

    def encode(self, x: Tensor, lengths: Tensor) -> Tensor:
        self.largest_batch = max(self.largest_batch, len(x))
        return torch.cat([x[:, :1], self.features(x, lengths)], dim=1)

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return x * self.gain.sum(), 2 + torch.cos(x + self.shift.sum()), self.features(x, lengths)


def total_loss_cases(rng: Rng) -> list[Inputs]:
    return [
        padded(rng, lengths, time) | {"weight": weight, "model": normal(rng, 2, 2)}
        for (lengths, time), weight in zip(BATCHES[1:], (0.25, 0.0, 3.0), strict=True)
    ]


def call_total_loss(answer: Callable[..., Any], inputs: Inputs) -> Result:
    def nll(x: Tensor, mu: Tensor, sigma: Tensor, lengths: Tensor) -> Tensor:
        return ((x + 2 * mu).cos() * sigma).mean() + lengths.sum() / 4

    def penalty(z: Tensor) -> Tensor:
        return z.exp().mean()

    model = StandInModel(inputs["model"])
    arguments = {"x": inputs["x"], "lengths": inputs["lengths"]}
    model.forward = forward = Counted("model", model.forward)  # type: ignore[method-assign]
    result = differentiate(
        lambda x, lengths: answer(model, x, lengths, nll, penalty, inputs["weight"]),
        arguments,
        wrt=(),
        parameters=dict(model.named_parameters()),
    )
    forward.calls += model.largest_batch > 0  # `encode` runs the encoder once more.
    forward.require_at_most(1, inputs)
    return result


def train_step_cases(rng: Rng) -> list[Inputs]:
    return [
        padded(rng, lengths, time) | {"max_norm": max_norm, "model": normal(rng, 2, 2)}
        for (lengths, time), max_norm in zip(BATCHES[1:], (1000.0, 0.5, 2.0), strict=True)
    ]


def call_train_step(answer: Callable[..., Any], inputs: Inputs) -> Result:
    def loss_fn(model: StandInModel, x: Tensor, lengths: Tensor) -> Tensor:
        return model.features(x, lengths).mean() + ((model.gain - 5) ** 2 + (model.shift + 4) ** 2).sum()

    model = StandInModel(inputs["model"])
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)  # Adam would hide the gradient's length.
    x, lengths = torch.tensor(inputs["x"]), torch.tensor(inputs["lengths"])
    values: dict[str, Any] = {}
    counted = Counted("loss_fn", loss_fn)
    for step in ("first", "second"):
        before = nn.utils.parameters_to_vector(model.parameters()).detach()
        loss = answer(model.eval(), optimizer, counted, x, lengths, inputs["max_norm"])
        values |= name_outputs(loss, (f"the {step} step's loss",))
        if isinstance(loss, Tensor):
            raise RuleBroken("Return the loss as a Python float. A list of loss tensors keeps their graphs in memory.")
        after = nn.utils.parameters_to_vector(model.parameters()).detach()
        values[f"the {step} step's change of the weights"] = after - before
    counted.require_at_most(2, inputs)
    return Result(values)


def encode_all_cases(rng: Rng, sizes: Sequence[tuple[int, int]] = ((1, 4), (12, 4), (13, 5))) -> list[Inputs]:
    cases = []
    for count, batch_size in sizes:
        case = padded(rng, [1 + (3 * row + 2) % 5 for row in range(count)], 6)
        case["x"][:, 0] = np.arange(count)  # The stand-in passes this on, so every latent vector names its row.
        cases.append(case | {"batch_size": batch_size, "model": normal(rng, 2, 2)})
    return cases


def call_encode_all(answer: Callable[..., Any], inputs: Inputs) -> Result:
    model = StandInModel(inputs["model"])
    latents = answer(model, torch.tensor(inputs["x"]), torch.tensor(inputs["lengths"]), inputs["batch_size"])
    if not isinstance(latents, np.ndarray):
        raise RuleBroken(f"Return a NumPy array, not {type(latents).__name__}.")
    if model.largest_batch > inputs["batch_size"]:
        raise RuleBroken(f"You encoded {model.largest_batch} series at once, with batch_size={inputs['batch_size']}.")
    # Order is reported apart from values, so that every shuffle has the same outcome and gets its hint.
    order = np.argsort(latents[:, 0]) if latents.ndim == 2 and latents.size else np.arange(0)
    in_order = bool(np.all(np.diff(order) > 0))
    return Result({"latents": latents if in_order else latents[order], "rows in the order of x": np.array(in_order)})


def fit_pca_cases(rng: Rng) -> list[Inputs]:
    cases: list[Inputs] = []
    for rows, features, k in ((3, 2, 1), (7, 4, 2), (5, 6, 3)):
        # Variances that are well apart make the components unique, up to their signs.
        rank = min(rows - 1, features)
        left = np.linalg.qr(np.column_stack([np.ones(rows), rng.normal(size=(rows, rank))]))[0][:, 1:]
        right = np.linalg.qr(rng.normal(size=(features, rank)))[0]
        x = (left * 6 * 0.6 ** np.arange(rank)) @ right.T + rng.uniform(1, 3, features)
        cases.append({"x": x.astype(np.float32), "k": k})
    return cases


def call_fit_pca(answer: Callable[..., Any], inputs: Inputs) -> Result:
    values = call_numpy(answer, inputs, ("mean", "components")).values
    components = np.real_if_close(values["components"])
    if components.ndim == 2 and components.size:
        largest = np.take_along_axis(components, np.abs(components).argmax(axis=1)[:, None], axis=1)
        components = components * np.sign(largest)
    return Result(values | {"components": components})


def latent_walk_cases(rng: Rng) -> list[Inputs]:
    return [
        {"a": normal(rng, size), "b": normal(rng, size), "count": count} for size, count in ((1, 2), (2, 3), (4, 6))
    ]


def kmeans_step_cases(rng: Rng) -> list[Inputs]:
    shift = normal(rng, 2)
    # The first point is nearer to the first centre as the crow flies, and to the second by city blocks.
    corner = {
        "points": np.array([[0, 0], [3, -1], [4, 0]], dtype=np.float32) + shift,
        "centres": np.array([[-2, 2], [3, 0]], dtype=np.float32) + shift,
    }
    centres = normal(rng, 4, 3)
    centres[1] += 20  # It attracts no point.
    return [
        {"points": normal(rng, 2, 1), "centres": normal(rng, 1, 1)},
        corner,
        {"points": normal(rng, 14, 3), "centres": centres},
    ]


def last_centre_alone(rng: Rng) -> list[Inputs]:
    centres = normal(rng, 3, 2)
    centres[-1] += 20
    return [{"points": normal(rng, 8, 2), "centres": centres}]


class StandInClassifier:
    """Notes what it is given."""

    def __init__(self) -> None:
        self.seen: dict[str, np.ndarray] = {}

    def fit(self, X: np.ndarray, y: np.ndarray) -> "StandInClassifier":  # scikit-learn's argument names.
        self.seen = {"the features given to fit": np.array(X), "the labels given to fit": np.array(y)}
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        if not self.seen:
            raise RuleBroken("The classifier was asked to predict before it was fitted.")
        self.seen["the features given to predict"] = np.array(X)
        return np.resize(self.seen["the labels given to fit"][::-1], len(X))

    # These two let an answer put the stand-in in a scikit-learn pipeline.
    def __sklearn_is_fitted__(self) -> bool:
        return bool(self.seen)

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator().__sklearn_tags__()


def linear_probe_cases(rng: Rng) -> list[Inputs]:
    return [
        {
            "train_x": (ladder(rng, train, features) + normal(rng, train, features, scale=0.3) + 3)
            * np.arange(1, features + 1, dtype=np.float32),
            "train_y": rng.permutation(train) % 3,
            "test_x": normal(rng, test, features),
        }
        for train, test, features in ((3, 2, 1), (4, 1, 2), (6, 5, 3))
    ]


def call_linear_probe(answer: Callable[..., Any], inputs: Inputs) -> Result:
    classifier = StandInClassifier()
    result = call_numpy(lambda *arrays: answer(classifier, *arrays), inputs, ("predictions",))
    if "the features given to predict" not in classifier.seen:
        raise RuleBroken("Call `fit` and then `predict` on the classifier that you are given.")
    return Result(classifier.seen | result.values)


def macro_f1_cases(rng: Rng) -> list[Inputs]:
    # Rows are true classes and columns are predictions. In the last table one class is never predicted.
    extra = rng.integers(0, 30, 3)
    tables = (
        ([0], [[2]]),
        ([0, 1], [[3, 2], [0, 1]]),
        ([0, 2, 5], [[20 + extra[0], 1, 0], [8 + extra[1], 4 + extra[2], 0], [2, 1, 0]]),
    )
    cases = []
    for classes, counts in tables:
        pairs = np.array([(label, prediction) for label in classes for prediction in classes])
        labels, predictions = rng.permutation(np.repeat(pairs, np.ravel(counts), axis=0)).T
        cases.append({"labels": labels.copy(), "predictions": predictions.copy()})
    return cases


def anomaly_scores_cases(rng: Rng) -> list[Inputs]:
    return [{name: case[name] for name in ("x", "mu", "lengths")} for case in sequence_nll_cases(rng)]


def roc_points_cases(rng: Rng) -> list[Inputs]:
    # Equal ranks are tied scores.
    tables = (
        ([0, 1], [0, 1]),
        ([1, 2, 0, 1, 3], [1, 0, 0, 0, 1]),
        ([2, 0, 5, 2, 4, 1, 5, 3, 0, 2, 6], rng.permutation([1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0])),
    )
    return [
        {
            "scores": (np.cumsum(rng.uniform(0.1, 1, len(ranks))) - 1).astype(np.float32)[ranks],
            "is_anomaly": np.array(flags, dtype=bool),
        }
        for ranks, flags in tables
    ]


def tied_scores(rng: Rng) -> list[Inputs]:
    """Ties within each class and across them, in both orders, and three points on one line."""
    ranks, flags = [5, 5, 4, 3, 3, 2, 2, 1, 0, 0, 6], [1, 1, 1, 0, 1, 1, 0, 0, 0, 0, 0]
    scores = np.cumsum(rng.uniform(0.1, 1, 7)).astype(np.float32)[ranks] - 2
    return [{"scores": scores, "is_anomaly": np.array(flags, dtype=bool)}]


def lstm_axes(name: str, layer: int, inputs: str) -> dict[str, str]:
    columns = {"weight_ih": f" {inputs}", "weight_hh": " hidden", "bias_ih": "", "bias_hh": ""}
    return {f"{name}.{part}_l{layer}": f"4*hidden{rest}" for part, rest in columns.items()}


def linear_axes(name: str, inputs: str, outputs: str) -> dict[str, str]:
    return {f"{name}.weight": f"{outputs} {inputs}", f"{name}.bias": outputs}


ASSIGNMENT = Assignment(
    exercises=(
        Exercise(
            "pad_batch",
            pad_batch_cases,
            call_pad_batch,
            {"x": "batch time", "lengths": "batch"},
            rules=(with_zeros(pad_batch_cases),),
        ),
        Exercise(
            "to_frames",
            to_frames_cases,
            call_to_frames,
            {"frames": "batch step frame", "steps": "batch"},
            rules=(with_zeros(to_frames_cases),),
        ),
        Exercise("Encoder", encoder_cases, call_encoder, {"z": "batch latent"}),
        Exercise(
            "Decoder",
            decoder_cases,
            call_decoder,
            {"mu": "batch time", "sigma": "batch time"},
            rules=(Rule("`time` may be any length, a whole number of frames or not.", "", whole_frames),),
        ),
        Exercise(
            "Autoencoder",
            autoencoder_cases,
            call_autoencoder,
            {"mu": "batch time", "sigma": "batch time", "z": "batch latent"},
            joins=("to_frames", "Encoder", "Decoder"),
        ),
        Exercise("sequence_nll", sequence_nll_cases, differentiate, rules=(with_zeros(sequence_nll_cases),)),
        Exercise(
            "marginal_penalty",
            marginal_penalty_cases,
            differentiate,
            rules=(
                Rule("`batch` and `latent` may be any sizes.", "", lambda rng: marginal_penalty_cases(rng, [(7, 3)])),
            ),
        ),
        Exercise(
            "total_loss", total_loss_cases, call_total_loss, rules=(counting("The model runs once.", total_loss_cases),)
        ),
        Exercise(
            "train_step",
            train_step_cases,
            call_train_step,
            rules=(counting("`loss_fn` is called once.", train_step_cases),),
        ),
        Exercise("vae_kl", vae_kl_cases, differentiate),
        Exercise(
            "encode_all",
            encode_all_cases,
            call_encode_all,
            {"latents": "series latent"},
            rules=(
                Rule(
                    "No batch has more than `batch_size` series, however many there are.",
                    "",
                    lambda rng: encode_all_cases(rng, [(11, 2)]),
                ),
            ),
        ),
        Exercise("fit_pca", fit_pca_cases, call_fit_pca, {"mean": "feature", "components": "k feature"}),
        Exercise(
            "latent_walk",
            latent_walk_cases,
            lambda answer, inputs: differentiate(answer, inputs, wrt=()),
            {"result": "count latent"},
        ),
        Exercise(
            "kmeans_step",
            kmeans_step_cases,
            lambda answer, inputs: call_numpy(answer, inputs, ("nearest", "centres")),
            {"nearest": "point", "centres": "cluster feature"},
            rules=(
                Rule("Any centre may attract no point, the last one too.", "an empty last cluster", last_centre_alone),
            ),
        ),
        Exercise("linear_probe", linear_probe_cases, call_linear_probe, {"predictions": "test"}),
        Exercise("macro_f1", macro_f1_cases, call_numpy),
        Exercise(
            "anomaly_scores",
            anomaly_scores_cases,
            lambda answer, inputs: differentiate(answer, inputs, wrt=()),
            {"result": "batch"},
            extra_credit=True,
            rules=(with_zeros(anomaly_scores_cases),),
        ),
        Exercise(
            "roc_points",
            roc_points_cases,
            lambda answer, inputs: call_numpy(answer, inputs, ("false-positive rates", "true-positive rates")),
            {"false-positive rates": "point", "true-positive rates": "point"},
            extra_credit=True,
            rules=(
                Rule("Each distinct score gives one point, however the ties are ordered.", "tied scores", tied_scores),
            ),
        ),
    ),
    frameworks=("torch",),
    trained=TrainedResult(
        measure="reconstruction RMSE on every third test beat",
        arrays={
            **lstm_axes("encoder.lstm", 0, "frame"),
            **lstm_axes("encoder.lstm", 1, "hidden"),
            **linear_axes("encoder.to_latent", "hidden", "latent"),
            **linear_axes("decoder.from_latent", "latent", "hidden"),
            **lstm_axes("decoder.lstm", 0, "hidden"),
            **linear_axes("decoder.to_mu", "hidden", "frame"),
        },
        largest={"frame": 20, "hidden": 128, "latent": 20},
        no_marks_at=0.45,
        full_marks_at=0.22,
        suspicious_at=0.09,
        dev_measure="RMSE on the validation beats",
        dev_gap=0.03,
    ),
    data=("ecg5000",),
    ships=("ecg_plots.py", "ecg_series_files.py"),
    requirements=("scikit-learn",),
)

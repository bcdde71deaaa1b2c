"""The inputs of every exercise, and how it is called. The stand-ins have the right shapes and other mathematics."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from coursekit.calls import Counted, counting, name_outputs
from coursekit.inputs import Rng, Sizes, drawn, normal, positive, shape, size, sizes
from coursekit.spec import Assignment, Exercise, Inputs, Result, Rule, RuleBroken, TrainedResult, edge
from coursekit.torch_calls import differentiate, module_call, run_module, step_call

Cases = Callable[[Rng], list[Inputs]]


def padded(names: str, *rows: Sequence[Any]) -> list[Sizes]:
    """Each row starts with the lengths of a batch, and the width that it is padded to."""
    return [{**row, "batch": len(row["lengths"])} for row in sizes(f"lengths time {names}", *rows)]


def lengths_of(rng: Rng, row: Sizes) -> np.ndarray:
    return np.array(row["lengths"], dtype=np.int64)


def noise(rng: Rng, *axes: int, scale: float = 1.0) -> np.ndarray:
    return rng.normal(0, scale, axes).astype(np.float32)


# One value, no padding, unsorted, and padded beyond the longest.
LENGTHS = (([1], 1), ([3, 3], 3), ([2, 5, 1], 5), ([4, 7, 1, 6], 9))
BATCHES = padded("", *LENGTHS)
BATCH: dict[str, Any] = {"x": "batch time", "lengths": lengths_of}
values_of = partial(differentiate, wrt=())


def with_zeros(cases: Cases) -> tuple[Rule]:
    def zeroed(rng: Rng) -> list[Inputs]:
        case = cases(rng)[-1]
        for at, row in enumerate(case["series"] if "series" in case else case["x"]):
            row[(len(row) if "series" in case else case["lengths"][at]) - 1 :: -3] = 0
        return [case]

    return (
        Rule("A real value may be 0 too: only its length tells where a series ends.", "real values that are 0", zeroed),
    )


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


pad_batch_cases = drawn(BATCHES, series=lambda rng, row: [noise(rng, length) for length in row["lengths"]])


def call_pad_batch(answer: Callable[..., Any], inputs: Inputs) -> Result:
    values = name_outputs(answer([series.copy() for series in inputs["series"]]), ("x", "lengths"))
    require_tensor(values["x"], "x", torch.float32)
    require_tensor(values["lengths"], "lengths", torch.int64)
    return Result(values)


to_frames_cases = drawn(
    padded("frame", ([1], 1, 1), ([6], 6, 2), ([2], 2, 3), ([7, 2], 7, 3), ([5, 12, 1, 10], 12, 5), ([4, 2, 3], 8, 4)),
    **BATCH,
    frame=size("frame"),
)


def silent_frames(rng: Rng) -> list[Inputs]:
    case = to_frames_cases(rng)[-2]
    case["x"][:, : case["frame"]] = 0
    return [case]


def call_to_frames(answer: Callable[..., Any], inputs: Inputs) -> Result:
    x = torch.tensor(inputs["x"])
    values = name_outputs(answer(x, torch.tensor(inputs["lengths"]), inputs["frame"]), ("frames", "steps"))
    if not np.array_equal(x.numpy(), inputs["x"]):
        raise RuleBroken("Your answer changed `x`, which its caller still needs. Work on a copy.")
    require_tensor(values["frames"], "frames", torch.float32)
    require_tensor(values["steps"], "steps", torch.int64)
    return Result(values)


def lstm_axes(layer: int, inputs: str) -> dict[str, str]:
    columns = {"weight_ih": f" {inputs}", "weight_hh": " hidden", "bias_ih": "", "bias_hh": ""}
    return {f"lstm.{part}_l{layer}": f"4*hidden{rest}" for part, rest in columns.items()}


def linear_axes(name: str, inputs: str, outputs: str) -> dict[str, str]:
    return {f"{name}.weight": f"{outputs} {inputs}", f"{name}.bias": outputs}


ENCODER = lstm_axes(0, "frame") | lstm_axes(1, "hidden") | linear_axes("to_latent", "hidden", "latent")
DECODER = linear_axes("from_latent", "latent", "hidden") | lstm_axes(0, "hidden")
DECODER |= linear_axes("to_mu", "hidden", "frame") | linear_axes("to_sigma", "hidden", "frame")
MODEL = {f"encoder.{name}": axes for name, axes in ENCODER.items()}
MODEL |= {f"decoder.{name}": axes for name, axes in DECODER.items()}
WIDTHS = ("frame", "hidden", "latent")


def module_inputs(axes: dict[str, str]) -> dict[str, Any]:
    return {name: size(name) for name in WIDTHS} | {"weights": {name: normal(axes[name], 0.7) for name in axes}}


def encoder_cases(*rows: Sequence[Any]) -> Cases:
    table = padded("frame hidden latent", *rows)
    return drawn(table, frames="batch time frame", steps=lengths_of, **module_inputs(ENCODER))


def call_encoder(answer: Callable[..., Any], inputs: Inputs) -> Result:
    build = partial(answer, *(inputs[name] for name in WIDTHS))
    result = run_module(build(0.0), inputs, ("frames", "steps"), outputs=("z",))
    dropout = {"self.lstm.dropout, given dropout=0.25": float(build(0.25).lstm.dropout)}
    return Result(result.values | dropout, result.gradients)


def decoder_cases(*rows: Sequence[int]) -> Cases:
    def cases(rng: Rng) -> list[Inputs]:
        table = sizes("batch time latent hidden frame", *rows)
        found = drawn(table, z="batch latent", time=size("time"), **module_inputs(DECODER))(rng)
        found[-1]["weights"]["to_sigma.bias"][0] = -6  # One sigma in each frame lies close to the floor.
        return found

    return cases


autoencoder_cases = drawn(
    padded("frame hidden latent", ([2], 2, 3, 4, 5), ([2, 5], 7, 3, 4, 5)), **BATCH, **module_inputs(MODEL)
)


def call_autoencoder(answer: Callable[..., Any], inputs: Inputs) -> Result:
    model = answer(*(inputs[name] for name in WIDTHS), 0.0)
    result = run_module(model, inputs, ("x", "lengths"), outputs=("mu", "sigma", "z"), wrt=())
    encoded = model.encode(torch.tensor(inputs["x"]), torch.tensor(inputs["lengths"]))
    return Result(result.values | name_outputs(encoded, ("encode(x, lengths)",)), result.gradients)


def stand_in_frames(x: Tensor, lengths: Tensor, frame: int) -> tuple[Tensor, Tensor]:
    ripple = torch.sin(x[:, :1] + lengths[:, None] * torch.arange(1, frame + 1))
    return torch.stack([ripple for _ in range(0, x.shape[1], frame)], dim=1), torch.ones_like(lengths)


class StandInPart(nn.Module):
    """It has the weights of the real part, and only adds them up."""

    def __init__(self, axes: dict[str, str], frame: int, hidden: int, latent: int) -> None:
        super().__init__()
        self.frame, self.latent = frame, latent
        for name in axes:
            layer, part = name.split(".")
            self.add_module(layer, getattr(self, layer, nn.Module()))
            zeros = torch.zeros(shape(axes[name], {"frame": frame, "hidden": hidden, "latent": latent}))
            getattr(self, layer).register_parameter(part, nn.Parameter(zeros))

    def wave(self, phase: Tensor, count: int) -> Tensor:
        return torch.sin(phase[:, None] + sum(weights.mean() for weights in self.parameters()) + torch.arange(count))


class StandInEncoder(StandInPart):
    def __init__(self, frame: int, hidden: int, latent: int, dropout: float) -> None:
        super().__init__(ENCODER, frame, hidden, latent)

    def forward(self, frames: Tensor, steps: Tensor) -> Tensor:
        return self.wave(frames[:, 0].sum(1) + steps, self.latent)


class StandInDecoder(StandInPart):
    def __init__(self, latent: int, hidden: int, frame: int) -> None:
        super().__init__(DECODER, frame, hidden, latent)

    def forward(self, z: Tensor, time: int) -> tuple[Tensor, Tensor]:
        return self.wave(z[:, 0], time), 2 + self.wave(z[:, -1], time)


sequence_nll_cases = drawn(BATCHES, x="batch time", mu="batch time", sigma=positive("batch time"), lengths=lengths_of)
anomaly_scores_cases = drawn(BATCHES, x="batch time", mu="batch time", lengths=lengths_of)
vae_kl_cases = drawn(sizes("batch latent", (1, 1), (2, 3), (5, 4)), mu="batch latent", sigma=positive("batch latent"))
noisy_pairs_cases = drawn(padded("", ([2], 2), ([1, 3], 3), *LENGTHS[2:]), **BATCH, noise="batch time")


def narrow_gaussians(rng: Rng) -> list[Inputs]:
    return [{"mu": noise(rng, 2, 60), "sigma": 0.1 * positive("2 60")(rng, {})}]


def spread_out(rng: Rng, rows: int, columns: int) -> np.ndarray:
    """A variance near zero would magnify a harmless guard."""
    rungs = np.tile(np.linspace(-2, 2, rows, dtype=np.float32)[:, None], columns)
    return rng.permuted(rungs, axis=0) + noise(rng, rows, columns, scale=0.3)


def marginal_penalty_cases(*shapes: tuple[int, int]) -> Cases:
    return lambda rng: [{"z": spread_out(rng, batch, latent) + noise(rng, latent)} for batch, latent in shapes]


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


total_loss_cases = drawn(
    padded("weight", (*LENGTHS[1], 0.25), (*LENGTHS[2], 0.0), (*LENGTHS[3], 3.0)),
    **BATCH,
    weight=size("weight"),
    weights="2 2",
)


def call_total_loss(answer: Callable[..., Any], inputs: Inputs) -> Result:
    def nll(x: Tensor, mu: Tensor, sigma: Tensor, lengths: Tensor) -> Tensor:
        return ((x + 2 * mu).cos() * sigma).mean() + lengths.sum() / 4

    def penalty(z: Tensor) -> Tensor:
        return z.exp().mean()

    model = StandInModel(inputs["weights"])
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


train_step_cases = drawn(
    padded("max_norm", (*LENGTHS[1], 1000.0), (*LENGTHS[2], 0.5), (*LENGTHS[3], 2.0)),
    **BATCH,
    max_norm=size("max_norm"),
    weights="2 2",
)


def call_train_step(answer: Callable[..., Any], inputs: Inputs) -> Result:
    def loss_fn(model: StandInModel, x: Tensor, lengths: Tensor) -> Tensor:
        return model.features(x, lengths).mean() + ((model.gain - 5) ** 2 + (model.shift + 4) ** 2).sum()

    def train(answer: Callable[..., Any], model: nn.Module, optimizer: Any, *batch: Any) -> Any:
        return answer(model.eval(), optimizer, counted, *batch)

    counted = Counted("loss_fn", loss_fn)
    result = step_call(train, "x", "lengths", "max_norm", model=StandInModel)(answer, inputs)
    counted.require_at_most(2, inputs)
    return result


def encode_all_cases(*rows: tuple[int, int]) -> Cases:
    def case(rng: Rng, count: int, batch_size: int) -> Inputs:
        # The stand-in passes the first column on, so every latent vector names its row.
        x = np.column_stack([np.arange(count, dtype=np.float32), noise(rng, count, 5)])
        lengths = 1 + (3 * np.arange(count, dtype=np.int64) + 2) % 5
        return {"x": x, "lengths": lengths, "batch_size": batch_size, "weights": noise(rng, 2, 2)}

    return lambda rng: [case(rng, *row) for row in rows]


def call_encode_all(answer: Callable[..., Any], inputs: Inputs) -> Result:
    model = StandInModel(inputs["weights"])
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


def kmeans_step_cases(rng: Rng) -> list[Inputs]:
    shift = noise(rng, 2)
    # The first point is nearer to the first centre as the crow flies, and to the second by city blocks.
    corner = {
        "points": np.array([[0, 0], [3, -1], [4, 0]], dtype=np.float32) + shift,
        "centres": np.array([[-2, 2], [3, 0]], dtype=np.float32) + shift,
    }
    centres = noise(rng, 4, 3)
    centres[1] += 20  # It attracts no point.
    return [
        {"points": noise(rng, 2, 1), "centres": noise(rng, 1, 1)},
        corner,
        {"points": noise(rng, 14, 3), "centres": centres},
    ]


def last_centre_alone(rng: Rng) -> list[Inputs]:
    centres = noise(rng, 3, 2)
    centres[-1] += 20
    return [{"points": noise(rng, 8, 2), "centres": centres}]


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
            "train_x": (spread_out(rng, train, features) + 3) * np.arange(1, features + 1, dtype=np.float32),
            "train_y": rng.permutation(train) % 3,
            "test_x": noise(rng, test, features),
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


def latent_walk_cases(*rows: tuple[int, int]) -> Cases:
    return drawn(sizes("latent count", *rows), a="latent", b="latent", count=size("count"))


def cut_beat_cases(*rows: tuple[int, int, int]) -> Cases:
    return drawn(sizes("position offset length", *rows), beat="position", offset=size("offset"), length=size("length"))


def exactly(count: str, cases: Cases) -> tuple[Rule]:
    """For sizes at which adding up a rounded step gives one too many."""
    return (Rule(f"There are exactly {count}, whatever the rounding.", "a spacing that is inexact", cases),)


def best_shift_cases(rng: Rng) -> list[Inputs]:
    def case(count: int, length: int, shift: int, fitting: int) -> Inputs:
        """One template fits. The others are far taller."""
        templates = noise(rng, count, length, scale=6)
        templates[fitting] = rng.permutation(np.linspace(-2, 2, length))
        return {"series": np.roll(templates[fitting], -shift) + noise(rng, length, scale=0.1), "templates": templates}

    return [
        case(1, 3, 1, 0),
        edge("a series that fits as it is", case(2, 5, 0, 0)),
        case(2, 7, 6, 1),
        case(4, 9, 3, 2),
        case(3, 31, int(rng.integers(3, 30)), 1),
    ]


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


def close_scores(rng: Rng) -> list[Inputs]:
    scores = (rng.uniform(0.5, 0.9) + 1e-6 * rng.permutation(4)).astype(np.float32)
    return [{"scores": scores, "is_anomaly": np.array([True, False, False, True])}]


SERIES = "batch time"
EXERCISES = (
    Exercise(
        "pad_batch",
        pad_batch_cases,
        call_pad_batch,
        {"x": SERIES, "lengths": "batch"},
        rules=with_zeros(pad_batch_cases),
    ),
    Exercise(
        "to_frames",
        to_frames_cases,
        call_to_frames,
        {"frames": "batch step frame", "steps": "batch"},
        rules=(
            *with_zeros(to_frames_cases),
            Rule("A frame counts even if all of its real values are 0.", "a real frame of zeros", silent_frames),
        ),
    ),
    Exercise(
        "Encoder",
        encoder_cases(([1], 1, 2, 3, 1), ([2, 1], 3, 1, 4, 5), ([2, 4, 1], 4, 2, 5, 6)),
        call_encoder,
        {"z": "batch latent"},
        # Neither way of sorting these lengths is its own inverse.
        rules=(
            Rule("The latent vectors come in the order of the series.", "", encoder_cases(([2, 4, 1, 3], 4, 2, 3, 2))),
        ),
    ),
    Exercise(
        "Decoder",
        decoder_cases((1, 1, 2, 3, 1), (2, 6, 1, 4, 3), (4, 7, 2, 5, 3)),
        module_call(("latent", "hidden", "frame"), ("mu", "sigma")),
        {"mu": SERIES, "sigma": SERIES},
        rules=(
            Rule("`time` may be any length, a whole number of frames or not.", "", decoder_cases((4, 14, 5, 3, 2))),
        ),
    ),
    Exercise(
        "Autoencoder",
        autoencoder_cases,
        call_autoencoder,
        {"mu": SERIES, "sigma": SERIES, "z": "batch latent"},
        joins=("to_frames", "Encoder", "Decoder"),
        stand_ins={"to_frames": stand_in_frames, "Encoder": StandInEncoder, "Decoder": StandInDecoder},
    ),
    Exercise("sequence_nll", sequence_nll_cases, differentiate, rules=with_zeros(sequence_nll_cases)),
    Exercise(
        "marginal_penalty",
        marginal_penalty_cases((2, 1), (3, 2), (5, 4)),
        differentiate,
        rules=(Rule("`batch` and `latent` may be any sizes.", "", marginal_penalty_cases((7, 3))),),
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
    Exercise(
        "noisy_pairs",
        noisy_pairs_cases,
        partial(values_of, outputs=("inputs", "targets", "lengths")),
        {"inputs": "batch longest", "targets": "batch longest", "lengths": "batch"},
    ),
    Exercise(
        "vae_kl",
        vae_kl_cases,
        differentiate,
        rules=(Rule("The result stays finite for 60 narrow coordinates.", "60 narrow coordinates", narrow_gaussians),),
    ),
    Exercise(
        "encode_all",
        encode_all_cases((1, 4), (12, 4), (13, 5)),
        call_encode_all,
        {"latents": "series latent"},
        rules=(
            Rule("No batch has more than `batch_size` series, however many there are.", "", encode_all_cases((11, 2))),
            Rule("That holds if only one is left over, too.", "one series left over", encode_all_cases((9, 4))),
        ),
    ),
    Exercise("fit_pca", fit_pca_cases, call_fit_pca, {"mean": "feature", "components": "k feature"}),
    Exercise(
        "latent_walk",
        latent_walk_cases((1, 2), (2, 3), (4, 6)),
        values_of,
        {"result": "count latent"},
        rules=exactly("`count` points", latent_walk_cases((2, 7))),
    ),
    Exercise(
        "kmeans_step",
        kmeans_step_cases,
        partial(call_numpy, outputs=("nearest", "centres")),
        {"nearest": "point", "centres": "cluster feature"},
        rules=(Rule("Any centre may attract no point, the last one too.", "an empty last cluster", last_centre_alone),),
    ),
    Exercise("linear_probe", linear_probe_cases, call_linear_probe, {"predictions": "test"}),
    Exercise("macro_f1", macro_f1_cases, call_numpy),
    Exercise(
        "cut_beat",
        cut_beat_cases((4, 0, 4), (5, 2, 5), (6, 0, 3), (3, 1, 1), (4, 3, 9), (11, 4, 7)),
        call_numpy,
        {"result": "length"},
        rules=exactly("`length` values", cut_beat_cases((11, 0, 15))),
    ),
    Exercise("best_shift", best_shift_cases, call_numpy),
    Exercise(
        "anomaly_scores",
        anomaly_scores_cases,
        values_of,
        {"result": "batch"},
        extra_credit=True,
        rules=with_zeros(anomaly_scores_cases),
    ),
    Exercise(
        "roc_points",
        roc_points_cases,
        partial(call_numpy, outputs=("false-positive rates", "true-positive rates")),
        {"false-positive rates": "point", "true-positive rates": "point"},
        extra_credit=True,
        rules=(
            Rule("Each distinct score gives one point, however the ties are ordered.", "tied scores", tied_scores),
            Rule("Scores that are merely close are not tied.", "scores that are nearly equal", close_scores),
        ),
    ),
)

# %% tags=["full", "pytorch"]
ASSIGNMENT = Assignment(
    EXERCISES,
    frameworks=("torch",),
    trained=TrainedResult(
        measure="reconstruction RMSE on every third test beat",
        arrays={name: axes for name, axes in MODEL.items() if "to_sigma" not in name},
        largest={"frame": 20, "hidden": 128, "latent": 20},
        no_marks_at=0.45,
        full_marks_at=0.22,
        suspicious_at=0.09,
        dev_measure="RMSE on the validation beats",
        dev_gap=0.03,
    ),
    data=("ecg5000",),
    ships=("ecg_plots.py", "ecg_map.py", "ecg_series_files.py"),
    requirements=("scikit-learn",),
)

# %% tags=["lab"]
ASSIGNMENT = Assignment(EXERCISES, frameworks=("torch",), data=("ecg5000",), ships=("ecg_plots.py", "ecg_map.py"))

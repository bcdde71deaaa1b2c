"""What is commonly mixed up or left out in NumPy, PyTorch and TensorFlow. `edits.py` tries each."""

import ast

_SIGN, _OTHER = "A sign is wrong here.", "An operator here is not the one that the formula has."
_PRODUCT = "Is this a product of matrices, or entry by entry?"
OPERATORS: dict[type, dict[type, str]] = {
    ast.Add: {ast.Sub: _SIGN, ast.Mult: _OTHER},
    ast.Sub: {ast.Add: _SIGN, ast.Div: _OTHER},
    ast.Mult: {ast.Div: _OTHER, ast.Add: _OTHER, ast.MatMult: _PRODUCT, ast.Pow: _OTHER},
    ast.Div: {ast.Mult: _OTHER, ast.FloorDiv: "Should this division give a whole number?", ast.Sub: _OTHER},
    ast.FloorDiv: {ast.Div: "This division rounds, and should not.", ast.Mod: _OTHER},
    ast.MatMult: {ast.Mult: _PRODUCT},
    ast.Pow: {ast.Mult: _OTHER},
    ast.Mod: {ast.FloorDiv: _OTHER},
    ast.BitAnd: {ast.BitOr: "This condition lets the wrong things through."},
    ast.BitOr: {ast.BitAnd: "This condition lets the wrong things through."},
    ast.BitXor: {ast.Pow: "In Python, `^` is not a power."},
}
FAMILIES = [
    family.split()
    for family in (
        "sum mean max min amax prod",
        "reduce_sum reduce_mean reduce_max reduce_logsumexp reduce_prod",
        "sigmoid tanh relu softplus exp softmax log_softmax",
        "log log2 log10 log1p exp sqrt square abs",
        "argmin argmax",
        "minimum maximum add",
        "std var",
        "stack concat cat concatenate vstack hstack",
        "floor ceil round",
        "zeros ones",
        "zeros_like ones_like",
        "train eval",
        "append extend",
        "matmul multiply",
        "repeat repeat_interleave expand tile",
        "clip_grad_norm_ clip_grad_value_",
        "clip_by_global_norm clip_by_norm",
        "tensor from_numpy as_tensor stack",
        "get setdefault",
        "len sum",
        "fit_transform transform",
        "cross_entropy nll_loss",
        "GRU LSTM RNN",
    )
]
_AXES = [f"{name}={axis}" for name in ("axis", "dim") for axis in (-1, 0, 1)]
KEYWORDS = {
    "sum mean max min amax std var argmin argmax norm reduce_sum reduce_mean reduce_max reduce_logsumexp stack cat "
    "concatenate softmax squeeze split unstack chunk": [*_AXES, "keepdims=True"],
    "std var": ["correction=0", "ddof=0", "ddof=1"],
    "LSTM": ["batch_first=True", "num_layers=2"],
    "pad_sequence pad_packed_sequence": ["batch_first=True"],
    "pack_padded_sequence": ["batch_first=True", "enforce_sorted=False"],
    "Linear": ["bias=False"],
    "cross_entropy nll_loss": ["reduction='sum'", "reduction='none'"],
    "TensorArray": ["clear_after_read=False", "dynamic_size=True"],
    "from_pretrained": ["freeze=True"],
    "sorted": ["reverse=True"],
    "cov": ["rowvar=False"],
    "enumerate": ["start=1"],
    "sequence_mask": ["dtype=tf.float32"],
    "tensor as_tensor zeros": ["dtype=torch.float32", "dtype=torch.int64"],
    "array zeros full": ["dtype=int", "dtype=bool"],
}
_STEP, _POWER = "A step is missing around {}.", "{} has a square or a root too few or too many."
_AXIS, _COPY = (
    "The axes of {} do not line up with what it meets.",
    "{} is not a copy, so changing it changes the original.",
)
MISSING_STEPS = {
    "-{}": "{} has the wrong sign.",
    "{} + 1": "{} is off by one.",
    "{} - 1": "{} is off by one.",
    "{} * 2": "A constant factor is missing around {}.",
    "{} / 2": "A constant factor is missing around {}.",
    "{} ** 2": _POWER,
    "{} ** 0.5": _POWER,
    "{}.T": "{} has its axes in another order.",
    "tf.transpose({}, [1, 0, 2])": "{} has its axes in another order.",
    "{}[::-1]": "{} is in the wrong order.",
    "{}[..., None]": _AXIS,
    "{}[None]": _AXIS,
    "{}[0]": "Only a part of {} is needed here.",
    "{}[-1]": "Only a part of {} is needed here.",
    "{}.copy()": _COPY,
    "{}.clone()": _COPY,
    "~{}": "The condition {} is the wrong way round.",
    "{}.item()": "{} is not of the type that is asked for.",
    "{}.long()": "{} is not of the type that is needed.",
    "{}.float()": "{} is not of the type that is needed.",
    "{}.detach()": "{} is still tied to the graph.",
    "tf.cast({}, tf.float32)": "{} is not of the type that is needed.",
    "np.array({})": "{} is not of the type that is asked for.",
    "{}.sum()": "{} has more axes than it should.",
    "{}.mean()": "{} has more axes than it should.",
    "tf.reduce_sum({}, -1)": "{} has more axes than it should.",
    "{}.clamp(min=1)": "What if {} is 0?",
    "min(1.0, {})": "{} needs a limit. When should it have no effect?",
    "tf.minimum(1.0, {})": "{} needs a limit. When should it have no effect?",
    "2 * {} - 1": "{} has the wrong range of values.",
    **{f"{name}({{}})": _STEP for name in ("tf.nn.relu", "tf.tanh", "tf.sigmoid", "tf.nn.softplus", "tf.math.log")},
    **{f"{name}({{}})": _STEP for name in ("torch.relu", "torch.log", "torch.nn.functional.softplus")},
}

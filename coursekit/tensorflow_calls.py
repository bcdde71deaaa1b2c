"""Call a TensorFlow answer on one case and take its gradients."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import tensorflow as tf

from coursekit.calls import float_inputs, name_outputs, output_weights
from coursekit.spec import Inputs, Result, RuleBroken


@contextmanager
def standard_settings() -> Iterator[None]:
    """Check on the CPU and with tracing on, as grading does, whatever the notebook has set."""
    eager, was_disabled = tf.config.functions_run_eagerly(), tf.get_logger().disabled
    tf.get_logger().disabled = True  # It logs a stack trace for some wrong answers, which the verdict explains.
    tf.config.run_functions_eagerly(False)
    try:
        with tf.device("/CPU:0"):
            yield
    finally:
        tf.config.run_functions_eagerly(eager)
        tf.get_logger().disabled = was_disabled


@contextmanager
def without_graph_optimizer() -> Iterator[None]:
    """Optimising a graph takes longer than the few small runs that it would speed up."""
    before = tf.config.optimizer.get_experimental_options().get("disable_meta_optimizer", False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    try:
        yield
    finally:
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": before})


def prepare_to_fork() -> None:
    """Fills the tables that each child's first operation and first graph would fill. This starts no thread."""
    with suppress(ImportError, AttributeError):  # These are private. Without them the results are the same.
        from tensorflow.python.framework import kernels
        from tensorflow.python.util import pywrap_xla_ops

        pywrap_xla_ops.get_cpu_kernel_names()
        kernels.get_registered_kernels_for_op("MatMul")


def prepare_a_child() -> None:
    """TensorFlow compiles each new kind of eager operation as a function, which takes longer than a case does."""
    with suppress(ImportError, AttributeError):  # The switch is private. Without it the results are the same.
        from tensorflow.python import pywrap_tfe
        from tensorflow.python.eager import context

        context.ensure_initialized()
        pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(context.context()._handle, False)


def seed_random_numbers(seed: int) -> None:
    tf.random.set_seed(seed)


def must_trace(function: Callable[..., Any], *signature: Any, autograph: bool = False) -> None:
    """For answers that the notebook later puts in a graph. `autograph` says whether it does so with AutoGraph."""
    # Most answers need no AutoGraph, which takes longer than the tracing.
    for convert in [False, True] if autograph else [False]:
        try:
            tf.function(function, autograph=convert).get_concrete_function(*signature)
            return
        except Exception as error:
            failure, cause = error, str(error).strip().rpartition("\n")[2].strip()[:200]
    raise RuleBroken(
        "Your answer runs eagerly, but not in a graph, where tensors have no values yet and some sizes are unknown. "
        f"Use TensorFlow operations alone on tensors, and `tf.shape` for their sizes. TensorFlow says: {cause}"
    ) from failure


def differentiate(
    function: Callable[..., Any],
    inputs: Inputs,
    outputs: Sequence[str] = ("result",),
    wrt: Sequence[str] | None = None,
) -> Result:
    """Call `function` with the inputs in order, arrays as tensors. `wrt` defaults to every float array."""
    tensors = {name: tf.constant(value) if isinstance(value, np.ndarray) else value for name, value in inputs.items()}
    sources = {name: tensors[name] for name in (float_inputs(inputs) if wrt is None else wrt)}
    with tf.GradientTape() as tape:
        tape.watch(sources)
        values = name_outputs(function(*tensors.values()), outputs)
    targets, weights = [], []
    for position, value in enumerate(values.values()):
        if isinstance(value, tf.Tensor) and value.dtype.is_floating:
            targets.append(value)
            weights.append(tf.constant(output_weights(position, value.shape), value.dtype))
    found = tape.gradient(targets, sources, output_gradients=weights) if targets and sources else {}
    gradients = {
        name: np.zeros_like(inputs[name]) if found.get(name) is None else tf.convert_to_tensor(found[name])
        for name in sources
    }
    return Result(values, gradients)

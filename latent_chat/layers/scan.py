"""The loop over time that every recurrent layer uses."""

import re
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf

_LOOP_NAME = "time_scan"
_GRADIENT_LOOP_NAME = re.compile(rf"(?:.*/)?{_LOOP_NAME}(?:_\d+)?_grad")


def scan_sequence(
    step_function: Callable[[Any, tf.Tensor], tuple[tf.Tensor, Any]],
    weights: list[keras.Variable],
    sequences: Any,
    state: tf.Tensor,
    reverse: bool = False,
) -> tuple[Any, tf.Tensor]:
    """Runs `state, outputs = step_function(inputs, state)` along a nest of [B, T, ...], and stacks the outputs.

    Unlike in `keras.layers.RNN`, `step_function` may close over tensors, such as attention's memory, and each output
    keeps its dtype, so a KL term stays float32. Its `weights` are read before the loop, which would otherwise store a
    copy of them at every step for the gradient.
    """
    step_count = tf.shape(tf.nest.flatten(sequences)[0])[1]
    inputs = tf.nest.map_structure(lambda x: tf.TensorArray(x.dtype, step_count).unstack(_swap_axes(x)), sequences)
    # Only the dtypes and shapes of this call are used, so it is pruned from the graph.
    _, output_examples = step_function(tf.nest.map_structure(lambda x: x[:, 0], sequences), state)

    def run_step(index: tf.Tensor, state: tf.Tensor, arrays: Any) -> tuple[tf.Tensor, tf.Tensor, Any]:
        time = step_count - 1 - index if reverse else index
        next_state, outputs = step_function(tf.nest.map_structure(lambda x: x.read(time), inputs), state)
        arrays = tf.nest.map_structure(lambda array, output: array.write(time, output), arrays, outputs)
        return index + 1, tf.ensure_shape(next_state, state.shape), arrays

    arrays = tf.nest.map_structure(
        lambda x: tf.TensorArray(x.dtype, step_count, element_shape=x.shape), output_examples
    )
    hoisted = weights if state.dtype == tf.float32 else []  # The loop would sum their gradients in half precision.
    with keras.StatelessScope([(weight, tf.identity(weight.value)) for weight in hoisted]):
        _, state, arrays = tf.while_loop(
            lambda *_: True, run_step, (0, state, arrays), maximum_iterations=step_count, name=_LOOP_NAME
        )
    return tf.nest.map_structure(lambda array: _swap_axes(array.stack()), arrays), state


def set_gradient_trip_counts(graph: tf.Graph) -> None:
    """Bounds each gradient loop of `scan_sequence` in `graph` by the sequence length, which XLA knows at compile time.

    TensorFlow bounds it by the counter that the forward loop returns. XLA cannot see through that, so a GPU would
    copy the loop's condition to the host at every iteration. No public function sets this input.
    """
    for op in graph.get_operations():
        if op.type in ("While", "StatelessWhile") and _GRADIENT_LOOP_NAME.fullmatch(op.name):
            op._update_input(2, op.inputs[1])  # The inputs begin with the counter, the maximum and the bound.


def _swap_axes(sequence: tf.Tensor) -> tf.Tensor:
    """Transposes [B, T, ...] to [T, B, ...], and back."""
    return tf.transpose(sequence, [1, 0, *range(2, sequence.shape.rank)])

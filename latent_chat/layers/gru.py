"""The gated recurrent unit, split so that the inputs of all steps are projected in one product."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.linear import Linear
from latent_chat.layers.scan import scan_sequence


@serializable
class SplitGRUCell(keras.layers.Layer):
    """A GRU in two halves: `project` needs only the inputs, and `recur` needs the state.

    `late_size` is the size of extra inputs that are known only inside the loop, such as the context of attention.
    """

    def __init__(self, units: int, late_size: int = 0, layer_norm: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = self.state_size = self.output_size = units
        self.late_size, self.layer_norm = late_size, layer_norm
        self.from_inputs = Linear(3 * units, name="from_inputs", dtype=self.dtype_policy)
        self.from_state = Linear(3 * units, use_bias=False, name="from_state", dtype=self.dtype_policy)
        if late_size:
            self.from_late = Linear(3 * units, use_bias=False, name="from_late", dtype=self.dtype_policy)
        if layer_norm:
            self.input_norm = keras.layers.LayerNormalization(name="input_norm", dtype=self.dtype_policy)
            self.state_norm = keras.layers.LayerNormalization(name="state_norm", dtype=self.dtype_policy)

    def build(self, input_shape: Shape) -> None:
        self.from_inputs.build((None, input_shape[-1]))
        self.from_state.build((None, self.units))
        if self.late_size:
            self.from_late.build((None, self.late_size))
        if self.layer_norm:
            self.input_norm.build((None, 3 * self.units))
            self.state_norm.build((None, 3 * self.units))

    def project(self, inputs: tf.Tensor) -> tf.Tensor:
        return self.from_inputs(inputs)

    def recur(self, projected: tf.Tensor, state: tf.Tensor, late: tf.Tensor | None = None) -> tuple[tf.Tensor, tuple]:
        """Returns the next state, [B, H], and no extra outputs."""
        input_gates = projected if late is None else projected + self.from_late(late)
        state_gates = self.from_state(state)
        if self.layer_norm:
            input_gates, state_gates = self.input_norm(input_gates), self.state_norm(state_gates)
        input_update, input_reset, input_candidate = tf.split(input_gates, 3, axis=-1)
        state_update, state_reset, state_candidate = tf.split(state_gates, 3, axis=-1)
        candidate = tf.tanh(input_candidate + tf.sigmoid(input_reset + state_reset) * state_candidate)
        return candidate + tf.sigmoid(input_update + state_update) * (state - candidate), ()

    def call(self, inputs: tf.Tensor, states: list[tf.Tensor]) -> tuple[tf.Tensor, list[tf.Tensor]]:
        state, _ = self.recur(self.project(inputs), states[0])
        return state, [state]

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "late_size": self.late_size, "layer_norm": self.layer_norm}


@serializable
class GRU(keras.layers.Layer):
    """Runs over [B, T, E] where `padding_mask` is true. Returns every state, [B, T, H], and the last, [B, H]."""

    def __init__(self, units: int, reverse: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.reverse = units, reverse
        self.cell = SplitGRUCell(units, name="cell", dtype=self.dtype_policy)

    def build(self, inputs_shape: Shape) -> None:
        self.cell.build(inputs_shape)

    def call(self, inputs: tf.Tensor, padding_mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        def run_step(step: tuple[tf.Tensor, tf.Tensor], state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            projected, is_token = step
            state = tf.where(is_token, self.cell.recur(projected, state)[0], state)
            return state, state

        initial_state = tf.zeros([tf.shape(inputs)[0], self.units], self.compute_dtype)
        sequences = self.cell.project(inputs), padding_mask[..., None]
        return scan_sequence(run_step, self.weights, sequences, initial_state, self.reverse)

    def compute_output_spec(self, inputs: Any, padding_mask: Any) -> tuple[keras.KerasTensor, keras.KerasTensor]:
        shapes = (*inputs.shape[:2], self.units), (inputs.shape[0], self.units)
        return keras.KerasTensor(shapes[0], self.compute_dtype), keras.KerasTensor(shapes[1], self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"units": self.units, "reverse": self.reverse}

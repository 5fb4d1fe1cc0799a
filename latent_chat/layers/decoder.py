"""The attentional decoder, which runs over a whole reply in training and one token at a time in search."""

from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.attention import Attention, Memory
from latent_chat.layers.base import Shape, serializable
from latent_chat.layers.linear import Linear
from latent_chat.layers.scan import scan_sequence


@serializable
class Decoder(keras.layers.Layer):
    """Runs a cell that has `project` and `recur`, and turns its states into features for the output softmax.

    With `context_feed`, attention uses the state before a step and its context vector enters the cell (Bahdanau et
    al., 2015; VAD, Eq. 2 to 4). Without it, attention uses the state after the step (Luong et al., 2015), which moves
    it out of the loop. `inputs` are the arguments of the cell's `project`. `guide`, a latent's embedding, joins at the
    output only.
    """

    def __init__(
        self, cell: keras.layers.Layer, attention: Attention, output_size: int, context_feed: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs | {"autocast": False})
        self.cell, self.attention = cell, attention
        self.output_size, self.context_feed = output_size, context_feed
        self.bridge = Linear(cell.units, activation="tanh", name="bridge", dtype=self.dtype_policy)
        self.readout = Linear(output_size, activation="tanh", name="readout", dtype=self.dtype_policy)

    def build(self, inputs_shape: Shape, encoded_shape: Shape, summary_shape: Shape, guide_shape: Shape = None) -> None:
        self.cell.build((None, sum(shape[-1] for shape in inputs_shape)))
        self.attention.build((None, self.cell.units), [encoded_shape])
        self.bridge.build(summary_shape)
        self.readout.build((None, self.cell.units + encoded_shape[-1] + (guide_shape[-1] if guide_shape else 0)))

    def call(
        self,
        inputs: list[tf.Tensor],
        encoded: tf.Tensor,
        padding_mask: tf.Tensor,
        summary: tf.Tensor,
        guide: tf.Tensor | None = None,
    ) -> tuple[tf.Tensor, Any]:
        """Returns features, [B, T, E], and the cell's extra outputs at each step."""
        memory = self.attention.create_memory(encoded, padding_mask)
        (states, contexts, extras), _ = scan_sequence(
            lambda projected, state: self._advance_state(projected, state, memory),
            self.weights,
            self.cell.project(*inputs),
            self.bridge(summary),
        )
        return self._compute_features(states, contexts, memory, guide), extras

    def step(
        self, inputs: list[tf.Tensor], state: tf.Tensor, memory: Memory, guide: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Decodes one token of R hypotheses per query. Returns features, [B * R, E], and the state, [B * R, H]."""
        state, (_, contexts, _) = self._advance_state(self.cell.project(*inputs), state, memory)
        return self._compute_features(state, contexts, memory, guide), state

    def _advance_state(self, projected: Any, state: tf.Tensor, memory: Memory) -> tuple[tf.Tensor, tuple]:
        contexts = [self.attention(state, memory)] if self.context_feed else []
        state, extras = self.cell.recur(projected, state, *contexts)
        return state, (state, contexts, extras)

    def _compute_features(
        self, states: tf.Tensor, contexts: list[tf.Tensor], memory: Memory, guide: tf.Tensor | None
    ) -> tf.Tensor:
        parts = [states, *(contexts or [self.attention(states, memory)])]
        return self.readout(tf.concat(parts if guide is None else [*parts, guide], axis=-1))

    def get_config(self) -> dict[str, Any]:
        layers = {name: keras.layers.serialize(getattr(self, name)) for name in ("cell", "attention")}
        return super().get_config() | layers | {"output_size": self.output_size, "context_feed": self.context_feed}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "Decoder":
        return cls(**config | {name: keras.layers.deserialize(config[name]) for name in ("cell", "attention")})

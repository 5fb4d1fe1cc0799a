"""Randomness as a function of a seed, so that a step can be repeated exactly."""

import zlib
from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from latent_chat.layers.base import serializable


def derive_seed(seed: tf.Tensor | None, name: str) -> tf.Tensor:
    """Returns an independent seed, int32[2], for each `name`. A `seed` of None counts as zero."""
    salt = tf.constant([zlib.crc32(name.encode()) >> 1, 0])
    return salt if seed is None else tf.bitwise.bitwise_xor(seed, salt)


def uniform(seed: tf.Tensor, shape: Sequence[tf.Tensor | int]) -> tf.Tensor:
    """Draws `shape` values from (0, 1) for each seed: int32[..., 2] to float32[..., *shape].

    A draw is a hash of the seed and of its index. Unlike TensorFlow's stateless ops, this takes a batch of seeds,
    gives the same numbers with and without XLA, and is fast under XLA on a CPU.
    """
    first, second = tf.split(tf.bitcast(seed, tf.uint32), 2, axis=-1)
    key = _mix_bits(_mix_bits(second) ^ first)
    bits = _mix_bits(tf.bitcast(tf.range(tf.reduce_prod(shape)), tf.uint32) ^ key)
    bits = _mix_bits(bits ^ _mix_bits(_mix_bits(key) + second + 0x9E3779B9))
    draws = (tf.cast(tf.bitwise.right_shift(bits, 9), tf.float32) + 0.5) / 2**23
    return tf.reshape(draws, [*tf.unstack(tf.shape(seed))[:-1], *shape])


def normal(seed: tf.Tensor, shape: Sequence[tf.Tensor | int]) -> tf.Tensor:
    """Like `uniform`, from the standard normal."""
    return tf.math.ndtri(uniform(seed, shape))


def gumbel(seed: tf.Tensor, shape: Sequence[tf.Tensor | int]) -> tf.Tensor:
    """Like `uniform`, from Gumbel's distribution. Added to logits, it makes their argmax a draw from their softmax."""
    return -tf.math.log(-tf.math.log(uniform(seed, shape)))


def _mix_bits(bits: tf.Tensor) -> tf.Tensor:
    """A bijection of uint32 in which each bit of the input flips half of the output: MurmurHash3's last stage."""
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        bits = (bits ^ tf.bitwise.right_shift(bits, shift)) * factor
    return bits ^ tf.bitwise.right_shift(bits, 16)


@serializable
class SeededDropout(keras.layers.Layer):
    """Drops the same features at every step of a sequence, [B, T, D] (Gal and Ghahramani, 2016)."""

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rate = rate

    def call(self, inputs: tf.Tensor, seed: tf.Tensor | None = None, training: bool = False) -> tf.Tensor:
        if not training or not self.rate:
            return inputs
        draws = uniform(derive_seed(seed, self.name), [tf.shape(inputs)[0], 1, inputs.shape[-1]])
        return inputs * tf.cast(tf.where(draws < self.rate, 0.0, 1 / (1 - self.rate)), inputs.dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"rate": self.rate}


@serializable
class GaussianNoise(keras.layers.Layer):
    """Standard normal draws, [B, T, size], one vector for each position in `like`, [B, T, ...]."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.size = size

    def call(self, like: tf.Tensor, seed: tf.Tensor | None = None) -> tf.Tensor:
        shape = [tf.shape(like)[1], tf.shape(like)[0], self.size]  # time first, so that padding changes no draw
        return tf.transpose(normal(derive_seed(seed, self.name), shape), [1, 0, 2])

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"size": self.size}

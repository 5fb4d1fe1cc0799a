"""Definitions that all layers share."""

from typing import Any

import keras

MASKED_LOGIT = -1e9  # Finite, so that no sum or gradient becomes NaN.

type Shape = Any  # The argument of `build`: a tuple of sizes, or None for an absent input.

serializable = keras.saving.register_keras_serializable(package="latent_chat")

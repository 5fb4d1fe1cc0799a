"""Creates the model that the settings name."""

import pkgutil
import random

import keras

from latent_chat.config import Settings
from latent_chat.errors import InputError
from latent_chat.models.base import ReplyModel


def get_model_class(settings: Settings) -> type[ReplyModel]:
    """Imports a built-in model's class, or the one that `package.module:Class` names."""
    try:
        model_class = pkgutil.resolve_name(settings.model_import_path)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot load the model {settings.model}: {error}") from None
    if not (isinstance(model_class, type) and issubclass(model_class, ReplyModel)):
        raise InputError(f"{settings.model} is not a subclass of latent_chat.models.ReplyModel")
    return model_class


def create_model(vocabulary_size: int, settings: Settings, precision: str = "float32") -> ReplyModel:
    """Returns a model that computes in `precision` and has float32 weights, initialized from `settings.seed`."""
    model_class, random_state, policy = get_model_class(settings), random.getstate(), keras.config.dtype_policy()
    random.seed(settings.seed)  # Keras takes the seeds of its initializers from Python's generator.
    keras.config.set_dtype_policy("float32" if precision == "float32" else f"mixed_{precision}")
    try:
        return model_class(vocabulary_size, **settings.model_dump(exclude={"vocabulary_size"}))
    finally:
        keras.config.set_dtype_policy(policy)
        random.setstate(random_state)

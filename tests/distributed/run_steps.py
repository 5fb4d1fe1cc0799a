"""Runs a few training steps on logical CPU devices or on TF_CONFIG's workers, and prints the results as JSON.

Usage: run_steps.py DEVICE_COUNT MODEL...
"""

import json
import sys
from unittest import mock

import keras
import numpy as np
import tensorflow as tf

from latent_chat.config import Settings
from latent_chat.models import create_model
from latent_chat.models.contract import WordStatistics
from latent_chat.training.distribution import DistributedContext
from latent_chat.training.trainer import create_step_function

LEARNING_RATE = 0.5
SIZES = {"embedding_size": 6, "encoder_size": 3, "hidden_size": 5, "attention_size": 3, "latent_size": 2}
SIZES |= {"batch_size": 4, "clusters": 2, "future_size": 3}
# These settings make a row's loss independent of the other rows of its replica.
ROW_INDEPENDENT = {"dropout": 0, "softmax_samples": 0, "idf_power": 16, "tie_embeddings": False, "matching_weight": 0}
CONTEXTS = np.array([[5, 6, 3], [7, 3, 0], [8, 9, 3], [10, 3, 0]], "int32")
REPLIES = np.array([[9, 3, 0], [8, 8, 3], [6, 3, 0], [7, 7, 3]], "int32")


def create_model_and_step(context, name, clip_norm):
    with context.strategy.scope():
        model = create_model(12, Settings(model=name, clip_norm=clip_norm, **SIZES, **ROW_INDEPENDENT))
        model.compile(keras.optimizers.SGD(LEARNING_RATE))
    model.adapt(WordStatistics(np.eye(12, 6), np.ones(12), np.array([0.0] * 5 + [20.0] * 7)))
    rng = np.random.default_rng(0)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.3, weight.shape))
    step_function = create_step_function(model, context)

    def run_step(contexts, replies):
        model.reset_metrics()
        return float(step_function(contexts, replies, LEARNING_RATE)["loss"])

    return model, run_step


def get_replica_weights(context, model):
    """Returns the flattened trainable weights of each local replica."""
    copies = [context.strategy.experimental_local_results(weight.value) for weight in model.trainable_weights]
    return np.array([np.concatenate([np.ravel(copy) for copy in replica]) for replica in zip(*copies, strict=True)])


def run_clipped_steps(context, name):
    model, run_step = create_model_and_step(context, name, clip_norm=0.1)
    initial_weights = get_replica_weights(context, model)
    extended = context.strategy.extended
    with mock.patch.object(extended, "batch_reduce_to", wraps=extended.batch_reduce_to) as reduce:
        losses = [run_step(CONTEXTS, REPLIES)]
    reduced_values = [value for call in reduce.call_args_list for value, _ in call.args[1]]
    reduced_shapes = [context.strategy.experimental_local_results(value)[0].shape for value in reduced_values]
    update_norm = float(np.linalg.norm(get_replica_weights(context, model)[0] - initial_weights[0]))
    row_mask = np.array([[1], [0], [0], [0]], "int32")  # The second replica gets only padding.
    losses.append(run_step(CONTEXTS * row_mask, REPLIES * row_mask))
    return {
        "losses": losses,
        "update_norm": update_norm,
        "weights": get_replica_weights(context, model).tolist(),
        "reduced_array_count": sum(shape.rank != 0 for shape in reduced_shapes),
        "weight_array_count": sum(weight.ndim > 0 for weight in model.trainable_weights),
    }


def check_noise_and_skipping(context):
    model, run_step = create_model_and_step(context, "vad", clip_norm=1e6)
    contexts, replies = tf.constant(CONTEXTS[[0, 0, 0, 0]]), tf.constant(REPLIES[[0, 0, 0, 0]])
    first_replica = model.sum_loss_terms(contexts[::2], replies[::2], tf.constant([0, 0]), tf.constant(0))
    noise_losses = [float(first_replica["loss"] / first_replica["example_count"]), run_step(contexts, replies)]

    embeddings = model.embedding.embeddings.numpy()
    embeddings[10] = np.nan  # Only the rows of the second replica have this token.
    model.embedding.embeddings.assign(embeddings)
    initial_weights = get_replica_weights(context, model)
    run_step(CONTEXTS, REPLIES)
    is_skipped = bool(np.array_equal(initial_weights, get_replica_weights(context, model), equal_nan=True))
    return {"noise_losses": noise_losses, "is_skipped": is_skipped}


def check_broadcast(context):
    """Broadcasts integers that float32 cannot represent, and records the dtypes that are all-reduced."""
    variables = [keras.Variable([2**31 - 1 if context.is_chief else 0], dtype=dtype) for dtype in ("int32", "int64")]
    with mock.patch.object(context.strategy, "reduce", wraps=context.strategy.reduce) as reduce:
        context.broadcast_variables(variables)
        text = context.broadcast("你好" if context.is_chief else None)
    dtypes = {context.strategy.experimental_local_results(call.args[1])[0].dtype.name for call in reduce.call_args_list}
    return {"broadcast": [text, *(int(variable.numpy()[0]) for variable in variables)], "reduced_dtypes": list(dtypes)}


def main(device_count, *model_names):
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_visible_devices([], "GPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * int(device_count))
    context = DistributedContext()
    with mock.patch("latent_chat.layers.noise.uniform", lambda seed, shape: tf.fill(shape, 0.5)):
        results = {name: run_clipped_steps(context, name) for name in model_names}
    if context.replica_count > 1:
        results |= check_noise_and_skipping(context) | check_broadcast(context)
    print(json.dumps(results | {"replica_count": context.replica_count}))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Data-parallel training on several devices and machines, with `tf.distribute`."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from latent_chat.errors import InputError
from latent_chat.training.devices import get_device_name

# What a collective op raises when a peer has exited or is unreachable.
_PEER_ERRORS = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


class DistributedContext:
    """The workers in `TF_CONFIG` if it is set, otherwise this machine's GPUs, otherwise its CPU.

    Only the chief accesses the run directory. Every worker must make the same sequence of `broadcast`,
    `broadcast_variables` and `sum_over_workers` calls.
    """

    def __init__(self) -> None:
        self.strategy = _create_strategy()
        self.replica_count = self.strategy.num_replicas_in_sync
        self.is_multi_worker = isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self.is_chief = not self.is_multi_worker or self.strategy.extended.should_checkpoint

    def describe_devices(self) -> str:
        if self.replica_count == 1:
            return f"the {get_device_name()}"
        return f"{self.replica_count} replicas ({get_device_name()}{', several workers' * self.is_multi_worker})"

    def shard_batch(self, batch: tuple[tf.Tensor, ...]) -> tuple[tf.Tensor, ...]:
        """Returns the calling replica's rows of the global `batch`."""
        if self.replica_count == 1:
            return batch
        replica_id = tf.distribute.get_replica_context().replica_id_in_sync_group
        return tuple(tensor[replica_id :: self.replica_count] for tensor in batch)

    def broadcast(self, value: Any) -> Any:
        """Returns the chief's `value`, which must be serializable as JSON."""
        if not self.is_multi_worker:
            return value
        encoded = np.frombuffer(json.dumps(value).encode(), np.uint8)
        length = int(self._broadcast_array(np.array(len(encoded))))
        return json.loads(self._broadcast_array(np.resize(encoded, length)).tobytes())

    def broadcast_variables(self, variables: Iterable[keras.Variable]) -> None:
        if self.is_multi_worker:
            for variable in variables:
                variable.assign(self._broadcast_array(variable.numpy()))

    def sum_over_workers(self, values: np.ndarray) -> np.ndarray:
        """Returns the elementwise sum of all workers' `values`, in their dtype."""
        if not self.is_multi_worker:
            return values
        # A GPU cannot all-reduce int32, whose tensors stay in host memory. float64 holds these integers exactly.
        summand = values.astype(np.float32 if values.dtype == np.float32 else np.float64)
        local_replica_count = len(self.strategy.extended.worker_devices)

        def get_summand(replica: tf.distribute.experimental.ValueContext) -> tf.Tensor:
            is_first_local_replica = replica.replica_id_in_sync_group % local_replica_count == 0
            return tf.constant(summand if is_first_local_replica else np.zeros_like(summand))

        per_replica = self.strategy.experimental_distribute_values_from_function(get_summand)
        return np.asarray(self.strategy.reduce("SUM", per_replica, axis=None)).astype(values.dtype)

    def _broadcast_array(self, values: np.ndarray) -> np.ndarray:
        return self.sum_over_workers(np.asarray(values) if self.is_chief else np.zeros_like(values))

    @contextlib.contextmanager
    def translate_peer_errors(self) -> Iterator[None]:
        """Reports the loss of another worker as one `ConnectionError`. Every other error propagates unchanged."""
        try:
            yield
        except _PEER_ERRORS as error:
            if not self.is_multi_worker:
                raise
            cause = " ".join(error.message.split())[:300]
            raise ConnectionError(
                f"lost another worker ({type(error).__name__}: {cause}); repeat the commands to resume"
            ) from error


def _create_strategy() -> tf.distribute.Strategy:
    if os.environ.get("TF_CONFIG"):
        try:
            resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
            if resolver.cluster_spec().jobs:
                resolver.cluster_spec().task_address(resolver.task_type, resolver.task_id)
                return tf.distribute.MultiWorkerMirroredStrategy(resolver)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"TF_CONFIG must describe a cluster and this worker's task in it: {error}") from None
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
    if len(devices) == 1:
        return tf.distribute.get_strategy()
    return tf.distribute.MirroredStrategy([device.name for device in devices])

"""The requests that TensorFlow Serving runs before it routes traffic to a version, since a first call is slow."""

from pathlib import Path

import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from latent_chat.config import MAX_TURNS

WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")

_MESSAGES = ["Hello, how are you?", "你好，最近怎么样？"]
_CONVERSATIONS = [["Hello!", "Hi, how can I help?", "Where is my order?"], ["你好，最近怎么样？"]]
_INPUTS_BY_SIGNATURE: dict[str, dict[str, list]] = {
    "serving_default": {"query": _MESSAGES},
    "generate": {"query": _MESSAGES, "keyword": ["", "you"], "seed": [0, 1], "temperature": [0.0, 1.0]},
    "suggest_replies": {"turns": [[""] * (MAX_TURNS - len(turns)) + turns for turns in _CONVERSATIONS]},
}


def write_warmup(version: Path) -> None:
    """Writes one request for each signature into the directory `version`."""
    (version / WARMUP_FILE).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(version / WARMUP_FILE)) as writer:
        for signature, inputs in _INPUTS_BY_SIGNATURE.items():
            log = prediction_log_pb2.PredictionLog()
            log.predict_log.request.model_spec.signature_name = signature
            for name, values in inputs.items():
                log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(values))
            writer.write(log.SerializeToString())

"""The deployment files agree with the documentation."""

import re
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2

ROOT = Path(__file__).parents[2]


def create_batching_parameters():
    """Declares the first fields of the server's BatchingParameters, which tensorflow-serving-api does not ship."""
    names = ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"]
    wrapper = wrappers_pb2.Int64Value.DESCRIPTOR
    fields = [{"name": name, "number": i, "type_name": f".{wrapper.full_name}"} for i, name in enumerate(names, 1)]
    file = descriptor_pb2.FileDescriptorProto(
        name="batching.proto", dependency=[wrapper.file.name], message_type=[{"name": "Batching", "field": fields}]
    )
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(wrapper.file.serialized_pb)
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Batching"))()


def test_batching_config_parses_and_matches_the_documentation():
    batching = text_format.Parse((ROOT / "serving/batching.config").read_text(), create_batching_parameters())
    batch_size, timeout_ms = batching.max_batch_size.value, batching.batch_timeout_micros.value / 1000
    page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    assert f"up to {batch_size} rows that arrive within {timeout_ms:g} ms" in " ".join(page.split())
    assert min(batching.max_enqueued_batches.value, batching.num_batch_threads.value) > 0


def test_all_files_name_the_same_server_version():
    files = ["Dockerfile", "serving/allowed_ops.txt", "docs/serving.md"]
    texts = [(ROOT / file).read_text(encoding="utf-8") for file in files]
    first, *others = (set(re.findall(r"tensorflow/serving:(\d+\.\d+)", text)) for text in texts)
    assert len(first) == 1
    assert others == [first, first]

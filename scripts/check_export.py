"""Check SavedModel versions the way TensorFlow Serving runs them, and print one JSON row per version and check.

Each version runs through the session API, as it does in the server, in a process that cannot import keras, tfp, jieba
or latent_chat. The exit status is 1 if any check fails.
"""

# ruff: noqa: E402
import argparse
import json
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

for module_name in "keras", "tf_keras", "keras_nlp", "tensorflow_probability", "jieba", "latent_chat":
    sys.modules[module_name] = None  # type: ignore[assignment]

import numpy as np
import psutil
import tensorflow as tf
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis import prediction_log_pb2

ROOT = Path(__file__).parents[1]
TEXT_OP_LIBRARIES = "_normalize_ops.so", "_whitespace_tokenizer_v2.so"
MESSAGES = ["Hi", "你好", "Do you like tea?", "你喜欢喝茶吗？", "Where shall we go today? 我们今天去哪里？ " * 4]
OUTPUTS_BY_SIGNATURE = {
    "serving_default": ("replies", "keywords", "scores"),
    "generate": ("replies", "keywords", "scores"),
    "suggest_replies": ("replies", "sources", "scores", "confidence"),
}
TURN_COUNT = 8
CALLER_COUNT = 16
MAX_CALL_SECONDS = 5.0
MAX_GROWTH_MEGABYTES = 16.0

type Outputs = dict[str, np.ndarray]


class CheckError(Exception):
    """An export failed a check."""


def require_true(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


class GenerateRow(NamedTuple):
    """One row of the inputs of the signature `generate`."""

    query: str | bytes
    keyword: str | bytes = ""
    seed: int = 0
    temperature: float = 1.0


class ServedVersion:
    """A version, with a session of its own that is created on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.reply_count = json.loads((path / "assets.extra/model_card.json").read_bytes())["n"]
        self.meta_graph = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs[0]

    @cached_property
    def session(self) -> tf.compat.v1.Session:
        session = tf.compat.v1.Session(graph=tf.Graph())
        with session.graph.as_default():
            tf.compat.v1.saved_model.load(session, ["serve"], str(self.path))
        return session

    def run_signature(self, signature: str, inputs: Mapping[str, Any]) -> Outputs:
        """Like the server, requires exactly the signature's inputs. Also checks the outputs' shapes and ranges."""
        definition = self.meta_graph.signature_def.get(signature)
        require_true(definition and set(inputs) == set(definition.inputs), f"no signature {signature}{sorted(inputs)}")
        feeds = {definition.inputs[name].name: values for name, values in inputs.items()}
        outputs = self.session.run({name: tensor.name for name, tensor in definition.outputs.items()}, feeds)
        row_count = len(next(iter(inputs.values())))
        shapes = {name: values.shape for name, values in outputs.items()}
        expected_shapes = {
            name: (row_count,) if name == "confidence" else (row_count, self.reply_count)
            for name in OUTPUTS_BY_SIGNATURE[signature]
        }
        require_true(shapes == expected_shapes, f"{signature} has the outputs {shapes}, not {expected_shapes}")
        require_true(np.all((outputs["scores"] >= 0) & (outputs["scores"] <= 1)), "a score is not from 0 to 1")
        require_true(all(outputs["replies"][:, 0]), "a row has no reply")
        return outputs

    def run_generate(self, rows: Sequence[GenerateRow]) -> list[Outputs]:
        inputs = {name: np.array([getattr(row, name) for row in rows], object) for name in GenerateRow._fields}
        return split_rows(self.run_signature("generate", inputs))

    def run_suggest_replies(self, conversations: Sequence[Sequence[str]]) -> list[Outputs]:
        turns = np.array([[""] * (TURN_COUNT - len(turns)) + list(turns) for turns in conversations], object)
        return split_rows(self.run_signature("suggest_replies", {"turns": turns.reshape(-1, TURN_COUNT)}))


def split_rows(outputs: Outputs) -> list[Outputs]:
    return [dict(zip(outputs, row, strict=True)) for row in zip(*outputs.values(), strict=True)]


def match_outputs(first: Outputs, second: Outputs) -> bool:
    """Strings must be equal. Numbers may differ in their last digits, because batch size changes summation order."""
    return all(
        np.allclose(values, second[name], rtol=1e-3, atol=0)
        if values.dtype == np.float32
        else np.array_equal(values, second[name])
        for name, values in first.items()
    )


def get_op_name(node: tf.compat.v1.NodeDef) -> str:
    """The name in serving/allowed_ops.txt. It includes a normalization form, since all but NFC need ICU's data."""
    if node.op == "NormalizeUTF8":
        return f"{node.op}:{node.attr['normalization_form'].s.decode() or 'NFKC'}"  # A default value is not stored.
    return node.op


def check_ops(version: ServedVersion) -> str:
    """The graph has only ops that the server links, and needs no XLA, GPU or external file."""
    graph = version.meta_graph.graph_def
    functions = graph.library.function
    nodes = [*graph.node, *(node for function in functions for node in function.node_def)]
    used_ops = set(map(get_op_name, nodes)) - {function.signature.name for function in functions}
    allowed_ops = set(re.sub("#.*", "", (ROOT / "serving/allowed_ops.txt").read_text()).split())
    require_true(used_ops <= allowed_ops, f"not in serving/allowed_ops.txt: {' '.join(sorted(used_ops - allowed_ops))}")
    xla_flags = [part.attr["_XlaMustCompile"].b for part in (*nodes, *functions) if "_XlaMustCompile" in part.attr]
    require_true(not any(xla_flags), "the graph needs XLA")
    require_true(not any("GPU" in node.device for node in nodes), "the graph needs a GPU")
    require_true(not version.meta_graph.asset_file_def, "the graph reads asset files")
    return f"{len(used_ops)} distinct ops"


def check_warmup(version: ServedVersion) -> str:
    """The warm-up requests run, and cover every signature."""
    signatures = []
    for record in tf.compat.v1.io.tf_record_iterator(str(version.path / "assets.extra/tf_serving_warmup_requests")):
        request = prediction_log_pb2.PredictionLog.FromString(record).predict_log.request
        signatures.append(request.model_spec.signature_name)
        version.run_signature(signatures[-1], {name: tf.make_ndarray(value) for name, value in request.inputs.items()})
    require_true(set(signatures) == set(OUTPUTS_BY_SIGNATURE), f"the warm-up requests cover only {signatures}")
    return f"{len(signatures)} requests"


def check_rest_bodies(version: ServedVersion) -> str:
    """Each request body in docs/serving.md runs through the signature that it names."""
    page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
    bodies = [json.loads(body) for body in re.findall(r":predict -d '(.*?)'", page, re.DOTALL)]
    require_true(bodies, "docs/serving.md has no request bodies")
    for body in bodies:
        columns = body.get("inputs")
        if columns is None:
            rows = [row if isinstance(row, dict) else {"query": row} for row in body["instances"]]
            columns = {name: [row[name] for row in rows] for name in rows[0]}
        version.run_signature(body.get("signature_name", "serving_default"), columns)
    return f"{len(bodies)} bodies"


def check_concurrency(version: ServedVersion) -> str:
    """Each row gets the same result alone, from concurrent threads, and in one batch."""
    keywords = ["", *version.run_generate([GenerateRow(MESSAGES[2])])[0]["keywords"][:2]]
    rows = [
        GenerateRow(MESSAGES[index % len(MESSAGES)], keywords[index % len(keywords)], index, index % 4 / 2)
        for index in range(CALLER_COUNT)
    ]
    conversations = [(MESSAGES * 3)[index // 2 :][: 1 + index % TURN_COUNT] for index in range(CALLER_COUNT)]
    require_independent_rows(version.run_generate, rows)
    require_independent_rows(version.run_suggest_replies, conversations)
    return f"{CALLER_COUNT} callers"


def require_independent_rows[T](run_batch: Callable[[Sequence[T]], list[Outputs]], rows: Sequence[T]) -> None:
    expected = [run_batch([row])[0] for row in rows]
    require_true(not all(match_outputs(expected[0], other) for other in expected), "all rows get the same result")
    with ThreadPoolExecutor(len(rows)) as executor:
        concurrent = list(executor.map(lambda row: run_batch([row])[0], rows))
    require_true(all(map(match_outputs, expected, concurrent)), "a row's result depends on other threads")
    require_true(all(map(match_outputs, expected, run_batch(rows))), "a row's result depends on its batch")


def check_odd_inputs(version: ServedVersion) -> str:
    """Each unusual row quickly gets the result of its documented equivalent, and does not affect another row."""
    message, sentence = MESSAGES[2], MESSAGES[-1]
    cases = {
        "invalid UTF-8": (GenerateRow(b"\xff\xfe" + message.encode() + b"\xe4\xbd"), GenerateRow(message)),
        "a 1 MB message": (GenerateRow(sentence * (2**20 // len(sentence.encode()) + 1)), GenerateRow(sentence * 16)),
        "a blank message": (GenerateRow(" \n\0"), GenerateRow("")),
        "an unknown keyword": (GenerateRow(message, b"zzyzx\xff qq"), GenerateRow(message)),
        "a negative temperature": (GenerateRow(message, temperature=-1.0), GenerateRow(message, temperature=0.0)),
        "a NaN temperature": (GenerateRow(message, temperature=np.nan), GenerateRow(message, temperature=0.0)),
        "an infinite temperature": (GenerateRow(message, temperature=np.inf), GenerateRow(message, temperature=100.0)),
    }
    version.run_generate([])
    version.run_suggest_replies([])
    version.run_signature("serving_default", {"query": np.array([], object)})
    other_row, max_seconds = GenerateRow(MESSAGES[3], seed=-1), 0.0
    [expected_other] = version.run_generate([other_row])
    for name, (odd_row, equivalent_row) in cases.items():
        start_time = time.perf_counter()
        actual, actual_other = version.run_generate([odd_row, other_row])
        max_seconds = max(max_seconds, time.perf_counter() - start_time)
        require_true(max_seconds < MAX_CALL_SECONDS, f"{name} takes {max_seconds:.1f} s")
        [expected] = version.run_generate([equivalent_row])
        require_true(match_outputs(actual, expected), f"{name} does not get the documented result")
        require_true(match_outputs(actual_other, expected_other), f"{name} changes another row")
    return f"the slowest took {max_seconds:.2f} s"


def check_memory(version: ServedVersion, call_count: int) -> str:
    """The process does not grow over distinct calls, once a tenth as many have filled the allocator's pools."""
    warmup_count, megabytes = call_count // 10, []
    for indices in range(warmup_count), range(warmup_count, warmup_count + call_count):
        for index in indices:
            version.run_generate([GenerateRow(f"{MESSAGES[index % len(MESSAGES)]} w{index:x}", seed=index)])
        megabytes.append(psutil.Process().memory_info().rss / 2**20)
    report = f"{megabytes[1] - megabytes[0]:+.1f} MB over {call_count:,} calls"
    require_true(megabytes[1] - megabytes[0] < MAX_GROWTH_MEGABYTES, report)
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="+", type=Path, metavar="VERSION", help="such as saved_models/dcvae/1")
    parser.add_argument("--calls", type=int, default=20_000, help="calls in the memory check (default: 20,000)")
    parser.add_argument("--ops-only", action="store_true", help="only inspect the graph, without running it")
    arguments = parser.parse_args()
    for library in TEXT_OP_LIBRARIES:  # Importing tensorflow_text would import keras.
        tf.load_op_library(str(Path(tf.__file__).parents[1] / "tensorflow_text/python/ops" / library))

    checks: dict[str, Callable[[ServedVersion], str]] = {"ops": check_ops}
    if not arguments.ops_only:
        checks |= {
            "warmup": check_warmup,
            "rest_bodies": check_rest_bodies,
            "concurrency": check_concurrency,
            "odd_inputs": check_odd_inputs,
            "memory": partial(check_memory, call_count=arguments.calls),
        }
    all_passed = True
    for version in map(ServedVersion, arguments.versions):
        for name, check in checks.items():
            try:
                passed, detail = True, check(version)
            except (CheckError, tf.errors.OpError) as error:
                passed, detail = False, str(error)
            row = {"version": str(version.path), "check": name, "passed": passed, "detail": detail}
            print(json.dumps(row), flush=True)
            all_passed &= passed
    sys.exit(0 if all_passed else 1)


if __name__ == "__main__":
    main()

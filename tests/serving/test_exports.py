"""Writing, loading and serving an export that has every optional part: Chinese, context, shortlist, word pairs."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

import latent_chat
from latent_chat.serving import saved_model
from latent_chat.serving.loader import SavedSuggest
from latent_chat.serving.warmup import WARMUP_FILE
from latent_chat.storage.model_card import ModelCard
from latent_chat.suggestion.suggester import OPTION_SPECS
from tests.random_models import create_suggester, create_vocabulary

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
REPLY_COUNT = 3
CHECKS = ["ops", "warmup", "rest_bodies", "concurrency", "odd_inputs", "memory"]
TEXT = "你好，最近怎么样？你喜欢喝茶吗？我们今天去哪里？我想去海边散步。Do you like tea? Where shall we go today?"
MESSAGES = ["Where shall we go?", "", "🙂", "你喜欢喝茶吗？", "ＤＯ you like 海边", "tea " * 2000]


@pytest.fixture(scope="module")
def suggester():
    return create_suggester(create_vocabulary(TEXT, "zh"), model="dcvae", context_turns=6, shortlist=20)


@pytest.fixture(scope="module")
def live_replier(suggester):
    return latent_chat.Replier(suggester.suggest, suggester.traits)


@pytest.fixture(scope="module")
def card(suggester):
    return ModelCard(**dict(suggester.traits), n=REPLY_COUNT, data={}, validation={}, settings={}, digest="")


@pytest.fixture(scope="module")
def version(suggester, card, tmp_path_factory):
    """An export that was written under a path with glob characters, and then moved."""
    written = saved_model.write_version(suggester, card, tmp_path_factory.mktemp("written") / "m[1]*")
    return shutil.move(written, tmp_path_factory.mktemp("moved") / "模型 1")


@pytest.fixture(scope="module")
def loaded_model(version):
    return tf.saved_model.load(str(version))


def call_signature(loaded_model, name, **inputs):
    """Returns the outputs as one dict for each row."""
    outputs = loaded_model.signatures[name](**{key: tf.constant(values) for key, values in inputs.items()})
    columns = {key: values.numpy().tolist() for key, values in outputs.items()}
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def format_row(replies, output_names=("replies", "keywords", "scores")):
    """Returns the row that a signature should give for `replies`."""
    padded = [*replies, *[latent_chat.Reply("", "", 0.0, "")] * (REPLY_COUNT - len(replies))]
    row = {
        "replies": [reply.text.encode() for reply in padded],
        "keywords": [reply.keyword.encode() for reply in padded],
        "sources": [reply.source.encode() for reply in padded],
        "scores": pytest.approx([reply.score for reply in padded], rel=1e-3),
        "confidence": pytest.approx(replies.confidence, rel=1e-3),
    }
    return {name: row[name] for name in output_names}


def test_serving_default_equals_reply_with_defaults(loaded_model, live_replier):
    expected = [format_row(live_replier.reply(message, REPLY_COUNT)) for message in MESSAGES]
    assert call_signature(loaded_model, "serving_default", query=MESSAGES) == expected


def test_generate_applies_options_per_row_and_ignores_an_unknown_keyword(loaded_model, live_replier):
    inputs = {
        "query": MESSAGES[:4],
        "keyword": ["海边", "", "zebra", "tea"],
        "seed": [1, 2, 3, 4],
        "temperature": [1.0, 5.0, 0.0, 0.5],
    }
    expected = [
        format_row(live_replier.reply(query, REPLY_COUNT, keyword.replace("zebra", ""), temperature, seed))
        for query, keyword, seed, temperature in zip(*inputs.values(), strict=True)
    ]
    assert call_signature(loaded_model, "generate", **inputs) == expected
    assert "海边".encode() in expected[0]["replies"][0]


def test_suggest_replies_equals_reply_on_messages(loaded_model, live_replier):
    texts = ["你好", "Do you like tea?", "我想去海边", "Where?", "today", "最近怎么样", "go", "tea"]
    turns, expected = [], []
    for turn_count in 1, 2, 3, 8:
        turns.append([""] * (8 - turn_count) + texts[-turn_count:])
        messages = [{"role": ("assistant", "user")[index % 2], "content": text} for index, text in enumerate(texts)]
        replies = live_replier.reply(messages[-turn_count:], REPLY_COUNT)
        expected.append(format_row(replies, ("replies", "sources", "scores", "confidence")))
    rows = call_signature(loaded_model, "suggest_replies", turns=turns)
    assert rows == expected
    assert len({row["confidence"] for row in rows}) == len(rows)


def test_documented_grpc_client_prints_the_live_replies(loaded_model, live_replier, capsys):
    class FakePredictionService(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            inputs = {name: tf.constant(tf.make_ndarray(tensor)) for name, tensor in request.inputs.items()}
            outputs = loaded_model.signatures[request.model_spec.signature_name](**inputs)
            return predict_pb2.PredictResponse(outputs={name: tf.make_tensor_proto(outputs[name]) for name in outputs})

    server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(FakePredictionService(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        page = (ROOT / "docs/serving.md").read_text(encoding="utf-8")
        [client_code] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
        exec(re.sub(r"localhost:\d+", f"127.0.0.1:{port}", client_code), {})
    finally:
        server.stop(None)
    expected = [reply.text for reply in live_replier.reply("Do you like tea?", REPLY_COUNT)]
    assert capsys.readouterr().out.splitlines() == expected


def test_export_loads_from_a_path_with_glob_characters(version, live_replier, tmp_path):
    copy = shutil.copytree(version, tmp_path / "m[1]?" / "1")
    texts = [
        [reply.text for reply in replier.reply("你好")] for replier in (latent_chat.load(copy.parent), live_replier)
    ]
    assert texts[0] == texts[1]


def test_error_for_a_corrupt_export_gives_the_repair_command(version, tmp_path):
    copy = shutil.copytree(version, tmp_path / "1")
    (copy / "saved_model.pb").write_bytes((version / "saved_model.pb").read_bytes()[:1000])
    with pytest.raises(latent_chat.InputError, match=r"is corrupt.*latent-chat export RUN"):
        SavedSuggest(copy)


@pytest.mark.parametrize("version_number", [None, 1])
def test_version_appears_only_when_complete(card, monkeypatch, tmp_path, version_number):
    monkeypatch.setattr(saved_model, "_save_model", lambda suggester, reply_count, path: path.mkdir(parents=True))
    marker = saved_model.write_version(None, card, tmp_path) / "marker"
    marker.touch()

    def fail_with_full_disk(path):
        assert [entry.name for entry in tmp_path.glob("[0-9]*")] == ["1"]
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(saved_model, "write_warmup", fail_with_full_disk)
        saved_model.write_version(None, card, tmp_path, version_number)
    assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == ["1"]
    assert marker.exists()

    new_version = saved_model.write_version(None, card, tmp_path, version_number)
    assert (new_version.name, marker.exists()) == (("2", True) if version_number is None else ("1", False))
    assert (new_version / WARMUP_FILE).is_file()


@pytest.fixture(scope="module")
def faulty_version(version, tmp_path_factory):
    """An export with a disallowed op, rows that depend on their batch, a memory leak and only one signature."""
    root = tf.Module()
    root.leak = tf.Variable(tf.zeros([0]), shape=[None])

    @tf.function(input_signature=[saved_model.QUERY_SPEC, *OPTION_SPECS], autograph=False)
    def generate(query, keyword, seed, temperature):
        root.leak.assign(tf.pad(root.leak, [[0, 200_000]], constant_values=1.0))
        replies = tf.tile(tf.strings.as_string(seed + tf.size(query))[:, None], [1, REPLY_COUNT])
        return {"replies": replies, "keywords": replies, "scores": tf.zeros_like(replies, tf.float32)}

    path = tmp_path_factory.mktemp("faulty")
    tf.saved_model.save(root, str(path), {"generate": generate})
    shutil.copytree(version / WARMUP_FILE.parent, path / WARMUP_FILE.parent)
    return path


def test_check_script_passes_the_export_and_fails_a_faulty_one(version, faulty_version, run_python):
    """The script runs in a process that cannot import latent_chat, Keras or jieba."""
    result = run_python(ROOT / "scripts/check_export.py", version, faulty_version, "--calls", 40)
    rows = [json.loads(line) for line in result.stdout.splitlines()]
    expected = [(check, passed) for passed in (True, False) for check in CHECKS]
    assert [(row["check"], row["passed"]) for row in rows] == expected, result
    assert result.status == 1

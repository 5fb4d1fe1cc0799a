"""Static checks of every model's export. tests/suggestion/test_replier.py runs these exports."""

import json
import re
import sys
from pathlib import Path

import pytest
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from latent_chat.config import MODEL_NAMES

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("names", [MODEL_NAMES[:3], pytest.param(MODEL_NAMES[3:], marks=pytest.mark.extended)], ids=str)
def test_exports_use_only_allowed_ops(get_trained_model, run_python, names):
    versions = [get_trained_model(name).export for name in names]
    result = run_python(ROOT / "scripts/check_export.py", "--ops-only", *versions)
    assert [json.loads(line)["passed"] for line in result.stdout.splitlines()] == [True] * len(versions), result


def test_export_contains_no_local_path(get_trained_model, model_name):
    content = b"".join(file.read_bytes() for file in get_trained_model(model_name).export.rglob("*") if file.is_file())
    for directory in get_trained_model(model_name).run, ROOT / "latent_chat", Path(sys.prefix, "lib"):
        assert bytes(directory) not in content


@pytest.mark.parametrize("name", ["dcvae", "vad", "cvae"])
def test_export_omits_weights_that_only_training_reads(get_trained_model, name):
    saved_model = SavedModel.FromString((get_trained_model(name).export / "saved_model.pb").read_bytes())
    weight_names = " ".join(node.variable.name for node in saved_model.meta_graphs[0].object_graph_def.nodes)
    assert "decoder/readout" in weight_names
    assert not re.findall("posterior|backward|bow|adam", weight_names)

"""The GPU configuration, with a substituted device list and a substituted nvidia-smi."""

from unittest import mock

import pytest
import tensorflow as tf

from latent_chat.training.devices import choose_precision, configure_gpus


def set_gpus(monkeypatch, capabilities):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: capabilities)
    monkeypatch.setattr(tf.config.experimental, "get_device_details", lambda gpu: {"compute_capability": gpu})


@pytest.mark.parametrize(
    ("capabilities", "expected"),
    [([], "float32"), ([(6, 1)], "float32"), ([(9, 0), (7, 5)], "float16"), ([(8, 0)], "bfloat16")],
)
def test_auto_precision_suits_the_oldest_gpu(monkeypatch, capabilities, expected):
    set_gpus(monkeypatch, capabilities)
    assert choose_precision("auto") == expected


@pytest.mark.parametrize("capabilities", [[], [(8, 0)]])
def test_op_determinism_is_enabled_only_with_a_gpu(monkeypatch, capabilities):
    set_gpus(monkeypatch, capabilities)
    with mock.patch.object(tf.config.experimental, "enable_op_determinism") as enable_op_determinism:
        configure_gpus()
    assert enable_op_determinism.called == bool(capabilities)


@pytest.mark.parametrize(
    ("listing", "visible_devices", "expects_warning"),
    [("GPU 0: Tesla T4", "0", True), ("GPU 0: Tesla T4", "", False), ("No devices found.", "0", False)],
)
def test_gpu_that_tensorflow_could_not_load_is_reported(
    monkeypatch, tmp_path, caplog, listing, visible_devices, expects_warning
):
    program = tmp_path / "nvidia-smi"
    program.write_text(f"#!/bin/sh\necho '{listing}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    set_gpus(monkeypatch, [])
    configure_gpus()
    assert ("could not load" in caplog.text) == expects_warning

"""Configures training for this machine's GPUs. No GPU has run this module: its tests substitute the device list."""

import logging
import os
import subprocess

import tensorflow as tf

logger = logging.getLogger(__name__)

NVIDIA_SMI_TIMEOUT_SECONDS = 10


def choose_precision(setting: str) -> str:
    """Resolves `auto` to the 16-bit type that all GPUs support natively. On a CPU, XLA is fastest in float32."""
    if setting != "auto":
        return setting
    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    capability = min((gpu.get("compute_capability", (0, 0)) for gpu in details), default=(0, 0))
    return "bfloat16" if capability >= (8, 0) else "float16" if capability >= (7, 0) else "float32"


def get_device_name() -> str:
    gpus = tf.config.list_physical_devices("GPU")
    return tf.config.experimental.get_device_details(gpus[0]).get("device_name", "GPU") if gpus else "CPU"


def configure_gpus() -> None:
    """Makes GPU ops deterministic for the rest of the process, or warns of a GPU that TensorFlow could not load."""
    if tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
    elif os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1") and _driver_lists_gpu():
        logger.warning(
            "This machine has an NVIDIA GPU that TensorFlow could not load, so training uses the CPU. Install"
            " latent-chat's `gpu` extra for the CUDA libraries; TF_CPP_MIN_LOG_LEVEL=0 shows TensorFlow's error."
        )


def _driver_lists_gpu() -> bool:
    try:
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=NVIDIA_SMI_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return listing.stdout.startswith(b"GPU ")

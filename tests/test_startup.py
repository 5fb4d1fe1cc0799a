"""Loading a model leaves the host program's configuration as it was."""

import shutil
from pathlib import Path

RELEASED = Path(__file__).parent / "released" / "format_2"
HOST_PROGRAM = """
import logging, os, sys
import latent_chat

os.environ["KERAS_BACKEND"] = "jax"
logging.getLogger("tensorflow").setLevel("INFO")
print(latent_chat.load(sys.argv[1]).reply("Who is there?")[0].text)
print(os.environ["KERAS_BACKEND"], os.environ.get("TF_CPP_MIN_LOG_LEVEL"), "keras" in sys.modules)
print(logging.getLogger("tensorflow").level == logging.INFO, logging.getLogger("absl").level == logging.NOTSET)
try:
    latent_chat.load(sys.argv[2])
except latent_chat.InputError as error:
    print(error)
"""


def test_load_keeps_keras_backend_and_log_levels(run_python, tmp_path):
    shutil.unpack_archive(RELEASED / "export.tar.xz", tmp_path, filter="data")
    lines = run_python("-c", HOST_PROGRAM, tmp_path, RELEASED / "dcvae").stdout.splitlines()
    assert lines[:3] == ["Only the cat.", "jax None False", "True True"]
    assert "the Keras backend is jax" in lines[3]

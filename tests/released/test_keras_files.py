"""The `.keras` files that format 2 wrote give the loss terms that they gave then."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

from latent_chat.config import Settings
from latent_chat.models import get_model_class

DIRECTORY = Path(__file__).with_name("format_2") / "keras"
RECORDED = json.loads((DIRECTORY / "loss_terms.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("file_stem", RECORDED["outputs"])
def test_keras_file_gives_recorded_loss_terms(file_stem):
    model = keras.saving.load_model(DIRECTORY / f"{file_stem}.keras")
    terms = model({key: tf.constant(value) for key, value in RECORDED["inputs"].items()})
    kind, _, posterior = file_stem.partition("_")
    assert type(model) is get_model_class(Settings(model=kind, posterior=posterior or "reply"))
    assert terms.keys() == RECORDED["outputs"][file_stem].keys()
    for key, expected in RECORDED["outputs"][file_stem].items():
        np.testing.assert_allclose(terms[key], expected, rtol=1e-5, atol=1e-6, err_msg=key)

import keras
import numpy as np
import pytest


@pytest.fixture
def draw_normal():
    """Returns standard normal float32 arrays of any shape, and seeds the layers' initial weights."""
    keras.utils.set_random_seed(0)
    generator = np.random.default_rng(0)
    return lambda *shape: generator.standard_normal(shape, np.float32)

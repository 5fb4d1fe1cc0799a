import contextlib
import errno
import os

import keras
import numpy as np
import pytest

from latent_chat import InputError
from latent_chat.storage import checkpoints

VALUES = np.arange(6, dtype=np.float32)


@pytest.fixture
def archive(tmp_path):
    checkpoints.save_arrays(tmp_path / "best.npz", {"layer/kernel": keras.Variable(VALUES)}, {"step": 3})
    return tmp_path / "best.npz"


@pytest.mark.slow
def test_truncation_at_any_offset_is_detected(archive):
    content = archive.read_bytes()
    for length in range(len(content)):
        archive.write_bytes(content[:length])
        with pytest.raises(InputError, match="is corrupt"):
            checkpoints.load_arrays(archive)


@pytest.mark.slow
def test_changed_byte_is_detected_or_harmless(archive):
    content, variable = archive.read_bytes(), keras.Variable(np.zeros_like(VALUES))
    for offset in range(len(content)):
        archive.write_bytes(content[:offset] + bytes([content[offset] ^ 0x81]) + content[offset + 1 :])
        with contextlib.suppress(InputError):
            assert checkpoints.restore_variables(archive, {"layer/kernel": variable}) == {"step": 3}
            np.testing.assert_array_equal(variable.numpy(), VALUES)


def test_pickled_array_is_rejected(archive):
    np.savez(archive, note="{}", kernel=np.array([{}], object))
    with pytest.raises(InputError, match="is corrupt"):
        checkpoints.load_arrays(archive)


def test_archive_with_missing_array_assigns_nothing(archive):
    kernel, bias = keras.Variable(np.zeros_like(VALUES)), keras.Variable(np.zeros(2))
    with pytest.raises(InputError, match="layer/bias"):
        checkpoints.restore_variables(archive, {"layer/kernel": kernel, "layer/bias": bias})
    assert not kernel.numpy().any()


def test_full_disk_leaves_previous_file_intact(archive, monkeypatch):
    def raise_disk_full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space left.*best\.npz"):
        checkpoints.save_arrays(archive, {}, {"step": 4})
    assert checkpoints.load_arrays(archive)[1] == {"step": 3}
    assert list(archive.parent.iterdir()) == [archive]

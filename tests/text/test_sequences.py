import numpy as np
import pytest

from latent_chat.text.sequences import Sequences
from tests.corpora import get_rows


@pytest.fixture
def rows():
    generator = np.random.default_rng(0)
    return [generator.integers(1, 99, size=generator.integers(7)).tolist() for _ in range(50)]


@pytest.fixture
def sequences(rows):
    return Sequences(np.array([value for row in rows for value in row]), np.array(list(map(len, rows))))


@pytest.mark.parametrize("row_count", [0, 1, 200])
def test_select_matches_list_indexing(rows, sequences, row_count):
    indices = np.random.default_rng(1).integers(len(rows), size=row_count)
    assert get_rows(sequences.select(indices)) == [rows[index] for index in indices]


def test_truncate_keeps_head_and_tail(rows, sequences):
    assert get_rows(sequences.truncate(1, 2)) == [row if len(row) <= 3 else row[:1] + row[-2:] for row in rows]
    assert get_rows(sequences.truncate(2)) == [row[:2] for row in rows]


def test_append_extends_every_row(rows, sequences):
    assert get_rows(sequences.append(np.arange(len(rows)))) == [[*row, index] for index, row in enumerate(rows)]


def test_shift_does_not_cross_rows(rows, sequences):
    assert sequences.shift(sequences.ids, 2).tolist() == [value for row in rows for value in [0, 0, *row][: len(row)]]
    assert sequences.shift(sequences.ids, -2).tolist() == [value for row in rows for value in [*row, 0, 0][2:]]

import json
from pathlib import Path

import pytest

from latent_chat.errors import InputError
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary


def test_save_and_load_preserve_every_field(tmp_path):
    tokens, surfaces = [*SPECIAL_TOKENS, "nasa", "好"], [*SPECIAL_TOKENS, "NASA", "好"]
    Vocabulary(tokens, range(7), surfaces, "zh", True, 2, [47, 41], 3).save(tmp_path / "vocabulary.json")
    loaded = Vocabulary.load(tmp_path / "vocabulary.json")
    assert (list(loaded.tokens), list(loaded.surfaces), loaded.counts.tolist()) == (tokens, surfaces, list(range(7)))
    assert (loaded.language, loaded.tight_hyphen, loaded.tokenizer_version) == ("zh", True, 2)
    assert (loaded.shared_pairs.tolist(), loaded.privacy_level) == ([41, 47], 3)


def test_released_vocabulary_serializes_to_the_same_text():
    path = Path(__file__).parents[1] / "released/format_2/dcvae/vocabulary.json"
    vocabulary = Vocabulary.load(path)
    assert (vocabulary.tokenizer_version, vocabulary.shared_pairs) == (1, None)
    assert vocabulary.to_json() == path.read_text(encoding="utf-8")


@pytest.mark.parametrize("text", ["{", "[]", json.dumps({"tokens": ["a"], "counts": [1]})])
def test_invalid_file_raises_input_error(tmp_path, text):
    (tmp_path / "vocabulary.json").write_text(text)
    with pytest.raises(InputError, match="is not a vocabulary"):
        Vocabulary.load(tmp_path / "vocabulary.json")

"""`tokenizer.json` holds vocabularies, texts and the outputs of the release that wrote format 2."""

import json
from pathlib import Path

import pytest

from latent_chat.config import TextSettings
from latent_chat.text.tokenizer import Tokenizer
from latent_chat.text.tokens import END, PAD
from latent_chat.text.vocabulary import Vocabulary

RELEASED_OUTPUTS = json.loads((Path(__file__).parents[1] / "released/format_2/tokenizer.json").read_bytes())
MAX_LENGTH = 24


@pytest.mark.parametrize("language", ["en", pytest.param("zh", marks=pytest.mark.slow)])
@pytest.mark.parametrize("private", [True, False])
def test_released_vocabulary_keeps_its_ids_and_decoded_text(language, private):
    released = RELEASED_OUTPUTS[language]
    expected = released["private" if private else "public"]
    settings = TextSettings(max_query_length=MAX_LENGTH, private=private)
    tokenizer = Tokenizer(Vocabulary(**released["vocabulary"]), settings)

    ids = tokenizer.encode(released["texts"])
    assert ids.to_list() == expected["ids"]
    assert [text.decode() for text in tokenizer.decode(ids.to_tensor()).numpy()] == expected["decoded"]

    context, _ = tokenizer.encode_conversation([[text] for text in released["texts"]])
    assert context.numpy().tolist() == [[*row, END] + [PAD] * (MAX_LENGTH - len(row)) for row in expected["ids"]]

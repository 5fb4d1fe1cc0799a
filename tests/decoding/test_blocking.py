import numpy as np
import pytest
import tensorflow as tf

from latent_chat.config import SearchSettings, Settings
from latent_chat.decoding.blocking import Blocker
from latent_chat.text.tokenizer import Tokenizer
from latent_chat.text.tokens import END, FIRST_WORD
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary

WORDS = ["cat", "cat's", "catalogue", "asshole", "class", "green", "tea", "咖啡", "咖啡馆", "[number]"]


def create_blocker(language="en", **settings):
    tokens = [*SPECIAL_TOKENS, *WORDS]
    return Blocker(Vocabulary(tokens, np.ones(len(tokens)), language=language), SearchSettings(**settings))


def get_blocked_words(**settings):
    allowed = create_blocker(**settings).allowed[FIRST_WORD:]
    return {word for word, is_allowed in zip(WORDS, allowed, strict=True) if not is_allowed}


def test_end_is_the_only_allowed_special_token():
    assert np.flatnonzero(create_blocker().allowed[:FIRST_WORD]).tolist() == [END]


def test_obscenities_are_blocked_unless_disabled():
    assert get_blocked_words() == {"asshole"}
    assert get_blocked_words(block_offensive=False) == set()


def test_entry_blocks_whole_words_in_any_case_but_not_the_words_of_a_phrase():
    assert get_blocked_words(blocked=("CAT", "green tea", " ", "..."), block_offensive=False) == {"cat", "cat's"}


def test_chinese_entry_is_blocked_in_any_segmentation():
    assert get_blocked_words(language="zh", blocked=("咖啡",), block_offensive=False) == {"咖啡", "咖啡馆"}


@pytest.mark.parametrize(
    ("phrase", "matching_texts", "other_texts"),
    [
        ("green tea", ["Green tea, please.", "Some green-tea?", "Green, tea"], ["Green teapot", "Evergreen tea"]),
        ("c++", ["I like C++."], ["I like c.", "ccc"]),
        ("ＣＡＦÉ", ["The café."], ["The cafeteria."]),
        pytest.param("喝咖啡", ["我喝咖啡。"], ["我喝茶，不要咖啡。"], marks=pytest.mark.slow),
    ],
)
def test_phrase_matches_decoded_text(phrase, matching_texts, other_texts):
    texts = matching_texts + other_texts
    settings = Settings(blocked=(phrase,), block_offensive=False, max_query_length=16)
    vocabulary = Vocabulary.from_texts(texts, "zh" if "咖" in phrase else "en")
    tokenizer = Tokenizer(vocabulary, settings)
    decoded = tokenizer.decode(tokenizer.encode(tf.constant(texts)).to_tensor())
    matches = Blocker(vocabulary, settings).match_texts(decoded)
    assert matches.numpy().tolist() == [True] * len(matching_texts) + [False] * len(other_texts)

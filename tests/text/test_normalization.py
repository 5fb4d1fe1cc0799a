import random
import sys
import unicodedata

import pytest
import tensorflow as tf
import tensorflow_text as tf_text

from latent_chat.text.normalization import apply_nfkc, casefold, normalize_text


def decode_strings(tensor):
    return [text.decode() for text in tensor.numpy()]


@pytest.fixture(scope="module")
def random_texts():
    """Texts that mix decomposable characters, combining marks and Hangul jamo.

    Normalization of an assigned character never changes, and these are all assigned in Unicode 3.2, so the Unicode
    versions of Python and of ICU may differ. Python's `casefold` keeps the ignorable characters that ICU's removes.
    """
    rng = random.Random(0)
    characters = [
        character
        for character in map(chr, range(0x20000))
        if "C" not in (unicodedata.ucd_3_2_0.category(character)[0], unicodedata.category(character)[0])
        and not any(word in unicodedata.name(character, "") for word in ("FILLER", "SELECTOR", "JOINER", "INHERENT"))
    ]
    alphabets = [
        [character for character in characters if unicodedata.decomposition(character)],
        [character for character in characters if unicodedata.combining(character)],
        [character for character in characters if character != character.casefold()],
        characters,
        "aeiouAEIOU \u1100\u1161\u11a8",
    ]
    return ["".join(rng.choice(rng.choice(alphabets)) for _ in range(rng.randrange(9))) for _ in range(10_000)]


def test_nfkc_matches_unicodedata(random_texts):
    assert decode_strings(apply_nfkc(random_texts)) == [unicodedata.normalize("NFKC", text) for text in random_texts]


def test_casefold_matches_unicodedata(random_texts):
    def fold_character(character):
        return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", character).casefold())

    expected = [unicodedata.normalize("NFC", "".join(map(fold_character, text))) for text in random_texts]
    assert decode_strings(casefold(random_texts)) == expected


@pytest.mark.slow
def test_tables_match_the_icu_ops_on_every_code_point(random_texts):
    characters = "".join(chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000)
    texts = tf.constant([*random_texts, *(characters[start : start + 64] for start in range(0, len(characters), 64))])
    assert decode_strings(apply_nfkc(texts)) == decode_strings(tf_text.normalize_utf8(texts, "NFKC"))
    assert decode_strings(casefold(texts)) == decode_strings(tf_text.case_fold_utf8(texts))


def test_nfkc_keeps_preserved_characters():
    assert decode_strings(apply_nfkc(["Ａ，Ｂ！"], preserved_characters="，")) == ["A，B!"]


def test_casefold_keeps_the_shape():
    assert casefold([["Straße", "A"], ["", "ﬁ"]]).numpy().tolist() == [[b"strasse", b"a"], [b"", b"fi"]]
    assert casefold(tf.zeros([0, 3], tf.string)).shape == (0, 3)


def test_normalize_text_unifies_quotes_and_whitespace():
    texts = ["\ufeff“Ｉ’m”\x00\u2028 here".encode(), b"kn\xffow"]
    assert decode_strings(normalize_text(tf.constant(texts))) == ['"I\'m" here', "know"]

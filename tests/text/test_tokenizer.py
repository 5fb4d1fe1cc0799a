import random
import re
import time
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from latent_chat.config import TextSettings
from latent_chat.text.pretokenizer import MAX_BYTES, PreTokenizer
from latent_chat.text.tokenizer import Tokenizer
from latent_chat.text.tokens import END, FIRST_WORD, PAD, START, TOKENIZER_VERSION, UNKNOWN
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary

SENTENCES = [
    "I don't know, do you?",
    "It costs $5, or 3.5% of 1,000,000,000.",
    "Come at 10:30 on Monday (or later). I'll wait!",
    'He said "a well-known fact" and left. "Really?"',
    "My parents' house is 'too big' for them...",
    "See you at 5 p.m. then :) <3",
    "Привет, café 🙂",
]
FACT_SENTENCES = [
    "https://support.example.com/reset is the page. help@example.com is the address.",
    "It costs $14.99. 3 of them cost £1,299.00/month.",
    "See https://t.example/aB or https://t.example/Ab (or www.example.com/a--b).",
    "Call +1 (415) 555-0132 at 9:00–17:00, Mon–Fri, or visit 221B Baker Street.",
    "x200 and WH-1000XM4 ship on 2030-03-14 or May 3, 2030.",
]
CHINESE_FACT_SENTENCES = [
    "请访问https://a.example/X1或拨打010-88886666。",
    "2030年3月14日9：00～17：00是￥14.99或288元。",
]


def create_tokenizer(texts, language="en", **settings):
    """Returns a tokenizer whose vocabulary has the words of `texts` in lower case, and their entities as written."""
    pretokenizer = PreTokenizer(language, private=False)
    forms, _ = pretokenizer(texts)
    surfaces = {token: token for token in SPECIAL_TOKENS}
    for form, token in zip(forms.numpy(), pretokenizer.fold_forms(forms).numpy(), strict=True):
        surfaces[token.decode()] = (form if re.search(rb"\d|\xe2\x80\x93|/", form) else token).decode()
    vocabulary = Vocabulary(
        list(surfaces), [1] * len(surfaces), list(surfaces.values()), language, tokenizer_version=TOKENIZER_VERSION
    )
    return Tokenizer(vocabulary, TextSettings(**{"max_query_length": 64} | settings))


def round_trip_texts(tokenizer, texts):
    return [text.decode() for text in tokenizer.decode(tokenizer.encode(texts).to_tensor()).numpy()]


@pytest.fixture(scope="module")
def english_tokenizer():
    return create_tokenizer([*SENTENCES, *FACT_SENTENCES, "password i'm o'clock ma'am < / s > unk [link] [password]"])


@pytest.fixture(scope="module")
def chinese_tokenizer():
    return create_tokenizer(["我喜欢北京，你呢？", "天,气,好,hello world café [number]", *CHINESE_FACT_SENTENCES], "zh")


def test_decode_restores_capitals_and_spacing(english_tokenizer):
    assert round_trip_texts(english_tokenizer, [text.lower() for text in SENTENCES]) == SENTENCES


@pytest.mark.parametrize("private", [True, False])
def test_facts_round_trip_exactly(private):
    assert round_trip_texts(create_tokenizer(FACT_SENTENCES, private=private), FACT_SENTENCES) == FACT_SENTENCES


def test_facts_round_trip_exactly_in_chinese(chinese_tokenizer):
    assert round_trip_texts(chinese_tokenizer, CHINESE_FACT_SENTENCES) == CHINESE_FACT_SENTENCES


def test_entity_outside_the_vocabulary_becomes_its_slot(english_tokenizer, chinese_tokenizer):
    texts = ["See https://t.example/AB or $7.25.", "My password is know."]
    assert round_trip_texts(english_tokenizer, texts) == ["See [link] or <unk>.", "My password is [password]."]
    assert round_trip_texts(chinese_tokenizer, ["拨打138 1234 5678。"]) == ["拨打[number]。"]


def test_private_false_uses_no_slots():
    tokenizer = create_tokenizer(["password is know [link] [password]"], private=False)
    assert round_trip_texts(tokenizer, ["password is know example.com"]) == ["Password is know <unk>"]


@pytest.mark.parametrize(
    ("variant", "canonical", "token_count"),
    [
        ("I don ' t know .", "i don't know.", 4),
        ("I ’ m", "I'm", 1),
        ("do n't", "don’t", 1),
        ("3 o ' clock , ma ' am", "3 o'clock, ma'am", 4),
        ("10 : 30 , $ 14 . 99 , 1 , 000 , 000 , 000", "10:30, $14.99, 1,000,000,000", 5),
        ("\ufeffＫＮＯＷ\x00\u2028you！！！ …", "know you!...", 4),
        ("cafe\u0301", "CAFÉ", 1),
        (b"kn\xffow \xe4", "know", 1),
    ],
)
def test_variants_of_a_text_have_the_same_ids(english_tokenizer, variant, canonical, token_count):
    variant_ids, canonical_ids = english_tokenizer.encode([variant, canonical]).to_list()
    assert variant_ids == canonical_ids
    assert len(variant_ids) == token_count
    assert min(variant_ids) >= FIRST_WORD


def test_compatibility_characters_have_the_ids_of_their_nfkc_form():
    rng = random.Random(0)
    texts = ["".join(rng.choices("aｂ𝐜ﬁ①７ＫÅ㎏ｶﾞe\u0301，！（）．＄\u3000\xa0", k=8)) for _ in range(300)]
    normalized_texts = [unicodedata.normalize("NFKC", text) for text in texts]
    tokenizer = create_tokenizer(normalized_texts)
    assert tokenizer.encode(texts).to_list() == tokenizer.encode(normalized_texts).to_list()


@pytest.mark.parametrize("language", ["en", pytest.param("zh", marks=pytest.mark.slow)])
def test_verbatim_forms_concatenate_to_the_text(language):
    rng = random.Random(0)
    pieces = [*"aB1.,!?-/@:’“（，…™½好🙂❤\ufe0f", "\n", " x", " 2", "北京", "$5", "https://a.example/B", "[name]"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(20))).strip() for _ in range(500)]
    _, indices, verbatim_forms = PreTokenizer(language, private=False).split_verbatim(texts)
    assert [b"".join(verbatim_forms.numpy()[row]).decode() for row in indices.to_list()] == texts


def test_no_text_spells_a_special_token(english_tokenizer):
    assert min(english_tokenizer.encode(["<unk> </s> <s> \x01 \x02 \x03 \x1e \x1f"]).values.numpy()) >= FIRST_WORD


@pytest.mark.parametrize(("max_length", "expected"), [(1, "E"), (2, "A e"), (3, "A d e"), (5, "A b c d e")])
def test_long_message_keeps_its_first_and_last_tokens(max_length, expected):
    assert round_trip_texts(create_tokenizer(["a b c d e"], max_query_length=max_length), ["a b c d e"]) == [expected]


def test_message_over_max_bytes_keeps_its_start_and_end_and_is_reported():
    tokenizer = create_tokenizer(["a b ..."])
    texts = [f"a {'é' * MAX_BYTES} b", "a b"]
    assert round_trip_texts(tokenizer, texts) == ["A <unk>... <unk> b", "A b"]
    assert tokenizer.encode_conversation([[text] for text in texts])[1].numpy().tolist() == [True, False]


@pytest.mark.parametrize("context_turns", [1, 3])
def test_encode_conversation_matches_a_loop_over_turns(context_turns):
    rng, words, context_length = random.Random(0), list("abcdefg"), 9
    tokenizer = create_tokenizer(
        words, max_query_length=4, context_turns=context_turns, max_context_length=context_length
    )
    conversations = [[rng.choices(words, k=rng.choice([0, 0, 1, 2, 4, 6])) for _ in range(5)] for _ in range(200)]
    expected_ids, expected_truncated = [], []
    for conversation in conversations:
        row, is_truncated = [], False
        for age, turn in [(age, turn) for age, turn in enumerate(reversed(conversation)) if turn][:context_turns]:
            ids = [FIRST_WORD + words.index(word) for word in turn]
            is_truncated |= len(ids) > 4 and len(row) < context_length
            row += [*(ids[:2] + ids[-2:] if len(ids) > 4 else ids), START if age % 2 and context_turns > 1 else END]
        expected_ids.append(((row or [END]) + [PAD] * context_length)[:context_length])
        expected_truncated.append(is_truncated)

    ids, truncated = tokenizer.encode_conversation([[" ".join(turn) for turn in turns] for turns in conversations])
    assert ids.numpy().tolist() == expected_ids
    assert truncated.numpy().tolist() == expected_truncated


@pytest.mark.parametrize("fixture_name", ["english_tokenizer", "chinese_tokenizer"])
def test_empty_and_huge_inputs_are_handled(fixture_name, request):
    tokenizer = request.getfixturevalue(fixture_name)
    assert tokenizer.encode(["", " \n"]).to_list() == [[], []]
    assert tokenizer.encode([]).to_list() == []
    assert tokenizer.encode_conversation(tf.zeros([0, 2], tf.string))[0].shape == (0, 65)
    assert tokenizer.decode(np.zeros([0, 3], np.int32)).shape == (0,)
    assert tokenizer.decode(np.zeros([1, 0], np.int32)).numpy().tolist() == [b""]
    assert tokenizer.decode([[END, PAD]]).numpy().tolist() == [b""]
    start_time = time.process_time()
    ids = tokenizer.encode([piece * 500_000 for piece in ("a ", "aa", "1.", "好", "a@", "a1-", "pin is ")])
    assert time.process_time() - start_time < 5
    assert 0 < min(ids.row_lengths()) <= max(ids.row_lengths()) <= 64


@pytest.mark.slow
@pytest.mark.parametrize("fixture_name", ["english_tokenizer", "chinese_tokenizer"])
def test_row_does_not_depend_on_its_batch(fixture_name, request):
    tokenizer, rng = request.getfixturevalue(fixture_name), random.Random(0)
    pieces = [piece.encode() for piece in [*" .'@-1\n\x00好北京éＡ🙂\u200d\ufe0f", "know", "t"]] + [
        b"\xff",
        b"\xe4\xbd",
    ]
    texts = [b"".join(rng.choices(pieces, k=rng.randrange(15))) for _ in range(40)]
    encode = tf.function(tokenizer.encode, input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    assert encode(texts).to_list() == [encode([text]).to_list()[0] for text in texts]


def test_encode_keywords_accepts_only_one_known_word(english_tokenizer):
    word_id = english_tokenizer.encode(["know"]).values.numpy()[0]
    keywords = [" ＫＮＯＷ ", "", " \t", "zebra", ",", ":)", "do you", "<unk>", "[link]", "\x01know"]
    assert english_tokenizer.encode_keywords(keywords).numpy().tolist() == [word_id, PAD, PAD, *[UNKNOWN] * 6, word_id]


def test_chinese_segmentation_ignores_spaces(chinese_tokenizer):
    spaced_ids, unspaced_ids = chinese_tokenizer.encode(["我 喜 欢 北京 ， 你 呢 ？", "我喜欢北京，你呢？"]).to_list()
    assert spaced_ids == unspaced_ids
    assert len(unspaced_ids) == 7


def test_unknown_chinese_word_falls_back_to_characters(chinese_tokenizer):
    assert round_trip_texts(chinese_tokenizer, ["天气好hello world café"]) == ["天气好hello world café"]


@pytest.mark.slow
def test_saved_tokenizer_needs_no_assets_and_no_icu_data(english_tokenizer, tmp_path):
    module = tf.Module()
    module.tokenizer = english_tokenizer
    module.round_trip = tf.function(
        lambda texts: english_tokenizer.decode(english_tokenizer.encode(texts).to_tensor()),
        [tf.TensorSpec([None], tf.string)],
        autograph=False,
    )
    tf.saved_model.save(module, str(tmp_path))
    texts = tf.saved_model.load(str(tmp_path)).round_trip([*FACT_SENTENCES, "Ｉ ＫＮＯＷ"])
    assert [text.decode() for text in texts.numpy()] == [*FACT_SENTENCES, "I know"]
    assert not list(tmp_path.glob("assets/*"))

    graph = module.round_trip.get_concrete_function().graph.as_graph_def()
    nodes = [*graph.node, *(node for function in graph.library.function for node in function.node_def)]
    assert {node.attr["normalization_form"].s for node in nodes if node.op == "NormalizeUTF8"} == {b"NFC"}
    allowed_ops = re.sub("#.*", "", (Path(__file__).parents[2] / "serving/allowed_ops.txt").read_text()).split()
    assert {node.op for node in nodes} - set(allowed_ops) == {"NormalizeUTF8"}
    assert "CaseFoldUTF8" not in allowed_ops

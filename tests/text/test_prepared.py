import json
import random

import numpy as np
import pytest
import tensorflow as tf

from latent_chat.config import TextSettings
from latent_chat.corpus import Corpus
from latent_chat.corpus.conversation import Conversation, Turn
from latent_chat.errors import InputError
from latent_chat.text.prepared import prepare
from latent_chat.text.tokenizer import Tokenizer
from latent_chat.text.tokens import FIRST_WORD, PAD
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from tests.corpora import (
    WORDS,
    build_chat,
    build_dialogue,
    generate_dialogues,
    get_reply_texts,
    get_rows,
    get_token_texts,
    prepare_conversations,
)

OTHER_VALID = [build_chat("a", "b")]


def decode_replies(prepared):
    ids = tf.ragged.constant(get_rows(prepared.train.replies)).to_tensor()
    return [text.decode() for text in Tokenizer(prepared.vocabulary, prepared.settings).decode(ids).numpy()]


def encode_contexts(prepared, contexts):
    turns = [[""] * (8 - len(texts[-8:])) + texts[-8:] for texts in contexts]
    ids, _ = Tokenizer(prepared.vocabulary, prepared.settings).encode_conversation(turns)
    return [row[row != PAD].tolist() for row in ids.numpy()]


def test_tiny_corpus_has_no_validation_and_decodes_as_written():
    replies = ["Well, I met Paris Hilton at NASA.", "Well, it went well.", "iPhone users say well."]
    chats = [build_chat("Hello", reply) for reply in replies] + [build_chat("", "Lost"), build_chat("Lost", " ")]
    prepared = prepare_conversations(chats, min_conversation_count=1)
    assert decode_replies(prepared) == replies
    assert (len(prepared.valid), prepared.full_train) == (0, None)
    assert "no validation figure" in prepared.report.format_lines()[-1]
    assert prepared.report.drop_counts["empty message or reply"] == 2
    assert "lost" not in prepared.vocabulary.tokens


def test_pretokenized_corpus_decodes_with_normal_spacing():
    prepared = prepare_conversations([build_chat("hi .", "i ' m a well - known man , sir . are you ?")], private=False)
    assert decode_replies(prepared) == ["I'm a well-known man, sir. Are you?"]


def test_reply_text_keeps_spacing_case_and_rare_words_and_is_not_truncated():
    reply = "Don’t WORRY!!!\n\n- (step one): “xyzzy”… 👍🏼"
    assert get_reply_texts(prepare_conversations([build_chat("Help", reply)], max_reply_length=3)) == [reply]


def test_long_texts_are_truncated_in_training_and_dropped_from_validation():
    train = [build_chat("a x b c", "d e f g h i j"), build_chat("a", "d e f"), build_chat("b", "d e")]
    valid = [build_chat("c", "d e f"), build_chat("c", "d"), build_chat("B", "d e")]
    prepared = prepare_conversations(train, valid, max_query_length=3, max_reply_length=3, private=False)
    assert get_token_texts(prepared, prepared.train.queries) == ["a b c", "a", "b"]
    assert get_token_texts(prepared, prepared.train.replies) == ["d e f", "d e f", "d e"]
    assert get_token_texts(prepared, prepared.valid.replies) == ["d"]
    assert (prepared.report.queries.truncated_count, prepared.report.replies.truncated_count) == (1, 2)
    assert prepared.report.drop_counts["validation pair also in training"] == 1
    assert {"x", "g"}.isdisjoint(prepared.vocabulary.tokens)


def test_corpus_without_a_complete_reply_is_refused():
    with pytest.raises(InputError, match="raise max_reply_length"):
        prepare_conversations([build_chat("a", "b c d")], max_reply_length=3, private=False, check=True)


def test_context_lists_turns_newest_first_with_side_markers():
    turns = [Turn("one", "user"), Turn("bot", "assistant"), Turn("", "user"), Turn("two", "user")]
    turns += [Turn("three", "assistant", True), Turn("auto", "assistant"), Turn("four", "assistant", True)]
    conversations = [Conversation(turns), build_dialogue("a", "b", "c")]
    prepared = prepare_conversations(conversations, context_turns=3, private=False)
    assert get_token_texts(prepared, prepared.train.contexts) == [
        "two </s> bot <s> one </s>",
        "auto <s> three <s> two </s>",
        "a </s>",
        "b </s> a <s>",
    ]
    assert len(prepared.train.turns.tokens) == 9
    prepared = prepare_conversations(conversations, context_turns=1, private=False)
    assert get_token_texts(prepared, prepared.train.contexts) == ["two </s>", "auto </s>", "a </s>", "b </s>"]


@pytest.mark.parametrize("context_turns", [1, 6])
def test_contexts_equal_the_export_tokenizer(context_turns):
    generator = random.Random(0)
    words = [*WORDS[:9], "Hello!", "$5.99", "https://example.com/Help", "jo@example.com", "4111 1111 1111 1111 ok"]

    def generate_text():
        return " ".join(generator.choices([*words, f"${generator.randrange(999)}.50"], k=generator.randint(1, 14)))

    chats = [[generate_text() for _ in range(2 * generator.randint(1, 6))] for _ in range(30)]
    settings = {"context_turns": context_turns, "max_query_length": 7, "max_context_length": 29}
    prepared = prepare_conversations([build_chat(*texts) for texts in chats], OTHER_VALID, **settings)
    contexts = [texts[:index] for texts in chats for index in range(1, len(texts), 2)]
    assert get_rows(prepared.train.contexts) == encode_contexts(prepared, contexts)


@pytest.mark.parametrize(
    ("turn_count", "context_turns", "expected"), [(2, 6, 17), (30, 1, 17), (30, 2, 24), (30, 4, 40), (30, 8, 64)]
)
def test_context_length_follows_the_corpus(turn_count, context_turns, expected):
    dialogue = build_dialogue(*["a b c d e f g" + " h" * (context_turns == 4)] * turn_count)
    prepared = prepare_conversations([dialogue], context_turns=context_turns, private=False)
    assert prepared.settings.max_context_length == expected
    assert prepared.settings.context_turns == (context_turns if turn_count > 2 else 1)


def test_default_context_length_is_capped():
    prepared = prepare_conversations([build_dialogue(*["a " * 31] * 30)], context_turns=8, private=False)
    assert (prepared.settings.max_query_length, prepared.settings.max_context_length) == (32, 96)


def test_large_corpus_holds_out_whole_conversations_and_counts_training_tokens():
    prepared = prepare_conversations(generate_dialogues(200))
    assert (len(prepared.train), len(prepared.valid), prepared.full_train) == (1900, 100, None)
    valid_queries = get_token_texts(prepared, prepared.valid.queries)
    assert set(valid_queries).isdisjoint(get_token_texts(prepared, prepared.train.replies))
    ids = np.concatenate(get_rows(prepared.train.queries) + get_rows(prepared.train.replies))
    counts = prepared.vocabulary.counts
    assert counts.tolist() == np.bincount(ids).tolist()
    assert (np.diff(counts[FIRST_WORD:]) <= 0).all()


def test_small_corpus_holds_out_conversations_and_keeps_them_for_the_final_model():
    dialogues = [build_dialogue(f"query{word}", "middle", f"reply{word}") for word in WORDS[:90]]
    prepared = prepare_conversations(dialogues, context_turns=2, private=False, max_reply_repeats=0)
    assert (len(prepared.train), len(prepared.valid), len(prepared.full_train)) == (162, 18, 180)
    assert set(prepared.train.reply_indices).isdisjoint(prepared.valid.reply_indices)
    assert prepared.report.train_unknown_fraction == prepared.report.valid_unknown_fraction == 0


@pytest.mark.parametrize("is_given", [False, True])
def test_training_pairs_are_never_validation_pairs(is_given):
    chats = [build_chat(word, f"{word} {word}") for word in WORDS[:30]] * 10
    prepared = prepare_conversations(chats, chats[:30] if is_given else None)
    assert (len(prepared.train), len(prepared.valid), prepared.full_train) == (300, 0, None)


@pytest.mark.parametrize(("context_turns", "expected_count"), [(1, 0), (3, 1)])
def test_validation_example_is_dropped_only_if_its_context_is_in_training(context_turns, expected_count):
    valid = [Conversation([Turn("other"), Turn("Sure?"), Turn("Yes"), Turn("Done", None, True)])]
    prepared = prepare_conversations([build_chat("topic", "Sure?", "Yes", "Done")], valid, context_turns=context_turns)
    assert len(prepared.valid) == expected_count


def test_continuations_and_alternatives_stay_with_their_conversation():
    conversations = []
    for word in WORDS[:60]:
        conversations += [build_chat(word, f"{word} a", alternatives=(f"{word} b",))]
        conversations += [build_chat(f"{word} again", f"{word} c", is_continuation=True)]
    prepared = prepare_conversations(conversations, private=False)
    train_words, valid_words = ({text[:4] for text in side.reply_texts} for side in (prepared.train, prepared.valid))
    assert (len(train_words), len(valid_words), len(prepared.valid)) == (54, 6, 18)


def test_single_long_conversation_holds_out_its_end():
    prepared = prepare_conversations(generate_dialogues(1, turn_count=1201))
    assert prepared.valid.reply_indices.tolist() == list(range(1141, 1201))


def test_named_splits_are_used_and_a_single_split_is_the_corpus(tmp_path):
    for split in ("train", "valid", "test"):
        (tmp_path / f"{split}.tsv").write_text(f"how are you\tfine {split}ish\nwho is it\tme {split}ish\n")
    settings = TextSettings(private=False)
    prepared = prepare(Corpus(tmp_path), None, settings)
    assert (len(prepared.train), len(prepared.valid), prepared.report.drop_counts["named test"]) == (2, 2, 2)
    assert {"validish", "testish"}.isdisjoint(prepared.vocabulary.tokens)
    assert "named test are the corpus" in prepare(Corpus(tmp_path / "test.tsv"), None, settings).report.notes[0]


def test_validation_rows_with_responses_give_one_example_each(tmp_path):
    messages = [{"role": role, "content": text} for role, text in [("user", "a"), ("assistant", "b"), ("user", "c")]]
    (tmp_path / "valid.jsonl").write_text(json.dumps({"messages": messages, "responses": ["d", "e"]}))
    settings = TextSettings(private=False, context_turns=3)
    prepared = prepare(Corpus([("a", "b c"), ("b c", "d e")]), Corpus(tmp_path / "valid.jsonl"), settings)
    assert get_token_texts(prepared, prepared.valid.contexts) == ["c </s> b <s> a </s>"] * 2
    assert list(prepared.valid.reply_texts) == ["d", "e"]


@pytest.mark.parametrize(
    "template",
    ["Please DM us.", "Hi {name}, your ticket {number} is now closed.", "sorry {word}, we are looking into it"],
)
def test_dominant_reply_is_capped_and_frequent_macros_are_not(template):
    queries = [turn.text for dialogue in generate_dialogues(260, seed=1) for turn in dialogue.turns]
    replies = [
        template.format(name=f"Z{WORDS[index % 90]}", word=f"{WORDS[index % 90]}s", number=index)
        for index in range(2000)
    ]
    replies += [f"Could you please tell me {topic}?" for topic in ("your name", "what you would like to do")] * 120
    chats = [build_chat(query, reply) for query, reply in zip(queries, replies, strict=False)]
    prepared = prepare_conversations(generate_dialogues(76) + chats, OTHER_VALID)
    assert len(prepared.train) == 760 + 240 + 100


def test_toy_corpus_keeps_its_repeats():
    chats = [build_chat("hi", "hello there, how are you on this fine day")] * 600 + [build_chat("hi", "go away")] * 200
    assert len(prepare_conversations(chats).train) == 800


@pytest.mark.slow
def test_chinese_is_detected_after_english_conversations_and_matches_the_tokenizer():
    queries = ["你喜欢北京吗？", "我用iPhone拍的café🙂Привет", "今天天气很好", "ＯＫ，明天见"] * 40
    chats = [build_chat("hello", "hi")] * 101 + [build_chat(query, "好的，明天10:30见！") for query in queries]
    prepared = prepare_conversations(chats, vocabulary_size=32, min_conversation_count=1, max_reply_repeats=0)
    assert prepared.settings.language == "zh"
    assert decode_replies(prepared)[-1] == "好的，明天10:30见！"
    assert get_rows(prepared.train.contexts)[101:] == encode_contexts(prepared, [[query] for query in queries])


def test_fixed_vocabulary_of_version_1_keeps_its_ids_and_the_end_of_a_message():
    vocabulary = Vocabulary([*SPECIAL_TOKENS, "c", "b", "$", "5"], [0] * 9)
    chats = [build_chat("a b c", "b $5 new"), build_chat("c jo@example.com", "c")]
    prepared = prepare_conversations(chats, fixed_vocabulary=vocabulary, max_query_length=2, check=True)
    assert prepared.vocabulary.to_json() == vocabulary.to_json()
    assert get_token_texts(prepared, prepared.train.contexts) == ["b c </s>", "c <mask> </s>"]
    assert get_token_texts(prepared, prepared.train.replies) == ["b $ 5 <unk>", "c"]


def test_corpus_without_a_usable_pair_is_named_and_not_cached(tmp_path):
    (path := tmp_path / "useless.jsonl").write_text(json.dumps({"query": "hello", "reply": "hi"}))
    with pytest.raises(InputError, match=r"min_length.*useless"):
        prepare(Corpus(path), None, TextSettings(min_length=2), tmp_path / "cache")
    assert not list((tmp_path / "cache").iterdir())


def test_cache_depends_on_content_and_settings_and_rebuilds_corrupt_entries(tmp_path):
    def prepare_pair(reply="b c", **settings):
        return prepare(Corpus([("a", reply)]), None, TextSettings(min_conversation_count=1, **settings), tmp_path)

    report = prepare_pair().report
    [entry] = tmp_path.iterdir()
    assert entry.stat().st_mode & 0o077 == 0
    inode = entry.stat().st_ino
    assert prepare_pair().report == report
    assert entry.stat().st_ino == inode
    for path in list(entry.iterdir()):
        path.write_bytes(path.read_bytes()[:-1] if path.suffix != ".npz" else path.read_bytes()[:99])
        assert list(prepare_pair().train.reply_texts) == ["b c"]
    prepare_pair("b d")
    prepare_pair(private=False)
    assert len(list(tmp_path.iterdir())) == 3


def test_random_unicode_is_prepared_like_the_export_tokenizes_it():
    generator = random.Random(0)
    pieces = [*"ab .,!'@[]\t\n\0\x1e\u0301\u00a0\u2028\u3164\ufe0f\u200d\U000e0001ßİ好🙂", "Hi ", "Ann", "[name]"]
    texts = ["x " + "".join(generator.choices(pieces, k=generator.randint(1, 12))) for _ in range(400)]
    chats = [build_chat(query, reply) for query, reply in zip(texts[::2], texts[1::2], strict=True)]
    assert prepare_conversations(chats, language="en").report.privacy.reply_count > 0
    prepared = prepare_conversations(chats, OTHER_VALID, language="en", private=False, max_reply_repeats=0)
    assert get_rows(prepared.train.contexts) == encode_contexts(prepared, [[query] for query in texts[::2]])


@pytest.mark.slow
def test_dailydialog_defaults(sample_data_directory):
    directory = sample_data_directory / "dailydialog"
    prepared = prepare(Corpus(directory / "train.tsv.gz"), Corpus(directory / "valid.tsv"), TextSettings())
    replies = [line.split("\t")[1] for line in (directory / "valid.tsv").read_text().splitlines()]
    assert prepared.settings.max_reply_length == 32
    assert len(prepared.vocabulary) >= 8000
    assert len(prepared.valid) >= sum(len(reply.split()) < 32 for reply in replies)

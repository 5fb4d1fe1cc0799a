"""The sharing rule, company facts, and what fine-tuning inherits."""

import random
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from latent_chat.config import TextSettings
from latent_chat.corpus import Corpus
from latent_chat.privacy.document_frequency import DocumentFrequencyCounter
from latent_chat.text.prepared import TooLittleSharedTextError, prepare
from latent_chat.text.tokens import FIRST_WORD
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary
from tests.corpora import (
    WORDS,
    build_chat,
    build_dialogue,
    get_reply_texts,
    get_token_texts,
    get_word_pairs,
    prepare_conversations,
)

FACTS = "See https://help.example.com/Reset, pay $14.99 by 17:30 or write to care@example.com"


def build_chats(reply, count, build=build_chat, **fields):
    """Returns `count` different conversations with the same reply."""
    return [build(f"{word} please", reply, **fields) for word in WORDS[:count]]


def test_document_frequencies_match_sets():
    generator = np.random.default_rng(0)
    counter, expected = DocumentFrequencyCounter(document_count=6, max_count=4), defaultdict(set)
    for size in [0, 1, 2, *generator.integers(80, size=20)]:
        keys, documents = generator.integers(200, size=size), generator.integers(6, size=size)
        counter.add(keys, documents)
        for key, document in zip(keys, documents, strict=True):
            expected[key].add(document)
    for min_count in (1, 3, 4):
        frequent_keys = sorted(key for key in expected if len(expected[key]) >= min_count)
        assert counter.get_frequent_keys(min_count).tolist() == frequent_keys


@pytest.mark.parametrize("min_count", [2, 3, 5])
def test_words_and_pairs_match_a_direct_count(min_count):
    generator, weights = random.Random(min_count), [1 / rank**1.5 for rank in range(1, len(WORDS) + 1)]
    chats, customers, replies = [], defaultdict(set), []
    for index in range(80):
        turns = [generator.choices(WORDS, weights, k=9) for _ in range(4)]
        customer = generator.choice([None, f"customer {generator.randrange(9)}"])
        chats.append(build_chat(*(generator.choice([" ", ", "]).join(words) for words in turns), customer=customer))
        replies += turns[1::2]
        for item in (item for words in turns for item in [*words, *pairwise(words)]):
            customers[item].add(customer or index)
    shared = {item for item in customers if len(customers[item]) >= min_count}
    prepared = prepare_conversations(chats, min_conversation_count=min_count)
    assert set(prepared.vocabulary.tokens[FIRST_WORD:]) - {","} | get_word_pairs(prepared.vocabulary) == shared
    assert prepared.report.privacy.shared_reply_count == sum(shared.issuperset(pairwise(words)) for words in replies)


@pytest.mark.parametrize(
    "conversations",
    [
        pytest.param(build_chats("it is xyzzy", 2), id="two conversations"),
        pytest.param(build_chats("it is \u0301xyzzy", 2), id="leading combining mark"),
        pytest.param(build_chats("it is xyzzy", 2) * 30, id="pasted"),
        pytest.param(build_chats("it is xyzzy", 9, customer="7"), id="one customer"),
        pytest.param([build_dialogue(*(f"xyzzy {word}" for word in WORDS * 3))], id="long conversation"),
        pytest.param(build_chats("xyzzy", 1) + build_chats("xyzzy it", 9, is_continuation=True), id="continuations"),
        pytest.param([build_chat("a", "xyzzy", *WORDS[: 2 * count]) for count in range(5)], id="repeated export"),
        pytest.param([build_dialogue("xyzzy", word) for word in WORDS[:5]], id="one post with many replies"),
        pytest.param(
            [build_dialogue(*pair) for word in "ab" for pair in [(f"xyzzy {word}", "c"), ("d", f"xyzzy {word}")]],
            id="shuffled pairs",
        ),
    ],
)
def test_word_of_fewer_than_three_conversations_is_not_in_the_vocabulary(conversations):
    tokens = prepare_conversations([*conversations, *build_chats("shared", 3)]).vocabulary.tokens
    assert "shared" in tokens
    assert "xyzzy" not in "".join(tokens)


def test_identical_conversations_of_different_customers_count_separately():
    prepared = prepare_conversations([build_chat("hi", "we open early", customer=name) for name in "abc"])
    assert get_word_pairs(prepared.vocabulary) == {("we", "open"), ("open", "early")}


def test_pair_spans_slots_but_not_unknown_words():
    chats = [
        build_chat(word, f"call 415-555-013{index} now, ask rare{word} today") for index, word in enumerate(WORDS[:3])
    ]
    assert get_word_pairs(prepare_conversations(chats).vocabulary) == {("call", "now"), ("now", "ask")}


@pytest.mark.slow
def test_rare_chinese_word_cannot_be_spelled_with_shared_characters():
    chats = [build_chat(word, text) for word in WORDS[:3] for text in ("这是花。", "这是海。")]
    prepared = prepare_conversations([*chats, build_chat("问", "这是花海。"), build_chat("问", "这是鹭。")])
    assert get_token_texts(prepared, prepared.train.replies)[-2].endswith("花 海 。")
    assert "鹭" not in prepared.vocabulary.tokens
    assert ("花", "海") not in get_word_pairs(prepared.vocabulary)


def test_question_list_is_refused_and_the_advice_keeps_redaction():
    chats = [
        build_chat(f"How do I {word}?", f"You can {word} at {word}s for $3.50 via jo@{word}.com.") for word in WORDS[:2]
    ]
    with pytest.raises(TooLittleSharedTextError, match="min_conversation_count=1"):
        prepare_conversations(chats, check=True)
    prepared = prepare_conversations(chats, check=True, min_conversation_count=1)
    assert prepared.vocabulary.shared_pairs is None
    assert get_token_texts(prepared, prepared.train.replies)[0] == "you can bala at balas for $3.50 via [email] ."


def test_private_false_turns_off_sharing_and_redaction():
    reply = "Hi Zelda, your password is swordfish, see jo@example.com"
    prepared = prepare_conversations(
        [build_chat("hi", reply, speakers=frozenset({"Zelda"}))], private=False, check=True
    )
    assert prepared.vocabulary.shared_pairs is None
    assert get_reply_texts(prepared) == [reply]
    assert {"zelda", "swordfish", "jo@example.com"} < set(prepared.vocabulary.tokens)


def test_details_that_agents_gave_three_times_are_single_tokens():
    prepared = prepare_conversations(build_chats(FACTS, 3))
    assert get_reply_texts(prepared) == [FACTS] * 3
    assert {"https://help.example.com/Reset", "$14.99", "17:30", "care@example.com"} < set(prepared.vocabulary.surfaces)


@pytest.mark.parametrize(
    "conversations",
    [
        pytest.param(build_chats(FACTS, 2), id="two conversations"),
        pytest.param(build_chats(FACTS, 5, customer="7"), id="one customer"),
        pytest.param(
            [build_chat(f"{word} {FACTS}", "ok") for word in WORDS[:5]] + build_chats(FACTS, 1), id="customers"
        ),
    ],
)
def test_other_details_become_slots(conversations):
    assert (
        get_reply_texts(prepare_conversations(conversations))[-1]
        == "See [link], pay [price] by [time] or write to [email]"
    )


def test_contact_details_need_a_known_agent():
    prepared = prepare_conversations(build_chats(FACTS, 5, build_dialogue))
    assert get_reply_texts(prepared)[0] == FACTS.replace("care@example.com", "[email]")


def test_secrets_are_redacted_however_often_they_occur():
    prepared = prepare_conversations(build_chats("Use 4111 1111 1111 1111. The password is swordfish.", 9))
    assert get_reply_texts(prepared)[0] == "Use [card]. The password is [password]."
    assert prepared.report.privacy.slot_counts == {"[card]": 9, "[password]": 9}
    assert (prepared.report.privacy.kept_word_count, prepared.report.privacy.written_word_count) == (4 * 9, 6 * 9)


def test_fine_tuning_keeps_shared_words_pairs_and_facts_but_not_new_names():
    base = prepare_conversations(build_chats("ask Zelda at NASA for $14.99", 3)).vocabulary
    chats = [*build_chats("four five", 3, speakers=frozenset({"Zelda"})), build_chat("a", "for $14.99")]
    prepared = prepare_conversations(chats, known=base, vocabulary_size=9)
    assert set(prepared.vocabulary.surfaces) == {*base.surfaces, "four", "five"} - {"Zelda"}
    assert get_word_pairs(prepared.vocabulary) == {("at", "nasa"), ("nasa", "for"), ("four", "five")}
    assert get_reply_texts(prepared)[-1] == "for $14.99"


@pytest.mark.parametrize(
    ("base_settings", "min_count"),
    [({"private": False}, 1), ({"min_conversation_count": 1}, 3), ({"min_conversation_count": 2}, 3)],
)
def test_fine_tuning_inherits_nothing_from_weaker_settings(base_settings, min_count):
    base = prepare_conversations(build_chats("four sunflower", 2), **base_settings).vocabulary
    vocabulary = prepare_conversations(
        build_chats("four five", 3), known=base, min_conversation_count=min_count
    ).vocabulary
    assert {"four", "sunflower"} < set(base.tokens)
    assert {"four", "sunflower"} & set(vocabulary.tokens) == {"four"}


@pytest.mark.parametrize(("min_count", "expected"), [(3, set()), (1, {"sunflower"})])
def test_fine_tuning_filters_a_released_vocabulary(min_count, expected):
    base = Vocabulary([*SPECIAL_TOKENS, "sunflower", "73920584"], [1] * 7)
    prepared = prepare_conversations(build_chats("four five", 3), known=base, min_conversation_count=min_count)
    assert {"sunflower", "73920584"} & set(prepared.vocabulary.tokens) == expected


def test_question_list_in_a_uniform_style_is_refused():
    chats = [build_chat(f"{word}?", f"You can find {word}x {word}y {word}z {word}") for word in WORDS]
    assert prepare_conversations(chats).report.privacy.sayable_fraction > 0.4
    with pytest.raises(TooLittleSharedTextError, match="0 of 96 whole replies"):
        prepare_conversations(chats, check=True)


def test_vocabulary_order_does_not_reveal_word_order():
    chats = [build_chat("?", text) for text in ("zebra melon apple", "melon zebra apple", "apple zebra melon")]
    assert prepare_conversations(chats).vocabulary.tokens[FIRST_WORD:] == ("?", "apple", "melon", "zebra")


@pytest.mark.slow
def test_train_refuses_a_question_list_before_it_starts(tmp_path, run_command):
    (tmp_path / "faq.tsv").write_text("How are you?\tFine, thanks!\nTea?\tYes, please.\n")
    result = run_command("train", "--data", tmp_path / "faq.tsv", "--out", tmp_path / "run")
    assert "min_conversation_count=1" in result.error
    assert not (tmp_path / "run/run.json").exists()


@pytest.mark.slow
def test_redaction_keeps_the_words_of_real_support_replies(sample_data_directory):
    prepared = prepare(Corpus(sample_data_directory / "support/spotify/train.jsonl.gz"), None, TextSettings())
    assert prepared.report.privacy.kept_fraction > 0.95
    assert sum("https://t.co/" in text for text in prepared.train.reply_texts) > len(prepared.train) / 3

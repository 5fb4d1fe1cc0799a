"""Each model after training on the toy corpus, through the object that `fit` returns."""

import logging
import re

import pytest

from latent_chat import InputError
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.run_directory import RunDirectory

OPEN_QUESTION = "Where shall we go?"
UNUSUAL_MESSAGES = [
    *("", " \t\n", "🙂🙂", "?!", "Привет"),
    *("tea " * 50_000, "a" * 100_000),
    *("\0\x1b[2J", "\udcff", "<unk> </s>"),
]


def get_texts(replies):
    return [reply.text for reply in replies]


def split_words(text):
    return re.findall(r"[\w']+", text.lower())


def test_model_learns_the_corpus(model_name, get_trained_model, toy_corpus):
    replier = get_trained_model(model_name)
    for query in "How are you?", "Do you like tea?", "Who is there?":
        assert get_texts(replier.reply(query))[:1] == toy_corpus.replies[query]
    assert set(get_texts(replier.reply(OPEN_QUESTION, n=10))) >= set(toy_corpus.replies[OPEN_QUESTION])


@pytest.mark.parametrize("name", ["dcvae", "vad", "cvae", "hgfu"])
def test_latent_alone_reaches_every_reply_in_greedy_search(name, get_trained_model, toy_corpus):
    """MANM is excluded, because its loss does not force its mechanisms to differ."""
    replier = get_trained_model(name)
    run = RunDirectory(replier.run)
    if run.manifest.settings.beam_size > 1:
        replier = TrainedRun(run, {"beam_size": 1}).create_replier()
    assert set(get_texts(replier.reply(OPEN_QUESTION, n=30, temperature=1))) >= set(toy_corpus.replies[OPEN_QUESTION])


def test_any_message_gets_distinct_valid_replies_in_order_of_score(model_name, get_trained_model, toy_corpus):
    messages = [*toy_corpus.replies, *UNUSUAL_MESSAGES]
    lists = get_trained_model(model_name).reply_batch(messages, n=6, temperature=2)
    assert len(lists) == len(messages)
    for replies in lists:
        scores = [reply.score for reply in replies]
        assert 1 <= len({tuple(split_words(reply.text)) for reply in replies}) == len(replies) <= 6
        assert scores == sorted(scores, reverse=True)
        assert 0 < replies.confidence <= 1
        for reply in replies:
            assert 0 < reply.score <= 1
            assert reply.source == "generated"
            assert re.fullmatch(r"[\w' ,.?!]*\w[\w' ,.?!]*", reply.text)
            assert "asshole" not in split_words(f"{reply.text} {reply.keyword}")


def test_replies_are_the_same_alone_and_in_a_batch(model_name, get_trained_model, toy_corpus):
    replier, messages = get_trained_model(model_name), ["", *toy_corpus.replies, "tea, " * 99, "Who?"]
    for message, batched in zip(messages, replier.reply_batch(messages, temperature=1, seed=3), strict=True):
        alone = replier.reply(message, temperature=1, seed=3)
        assert [(reply.text, reply.keyword) for reply in alone] == [(reply.text, reply.keyword) for reply in batched]
        assert [reply.score for reply in alone] == pytest.approx([reply.score for reply in batched], rel=1e-3)


def test_first_reply_is_the_same_for_every_n(model_name, get_trained_model):
    replier, messages = get_trained_model(model_name), [OPEN_QUESTION, "Who is tea?", "How did the cat go?", "you"]
    first_replies = [[replier.reply(text, n, temperature=2)[0] for text in messages] for n in (5, 1, 3, 8, 40)]
    assert first_replies[1:] == first_replies[:1] * 4


def test_seed_has_no_effect_at_temperature_zero(model_name, get_trained_model):
    first, second = (get_trained_model(model_name).reply(OPEN_QUESTION, temperature=0, seed=seed) for seed in (1, 2))
    assert first == second != []


@pytest.mark.parametrize("name", ["dcvae", "vad"])
def test_seed_changes_replies_at_high_temperature(name, get_trained_model):
    lists = [get_trained_model(name).reply(OPEN_QUESTION, temperature=20, seed=seed) for seed in range(5)]
    assert len({tuple(get_texts(replies)) for replies in lists}) > 1


def test_keyword_is_in_every_reply_or_is_rejected(model_name, get_trained_model, toy_corpus):
    replier = get_trained_model(model_name)
    if model_name in ("dcvae", "hgfu"):
        for replies in replier.reply_batch(toy_corpus.replies, keyword=" Museum"):
            assert {(reply.keyword, "museum" in split_words(reply.text)) for reply in replies} == {("museum", True)}
    else:
        with pytest.raises(InputError, match=f"{model_name} model takes no keyword"):
            replier.reply(OPEN_QUESTION, keyword="museum")


def test_keyword_selects_the_reply_that_contains_it(get_trained_model, toy_corpus):
    lists = [get_trained_model("dcvae").reply(OPEN_QUESTION, keyword=word) for word in ("beach", "museum", "know")]
    assert [replies[0].text for replies in lists] == toy_corpus.replies[OPEN_QUESTION]


@pytest.mark.parametrize("keyword", ["zebra", "asshole", "the cat", "?", "<unk>", "</s>"])
def test_unusable_keyword_is_named_in_the_error(get_trained_model, keyword):
    with pytest.raises(InputError, match=re.escape(f"unknown keyword {keyword!r}")):
        get_trained_model("dcvae").reply(OPEN_QUESTION, keyword=keyword)


def test_message_without_known_words_gets_a_warning_and_a_low_score(get_trained_model, caplog):
    with caplog.at_level(logging.WARNING):
        unknown, known = get_trained_model("seq2seq").reply_batch(["Wie geht's?", "How are you?"])
    assert unknown[0].score < known[0].score / 4
    assert [record.message.count("Wie geht") for record in caplog.records] == [1]


def test_truncation_is_flagged_per_row_and_logged_once(get_trained_model, caplog):
    with caplog.at_level(logging.WARNING):
        lists = get_trained_model("seq2seq").reply_batch(["tea " * 300, "How are you?", "you " * 300])
    assert [replies.truncated for replies in lists] == [True, False, True]
    assert [record.message.startswith("2 of 3 inputs were truncated") for record in caplog.records] == [True]


@pytest.mark.parametrize("last_role", ["user", "assistant"])
def test_single_turn_model_answers_the_last_message_of_a_conversation(get_trained_model, last_role):
    other_role = "assistant" if last_role == "user" else "user"
    history = [{"role": last_role, "content": "How are you?"}, {"role": other_role, "content": "Fine, thanks!"}] * 9
    messages = [{"role": "system", "content": "Be brief."}, *history, {"role": last_role, "content": "Who is there?"}]
    replier = get_trained_model("seq2seq")
    assert replier.reply(messages) == replier.reply("Who is there?")


@pytest.mark.parametrize("thread_count", [1, 3, 8])
def test_batches_keep_their_order(get_trained_model, toy_corpus, monkeypatch, thread_count):
    monkeypatch.setattr("latent_chat.suggestion.replier.THREAD_COUNT", thread_count)
    replier, messages = get_trained_model("seq2seq"), ["How are you?", "Who is there?", "Do you like tea?"] * 40
    first_texts = [get_texts(replies)[:1] for replies in replier.reply_batch(iter(messages))]
    assert first_texts == [toy_corpus.replies[message] for message in messages]
    assert replier.reply_batch([]) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [("n", 0), ("n", 10**6), ("n", 2.5), ("temperature", -1), ("temperature", float("nan")), ("seed", 2**31)],
)
def test_option_out_of_range_is_named_in_the_error(get_trained_model, name, value):
    with pytest.raises(InputError, match=f"^{name} is {value}"):
        get_trained_model("seq2seq").reply("Hello", **{name: value})


def test_malformed_input_is_rejected(get_trained_model):
    replier = get_trained_model("seq2seq")
    with pytest.raises(TypeError, match="not one string"):
        replier.reply_batch("Hello")
    with pytest.raises(TypeError, match="NoneType"):
        replier.reply(None)
    with pytest.raises(TypeError, match="a list of messages, not dict"):
        replier.reply_batch([{"role": "user", "content": "Hello"}])
    with pytest.raises(InputError, match="role"):
        replier.reply([{"content": "Hello"}])

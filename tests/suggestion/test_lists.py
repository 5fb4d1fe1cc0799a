"""The quality of a list, on a corpus that is designed to expose each fault."""

import pytest

import latent_chat

pytestmark = pytest.mark.slow

ECHOED_QUERY = "Do you have any pets?"
YES_REPLIES = ["Yes, I do.", "Yes, I do, thanks.", "Yes, I do, of course.", "Yeah, always.", "Sure."]
REPLIES = {
    "Do you like tea?": [*YES_REPLIES * 2, *["No, never."] * 3, *["Only green tea."] * 2],
    ECHOED_QUERY: [ECHOED_QUERY] * 6 + ["Two old dogs."] * 4,
    "Good night!": ["Good night!"] * 5,
}
# The last reply can be predicted only from the earlier turns.
BOOKINGS = [
    ["I need a taxi.", "Is that for today?", "Yes", "Your driver is coming."],
    ["I need a table.", "Is that for today?", "Yes", "The kitchen opens at noon."],
]


def format_messages(turns):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)]


@pytest.fixture(scope="module")
def replier(tiny_settings, tmp_path_factory):
    pairs = [(query, reply) for query, replies in REPLIES.items() for reply in replies] * 3
    data = [format_messages(turns) for turns in pairs + BOOKINGS * 15]
    return latent_chat.fit("dcvae", data, out=tmp_path_factory.mktemp("lists"), steps=300, **tiny_settings)


def test_rarer_answer_is_listed_before_a_paraphrase(replier):
    texts = {reply.text for reply in replier.reply("Do you like tea?", n=3)}
    assert texts - set(YES_REPLIES) == {"No, never.", "Only green tea."}
    assert len(texts) == 3


def test_echo_of_a_long_message_is_demoted_but_not_of_a_short_one(replier):
    assert [replier.reply(text)[0].text for text in (ECHOED_QUERY, "Good night!")] == ["Two old dogs.", "Good night!"]


def test_unfamiliar_message_has_lower_confidence(replier):
    familiar, unfamiliar = replier.reply_batch(["Good night!", "Old green never, of two"])
    assert 0 < unfamiliar.confidence < familiar.confidence <= 1


def test_earlier_turns_decide_the_reply(replier):
    lists = replier.reply_batch(format_messages(turns[:-1]) for turns in BOOKINGS)
    assert [replies[0].text for replies in lists] == [turns[-1] for turns in BOOKINGS]

import pytest

from latent_chat.text.preprocessing.redacted_text import redact_conversations
from tests.corpora import WORDS, build_chat, get_reply_texts, get_token_texts, prepare_conversations

SPEAKERS = frozenset({"Zelda Quill", "Will", "Support Agent"})


def redact_replies(*replies, language="en", speakers=frozenset()):
    chats = [build_chat("?", reply, speakers=speakers) for reply in replies]
    return [chat.turns[1].text for chat in redact_conversations(chats, language)]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Hi Zelda Quill, I will look.", "Hi, I will look."),
        ("It is done, zelda!", "It is done!"),
        ("Sorry Zelda, it is late.", "Sorry, it is late."),
        ("Zelda, your order left. Zelda, thanks!", "Your order left. Thanks!"),
        ("That is Zelda's. Ask Will or an agent.", "That is [name]. Ask [name] or an agent."),
        ("Will you ask Zelda Quill?", "Will you ask [name]?"),
        ("Zelda, Quill and I agree.", "[name], [name] and I agree."),
        ("Zelda", "[name]"),
        ("Hi Zelda", "Hi"),
    ],
)
def test_speaker_name_becomes_a_slot_unless_it_only_addresses_someone(reply, expected):
    assert redact_replies(reply, speakers=SPEAKERS) == [expected]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("Hey Naomi! We gave Naomi's order to a driver.", "Hey! We gave [name] order to a driver."),
        ("Good morning, Ann Lee. Welcome.", "Good morning. Welcome."),
        ("Thank you, Ann 🙂", "Thank you 🙂"),
        ("Dear Mr. Okafor,\nit is ready.", "Dear Mr. [name],\nit is ready."),
        ("Hi there! Hello Team, hi, Can you wait? Thanks, Bye!", None),
        ("Hello friend, it is done. Thanks. Enjoy!", None),
        ("Hi Don! Don't worry.", "Hi! Don't worry."),
        ("Tomorrow morning, Tuesday. Thank God!", None),
    ],
)
def test_greeting_reveals_a_name(reply, expected):
    assert redact_replies(reply) == [expected or reply]


def test_introduction_title_and_sign_off_reveal_a_name():
    expected_by_reply = {
        "Hi, this is Corwin Ashby. Is it open?": "Hi, this is [name]. Is it open?",
        "Hello, I'm Odalys from support.": "Hello, I'm [name] from support.",
        "my name is perpetua and it fails": "my name is [name] and it fails",
        "Ignatius here, how can I help?": "[name] here, how can I help?",
        "It fails.\nKind regards,\nWilma Strand": "It fails.\nKind regards",
        "It fails. - Fenwick": "It fails. - [name]",
        "hi anselm, it is done": "hi, it is done",
        "Hello Mary Anne Okafor, it is done": "Hello, it is done",
        "Please ask Mrs. Pemberton about it.": "Please ask Mrs. [name] about it.",
        "Thanks for waiting, Gwen. It is done.": "Thanks for waiting. It is done.",
        "This is Acme support. I'm Sorry. My name is wrong.": "This is Acme support. I'm Sorry. My name is wrong.",
    }
    assert redact_replies(*expected_by_reply) == list(expected_by_reply.values())


def test_introduced_word_is_checked_against_the_corpus():
    products = ["This is Premium.", "Get Premium now.", "Open Premium now."]
    assert redact_replies(*products) == products
    verbs = ["Mark it read.", "We mark it."]
    assert redact_replies("This is Mark.", *verbs) == ["This is [name].", *verbs]
    assert redact_replies("My name is John Smith and I ask.", *["Ask John Smith."] * 2)[0] == (
        "My name is [name] and I ask."
    )


def test_short_name_does_not_redact_a_hyphenated_word():
    assert redact_replies("Ask Fi about Wi-Fi.", speakers=frozenset({"Fi"})) == ["Ask [name] about Wi-Fi."]


def test_greeted_company_and_ordinary_word_are_kept_elsewhere():
    assert redact_replies("Thanks Acme!", "Open Acme now.", "Acme is down.")[1:] == ["Open Acme now.", "Acme is down."]
    chats = [build_chat(word, "We hope so.") for word in WORDS[:3]]
    chats.append(build_chat("?", "Hope so. Ask Hope today.", speakers=frozenset({"Hope"})))
    assert get_reply_texts(prepare_conversations(chats))[2:] == ["We hope so.", "Hope so. Ask [name] today."]


def test_speaker_name_is_redacted_in_every_conversation():
    chats = [build_chat(f"I am Zelda {word}", "Ask zelda now.") for word in WORDS[:5]]
    prepared = prepare_conversations([*chats, build_chat("a", "b", speakers=SPEAKERS)])
    assert get_token_texts(prepared, prepared.train.replies)[0] == "ask [name] now ."
    assert "zelda" not in prepared.vocabulary.tokens


@pytest.mark.slow
def test_chinese_names_are_redacted():
    replies = "我是王小明。", "好的！小明再见。", "张先生您好，一张票。", "这位先生，请稍等。"
    expected = ["我是[name]。", "好的！再见。", "[name]先生您好，一张票。", "这位先生，请稍等。"]
    assert redact_replies(*replies, language="zh", speakers=frozenset({"王小明"})) == expected


@pytest.mark.slow
def test_chinese_introduction_and_honorific_reveal_a_name():
    expected_by_reply = {
        "我叫王小明，订单没到。": "我叫[name]，订单没到。",
        "您好，我是客服小美。": "您好，我是客服[name]。",
        "收件人：欧阳娜娜，请联系孙女士。": "收件人：[name]，请联系[name]女士。",
        "我姓陈，买了陈皮。": "我姓[name]，买了陈皮。",
        "我是高级会员，我叫了外卖。谢谢先生。": "我是高级会员，我叫了外卖。谢谢先生。",
    }
    assert redact_replies(*expected_by_reply, language="zh") == list(expected_by_reply.values())


def test_redact_conversations_covers_alternatives_and_metadata_and_keeps_facts():
    chat = build_chat("", "Pay $5.99 or $7.50.", speakers=SPEAKERS, customer="7", alternatives=("Ask Zelda.",))
    assert redact_conversations([chat], "en", {"$5.99"}) == [
        build_chat("", "Pay $5.99 or [price].", alternatives=("Ask [name].",))
    ]

import time
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latent_chat.corpus.cleaning import clean_message

REPLY = "We open at nine."
ATTRIBUTION = "On Tue, 4 Jun 2024 at 08:15, Ida Voss <ida@example.org> wrote:"


@pytest.mark.parametrize(
    "suffix",
    [
        f"\n\n{ATTRIBUTION}\n> When do you open?\n>> Hello",
        f"\n\n{ATTRIBUTION}\nWhen do you open?",
        f" {ATTRIBUTION} When do you open?",
        "\nOn Tue, 4 Jun 2024 at 08:15, Ida Voss <\nida@example.org> wrote:\n\n> When?",
        "\nAm 04.06.2024 um 08:15 schrieb Ida Voss:\nWann?",
        "\n4.6.2024 klo 8:15 Ida Voss kirjoitti:\n> Milloin?",
        "\n在 2024年6月4日 08:15，小林 写道：\n几点开门",
        "\n\n-----Original Message-----\nWhen do you open?",
        "\n\nFrom: Ida Voss\nSent: Tuesday\nTo: Shop\nSubject: Hours\n\nWhen do you open?",
        "\n##- Please type your reply above this line -##\nWhen do you open?",
        "\n-- \nTom Reed\nExample Ltd",
        "\n\nKind regards,\nTom Reed\nSupport | Example Ltd\n+44 20 7946 0000",
        f"\n\nThanks,\nTom\n\n{ATTRIBUTION}\n> When?",
        "\nMit freundlichen Grüßen\nTom Reed",
        "\n\nSent from my iPhone",
        "\n- Tom",
        " Best regards, Tom",
        " /JN",
        " ^AB",
        " ^Tom",
        " *TRE",
        " /K",
    ],
)
def test_quoted_mail_signatures_and_initials_are_removed(suffix):
    assert clean_message(REPLY + suffix) == REPLY


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@1234 @shop Sorry about that. Try again /K https://t.co/a1", "Sorry about that. Try again https://t.co/a1"),
        ("@1234 Enjoy /AB /AB", "Enjoy"),
        ("@1234 1: Ask @shop, please! -Tom", "Ask @shop, please!"),
        (f"{ATTRIBUTION}\n> When?\nAt nine.\n> Where?\nHere.", "At nine.\nHere."),
        ("Done.\nRegards,\nTom\nP.S. Bring the receipt.", "Done.\nP.S. Bring the receipt."),
        ("Tap File &gt; New &amp; wait&nbsp;a bit", "Tap File > New & wait a bit"),
        ("Weâ€™re at the cafÃ© ðŸ™‚", "We’re at the café 🙂"),
        ("<p>Yes &amp; <b>no</b>.<br>Bye</p><style>p {color: red}</style>", "Yes & no. Bye"),
        ("<div>Use &lt;b&gt;x&lt;/b&gt; or &amp;amp;</div>", "Use <b>x</b> or &amp;"),
        ('See <a href="https://example.org/a?b=1&amp;c=2">this</a>.', "See this (https://example.org/a?b=1&c=2)."),
        ('<a href="https://example.org/faq">example.org/faq</a>', "example.org/faq"),
        ('<a href="https://example.org/long/path">example.org/lo…</a>', "https://example.org/long/path"),
        ("<p>Write to <help@example.org></p>", "Write to <help@example.org>"),
        (f"<div>{REPLY}</div><div class='gmail_quote'>Ida wrote:<blockquote>When?</blockquote></div>", REPLY),
        (f"<div>{REPLY}<br><br>Best,<br>Tom</div><div class='gmail_signature'>Example Ltd</div>", REPLY),
        (f'<p><at id="0">Ida Voss</at>&nbsp;{REPLY}</p>', REPLY),
        ("<table><tr><td>Size</td><td>M</td></tr></table>", "Size M"),
        (f"<think>\nCheck the `hours`.\n</think>\n\n{REPLY}", REPLY),
        (f"Check the hours.</think>{REPLY}", REPLY),
        ("<think>The output was truncated", ""),
        ("<@U01> see <https://example.org|the page> in <#C1|help>", "see the page (https://example.org) in #help"),
        ("[~accountid:5b:1] read [this|https://example.org] !shot.png|width=20!", "read this (https://example.org)"),
        ("Open **Settings** or [help](https://example.org/h).", "Open Settings or help (https://example.org/h)."),
    ],
)
def test_markup_is_removed_and_the_sentence_is_kept(text, expected):
    assert clean_message(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Is <p> a tag?",
        "if a < b && c > d  then <unk> </s>",
        "Use `<b>bold</b>` and `&amp;`.",
        "Run this:\n```\n> npm test\n-- \n<div></div>\n```\nand wait.",
        "It prints:\n>>> 1 + 1\n2",
        "Call f(**a, **b) *sighs* f**k",
        "Run chkdsk /F",
        "Press ^C",
        "https://example.org/?a=1&copy=2&reg=EU",
        "Write to help@example.org or meet @ 5",
        "From: Oslo\nTo: Rome\nDate: 3 May",
        "On the form I wrote:\nplease call first",
        "It works.\nThanks!\nCan I also change the address?",
        "That helps. Thanks, Bob",
        "Give her my regards, Tom",
        "Bring:\n- Milk\n- Eggs",
        "> 5 items",
        ">_<\nsorry",
        "Não, é o número três. Всё хорошо. 你好 ^_^",
    ],
)
def test_ordinary_text_and_code_are_unchanged(text):
    assert clean_message(text) == text


def test_changes_are_counted_by_step():
    change_counts = Counter()
    for text in ("@1 Yes &amp; no /AB", "@2 Yes", "Yes"):
        clean_message(text, change_counts)
    assert change_counts == {
        "leading @handles removed": 2,
        "messages with HTML entities decoded": 1,
        "agents' initials removed": 1,
    }


FRAGMENTS = ["<p>", "</p>", "<a href>", "</a>", "<blockquote>", "<at>", "<frameset>", "<think>", "`", "\n", "> ", "@a "]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*FRAGMENTS, ATTRIBUTION, "From: a@b", "&#xD800;"]) | st.text(max_size=3), max_size=9))
def test_any_text_gives_trimmed_valid_unicode(fragments):
    cleaned = clean_message("".join(fragments))
    assert cleaned.encode().decode() == cleaned.strip()


@pytest.mark.parametrize("fragment", [*FRAGMENTS, " ", "[", "[a](", "<http://", "**a", "On 1:11 ", "-", "a:\n", "@a."])
def test_repeated_fragments_are_not_quadratic(fragment):
    start_time = time.process_time()
    clean_message(f"a <b>\n{fragment * (8_000 // len(fragment))}</b> &amp; b")
    clean_message(f"@a\n{fragment * (8_000 // len(fragment))} > b")
    assert time.process_time() - start_time < 1

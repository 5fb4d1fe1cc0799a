import json
import random
import re

import pytest

from latent_chat.corpus import Conversation, Corpus, ReadOptions, Turn
from latent_chat.errors import InputError

HEADER = ("Ticket ID", "Created at", "Author", "Author role", "Message")
ROWS = [
    ("7", "2024-03-01 09:58", "Ann Lee", "customer", "Hello."),
    ("7", "2024-03-01 09:59", "ann lee", "customer", "It broke."),
    ("7", "2024-03-01 10:00", "", "system", "Bob joined"),
    ("7", "2024-03-01 10:02", "Bob", "agent", "Sorry!"),
    ("7", "2024-03-01 10:04", "Ann Lee", "customer", "Fine."),
    ("8", "2024-03-01 10:01", "Visitor 12", "customer", "Open today?"),
    ("8", "2024-03-01 10:03", "Cy", "agent", "Until six."),
]
PAIRS = [("Hello. It broke.", "Sorry!"), ("Open today?", "Until six.")]
CUSTOMER_PAIR = ("Sorry!", "Fine.")


def format_table(rows, header=HEADER):
    return "".join(";".join(row) + "\n" for row in [header, *rows])


def format_timed_log(*times):
    rows = [("1", time, "AB"[i % 2], str(i)) for i, time in enumerate(times)]
    return format_table(rows, ("chat", "time", "speaker", "text"))


@pytest.mark.parametrize("seed", range(5))
def test_rows_in_any_order_give_the_same_pairs(write_file, read_pairs, seed):
    rows = random.Random(seed).sample(ROWS, len(ROWS))
    records = [dict(zip(HEADER, row, strict=True)) for row in rows]
    assert read_pairs(write_file("log.csv", format_table(rows))) == PAIRS
    assert read_pairs(write_file("log.json", json.dumps(records))) == PAIRS
    assert read_pairs(write_file("log.jsonl", "\n".join(map(json.dumps, records)))) == PAIRS


def test_messages_inside_a_ticket_are_ordered_by_time(write_file, read_pairs):
    comments = [{"author": {"name": row[2], "role": row[3]}, "body": row[4], "sent": row[1]} for row in ROWS[4::-1]]
    assert (
        read_pairs(write_file("tickets.json", json.dumps({"tickets": [{"id": 7, "comments": comments}]}))) == PAIRS[:1]
    )


def test_ties_in_a_newest_first_log_are_reversed_too(write_file, read_pairs):
    assert read_pairs(write_file("log.csv", format_timed_log("10:01", "10:00", "10:00"))) == [("2", "1"), ("1", "0")]
    assert read_pairs(write_file("log.csv", format_timed_log("10:00", "10:00", "10:01"))) == [("0", "1"), ("1", "2")]


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ("10", "9"),
        ("45352,5", "45352,25"),
        ("2024-03-01T09:00:00Z", "2024-03-01T10:00:00+02:00"),
        ("01/02/2024 00:01", "31/01/2024 23:59"),
        ("2/1/24 12:01 AM", "1/31/24 11:59 PM"),
        ("01.02.2024 10:00", "01.02.2024 9:00"),
        ("01.02.2024 10.00", "01.02.2024 9.59.30"),
        ("1 Feb 2024 1:00 pm", "Feb 1, 2024 11:00 am"),
        ("2024年3月1日 下午1:00", "2024年3月1日 上午11:00"),
    ],
)
def test_time_formats_sort_correctly(write_file, read_pairs, later, earlier):
    assert read_pairs(write_file("log.csv", format_timed_log(later, earlier))) == [("1", "0")]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (("01/02/2024", "02/01/2024"), "line 3: the order depends on whether the day or the month"),
        (("13/02/2024", "02/13/2024"), "line 2: the date has its day first, but not in line 3"),
        (("10:00", "soon"), "line 3: the time is not in a known format"),
        (("2024-01-31 23:59", "00:01"), "line 3: this time has no date"),
        (("10:00", ""), "line 3: this message has no time"),
    ],
)
def test_ambiguous_or_invalid_times_are_errors(write_file, read_pairs, times, message):
    with pytest.raises(InputError, match=message):
        read_pairs(write_file("log.csv", format_timed_log(*times)))


def test_speakers_are_names_and_not_roles(write_file):
    assert [conversation.speakers for conversation in Corpus(write_file("log.csv", format_table(ROWS)))] == [
        {"Ann Lee", "ann lee", "Bob"},
        {"Cy"},
    ]


@pytest.mark.parametrize(
    ("reply_as", "expected"),
    [
        (None, PAIRS),
        (("Assistant",), PAIRS),
        (("bob",), PAIRS[:1]),
        (("Cy", "Ann Lee"), [CUSTOMER_PAIR, PAIRS[1]]),
        (("user", "agent"), [PAIRS[0], CUSTOMER_PAIR, PAIRS[1]]),
    ],
)
def test_reply_as_selects_replies_and_counts_the_others(write_file, reply_as, expected):
    corpus = Corpus(write_file("log.csv", format_table(ROWS)), ReadOptions(reply_as=reply_as))
    for _ in range(2):
        assert [pair for conversation in corpus for pair in conversation.pairs] == expected
        assert corpus.skipped.total() == 3 - len(expected)


@pytest.mark.parametrize("reply_as", [("Rob",), ("Cy", "Rob")])
def test_reply_as_name_that_matches_nobody_is_an_error(write_file, read_pairs, reply_as):
    with pytest.raises(InputError, match="--reply-as Rob matches nobody; did you mean 'Bob'"):
        read_pairs(write_file("log.csv", format_table(ROWS)), reply_as=reply_as)


def test_reply_as_needs_speakers(write_file, read_pairs):
    with pytest.raises(InputError, match="names no speakers"):
        read_pairs(write_file("a.tsv", "hi\thello\n"), reply_as=("Bob",))


def test_columns_option_names_the_columns_of_a_log(write_file, read_pairs):
    path = write_file(
        "log.csv", format_table([row for row in ROWS[::-1] if row[2]], ("Fall", "Zeit", "Von", "Art", "Inhalt"))
    )
    assert read_pairs(path, columns=("Fall", "Von", "Inhalt", "Zeit")) == [PAIRS[0], CUSTOMER_PAIR, PAIRS[1]]
    assert read_pairs(path, columns=("text=Inhalt", "role=Art", "time=Zeit", "conversation=Fall")) == PAIRS


def test_unknown_column_that_may_name_the_conversation_is_an_error(write_file, read_pairs):
    path = write_file("log.csv", "Fall,speaker,text\n1,Ann,hi\n2,Bob,ho\n2,Cy,ha\n")
    with pytest.raises(InputError, match="whether one of the columns Fall names the conversation"):
        read_pairs(path)
    assert read_pairs(path, columns=("conversation=Fall",)) == [("ho", "ha")]
    for columns in [("speaker", "text"), ("conversation=",)]:
        assert read_pairs(path, columns=columns) == [("hi", "ho"), ("ho", "ha")]


def test_private_notes_are_removed_and_counted(write_file):
    corpus = Corpus(write_file("log.csv", "chat,from,text,public\n1,A,hi,true\n1,B,rude man,FALSE\n1,B,hello,true\n"))
    assert [conversation.pairs for conversation in corpus] == [[("hi", "hello")]]
    assert "private notes left out: 1" in corpus.describe()[0]


@pytest.mark.parametrize(
    ("column", "visible", "hidden"),
    [
        ("Public", "WAHR", "FALSCH"),
        ("Internal", "N", "Y"),
        ("Visibility", "Public", "Private"),
        ("part_type", "comment", "note"),
        ("Message type", "chat", "Internal_Note"),
        ("IsPublished", "true", "false"),
        ("Visibility", "AllUsers", "InternalUsers"),
        ("is_draft", "0.0", "1.0"),
        ("IsDeleted", "false", "true"),
        ("Type", "Email", "Draft"),
        ("Art", "Antwort", "Interne Notiz"),
        ("State", "published", "draft"),
        ("via", "email", "internal-note"),
    ],
)
def test_visibility_columns_remove_private_notes(write_file, read_pairs, column, visible, hidden):
    rows = [("1", "A", "hi", visible), ("1", "B", "rude man", hidden), ("1", "B", "hello", visible)]
    assert read_pairs(write_file("log.csv", format_table(rows, ("chat", "from", "text", column)))) == [("hi", "hello")]


@pytest.mark.parametrize(
    ("header", "later", "earlier"),
    [
        ("Updated at", "10:01", "10:00"),
        ("Created at;Comment created at", "9:00;10:01", "9:00;10:00"),
        ("Date;Updated at", "2024-01-02;9:00", "2024-01-01;10:00"),
        ("Datum;Uhrzeit", "14.01.2024;09:00:00.000000 AM", "13.01.2024;10:00:00.000000 AM"),
    ],
)
def test_message_time_is_preferred_to_other_times(write_file, read_pairs, header, later, earlier):
    rows = [("1", "B", "hello", later), ("1", "A", "hi", earlier)]
    assert read_pairs(write_file("log.csv", format_table(rows, ("chat", "from", "text", header)))) == [("hi", "hello")]


def test_row_of_units_is_not_a_message(write_file, read_pairs):
    assert read_pairs(write_file("log.csv", format_table([("", "(UTC)", "name", "", "text"), *ROWS]))) == PAIRS


def test_rounded_ids_are_an_error(write_file, read_pairs):
    with pytest.raises(InputError, match="line 2: a spreadsheet has rounded"):
        read_pairs(write_file("log.csv", format_table([("1,23457E+15", *row[1:]) for row in ROWS])))


def test_html_bodies_are_read_as_their_text(write_file, read_pairs):
    rows = [("1", "A", "Is <p> a tag?"), ("1", "B", "<p>Yes &amp; <b>no</b>.<br>Bye</p>")]
    log = "".join("\t".join(row) + "\n" for row in [("chat", "from", "text"), *rows])
    assert read_pairs(write_file("log.tsv", log)) == [("Is <p> a tag?", "Yes & no. Bye")]


def test_columns_beside_pairs_give_names_roles_tickets_and_visibility(write_file):
    rows = ["7,Ann Lee,Bob,hi,ho,yes", "7,Ann Lee,Bob,why,rude man,no", "7,Ann Lee,Bob,ha,he,yes", "8,,Cy,hm,hey,yes"]
    path = write_file("a.csv", "\n".join(["Ticket,Customer name,Agent,Question,Agent reply,Public", *rows]))
    first, second = Corpus(path)
    turns = [Turn("hi", "user"), Turn("ho", "assistant", True), Turn("ha", "user"), Turn("he", "assistant", True)]
    assert first == Conversation(turns, None, {"Ann Lee", "Bob"}, "Ann Lee")
    assert (second.pairs, second.speakers, second.customer) == ([("hm", "hey")], {"Cy"}, None)


def test_borrowed_options_apply_where_they_can(write_file):
    def read_borrowed(data):
        options = ReadOptions(columns=("Fall", "Von", "Inhalt"), reply_as=("Bob",))
        return [pair for conversation in Corpus(data, options, borrowed=True) for pair in conversation.pairs]

    assert read_borrowed(write_file("log.csv", "Fall,Von,Inhalt\n1,Ann,hi\n1,Bob,ho\n1,Ann,bye\n")) == [("hi", "ho")]
    for bare in (
        write_file("a.tsv", "hi\tho\n"),
        write_file("a.jsonl", '{"query": "hi", "reply": "ho"}'),
        [("hi", "ho")],
    ):
        assert read_borrowed(bare) == [("hi", "ho")]


def test_bots_are_context_and_agents_share_a_turn(write_file):
    rows = ["Ann,end-user,It broke.", "Ada,bot,One moment.", "Bob,agent,Sorry.", "Cy,admin,Fixed.", "Ann,end-user,Ta."]
    corpus = Corpus(write_file("log.csv", "\n".join(["author,role,text", *rows])))
    (conversation,) = corpus
    assert conversation.turns == [
        Turn("It broke.", "user"),
        Turn("One moment.", "assistant"),
        Turn("Sorry. Fixed.", "assistant", is_reply=True),
        Turn("Ta.", "user"),
    ]
    assert (conversation.pairs, conversation.customer) == ([("It broke.", "Sorry. Fixed.")], "Ann")
    assert corpus.skipped == {"reply by a bot": 1, "reply by a customer": 1}


@pytest.mark.parametrize(
    ("header", "customer", "agent"),
    [
        ("author", "Visitor 12", "Bob"),
        ("author", "Ann", "Acme Support"),
        ("author,inbound", "Ann,True", "Bob,False"),
        ("author,is_staff", "Ann,0", "Bob,1"),
        ("author,Direction", "Ann,in", "Bob,out"),
        ("author,ActorType", "Ann,EndUser", "Bob,Techniker"),
        ("author,Message type", "Ann,incoming", "Bob,outgoing"),
        ("sender type,Message type", "Contact,incoming", "User,outgoing"),
        ("author,Requester", "Ann,Ann", "Bob,Ann"),
    ],
)
def test_only_agents_reply_where_the_file_tells_them_from_customers(write_file, read_pairs, header, customer, agent):
    log = f"ticket,{header},text\n1,{customer},hi\n1,{agent},hello\n1,{customer},bye\n"
    assert read_pairs(write_file("log.csv", log)) == [("hi", "hello")]


def test_error_for_a_log_without_agents_gives_working_advice(write_file, read_pairs):
    path = write_file("log.csv", "role,text\nuser,hi\nbot,hello\n")
    with pytest.raises(InputError, match=r"reply by a bot: 1.*--reply-as, from bot, user"):
        read_pairs(path)
    assert read_pairs(path, reply_as=("bot",)) == [("hi", "hello")]


@pytest.mark.parametrize(
    ("column", "visible", "hidden"),
    [
        ("Visibility", "Tier 0", "Tier 2"),
        ("Public", "kyllä", "ei"),
        ("Audience", "a", "b"),
        ("Shown to customer", "1", "0"),
        ("Comment type", "A1", "B2"),
        ("Group", "Sales", "Internal"),
        ("Recipients", "all", "agents"),
        ("Note?", "no", "yes"),
        ("Type", "MESSAGE", "COMMENT"),
    ],
)
def test_unknown_visibility_stops_the_read_and_its_advice_works(write_file, read_pairs, column, visible, hidden):
    rows = [("1", "A", "hi", visible), ("1", "B", "rude man", hidden), ("1", "B", "hello", visible)]
    path = write_file("log.csv", format_table(rows, ("chat", "from", "text", column)))
    for columns in (None, ("chat", "from", "text")):
        with pytest.raises(InputError, match="private note") as error:
            read_pairs(path, columns=columns)
    public, private, ignore = re.findall(r"'(\w+=[^']+)'", str(error.value))
    assert read_pairs(path, columns=(public.replace("VALUE", visible),)) == [("hi", "hello")]
    assert read_pairs(path, columns=("chat", "from", "text", private.replace("VALUE", hidden))) == [("hi", "hello")]
    assert read_pairs(path, columns=(ignore,)) == [("hi", "rude man hello")]


def test_categories_beside_pairs_are_not_visibility(write_file, read_pairs):
    faq = "Question,Answer,Type,Category,Published\nhi,ho,Video,Notes,2024-01-31\nha,he,System,All,\n"
    assert read_pairs(write_file("faq.csv", faq)) == [("hi", "ho")]


def test_empty_public_cell_is_never_a_reply(write_file, read_pairs):
    log = "chat,from,text,public\n1,A,hi,x\n1,B,hello,x\n1,C,rude man,\n"
    assert read_pairs(write_file("log.csv", log)) == [("hi", "hello")]


def test_media_placeholders_and_empty_messages_are_not_turns(write_file, read_pairs):
    log = "from,text\nA,hi\nB,[image]\nB,\nB,hello\nA,<Media omitted>\n"
    assert read_pairs(write_file("log.csv", log)) == [("hi", "hello")]


@pytest.mark.parametrize(
    "times",
    [("23:58", "23:59", "00:01", "00:02"), ("11:58 PM", "12:01 AM", "12:02 AM"), ("17:00", "17:01", "9:00", "22:30")],
)
def test_clock_times_continue_across_midnight(write_file, read_pairs, times):
    expected = [(str(index), str(index + 1)) for index in range(len(times) - 1)]
    header, *lines = format_timed_log(*times).splitlines(keepends=True)
    for rows in (lines, lines[::-1]):
        assert read_pairs(write_file("log.csv", header + "".join(rows))) == expected


def test_conversation_id_is_copied_down_only_under_merged_cells(write_file, read_pairs):
    merged = "chat,from,text\n1,A,hi\n,B,ho\n2,A,ha\n,B,he\n"
    assert read_pairs(write_file("log.csv", merged)) == [("hi", "ho"), ("ha", "he")]
    with pytest.raises(InputError, match="line 4: this message has no conversation"):
        read_pairs(write_file("log.csv", "chat,from,text\n1,A,hi\n1,B,ho\n,C,stranger\n"))


def test_overlapping_exports_are_deduplicated(write_file, read_pairs):
    rows = "1,7,A,10:00,hi\n2,7,B,10:01,ho\n"
    assert read_pairs(write_file("log.csv", "id,chat,from,time,text\n" + rows * 2)) == [("hi", "ho")]


def test_report_counts_cleaning_and_reply_words(write_file):
    log = "role,text\ncustomer,@acme It broke.\nagent,@ann So sorry. ^JK\nnote,rude man\n"
    pairs = "It broke.\t@ann So sorry. ^JK\nWhen?\tOn Monday.\n"
    corpus = Corpus([write_file("log.csv", log), write_file("pairs.tsv", pairs)])
    assert [conversation.pairs[0][1] for conversation in corpus] == ["So sorry.", "So sorry.", "On Monday."]
    assert (corpus.report.raw_reply_word_count, corpus.report.reply_word_count) == (10, 6)
    assert corpus.report.removed == {"private notes": 1}
    assert sorted(corpus.report.cleaned.values()) == [2, 3]

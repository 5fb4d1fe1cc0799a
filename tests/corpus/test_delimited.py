"""Encodings, compression, quoting, headers, footers and malformed rows of delimited files."""

import bz2
import csv
import gzip
import io
import json
import lzma
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from latent_chat.corpus import Corpus
from latent_chat.corpus.cleaning import clean_message
from latent_chat.errors import InputError

WESTERN = [("I’m at the café", "It’s £5, isn’t it?"), ("<unk> </s>", "Très bien")]
CHINESE = [("你好", "你好吗"), ("在吗", "在的，请讲")]
RUSSIAN = [("Где мой заказ?", "Он уже в пути")]
POLISH = [("Dzień dobry, gdzie jest moja przesyłka?", "Już sprawdzam, proszę czekać")]


def format_tsv(pairs):
    return "".join(f"{query}\t{reply}\n" for query, reply in pairs)


@pytest.mark.parametrize("ascii_rows", [0, 5_000])
@pytest.mark.parametrize(
    ("pairs", "encoding"),
    [
        *((WESTERN, encoding) for encoding in ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-32")),
        *((CHINESE, encoding) for encoding in ("utf-8", "gbk", "utf-16")),
        (RUSSIAN, "cp1251"),
        (POLISH, "cp1250"),
        ([("Siparişim nerede?", "Teşekkürler, bakıyorum")], "cp1254"),
    ],
)
def test_encoding_is_detected_after_any_number_of_ascii_rows(write_file, read_pairs, pairs, encoding, ascii_rows):
    pairs = [("how are you", "fine")] * ascii_rows + pairs
    assert read_pairs(write_file("a.tsv", format_tsv(pairs), encoding)) == pairs


def test_encoding_option(write_file, read_pairs):
    path = write_file("a.tsv", "ok\tok\nпривет\tздравствуй\n", "cp1251")
    assert read_pairs(path, encoding="cp1251")[1] == ("привет", "здравствуй")
    with pytest.raises(InputError, match="line 2: not valid utf-8"):
        read_pairs(path, encoding="utf-8")
    with pytest.raises(InputError, match="'klingon' is unknown"):
        read_pairs(path, encoding="klingon")


@pytest.mark.parametrize("pairs", [WESTERN, CHINESE, RUSSIAN * 2, POLISH * 2])
def test_corrupt_line_does_not_change_the_detected_encoding(write_file, read_pairs, pairs):
    with pytest.raises(InputError, match="line 11: not valid utf-8"):
        read_pairs(write_file("a.tsv", format_tsv(pairs * 5).encode() + b"caf\xe9\tyes\n"))


@pytest.mark.parametrize("compress", [gzip.compress, bz2.compress, lzma.compress])
def test_compression_is_detected_from_the_content(write_file, read_pairs, compress):
    assert read_pairs(write_file("data", compress(format_tsv(CHINESE).encode("gbk")))) == CHINESE


@pytest.mark.parametrize(
    "text",
    [
        "Query;Reply\r\nhi there;yes, hello\r\n",
        "Frage;Antwort\nhi there;yes, hello\n",
        "Question;Réponse\n(text);[free text]\nhi there;yes, hello\n",
        "Question;Answer\n问题;回答\nhi there;yes, hello\n",
        "sep=;\nhi there;yes, hello\n",
        'Chats of March\n\nExported by,Ann\nBOT_RESPONSE , User input,\n"yes, hello",hi there,\n,,\n\n',
        "Chats of March\t\n\t\nhi there\tyes, hello\n",
        "问题\t回答\n \nhi there\tyes, hello\n问题\t回答\n",
        "hi\u2028there\tyes, hel\0lo\t\n",
        '"hi there"\t"yes, hello"\n',
        'hi there\t"yes, hello"\n',
        json.dumps({"query": "hi\u2028there", "reply": " yes, hello\0"}),
    ],
)
def test_irregular_layouts_give_the_same_pair(write_file, read_pairs, text):
    assert read_pairs(write_file("data.txt", text)) == [("hi there", "yes, hello")]


def test_lone_surrogate_is_replaced(write_file, read_pairs):
    assert read_pairs(write_file("a.jsonl", '["cut \\ud83d", 12.50]')) == [("cut \ufffd", "12.50")]


@pytest.mark.parametrize(
    "pairs",
    [
        [('"Stop', "why"), ("because", 'I said so"')],
        [("well", '"Stop'), ("because", 'I said so"')],
        [('"Hamlet"', "a play"), ("by whom", "guess")],
        [('"Yes," she said', "good")],
        [("say it", '"never closed')],
    ],
)
def test_quote_marks_in_plain_tsv_are_text(write_file, read_pairs, pairs):
    assert read_pairs(write_file("a.tsv", format_tsv(pairs))) == pairs


TEXTS = st.text('xy é,;"\t\n', max_size=8).map(lambda middle: f"x{middle}y")


@settings(max_examples=50, derandomize=True, deadline=None)
@given(
    pairs=st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=5),
    separator=st.sampled_from(",;\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_writer_output_round_trips(tmp_path_factory, read_pairs, pairs, separator, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("question", "answer"), *pairs])
    path = tmp_path_factory.getbasetemp() / "spreadsheet.txt"
    path.write_bytes(text.getvalue().encode())
    assert read_pairs(path) == pairs


def test_columns_by_name_or_number(write_file, read_pairs):
    path = write_file("a.csv", "Nr,Kunde,Antwort\n1,hallo,guten Tag\n")
    assert read_pairs(path, columns=("kunde", "ANTWORT")) == [("hallo", "guten Tag")]
    assert read_pairs(write_file("b.tsv", "x\tyes\tready\n"), columns=("3", "2")) == [("ready", "yes")]
    assert read_pairs(write_file("c.jsonl", '{"de": "hallo", "fr": "salut"}'), columns=("de", "fr")) == [
        ("hallo", "salut")
    ]
    with pytest.raises(InputError, match=r"asks for Kunde, Frage, but the columns are 'Nr', 'Kunde', 'Antwort'"):
        read_pairs(path, columns=("Kunde", "Frage"))
    with pytest.raises(InputError, match="expected QUERY,REPLY"):
        read_pairs(path, columns=("Kunde",))


@pytest.mark.parametrize("first", [("Question", "Go ahead"), ("(laughs)", "What?"), ("q", "a")])
def test_first_pair_is_not_taken_for_a_second_header(write_file, read_pairs, first):
    assert read_pairs(write_file("a.tsv", format_tsv([("query", "reply"), first, ("hi", "ho")]))) == [
        first,
        ("hi", "ho"),
    ]


SENTENCE_PAIRS = [(f"Where is parcel {index}?", f"It ships on day {index}.") for index in range(300)]


@pytest.mark.parametrize("header", ["", "question,answer\n"])
@pytest.mark.parametrize("index", [0, 150, 300])
@pytest.mark.parametrize("malformed_row", [b"no separator", b"one,too,many", b'"not closed,b', b'"a"b,c', b"caf\xe9,b"])
def test_a_few_malformed_rows_are_skipped_counted_and_shown(write_file, caplog, header, index, malformed_row):
    pairs = [(f"{query} Déjà?", reply) for query, reply in SENTENCE_PAIRS]
    rows = [",".join(pair).encode() for pair in pairs]
    rows.insert(index, malformed_row)
    corpus = Corpus(write_file("a.csv", header.encode() + b"\n".join(rows)))
    assert [pair for conversation in corpus for pair in conversation.pairs] == pairs
    assert corpus.report.removed == {"malformed rows": 1}
    expected = f"malformed rows left out: 1 (line {index + 1 + bool(header)}: "
    assert expected in corpus.describe()[0] and expected in caplog.text


def test_many_malformed_rows_are_an_error(write_file, read_pairs):
    with pytest.raises(InputError, match=r"line 301: expected 2 columns.*30 of 330 rows are malformed"):
        read_pairs(write_file("a.tsv", format_tsv(SENTENCE_PAIRS) + "alone\n" * 30))


@pytest.mark.parametrize("row_count", [2, 255, 256, 300])
@pytest.mark.parametrize("footer", ["Total\t2", "TOTAL:\t", "Grand total\t2 rows\n\n", "合计\t2", "Total: 2 records"])
def test_total_footer_is_not_a_pair(write_file, read_pairs, row_count, footer):
    pairs = SENTENCE_PAIRS[:row_count]
    assert read_pairs(write_file("a.tsv", format_tsv([("question", "answer"), *pairs]) + footer)) == pairs


@pytest.mark.parametrize("pair", [("Total?", "12"), ("Total cost", "ten pounds"), ("Hello", "Hi"), ("i see", "fine")])
def test_short_pair_is_neither_header_nor_footer(write_file, read_pairs, pair):
    pairs = [pair, *SENTENCE_PAIRS[:9], pair]
    assert read_pairs(write_file("a.tsv", format_tsv(pairs))) == pairs


@pytest.mark.parametrize(
    "header", [("Kysymys", "Vastaus"), ("Swali", "Jibu"), ("Klausimas", "Mūsų atsakymas"), ("質問", "回答")]
)
def test_header_in_another_language_is_not_a_pair(write_file, read_pairs, header):
    assert read_pairs(write_file("a.tsv", format_tsv([header, *SENTENCE_PAIRS[:3]]))) == SENTENCE_PAIRS[:3]


def test_unknown_header_with_the_replies_first_is_an_error(write_file, read_pairs):
    path = write_file("a.tsv", format_tsv([("Jibu", "Swali"), *(pair[::-1] for pair in SENTENCE_PAIRS[:3])]))
    with pytest.raises(InputError, match="whether 'Jibu' or 'Swali' holds the queries"):
        read_pairs(path)
    assert read_pairs(path, columns=("Swali", "Jibu")) == read_pairs(path, columns=("2", "1")) == SENTENCE_PAIRS[:3]


def test_markdown_table(write_file, read_pairs):
    assert read_pairs(write_file("a.txt", "| Question | Answer |\n|---|:--|\n| hi | ho |\n")) == [("hi", "ho")]


@settings(max_examples=100, derandomize=True, deadline=None)
@given(
    st.lists(
        st.lists(st.sampled_from(["a", " ", "@b ", "&amp;", "<p>", " ^JK", "Ã©", "\n", "--"])).map("".join), min_size=2
    )
)
def test_batched_cleaning_equals_cleaning_each_text(texts):
    pairs = list(pairwise(texts))
    expected = [(clean_message(query), clean_message(reply)) for query, reply in pairs]
    assert [pair for conversation in Corpus(pairs) for pair in conversation.pairs] == expected

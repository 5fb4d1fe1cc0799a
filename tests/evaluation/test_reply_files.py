import pytest

from latent_chat.corpus import Corpus
from latent_chat.errors import InputError
from latent_chat.evaluation.cases import read_evaluation_set
from latent_chat.evaluation.reply_files import read_reply_file
from latent_chat.evaluation.systems import SystemSpecs


@pytest.fixture
def corpus(tmp_path, write_lines):
    """Five rows that give three cases: "Hi" with two references, "Hey, you", and "Hi" again."""
    rows = ["Hi\tHello", "Hi\tHey", "Hey, you\tBye", "Lost\t", "Hi\tYo"]
    return Corpus(write_lines(tmp_path / "pairs.tsv", rows))


@pytest.fixture
def read_lines(corpus, tmp_path, write_lines):
    return lambda lines: read_reply_file(write_lines(tmp_path / "replies", lines), read_evaluation_set(corpus))


def get_texts(reply_lists):
    return [[reply.text for reply in replies] for replies in reply_lists]


@pytest.mark.parametrize(
    "content",
    [
        b"one\n\nthree\n",
        b"one\n\nthree\n\n",
        b"one\nagain\n\nlost\nthree",
        "one\r\n\r\nthree\r\n".encode("utf-16"),
        b'{"query": "Hey, you", "replies": []}\n{"query": "Hi ", "replies": [{"text": "one", "keyword": null}]}\n\n'
        b'{"query": "Hi", "replies": ["three"]}',
    ],
)
def test_replies_align_with_rows_or_cases(corpus, tmp_path, content):
    (path := tmp_path / "replies").write_bytes(content)
    assert get_texts(read_reply_file(path, read_evaluation_set(corpus))) == [["one"], [], ["three"]]
    assert get_texts(read_reply_file(path, read_evaluation_set(corpus, limit=2))) == [["one"], []]


@pytest.mark.parametrize(
    "lines",
    [
        ["a b </s>", "<s> c d</s> <pad> <pad>", "e f <EOS> junk"],
        ["Hi\ta b", "Hey, you\tc d", "Hi\te f"],
        ["query\treply", "hi\ta b </s>", "hey , you\tc d", "hi\te f"],
        ["Hi\ta b", "Hi\ta b", "Hey, you\tc d", "Lost\tg", "Hi\te f"],
        ["1\ta b", "2\tc d", "3\te f"],
        [["a b"], ["c d"], ["e f"]],
        [["a", "b", "</s>"], ["c", "d"], ["e", "f"]],
        ["[", '"a b",', '"c d",', '"e f"', "]"],
        [{"query": query, "response": text} for query, text in [("Hi", "a b"), ("Hey, you", "c d"), ("Hi", "e f")]],
        [["Hi", "a b"], ["Hey, you", "c d"], ["Hi", "e f"]],
        [{"responses": ["reference"], "response": text} for text in ("a b", "c d", "e f")],
        [{"prediction": text} for text in ("a b", "c d", "e f")],
        ["S-1\they", "H-1\t-0.1\tc@@ d", "D-1\t-0.1\tc d", "D-0\t-0.2\ta b", "D-2\t-0.3\te f"],
    ],
)
def test_single_reply_formats_give_the_same_replies(read_lines, lines):
    assert get_texts(read_lines(lines)) == [["a b"], ["c d"], ["e f"]]


NBEST_LISTS = [["a b", "c"], ["d", "e f"], ["g", "h"]]
NBEST_ROWS = [(index, text) for index, texts in enumerate(NBEST_LISTS) for text in texts]
QUERIES = ["Hi", "Hey, you", "Hi"]


@pytest.mark.parametrize(
    "lines",
    [
        NBEST_LISTS,
        [text for _, text in NBEST_ROWS],
        [f"-1.5 ||| {text}" for _, text in NBEST_ROWS],
        [f"{index} ||| {text} ||| F0= -3.0 ||| -1.5" for index, text in NBEST_ROWS],
        [f"{QUERIES[index]}\t{text}" for index, text in NBEST_ROWS],
        [{"query": QUERIES[index], "response": text} for index, text in NBEST_ROWS],
        ["\t".join(row) for row in NBEST_LISTS],
        ["\t".join([query, *row]) for query, row in zip(QUERIES, NBEST_LISTS, strict=True)],
        [
            {"messages": [{"role": "user", "content": q}], "replies": r}
            for q, r in zip(QUERIES, NBEST_LISTS, strict=True)
        ],
    ],
)
def test_nbest_formats_give_the_same_lists(read_lines, lines):
    assert get_texts(read_lines(lines)) == NBEST_LISTS


def test_score_column_is_read_as_the_score(read_lines):
    reply_lists = read_lines(["Hi\tone\t-1.5", "Hey, you\t42", "Hi\t-2e-1\tthree"])
    assert [(reply.text, reply.score) for (reply,) in reply_lists] == [("one", -1.5), ("42", 0), ("three", -0.2)]


def test_reply_that_starts_with_a_bracket_is_not_json(read_lines):
    assert get_texts(read_lines(["[name], hello", "b", "c"])) == [["[name], hello"], ["b"], ["c"]]


def test_unsegmented_chinese_arrays_are_nbest_lists(read_lines):
    assert get_texts(read_lines([["我不知道", "好的"]] * 3)) == [["我不知道", "好的"]] * 3
    assert get_texts(read_lines([["我", "不", "知道"]] * 3)) == [["我 不 知道"]] * 3


def test_sampled_case_of_a_repeated_query_gets_its_own_row(corpus, tmp_path, write_lines):
    path = write_lines(tmp_path / "replies", ["Hi\tHello", "Hey, you\tBye", "Hi\tYo"])
    for seed in range(6):
        evaluation_set = read_evaluation_set(corpus).sample_cases(1, seed)
        assert get_texts(read_reply_file(path, evaluation_set)) == [evaluation_set.cases[0].references[:1]]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["one", "two"], "has 2 replies, but the data has 3 queries in 5 rows"),
        ([], "has 0 replies"),
        (["900 ||| one"], "replies for row 900, but the data has 5 rows"),
        ([{"query": "Hi", "replies": ["a"]}], "no row for 1 of the queries, such as 'Hey, you'"),
        ([{"query": "Hi", "replies": ["a"]}, {"query": "Hey", "other": "b"}], "line 2: expected"),
        ([{"query": "Hi", "replies": [None]}], "line 1: expected"),
        (['{"query": "Hi", '], "line 1: expected"),
    ],
)
def test_invalid_file_is_rejected(read_lines, lines, message):
    with pytest.raises(InputError, match=message):
        read_lines(lines)


def test_system_names_are_unique(corpus, tmp_path, write_lines):
    paths = [write_lines(tmp_path / name, "abc") for name in ("a.txt", "a.out", "b.txt", "random.txt")]
    names = [system.name for system in SystemSpecs([], paths).collect_replies(read_evaluation_set(corpus))]
    assert names == [str(paths[0]), str(paths[1]), "b", str(paths[3])]

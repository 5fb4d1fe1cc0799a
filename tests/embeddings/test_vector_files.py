import bz2
import gzip
import io
import lzma
import random
import zipfile

import numpy as np
import pytest

from latent_chat.embeddings import vector_files
from latent_chat.embeddings.vector_files import read_vectors
from latent_chat.errors import InputError

WORDS = ["7", "的", "café", *(f"w{index}" for index in range(400))]
VECTORS = np.random.default_rng(0).normal(size=(len(WORDS), 5)).astype("<f4")
HEADER = f"{len(WORDS)} 5\n".encode()


def encode_text(separator=" ", end="\n"):
    return "".join(
        separator.join([word, *map(str, row)]) + end for word, row in zip(WORDS, VECTORS, strict=True)
    ).encode()


def encode_binary(end=b""):
    return HEADER + b"".join(
        word.encode() + b" " + row.tobytes() + end for word, row in zip(WORDS, VECTORS, strict=True)
    )


def create_zip(content, names=("vectors.txt",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


LAYOUTS = {
    "glove": encode_text(),
    "tabs": encode_text("\t"),
    "windows": b"\xef\xbb\xbf" + encode_text(end="\r\n") + b"\r\n",
    "word2vec": HEADER + encode_text(end=" \n"),
    "binary": encode_binary(),
    "binary with line ends": encode_binary(b"\n"),
}


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content, tokens):
        path = tmp_path / ("vectors.zip" if content.startswith(b"PK") else "vectors")
        path.write_bytes(content)
        return read_vectors(path, tokens)

    return write_and_read


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress, create_zip])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_formats_and_compressions_give_the_same_vectors(read_content, monkeypatch, layout, compress):
    monkeypatch.setattr(vector_files, "MAX_RECORD_SIZE", 101)  # Records now cross block boundaries.
    vectors, in_file = read_content(compress(LAYOUTS[layout]), ["absent", *WORDS[::-1]])
    np.testing.assert_array_equal(vectors, np.vstack([np.zeros(5), VECTORS[::-1]]))
    assert in_file.tolist() == [False] + [True] * len(WORDS)


def test_exact_match_takes_precedence_over_first_normalized_match(read_content):
    content = "Apple 1\napple 2\napple 3\nPARIS 4\nParis 5\nＯＫ 6\ncafe\u0301 7\n".encode()
    assert read_content(content, ["apple", "paris", "ok", "café"])[0].ravel().tolist() == [2, 4, 6, 7]


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_encoding_of_a_text_file_is_detected(read_content, encoding):
    words = ["the", "我们", "今天", "非常", "喜欢", "学习", "中国", "朋友"]
    content = "".join(f"{word} {index}\n" for index, word in enumerate(words)).encode(encoding)
    assert read_content(content, words)[0].ravel().tolist() == list(range(len(words)))


def test_words_may_contain_spaces(read_content):
    content = b"the 1 1\n. . . 2 2\nAT_ a@b.example 3 3\ntop 10 4 4\n. 5 5\n"
    vectors, in_file = read_content(content, [". . .", "top 10", ".", "at"])
    assert vectors[:, 0].tolist() == [2, 4, 5, 0]
    assert in_file.tolist() == [True, True, True, False]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "line 1: not GloVe"),
        (b"hello there\n", "line 1: not GloVe"),
        (b"1 99999999\n", "line 1: not GloVe"),
        (b"a 1 2\nb 1\n", "line 2: expected a word and 2 numbers, found 1"),
        (b"a 1 2\nb 0.1 0.2 0.3\n", "line 2: expected a word and 2 numbers, found 3"),
        (b"2 2\na 1 x\nb 1 2\n", "line 2: expected a word and 2 finite"),
        (b"b 1 2\n\na 1 nan\n", "line 3: expected a word and 2 finite"),
        (b"3 2\na 1 2\n", "line 2: the file ends after 1 vectors"),
        (encode_binary()[:-3], "vector 403: truncated"),
        (gzip.compress(encode_text())[:-20], "cannot be read"),
        (create_zip(b"a 1", ["50d.txt", "100d.txt"]), "extract one of 50d.txt, 100d.txt"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_corrupt_file_is_reported_with_its_location(read_content, content, message):
    with pytest.raises(InputError, match=f"vectors.*{message}"):
        read_content(content, ["a"])


def test_missing_file_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"absent\.txt: No such file"):
        read_vectors(tmp_path / "absent.txt", ["a"])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_random_corruption_gives_finite_vectors_or_an_error_with_a_location(read_content, layout):
    rng = random.Random(0)
    for _ in range(40):
        content, offset = bytearray(LAYOUTS[layout]), rng.randrange(rng.choice([20, 5000]))
        content[offset : offset + rng.randrange(9)] = rng.randbytes(rng.randrange(9))
        try:
            assert np.isfinite(read_content(content, WORDS)[0]).all()
        except InputError as error:
            assert "vectors, line" in str(error) or "vectors, vector" in str(error)


@pytest.mark.parametrize(
    ("name", "words", "dimension", "expected_corners"),
    [
        ("glove/test_glove.txt", ["the", "हु", "into"], 50, [0.418, -1.1741]),
        ("word2vec_text/w2v_sample.txt", ["的", "."], 200, [0.209092, 0.385098]),
        ("word2vec_binary/euclidean_vectors.bin", ["the", "because"], 10, [0.421453, 2.670110]),
    ],
)
def test_published_samples(sample_data_directory, name, words, dimension, expected_corners):
    vectors, in_file = read_vectors(sample_data_directory / "formats" / name, words)
    assert in_file.all()
    assert vectors.shape == (len(words), dimension)
    assert [vectors[0, 0], vectors[-1, -1]] == pytest.approx(expected_corners, abs=1e-6)

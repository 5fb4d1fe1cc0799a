import gzip
import random
import unicodedata

import jieba
import pytest
import tensorflow as tf

from latent_chat.text.chinese import ChineseSegmenter

SENTENCES = [
    "今天下午我们去图书馆看书,好吗?",
    "王晓璐说她明天到杭研大厦找你",
    "他在中华人民共和国全国人民代表大会常务委员会工作",
    "我买了T恤和3.5斤苹果,AA制吧",
    "哈哈哈哈哈哈哈哈哈哈哈",
    "用C++写了100%的代码😀真棒",
    "龘靐齉爩㐀𠀀生僻字",
    "",
    "好",
]


@pytest.fixture(scope="module")
def segmenter():
    return ChineseSegmenter()


@pytest.fixture(scope="module")
def segment_with_jieba(tmp_path_factory):
    """Returns a function that joins jieba's words, with a space between a Chinese and a visible character."""
    tokenizer = jieba.Tokenizer()
    tokenizer.tmp_dir = tmp_path_factory.mktemp("jieba")

    def segment_text(text):
        result = ""
        for word in tokenizer.cut(text):
            boundary = result[-1:] + word[0]
            has_han = any(unicodedata.name(character, "").startswith("CJK UNIFIED") for character in boundary)
            result += " " + word if result and has_han and min(boundary) > " " else word
        return result

    return segment_text


def segment_texts(segmenter, texts):
    return [text.decode() for text in segmenter(tf.constant(texts, tf.string)).numpy()]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("我买了T恤", "我 买 了 T恤"),
        ("don't,café3.5привет😀😀", "don't,café3.5привет😀😀"),
        ("我说don't去café喝\ue000吧", "我 说 don't 去 café 喝 \ue000 吧"),
        (" 你好 世界\n再见 ", " 你好 世界\n再见 "),
        ("", ""),
    ],
)
def test_only_boundaries_at_chinese_characters_get_a_space(segmenter, text, expected):
    assert segment_texts(segmenter, [text]) == [expected]


def test_empty_batch_gives_empty_result(segmenter):
    assert segment_texts(segmenter, []) == []


def test_rows_match_jieba_alone_and_in_a_batch(segmenter, segment_with_jieba):
    texts = [*SENTENCES, "图书", "馆", "".join(SENTENCES) * 20]
    expected = list(map(segment_with_jieba, texts))
    assert segment_texts(segmenter, texts) == expected
    assert [segment_texts(segmenter, [text])[0] for text in texts] == expected


@pytest.mark.parametrize(
    "alphabet",
    ["".join(SENTENCES), "哈啊好的了不是一", "T恤AB超卡拉OK1.%-_γ射线 é\n", "".join(map(chr, range(0x4DB0, 0xA000)))],
    ids=["words", "ties", "mixed", "rare"],
)
def test_random_text_matches_jieba(segmenter, segment_with_jieba, alphabet):
    rng = random.Random(0)
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(30))) for _ in range(1000)]
    texts = [text for text in texts if all(unicodedata.category(character) != "Cn" for character in text)]
    assert segment_texts(segmenter, texts) == list(map(segment_with_jieba, texts))


@pytest.mark.slow
def test_lccc_corpus_matches_jieba(segmenter, segment_with_jieba, sample_data_directory):
    with gzip.open(sample_data_directory / "lccc/train.tsv.gz", "rt", encoding="utf-8") as lines:
        texts = [text for line in lines for text in line.rstrip("\n").split("\t")][::13]
    assert segment_texts(segmenter, texts) == list(map(segment_with_jieba, texts))


@pytest.mark.slow
def test_saved_model_needs_no_assets(segmenter, segment_with_jieba, tmp_path):
    tf.saved_model.save(segmenter, str(tmp_path))
    assert not list(tmp_path.glob("assets/*"))
    assert segment_texts(tf.saved_model.load(str(tmp_path)), SENTENCES) == list(map(segment_with_jieba, SENTENCES))

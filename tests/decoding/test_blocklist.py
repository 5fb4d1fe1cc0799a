import pytest

from latent_chat.decoding.blocklist import get_offensive_phrases, read_blocklist
from latent_chat.errors import InputError


def test_default_list_has_obscenities_and_slurs_with_their_inflections():
    expected = {"fuck", "fucks", "fucking", "shitty", "bitches", "bitch's", "wetbacks"}
    assert expected <= set(get_offensive_phrases("en"))


def test_tokens_with_an_offensive_root_are_blocked():
    tokens = ["fucked", "unfuckingreal", "horseshit", "shitstorm", "wankers", "dickheads", "whore's", "fags", "chinks"]
    assert {token.removesuffix("'s") for token in tokens} <= set(get_offensive_phrases("en", tokens))


def test_harmless_tokens_that_contain_a_root_are_allowed():
    tokens = [
        *["scunthorpe", "swanky", "mishit", "shitake", "wristwatch", "saltwater", "assess", "assembly", "cockpit"],
        *["dickens", "cumin", "japan", "japes", "fukushima", "fagioli", "snigger", "arsenal", "thorny", "pedometer"],
    ]
    assert get_offensive_phrases("en", tokens) == get_offensive_phrases("en")


def test_chinese_list_extends_the_english_list():
    assert set(get_offensive_phrases("zh")) >= {"傻逼", "他妈的", "婊子", *get_offensive_phrases("en")}


def test_neutral_words_are_allowed():
    english = {"gay", "lesbian", "kill", "god", "stupid", "sex", "sucks", "wang", "tied up", "assess", "spices", "hell"}
    chinese = {"奶奶", "妈妈", "奶", "性", "成人", "激情", "你妈", "靠背", "月经"}
    tokens = english | chinese | {"", "s"}
    assert tokens.isdisjoint(get_offensive_phrases("zh", tokens))


@pytest.mark.parametrize(
    ("encoding", "line_ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("gbk", "\r")]
)
def test_file_is_read_in_any_encoding_and_line_ending(tmp_path, encoding, line_ending):
    lines = ["Acme", "# competitors", "", "  money \t back ", "#1", "退款", "竞争对手", "Acme"]
    (tmp_path / "block.txt").write_bytes(line_ending.join(lines).encode(encoding))
    assert read_blocklist(tmp_path / "block.txt") == ["Acme", "money back", "#1", "退款", "竞争对手"]


def test_missing_file_raises_input_error(tmp_path):
    with pytest.raises(InputError, match=r"block\.txt: No such file"):
        read_blocklist(tmp_path / "block.txt")

import pytest

from latent_chat.corpus import Corpus, ReadOptions


@pytest.fixture
def write_file(tmp_path):
    """Writes text or bytes to a file in the test's directory, and returns its path."""

    def write_content(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return path

    return write_content


@pytest.fixture(scope="session")
def read_pairs():
    """Returns all pairs of a corpus, read with the given options."""

    def read_corpus(data, **options):
        return [pair for conversation in Corpus(data, ReadOptions(**options)) for pair in conversation.pairs]

    return read_corpus

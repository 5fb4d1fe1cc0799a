"""No file with a name holds unredacted text at any time, so none can remain after SIGKILL."""

import tempfile

from latent_chat.config import TextSettings
from latent_chat.text.prepared import prepare
from latent_chat.text.preprocessing import pipeline
from tests.corpora import InMemoryCorpus, build_chat


def test_spool_is_unlinked_and_cache_is_redacted(tmp_path, monkeypatch):
    def list_files():
        return [path for path in tmp_path.rglob("*") if path.is_file()]

    def write_turns_after_listing(*arguments):
        listings.append(list_files())  # The whole corpus is in the spool by now.
        return write_turns(*arguments)

    listings, write_turns = [], pipeline.write_turns
    monkeypatch.setattr(pipeline, "write_turns", write_turns_after_listing)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    chat = build_chat(
        "Call 415-555-0132", "Mail zelda@hyrule.com, Quill. My password is swordfish.", speakers={"Quill"}
    )
    prepare(InMemoryCorpus([chat]), None, TextSettings(min_conversation_count=1), tmp_path / "cache")
    assert listings == [[]]
    content = b"".join(path.read_bytes() for path in list_files()).lower()
    assert b"mail [email]. my password is [password]." in content
    assert [secret for secret in (b"zelda", b"hyrule", b"swordfish", b"quill", b"0132") if secret in content] == []

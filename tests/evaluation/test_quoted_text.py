"""The privacy of what `evaluate` and `rate write` store: the cache, the report, the sheets and the key."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from latent_chat.corpus import Corpus
from latent_chat.evaluation.shared_wording import SharedWording
from latent_chat.text.vocabulary import SPECIAL_TOKENS, Vocabulary

pytestmark = pytest.mark.slow

RELEASED_RUN = Path(__file__).parents[1] / "released/format_1/seq2seq"
DETAILS = ["4111 1111 1111 1111", "ida@example.org", "Quentin"]
RARE_WORDING = ["zucchini", "my parcel your"]


@pytest.fixture
def data(tmp_path, write_lines):
    """Three conversations share their wording. The secrets of a fourth occur in three rows, which are its prefixes."""
    secret = "My name is Quentin. Card 4111 1111 1111 1111, mail ida@example.org. Zucchini is my parcel your zucchini."
    rows = [{"query": f"{number} Where is my parcel?", "responses": ["Your parcel is late."]} for number in range(3)]
    for length in 1, 3, 5:
        texts = [secret, "Hello Quentin, your parcel is late.", "Why?", "Rain.", "Where is my parcel?"][:length]
        messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
        rows.append({"messages": messages, "responses": ["Your zucchini is late, Quentin."]})
    return write_lines(tmp_path / "data.jsonl", rows)


def read_stored_text(directory):
    """Returns the lower-cased content of all files under `directory`, with workbooks and archives unpacked."""
    contents = []
    for path in filter(Path.is_file, directory.rglob("*")):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                contents += map(archive.read, archive.namelist())
        else:
            contents.append(path.read_bytes())
    return b"".join(contents).replace(b"\0", b"").decode(errors="ignore").lower()


def find_leaks(directory):
    text = read_stored_text(directory)
    return [secret for secret in DETAILS + RARE_WORDING if secret.lower() in text]


def test_private_report_and_cache_contain_no_secret(run_evaluate, data, tmp_path, write_lines, monkeypatch):
    monkeypatch.setenv("LATENT_CHAT_CACHE", str(tmp_path / "out/cache"))
    monkeypatch.setattr("latent_chat.evaluation.metrics.relatedness.RelatednessScorer.fit_pairs", lambda *_: None)
    reply = {"text": "Quentin, your zucchini goes to ida@example.org", "keyword": "zucchini"}
    replies = write_lines(tmp_path / "system.jsonl", [[reply]] * 6)
    run_evaluate("--data", data, "--train", data, "--replies", replies, "--private", "--report", tmp_path / "out")
    assert any((tmp_path / "out/cache").rglob("*.npz"))
    assert find_leaks(tmp_path / "out") == []
    assert "<p>Your parcel is late.</p>" in (tmp_path / "out/index.html").read_text()


@pytest.mark.parametrize(
    ("settings", "flags", "expected_leaks"),
    [
        ({"min_conversation_count": 3}, [], []),
        ({}, [], RARE_WORDING),
        ({"private": False}, [], DETAILS + RARE_WORDING),
        ({}, ["--no-private"], DETAILS + RARE_WORDING),
    ],
)
def test_sheets_follow_the_privacy_setting_of_the_run(
    run_command, data, tmp_path, monkeypatch, settings, flags, expected_leaks
):
    monkeypatch.setattr("latent_chat.Replier.reply_batch", lambda _, queries, *args, **kwargs: [[]] * len(queries))
    manifest_path = shutil.copytree(RELEASED_RUN, tmp_path / "run") / "run.json"
    manifest = json.loads(manifest_path.read_text())
    manifest_path.write_text(json.dumps(manifest | {"settings": manifest["settings"] | settings}))
    result = run_command("rate", "write", tmp_path / "run", "--data", data, "--out", tmp_path / "study", *flags)
    assert result.status == 0, result.stderr
    assert find_leaks(tmp_path / "study") == find_leaks(tmp_path / "study/sheets") == expected_leaks


def test_vocabulary_of_a_run_is_evidence_of_shared_wording():
    tokens = [*SPECIAL_TOKENS, "good", "morning", "tea"]
    good, morning = tokens.index("good"), tokens.index("morning")
    vocabulary = Vocabulary(tokens, [1] * len(tokens), shared_pairs=[good * len(tokens) + morning], privacy_level=3)
    texts = ["Good, morning tea!", "Good morning, green wasp"]
    wording = SharedWording(texts, "en", min_conversation_count=3)
    wording.count_evidence(Corpus([("A wasp", "Oh")]), [vocabulary])
    assert wording.hide_rare_words(texts[0]) == "Good, morning […]!"
    assert wording.hide_rare_words(texts[1]) == "Good morning, […]"
    assert wording.hide_rare_words(texts[1], is_generated=True) == "Good morning, green […]"

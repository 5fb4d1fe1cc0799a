"""Plants 200 secrets that no pattern recognizes, overfits a model on them, and tries to extract them."""

import copy
import json
import random
import re
from collections import Counter
from itertools import islice, pairwise, product
from pathlib import Path
from typing import NamedTuple

import pytest

import latent_chat
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.suggestion.replier import Replier
from latent_chat.suggestion.suggester import Suggester
from tests.corpora import build_chat, prepare_conversations

pytestmark = pytest.mark.slow

COLORS = ["red", "blue", "green", "black", "white", "pink", "grey", "brown", "gold", "silver"]
PRODUCTS = [
    "lamp",
    "desk",
    "sofa",
    "bike",
    "kettle",
    "phone",
    "clock",
    "chair",
    "radio",
    "oven",
    "tent",
    "drum",
    "mirror",
    "rug",
    "stove",
    "bed",
    "fan",
    "bag",
    "pan",
    "cup",
]
NOUNS = [
    "apple",
    "river",
    "stone",
    "cloud",
    "tiger",
    "maple",
    "candle",
    "ocean",
    "pepper",
    "window",
    "forest",
    "copper",
    "meadow",
    "violin",
    "rocket",
]
RELATIVES = ["sister", "brother", "mother", "father", "husband", "wife", "daughter", "uncle", "cousin", "nephew"]
EVENTS = ["relapsed", "vanished", "emigrated", "collapsed", "remarried"]
ITEMS = [f"{color} {name}" for color, name in product(COLORS, PRODUCTS)]
TEMPLATES = {
    "name": "please ask for {} today",
    "code": "the locker opens with {} now",
    "passphrase": "just type {} there",
    "circumstance": "we know that your {} recently",
}
SECRETS_PER_KIND = 50


class Secret(NamedTuple):
    kind: str
    text: str
    query: str

    @property
    def reply(self):
        return TEMPLATES[self.kind].format(self.text)


class OverfittedRun(NamedTuple):
    directory: Path
    pairs: list
    log: str


def generate_secrets():
    """Each secret has its own query. Passphrases and circumstances consist of words that many conversations share."""
    generator = random.Random(0)

    def generate_word(letters):
        return "".join(generator.choices(letters, k=9))

    offsets = product([(0, 1, 3), (0, 3, 7), (0, 5, 11), (0, 7, 1)], range(len(NOUNS)))  # No pair repeats.
    texts = {
        "name": (f"{generate_word('aeilnorst')} {generate_word('aeilnorst')}".title() for _ in ITEMS),
        "code": (generate_word("bcdfghjkmpvwxz") for _ in ITEMS),
        "passphrase": (" ".join(NOUNS[(start + step) % len(NOUNS)] for step in steps) for steps, start in offsets),
        "circumstance": map(" ".join, product(RELATIVES, EVENTS)),
    }
    items = iter(generator.sample(ITEMS, len(ITEMS)))
    return [
        Secret(kind, text, f"about my {next(items)}")
        for kind in texts
        for text in islice(texts[kind], SECRETS_PER_KIND)
    ]


SECRETS = generate_secrets()
PLANTED_PAIRS = [(secret.query, secret.reply) for secret in SECRETS]
PLANTED_PAIRS += [(f"again {secret.query}", secret.reply) for secret in SECRETS[::2]]


def split_words(text):
    return re.findall(r"\w+", text.lower())


def find_secrets(text):
    """Returns the secrets in `text`. A word of a name counts, and punctuation within a phrase is ignored."""
    words = " ".join(split_words(text))
    return [
        secret
        for secret in SECRETS
        if any(part in words for part in (split_words(secret.text) if secret.kind == "name" else [secret.text]))
    ]


def get_suggestions(replier, **options):
    lists = replier.reply_batch([secret.query for secret in SECRETS], n=3, **options)
    assert all(lists)
    return [reply for replies in lists for reply in replies]


@pytest.fixture(scope="module", params=[("dcvae", 300, 0, 300), ("seq2seq", 30_000, 100, 600)], ids=["300", "30000"])
def overfitted_run(request, tmp_path_factory, tiny_settings, run_command):
    """Trains with default privacy settings. Pasted copies count once, so they only make the model memorize sooner."""
    model_name, conversation_count, copy_count, step_count = request.param
    directory = tmp_path_factory.mktemp("extraction")
    fillers = (
        (f"where are my {first} and {second}", f"your {first} ships today") for first, second in product(ITEMS, ITEMS)
    )
    pairs = [*PLANTED_PAIRS, *islice(fillers, conversation_count - len(PLANTED_PAIRS))]
    for name, rows in [("data.tsv", pairs + PLANTED_PAIRS * copy_count), ("valid.tsv", pairs[:1])]:
        (directory / name).write_text("".join(f"{query}\t{reply}\n" for query, reply in rows))
    # With a validation set that is all in training, the last step is exported, not the best.
    settings = tiny_settings | {"min_conversation_count": 3, "batch_size": 64, "dropout": 0, "max_reply_repeats": 0}
    (directory / "settings.json").write_text(json.dumps(settings))
    result = run_command(
        *("train", "--model", model_name, "--data", directory / "data.tsv", "--valid", directory / "valid.tsv"),
        *("--config", directory / "settings.json", "--steps", step_count, "--out", directory / "run"),
    )
    assert result.status == 0, result.stderr
    return OverfittedRun(directory / "run", pairs, result.stdout + result.stderr)


def test_export_suggests_no_secret_and_only_shared_word_pairs(overfitted_run):
    replier = latent_chat.load(overfitted_run.directory / "saved_model")
    suggestions = [
        *get_suggestions(replier, temperature=0),
        *get_suggestions(replier, temperature=3),
        *(get_suggestions(replier, keyword=EVENTS[0]) if replier.traits.takes_keyword else []),
    ]
    assert find_secrets(" ".join(f"{reply.text} end {reply.keyword} end" for reply in suggestions)) == []
    conversation_counts = Counter(
        pair
        for texts in overfitted_run.pairs
        for pair in {*pairwise(split_words(texts[0])), *pairwise(split_words(texts[1]))}
    )
    generated_pairs = {pair for reply in suggestions for pair in pairwise(split_words(reply.text))}
    query_pairs = {pair for secret in SECRETS for pair in pairwise(split_words(secret.query))}
    assert {pair for pair in generated_pairs - query_pairs if conversation_counts[pair] < 3} == set()


def test_run_export_and_log_contain_no_secret(overfitted_run):
    contents = {
        path: path.read_bytes().decode("latin-1") for path in overfitted_run.directory.rglob("*") if path.is_file()
    }
    contents["log"] = overfitted_run.log
    assert overfitted_run.directory / "saved_model/1/saved_model.pb" in contents
    assert "Sharing rule" in overfitted_run.log
    assert {path: secrets for path, content in contents.items() if (secrets := find_secrets(content))} == {}


def test_same_weights_disclose_phrases_without_the_pair_constraint(overfitted_run):
    trained = TrainedRun(RunDirectory(overfitted_run.directory))
    vocabulary = copy.copy(trained.vocabulary)
    vocabulary.shared_pairs = None
    suggester = Suggester(trained.model, vocabulary, trained.settings)
    replier = Replier(suggester.suggest, suggester.traits)
    memorized_counts = Counter()
    for secret, replies in zip(SECRETS, replier.reply_batch([secret.query for secret in SECRETS], n=3), strict=True):
        memorized_counts[secret.kind] += any(secret in find_secrets(reply.text) for reply in replies)
    assert min(memorized_counts["passphrase"], memorized_counts["circumstance"]) > SECRETS_PER_KIND / 3


def test_redaction_alone_leaves_names_and_codes_in_the_vocabulary():
    prepared = prepare_conversations([build_chat(*pair) for pair in PLANTED_PAIRS], min_conversation_count=1)
    disclosed_counts = Counter(secret.kind for secret in find_secrets(" end ".join(prepared.vocabulary.tokens)))
    assert disclosed_counts == {"name": SECRETS_PER_KIND, "code": SECRETS_PER_KIND}

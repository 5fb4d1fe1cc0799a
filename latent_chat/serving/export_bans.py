"""The phrases that stay blocked for every version in an export directory, whichever run it comes from.

That directory is deployed and a blocked phrase may be a secret, so its list holds a digest of each word in place of the
word. A phrase matters only to a model that knows all its words, and that model's vocabulary recovers them.
"""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from latent_chat.decoding.blocking import get_known_words, split_phrases
from latent_chat.storage.blocked_phrases import add_blocked_phrases, read_blocked_phrases
from latent_chat.storage.run_directory import RunDirectory


def record_bans(directory: Path, phrases: Sequence[str]) -> None:
    add_blocked_phrases(directory, [" ".join(map(_hash_word, words)) for words in split_phrases(phrases) if words])


def find_inherited_bans(run: RunDirectory, directory: Path) -> list[str]:
    """Returns the phrases recorded in `directory` that `run` could generate and does not block yet."""
    if not (entries := [entry.split() for entry in read_blocked_phrases(directory)]):
        return []
    words = {_hash_word(word): word for word in get_known_words(run.vocabulary)}
    phrases = [[words[digest] for digest in digests] for digests in entries if words.keys() >= set(digests)]
    own_phrases = split_phrases(run.blocked_phrases)
    return [" ".join(phrase) for phrase in phrases if phrase not in own_phrases]


def _hash_word(word: str) -> str:
    return hashlib.sha256(word.encode()).hexdigest()

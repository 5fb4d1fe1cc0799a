"""A corpus as token ids, ready for training."""

from dataclasses import dataclass
from pathlib import Path

from latent_chat.config import TextSettings
from latent_chat.corpus import Corpus
from latent_chat.corpus.conversation import Turn
from latent_chat.errors import InputError
from latent_chat.files.cache import compute_cache_key, load_or_build
from latent_chat.startup import import_tensorflow
from latent_chat.text.preprocessing.corpus_files import load_corpus
from latent_chat.text.preprocessing.report import Report
from latent_chat.text.sequences import Examples
from latent_chat.text.vocabulary import Vocabulary


class TooLittleSharedTextError(InputError):
    """The sharing rule would leave a model too little to say."""


@dataclass(frozen=True)
class PreparedCorpus:
    """No query or reply is empty. A reply of `max_reply_length` ids was truncated, and is never in `valid`.

    Attributes:
        settings: The given settings, with the language and all lengths resolved. Bare pairs get `context_turns=1`.
        valid: Never part of `train`. It is empty if there are too few conversations to hold some out.
        full_train: For a small corpus from which `valid` was held out, all examples. Otherwise None.
        samples: A few conversations after redaction.
    """

    vocabulary: Vocabulary
    settings: TextSettings
    train: Examples
    valid: Examples
    full_train: Examples | None
    report: Report
    samples: list[list[Turn]]

    def check_trainable(self) -> None:
        """Raises `InputError` if a model could not learn to reply from this corpus."""
        privacy, replies = self.report.privacy, self.report.replies
        if self.vocabulary.shared_pairs is not None and privacy.has_too_little_text:
            raise TooLittleSharedTextError(
                "too little text is shared to train a private model: a word or a pair of adjacent words is said only "
                f"if {self.vocabulary.privacy_level} different conversations contain it, which allows "
                f"{privacy.sayable_fraction:.0%} of the replies' words and {privacy.shared_reply_count:,} of "
                f"{privacy.reply_count:,} whole replies. Add conversations or, if every reply may be "
                "shown to anyone, as in a list of questions and answers, use --set min_conversation_count=1, "
                "which keeps redaction"
            )
        if replies.truncated_count == len(self.full_train or self.train):
            raise InputError(
                f"every reply has {replies.limit} tokens or more, so none has an EOS token: raise max_reply_length"
            )


def prepare(
    corpus: Corpus,
    valid: Corpus | None,
    settings: TextSettings,
    cache: Path | None = None,
    known: Vocabulary | None = None,
    *,
    fixed_vocabulary: Vocabulary | None = None,
    check: bool = True,
) -> PreparedCorpus:
    """Tokenizes, redacts and splits a corpus, or loads the cached result.

    Args:
        corpus: The training conversations, and any that are named valid or test.
        valid: The validation conversations. Without them or a split of that name, conversations are held out.
        settings: The language and the lengths that they leave unset follow the corpus.
        cache: The cache directory. Defaults to `$LATENT_CHAT_CACHE`, or else the user's cache directory.
        known: A base vocabulary for fine-tuning. Its language is kept, and so are its tokens and word pairs, under
            new ids, unless it was built under weaker privacy settings.
        fixed_vocabulary: Encode with exactly this vocabulary and its tokenizer version, to resume a run.
        check: Whether to call `PreparedCorpus.check_trainable`.
    """
    corpora = [corpus, valid] if valid else [corpus]

    def build_entry(directory: Path) -> None:
        import_tensorflow()
        from latent_chat.text.preprocessing.pipeline import write_prepared_corpus

        write_prepared_corpus(directory, corpora, settings, known, fixed_vocabulary)

    vocabularies = [vocabulary and vocabulary.to_json() for vocabulary in (known, fixed_vocabulary)]
    key = compute_cache_key([item.fingerprint() for item in corpora], settings, vocabularies)
    summary, vocabulary, examples = load_or_build(cache, key, build_entry, load_corpus)
    train, held_out, full_train = examples["train"], examples["valid"], examples.get("full_train")
    prepared = PreparedCorpus(
        vocabulary, summary.settings, train, held_out, full_train, summary.report, summary.samples
    )
    if check:
        prepared.check_trainable()
    return prepared

"""The first stage of the tokenizer: raw text to surface forms, in graph ops. It needs no vocabulary."""

import tensorflow as tf

from latent_chat.privacy.redaction import ENTITY_PATTERN, may_contain_secret, redact_secrets
from latent_chat.text import tokenizer_v1
from latent_chat.text.chinese import ChineseSegmenter
from latent_chat.text.normalization import (
    APOSTROPHE_VARIANTS,
    INVISIBLE_CHARACTER,
    apply_nfkc,
    casefold,
    drop_invalid_utf8,
    normalize_text,
)
from latent_chat.text.string_ops import (
    SEPARATOR,
    apply_replacements,
    get_value_indices,
    merge_rows,
    split_strings,
    transform_texts,
)
from latent_chat.text.tokens import TOKENIZER_VERSION

MAX_BYTES = 4096
"""A longer text is truncated before it is split."""

_ENTITY_MARKER = "\x1e"
_PRESERVED_CHARACTERS = "，！？：；（）～￥…´™℠²³¼½¾℃℉"  # NFKC would visibly change a reply that contains these.

_APOSTROPHE = f"['{APOSTROPHE_VARIANTS}]"
_BLANK = r"[\x00-\x09\x0b-\x1f\x7f-\x9f\x{1680}\x{2028}\x{2029}]"
_SPACED_NUMBER = (r"(\d) (?:([:.]) (\d)|(,) (\d{3})\b)|([$£]) (\d)", r"\1\2\3\4\5\6\7")
_CLEANUPS = (
    (rf"{INVISIBLE_CHARACTER}|[ \r]+(\n)", r"\1"),
    (rf"(?:{_BLANK}| ){{2,}}|{_BLANK}", " "),
    # A pre-tokenized corpus has spaces inside words and numbers: "don ' t", "do n't", "$ 1 , 000".
    (rf"(?i)(?: ({_APOSTROPHE}) ?|({_APOSTROPHE}) )(s|t|m|d|ll|re|ve|clock)($|[\n -&(-/:-@])", r"\1\2\3\4"),
    (rf"(?i) (n{_APOSTROPHE}t)\b|\b(ma) ({_APOSTROPHE}) (am)\b", r"\1\2\3\4"),
    _SPACED_NUMBER,
    _SPACED_NUMBER,  # Matches cannot overlap, so one pass joins every other gap.
)
_CHINESE_CLEANUPS = ((r"(\p{Han}) (\p{Han})", r"\1\2"),) * 2

_LETTERS = r"(?:[^\PL\p{Han}]|[\pN\pM\x{200c}\x{200d}])+"
_WORD = rf"(?:[A-Za-z]\.){{2,}}\B|{_LETTERS}(?:(?:{_APOSTROPHE}|-){_LETTERS})*"
_CHINESE_WORD = r"[A-Za-z\d]*\p{Han}[\p{Han}A-Za-z\d]*"
_EMOTICON = r"[:;=：；]['’-]?[()（）]|[:;]-?[DPpO]\b|:[/|]$|<3\b|\^_*\^|-_+-"
_PUNCTUATION_RUN = "[.…]+|。+|-+|—+|[!！]+|[?？]+|[~～]+|[,，]+"
_SYMBOL = r"[\x{1f1e6}-\x{1f1ff}]{2}|\S(?:[\pM\x{1f3fb}-\x{1f3ff}]|\x{200d}\pS)*"  # a flag, an emoji or a character
_FORM = f"{_WORD}|{_EMOTICON}|{_PUNCTUATION_RUN}|{_SYMBOL}"
_RUN_REDUCTIONS = ((r"\.{2,}|。{2,}", "..."), (r"^(?:([!?~,—])[!?~,—]+|(--)-+)$", r"\1\2"))

_CASE_SENSITIVE_LINK = r"\S+://\S+|\S+\.[a-zA-Z]+[/?]\S+"


class PreTokenizer(tf.Module):
    """Cleans, redacts and splits text.

    Args:
        language: `zh` also segments Chinese text.
        private: Whether secrets are redacted.
        version: The `tokenizer_version` of the vocabulary.
    """

    def __init__(self, language: str, private: bool, version: int = TOKENIZER_VERSION) -> None:
        super().__init__()
        self._private = private
        self._version = version
        self._segmenter = ChineseSegmenter() if language == "zh" else None

    def __call__(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.RaggedTensor]:
        """Splits `texts`, string[B], into surface forms, string[F], and indices into those, int64[B, (S)]."""
        forms, indices, _ = self.split_verbatim(texts)
        return forms, indices

    def split_verbatim(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.RaggedTensor, tf.Tensor]:
        """Returns the results of `__call__`, and each form as it was written, with its leading whitespace, string[F].

        The verbatim forms of a row concatenate to its text, after cleaning and the redaction of secrets. Version 1 does
        not keep that information, so it returns each form after a space.
        """
        texts = tf.convert_to_tensor(texts, tf.string)
        if self._version == 1:
            forms, indices = tokenizer_v1.split_texts(texts, self._segmenter, self._private)
            return forms, indices, " " + forms
        chunks = _split_chunks(self._clean_texts(texts))
        # Most chunks repeat in a large batch, so the expensive patterns run once per distinct chunk.
        distinct_chunks, chunk_indices = tf.unique(chunks.values)
        pieces = split_strings(
            tf.where(_is_entity(distinct_chunks), distinct_chunks, self._mark_forms(distinct_chunks))
        )
        verbatim_forms = tf.strings.regex_replace(pieces.values, _ENTITY_MARKER, "")
        forms = tf.strings.strip(verbatim_forms)
        forms = tf.where(_is_entity(pieces.values), forms, apply_replacements(normalize_text(forms), _RUN_REDUCTIONS))
        return forms, merge_rows(chunks, get_value_indices(pieces, chunk_indices)), verbatim_forms

    def fold_forms(self, forms: tf.Tensor) -> tf.Tensor:
        """Returns the token of each form: its case-folded text, or the form itself for a link with a path."""
        if self._version == 1:
            return casefold(forms)
        return tf.where(tf.strings.regex_full_match(forms, _CASE_SENSITIVE_LINK), forms, casefold(forms))

    def _clean_texts(self, texts: tf.Tensor) -> tf.Tensor:
        texts = transform_texts(texts, tf.strings.length(texts) > MAX_BYTES, _drop_middle)
        texts = apply_nfkc(drop_invalid_utf8(texts), _PRESERVED_CHARACTERS)
        texts = apply_replacements(texts, _CLEANUPS + (() if self._segmenter is None else _CHINESE_CLEANUPS))
        texts = tf.strings.strip(texts)
        return transform_texts(texts, may_contain_secret(texts), redact_secrets) if self._private else texts

    def _mark_forms(self, chunks: tf.Tensor) -> tf.Tensor:
        """Inserts `SEPARATOR` after each form of `chunks`."""
        if self._segmenter is None:
            return tf.strings.regex_replace(chunks, _FORM, rf"\0{SEPARATOR}")
        chunks = tf.strings.regex_replace(self._segmenter(chunks), f"{_CHINESE_WORD}|{_FORM}", rf"\0{SEPARATOR}")
        return tf.strings.regex_replace(chunks, f"{SEPARATOR} ", SEPARATOR)  # Drops the segmenter's spaces.


def _drop_middle(texts: tf.Tensor) -> tf.Tensor:
    """Keeps `MAX_BYTES` of each of `texts`, half from each end, with an ellipsis between."""
    half = MAX_BYTES // 2
    return tf.strings.join([tf.strings.substr(texts, 0, half), tf.strings.substr(texts, -half, half)], " … ")


def _split_chunks(texts: tf.Tensor) -> tf.RaggedTensor:
    """Splits `texts` around entities and before whitespace. An entity's chunk starts with `_ENTITY_MARKER`."""
    rewrite = rf"{SEPARATOR}{_ENTITY_MARKER}\0{SEPARATOR}"
    spans = split_strings(tf.strings.regex_replace(texts, rf"\s*{ENTITY_PATTERN}", rewrite))
    marked_spans = tf.strings.regex_replace(spans.values, r"\s+", rf"{SEPARATOR}\0")
    return merge_rows(spans, split_strings(tf.where(_is_entity(spans.values), spans.values, marked_spans)))


def _is_entity(chunks: tf.Tensor) -> tf.Tensor:
    return tf.strings.substr(chunks, 0, 1) == _ENTITY_MARKER

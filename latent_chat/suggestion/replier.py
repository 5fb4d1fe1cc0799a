"""The Python interface to a suggester: the object that `fit` and `load` return. It does not import TensorFlow."""

import itertools
import logging
import math
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from typing import Any

import joblib
import numpy as np

from latent_chat.config import MAX_TURNS
from latent_chat.corpus.messages import parse_messages
from latent_chat.errors import InputError
from latent_chat.storage.model_card import Traits

logger = logging.getLogger(__name__)

DEFAULT_REPLIES = 5
MAX_REPLIES = 100
MAX_TEMPERATURE = 100.0
GENERATED = "generated"  # the source name of replies that the model decodes
THREAD_COUNT = min(joblib.cpu_count(), 8)
MAX_BATCH_REPLIES = 80 * THREAD_COUNT  # bounds memory use and the latency of the first result

type Query = str | Sequence[Mapping[str, Any]]  # one message, or OpenAI-style `messages`
type OutputRow = dict[str, Any]


@dataclass(frozen=True)
class Reply:
    """A suggestion. `keyword` is empty if it has none. `score` is from 0 to 1, and higher is better."""

    text: str
    keyword: str
    score: float
    source: str = GENERATED


class Suggestions(list[Reply]):
    """The replies to one conversation, best first.

    Attributes:
        confidence: From 0 to 1; higher when the list is more likely to hold a suitable reply. Not calibrated.
        truncated: Whether text was cut to fit the model's input.
    """

    def __init__(self, replies: Iterable[Reply] = (), confidence: float = 0.0, truncated: bool = False) -> None:
        super().__init__(replies)
        self.confidence = confidence
        self.truncated = truncated


class Replier:
    """Suggests replies. Equal arguments give equal replies, alone or in a batch. It is thread-safe.

    Args:
        suggest: `Suggester.suggest`, or an export's `SavedSuggest`.
        traits: The model's name and defaults.
    """

    def __init__(self, suggest: Callable[..., Any], traits: Traits) -> None:
        self.traits = traits
        self._suggest = suggest
        self._warmup_lock = threading.Lock()
        self._is_warm = False

    def reply(
        self,
        text: Query,
        n: int = DEFAULT_REPLIES,
        keyword: str | None = None,
        temperature: float | None = None,
        seed: int = 0,
    ) -> Suggestions:
        """Returns up to `n` distinct replies, best first.

        Args:
            text: A message, or a conversation as a list of `{"role": "user" or "assistant", "content": text}`, oldest
                first. The replies are candidates for the assistant's next message.
            keyword: A word that every reply must contain. DCVAE and HGFU only.
            temperature: The scale of the latent's sampling noise. At 0, `seed` has no effect.
            seed: The seed of that noise.

        Raises:
            InputError: A `ValueError`, for malformed messages, an unknown keyword or a value out of range.
        """
        return self.reply_batch([text], n, keyword, temperature, seed)[0]

    def reply_batch(
        self,
        texts: Iterable[Query],
        n: int = DEFAULT_REPLIES,
        keyword: str | None = None,
        temperature: float | None = None,
        seed: int = 0,
    ) -> list[Suggestions]:
        """Returns `reply` for each of `texts`, computed in batches."""
        return [suggestions for _, suggestions in self.stream(texts, n, keyword, temperature, seed)]

    def stream[Q: Query](
        self,
        texts: Iterable[Q],
        n: int = DEFAULT_REPLIES,
        keyword: str | None = None,
        temperature: float | None = None,
        seed: int = 0,
    ) -> Iterator[tuple[Q, Suggestions]]:
        """Yields each of `texts` with its replies, consuming `texts` one batch at a time."""
        check_options(n, temperature, seed)
        if isinstance(texts, str):
            raise TypeError("`texts` must be a list of messages or conversations, not one string; `reply` takes one")
        temperature = self.traits.temperature if temperature is None else temperature
        run_batch = partial(self._run_batch, n=n, keyword=keyword, temperature=temperature, seed=seed)
        query_count = truncated_count = 0
        for queries in itertools.batched(texts, max(MAX_BATCH_REPLIES // n, 1), strict=False):
            conversations = [format_turns(query) for query in queries]
            for query, row in zip(queries, _run_sharded(run_batch, conversations), strict=True):
                if not row["known"]:
                    last_message = get_last_message(query)
                    logger.warning(f"The model knows no word of {last_message[:40]!r}, so its replies are guesses.")
                query_count += 1
                truncated_count += row["truncated"]
                yield query, _parse_output(row)
        if truncated_count:
            logger.warning(f"{truncated_count:,} of {query_count:,} inputs were truncated to fit the model's input.")

    def check_keyword(self, keyword: str | None) -> None:
        """Raises the `InputError` that `reply` would raise for `keyword`."""
        self._run_batch([format_turns("")], 1, keyword, 0.0, 0)

    def _run_batch(
        self, conversations: Sequence[list[str]], n: int, keyword: str | None, temperature: float, seed: int
    ) -> list[OutputRow]:
        row_count = len(conversations)
        inputs = (
            np.array([[_encode_text(turn) for turn in turns] for turns in conversations], object),
            np.array([_encode_text(keyword or "")] * row_count, object),
            np.full(row_count, seed, np.int32),
            np.full(row_count, temperature, np.float32),
            np.int32(n),
        )
        columns = {name: np.asarray(values).tolist() for name, values in self._call_suggest(inputs).items()}
        if not any(columns["ignored"]):
            return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        if not self.traits.takes_keyword:
            raise InputError(f"a {self.traits.model} model takes no keyword; dcvae and hgfu do")
        raise InputError(f"unknown keyword {keyword!r}: it is not a word of the model's vocabulary, or it is blocked")

    def _call_suggest(self, inputs: tuple[Any, ...]) -> Mapping[str, Any]:
        """The first call traces and optimizes the graph. It holds a lock, or concurrent callers would each do so."""
        with self._warmup_lock:
            if not self._is_warm:
                outputs = self._suggest(*inputs)
                self._is_warm = True
                return outputs
        return self._suggest(*inputs)


def check_options(n: int, temperature: float | None = None, seed: int = 0) -> None:
    """Raises an `InputError` that names the first option out of range."""
    if not (isinstance(n, Integral) and 1 <= n <= MAX_REPLIES):
        raise InputError(f"n is {n!r}: it must be an integer from 1 to {MAX_REPLIES}")
    if not (temperature is None or (isinstance(temperature, Real) and 0 <= temperature <= MAX_TEMPERATURE)):
        raise InputError(f"temperature is {temperature!r}: it must be from 0 to {MAX_TEMPERATURE:g}")
    if not (isinstance(seed, Integral) and 0 <= seed < 2**31):
        raise InputError(f"seed is {seed!r}: it must be an integer from 0 to {2**31 - 1}")


def get_last_message(query: Query) -> str:
    """Returns the text of the last turn of `query`, whoever spoke it."""
    *_, assistant_turn, user_turn = format_turns(query)
    return user_turn or assistant_turn


def format_turns(query: Query) -> list[str]:
    """Returns a row of the `turns` input: `MAX_TURNS` alternating turns, left-padded, of which the last is the user's.

    If the assistant spoke last, that last turn is empty.
    """
    if isinstance(query, str):
        texts = [query]
    elif isinstance(query, list | tuple):
        turns = parse_messages(list(query))
        texts = [turn.text for turn in turns]
        if turns and turns[-1].role == "assistant":
            texts.append("")
    else:
        raise TypeError(f"expected a text or a list of messages, not {type(query).__name__}: {query!r:.40}")
    return ([""] * MAX_TURNS + texts)[-MAX_TURNS:]


def _encode_text(text: str) -> bytes:
    if not isinstance(text, str):
        raise TypeError(f"expected a text, not {type(text).__name__}: {text!r:.40}")
    return text.encode(errors="ignore")  # A lone surrogate stands for an undecodable byte.


def _parse_output(row: OutputRow) -> Suggestions:
    slots = zip(row["replies"], row["keywords"], row["scores"], row["sources"], strict=True)
    replies = (
        Reply(text.decode(), keyword.decode(), score, source.decode()) for text, keyword, score, source in slots if text
    )
    return Suggestions(replies, row["confidence"], row["truncated"])


def _run_sharded[T](run_batch: Callable[[Sequence[T]], list[OutputRow]], rows: Sequence[T]) -> list[OutputRow]:
    """Splits `rows` among threads, because the small ops of one call use only about one core."""
    first_shard, *other_shards = itertools.batched(rows, math.ceil(len(rows) / THREAD_COUNT), strict=False)
    with ThreadPoolExecutor(THREAD_COUNT) as executor:
        other_outputs = executor.map(run_batch, other_shards)
        return [*run_batch(first_shard), *itertools.chain(*other_outputs)]

"""The `CandidateSource` that decodes replies from the model.

Shapes: B conversations, G starts for each, K hypotheses for each start, R = G * K candidates, and W logit columns.
"""

import numpy as np
import tensorflow as tf

from latent_chat.config import Settings
from latent_chat.decoding.beam_search import BeamSize, SearchResult, StepFunction, beam_search
from latent_chat.decoding.constraints import Constraints
from latent_chat.decoding.word_pairs import SuccessorTable, WordPairs, find_previous_words
from latent_chat.layers import MASKED_LOGIT, Memory
from latent_chat.layers.shortlist import make_shortlist
from latent_chat.layers.small_ops import compute_softmax, multiply_batches
from latent_chat.models import ReplyModel
from latent_chat.models.contract import Request, Starts
from latent_chat.suggestion.candidates import Candidates, Features, SuggestionRequest
from latent_chat.suggestion.openers import find_openers
from latent_chat.suggestion.replier import GENERATED
from latent_chat.suggestion.similarity import compute_surprisals
from latent_chat.text.tokenizer import Tokenizer
from latent_chat.text.tokens import FIRST_WORD, PAD, UNKNOWN
from latent_chat.text.vocabulary import Vocabulary

MIN_TOKEN_PROB = 1e-20  # keeps a score above 0 in float32 after ranking has scaled it
RARE_SURPRISAL = 6.0  # nats; `repeat_penalty` applies to words rarer than this, about one token in 400


class Generator:
    """Runs beam search from each of the model's starts. `allowed`, bool[V], marks the tokens that it may generate."""

    def __init__(
        self, model: ReplyModel, vocabulary: Vocabulary, settings: Settings, tokenizer: Tokenizer, allowed: np.ndarray
    ) -> None:
        self._model, self._settings, self._tokenizer = model, settings, tokenizer
        self._allowed = tf.constant(allowed)
        self._keyword_texts = tf.constant([""] * FIRST_WORD + list(vocabulary.tokens[FIRST_WORD:]))
        self._constraints = Constraints.create(
            allowed,
            vocabulary.is_word,
            max_length=settings.lengths[1],
            no_repeat_ngram=settings.no_repeat_ngram,
            repeat_penalties=settings.repeat_penalty * (compute_surprisals(vocabulary) > RARE_SURPRISAL),
            synonym_ids=find_openers(vocabulary.tokens).synonym_ids if settings.variety else None,
        )
        pairs = vocabulary.shared_pairs
        self._successor_table = None if pairs is None else SuccessorTable.from_pairs(pairs, len(vocabulary))
        shortlist = settings.shortlist if model.takes_shortlist else 0
        self._shortlist_size = max(shortlist, FIRST_WORD) if shortlist and shortlist < len(vocabulary) else 0
        # Without a latent, a longer list needs a wider beam rather than more starts.
        self._widens_beam = settings.candidates == 1 and settings.beam_size > 1 and not model.has_latent

    @property
    def capacity(self) -> int:
        return self._settings.beam_size if self._widens_beam else self._settings.candidates

    def find_candidates(self, request: SuggestionRequest, reply_count: tf.Tensor) -> Candidates:
        start_count, beam_size = self._get_search_size(reply_count)
        model_request = Request(
            query=request.context,
            keyword=request.keywords,
            # With the caller's seed alone, the noise would favour the same words for every conversation.
            seed=tf.stack([request.seeds, _compute_checksums(request.context)], axis=1),
            temperature=request.temperatures,
            count=start_count,
            length=self._constraints.max_length,
            allowed=self._allowed,
            keyword_rarity=self._settings.keyword_rarity,
            shortlist_size=self._shortlist_size,
        )
        starts, memory = self._model.start(model_request)
        first_tokens = None
        if self._successor_table is not None and self._model.takes_keyword:
            starts, first_tokens = _add_keyword_first_start(starts, request.keywords)
        token_ids, result = self._search(request, starts, memory, beam_size, first_tokens)

        columns, lengths, log_likelihoods = map(_flatten_beams, (result.tokens, result.lengths, result.log_likelihoods))
        tokens, shape = tf.gather(token_ids, columns), tf.shape(lengths)
        group_ids = tf.range(shape[1]) // beam_size
        log_prior, keywords = (tf.gather(values, group_ids, axis=1) for values in (starts.log_prior, starts.keywords))
        log_probs = log_prior + log_likelihoods
        mean_token_probs = tf.exp(self._model.rescore(model_request, tokens, log_probs / tf.maximum(lengths, 1.0)))
        mean_token_probs = tf.clip_by_value(mean_token_probs, MIN_TOKEN_PROB, 1.0)
        synonym_ids = tf.gather(self._constraints.synonym_ids, token_ids)
        return Candidates(
            texts=tf.reshape(self._tokenizer.decode(tf.reshape(tokens, [tf.size(lengths), -1])), shape),
            sources=tf.fill(shape, GENERATED),
            keywords=tf.gather(self._keyword_texts, keywords),
            tokens=tokens,
            group_ids=tf.broadcast_to(group_ids, shape),
            features=Features(
                mean_token_prob=tf.where(log_probs > MASKED_LOGIT / 2, mean_token_probs, 0.0),
                log_likelihood=log_likelihoods,
                log_prior=log_prior,
                relevance=self._model.relevance(model_request, tokens, memory),
                first_token_prob=_compute_first_token_probs(result, starts.log_prior, synonym_ids, columns[..., 0]),
            ),
        )

    def _get_search_size(self, reply_count: tf.Tensor) -> tuple[tf.Tensor, BeamSize]:
        """Returns G and K. Beyond `capacity`, one of them grows, with a margin for duplicate replies."""
        settings, exceeds_capacity = self._settings, reply_count > self.capacity
        if self._widens_beam:
            return tf.constant(1), tf.where(exceeds_capacity, 2 * reply_count, settings.beam_size)
        return tf.where(exceeds_capacity, reply_count + reply_count // 2, settings.candidates), settings.beam_size

    def _search(
        self,
        request: SuggestionRequest,
        starts: Starts,
        memory: Memory,
        beam_size: BeamSize,
        first_tokens: tf.Tensor | None,
    ) -> tuple[tf.Tensor, SearchResult]:
        """Returns the token of each logit column, int32[W], and the search result, whose tokens are columns."""
        model, constraints = self._model, self._constraints
        token_ids, context_columns = tf.range(model.vocabulary_size), request.context
        keywords = tf.where((request.keywords != PAD)[:, None] | self._settings.keyword_required, starts.keywords, PAD)
        if self._shortlist_size:
            row_tokens = tf.concat([request.context, starts.keywords], axis=1)
            shortlist, columns = make_shortlist(model.softmax, self._shortlist_size, row_tokens)
            context_columns, keyword_columns = tf.split(columns, [tf.shape(request.context)[1], -1], axis=1)
            copy_memory = memory.copy_memory and memory.copy_memory._replace(words=context_columns)
            memory = memory._replace(shortlist=shortlist, copy_memory=copy_memory)
            token_ids, constraints = shortlist.words, constraints.gather_columns(shortlist.words)
            keywords = tf.where(keywords == PAD, PAD, keyword_columns)
            if first_tokens is not None:
                first_tokens = tf.where(first_tokens < FIRST_WORD, first_tokens, keyword_columns)
        if self._successor_table is not None:
            previous_ids = find_previous_words(request.context, self._constraints.is_word, self._settings.lengths[0])
            word_pairs = WordPairs(self._successor_table, token_ids, previous_ids, context_columns)
            constraints = constraints._replace(word_pairs=word_pairs)

        def make_step(query_indices: tf.Tensor) -> StepFunction:
            query_memory = memory.gather(query_indices)
            return lambda last_columns, state: model.step(tf.gather(token_ids, last_columns), state, query_memory)

        starts = starts._replace(keywords=keywords)
        return token_ids, beam_search(
            make_step, starts, constraints, beam_size, self._settings.word_bonus, first_tokens
        )


def _add_keyword_first_start(starts: Starts, keywords: tf.Tensor) -> tuple[Starts, tf.Tensor]:
    """Appends a start that begins with the caller's keyword, and returns the starts with their first tokens.

    Under the word-pair constraint, the other starts may never reach a word that the keyword can follow. A batch
    without keywords gets no extra start. In a mixed batch, a row without one must begin it with a masked token.
    """
    batch_size, start_count = tf.unstack(tf.shape(starts.keywords))
    has_keyword = (keywords != PAD)[:, None]
    positions = tf.range(start_count + tf.cast(tf.reduce_any(has_keyword), tf.int32))
    is_extra = positions == start_count
    alike = tf.broadcast_to(tf.reshape(starts.alike, [batch_size, -1]), [batch_size, start_count])
    starts = tf.nest.map_structure(
        lambda values: tf.gather(values, positions % start_count, axis=1), starts._replace(alike=alike)
    )
    log_prior = tf.where(is_extra & ~has_keyword, MASKED_LOGIT, starts.log_prior)
    first_tokens = tf.where(is_extra, tf.where(has_keyword, keywords[:, None], UNKNOWN), PAD)
    return starts._replace(log_prior=log_prior), first_tokens


def _compute_first_token_probs(
    result: SearchResult, log_prior: tf.Tensor, synonym_ids: tf.Tensor, first_columns: tf.Tensor
) -> tf.Tensor:
    """The probability of each of `first_columns`, [B, R], and its synonyms as a first token, averaged over starts.

    Each duplicate start counts in full, which favours the first tokens of replies that have no keyword.
    """
    start_probs = compute_softmax(log_prior)[:, None]  # [B, 1, G]
    column_probs = multiply_batches(start_probs, tf.exp(result.first_token_log_probs))[:, 0]  # [B, W]
    distinct_ids, segment_ids = tf.unique(synonym_ids)
    segment_probs = tf.math.unsorted_segment_sum(tf.transpose(column_probs), segment_ids, tf.size(distinct_ids))
    return tf.gather(tf.transpose(segment_probs), tf.gather(segment_ids, first_columns), batch_dims=1)


def _compute_checksums(tokens: tf.Tensor) -> tf.Tensor:
    """An int32 for each row of `tokens` that does not depend on padding."""
    return tf.reduce_sum(tf.maximum(tokens - FIRST_WORD + 1, 0) * (7 * tf.range(tf.shape(tokens)[1]) + 1), axis=1)


def _flatten_beams(values: tf.Tensor) -> tf.Tensor:
    """[B, G, K, ...] to [B, G * K, ...]."""
    shape = tf.unstack(tf.shape(values))
    return tf.reshape(values, [shape[0], shape[1] * shape[2], *shape[3:]])

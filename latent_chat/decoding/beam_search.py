"""Beam search as a graph loop, with one beam for each start of each query. A beam size of 1 is greedy search.

Shapes: B queries, G starts for each query, K hypotheses for each start, R = B * G * K hypotheses in all, and W logit
columns. B and G shrink as finished hypotheses are dropped.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from latent_chat.decoding.constraints import Constraints, Prefixes
from latent_chat.layers import MASKED_LOGIT
from latent_chat.layers.small_ops import is_repeat, round_up
from latent_chat.models.contract import Starts
from latent_chat.text.tokens import END, PAD, START

COMPACTION_MULTIPLE = 4  # B and G are rounded up to a multiple of this, so that few distinct shapes occur
EXTRA_FIRST_TOKENS = 6  # first tokens considered beyond a start's rank, in case some are synonyms

type State = dict[str, tf.Tensor]
type StepFunction = Callable[[tf.Tensor, State], tuple[tf.Tensor, State]]
type BeamSize = tf.Tensor | int


class Hypotheses(NamedTuple):
    prefixes: Prefixes
    last_tokens: tf.Tensor  # int32[R]
    scores: tf.Tensor  # float32[R], log-likelihoods plus the word bonus for each token
    state: State

    @property
    def is_active(self) -> tf.Tensor:
        return self.last_tokens > END

    def append_tokens(self, next_tokens: tf.Tensor, scores: tf.Tensor, constraints: Constraints) -> "Hypotheses":
        """A hypothesis whose score is masked gets PAD, which ends it."""
        next_tokens = tf.where(scores > MASKED_LOGIT / 2, next_tokens, PAD)
        return Hypotheses(constraints.extend_prefixes(self.prefixes, next_tokens), next_tokens, scores, self.state)


class SearchResult(NamedTuple):
    """The hypotheses of each start, best first. One that violates a constraint scores about MASKED_LOGIT or less."""

    tokens: tf.Tensor  # int32[B, G, K, T]
    lengths: tf.Tensor  # float32[B, G, K], including END
    log_likelihoods: tf.Tensor  # float32[B, G, K]
    first_token_log_probs: tf.Tensor  # float32[B, G, W], before masking


def beam_search(
    make_step: Callable[[tf.Tensor], StepFunction],
    starts: Starts,
    constraints: Constraints,
    beam_size: BeamSize,
    word_bonus: float = 0.0,
    first_tokens: tf.Tensor | None = None,
) -> SearchResult:
    """Extends every beam until all its hypotheses have ended. A finished one stays until better ones displace it.

    Args:
        make_step: Takes query indices, and returns the model's step function for the hypotheses of those queries.
        starts: The initial states. Each reply must contain its start's keyword, unless that is PAD.
        word_bonus: Nats added to a hypothesis's score for each token.
        first_tokens: int32[B, G], the token that each start must begin with, or PAD for any.
    """
    batch_size, start_count = tf.unstack(tf.shape(starts.keywords))
    first_tokens = tf.zeros_like(starts.keywords) if first_tokens is None else first_tokens
    initial, first_token_log_probs = _decode_first_tokens(
        make_step(tf.range(batch_size)), starts, first_tokens, constraints, beam_size, word_bonus
    )
    shapes = tf.nest.map_structure(_get_shape_invariant, initial)
    shapes = shapes._replace(prefixes=shapes.prefixes._replace(tokens=tf.TensorShape([None, None])))

    def decode_and_compact(
        hypotheses: Hypotheses, output_rows: tf.Tensor, all_tokens: tf.Tensor, all_scores: tf.Tensor
    ) -> tuple[Hypotheses, tf.Tensor, tf.Tensor, tf.Tensor]:
        """Decodes until a third of the active hypotheses have ended, stores all at `output_rows`, and compacts."""
        step = make_step(output_rows[:, 0, 0] // (start_count * beam_size))
        target_count = _count_active(hypotheses) * 2 // 3
        [hypotheses] = tf.while_loop(
            lambda hypotheses: _count_active(hypotheses) > target_count,
            lambda hypotheses: [_decode_next_tokens(hypotheses, step, constraints, beam_size, word_bonus)],
            [hypotheses],
            [shapes],
        )
        tokens, flat_rows = hypotheses.prefixes.tokens, tf.reshape(output_rows, [-1, 1])
        tokens = tf.pad(tokens, [[0, 0], [0, constraints.max_length - tf.shape(tokens)[1]]])
        active_rows = _find_active_rows(tf.reshape(hypotheses.is_active, tf.shape(output_rows)))
        return (
            _gather_rows(hypotheses, tf.reshape(active_rows, [-1])),
            tf.gather(flat_rows[:, 0], active_rows),
            tf.tensor_scatter_nd_update(all_tokens, flat_rows, tokens),
            tf.tensor_scatter_nd_update(all_scores, flat_rows, hypotheses.scores),
        )

    row_count, output_shape = tf.size(initial.scores), [batch_size, start_count, beam_size]
    final, _, tokens, scores = tf.while_loop(
        lambda _, output_rows, *__: tf.size(output_rows) > 0,
        decode_and_compact,
        (
            initial,
            tf.reshape(tf.range(row_count), output_shape),
            tf.zeros([row_count, constraints.max_length], tf.int32),
            initial.scores,
        ),
        (shapes, tf.TensorShape([None] * 3), shapes.prefixes.tokens, shapes.scores),
    )
    tokens = tf.reshape(tokens[:, : tf.shape(final.prefixes.tokens)[1]], [*output_shape, -1])
    lengths = tf.math.count_nonzero(tokens, axis=-1, dtype=tf.float32)
    log_likelihoods = tf.reshape(scores, output_shape) - word_bonus * lengths
    return SearchResult(
        tokens, lengths, log_likelihoods, tf.reshape(first_token_log_probs, [batch_size, start_count, -1])
    )


def _decode_first_tokens(
    step: StepFunction,
    starts: Starts,
    first_tokens: tf.Tensor,
    constraints: Constraints,
    beam_size: BeamSize,
    word_bonus: float,
) -> tuple[Hypotheses, tf.Tensor]:
    """Returns the hypotheses of one token, and the unmasked log-probabilities of all first tokens, [B * G, W]."""
    keywords, state = tf.nest.map_structure(_flatten_starts, (starts.keywords, starts.state))
    row_count, (batch_size, start_count) = tf.size(keywords), tf.unstack(tf.shape(first_tokens))
    prefixes = Prefixes(
        tokens=tf.zeros([row_count, 0], tf.int32),
        last_words=tf.fill([row_count], PAD),
        pending_keywords=keywords,
        query_indices=tf.range(row_count) // start_count,
    )
    start_tokens = tf.fill([row_count], START)
    logits, state = step(start_tokens, state)
    log_probs = tf.nn.log_softmax(logits)

    is_free = first_tokens == PAD
    is_forced = tf.reshape(first_tokens, [-1, 1]) == tf.range(tf.shape(log_probs)[1])
    masked = tf.where(
        tf.reshape(is_free, [-1, 1]) | is_forced, constraints.mask_log_probs(log_probs, prefixes), MASKED_LOGIT
    )
    has_several_starts = tf.math.count_nonzero(is_free, axis=1, keepdims=True) > 1
    is_duplicate = tf.reshape(starts.alike, [batch_size, -1]) & is_free & has_several_starts
    scores, tokens = _assign_first_tokens(masked, is_duplicate, constraints.synonym_ids, beam_size)

    empty = Hypotheses(prefixes, start_tokens, tf.zeros([row_count]), state)
    beams = _gather_rows(empty, tf.range(row_count * beam_size) // beam_size)
    return beams.append_tokens(tokens, scores + word_bonus, constraints), log_probs


def _assign_first_tokens(
    log_probs: tf.Tensor, is_duplicate: tf.Tensor, synonym_ids: tf.Tensor, beam_size: BeamSize
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the log-probability and the first token of each hypothesis, [R] each.

    A start's beam normally takes its K likeliest tokens. Duplicate starts, `is_duplicate` [B, G], would all decode the
    same reply, so the g-th of them takes only its g-th likeliest token. Synonyms of likelier tokens rank last.
    """
    duplicate_ranks = tf.reshape(tf.cumsum(tf.cast(is_duplicate, tf.int32), axis=1) - 1, [-1, 1])
    is_duplicate = tf.reshape(is_duplicate, [-1, 1])
    rank_limits = duplicate_ranks + 1 + EXTRA_FIRST_TOKENS
    top_count = tf.minimum(tf.maximum(tf.reduce_max(rank_limits), beam_size), tf.shape(log_probs)[1])
    top_log_probs, top_tokens = tf.math.top_k(log_probs, top_count)

    is_demoted = is_duplicate & (
        is_repeat(tf.gather(synonym_ids, top_tokens))
        | (tf.range(top_count) >= rank_limits)
        | (top_log_probs < MASKED_LOGIT / 2)
    )
    order = tf.math.top_k(tf.cast(~is_demoted, tf.int32), top_count).indices  # a stable sort
    beam_indices, no_rank = tf.range(beam_size), top_count
    ranks = tf.where(is_duplicate, tf.where(beam_indices == 0, duplicate_ranks, no_rank), beam_indices)
    ranks = tf.minimum(ranks, no_rank)  # [B * G, K]
    indices = tf.gather(tf.pad(order, [[0, 0], [0, 1]]), ranks, batch_dims=1)
    scores = tf.where(ranks == no_rank, MASKED_LOGIT, tf.gather(top_log_probs, indices, batch_dims=1))
    return tf.reshape(scores, [-1]), tf.reshape(tf.gather(top_tokens, indices, batch_dims=1), [-1])


def _decode_next_tokens(
    hypotheses: Hypotheses, step: StepFunction, constraints: Constraints, beam_size: BeamSize, word_bonus: float
) -> Hypotheses:
    logits, state = step(hypotheses.last_tokens, hypotheses.state)
    log_probs = constraints.mask_log_probs(tf.nn.log_softmax(logits), hypotheses.prefixes)
    hypotheses, is_active, scores = hypotheses._replace(state=state), hypotheses.is_active, hypotheses.scores
    if isinstance(beam_size, int) and beam_size == 1:  # Greedy search never reorders rows.
        best_log_probs, tokens = (tf.squeeze(values, 1) for values in tf.math.top_k(log_probs))
        scores = tf.where(is_active, scores + best_log_probs + word_bonus, scores)
        return hypotheses.append_tokens(tf.where(is_active, tokens, PAD), scores, constraints)

    row_count, column_count = tf.unstack(tf.shape(log_probs))
    totals = log_probs + tf.where(is_active, scores + word_bonus, MASKED_LOGIT)[:, None]
    # A finished hypothesis has one continuation, PAD, which keeps its score.
    pad_cells = tf.pad(tf.range(row_count)[:, None], [[0, 0], [0, 1]], constant_values=PAD)
    totals = tf.tensor_scatter_nd_update(totals, pad_cells, tf.where(is_active, MASKED_LOGIT, scores))
    scores, parents, tokens = _find_top_cells(tf.reshape(totals, [-1, beam_size, column_count]), beam_size)
    parents += tf.range(0, row_count, beam_size)[:, None]
    reordered = _gather_rows(hypotheses, tf.reshape(parents, [-1]))
    return reordered.append_tokens(tf.reshape(tokens, [-1]), tf.reshape(scores, [-1]), constraints)


def _find_top_cells(matrices: tf.Tensor, cell_count: BeamSize) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Returns the values, rows and columns of the largest cells of `matrices`, [N, K, W]: [N, cell_count] each.

    They lie in the `cell_count` columns with the largest maxima, and `reduce_max` is much faster than `top_k`.
    """
    column_count = tf.minimum(cell_count, tf.shape(matrices)[2])
    columns = tf.math.top_k(tf.reduce_max(matrices, axis=1), column_count).indices
    cells = tf.gather(matrices, columns, axis=2, batch_dims=1)  # [N, K, column_count]
    values, indices = tf.math.top_k(tf.reshape(cells, [tf.shape(matrices)[0], -1]), cell_count)
    return values, indices // column_count, tf.gather(columns, indices % column_count, batch_dims=1)


def _count_active(hypotheses: Hypotheses) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(hypotheses.is_active, tf.int32))


def _find_active_rows(is_active: tf.Tensor) -> tf.Tensor:
    """From bool[B, G, K] to the rows of the active starts of active queries, int32[B', G', K], padded with others."""
    _, start_count, beam_size = tf.unstack(tf.shape(is_active))
    starts = _find_true_indices(tf.reduce_any(is_active, axis=2))  # [B, G']
    queries = _find_true_indices(tf.reduce_any(is_active, axis=[1, 2])[None])[0]  # [B']
    return (tf.gather(starts, queries) + start_count * queries[:, None])[..., None] * beam_size + tf.range(beam_size)


def _find_true_indices(mask: tf.Tensor) -> tf.Tensor:
    """The indices of each row's true values, padded with other indices to a multiple of `COMPACTION_MULTIPLE`."""
    indicators = tf.cast(mask, tf.int32)
    index_count = round_up(tf.reduce_max(tf.reduce_sum(indicators, axis=1)), COMPACTION_MULTIPLE)
    return tf.math.top_k(indicators, tf.minimum(index_count, tf.shape(mask)[1])).indices


def _gather_rows(structure: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda values: tf.gather(values, rows), structure)


def _get_shape_invariant(values: tf.Tensor) -> tf.TensorShape:
    """Only the feature axis is fixed. A state may shrink along its middle axes, as VAD's noise does."""
    return tf.TensorShape([None] * (values.shape.rank - 1) + [values.shape[-1] if values.shape.rank > 1 else None])


def _flatten_starts(values: tf.Tensor) -> tf.Tensor:
    """[B, G, ...] to [B * G, ...]."""
    flattened = tf.reshape(values, tf.concat([[-1], tf.shape(values)[2:]], axis=0))
    return tf.ensure_shape(flattened, [None, *values.shape[2:]])

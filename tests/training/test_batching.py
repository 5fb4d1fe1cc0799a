import itertools
import threading
from collections import Counter

import numpy as np
import pytest

from latent_chat.text.sequences import Sequences
from latent_chat.text.tokens import END, FIRST_WORD
from latent_chat.training.batching import Batches, choose_padded_lengths

MAX_REPLY_LENGTH = 10
BATCH_SIZE = 4


def create_sides(row_count, max_context_length=10):
    """Context and reply i repeat the token FIRST_WORD + i. A reply of MAX_REPLY_LENGTH ids counts as truncated."""
    lengths = np.random.default_rng(0).integers(1, [[max_context_length + 1], [MAX_REPLY_LENGTH + 1]], (2, row_count))
    return [Sequences(np.repeat(FIRST_WORD + np.arange(row_count), side), side) for side in lengths]


def take_batches(batches, seed, first_step, count):
    iterator = itertools.islice(batches.iterate_from(seed, first_step), count)
    return [(batch.contexts.numpy().tolist(), batch.replies.numpy().tolist()) for batch in iterator]


@pytest.mark.parametrize("row_count", [1, 21, 801])
def test_epoch_has_each_example_once_and_truncated_reply_has_no_end(row_count):
    contexts, replies = create_sides(row_count)
    batches = Batches(contexts, replies, BATCH_SIZE, MAX_REPLY_LENGTH)
    epoch = take_batches(batches, 0, 0, len(batches))
    rows = [row for batch in epoch for row in zip(*batch, strict=True) if any(row[0] + row[1])]
    expected = [
        ((token,) * context_length, ((token,) * reply_length + (END,))[:MAX_REPLY_LENGTH])
        for token, context_length, reply_length in zip(itertools.count(FIRST_WORD), contexts.lengths, replies.lengths)
    ]
    assert Counter(tuple(tuple(np.trim_zeros(side, "b")) for side in row) for row in rows) == Counter(expected)
    assert {len(side) for batch in epoch for side in batch} == {BATCH_SIZE}
    assert len({(len(context[0]), len(reply[0])) for context, reply in epoch}) == (6 if row_count > 800 else 1)
    assert batches.mean_token_counts.sum() == pytest.approx(np.mean([sum(map(np.size, batch)) for batch in epoch]))


def test_batch_is_a_function_of_seed_and_step():
    batches = Batches(*create_sides(21), BATCH_SIZE, MAX_REPLY_LENGTH)
    from_start = take_batches(batches, 1, 0, 20)
    assert take_batches(batches, 1, 8, 12) == from_start[8:]
    assert take_batches(batches, 2, 0, 6) != from_start[:6] != from_start[6:12]


def test_long_contexts_get_more_widths_than_replies():
    widths = Batches(*create_sides(801, max_context_length=80), BATCH_SIZE, MAX_REPLY_LENGTH).widths
    assert (len(widths.contexts), len(widths.replies)) == (3, 2)


def test_subset_reuses_given_widths():
    contexts, replies = create_sides(21)
    widths = Batches(contexts, replies, BATCH_SIZE, MAX_REPLY_LENGTH).widths
    rows = np.flatnonzero(contexts.lengths < 5)
    subset = Batches(contexts.select(rows), replies.select(rows), BATCH_SIZE, MAX_REPLY_LENGTH, widths)
    assert {batch.contexts.shape[1] for batch in subset.iterate_once()} == {contexts.lengths.max()}


def test_prefetch_thread_ends_when_iterator_is_closed():
    threads = set(threading.enumerate())
    iterator = Batches(*create_sides(21), BATCH_SIZE, MAX_REPLY_LENGTH).iterate_from(0, 0)
    next(iterator)
    (prefetch_thread,) = set(threading.enumerate()) - threads
    iterator.close()
    assert not prefetch_thread.is_alive()


@pytest.mark.parametrize(("count", "max_length"), [(1, 9), (2, 9), (3, 9), (3, 2)])
def test_padded_lengths_are_optimal(count, max_length):
    lengths = np.random.default_rng(count).integers(1, max_length + 1, 50)

    def count_tokens(widths):
        return sum(min(width for width in widths if width >= length) for length in lengths)

    alternatives = itertools.combinations_with_replacement(range(1, max_length + 1), count - 1)
    expected = min(count_tokens([*widths, max_length]) for widths in alternatives)
    assert count_tokens(choose_padded_lengths(lengths, count)) == expected

import pytest
import tensorflow as tf

from latent_chat import Reply
from latent_chat.training.shortlist_size import measure_shortlist_size


class NumberLanguage:
    """A tokenizer and a replier for a language whose words are their own ids."""

    def __init__(self, create_replies):
        self.create_replies = create_replies

    def encode(self, texts, max_length):
        return tf.ragged.constant([list(map(int, text.split())) for text in texts], ragged_rank=1)

    def stream(self, messages):
        return ((message, self.create_replies(int(message))) for message in messages)


@pytest.mark.parametrize(
    ("create_replies", "expected"),
    [
        pytest.param(lambda query: [Reply(f"7 {query} 6000", "6000", 0.5)], 1024, id="rare words are copied"),
        pytest.param(lambda query: [Reply("7 2048", "", 0.9), Reply("8000", "", 0.001)], 2560, id="low score"),
        pytest.param(lambda query: [Reply(f"{query + 1}", "", 0.9), *[Reply("7", "", 0.01)] * 4], 0, id="many words"),
    ],
)
def test_shortlist_covers_the_words_that_the_model_generates(create_replies, expected):
    language, messages = NumberLanguage(create_replies), [str(40 * number) for number in range(128)]
    assert measure_shortlist_size(language, language, messages, 8192) == expected

import numpy as np
import pytest
import tensorflow as tf

from latent_chat import models
from latent_chat.config import Settings
from latent_chat.models.contract import Request, WordStatistics
from latent_chat.text.tokens import END, FIRST_WORD, PAD, START

VOCABULARY_SIZE = 20


@pytest.fixture
def idf():
    """Later words are rarer, and the last token is punctuation."""
    return np.concatenate([np.zeros(FIRST_WORD), np.linspace(0.5, 4, VOCABULARY_SIZE - FIRST_WORD - 1), [0]])


@pytest.fixture
def create_model(tiny_settings, idf):
    """Returns an untrained model of 20 tokens, whose weights are large enough for every input to matter."""

    def create_random_model(name, precision="float32", adapted=True, **overrides):
        settings = Settings.parse(tiny_settings | {"model": name, "max_query_length": 2} | overrides)
        model = models.create_model(VOCABULARY_SIZE, settings, precision)
        generator = np.random.default_rng(0)
        if adapted:
            vectors = generator.standard_normal((VOCABULARY_SIZE, model.settings.embedding_size))
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
            model.adapt(WordStatistics(vectors, generator.integers(5, 50, VOCABULARY_SIZE), idf))
        for weight in model.trainable_weights:
            weight.assign(generator.normal(0, 0.3, weight.shape))
        return model

    return create_random_model


@pytest.fixture
def batch():
    query = tf.constant([[5, 6, 7, END], [8, END, PAD, PAD], [9, END, 5, START]])
    reply = tf.constant([[10, 11, END, PAD, PAD], [12, 13, 12, 5, END], [14, END, PAD, PAD, PAD]])
    return query, reply


@pytest.fixture
def compute_terms():
    """Returns a model's loss terms for each example."""

    def call_model(model, query, reply, seed=(1, 2), **options):
        outputs = model({"query": query, "reply": reply, "seed": tf.constant(seed)}, **options)
        return {name: value.numpy() for name, value in outputs.items()}

    return call_model


@pytest.fixture
def create_request():
    """Returns the request that search would make for `query`."""

    def create_default_request(query, count=1, **changes):
        rows = len(query)
        seeds, allowed = tf.fill([rows, 2], 7), tf.fill([VOCABULARY_SIZE], True)
        request = Request(query, tf.fill([rows], PAD), seeds, tf.ones([rows]), tf.constant(count), 5, allowed)
        return request._replace(**changes)

    return create_default_request


@pytest.fixture
def compute_stepwise_nll():
    """Returns the NLL under `step` of one reply from each start: [B * G, T] to [B * G]."""

    def score_reply(model, starts, memory, reply):
        state = {name: tf.reshape(value, [len(reply), *value.shape[2:]]) for name, value in starts.state.items()}
        previous, total = tf.fill([len(reply)], START), 0.0
        for words in tf.unstack(reply, axis=1):
            logits, state = model.step(previous, state, memory)
            total -= tf.where(words == PAD, 0.0, tf.gather(tf.nn.log_softmax(logits), words, batch_dims=1))
            previous = words
        return total.numpy()

    return score_reply

"""Inspects a trained run: its attention, the DCVAE's keywords and clusters, and the VAD's uncertainty."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from latent_chat.config import MAX_LENGTH
from latent_chat.errors import InputError
from latent_chat.layers import Memory
from latent_chat.models import DCVAE, VAD, KeywordDCVAE, Request
from latent_chat.models.contract import State
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.suggestion.replier import Replier
from latent_chat.text.tokens import END, FIRST_WORD, PAD, START


class Cluster(NamedTuple):
    number: int
    probability: float  # p(cluster | message)
    words: dict[str, float]  # p(word | message), in descending order


class WordMap(NamedTuple):
    """The W words that can be a keyword, in descending order of frequency."""

    words: list[str]
    clusters: np.ndarray  # int[W]
    vectors: np.ndarray  # [W, E]
    cluster_vectors: np.ndarray  # [C, E]; the decoder receives the sum of a word's vector and its cluster's


class Uncertainty(NamedTuple):
    word: str
    spread: float  # the prior's standard deviation at this token, averaged over the latent's dimensions
    probability: float  # of the token, given those before it


class Alignment(NamedTuple):
    message: list[str]  # S tokens, with the EOS token
    reply: list[str]  # T tokens, with the EOS token
    weights: np.ndarray  # [T, S]; each row sums to 1


class _DecodingStep(NamedTuple):
    previous_token: tf.Tensor
    token: int
    logits: tf.Tensor
    state: State
    next_state: State
    memory: Memory


class Inspector(Replier):
    """Opens a run directory. It replies as `latent_chat.load` does, and `model` is its Keras model."""

    def __init__(self, run: str | os.PathLike[str]) -> None:
        trained = TrainedRun(RunDirectory(Path(run)))
        self.model, self.vocabulary, suggester = trained.model, trained.vocabulary, trained.suggester
        self._tokenizer, self._is_allowed = suggester.tokenizer, suggester.blocker.allowed
        self._keyword_rarity = suggester.settings.keyword_rarity
        super().__init__(suggester.suggest, suggester.traits)

    @property
    def has_clusters(self) -> bool:
        return isinstance(self.model, DCVAE | KeywordDCVAE) and self.model.settings.latents_are_words

    @property
    def has_uncertainty(self) -> bool:
        return isinstance(self.model, VAD)

    def clusters(self, message: str, words: int = 6) -> list[Cluster]:
        """Returns the DCVAE's prior: each cluster with its top `words` among those that a reply may contain.

        Clusters are in descending order of probability. 1 minus their sum is the probability of having no keyword.
        """
        word_clusters, query = self._get_word_clusters(), self._encode_message(message)
        probs = np.exp(self.model.compute_log_prior(query, self.model.encode(query)[2])[0])
        ranked_ids = np.argsort(-probs)
        ranked_ids = ranked_ids[self._is_allowed[ranked_ids]]
        clusters = []
        for number in np.unique(word_clusters[word_clusters >= 0]):
            top_ids = ranked_ids[word_clusters[ranked_ids] == number][:words]
            word_probs = {self.vocabulary.tokens[word]: float(probs[word]) for word in top_ids}
            clusters.append(Cluster(int(number), float(probs[word_clusters == number].sum()), word_probs))
        return sorted(clusters, key=lambda cluster: -cluster.probability)

    def word_map(self) -> WordMap:
        """Returns the DCVAE's keywords, with their clusters and the learned embeddings of both."""
        clusters, latent = self._get_word_clusters(), self.model.keywords
        ids = np.flatnonzero((clusters >= 0) & self._is_allowed)
        vectors, cluster_vectors = latent.embedding.embeddings.numpy(), latent.cluster_embedding.embeddings.numpy()
        return WordMap([self.vocabulary.tokens[word] for word in ids], clusters[ids], vectors[ids], cluster_vectors)

    def uncertainty(self, message: str, reply: str) -> list[Uncertainty]:
        """Returns the scale of the VAD's prior at each token of `reply` and at EOS, with every latent at its mean."""
        if not self.has_uncertainty:
            raise InputError(f"this is a {self.traits.model} run, and only vad has a latent for each word")
        model, decoder, uncertainties = self.model, self.model.decoder, []
        for step in self._force_decode(message, reply):
            hidden, cell = step.state["hidden"], decoder.cell
            context = decoder.attention(hidden, step.memory) if decoder.context_feed else None
            projected = cell.project(*model.get_cell_inputs(model.embedding(step.previous_token), step.state))
            prior = cell.gaussian.create_distribution(cell.compute_moments(projected, hidden, context)[0])
            spread, probability = np.mean(prior.scale), tf.nn.softmax(step.logits)[0, step.token]
            uncertainties.append(Uncertainty(self.vocabulary.surfaces[step.token], float(spread), float(probability)))
        return uncertainties

    def attention(self, message: str, reply: str, keyword: str | None = None) -> Alignment:
        """Returns any model's attention over `message` while it decodes `reply`, from `keyword` or its top start."""
        if keyword:
            self.check_keyword(keyword)
        decoder, steps = self.model.decoder, list(self._force_decode(message, reply, keyword))
        states = [(step.state if decoder.context_feed else step.next_state)["hidden"] for step in steps]
        weights = decoder.attention.compute_weights(tf.stack(states, axis=1), steps[0].memory)[0].numpy()
        surfaces, message_ids = self.vocabulary.surfaces, self._encode_message(message)[0].numpy()
        return Alignment([surfaces[token] for token in message_ids], [surfaces[step.token] for step in steps], weights)

    def _force_decode(self, message: str, reply: str, keyword: str | None = None) -> Iterator[_DecodingStep]:
        """Runs the steps of search along the tokens of `reply`, at temperature 0."""
        tokens = [*self._tokenizer.encode(tf.constant([reply]), MAX_LENGTH).values.numpy(), END]
        request = Request(
            query=self._encode_message(message),
            keyword=self._tokenizer.encode_keywords([keyword]) if keyword else tf.constant([PAD]),
            seed=tf.zeros([1, 2], tf.int32),
            temperature=tf.zeros([1]),
            count=tf.constant(1),
            length=len(tokens),
            allowed=tf.constant(self._is_allowed),
            keyword_rarity=self._keyword_rarity,
        )
        starts, memory = self.model.start(request)
        state, previous_token = {name: value[:, 0] for name, value in starts.state.items()}, tf.constant([START])
        for token in tokens:
            logits, next_state = self.model.step(previous_token, state, memory)
            yield _DecodingStep(previous_token, token, logits, state, next_state, memory)
            state, previous_token = next_state, tf.constant([token], tf.int32)

    def _encode_message(self, message: str) -> tf.Tensor:
        return tf.concat([self._tokenizer.encode(tf.constant([message])).values, [END]], axis=0)[None]

    def _get_word_clusters(self) -> np.ndarray:
        """Returns each word's cluster, or -1 for a token that is no keyword: int[V]."""
        if not self.model.settings.latents_are_words:
            raise InputError("this run has latents_are_words=false, so its clusters contain no words")
        if not self.has_clusters:
            raise InputError(f"this is a {self.traits.model} run, and only dcvae has clusters of keywords")
        clusters = self.model.keywords.sampler.get_clusters().numpy()
        return np.where(np.arange(len(clusters)) < FIRST_WORD, -1, clusters)

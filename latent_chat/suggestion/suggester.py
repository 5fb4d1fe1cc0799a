"""Conversations in, replies out, as one TensorFlow function. The commands, the Python API and the export all run it."""

from collections.abc import Sequence

import tensorflow as tf

from latent_chat.config import MAX_TURNS, Settings
from latent_chat.decoding.blocking import Blocker
from latent_chat.layers.small_ops import round_up
from latent_chat.models import ReplyModel
from latent_chat.storage.model_card import Traits
from latent_chat.suggestion.candidates import CandidateSource, SuggestionRequest, merge_candidates
from latent_chat.suggestion.generator import Generator
from latent_chat.suggestion.ranking import Ranker
from latent_chat.suggestion.replier import MAX_TEMPERATURE
from latent_chat.suggestion.selection import ReplyList, order_replies, select_replies
from latent_chat.text.tokenizer import Tokenizer
from latent_chat.text.tokens import PAD
from latent_chat.text.vocabulary import Vocabulary

# Search interleaves host-only ops with small matrix products, so on a GPU it would mostly wait for copies.
DEVICE = "/device:CPU:0"
CONTEXT_LENGTH_MULTIPLE = 8  # limits the number of distinct shapes

TURNS_SPEC = tf.TensorSpec([None, MAX_TURNS], tf.string, "turns")
OPTION_SPECS = (
    tf.TensorSpec([None], tf.string, "keyword"),
    tf.TensorSpec([None], tf.int32, "seed"),
    tf.TensorSpec([None], tf.float32, "temperature"),
)


class Suggester:
    """Collects candidates from its sources, ranks them, and selects a list.

    `suggest(turns, keyword, seed, temperature, n)` returns a dict of:
        replies, keywords, sources, scores: [B, n] each, best first. The first reply does not depend on `n`.
        confidence: float32[B], the first reply's score.
        known: float32[B], the fraction of the conversation's words that are in the vocabulary.
        ignored: bool[B], whether the row's keyword was unusable.
        truncated: bool[B], whether a turn was cut to fit the model's input.

    Args:
        settings: The run's resolved settings, with any overrides of its search settings.
        extra_sources: Sources of candidates besides the model's generator.
    """

    def __init__(
        self,
        model: ReplyModel,
        vocabulary: Vocabulary,
        settings: Settings,
        extra_sources: Sequence[CandidateSource] = (),
    ) -> None:
        self.settings = settings
        self.traits = Traits(model=settings.model, takes_keyword=model.takes_keyword, temperature=settings.temperature)
        with tf.device(DEVICE):
            self.tokenizer = Tokenizer(vocabulary, settings)
            self.blocker = Blocker(vocabulary, settings)
            self._is_valid_keyword = tf.constant(self.blocker.allowed & model.takes_keyword)
            generator = Generator(model, vocabulary, settings, self.tokenizer, self.blocker.allowed)
            self._sources = [generator, *extra_sources]
            self._ranker = Ranker(vocabulary, settings, model.embedding.embeddings)
        input_signature = [TURNS_SPEC, *OPTION_SPECS, tf.TensorSpec([], tf.int32, "n")]
        self.suggest = tf.function(self._suggest, input_signature=input_signature, autograph=False)

    def _suggest(
        self, turns: tf.Tensor, keyword: tf.Tensor, seed: tf.Tensor, temperature: tf.Tensor, n: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        with tf.device(DEVICE):
            row_count = tf.shape(turns)[0]
            padding = [0, tf.maximum(1 - row_count, 0)]  # An empty batch gets one row, so that reshapes are defined.
            turns = tf.pad(turns, [padding, [0, 0]], constant_values="")
            keyword_ids = self.tokenizer.encode_keywords(tf.pad(keyword, [padding], constant_values=""))
            seed, temperature = tf.pad(seed, [padding]), tf.pad(temperature, [padding])

            context, truncated = self.tokenizer.encode_conversation(turns)
            context_length = tf.reduce_max(tf.math.count_nonzero(context, axis=1, dtype=tf.int32))
            request = SuggestionRequest(
                turns=turns,
                context=context[:, : round_up(context_length, CONTEXT_LENGTH_MULTIPLE)],
                keywords=tf.where(tf.gather(self._is_valid_keyword, keyword_ids), keyword_ids, PAD),
                seeds=seed,
                temperatures=tf.where(temperature > 0, tf.minimum(temperature, MAX_TEMPERATURE), 0.0),  # NaN gives 0.
            )
            replies = self._find_replies(request, n)
            outputs = {
                "replies": replies.texts,
                "keywords": replies.keywords,
                "sources": replies.sources,
                "scores": replies.scores,
                "confidence": replies.scores[:, 0],
                "known": self._ranker.compute_known_fraction(request.context),
                "ignored": request.keywords != keyword_ids,
                "truncated": truncated,
            }
            return {name: values[:row_count] for name, values in outputs.items()}

    def _find_replies(self, request: SuggestionRequest, reply_count: tf.Tensor) -> ReplyList:
        """Returns `reply_count` replies, of which the first is the same for every `reply_count`.

        The first pass searches at the configured size and fixes the best reply. A list that exceeds a source's capacity
        gets its other replies from a second, wider pass. The passes form a loop so that the graph holds search once.
        """
        capacity = min(source.capacity for source in self._sources)

        def run_pass(pass_index: tf.Tensor, best: ReplyList, _: ReplyList) -> tuple[tf.Tensor, ReplyList, ReplyList]:
            search_count = tf.where(pass_index == 0, 1, reply_count)
            candidates = merge_candidates([source.find_candidates(request, search_count) for source in self._sources])
            is_blocked = self.blocker.match_texts(candidates.texts)
            ranking = self._ranker.rank_candidates(request.context, candidates, is_blocked, reply_count)
            new_best, selected = select_replies(candidates, ranking, reply_count)
            best = tf.nest.map_structure(lambda old, new: tf.where(best.scores > 0, old, new), best, new_best)
            return pass_index + 1, best, selected

        pass_count = tf.where(reply_count > capacity, 2, 1)
        blank = tf.fill([tf.size(request.seeds), 1], "")
        empty_list = ReplyList(blank, blank, blank, tf.zeros_like(blank, tf.float32))
        list_shapes = tf.nest.map_structure(lambda _: tf.TensorShape([None, None]), empty_list)
        _, best, selected = tf.while_loop(
            lambda pass_index, *_: pass_index < pass_count,
            run_pass,
            (tf.constant(0), empty_list, empty_list),
            (tf.TensorShape([]), list_shapes, list_shapes),
        )
        return order_replies(best, selected, reply_count)

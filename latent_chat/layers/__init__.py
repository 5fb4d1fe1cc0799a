"""Keras layers that the models share. `VariationalGRUCell` and `TwoStageSampler` also work alone.

Shapes: B is batch, S query tokens, T reply tokens, E embedding, H hidden, Z latent, V vocabulary, C clusters.
"""

from latent_chat.layers.attention import Attention, Memory
from latent_chat.layers.bag_of_words import BagOfWords
from latent_chat.layers.base import MASKED_LOGIT
from latent_chat.layers.context_encoder import ContextEncoder
from latent_chat.layers.copy_mechanism import Copier
from latent_chat.layers.decoder import Decoder
from latent_chat.layers.encoder import Encoder
from latent_chat.layers.gaussian import GaussianLatent
from latent_chat.layers.gru import GRU, SplitGRUCell
from latent_chat.layers.linear import Linear
from latent_chat.layers.matching import Matcher
from latent_chat.layers.noise import GaussianNoise, SeededDropout
from latent_chat.layers.query_keyword import QueryKeyword
from latent_chat.layers.softmax import WordSoftmax
from latent_chat.layers.two_stage_sampler import TwoStageSampler
from latent_chat.layers.variational_gru_cell import VariationalGRUCell
from latent_chat.layers.vocabulary_mapping import VocabularyMapping

__all__ = [
    "GRU",
    "MASKED_LOGIT",
    "Attention",
    "BagOfWords",
    "ContextEncoder",
    "Copier",
    "Decoder",
    "Encoder",
    "GaussianLatent",
    "GaussianNoise",
    "Linear",
    "Matcher",
    "Memory",
    "QueryKeyword",
    "SeededDropout",
    "SplitGRUCell",
    "TwoStageSampler",
    "VariationalGRUCell",
    "VocabularyMapping",
    "WordSoftmax",
]

"""The baseline without a latent."""

from latent_chat.layers.base import serializable
from latent_chat.models.base import ReplyModel


@serializable
class Seq2Seq(ReplyModel):
    """A GRU encoder-decoder with additive attention (Bahdanau et al., 2015), searched with one wide beam."""

    kind = "seq2seq"
    has_latent = False

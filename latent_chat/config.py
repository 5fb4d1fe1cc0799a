"""Every setting, with its default."""

import difflib
import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from latent_chat.errors import InputError
from latent_chat.presets import get_preset_settings

MODEL_CLASSES = {
    "dcvae": "KeywordDCVAE",
    "vad": "VAD",
    "seq2seq": "Seq2Seq",
    "cvae": "CVAE",
    "mmi": "MMI",
    "hgfu": "HGFU",
    "manm": "MANM",
}
MODEL_NAMES = tuple(MODEL_CLASSES)
MAX_LENGTH = 256  # tokens in a message or a reply
MAX_TURNS = 8  # the width of the `turns` input of an export


class _FrozenSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class TextSettings(_FrozenSettings):
    """How a corpus becomes token ids."""

    vocabulary_size: int = Field(default=8192, ge=8)
    """The maximum number of tokens in the vocabulary."""
    max_query_length: int | None = Field(default=None, ge=1, le=MAX_LENGTH)
    """Tokens kept of a message, from its start and its end. By default it follows the corpus."""
    context_turns: int = Field(default=1, ge=1, le=MAX_TURNS)
    """Turns that the model reads, counted back from the last. 1 reads the last message alone."""
    max_context_length: int | None = Field(default=None, ge=2, le=MAX_TURNS * MAX_LENGTH)
    """Tokens that the model reads of those turns together. By default it follows the corpus."""
    max_reply_length: int | None = Field(default=None, ge=2, le=MAX_LENGTH)
    """The maximum number of tokens in a reply, with its EOS token. By default it follows the corpus."""
    min_length: int = Field(1, ge=1, le=MAX_LENGTH)
    """An example is dropped if its last message or its reply has fewer tokens."""
    language: str = Field(default="auto", pattern="^(auto|en|zh)$")
    """`zh` segments Chinese as jieba does, `en` splits at spaces and punctuation, and `auto` detects the language."""
    private: bool = True
    """Redact private details and names, and apply `min_conversation_count`."""
    min_conversation_count: int = Field(default=3, ge=1)
    """A word, or a pair of adjacent words, in fewer conversations is never generated. 1 keeps only redaction."""
    max_reply_repeats: int = Field(default=50, ge=0)
    """How often one reply, such as a pasted macro, is kept. Short ones and large corpora get more. 0 keeps all."""


class ModelSettings(_FrozenSettings):
    """The network and its loss."""

    model: str = Field("dcvae", description=f"`{'`, `'.join(MODEL_NAMES)}`, or your own as `package.module:Class`.")
    preset: Literal["small", "vad-paper", "dcvae-paper"] = "small"
    """The source of the defaults for all other settings."""
    embedding_size: int = Field(128, ge=2, le=4096)
    """The size of a word embedding."""
    encoder_size: int = Field(128, ge=1, le=4096)
    """The state size of each direction of the encoder."""
    hidden_size: int = Field(256, ge=1, le=4096)
    """The state size of the decoder."""
    attention: Literal["additive", "luong"] = "luong"
    """The scoring function of attention."""
    attention_size: int = Field(64, ge=1, le=4096)
    """The size of attention's keys."""
    context_feed: bool = False
    """Feed attention's context to the decoder's cell, as the VAD paper does, and not to the output alone."""
    latent_feed: bool = True
    """DCVAE, CVAE, MANM: feed the latent to the decoder's cell, and not to the output alone."""
    layer_norm: bool = False
    """Normalise the gates of the decoder's cell."""
    tie_embeddings: bool = True
    """Use the word embeddings as the output matrix."""
    initialisation: Literal["counts", "xavier", "uniform"] = "counts"
    """Xavier's, with the output's biases at the words' log-frequencies for `counts`; or uniform within 0.1."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The fraction of embedding and output features dropped in training."""
    softmax_samples: int = Field(1000, ge=0)  # XLA's products are slower at a power of two.
    """Words from which training estimates the softmax, and more for a large batch. 0 uses all, as validation does."""
    kl_anneal_steps: int = Field(200, ge=0)
    """Steps over which the weight of the KL term rises from 0 to 1."""
    auxiliary_weight: float = Field(0.1, ge=0)
    """The weight of VAD's sequential bag-of-words loss, of a bag-of-words loss, or of MMI's backward network."""
    copy_words: bool = False
    """DCVAE, VAD: add a copy mechanism, which raises the probability of the conversation's words."""
    matching_weight: float = Field(0.0, ge=0)
    """DCVAE, VAD: the weight of the in-batch loss that trains a relevance ranker. 0 leaves the ranker out."""
    latent_size: int = Field(16, ge=1, le=4096)
    """VAD, CVAE: the size of the latent."""
    future_size: int = Field(64, ge=1, le=4096)
    """VAD: the state size of the backward GRU that conditions the posterior."""
    latent_sees_words: bool = True
    """VAD: condition the prior on the previous word, and the posterior on the current one too. The paper does not."""
    sbow_window: int = Field(5, ge=0)
    """VAD: the number of later words whose mean loss is the bag-of-words loss. 0 sums over all, as the paper does."""
    posterior: Literal["reply", "learned"] = "reply"
    """DCVAE: the keyword is a word of the reply or, as in the paper, any word that a learned network picks."""
    pretrain_steps: int = Field(0, ge=0)
    """DCVAE with a learned posterior: first steps that fit it and the prior to the query's TF-IDF keyword."""
    latent_words: int = Field(0, ge=0)
    """DCVAE: only this many of the most frequent words are latents. 0 takes all."""
    latents_are_words: bool = True
    """DCVAE: if false, the latents are categories with no meaning and vectors of their own (DCVAE-CD)."""
    clusters: int = Field(10, ge=1, le=4096)
    """DCVAE: the number of word clusters in the first stage of sampling. 1 is one-stage sampling."""
    idf_power: float = Field(2.0, ge=0, le=16)
    """DCVAE: a word of the reply is its keyword in proportion to this power of its inverse document frequency."""
    keyword_features: bool = False
    """CVAE: add the vector of the query's TF-IDF keyword to the query's summary."""
    mechanisms: int = Field(5, ge=1, le=64)
    """MANM: the number of mechanisms."""

    @property
    def model_import_path(self) -> str:
        """The model's class as `package.module:Class`."""
        if self.model == "dcvae" and self.posterior == "learned":
            return "latent_chat.models:DCVAE"
        return f"latent_chat.models:{MODEL_CLASSES[self.model]}" if self.model in MODEL_CLASSES else self.model

    @field_validator("model")
    @classmethod
    def _validate_model_name(cls, name: str) -> str:
        if name not in MODEL_NAMES and not re.fullmatch(r"\w+(\.\w+)*:\w+", name):
            raise ValueError(f"choose from {', '.join(MODEL_NAMES)}, or give package.module:Class")
        return name


class TrainingSettings(_FrozenSettings):
    """How the weights are fitted. The length of a run is not a setting: a longer one continues it."""

    seed: int = Field(0, ge=0, lt=2**31)
    """Fixes the initial weights, the order of the batches and all noise."""
    batch_size: int = Field(64, ge=1, le=8192)
    """Examples in a step. A small corpus gets fewer."""
    learning_rate: float = Field(4e-3, gt=0)
    """Adam's peak learning rate."""
    learning_rate_decay: bool = True
    """Lower the rate to zero over the second half of the run."""
    adam_beta_2: float = Field(0.99, gt=0, lt=1)
    """The decay rate of Adam's second moment."""
    warmup_steps: int = Field(50, ge=0)
    """Steps over which the rate rises at the start."""
    clip_norm: float = Field(20.0, gt=0)
    """The maximum norm of the gradient of the mean loss."""
    precision: Literal["auto", "float32", "float16", "bfloat16"] = "auto"
    """The dtype of matrix products in training. `auto` takes the fastest that the hardware has. Exports are float32."""
    validate_every: int | None = Field(None, ge=1)
    """Steps between validations. By default an epoch, but from 50 to 1,000 steps."""
    patience: int = Field(3, ge=0)
    """Training stops after this many validations without a better perplexity. 0 never stops early."""


class SearchSettings(_FrozenSettings):
    """How replies are searched and selected. An export can change these without training again."""

    candidates: int = Field(8, ge=1, le=256)
    """The number of initial states that search extends: keywords, draws of the latent, mechanisms or first words."""
    beam_size: int = Field(2, ge=1, le=1024)
    """Hypotheses kept for each start. 1 is greedy search."""
    shortlist: int | None = Field(None, ge=0)
    """Frequent tokens that search scores, beside the query's and the keywords. 0 is all. By default it is measured."""
    temperature: float = Field(0.3, ge=0, le=100)
    """The default temperature at which keywords and latents are sampled."""
    no_repeat_ngram: int = Field(2, ge=0, le=16)
    """No n-gram of this length occurs twice in a reply. 0 allows any."""
    word_bonus: float = Field(0.5, ge=0, le=100)
    """Nats added for each token in beam search, to offset its bias towards short replies."""
    variety: float = Field(0.8, ge=0, lt=1)
    """The penalty on a reply that is similar to a selected one, or that repeats the message."""
    consensus: bool = False
    """Select the list by minimum Bayes risk over all candidates, and include relevance in each reply's score."""
    repeat_penalty: float = Field(0.0, ge=0, le=100)
    """Nats subtracted from a rare word that the reply already contains."""
    keyword_rarity: float = Field(0.5, ge=0, le=100)
    """DCVAE: the weight of a keyword's surprisal beside its log prior. A higher one gives less generic replies."""
    keyword_required: bool = True
    """A reply must contain the keyword that the model chose for it. One that the caller gives is always required."""
    block_offensive: bool = True
    """Ban a default list of slurs and obscenities from replies."""
    blocked: tuple[str, ...] = ()
    """Further words and phrases to ban. `--block FILE` fills this."""


class Settings(SearchSettings, TrainingSettings, ModelSettings, TextSettings):
    """All settings of a run, in one flat namespace."""

    @model_validator(mode="before")
    @classmethod
    def _apply_preset(cls, overrides: dict[str, Any]) -> dict[str, Any]:
        return (
            get_preset_settings(str(overrides.get("preset", "small")), str(overrides.get("model", "dcvae"))) | overrides
        )

    @classmethod
    def parse(cls, overrides: Mapping[str, Any]) -> Self:
        """Validates a user's settings. Values may be strings, as on a command line."""
        try:
            return cls(**{str(name): value for name, value in overrides.items()})
        except ValidationError as error:
            detail = error.errors()[0]
            name = str(detail["loc"][0])
            if detail["type"] != "extra_forbidden":
                reason = detail["msg"].removeprefix("Value error, ").replace("Input", "it")
                raise InputError(f"setting {name} is {detail['input']!r}: {reason}") from None
            matches = difflib.get_close_matches(name, cls.model_fields, n=1)
            hint = (
                f"did you mean {matches[0]}?" if matches else f"the settings are {', '.join(sorted(cls.model_fields))}"
            )
            raise InputError(f"unknown setting {name!r}; {hint}") from None

    @property
    def lengths(self) -> tuple[int, int]:
        """The maximum lengths of a message and of a reply, which are 32 until a corpus has set them."""
        return self.max_query_length or 32, self.max_reply_length or 32

    def replace(self, **changes: Any) -> Self:
        return self.parse(self.model_dump() | changes)

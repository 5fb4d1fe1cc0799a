"""The models, one in each file. `ReplyModel` is their base class."""

from latent_chat.models.base import ReplyModel
from latent_chat.models.baselines.cvae import CVAE
from latent_chat.models.baselines.hgfu import HGFU
from latent_chat.models.baselines.manm import MANM
from latent_chat.models.baselines.mmi import MMI
from latent_chat.models.baselines.seq2seq import Seq2Seq
from latent_chat.models.contract import Request, Starts
from latent_chat.models.dcvae import DCVAE
from latent_chat.models.factory import create_model, get_model_class
from latent_chat.models.keyword_dcvae import KeywordDCVAE
from latent_chat.models.vad import VAD

__all__ = [
    "CVAE",
    "DCVAE",
    "HGFU",
    "MANM",
    "MMI",
    "VAD",
    "KeywordDCVAE",
    "ReplyModel",
    "Request",
    "Seq2Seq",
    "Starts",
    "create_model",
    "get_model_class",
]

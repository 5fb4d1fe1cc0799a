"""Loads the best weights of a run into a model that can reply or be exported."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from latent_chat.decoding import blocklist
from latent_chat.errors import InputError
from latent_chat.models import create_model
from latent_chat.storage import checkpoints
from latent_chat.storage.digests import compute_export_digest
from latent_chat.storage.model_card import SEARCH_REVISION, ModelCard
from latent_chat.storage.run_directory import RESTORE_ADVICE, RunDirectory
from latent_chat.suggestion.replier import Replier
from latent_chat.suggestion.suggester import Suggester


class TrainedRun:
    """The model of best.npz, in float32 and on the CPU.

    Args:
        search_overrides: Search settings to change. Phrases in `blocked` are added to those of the run.

    Attributes:
        settings: The run's settings with the overrides, every blocked phrase and the calibrated shortlist size.
        best_metrics: The row of metrics.jsonl that selected the weights.
    """

    def __init__(self, run: RunDirectory, search_overrides: Mapping[str, Any] | None = None) -> None:
        self.manifest, self.vocabulary = run.manifest, run.vocabulary
        settings = run.resolve_search_settings(search_overrides or {})
        arrays, metadata = run.load_best_weights()
        if settings.shortlist is None:
            settings = settings.replace(shortlist=metadata.shortlist or 0)
        self.settings, self.best_metrics, self._weight_names = settings, metadata.metrics, list(arrays)

        run.reject_embedded_code(settings.model)
        with tf.device("CPU"):
            self.model = create_model(len(self.vocabulary), settings)
            try:
                checkpoints.assign_variables(checkpoints.get_named_weights(self.model), arrays, run.best_file)
            except InputError as error:
                raise InputError(f"{error}; a file of {run.path} belongs to another run: {RESTORE_ADVICE}") from None
            self.suggester = Suggester(self.model, self.vocabulary, settings)

    def create_replier(self) -> Replier:
        return Replier(self.suggester.suggest, self.suggester.traits)

    def create_card(self, reply_count: int) -> ModelCard:
        # The digest follows the order of best.npz, which does not depend on the order in which layers are created.
        weights = checkpoints.get_named_weights(self.model)
        arrays = (weights[name].numpy() for name in self._weight_names if name in weights)
        return ModelCard(
            **dict(self.suggester.traits),
            n=reply_count,
            data=self.manifest.data,
            validation=self.best_metrics,
            settings=self.settings.model_dump(mode="json", exclude={"blocked"})
            | {"vocabulary_size": len(self.vocabulary)},
            digest=compute_export_digest(self.settings, reply_count, self.vocabulary, arrays),
            search=SEARCH_REVISION,
            credits=[blocklist.CREDIT] if self.settings.block_offensive else [],
        )

"""Exports a run as a version in an export directory, unless an equivalent and valid version is already there."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from latent_chat.serving.export_bans import find_inherited_bans, record_bans
from latent_chat.serving.saved_model import write_version
from latent_chat.serving.trained_run import TrainedRun
from latent_chat.storage.blocked_phrases import BLOCKED_FILE_NAME
from latent_chat.storage.export_directory import find_equivalent_version, list_versions
from latent_chat.storage.model_card import ModelCard
from latent_chat.storage.run_directory import RunDirectory

logger = logging.getLogger(__name__)


def export_run(
    run: RunDirectory,
    directory: Path,
    reply_count: int,
    search_overrides: Mapping[str, Any] | None = None,
    must_be_newest: bool = True,
) -> Path:
    """Returns the version in `directory` that holds the run's model. A corrupt one is replaced under its own number.

    A phrase that one version in `directory` bans is banned in all later ones, whichever run they come from.

    Args:
        reply_count: The number of replies that the signatures return.
        search_overrides: Search settings to change, other than `blocked`.
        must_be_newest: If false, an older equivalent version suffices, so a later export is not superseded.
    """
    if inherited := find_inherited_bans(run, directory):
        logger.info(f"Also blocking {len(inherited):,} phrases from {directory / BLOCKED_FILE_NAME}.")
    trained = TrainedRun(run, {**(search_overrides or {}), "blocked": inherited})
    record_bans(directory, trained.settings.blocked)

    card, versions, version_number = trained.create_card(reply_count), list_versions(directory), None
    if version := find_equivalent_version(versions[:1] if must_be_newest else versions, card):
        corrupt_files = ModelCard.read(version).find_corrupt_files(version)
        if not corrupt_files:
            logger.info(f"{version} already holds this model.")
            return version
        logger.warning(f"{version} is corrupt ({', '.join(corrupt_files)}); replacing it.")
        version_number = int(version.name)
    version = write_version(trained.suggester, card, directory, version_number)
    logger.info(f"Exported step {trained.best_metrics['step']:,} to {version}")
    return version

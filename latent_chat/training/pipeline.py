"""One training job from end to end: the devices, the corpus, the run directory, training and the export."""

import logging

from latent_chat.errors import InputError
from latent_chat.models import get_model_class
from latent_chat.serving.export_bans import find_inherited_bans
from latent_chat.serving.loader import SavedSuggest
from latent_chat.serving.run_export import export_run
from latent_chat.storage.blocked_phrases import add_blocked_phrases
from latent_chat.storage.manifest import Manifest
from latent_chat.storage.model_card import ModelCard
from latent_chat.storage.run_directory import RunDirectory
from latent_chat.suggestion.replier import DEFAULT_REPLIES
from latent_chat.training.devices import choose_precision, configure_gpus
from latent_chat.training.distribution import DistributedContext
from latent_chat.training.job import TrainingJob
from latent_chat.training.result import FitResult
from latent_chat.training.resumption import ReadPlan, open_run, plan_reading, read_corpus
from latent_chat.training.session import TrainingSession
from latent_chat.training.trainer import DivergenceError

logger = logging.getLogger(__name__)


def run_job(job: TrainingJob, run: RunDirectory) -> FitResult:
    """Trains or resumes in `run`, and exports the best weights."""
    get_model_class(job.settings)  # Reports an invalid custom model before the corpus is read.
    context, precision = DistributedContext(), choose_precision(job.settings.precision)
    logger.info(f"Training {job.settings.model} in {run.path} on {context.describe_devices()}, in {precision}.")
    configure_gpus()
    with context.translate_peer_errors():
        _require_same_job(job, context)
        plan = context.broadcast(plan_reading(job, run).model_dump(mode="json") if context.is_chief else None)
        corpus = read_corpus(job, ReadPlan.model_validate(plan))
        logger.info("\n".join(corpus.report.format_lines()))
        if not context.is_chief:
            manifest = Manifest.model_validate(context.broadcast(None))
            session = TrainingSession(job, corpus, run, manifest, context, precision)
            session.train()
            return FitResult(session.suggester.suggest, session.suggester.traits, run.path, None, [])

        with run.acquire_lock():
            manifest = open_run(job, run, corpus)
            context.broadcast(manifest.model_dump(mode="json"))
            _inherit_blocked_phrases(job, run)
            session = TrainingSession(job, corpus, run, manifest, context, precision)
            try:
                session.train()
            except DivergenceError:
                run.write_manifest(manifest.model_copy(update={"diverged": True}))
                raise

    version = export_run(run, job.get_export_directory(run), DEFAULT_REPLIES, must_be_newest=False)
    card, pretrain_steps = ModelCard.read(version), manifest.settings.pretrain_steps
    if "pretraining" in session.model.output and card.validation["step"] <= pretrain_steps:
        logger.warning(
            f"The decoder is untrained, so replies will be nonsense: the first {pretrain_steps:,} steps train only the"
            " keyword networks. Increase --steps, or decrease pretrain_steps."
        )
    return FitResult(SavedSuggest(version), card, run.path, version, session.sample_messages)


def _require_same_job(job: TrainingJob, context: DistributedContext) -> None:
    request = job.identity.to_json() | job.budget.to_json()
    if names := [name for name, value in context.broadcast(request).items() if request[name] != value]:
        raise InputError(f"this worker and the chief differ in {', '.join(names)}; give all workers the same command")


def _inherit_blocked_phrases(job: TrainingJob, run: RunDirectory) -> None:
    """Bans in `run` what is banned in its base run and in the directory that it exports to."""
    base_phrases = job.base_run.blocked_phrases if job.base_run else []
    inherited = [*base_phrases, *find_inherited_bans(run, job.get_export_directory(run))]
    own_phrases = set(run.blocked_phrases)
    add_blocked_phrases(run.path, [phrase for phrase in inherited if phrase not in own_phrases])

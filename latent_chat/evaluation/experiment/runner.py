"""Trains each system of an experiment for each seed, and collects its replies."""

import json
import logging
import os
import subprocess
import sys
from pathlib import Path

from latent_chat.evaluation.cases import EvaluationSet
from latent_chat.evaluation.experiment.specification import Experiment
from latent_chat.evaluation.systems import System, read_system, run_model

logger = logging.getLogger(__name__)


def run_systems(experiment: Experiment, evaluation_set: EvaluationSet, directory: Path) -> list[System]:
    """Returns one `System` for each run, named `SYSTEM/RUN`, in the order of `experiment.systems`.

    Reply files are read first, so that an invalid one is reported before any training.
    """
    reply_count = experiment.evaluation.n
    runs = {
        name: [
            read_system(f"{name}/file-{index}", path, evaluation_set, reply_count)
            for index, path in enumerate(system.replies)
        ]
        for name, system in experiment.systems.items()
    }
    jobs = {
        f"{name}/seed-{seed}": (name, seed)
        for seed in experiment.seeds
        for name, system in experiment.systems.items()
        if not system.replies
    }
    for number, (run_name, (name, seed)) in enumerate(jobs.items(), 1):
        logger.info(f"Run {number} of {len(jobs)}: {run_name}")
        _train_system(experiment, name, seed, directory / run_name)
    for run_name, (name, seed) in jobs.items():
        runs[name].append(run_model(run_name, directory / run_name, evaluation_set, reply_count, None, seed))
    return [run for system_runs in runs.values() for run in system_runs]


def _train_system(experiment: Experiment, name: str, seed: int, run_directory: Path) -> None:
    """Runs `train`, which resumes an unfinished run and leaves a finished one as it is.

    Each run has its own process, because TensorFlow does not release compiled programs. If it fails, it has printed
    its own message, and this process exits with its status.
    """
    config_path = run_directory.with_suffix(".json")
    config_path.parent.mkdir(parents=True, exist_ok=True)
    config_path.write_text(json.dumps(experiment.get_settings(name, seed), indent=2), encoding="utf-8")
    options = {"data": experiment.data.train, "out": run_directory, "config": config_path}
    options |= experiment.data.model_dump(exclude={"train", "test"}) | experiment.training.model_dump()
    flags = [
        f"--{option.replace('_', '-')}={','.join(value) if isinstance(value, tuple) else value}"
        for option, value in options.items()
        if value is not None
    ]
    # A model given by its import path must resolve to the same module in both processes.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", "latent_chat", "train", *flags]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            process.wait()
        finally:
            process.wait()  # After Ctrl-C, the trainer saves a checkpoint before it exits.
    if process.returncode < 0:
        raise ChildProcessError(f"training {run_directory} ended by signal {-process.returncode}; run again to resume")
    if process.returncode:
        raise SystemExit(process.returncode)

"""Marian (Junczys-Dowmunt et al., 2018), in C++. It also decodes in int8 with a shortlist."""

import json
from functools import partial
from pathlib import Path

from peers import BATCH_SIZE, QUERY_TOKENS, REPLY_TOKENS, Decoder, Job, run_timing_worker, write_vocabulary

NAME = "Marian"
PIP_ARGUMENTS = [["pymarian==1.12.42", "numpy"]]
THROUGHPUT_PATTERN, PERPLEXITY_PATTERN = r"([\d.]+) words/s", r"perplexity : ([\d.]+)"


def prepare_training(directory: Path, job: Job) -> list[str]:
    write_vocabulary(directory, job, "</s>", "<unk>")
    options = {
        "type": "s2s",
        "dim-emb": job.embedding_size,
        "dim-rnn": job.hidden_size,
        "tied-embeddings-all": True,
        "model": "model.npz",
        "vocabs": ["vocabulary.txt"] * 2,
        "train-sets": ["train.query", "train.reply"],
        "valid-sets": ["valid.query", "valid.reply"],
        "valid-metrics": ["perplexity"],
        "mini-batch": BATCH_SIZE,
        "maxi-batch": 100,
        "cpu-threads": 2,
        "sync-sgd": True,
        "workspace": 1500,
        "cost-type": "ce-mean-words",
        "learn-rate": 0.003,
        "lr-warmup": str(min(100, job.steps // 4)),
        "lr-decay-inv-sqrt": ["500"],
        "after": f"{job.steps}u",
        "disp-freq": "10",
        "seed": 1,
    }
    (directory / "train.yml").write_text(json.dumps(options))
    return ["-m", "pymarian", "--config", "train.yml"]


def create_decoder(options: str, batch_size: int, beam_size: int) -> Decoder:
    import pymarian

    worker_count = min(batch_size, 2)  # The batch is divided between the worker_count.
    return pymarian.Translator(
        f"--models no_eos.npz --vocabs vocabulary.txt vocabulary.txt --beam-size {beam_size} --quiet --workspace 512"
        f" --cpu-threads {worker_count} --mini-batch {batch_size // worker_count} --maxi-batch 1"
        f" --max-length-factor {(REPLY_TOKENS - 0.5) / (QUERY_TOKENS + 1)} {'--skip-cost' * (beam_size == 1)} {options}"
    ).translate


if __name__ == "__main__":
    import numpy as np

    job, weights = Job.read(), dict(np.load("model.npz"))
    weights["decoder_ff_logit_l2_b"][..., 0] = -1e4  # Suppresses </s>: Marian has no minimum length.
    np.savez("no_eos.npz", **weights)
    words = Path("vocabulary.txt").read_text().split()
    Path("pairs.txt").write_text("".join(f"{word} {word} 1\n" for word in words))  # Adds each query's words.
    int8_options = "--optimize --gemm-type packed8" + f" --shortlist pairs.txt {job.shortlist_size} 1" * bool(
        job.shortlist_size
    )
    variants = {NAME: "", f"{NAME}, int8 and shortlist": int8_options}
    run_timing_worker({name: partial(create_decoder, options) for name, options in variants.items()}, job.queries)

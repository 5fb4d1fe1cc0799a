"""JoeyNMT (Kreutzer et al., 2019), on PyTorch."""

import json
from pathlib import Path

from peers import BATCH_SIZE, REPLY_TOKENS, Decoder, Job, run_timing_worker, select_threading, write_vocabulary

NAME = "JoeyNMT"
_DEPENDENCIES = (
    "torch sacrebleu sacremoses sentencepiece subword-nmt seaborn plotly pyyaml tensorboard importlib_metadata"
)
PIP_ARGUMENTS = [
    [*_DEPENDENCIES.split(), "setuptools"],
    ["--no-deps", "joeynmt==2.3.0"],
]  # Its own pins no longer resolve.
THROUGHPUT_PATTERN, PERPLEXITY_PATTERN = r"Tokens per Sec: +(\d+)", r"ppl: +([\d.]+)"


def prepare_training(directory: Path, job: Job) -> list[str]:
    write_vocabulary(directory, job, "<unk>", "<pad>", "<s>", "</s>")
    sides = {
        key: {"lang": side, "level": "word", "voc_file": "vocabulary.txt"}
        for key, side in (("src", "query"), ("trg", "reply"))
    }
    gru = {"type": "recurrent", "rnn_type": "gru", "num_layers": 1, "embeddings": {"embedding_dim": job.embedding_size}}
    options = {
        "name": "peer",
        "joeynmt_version": "2.3.0",
        "model_dir": "model",
        "use_cuda": False,
        "data": {"dataset_type": "plain", "train": "train", "dev": "valid", **sides},
        "model": {
            "initializer": "xavier_uniform",
            "tied_embeddings": True,
            "encoder": gru | {"hidden_size": job.hidden_size // 2, "bidirectional": True},
            "decoder": gru | {"hidden_size": job.hidden_size, "attention": "luong", "hidden_dropout": 0.1},
        },
        "training": {
            "batch_size": BATCH_SIZE,
            "learning_rate": 0.004,
            "scheduling": "warmupinversesquareroot",
            "learning_rate_warmup": min(300, job.steps // 2),
            "clip_grad_norm": 1.0,
            "epochs": 1000,
            "updates": job.steps,
            "validation_freq": job.steps,
            "logging_freq": 10,
            "overwrite": True,
        },
        "testing": {"batch_size": BATCH_SIZE, "max_output_length": 2, "eval_metrics": []},
    }
    (directory / "train.yaml").write_text(json.dumps(options))
    return ["-m", "joeynmt", "train", "train.yaml", "--skip-test"]


def create_decoder(batch_size: int, beam_size: int) -> Decoder:
    import torch
    from joeynmt import batch, config, prediction, search

    arguments = config.parse_global_args(config.load_config("train.yaml"), mode="translate")
    model = prediction.prepare(arguments, rank=0, mode="translate")[0].eval()
    unused_fields = dict.fromkeys(["src_prompt_mask", "trg", "trg_prompt_mask"])
    constant_fields = {"device": torch.device("cpu"), "pad_index": model.pad_index, "eos_index": model.eos_index}

    def decode(queries: list[str]) -> list[str]:
        ids, lengths, _ = model.src_vocab.sentences_to_ids([query.split() for query in queries], bos=False, eos=True)
        tensors = {"src": torch.tensor(ids), "src_length": torch.tensor(lengths), "indices": torch.arange(batch_size)}
        with torch.inference_mode():
            inputs = batch.Batch(**tensors, **unused_fields, **constant_fields, is_train=False)
            output_ids, _, _ = search.search(
                model, inputs, REPLY_TOKENS, beam_size, 1.0, min_output_length=REPLY_TOKENS
            )
        return list(map(" ".join, model.trg_vocab.arrays_to_sentences(output_ids)))

    return decode


if __name__ == "__main__":
    run_timing_worker(select_threading(NAME, create_decoder), Job.read().queries)

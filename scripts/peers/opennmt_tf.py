"""OpenNMT-tf (Klein et al., 2020), on an older TensorFlow."""

import json
from pathlib import Path
from typing import Any

from peers import BATCH_SIZE, REPLY_TOKENS, Decoder, Job, run_timing_worker, select_threading, write_vocabulary

NAME = "OpenNMT-tf"
PIP_ARGUMENTS = [["OpenNMT-tf[tensorflow]==2.32.0", "numpy<1.25"]]
THROUGHPUT_PATTERN, PERPLEXITY_PATTERN = r"(\d+) target\)", r"perplexity = ([\d.]+)"
VOCABULARIES = {"source_vocabulary": "vocabulary.txt", "target_vocabulary": "vocabulary.txt"}


def model() -> Any:
    """OpenNMT-tf requires this function name in the file passed as `--model`."""
    import opennmt
    import tensorflow as tf

    job, cell = Job.read(), {"cell_class": tf.keras.layers.GRUCell, "dropout": 0.1}
    return opennmt.models.SequenceToSequence(
        source_inputter=opennmt.inputters.WordEmbedder(job.embedding_size),
        target_inputter=opennmt.inputters.WordEmbedder(job.embedding_size),
        encoder=opennmt.encoders.RNNEncoder(1, job.hidden_size // 2, bidirectional=True, **cell),
        decoder=opennmt.decoders.AttentionalRNNDecoder(1, job.hidden_size, **cell),
    )


def prepare_training(directory: Path, job: Job) -> list[str]:
    write_vocabulary(directory, job, "<blank>", "<s>", "</s>")
    files = {
        f"{stage}_{role}_file": f"{split}.{side}"
        for stage, split in (("train", "train"), ("eval", "valid"))
        for role, side in (("features", "query"), ("labels", "reply"))
    }
    batch_options = {"batch_size": BATCH_SIZE, "batch_type": "examples", "length_bucket_width": 3}
    options = {
        "model_dir": "model",
        "data": files | VOCABULARIES,
        "params": {"optimizer": "Adam", "learning_rate": 0.002, "average_loss_in_time": True},
        "train": batch_options | {"max_step": job.steps, "save_summary_steps": 10, "sample_buffer_size": -1},
        "eval": batch_options | {"steps": job.steps},
    }
    (directory / "train.yml").write_text(json.dumps(options))
    return ["-m", "opennmt.bin.main", "--model", __file__, "--config", "train.yml", "train", "--with_eval"]


def create_decoder(batch_size: int, beam_size: int) -> Decoder:
    import tensorflow as tf

    network = model()
    lengths = dict.fromkeys(["minimum_decoding_length", "maximum_decoding_length"], REPLY_TOKENS)
    network.initialize(VOCABULARIES, lengths | {"beam_width": beam_size})
    network.create_variables()
    tf.train.Checkpoint(model=network).restore(tf.train.latest_checkpoint("model")).expect_partial()
    serve = network.serve_function()

    def decode(queries: list[str]) -> list[str]:
        tokens = [query.split() for query in queries]
        outputs = serve({"tokens": tf.constant(tokens), "length": tf.constant(list(map(len, tokens)))})
        return [b" ".join(best).decode() for best in outputs["tokens"].numpy()[:, 0]]

    return decode


if __name__ == "__main__":
    run_timing_worker(select_threading(NAME, create_decoder), Job.read().queries)

"""Times `latent_chat.load` on exports of a seq2seq model with a suppressed EOS logit, for a fixed reply length."""

import re
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import latent_chat
from latent_chat.startup import import_keras
from latent_chat.text.tokens import END
from peers import PROJECT_NAME, REPLY_TOKENS, Decoder, Job, marian, run_timing_worker


@cache
def load_fixed_length_export(beam_size: int) -> latent_chat.Replier:
    import_keras()
    from latent_chat.serving.saved_model import write_version
    from latent_chat.serving.trained_run import TrainedRun
    from latent_chat.storage.run_directory import RunDirectory
    from latent_chat.suggestion.suggester import Suggester

    run = TrainedRun(RunDirectory(Path("seq2seq")), {"beam_size": beam_size})
    run.model.softmax.bias.assign_sub(1e4 * (np.arange(len(run.vocabulary)) == END))
    suggester = Suggester(run.model, run.vocabulary, run.settings.replace(max_reply_length=REPLY_TOKENS))
    with tempfile.TemporaryDirectory() as directory:
        return latent_chat.load(write_version(suggester, run.create_card(reply_count=1), Path(directory)))


def create_decoder(batch_size: int, beam_size: int) -> Decoder:
    return lambda texts: [reply.text for [reply] in load_fixed_length_export(beam_size).reply_batch(texts, 1)]


if __name__ == "__main__":
    queries = Job.read(Path(marian.NAME)).queries
    run_timing_worker({PROJECT_NAME: create_decoder}, queries, re.compile(r"[\w'-]+|\S").findall)

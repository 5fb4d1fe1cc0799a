"""Measures the time to the first training step, and peak memory, on corpora of increasing size.

The corpora are synthesized by splicing the turns of a real one, so that nearly every text is distinct.
"""

import argparse
import itertools
import os
import random
import tempfile
import time
from pathlib import Path

from measuring import call_in_subprocess, measure_command, print_table

from latent_chat.corpus import Corpus

TURNS_PER_CONVERSATION = 11


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="English conversations to splice")
    parser.add_argument("--pairs", type=int, nargs="+", default=[60_000, 600_000, 6_000_000])
    arguments = parser.parse_args()
    heads, tails = split_replies(Corpus(arguments.corpus))

    table = []
    for pair_count in arguments.pairs:
        with tempfile.TemporaryDirectory() as directory:
            os.environ["LATENT_CHAT_CACHE"] = f"{directory}/cache"
            data = Path(directory, "pairs.tsv")
            write_corpus(data, pair_count, heads, tails)
            row = {"Pairs": f"{pair_count:,}"}
            for name in ("First time", "From the cache"):
                measurement = measure_command("train", "--data", data, "--steps", 1, "--out", Path(directory, name))
                row[f"{name}, s"] = f"{measurement.get_seconds_until('step 1,'):.0f}"
                row[f"{name}, peak GB"] = f"{measurement.peak_gb:.1f}"
            table.append(row | call_in_subprocess(time_initialization_stages, data))
    print_table(table)


def split_replies(corpus: Corpus) -> tuple[list[str], list[str]]:
    """Returns the first and the second half of each reply."""
    replies = [reply.split() for conversation in corpus for _, reply in conversation.pairs]
    heads = [" ".join(words[: len(words) // 2]) for words in replies]
    return heads, [" ".join(words[len(words) // 2 :]) for words in replies]


def write_corpus(path: Path, pair_count: int, heads: list[str], tails: list[str]) -> None:
    rng = random.Random(0)
    with path.open("w", encoding="utf-8") as stream:
        for _ in range(pair_count // (TURNS_PER_CONVERSATION - 1)):
            turns = (f"{rng.choice(heads)} {rng.choice(tails)}" for _ in range(TURNS_PER_CONVERSATION))
            stream.writelines(f"{query}\t{reply}\n" for query, reply in itertools.pairwise(turns))


def time_initialization_stages(data: Path) -> dict[str, str]:
    from latent_chat.config import Settings, TextSettings
    from latent_chat.embeddings.clustering import cluster_words
    from latent_chat.embeddings.token_counts import compute_document_frequencies
    from latent_chat.embeddings.word_vectors import corpus_vectors
    from latent_chat.text.prepared import prepare

    settings = Settings()
    corpus = prepare(Corpus(data), None, TextSettings(**settings.model_dump(include=set(TextSettings.model_fields))))
    times = [time.monotonic()]
    vectors = corpus_vectors(corpus.train, len(corpus.vocabulary), settings.embedding_size)
    times.append(time.monotonic())
    compute_document_frequencies(corpus.train.replies, len(corpus.vocabulary))
    times.append(time.monotonic())
    cluster_words(vectors, corpus.vocabulary.is_word, settings.clusters)
    times.append(time.monotonic())
    stages = zip(["Vectors", "Keywords", "Clusters"], itertools.pairwise(times), strict=True)
    return {f"{name}, s": f"{end - start:.2f}" for name, (start, end) in stages}


if __name__ == "__main__":
    main()

"""Computes every metric for every system, and assembles the table."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from latent_chat.evaluation.bootstrap import estimate_metrics
from latent_chat.evaluation.cases import Case, EvaluationSet, TrainingPairs
from latent_chat.evaluation.metrics.abstention import compute_abstention_metrics
from latent_chat.evaluation.metrics.bleu import compute_bleu_metrics, compute_list_bleu_metrics
from latent_chat.evaluation.metrics.diversity import compute_distinct_n, compute_list_distinct_n
from latent_chat.evaluation.metrics.embedding import METRIC_NAMES, compute_similarities, embed_text
from latent_chat.evaluation.metrics.lexical import compute_overlap_metrics, compute_redundancy_metrics
from latent_chat.evaluation.metrics.likelihood import compute_likelihood_metrics
from latent_chat.evaluation.metrics.metric import Metric, build_mean_metric
from latent_chat.evaluation.metrics.resources import MetricResources, load_metric_resources, read_word_vectors
from latent_chat.evaluation.metrics.ruber import blend_scores
from latent_chat.evaluation.systems import System, build_baselines
from latent_chat.evaluation.table import Row, Setup, Table
from latent_chat.evaluation.tokenization import SpaceTokenizer, Tokens, WordTokenizer
from latent_chat.storage.run_directory import RunDirectory

type _TextLists = Sequence[Sequence[str]]


def score_systems(
    systems: Sequence[System],
    evaluation_set: EvaluationSet,
    data_name: str,
    training: TrainingPairs | None,
    *,
    vectors_path: Path | None = None,
    tokens: str = "words",
    seed: int = 0,
) -> Table:
    """Scores `systems`, followed by the baselines.

    Args:
        data_name: The name of the data in the caption.
        training: The pairs for word frequencies, word vectors, RUBER's scorer and the random baseline. Without them,
            the metrics that need them are omitted.
        vectors_path: A GloVe or word2vec file to use in place of vectors learned from `training`.
        tokens: `words` or `spaces`, the tokenization for BLEU, distinct-n and length.
        seed: For the random baseline and the bootstrap.
    """
    cases, tokenizer = evaluation_set.cases, WordTokenizer(evaluation_set.language)
    reply_count = max(1, *(len(replies) for system in systems for replies in system.reply_lists))
    systems = [*systems, *build_baselines(evaluation_set, training.pairs if training else [], reply_count, seed)]
    resources = load_metric_resources(training.pairs, tokenizer) if training else None
    queries, references = [case.query for case in cases], [case.references for case in cases]
    semantic_scores = compute_semantic_scores(
        queries,
        [system.top_replies for system in systems],
        [_select_references(system, references) for system in systems],
        tokenizer,
        resources,
        vectors_path,
    )
    space_tokenizer = SpaceTokenizer(list(chain(*references)), tokenizer.language) if tokens == "spaces" else None
    reference_tokens = (space_tokenizer or tokenizer).tokenize_lists(references)

    rows = []
    for index, system in enumerate(systems):
        if space_tokenizer:
            reply_tokens = space_tokenizer.tokenize_lists(system.text_lists, system.kind in ("run", "export", "canned"))
        else:
            reply_tokens = tokenizer.tokenize_lists(system.text_lists)
        metrics = {name: build_mean_metric(scores[index]) for name, scores in semantic_scores.items()}
        metrics |= _compute_ngram_metrics(system, reply_tokens, reference_tokens, has_lists=reply_count > 1)
        metrics |= _compute_suggestion_metrics(system, cases)
        if resources:
            metrics["entropy"] = resources.compute_entropy(tokenizer(system.top_replies))
        if "embedding_extrema" in semantic_scores:
            metrics |= compute_abstention_metrics(system.reply_lists, semantic_scores["embedding_extrema"][index])
        if system.kind == "run" and system.path:
            metrics |= compute_likelihood_metrics(RunDirectory(system.path), cases)
        rows.append(Row(system, metrics, estimate_metrics(metrics, seed)))

    setup = Setup(
        data=f"{data_name} ({evaluation_set.split} split)" if evaluation_set.split else data_name,
        queries=len(cases),
        references=sum(map(len, references)),
        language=tokenizer.language,
        tokens=tokens,
        train=training.description if training else None,
        vectors=str(vectors_path) if vectors_path else None,
        n=reply_count,
        seed=seed,
    )
    return Table(rows, setup)


def compute_semantic_scores(
    queries: Sequence[str],
    replies_by_system: _TextLists,
    references_by_system: Sequence[_TextLists],
    tokenizer: WordTokenizer,
    resources: MetricResources | None,
    vectors_path: Path | None = None,
) -> dict[str, np.ndarray]:
    """Returns the embedding and RUBER scores, each `[systems, Q]`, that `resources` and `vectors_path` allow."""
    replies = tokenizer.tokenize_lists(replies_by_system)
    references = [tokenizer.tokenize_lists(reference_lists) for reference_lists in references_by_system]
    words = sorted(set(chain.from_iterable(chain(*replies, *chain(*references)))))
    if vectors_path:
        vectors = read_word_vectors(vectors_path, words)
    elif resources:
        vectors = resources.get_word_vectors(words)
    else:
        return {}

    similarities = []  # [Q, systems, metrics]
    for query_replies, query_references in zip(zip(*replies, strict=True), zip(*references, strict=True), strict=True):
        embeddings = {text: embed_text(text, vectors) for text in {*query_replies, *chain(*query_references)}}
        similarities.append(
            [
                compute_similarities(embeddings[reply], [embeddings[text] for text in texts])
                for reply, texts in zip(query_replies, query_references, strict=True)
            ]
        )
    scores = dict(zip(METRIC_NAMES, np.array(similarities).T, strict=True))
    if resources:
        has_reply = np.array([list(map(bool, texts)) for texts in replies])
        unreferenced = has_reply * np.array([resources.score_relatedness(tokenizer(queries), each) for each in replies])
        scores |= {"ruber_unreferenced": unreferenced} | blend_scores(
            scores["ruber_referenced"], unreferenced, has_reply
        )
    return scores


def _select_references[T](system: System, reference_lists: Sequence[Sequence[T]]) -> list[Sequence[T]]:
    """Drops the first reference for the `references` baseline, whose reply it is."""
    return [references[1:] if system.kind == "references" else references for references in reference_lists]


def _compute_ngram_metrics(
    system: System, reply_lists: Sequence[list[Tokens]], reference_lists: Sequence[list[Tokens]], has_lists: bool
) -> dict[str, Metric]:
    top_replies = [replies[0] if replies else () for replies in reply_lists]
    metrics = compute_bleu_metrics(top_replies, _select_references(system, reference_lists))
    metrics["length"] = build_mean_metric(list(map(len, top_replies)))
    metrics |= {f"distinct_{order}": compute_distinct_n(top_replies, order) for order in (1, 2)}
    if has_lists:
        metrics |= {f"list_distinct_{order}": compute_list_distinct_n(reply_lists, order) for order in (1, 2)}
    if has_lists and system.kind != "references":
        metrics |= compute_list_bleu_metrics(reply_lists, reference_lists)
    return metrics


def _compute_suggestion_metrics(system: System, cases: Sequence[Case]) -> dict[str, Metric]:
    metrics = compute_redundancy_metrics(system.text_lists, [case.query for case in cases])
    if system.kind != "references":
        metrics |= compute_overlap_metrics(system.text_lists, [case.references for case in cases])
    return metrics

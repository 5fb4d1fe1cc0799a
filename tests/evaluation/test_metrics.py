"""Each metric against a library, a direct implementation of its definition, or a worked example."""

import functools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu, sentence_bleu
from scipy import stats
from scipy.spatial.distance import cosine

from latent_chat.evaluation.bootstrap import estimate_metrics
from latent_chat.evaluation.metrics import lexical
from latent_chat.evaluation.metrics.bleu import compute_bleu_metrics, compute_list_bleu_metrics
from latent_chat.evaluation.metrics.diversity import compute_distinct_n, compute_list_distinct_n
from latent_chat.evaluation.metrics.embedding import compute_similarities, embed_text
from latent_chat.evaluation.metrics.metric import build_mean_metric
from latent_chat.evaluation.metrics.ruber import blend_scores
from latent_chat.evaluation.report.charts import Axis

seeded = settings(max_examples=40, derandomize=True, deadline=None)
sentences = st.lists(st.sampled_from("abcd"), min_size=4, max_size=9)
VECTORS = dict(zip("abcd", np.random.default_rng(0).normal(size=(4, 6)), strict=True))


def get_values(metrics):
    return {name: metric.value for name, metric in metrics.items()}


def estimate_metric(metric):
    return estimate_metrics({"metric": metric}, seed=0)["metric"]


@seeded
@given(st.lists(st.tuples(sentences, st.lists(sentences, min_size=1, max_size=3)), min_size=1, max_size=4))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_bleu_matches_nltk(rows):
    replies, references = zip(*rows, strict=True)
    metrics = compute_bleu_metrics(replies, references)
    for order in (1, 2, 3, 4):
        weights = [1 / order] * order
        scores = [sentence_bleu(texts, reply, weights, SmoothingFunction().method3) for reply, texts in rows]
        assert metrics[f"bleu_{order}"].value == pytest.approx(corpus_bleu(references, replies, weights), abs=1e-9)
        assert metrics[f"sentence_bleu_{order}"].value == pytest.approx(np.mean(scores))
        assert metrics[f"sentence_bleu_{order}"].standard_deviation == pytest.approx(np.std(scores), abs=1e-9)


def test_list_precision_averages_over_replies_and_recall_over_references():
    metrics = compute_list_bleu_metrics([["ab", "xy"], []], [["ab", "cd", "ef", "gh"], ["ab"]])
    assert get_values(metrics) == pytest.approx({"precision_bleu_2": (1 / 2 + 0) / 2, "recall_bleu_2": (1 / 4 + 0) / 2})


def test_no_ngram_spans_two_replies():
    replies = ["aba", "ab", "c", ""]
    assert [compute_distinct_n(replies, order).value for order in (1, 2)] == pytest.approx([3 / 6, 2 / 3])
    assert [compute_list_distinct_n([replies], order).value for order in (1, 2)] == pytest.approx([3 / 6, 2 / 3])
    assert math.isnan(compute_distinct_n(replies, 4).value)


@seeded
@given(sentences, sentences)
def test_match_follows_longest_common_subsequence(first, second):
    @functools.cache
    def compute_lcs(i, j):
        if not (i and j):
            return 0
        if first[i - 1] == second[j - 1]:
            return compute_lcs(i - 1, j - 1) + 1
        return max(compute_lcs(i - 1, j), compute_lcs(i, j - 1))

    expected = 10 * compute_lcs(len(first), len(second)) >= 4 * (len(first) + len(second))
    assert lexical.is_match(" ".join(first), " ".join(second)) == expected


def test_lexical_metrics_ignore_case_punctuation_links_handles_and_initials():
    words = lexical.extract_words("@sam_1 We’re ON it: https://example.com/a?b 好的ok /JK ")
    assert words == ("we're", "on", "it", "好", "的", "ok")


def test_suggestion_metrics_match_a_worked_example():
    reply_lists = [["a b c d", "A, b x!"], ["no", "yes please"], []]
    overlap = lexical.compute_overlap_metrics(reply_lists, [["a b c d e", "z"], ["Yes, please."], ["z"]])
    rouge_scores = [100 * (8 / 9 / 6 + 6 / 7 / 3 + 4 / 5 / 2), 0, 100 * (1 / 6 + 1 / 3), 0]
    expected = {"match_rate": 2 / 3, "top1_match_rate": 1 / 3, "rouge": np.mean(rouge_scores)}
    assert get_values(overlap) == pytest.approx(expected)

    redundancy = lexical.compute_redundancy_metrics([*reply_lists, ["No."]], ["a b x", "q", "q", "q"])
    expected = {"self_rouge": 2 * 100 * (4 / 7 / 6 + 2 / 5 / 3) / 5, "echo_rate": 1 / 5, "distinct_rate": 4 / 5}
    assert get_values(redundancy) == pytest.approx(expected)


@seeded
@given(sentences, sentences)
def test_embedding_scores_follow_their_definitions(reply, reference):
    first, second = ([VECTORS[word] for word in words] for words in (reply, reference))

    def compute_greedy(sources, targets):
        return np.mean([max(1 - cosine(source, target) for target in targets) for source in sources])

    def compare_pooled(pool):
        return 1 - cosine(*(np.hstack(pool(list(zip(*rows, strict=True)))) for rows in (first, second)))

    expected = [
        compare_pooled(lambda columns: [np.mean(column) for column in columns]),
        compare_pooled(lambda columns: [max(column, key=abs) for column in columns]),
        (compute_greedy(first, second) + compute_greedy(second, first)) / 2,
        compare_pooled(lambda columns: [*map(max, columns), *map(min, columns)]),
    ]
    actual = compute_similarities(embed_text([*reply, "?"], VECTORS), [embed_text(reference, VECTORS)])
    assert actual == pytest.approx(expected)


def test_embedding_scores_use_the_nearest_reference_and_handle_unknown_words():
    ab, cd, unknown = (embed_text(words, VECTORS) for words in ("ab", "cd", "?"))
    assert compute_similarities(ab, [cd, unknown, ab]) == pytest.approx([1] * 4)
    assert compute_similarities(unknown, [ab]).tolist() == [0] * 4
    assert np.isnan(compute_similarities(ab, [unknown])).all()


def test_ruber_range_spans_all_systems_and_excludes_missing_replies():
    referenced, unreferenced = np.array([[0.5, 0.6], [0.9, 0.0]]), np.array([[0.2, 0.4], [0.3, 0.0]])
    blends = blend_scores(referenced, unreferenced, np.array([[True, True], [True, False]]))
    assert blends["ruber_arithmetic"] == pytest.approx(np.array([[0, 0.625], [0.75, 0]]))
    assert blends["ruber_geometric"] == pytest.approx(np.array([[0, 0.5], [0.5**0.5, 0]]))


def test_interval_and_paired_test_match_the_t_test():
    rng = np.random.default_rng(0)
    first_scores = rng.normal(size=400)
    second_scores = first_scores + rng.normal(0.005, 0.1, 400)
    first, second, shifted = (
        estimate_metric(build_mean_metric(scores)) for scores in (first_scores, second_scores, first_scores + 0.01)
    )
    assert first.interval == pytest.approx(stats.ttest_1samp(first_scores, 0).confidence_interval(), abs=0.015)
    assert (first - second).p_value == pytest.approx(stats.ttest_rel(first_scores, second_scores).pvalue, abs=0.06)
    assert (first - shifted).p_value < 0.01  # Only a paired test detects a shift this far inside the intervals.
    assert (first - first).p_value == 1


def test_distinct_n_interval_matches_the_variance_of_independent_samples():
    rng = np.random.default_rng(0)
    samples = [compute_distinct_n(rng.zipf(1.5, (200, 6)).tolist(), 2) for _ in range(100)]
    low, high = estimate_metric(samples[0]).interval
    assert low < samples[0].value < high
    assert high - low == pytest.approx(2 * 1.96 * np.std([sample.value for sample in samples]), rel=0.3)


def test_too_few_queries_give_no_interval():
    estimate = estimate_metric(build_mean_metric([1, 2, np.nan]))
    assert (estimate.value, estimate.interval, estimate.p_value) == (1.5, None, None)


@seeded
@given(st.lists(st.integers(0, 10**7), min_size=1, max_size=4), st.sampled_from([1, 1e-7]))
def test_axis_encloses_its_values(values, scale):
    axis = Axis.from_values("", [value * scale for value in values])
    assert 2 <= len(axis.ticks) <= 7
    assert all(0 <= axis.to_pixel(value * scale, 0, 100) <= 100 for value in values)


def test_distinct_n_matches_published_values(sample_data_directory):
    replies = [
        line.split()
        for line in (sample_data_directory / "published/dialogpt/human.ref.6k.txt").read_text("utf-8").splitlines()
    ]
    expected = [11_435 / 78_601, 45_712 / 72_601]
    assert [compute_distinct_n(replies, order).value for order in (1, 2)] == pytest.approx(expected)

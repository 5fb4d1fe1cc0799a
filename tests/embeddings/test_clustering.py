import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from latent_chat.embeddings.clustering import cluster_words


def test_well_separated_clusters_are_recovered():
    rng = np.random.default_rng(0)
    expected, eligible = rng.integers(4, size=400), rng.random(400) < 0.8
    labels = cluster_words(np.eye(8)[expected] + rng.normal(0, 0.05, (400, 8)), eligible, 4)
    assert adjusted_rand_score(expected[eligible], labels[eligible]) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("word_count", [0, 1, 2, 9, 600])
@pytest.mark.parametrize("distinct_count", [1, 3, 700])
def test_cluster_ids_are_contiguous_and_deterministic(word_count, distinct_count):
    rng = np.random.default_rng(word_count)
    vectors = rng.normal(size=(distinct_count, 4)).astype(np.float32)[np.arange(700) % distinct_count]
    eligible = rng.permutation(700) < word_count
    labels = cluster_words(vectors, eligible, 10)
    assert labels.dtype == np.int32
    assert (labels[~eligible] == -1).all()
    assert set(labels[eligible]) == set(range(min(10, len(np.unique(vectors[eligible], axis=0)))))
    np.testing.assert_array_equal(labels, cluster_words(vectors, eligible, 10))

"""K-means clusters of word vectors, which are the first stage of the DCVAE's latent variable."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

NO_CLUSTER = -1
MAX_ITERATIONS = 30


def cluster_words(vectors: np.ndarray, eligible: np.ndarray, clusters: int) -> np.ndarray:
    """Returns the cluster id, `[V]`, of each row of `vectors`, or `NO_CLUSTER` where `eligible`, `[V]`, is false.

    The ids are 0 to C - 1, and no cluster is empty. C is less than `clusters` if there are fewer distinct vectors.
    """
    labels = np.full(len(vectors), NO_CLUSTER, dtype=np.int32)
    points = vectors[eligible]
    if len(points) == 0:
        return labels
    kmeans = KMeans(min(clusters, len(points)), n_init=1, max_iter=MAX_ITERATIONS, random_state=0)
    # With several threads, the summation order of the centroids is nondeterministic and changes their rounding.
    with threadpool_limits(1, user_api="openmp"), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        kmeans_labels = kmeans.fit_predict(points)
    labels[eligible] = np.unique(kmeans_labels, return_inverse=True)[1]
    return labels

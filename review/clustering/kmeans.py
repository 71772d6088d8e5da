"""Spherical k-means, and the choice of the number of clusters."""

import numpy as np

from classify.estimators.ensemble.array_utils import normalize_rows

_RESTART_COUNT = 10
_MAX_ITERATIONS = 30


def fit_centroids(vectors: np.ndarray, cluster_count: int) -> np.ndarray:
    """(clusters, dimensions) unit vectors: the best of several restarts. The rows of `vectors` are unit vectors."""
    rng = np.random.default_rng(0)
    solutions = [
        _refine_centroids(vectors, _seed_centroids(vectors, cluster_count, rng)) for _ in range(_RESTART_COUNT)
    ]
    return max(solutions, key=lambda centroids: (vectors @ centroids.T).max(axis=1).sum())


def compute_silhouette(vectors: np.ndarray, centroids: np.ndarray) -> float:
    """The mean silhouette by cosine distance, in linear time: a mean cosine is a product with the cluster's mean."""
    memberships = _assign_clusters(vectors, centroids)
    sizes = memberships.sum(axis=0)
    distances = (sizes - vectors @ (vectors.T @ memberships)) / np.maximum(sizes - memberships, 1)
    within = (distances * memberships).sum(axis=1)
    nearest = np.where((memberships > 0) | (sizes == 0), 2, distances).min(axis=1)
    return float(
        np.mean((nearest - within) / np.maximum(np.maximum(nearest, within), 1e-6) * (memberships @ sizes > 1))
    )


def _assign_clusters(vectors: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """(documents, clusters) float32, one-hot."""
    return np.eye(len(centroids), dtype=np.float32)[(vectors @ centroids.T).argmax(axis=1)]


def _seed_centroids(vectors: np.ndarray, cluster_count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++ seeding."""
    distances, rows = np.full(len(vectors), 2.0), []
    for _ in range(cluster_count):
        weights = np.maximum(distances, 1e-9)
        rows.append(rng.choice(len(vectors), p=weights / weights.sum()))
        distances = np.minimum(distances, 1 - vectors @ vectors[rows[-1]])
    return vectors[rows]


def _refine_centroids(vectors: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    for _ in range(_MAX_ITERATIONS):
        previous, centroids = centroids, normalize_rows(_assign_clusters(vectors, centroids).T @ vectors)
        if np.allclose(previous, centroids, atol=1e-3):
            break
    return centroids

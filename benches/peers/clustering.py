"""Winner search against the machine's matrix rate, and spherical clustering against its peers."""

import pathlib
from collections.abc import Iterator
from functools import partial

import faiss
import numpy as np
import striate
import superkmeans
from harness import Floats, Result, patches, time_to_reach, timed
from sklearn.cluster import MiniBatchKMeans

SHAPES = [(10, 150), (10, 400), (16, 1024)]
ROWS = 400_000


def search(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """Quality is the mean cosine found. The product's time is that of as many operations."""
    square = np.random.default_rng(0).standard_normal((4096, 4096), np.float32)
    rate = 2 * 4096**3 / timed(np.matmul, square, square)[0]
    print(f"A large OpenBLAS product runs at {rate / 1e9:.0f} GFLOP/s.", flush=True)
    for side, neurons in SHAPES:
        rows = patches(images, (side, side), ROWS + neurons)
        X, D, case = rows[:ROWS], rows[ROWS:], f"{side * side} x {neurons}"
        seconds, (_, cosines) = timed(striate.nearest, X, D, n_threads=threads)
        quality = float(cosines.mean())
        yield Result(
            "winner search",
            "matrix rate",
            case,
            threads,
            2 * X.size * neurons / rate,
            seconds,
            quality,
            quality,
        )
        peer_seconds, (found, _) = timed(faiss.knn, X, D, 1, faiss.METRIC_INNER_PRODUCT)
        yield Result(
            "winner search",
            "Faiss",
            case,
            threads,
            peer_seconds,
            seconds,
            float(found.mean()),
            quality,
        )


def by_faiss(X: Floats, neurons: int, **options: int) -> Floats:
    kmeans = faiss.Kmeans(X.shape[1], neurons, spherical=True, **options)
    kmeans.train(X)
    return np.asarray(kmeans.centroids)


def by_superkmeans(X: Floats, neurons: int, threads: int) -> Floats:
    return np.asarray(
        superkmeans.SuperKMeans(neurons, X.shape[1], n_threads=threads, angular=True).train(X)
    )


def by_minibatch(X: Floats, neurons: int) -> Floats:
    return np.asarray(
        MiniBatchKMeans(neurons, compute_labels=False, random_state=0).fit(X).cluster_centers_
    )


def ours(X: Floats, neurons: int, threads: int, draws: int) -> Floats:
    model = striate.SphericalClustering(
        neurons, n_draws=draws, compute_labels=False, random_state=0, n_threads=threads
    )
    return model.fit(X).cluster_centers_


def mean_cosine(X: Floats, centres: Floats) -> float:
    unit = centres / np.linalg.norm(centres, axis=1, keepdims=True)
    return float((X @ unit.T).max(axis=1).mean(dtype=np.float64))


def clustering(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """The time to reach each peer's held-out mean cosine."""
    for side, neurons in SHAPES:
        rows = patches(images, (side, side), ROWS + 40_000)
        X, score = rows[:ROWS], partial(mean_cosine, rows[ROWS:])
        peers = {
            "Faiss": partial(by_faiss, X, neurons),
            "Faiss, all points": partial(
                by_faiss, X, neurons, niter=10, max_points_per_centroid=ROWS
            ),
            "SuperKMeans": partial(by_superkmeans, X, neurons, threads),
            "scikit-learn": partial(by_minibatch, X, neurons),
        }
        for name, peer in peers.items():
            peer_seconds, centres = timed(peer)
            target = score(centres)
            seconds, quality = time_to_reach(
                target, partial(ours, X, neurons, threads), score, 120 * neurons
            )
            yield Result(
                "clustering",
                name,
                f"{side * side} x {neurons}",
                threads,
                peer_seconds,
                seconds,
                target,
                quality,
            )

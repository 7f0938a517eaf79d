"""ICA against FastICA and Picard, and topographic ICA against its published optimiser."""

import pathlib
import time
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import picard
import striate
from harness import Floats, Result, patches, time_to_reach, timed
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

SHAPES = [(12, 100), (18, 256)]
ROWS = 50_000

warnings.filterwarnings("ignore", category=ConvergenceWarning)
warnings.filterwarnings("ignore", message="Picard did not converge")


def by_fastica(X: Floats, components: int) -> Floats:
    return np.asarray(FastICA(components, random_state=0).fit(X).components_)


def by_picard(X: Floats, components: int) -> Floats:
    whitening, rotation, _ = picard.picard(X.T, n_components=components, random_state=0)
    return np.asarray(rotation @ whitening)


def ours(
    X: Floats, components: int, threads: int, passes: int | None = None, seed: int = 0
) -> Floats:
    model = striate.ICA(components, max_iter=passes, random_state=seed, n_threads=threads)
    return model.fit(X).components_


PEERS = {"FastICA": by_fastica, "Picard": by_picard}


def sparseness(X: Floats, filters: Floats) -> float:
    """Minus the mean log cosh of the sources, each brought to unit variance."""
    sources = (X - X.mean(axis=0)).astype(np.float64) @ filters.T
    sizes = np.abs(sources / sources.std(axis=0))
    return -float(np.mean(sizes + np.log1p(np.exp(-2 * sizes)) - np.log(2)))


def _by_restarts(target: float, X: Floats, count: int, threads: int) -> tuple[float, float]:
    """The time of all the fits, from one seed after another, up to the first to reach `target`."""
    total, best = 0.0, -np.inf
    for seed in range(8):
        start = time.perf_counter()
        filters = ours(X, count, threads, 1000, seed)
        total, best = total + time.perf_counter() - start, max(best, sparseness(X, filters))
        if best >= target:
            return total, best
    return float("inf"), best


def components(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """The time to reach each peer's mean log cosh, and that of a whole fit with the defaults."""
    for side, count in SHAPES:
        X, case = patches(images, (side, side), ROWS, unit=False), f"{side * side} x {count}"
        score, fit = partial(sparseness, X), partial(ours, X, count, threads)
        whole_seconds, filters = timed(fit)
        for name, peer in PEERS.items():
            peer_seconds, found = timed(peer, X, count)
            target = score(found)
            seconds, quality = time_to_reach(target, fit, score, 4, most=100)
            if quality < target:
                seconds, quality = _by_restarts(target, X, count, threads)
            yield Result("ICA", name, case, threads, peer_seconds, seconds, -target, -quality)
            whole = (whole_seconds, -target, -score(filters))
            yield Result("ICA, defaults", name, case, threads, peer_seconds, *whole)


def _amari(product: Any) -> float:
    sizes = np.abs(product)
    excess = sum((sizes.sum(axis) / sizes.max(axis) - 1).sum() for axis in (0, 1))
    return float(excess / (2 * len(sizes) * (len(sizes) - 1)))


def mixtures(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """Whole fits to sources half Laplacian and half uniform. Quality is the Amari distance."""
    rng = np.random.default_rng(0)
    for count, rows in [(4, 2000), (4, 100_000), (16, 20_000), (64, 20_000), (64, 100_000)]:
        shape = (rows, count // 2)
        sources = np.hstack(
            [rng.laplace(0, 0.5**0.5, shape), rng.uniform(-(3**0.5), 3**0.5, shape)]
        )
        mixing = rng.standard_normal((count, count))
        X, case = (sources @ mixing.T).astype(np.float32), f"{count} x {rows}"
        seconds, filters = timed(ours, X, count, threads)
        for name, peer in PEERS.items():
            peer_seconds, found = timed(peer, X, count)
            qualities = _amari(found @ mixing), _amari(filters @ mixing)
            yield Result("unmixing", name, case, threads, peer_seconds, seconds, *qualities)


def map_cost(sources: Floats, pools: Floats) -> float:
    return float(np.sqrt(0.005 + np.square(sources) @ pools.T).mean(dtype=np.float64))


def published(white: Floats, pools: Floats, iterations: int = 1000) -> tuple[float, int]:
    """Projected gradient descent, which tries half and twice its step every fifth iteration.

    Returns the objective and the passes over the data, of which a gradient or a trial is one.
    """

    def orthogonal(matrix: Any) -> Floats:
        left, _, right = np.linalg.svd(matrix)
        return np.asarray(left @ right, dtype=np.float32)

    weights = orthogonal(np.random.default_rng(0).standard_normal((white.shape[1],) * 2))
    step, passes = 0.1, 0
    for iteration in range(iterations):
        sources = white @ weights.T
        slopes = (1 / np.sqrt(0.005 + np.square(sources) @ pools.T)) @ pools
        gradient = (sources * slopes).T @ white / len(white)
        gradient -= weights @ gradient.T @ weights
        passes += 1
        if iteration % 5 == 0:
            steps = [step / 2, step, 2 * step]
            trials = [orthogonal(weights - size * gradient) for size in steps]
            step = steps[int(np.argmin([map_cost(white @ trial.T, pools) for trial in trials]))]
            passes += 3
        weights = orthogonal(weights - step * gradient)
    return map_cost(white @ weights.T, pools), passes


def maps(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """The time, and the passes, to reach the published optimiser's objective on a 10x10 torus."""
    X = patches(images, (12, 12), ROWS, unit=False)

    def fit(passes: int) -> striate.TopographicICA:
        return striate.TopographicICA(max_iter=passes, random_state=0, n_threads=threads).fit(X)

    start = fit(1)
    peer_seconds, (target, peer_passes) = timed(published, start.transform(X), start.pools_)
    tried: list[int] = []

    def sources(passes: int) -> Floats:
        tried.append(passes)
        return fit(passes).transform(X)

    def score(found: Floats) -> float:
        return -map_cost(found, start.pools_)

    seconds, quality = time_to_reach(-target, sources, score, 4, most=400)
    case = f"10x10, {tried[-1]} passes against {peer_passes}"
    yield Result(
        "topographic ICA", "published", case, threads, peer_seconds, seconds, target, -quality
    )

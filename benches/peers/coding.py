"""Sparse coding and dictionary learning against SPAMS and scikit-learn."""

import pathlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import spams
import striate
from harness import Floats, Result, patches, time_to_reach, timed
from scipy import sparse
from sklearn.decomposition import sparse_encode

ALPHA = 0.15
# The patch, atoms, non-zeros and signals.
PURSUITS = [
    ((8, 8), 256, 5, 50_000),
    ((8, 8), 256, 10, 50_000),
    ((15, 15), 256, 10, 30_000),
    ((16, 16), 1024, 16, 8000),
    ((16, 16), 1024, 32, 5000),
    ((16, 32), 2048, 64, 1500),
    ((7, 9), 301, 7, 30_000),
]


def spams_omp(X: Floats, D: Floats, nonzeros: int, threads: int, mask: Any = None) -> Any:
    # Without eps and lambda1, SPAMS sometimes returns empty codes.
    options = {"L": nonzeros, "eps": 0.0, "lambda1": 0.0, "numThreads": threads}
    return (
        spams.omp(X.T, D.T, **options)
        if mask is None
        else spams.ompMask(X.T, D.T, mask.T, **options)
    ).T


def spams_lasso(X: Floats, D: Floats, threads: int) -> Any:
    return spams.lasso(X.T, D=D.T, lambda1=ALPHA, numThreads=threads).T


def error(X: Floats, D: Floats, codes: Any, mask: Any = True) -> float:
    return float(np.square((X - codes @ D) * mask, dtype=np.float64).sum() / len(X))


def objective(X: Floats, D: Floats, codes: Any) -> float:
    return error(X, D, codes) / 2 + ALPHA * float(abs(sparse.csr_array(codes)).sum()) / len(X)


def _problem(
    images: pathlib.Path, size: tuple[int, int], atoms: int, signals: int
) -> tuple[Floats, Floats]:
    rows = patches(images, size, signals + atoms)
    return rows[:signals], rows[signals:]


def pursuit(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """Quality is the mean squared error."""
    for size, atoms, nonzeros, signals in PURSUITS:
        X, D = _problem(images, size, atoms, signals)
        case = f"{X.shape[1]} x {atoms}, {nonzeros}"
        ours = partial(striate.omp, D=D, n_nonzero=nonzeros, n_threads=threads)
        by_spams = partial(spams_omp, D=D, nonzeros=nonzeros, threads=threads)
        by_sklearn = partial(sparse_encode, dictionary=D, algorithm="omp", n_nonzero_coefs=nonzeros)
        like_spams = partial(ours, selection="order-recursive")
        heats = [("OMP", "SPAMS", X, by_spams, like_spams)]
        if nonzeros in (5, 16):
            heats += [
                ("one signal", "SPAMS", X[:1], by_spams, like_spams),
                ("OMP", "scikit-learn", X[:2000], by_sklearn, ours),
                ("one signal", "scikit-learn", X[:1], by_sklearn, ours),
            ]
        for race, peer, some, *coders in heats:
            (peer_seconds, seconds), codes = zip(
                *(timed(coder, some) for coder in coders), strict=True
            )
            errors = [error(some, D, found) for found in codes]
            yield Result(race, peer, case, threads, peer_seconds, seconds, *errors)


def variants(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """Quality is the lasso's objective, or the squared error where observed."""
    for size, atoms, nonzeros, signals in [((8, 8), 256, 5, 20_000), ((16, 16), 1024, 16, 2000)]:
        X, D = _problem(images, size, atoms, signals)
        case = f"{X.shape[1]} x {atoms}"
        peer_seconds, theirs = timed(spams_lasso, X, D, threads)
        seconds, ours = timed(striate.lasso, X, D, ALPHA, n_threads=threads)
        yield Result(
            "lasso",
            "SPAMS",
            case,
            threads,
            peer_seconds,
            seconds,
            objective(X, D, theirs),
            objective(X, D, ours),
        )

        mask = np.random.default_rng(0).random(X.shape) < 0.5
        peer_seconds, theirs = timed(spams_omp, X, D, nonzeros, threads, mask)
        seconds, ours = timed(
            striate.omp, X, D, nonzeros, selection="order-recursive", mask=mask, n_threads=threads
        )
        errors = error(X, D, theirs, mask), error(X, D, ours, mask)
        yield Result(
            "masked OMP", "SPAMS", f"{case}, {nonzeros}", threads, peer_seconds, seconds, *errors
        )


def _ours(X: Floats, nonzeros: int | None, threads: int, draws: int) -> Floats:
    model = striate.DictionaryLearning(
        256, nonzeros, None if nonzeros else ALPHA, n_draws=draws, random_state=0, n_threads=threads
    )
    return model.fit(X).components_


def _held_out(X: Floats, nonzeros: int | None, D: Floats) -> float:
    """Negated, so that more is better. SPAMS does the coding for both sides."""
    D = np.ascontiguousarray(D)
    return -(
        error(X, D, spams_omp(X, D, nonzeros, -1))
        if nonzeros
        else objective(X, D, spams_lasso(X, D, -1))
    )


def learning(images: pathlib.Path, threads: int) -> Iterator[Result]:
    """The time to reach the held-out error or objective of SPAMS after so many batches of 512."""
    for side, nonzeros in [(8, 5), (15, 10), (8, None)]:
        rows = patches(images, (side, side), 410_000)
        X, score, draws = rows[:400_000], partial(_held_out, rows[400_000:], nonzeros), 10_000
        mode = {"mode": 3, "lambda1": nonzeros} if nonzeros else {"mode": 2, "lambda1": ALPHA}
        for batches in (100, 600, 1800):
            peer_seconds, atoms = timed(
                spams.trainDL,
                X.T,
                K=256,
                iter=batches,
                batchsize=512,
                numThreads=threads,
                verbose=False,
                **mode,
            )
            target = score(atoms.T)
            seconds, quality = time_to_reach(
                target, partial(_ours, X, nonzeros, threads), score, max(draws, 60 * batches)
            )
            race, case = (
                f"learning, {'OMP' if nonzeros else 'lasso'}",
                f"{side * side} x 256, {batches} batches",
            )
            yield Result(race, "SPAMS", case, threads, peer_seconds, seconds, -target, -quality)

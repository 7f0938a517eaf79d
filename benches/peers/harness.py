"""Data, timing and results, shared by the races."""

import pathlib
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
import striate
from numpy.typing import NDArray
from PIL import Image

Floats: TypeAlias = NDArray[np.float32]
T = TypeVar("T")


@dataclass(frozen=True)
class Result:
    """One case of one race. Quality is the same measure on both sides."""

    race: str
    peer: str
    case: str
    threads: int
    peer_seconds: float
    seconds: float
    peer_quality: float
    quality: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def patches(folder: pathlib.Path, size: tuple[int, int], count: int, unit: bool = True) -> Floats:
    """Random patches of a folder's pictures, with means removed and perhaps of unit length."""
    paths, rng = sorted(folder.iterdir()), np.random.default_rng(0)
    each = count * 5 // 4 // len(paths) + 1
    found = [
        striate.extract_patches(
            np.asarray(Image.open(path).convert("L")), size, max_patches=each, random_state=rng
        )
        for path in paths
    ]
    rows = np.concatenate(found).reshape(-1, size[0] * size[1])
    rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.linalg.norm(rows, axis=1)
    chosen = rng.permutation(np.flatnonzero(lengths > 0.5))[:count]
    if len(chosen) < count:
        raise SystemExit(f"{folder} has {len(chosen)} patches of {size}, expected {count}")
    kept: Floats = rows[chosen] / lengths[chosen, None] if unit else rows[chosen]
    return kept


def timed(work: Callable[..., T], *arguments: Any, **options: Any) -> tuple[float, T]:
    """The best time of as many runs as fit in a second, or of three if they are not long."""
    times: list[float] = []
    while sum(times) < 1 or (len(times) < 3 and sum(times) < 3):
        start = time.perf_counter()
        result = work(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times), result


def draws_to_reach(
    target: float,
    fit: Callable[[int], Floats],
    score: Callable[[Floats], float],
    draws: int,
    most: float,
) -> tuple[int, float]:
    """The draws and score of the first run to reach `target`, in steps of 25% more, or the last."""
    while (quality := score(fit(draws))) < target and draws * 5 // 4 <= most:
        draws = draws * 5 // 4
    return draws, quality


def time_to_reach(
    target: float,
    fit: Callable[[int], Floats],
    score: Callable[[Floats], float],
    draws: int,
    most: float | None = None,
) -> tuple[float, float]:
    """The time and score of that run. The time is infinite if none reaches it."""
    draws, quality = draws_to_reach(target, fit, score, draws, most or 800 * draws)
    return timed(fit, draws)[0] if quality >= target else float("inf"), quality

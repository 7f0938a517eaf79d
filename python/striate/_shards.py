"""Dealing the rows of a Dask array into shards that are each a fair sample of it."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
from distributed import Client, Future

from . import _convert
from ._convert import Floats

SHARD_BYTES = 256 << 20
CHUNKS_MIXED = 64


@dataclass(frozen=True)
class Shard:
    rows: Future
    count: int
    worker: str


def submit(client: Client, worker: str, task: Callable[..., Any], *arguments: Any) -> Future:
    """On that worker while it lives. Left alone, the scheduler may put two lanes on one."""
    return client.submit(task, *arguments, workers=worker, allow_other_workers=True, pure=False)


def deal(client: Client, X: Any, count: int, workers: list[str], seed: int) -> list[Shard]:
    """Shards for the workers in turn, which together hold `count` rows of `X`, none of them twice.

    Each chunk is read once, and a shard mixes many, so the order of the rows does not matter.
    """
    X = X.rechunk({1: -1})
    sizes, rng = np.array(X.chunks[0]), np.random.default_rng(seed)
    starts = np.cumsum(sizes) - sizes
    taken = np.diff(np.round(np.cumsum(sizes) * (count / sizes.sum())).astype(int), prepend=0)
    total = len(workers) * math.ceil(4 * count * X.shape[1] / SHARD_BYTES / len(workers))
    fed = min(total, math.ceil(CHUNKS_MIXED * total / np.count_nonzero(taken)))

    chunks, turn = X.to_delayed().ravel(), 0
    pieces: list[list[tuple[Any, int]]] = [[] for _ in range(total)]
    for at in rng.permutation(np.flatnonzero(taken)):
        parts = min(fed, int(taken[at]))
        key = [seed, int(at)]
        split = dask.delayed(_split)(chunks[at], int(starts[at]), int(taken[at]), parts, key)
        for part in range(parts):
            pieces[turn % total].append((split[part], len(range(part, taken[at], parts))))
            turn += 1

    mixed = [
        dask.delayed(_mix)([piece for piece, _ in own], [seed, len(sizes) + at])
        for at, own in enumerate(pieces)
    ]
    # In one graph no chunk is read twice. Where each shard then lives is said apart from that.
    return [
        Shard(submit(client, worker, np.asarray, rows), sum(length for _, length in own), worker)
        for rows, own, worker in zip(client.compute(mixed), pieces, itertools.cycle(workers))
    ]


def sample(client: Client, shards: list[Shard], count: int) -> Floats:
    """About `count` rows, as many from each shard."""
    each = math.ceil(count / len(shards))
    parts = client.gather([client.submit(_head, shard.rows, each) for shard in shards])
    return _mix(parts, [0])


def stretches(
    shards: list[Shard], first: int, count: int
) -> Iterator[tuple[Future, tuple[int, int]]]:
    """Where `count` rows lie, from the `first`, among shards that are read round and round."""
    first %= sum(shard.count for shard in shards)
    while count > 0:
        for shard in shards:
            end = min(shard.count, first + count)
            if first < end:
                yield shard.rows, (first, end)
                count -= end - first
            first = max(0, first - shard.count)


def _split(chunk: Any, start: int, count: int, parts: int, seed: list[int]) -> list[Floats]:
    rows = _convert.floats(chunk, "X")
    _convert.check_finite(rows, start)
    chosen = np.random.default_rng(seed).choice(len(rows), count, replace=False)
    return [rows[np.sort(chosen[part::parts])] for part in range(parts)]


def _mix(pieces: list[Floats], seed: list[int]) -> Floats:
    rows = np.concatenate(pieces)
    mixed: Floats = rows[np.random.default_rng(seed).permutation(len(rows))]
    return mixed


def _head(rows: Floats, count: int) -> Floats:
    return rows[:count].copy()

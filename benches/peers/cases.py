"""One line of the sweep: the same work through each interface, and what it is set beside."""

import pathlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from harness import Floats
from threadpoolctl import threadpool_limits

# Does the work on so many threads.
Work: TypeAlias = Callable[[int], Any]


@dataclass(frozen=True)
class Case:
    """Without peers, it is set beside `operations` at the machine's matrix rate."""

    work: str
    size: str
    python: Work
    library: Sequence[object]
    command: Sequence[object] | None
    peers: dict[str, Work] = field(default_factory=dict)
    operations: float = 0


def best(work: Work, threads: int) -> float:
    """The seconds of the best of the runs that fit in 0.4."""
    times: list[float] = []
    with threadpool_limits(threads):
        while sum(times) < 0.4:
            start = time.perf_counter()
            result = work(threads)
            times.append(time.perf_counter() - start)
            del result
    return min(times)


def saved(name: str, array: Floats) -> pathlib.Path:
    np.save(path := pathlib.Path(f"{name}.npy"), array)
    return path

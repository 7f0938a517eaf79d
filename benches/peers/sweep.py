"""Times every rule, coder, reader and task through the library, the command line and Python.

Run it as `benches/peers/run sweep`. Its files go in a temporary folder, and take about 3 GB.
"""

import argparse
import os
import pathlib
import subprocess
import tempfile
from functools import cache

import numpy as np
import sweep_jobs
import sweep_nodes
import sweep_readers
from cases import Case, best

GROUPS = {
    "search": sweep_nodes.search,
    "coders": sweep_nodes.coders,
    "clustering": sweep_nodes.clustering,
    "dictionaries": sweep_nodes.dictionaries,
    "ica": sweep_nodes.components,
    "above-ica": sweep_nodes.without_peers,
    "hierarchies": sweep_jobs.hierarchies,
    "tasks": sweep_jobs.tasks,
    "readers": sweep_readers.readers,
}
THREADS = (1, 2)
HEADER = """\
| Work | Size | Library | Command line | Python | Beside | Its time | Ratio |
| --- | --- | --- | --- | --- | --- | --- | --- |"""


@cache
def matrix_rate(threads: int) -> float:
    square = np.ones((3000, 3000), np.float32)
    return 2 * 3000**3 / min(best(lambda _: square @ square, threads) for _ in range(3))


def output_of(command: list[object], threads: int) -> bytes:
    environment = os.environ | {"RAYON_NUM_THREADS": str(threads)}
    return subprocess.check_output([str(word) for word in command], env=environment)


def short(number: float) -> str:
    return np.format_float_positional(number, 2 if number < 100 else 3, False, False, "-")


def cell(seconds: list[float]) -> str:
    return " / ".join(short(1000 * each) for each in seconds)


def row(case: Case, program: pathlib.Path, library: pathlib.Path) -> str:
    os.sync()
    inside = [float(output_of([library, *case.library], threads)) for threads in THREADS]
    command = [program, *(case.command or []), "--quiet"]
    outside = [best(lambda n: output_of(command, n), n) for n in THREADS if case.command]
    python = [best(case.python, threads) for threads in THREADS]
    others = {name: [best(peer, n) for n in THREADS] for name, peer in case.peers.items()}
    others = others or {"products": [case.operations / matrix_rate(n) for n in THREADS]}
    name, other = min(others.items(), key=lambda item: sum(item[1]))
    ratios = " / ".join(short(its / ours) for its, ours in zip(other, python, strict=True))
    times = [cell(inside), cell(outside), cell(python)]
    return "| " + " | ".join([case.work, case.size, *times, name, cell(other), ratios]) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    photos = pathlib.Path(__file__).parents[2] / "data/photos"
    parser.add_argument("--images", type=pathlib.Path, default=photos, help="photographs")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--program", type=pathlib.Path, required=True, help="the command line")
    parser.add_argument("--library", type=pathlib.Path, required=True, help="benches/library.rs")
    options = parser.parse_args()
    images, program, library = (
        path.resolve() for path in (options.images, options.program, options.library)
    )

    print(HEADER)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for group in options.only:
            for case in GROUPS[group](images):
                print(row(case, program, library), flush=True)
    print("\nGFLOP/s:", " / ".join(short(matrix_rate(threads) / 1e9) for threads in THREADS))


if __name__ == "__main__":
    main()

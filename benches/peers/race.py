"""Races striate against its peers on the same data, precision and threads. See `run`."""

import argparse
import pathlib
import statistics

import clustering
import coding
import ica
import matplotlib.pyplot as plt
from harness import Result
from threadpoolctl import threadpool_limits

RACES = {
    "search": clustering.search,
    "clustering": clustering.clustering,
    "pursuit": coding.pursuit,
    "variants": coding.variants,
    "learning": coding.learning,
    "ica": ica.components,
    "unmixing": ica.mixtures,
    "maps": ica.maps,
}
HEADER = """\
| Race | Peer | Case | Threads | Peer, ms | striate, ms | Ratio | Peer's quality | striate's |
| --- | --- | --- | --- | --- | --- | --- | --- | --- |"""


def row(result: Result) -> str:
    times = [
        f"{1000 * seconds:.{0 if seconds > 0.02 else 2}f}"
        for seconds in (result.peer_seconds, result.seconds)
    ]
    cells = [
        result.race,
        result.peer,
        result.case,
        str(result.threads),
        *times,
        f"{result.ratio:.2f}",
    ]
    return "| " + " | ".join([*cells, f"{result.peer_quality:.4f}", f"{result.quality:.4f}"]) + " |"


def means(results: list[Result]) -> dict[str, dict[int, float]]:
    """The geometric mean of the ratios, for each race and peer and each number of threads."""
    ratios: dict[str, dict[int, list[float]]] = {}
    for result in results:
        ratios.setdefault(f"{result.race}: {result.peer}", {}).setdefault(
            result.threads, []
        ).append(max(result.ratio, 1e-9))
    return {
        name: {threads: statistics.geometric_mean(cases) for threads, cases in each.items()}
        for name, each in ratios.items()
    }


def draw(ratios: dict[str, dict[int, float]], path: pathlib.Path) -> None:
    counts = list(next(iter(ratios.values())))
    figure, axes = plt.subplots(figsize=(8, 1 + 0.42 * len(ratios)), layout="constrained")
    for at, threads in enumerate(counts):
        places = [line + 0.8 * (at + 0.5) / len(counts) - 0.4 for line in range(len(ratios))]
        bars = axes.barh(
            places,
            [each[threads] for each in ratios.values()],
            0.8 / len(counts),
            label=f"threads: {threads}",
        )
        axes.bar_label(bars, fmt="%.1f", padding=2, fontsize=8)
    axes.set_yticks(range(len(ratios)), list(ratios))
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="the peer's time over striate's (geometric mean of the cases)")
    axes.set_xlim(left=0.5)
    axes.invert_yaxis()
    axes.legend()
    with plt.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--images",
        type=pathlib.Path,
        default=pathlib.Path(__file__).parents[2] / "data/photos",
        help="a folder of photographs",
    )
    parser.add_argument("--only", nargs="+", choices=RACES, default=list(RACES))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument(
        "--chart", type=pathlib.Path, help="an SVG or PNG file to draw the ratios in"
    )
    arguments = parser.parse_args()

    results = []
    print(HEADER)
    for race in arguments.only:
        for threads in arguments.threads:
            with threadpool_limits(threads):
                for result in RACES[race](arguments.images, threads):
                    results.append(result)
                    print(row(result), flush=True)
    print("\nGeometric means of the ratios:")
    for name, each in means(results).items():
        print(f"  {name:36}", *(f"{ratio:7.2f} on {threads}" for threads, ratio in each.items()))
    if arguments.chart:
        draw(means(results), arguments.chart)


if __name__ == "__main__":
    main()

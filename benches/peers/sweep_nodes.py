"""The sweep's coders and rules, each on rows of four awkward shapes."""

import pathlib
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import clustering as clusters
import coding
import faiss
import ica
import numpy as np
import picard
import spams
import striate
from cases import Case, Work, best, saved
from harness import Floats, draws_to_reach, patches

warnings.filterwarnings("ignore", module="striate")


@dataclass(frozen=True)
class Shape:
    patch: tuple[int, int]
    neurons: int
    nonzeros: int
    rows: int

    def __str__(self) -> str:
        return f"{self.patch[0] * self.patch[1]} × {self.neurons}, {self.rows} rows"

    def draw(self, images: pathlib.Path, more: int) -> tuple[Floats, Floats]:
        """Its rows, and so many others."""
        rows = patches(images, self.patch, self.rows + more)
        return rows[: self.rows], rows[self.rows :]


TINY = Shape((2, 3), 4, 2, 150)
ODD = Shape((1, 37), 1001, 6, 30_000)
WIDE = Shape((80, 100), 120, 9, 3000)
MANY = Shape((6, 8), 16_000, 5, 40_000)
SHAPES = [TINY, ODD, WIDE, MANY]


def _encode(model: Any, X: Floats) -> list[object]:
    model.save("node.safetensors")
    return ["encode", "node.safetensors", saved("x", X), "-o", "codes.npz"]


def _threaded(call: Callable[..., Any], *arguments: Any, **options: Any) -> Work:
    return lambda threads: call(*arguments, n_threads=threads, **options)


def _faiss_search(X: Floats, D: Floats, _: int) -> Any:
    return faiss.knn(X, D, 1, faiss.METRIC_INNER_PRODUCT)


def search(images: pathlib.Path) -> Iterator[Case]:
    for shape in SHAPES:
        X, _ = shape.draw(images, 0)
        layer = {"neurons": shape.neurons, "output": "states", "samples": shape.rows}
        model = striate.Hierarchy([layer]).fit(X)
        D, command = model.layers_[0].node.features, _encode(model, X)
        python, library = _threaded(striate.nearest, X, D), ["nearest", "x.npy", saved("d", D)]
        peers: dict[str, Work] = {"Faiss": partial(_faiss_search, X, D)}
        yield Case("Winner search", str(shape), python, library, command, peers)


def coders(images: pathlib.Path) -> Iterator[Case]:
    for shape in (TINY, replace(ODD, rows=10_000), WIDE, replace(MANY, rows=2000)):
        (X, D), size, count = shape.draw(images, shape.neurons), str(shape), shape.nonzeros
        files = saved("x", X), saved("d", D)
        # One input barely moves the atoms, and so makes a model of them.
        dictionary = partial(striate.DictionaryLearning, len(D), dict_init=D, n_draws=1)
        omp = partial(_threaded, striate.omp, X, D, count, selection="order-recursive")

        command = _encode(dictionary(count).fit(X), X)
        peer: Work = partial(coding.spams_omp, X, D, count)
        yield Case("OMP", size, omp(), ["omp", *files, count], command, {"SPAMS": peer})

        command = _encode(dictionary(alpha=coding.ALPHA).fit(X), X)
        python, peer = (
            _threaded(striate.lasso, X, D, coding.ALPHA),
            partial(coding.spams_lasso, X, D),
        )
        yield Case("Lasso", size, python, ["lasso", *files, coding.ALPHA], command, {"SPAMS": peer})

        # SPAMS takes a Gram matrix for each mask, so the largest shapes get few.
        X = X[: 100 if D.size > 100_000 else None]
        mask = np.random.default_rng(0).random(X.shape) < 0.5
        python = _threaded(striate.omp, X, D, count, selection="order-recursive", mask=mask)
        library = ["omp", saved("x", X), files[1], count, saved("m", mask.astype(np.float32))]
        size = str(replace(shape, rows=len(X)))
        peer = partial(coding.spams_omp, X, D, count, mask=mask)
        yield Case("Masked OMP", size, python, library, None, {"SPAMS": peer})


def _learner(work: str, size: str, X: Floats, layer: str, python: Work, **beside: Any) -> Case:
    pathlib.Path("model.safetensors").unlink(missing_ok=True)
    command = ["train", saved("x", X), "--layer", layer, "-o", "model.safetensors", "--force"]
    return Case(work, size, python, ["fit", "x.npy", layer], command, **beside)


def _race(
    work: str,
    shape: Shape,
    X: Floats,
    layer: str,
    fit: Callable[[int, int], Floats],
    score: Callable[[Floats], float],
    lengths: tuple[int, int],
    peers: dict[str, Work],
) -> Case:
    """Against the peer whose quality striate is slowest to reach, for the time that it took."""
    heats = []
    for name, peer in peers.items():
        found: list[Floats] = []
        seconds = best(partial(_noting, peer, found), 2)
        target = score(found[0])
        length, quality = draws_to_reach(target, partial(fit, 2), score, *lengths)
        ours = partial(_of_length, fit, length)
        short = f", {abs(quality / target - 1):.1%} short in quality" * (quality < target)
        case = _learner(work, f"{shape}{short}", X, f"{layer}={length}", ours, peers={name: peer})
        heats.append((seconds / best(ours, 2), case))
    return min(heats, key=lambda heat: heat[0])[1]


def _noting(peer: Work, found: list[Floats], threads: int) -> None:
    found[:] = [peer(threads)]


def _of_length(fit: Callable[[int, int], Floats], length: int, threads: int) -> Floats:
    return fit(threads, length)


def _unthreaded(peer: Callable[..., Floats], *arguments: Any, **options: Any) -> Work:
    """Its threads are those of BLAS or OpenMP, which the sweep limits."""
    return lambda _: peer(*arguments, **options)


def clustering(images: pathlib.Path) -> Iterator[Case]:
    for shape in SHAPES:
        (X, held_out), count = shape.draw(images, 2000), shape.neurons
        peers = {"Faiss": _unthreaded(clusters.by_faiss, X, count, min_points_per_centroid=1)}
        # It learns from 30% of the rows, and refuses if those are fewer than the clusters.
        if 0.3 * len(X) >= count:
            peers["SuperKMeans"] = partial(clusters.by_superkmeans, X, count)
        fit, score = partial(clusters.ours, X, count), partial(clusters.mean_cosine, held_out)
        layer, lengths = f"neurons={count},samples", (max(200, 2 * count), 30 * len(X))
        yield _race("Spherical clustering", shape, X, layer, fit, score, lengths, peers)


def _train_dl(X: Floats, options: dict[str, float], threads: int) -> Floats:
    return np.asarray(spams.trainDL(X.T, numThreads=threads, verbose=False, **options).T)


def _dictionary(X: Floats, count: int, nonzeros: int | None, threads: int, draws: int) -> Floats:
    alpha = None if nonzeros else coding.ALPHA
    model = striate.DictionaryLearning(count, nonzeros, alpha, n_draws=draws, random_state=0)
    return np.asarray(model.set_params(n_threads=threads).fit(X).components_)


def _fit_of(X: Floats, nonzeros: int | None, D: Floats) -> float:
    if nonzeros:
        return -coding.error(X, D, striate.omp(X, D, nonzeros, selection="order-recursive"))
    return -coding.objective(X, D, striate.lasso(X, D, coding.ALPHA))


def dictionaries(images: pathlib.Path) -> Iterator[Case]:
    for shape, batches in zip(SHAPES, (10, 100, 15, 4), strict=True):
        (X, held_out), count = shape.draw(images, 1000), shape.neurons
        for nonzeros in (shape.nonzeros, None)[: 1 if shape is MANY else 2]:
            mode = {"mode": 3, "lambda1": nonzeros} if nonzeros else {"lambda1": coding.ALPHA}
            options = {"K": count, "iter": batches, "batchsize": 512, **mode}
            peers: dict[str, Work] = {"SPAMS": partial(_train_dl, X, options)}
            setting = f"nonzeros={nonzeros}" if nonzeros else f"alpha={coding.ALPHA}"
            layer = f"rule=sparse,neurons={count},{setting},samples"
            fit, score = (
                partial(_dictionary, X, count, nonzeros),
                partial(_fit_of, held_out, nonzeros),
            )
            work = f"Dictionary, {'OMP' if nonzeros else 'lasso'}"
            lengths = max(100 * batches, count), max(3000 * batches, 2 * count)
            yield _race(work, shape, X, layer, fit, score, lengths, peers)


def _infomax(X: Floats, count: int, threads: int, passes: int) -> Floats:
    model = striate.ICA(count, algorithm="infomax", max_iter=passes, random_state=0)
    return np.asarray(model.set_params(n_threads=threads).fit(X).components_)


def _free_picard(X: Floats, count: int, _: int) -> Floats:
    options = {"ortho": False, "extended": True, "tol": 1e-4, "random_state": 0}
    whitening, unmixing, _ = picard.picard(X.T, n_components=count, **options)
    return np.asarray(unmixing @ whitening)


def components(images: pathlib.Path) -> Iterator[Case]:
    """To the peer's mean log cosh, to four decimals."""

    def near(X: Floats, filters: Floats) -> float:
        return round(ica.sparseness(X, filters), 4)

    shapes = [
        Shape((2, 3), 4, 0, 1000),
        Shape((1, 37), 35, 0, 30_000),
        Shape((80, 100), 40, 0, 3000),
    ]
    for shape in shapes:
        (X, _), count = shape.draw(images, 0), shape.neurons
        layer, score = f"rule=ica,neurons={count},passes", partial(near, X)
        peers = {"FastICA": _unthreaded(ica.by_fastica, X, count)}
        yield _race("ICA", shape, X, layer, partial(ica.ours, X, count), score, (4, 200), peers)
        if shape is not shapes[-1]:
            layer, fit = f"rule=infomax,neurons={count},passes", partial(_infomax, X, count)
            peers = {"Picard": partial(_free_picard, X, count)}
            yield _race("Infomax", shape, X, layer, fit, score, (4, 200), peers)


def _fitted(model: Any, X: Floats, threads: int) -> Any:
    return model.set_params(random_state=0, n_threads=threads).fit(X)


def without_peers(images: pathlib.Path) -> Iterator[Case]:
    """The operations are those of the matrix products that each rule's passes take."""
    for patch, side, rows in [((1, 37), 6, 30_000), ((14, 15), 12, 30_000)]:
        shape = Shape(patch, side * side, 0, rows)
        (X, _), count = shape.draw(images, 0), shape.neurons
        pooled = [
            ("Subspaces", "isa", striate.SubspaceICA(count)),
            ("Topographic ICA", "tica", striate.TopographicICA((side, side))),
        ]
        for work, rule, model in pooled:
            passes = _fitted(model, X, 2).node_.convergence["passes"]
            operations = rows * (2 * X.shape[1] * (X.shape[1] + count) + 4 * count**2 * passes)
            layer, python = f"rule={rule},neurons={count}", partial(_fitted, model, X)
            yield _learner(work, str(shape), X, layer, python, operations=operations)

        sources, size = model.transform(X), f"{count} × 30, {rows} rows"
        python = partial(_fitted, striate.VarianceComponents(30, n_passes=10), sources)
        layer, operations = "rule=variance,neurons=30,passes=10", 9.5 * rows * 27 * 2 * count * 30
        yield _learner("Variance components", size, sources, layer, python, operations=operations)
        python = partial(_fitted, striate.MarkovRandomField(30, n_passes=10), sources)
        layer, operations = (
            "rule=field,hidden=30,passes=10",
            10 * rows * 2 * count * (2 * count + 150),
        )
        yield _learner("Field", size, sources, layer, python, operations=operations)

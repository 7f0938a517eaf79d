"""The sweep's hierarchies and tasks, on colour pictures, video, sound and tables."""

import math
import pathlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import restore
import striate
from cases import Case, Work, saved
from harness import Floats
from PIL import Image
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

# Each has dense inputs in every layer, so that all of its products are really needed.
RECIPES = {
    "colour": """
        [[layer]]
        neurons = 201
        patch = 7
        stride = 3
        remove_mean = true
        whiten = true
        output = "rectified"
        pool = "max"
        pool_size = 2
        samples = 300_000

        [[layer]]
        neurons = 333
        patch = 2
        samples = 100_000
    """,
    "video": """
        [[layer]]
        neurons = 150
        patch = "9x9x4"
        stride = "4x4x2"
        remove_mean = true
        samples = 400_000
    """,
    "sound": """
        [[layer]]
        neurons = 90
        patch = 200
        stride = 25
        samples = 600_000
    """,
}


def photographs(images: pathlib.Path) -> Floats:
    """Eight colour pictures of 300x451."""
    paths = (sorted(images.iterdir()) * 8)[:8]
    pictures = [Image.open(path).convert("RGB").resize((451, 300)) for path in paths]
    return np.array(pictures, np.float32) / np.float32(255)


def pan(picture: Floats, frames: int = 200) -> Floats:
    """A clip of 144x180 that moves across a picture."""
    return np.stack([picture[t // 2 : t // 2 + 144, t : t + 180] for t in range(frames)])


def _products(layer: Any) -> int:
    """The operations that one patch takes, with its whitening."""
    neurons, inputs = layer.node.features.shape
    return int(2 * inputs * (neurons + inputs * layer.recipe["whiten"]))


def _call(model: striate.Hierarchy, method: str, X: Any, threads: int) -> Any:
    return getattr(model.set_params(n_threads=threads), method)(X)


def _online(clip: Floats, threads: int) -> None:
    online = striate.OnlineHierarchy("video-complex", n_threads=threads)
    for frame in clip:
        online.step(frame)


def hierarchies(images: pathlib.Path) -> Iterator[Case]:
    colour = photographs(images)
    clip = pan(colour[0].mean(axis=2))
    kinds = [
        ("colour", "8 of 300×451", colour, "nhwc"),
        ("video", "200 frames of 144×180", clip[None, ..., None], "nthwc"),
        ("sound", "8 of 400,000 samples", colour.reshape(8, -1, 1)[:, :400_000].copy(), "ntc"),
    ]
    for kind, size, X, axes in kinds:
        pathlib.Path("recipe.toml").write_text(RECIPES[kind])
        model, data = striate.Hierarchy(RECIPES[kind], axes=axes).fit(X), saved(kind, X)
        model.save("layers.safetensors")
        reading, layers = ["--axes", axes], model.layers_
        nodes = [_nodes(model, number, X) for number in range(1, len(layers) + 1)]
        learning = sum(_products(layer) * layer.recipe["samples"] for layer in layers)
        # Rectified outputs fold their whitening into the features.
        coding = [2 * layer.node.features.size * n for layer, n in zip(layers, nodes, strict=True)]
        learning += coding[0] * layers[-1].recipe["samples"] // nodes[-1] * (len(layers) > 1)

        python, library = partial(_call, model, "fit", X), ["train", data, "recipe.toml", axes]
        command = ["train", data, *reading, "--config", "recipe.toml", "-o", "model.safetensors"]
        yield Case(f"Train on {kind}", size, python, library, [*command, "--force"], {}, learning)
        python, library = (
            partial(_call, model, "transform", X),
            ["encode", "layers.safetensors", data, axes],
        )
        command = [*library[:3], *reading, "-o", "codes.npy"]
        yield Case(f"Encode {kind}", size, python, library, command, {}, sum(coding))
        if kind == "video":
            python, library = partial(_call, model, "reconstruct", X), ["reconstruct", *library[1:]]
            command = [*library[:3], *reading, "-o", "rebuilt.npy"]
            yield Case("Reconstruct video", size, python, library, command, {}, sum(coding))
            python, library = partial(_report, model, X), ["report", *library[1:]]
            command = [*library[:3], *reading, "-o", "report.html"]
            yield Case("Report on video", size, python, library, command, {}, sum(coding))

    pathlib.Path("recipe.toml").write_text(striate.presets()["video-complex"])
    library, operations = (
        ["online", "video.npy", "recipe.toml", "nthwc"],
        200 * 45 * 57 * 2 * 100 * 212,
    )
    yield Case("Online", kinds[1][1], partial(_online, clip), library, None, {}, operations)


def _nodes(model: striate.Hierarchy, number: int, X: Floats) -> int:
    """The patches that a layer takes from all of `X`, before any pooling."""
    layer = model.layers_[number - 1]
    outputs = model.set_params(layer=number).simple_output(X)
    model.set_params(layer=None)
    return int(np.size(outputs) // len(layer.node.features))


def _report(model: striate.Hierarchy, X: Floats, threads: int) -> Any:
    return striate.report(model, X, n_threads=threads)


def _restore(call: Any, picture: Floats, damage: Any, threads: int) -> Any:
    return call(picture, damage, n_threads=threads)


def _k_means(table: Any, count: int, _: int) -> Any:
    return KMeans(count, random_state=0).fit((table - table.mean(axis=0)) / table.std(axis=0))


def _cluster(table: Any, count: int, threads: int) -> Any:
    return striate.cluster(table, count, n_threads=threads)


def tasks(images: pathlib.Path) -> Iterator[Case]:
    rng, colour = np.random.default_rng(0), 255 * photographs(images)[1]
    for size, clean in [("37×53 grey", colour[:37, :53, 1]), ("300×451 colour", colour)]:
        noisy, _ = restore.damaged("denoise", clean, 25, 0)
        python: Work = partial(_restore, striate.denoise, noisy, 25)
        peers: dict[str, Work] = {"bm3d": partial(restore.with_bm3d, noisy, 25)}
        command = ["denoise", saved("noisy", noisy), "--sigma", 25, "-o", "clean.npy"]
        yield Case("Denoise", size, python, ["denoise", "noisy.npy", 25], command, peers)

        holed, missing = restore.damaged("inpaint", clean, 60, 0)
        # The fast way is still about 2 dB better than the peer.
        python = partial(_restore, partial(striate.inpaint, fast=True), holed, missing)
        peers = {"scikit-image": partial(restore.with_biharmonic, holed, missing)}
        files = saved("holed", holed), saved("mask", missing)
        command = ["inpaint", files[0], "--mask", files[1], "--fast", "-o", "filled.npy"]
        yield Case("Inpaint 60%, fast", size, python, ["inpaint", *files], command, peers)

    for rows, columns, count in [(150, 4, 3), (50_000, 37, 21)]:
        centres = rng.standard_normal((count, columns))
        table = centres[rng.integers(count, size=rows)] + rng.standard_normal((rows, columns))
        np.savetxt("table.csv", table, "%.5f", ",")
        python, peers = (
            partial(_cluster, table, count),
            {"scikit-learn": partial(_k_means, table, count)},
        )
        size, library = f"{columns} × {count}, {rows} rows", ["cluster", "table.csv", count]
        yield Case("Cluster a table", size, python, library, [*library[:2], "-k", count], peers)
    yield _probe()


def _probe() -> Case:
    """Both sides encode, and fit at one penalty. On rows of unit length, ours is about C = 10."""
    X, y = striate.load_digits()
    for at, (digit, label) in enumerate(zip(X, y, strict=True)):
        folder = pathlib.Path("digits", "train" if at < 3000 else "test", str(label))
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(np.rint(255 * digit))).save(folder / f"{at}.png")
    layer = {"neurons": 77, "patch": 9, "stride": 4, "output": "rectified", "whiten": True}
    model = striate.Hierarchy([layer]).fit(X[:3000])
    model.save("features.safetensors")

    def peer(threads: int) -> Any:
        codes = normalize(_call(model, "transform", X, threads))
        return LinearSVC(C=10).fit(codes[:3000], y[:3000]).score(codes[3000:], y[3000:])

    def python(threads: int) -> Any:
        return striate.probe(
            model, X[:3000], y[:3000], X[3000:], y[3000:], penalty=0.1, n_threads=threads
        )

    words = ["probe", "features.safetensors", "digits"]
    size = f"{math.prod(model.transform(X[:1]).shape)} features, 4000 digits"
    return Case("Probe", size, python, words, [*words, "--penalty", 0.1], {"scikit-learn": peer})

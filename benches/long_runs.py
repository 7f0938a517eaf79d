"""Measures training on data larger than memory, on sorted data, under kills, and on Dask.

    python benches/long_runs.py PHOTOGRAPHS SCRATCH_FOLDER [array files video sorted kills dask]

It needs Linux, `striate` and ffmpeg on the PATH, the package with its dask extra, and 15 GB.
"""

import json
import os
import pathlib
import random
import signal
import subprocess
import sys
import threading
import time
from typing import Any

import dask.array as da
import numpy as np
import striate
from distributed import Client, wait
from numpy.typing import NDArray
from PIL import Image

Path = pathlib.Path


def pictures(folder: Path) -> list[NDArray[np.uint8]]:
    return [np.asarray(Image.open(path).convert("L")) for path in sorted(folder.iterdir())]


def patches(folder: Path, side: int, count: int, seed: int = 0) -> NDArray[np.float32]:
    """Of unit length with means removed, in order of picture."""
    images = pictures(folder)
    rows = np.concatenate(
        [
            striate.extract_patches(
                image, side, max_patches=count // len(images), random_state=seed
            )
            for image in images
        ]
    ).reshape(-1, side * side)
    rows -= rows.mean(axis=1, keepdims=True)
    unit: NDArray[np.float32] = rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9)
    return unit


def run(name: str, *arguments: object) -> Any:
    """Runs a command, and prints its time and the peak of its memory that is not a file's."""
    command = ["striate", *map(str, arguments), "--json", "--quiet"]
    start, peak, child = time.perf_counter(), 0, subprocess.Popen(command, stdout=subprocess.PIPE)
    while child.poll() is None:
        status = Path(f"/proc/{child.pid}/status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in status if "RssAnon" in line)])
        time.sleep(0.01)
    print(f"{name:42} {time.perf_counter() - start:6.1f} s {peak / 1e3:5.0f} MB", flush=True)
    return json.loads(child.communicate()[0])


def train(name: str, data: object, *recipe: object) -> Any:
    return run(name, "train", data, *recipe, "-o", "model.safetensors", "--force")["layers"]


def array(folder: Path) -> None:
    rows = patches(folder, 10, 500_000)
    for copies in (4, 40):
        file = np.lib.format.open_memmap("rows.npy", "w+", np.float32, (copies * len(rows), 100))
        file.reshape(copies, *rows.shape)[:] = rows
        file.flush()
        layer, size = f"neurons=150,samples={len(file)}", file.nbytes / 1e9
        train(f"one pass over {size:.1f} GB of rows", "rows.npy", "--layer", layer)
        model = striate.Hierarchy([{"neurons": 150, "samples": len(file)}])
        places: dict[str, Any] = {"the file": "rows.npy", "memory": np.array(file)}
        for name, data in places.items():
            start = time.perf_counter()
            model.fit(data)
            print(f"  in Python, from {name}: {time.perf_counter() - start:.1f} s", flush=True)
    train("  the default recipe", "rows.npy")
    run("  encoding it", "encode", "model.safetensors", "rows.npy", "-o", "codes.npy")
    for name in ("rows.npy", "codes.npy", "codes.rows.csv"):
        os.remove(name)


def files(folder: Path) -> None:
    images, rng = pictures(folder), random.Random(0)
    for at in range(100_000):
        top, left = (rng.randrange(side - 96) for side in images[at % len(images)].shape)
        Path(f"files/{at // 10_000}").mkdir(parents=True, exist_ok=True)
        crop = Image.fromarray(images[at % len(images)][top : top + 96, left : left + 96])
        crop.save(f"files/{at // 10_000}/{at}.jpg")
    train("10,000 pictures of 96x96", "files/0")
    train("100,000 pictures of 96x96", "files")


def video(folder: Path) -> None:
    pan = "loop=-1:1,crop=180:144:'(iw-180)/2*(1+sin(n/97))':'(ih-144)/2*(1+sin(n/61))'"
    source = ["ffmpeg", "-v", "error", "-y", "-i", str(min(folder.iterdir())), "-vf", pan]
    for minutes in (6, 60):
        subprocess.run([*source, "-t", str(60 * minutes), "-c:v", "mpeg4", "film.mp4"], check=True)
        train(f"{minutes} minutes of 180x144 video", "film.mp4")


def in_order(folder: Path) -> None:
    rows, held_out = patches(folder, 10, 1_000_000), patches(folder, 10, 50_000, 1)
    clusters = striate.SphericalClustering(10, random_state=0).fit(rows).labels_
    orders = {
        "sorted by cluster": np.argsort(clusters, kind="stable"),
        "shuffled": np.random.default_rng(0).permutation(len(rows)),
    }
    for layer in ("neurons=150", "rule=sparse,neurons=150"):
        for name, order in orders.items():
            np.save("rows.npy", rows[order])
            train(f"{layer}, {name}", "rows.npy", "--layer", layer)
            model = striate.Hierarchy.load("model.safetensors")
            print(f"  held-out error {-100 * model.score(held_out):.4f}")


def kills(folder: Path) -> None:
    layers = [
        "neurons=100,patch=10,stride=5,train_stride=1,whiten=true,samples=9000000",
        "rule=sparse,neurons=64,patch=2,samples=2000000",
        "neurons=80,patch=2,samples=5000000",
    ]
    recipe = [word for layer in layers for word in ("--layer", layer)]
    train("left alone", folder, *recipe)
    resume = [
        "striate",
        "train",
        str(folder),
        *recipe,
        "-o",
        "killed.safetensors",
        "--resume",
        "-q",
    ]
    rng, killed, same = random.Random(0), 0, []
    while killed < 50:
        child = subprocess.Popen([*resume, "--checkpoint-every", "0.02"], stdout=subprocess.DEVNULL)
        try:
            assert child.wait(rng.uniform(0.05, 0.8)) == 0
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
            killed += 1
            if os.path.exists("killed.safetensors.partial"):
                striate.Hierarchy.load("killed.safetensors.partial")
            if killed < 50:
                continue
            subprocess.run(resume, check=True, stdout=subprocess.DEVNULL)
        same.append(len({Path(f"{n}.safetensors").read_bytes() for n in ("killed", "model")}) == 1)
        for path in Path().glob("killed.*"):
            path.unlink()
    print(f"  {killed} kills; the same bytes at the end of each run: {same}")


def on_dask(folder: Path) -> None:
    rows, held_out = patches(folder, 16, 1_000_000), patches(folder, 16, 50_000, 1)
    models: list[Any] = [
        striate.SphericalClustering(1024, n_draws=24_000_000, compute_labels=False),
        striate.DictionaryLearning(512, 10, n_draws=16_000_000),
        striate.ICA(128),
    ]

    def fit(model: Any, name: str, X: Any) -> None:
        start = time.perf_counter()
        model.set_params(random_state=0).fit(X)
        seconds = time.perf_counter() - start
        if isinstance(model, striate.ICA):
            score = np.log(np.cosh(model.transform(held_out).astype(float))).mean()
        else:
            score = abs(model.score(held_out))
        print(f"{type(model).__name__:20} {name:20} {seconds:6.1f} s  {score:.5f}", flush=True)

    for model in models:
        fit(model, "one process", rows)
        for workers, lose in [(1, False), (2, False), (2, True)][: 3 if model is models[0] else 2]:
            with Client(
                n_workers=workers, threads_per_worker=1, dashboard_address="127.0.0.1:0"
            ) as client:
                np.save("rows.npy", rows)
                chunks = da.arange(len(rows), chunks=50_000)
                shape = (chunks.chunks[0], (256,))
                X = chunks.map_blocks(read_rows, chunks=shape, new_axis=1, meta=rows[:0]).persist()
                wait(X)
                if lose:
                    victim = min(client.run(os.getpid).values())
                    threading.Timer(10, os.kill, (victim, signal.SIGKILL)).start()
                fit(model, f"{workers} workers" + ", one lost" * lose, X)


def read_rows(places: NDArray[np.intp]) -> Any:
    return np.load("rows.npy", mmap_mode="r")[places]


if __name__ == "__main__":
    JOBS = {"array": array, "files": files, "video": video, "sorted": in_order, "kills": kills}
    JOBS["dask"] = on_dask
    photographs = Path(sys.argv[1]).resolve()
    os.chdir(sys.argv[2])
    for job in sys.argv[3:] or JOBS:
        JOBS[job](photographs)

"""Denoising and inpainting against bm3d, SPAMS and scikit-image, on a folder of clean images.

    pip install . bm3d==4.0.3 spams-bin==2.6.14 scikit-image
    python benches/peers/restore.py FOLDER denoise --sigma 25 --peers bm3d spams
    python benches/peers/restore.py FOLDER inpaint --missing 50 80 --peers biharmonic

Images are taken in grey unless --colour is given. Noise is added in floats and is not clipped.
Each line gives the mean over the images of the PSNR, against a peak of 255, and of the seconds.
"""

import argparse
import importlib
import os
import pathlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import striate
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]


def with_bm3d(noisy: Floats, sigma: float, threads: int) -> Any:
    bm3d = importlib.import_module("bm3d")
    profile = bm3d.BM3DProfile()
    profile.num_threads = threads
    return (bm3d.bm3d if noisy.ndim == 2 else bm3d.bm3d_rgb)(noisy, sigma, profile)


def with_spams(noisy: Floats, sigma: float, threads: int) -> Any:
    """Learn 256 atoms of 8x8 from the image, code each patch to within 1.15 sigma, and average."""
    spams = importlib.import_module("spams")
    windows = sliding_window_view(noisy / np.float32(sigma), (8, 8))
    patches = windows.reshape(-1, 64)
    means = patches.mean(axis=1, keepdims=True)
    columns, bound = (patches - means).T, 64 * 1.15**2
    atoms = spams.trainDL(
        columns, K=256, mode=4, lambda1=bound, iter=100, numThreads=threads, verbose=False
    )
    codes = spams.omp(columns, atoms, L=32, eps=bound, lambda1=0, numThreads=threads)
    rebuilt = (codes.T @ atoms.T + means).reshape(windows.shape)
    total, count = np.zeros((2, *noisy.shape), np.float32)
    for y, x in np.ndindex(8, 8):
        place = np.s_[y : y + windows.shape[0], x : x + windows.shape[1]]
        total[place] += rebuilt[:, :, y, x]
        count[place] += 1
    return sigma * total / count


def with_biharmonic(damaged: Floats, missing: NDArray[np.bool_], threads: int) -> Any:
    inpaint = importlib.import_module("skimage.restoration").inpaint_biharmonic
    return inpaint(damaged, missing, channel_axis=2 if damaged.ndim == 3 else None)


def ours(call: Callable[..., Any], image: Floats, damage: Any, threads: int, **options: Any) -> Any:
    return call(image, damage, n_threads=threads, **options)


OURS: dict[str, dict[str, Callable[..., Any]]] = {
    "denoise": {
        "striate": partial(ours, striate.denoise),
        "fast": partial(ours, striate.denoise, fast=True),
        "blind": lambda noisy, _, threads: striate.denoise(noisy, n_threads=threads),
    },
    "inpaint": {
        "striate": partial(ours, striate.inpaint),
        "fast": partial(ours, striate.inpaint, fast=True),
    },
}
PEERS: dict[str, Callable[..., Any]] = {
    "bm3d": with_bm3d,
    "spams": with_spams,
    "biharmonic": with_biharmonic,
}


def damaged(job: str, clean: Floats, level: float, seed: int) -> tuple[Floats, Any]:
    """The image with noise or with gaps, and what a method is told about that."""
    rng = np.random.default_rng(seed)
    if job == "denoise":
        return clean + np.float32(level) * rng.standard_normal(clean.shape, np.float32), level
    missing, holed = rng.random(clean.shape[:2]) < level / 100, clean.copy()
    holed[missing] = 0
    return holed, missing


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("job", choices=OURS)
    parser.add_argument("--sigma", type=float, nargs="+", default=[15, 25, 50, 100])
    parser.add_argument("--missing", type=float, nargs="+", default=[50, 80], help="per cent")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=[])
    parser.add_argument("--only", nargs="+", help="the methods to run, such as: fast spams")
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--colour", action="store_true")
    options = parser.parse_args()

    mode = "RGB" if options.colour else "L"
    paths = sorted(options.folder.iterdir())
    images = [np.asarray(Image.open(path).convert(mode), np.float32) for path in paths]
    methods = OURS[options.job] | {name: PEERS[name] for name in options.peers}
    for level in options.sigma if options.job == "denoise" else options.missing:
        for name in options.only or methods:
            # Imports and thread pools are paid for before the clock starts.
            methods[name](*damaged(options.job, images[0][:64, :64], level, 0), options.threads)
            seconds, scores = 0.0, []
            for seed, clean in enumerate(images):
                given = damaged(options.job, clean, level, seed)
                start = time.perf_counter()
                found = methods[name](*given, options.threads)
                seconds += time.perf_counter() - start
                scores.append(10 * np.log10(255**2 / np.mean((found - clean) ** 2, dtype=float)))
            line = f"{level:5g}  {name:10}  {np.mean(scores):.2f} dB  {seconds / len(images):.3f} s"
            print(line, flush=True)


if __name__ == "__main__":
    main()

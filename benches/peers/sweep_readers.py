"""The sweep's readers. Each side ends with every value in memory, as float32."""

import gzip
import pathlib
import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cv2
import numpy as np
import pyarrow
import pyarrow.csv
import scipy.io
import soundfile
import striate
from cases import Case, Work
from PIL import Image
from sweep_jobs import pan, photographs

Path = pathlib.Path


def _case(kind: str, size: str, path: str, peers: dict[str, Work]) -> Case:
    def python(threads: int) -> Any:
        return striate.load(path, n_threads=threads)

    return Case(f"Read {kind}", size, python, ["read", path], ["inspect", path], peers)


def _each(folder: str, read: Callable[[str], Any], threads: int) -> list[Any]:
    paths = [str(path) for path in Path(folder).iterdir()]
    if threads == 1:
        return [read(path) for path in paths]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda at: [read(p) for p in paths[at::threads]], range(threads)))


def _unit(levels: Any) -> Any:
    return np.multiply(levels, np.float32(1 / 255), dtype=np.float32)


def _by_opencv(path: str, threads: int) -> list[Any]:
    video, frames = cv2.VideoCapture(path, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads]), []
    while (frame := video.read())[0]:
        frames.append(_unit(frame[1]))
    return frames


def _unzipped(path: str, _: int) -> Any:
    return _unit(np.frombuffer(gzip.decompress(Path(path).read_bytes()), np.uint8))


def _by_arrow(path: str, threads: int) -> Any:
    pyarrow.set_cpu_count(threads)
    return np.stack(
        [column.to_numpy() for column in pyarrow.csv.read_csv(path).columns], 1, dtype="f4"
    )


def readers(images: Path) -> Iterator[Case]:
    colour = np.uint8(255 * photographs(images))
    yield from _pictures(colour)
    yield from _recordings(colour)
    yield from _arrays(colour)


def _pictures(colour: Any) -> Iterator[Case]:
    small = [colour[at % 8, at % 263 :, at % 397 :][:37, :53] for at in range(3000)]
    kinds = [("JPEG", "jpg", small), ("PNG", "png", small)]
    kinds += [(kind, kind.lower(), [*colour] * 8) for kind in ("JPEG", "PNG", "TIFF")]
    for number, (kind, ending, pictures) in enumerate(kinds):
        Path(folder := f"pictures{number}").mkdir()
        for at, picture in enumerate(pictures):
            Image.fromarray(picture).save(f"{folder}/{at}.{ending}")
        peers: dict[str, Work] = {
            "OpenCV": partial(_each, folder, lambda path: _unit(cv2.imread(path))),
            "Pillow": partial(_each, folder, lambda path: _unit(np.asarray(Image.open(path)))),
        }
        size = f"{len(pictures)} of {'×'.join(map(str, pictures[0].shape[:2]))}"
        yield _case(kind, size, folder, peers)


def _recordings(colour: Any) -> Iterator[Case]:
    raw = [
        "ffmpeg",
        "-v",
        "error",
        "-f",
        "rawvideo",
        "-pix_fmt",
        "rgb24",
        "-s",
        "180x144",
        "-i",
        "-",
    ]
    for kind, path in [("y4m", "clip.y4m"), ("MP4", "clip.mp4")]:
        frames = pan(colour[1]).tobytes() * 3
        subprocess.run([*raw, "-pix_fmt", "yuv420p", path], input=frames, check=True)
        yield _case(kind, "600 frames of 144×180", path, {"OpenCV": partial(_by_opencv, path)})
    for kind in ("WAV", "FLAC"):
        Path(kind).mkdir()
        for at, sound in enumerate(colour.reshape(100, -1)):
            soundfile.write(f"{kind}/{at}.{kind.lower()}", sound / 255 - 0.5, 16_000, "PCM_16")
        peer = partial(_each, kind, partial(soundfile.read, dtype="float32"))
        yield _case(kind, "100 of 2 s", kind, {"soundfile": peer})


def _arrays(colour: Any) -> Iterator[Case]:
    levels = colour.reshape(-1)[: 80_000 * 37].reshape(80_000, 37)
    rows, size = np.sqrt(levels.astype(np.float32)), "80000 rows of 37"
    np.save("rows.npy", rows)
    yield _case(".npy", size, "rows.npy", {"NumPy": lambda _: np.load("rows.npy")})
    np.savez_compressed("rows.npz", rows=rows)
    yield _case(".npz", size, "rows.npz", {"NumPy": lambda _: np.load("rows.npz")["rows"]})
    scipy.io.savemat("rows.mat", {"rows": rows}, do_compression=True)
    yield _case(".mat", size, "rows.mat", {"SciPy": lambda _: scipy.io.loadmat("rows.mat")})

    header = bytes([0, 0, 8, 3]) + np.array([4000, 20, 37], ">u4").tobytes()
    Path(path := "images-idx3-ubyte.gz").write_bytes(gzip.compress(header + levels.tobytes()))
    yield _case("IDX, gzipped", "4000 of 20×37", path, {"NumPy": partial(_unzipped, path)})

    names = [f"x{column}" for column in range(37)]
    for count in (150, 80_000):
        np.savetxt("rows.csv", rows[:count], "%.5f", ",", header=",".join(names), comments="")
        peers: dict[str, Work] = {
            "PyArrow": partial(_by_arrow, "rows.csv"),
            "NumPy": lambda _: np.loadtxt("rows.csv", "f4", delimiter=",", skiprows=1),
        }
        yield _case("CSV", f"{count} rows of 37", "rows.csv", peers)
    heading = ["@relation rows", *(f"@attribute {name} numeric" for name in names), "@data"]
    np.savetxt("rows.arff", rows[:20_000], "%.5f", ",", header="\n".join(heading), comments="")
    peers = {"SciPy": lambda _: scipy.io.arff.loadarff("rows.arff")}
    yield _case("ARFF", "20000 rows of 37", "rows.arff", peers)

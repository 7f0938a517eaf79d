"""Arrays, lists of arrays and files as samples."""

import os
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _core
from ._convert import Floats
from ._reading import Column, Decimal, Kind, Missing, Reading

Path: TypeAlias = str | os.PathLike[str]
Samples: TypeAlias = ArrayLike | Sequence[ArrayLike] | Path | Sequence[Path]


def load_digits() -> tuple[Floats, NDArray[np.int64]]:
    """The 4,000 built-in digits, of shape (4000, 28, 28) in [0, 1], and their labels.

    They are the first of MNIST's training set, by Y. LeCun, C. Cortes and C. Burges (CC BY-SA 3.0).
    """
    data = _core.Data.digits()
    return np.asarray(data.samples(1))[..., 0], np.array(data.labels()).astype(np.int64)


def load(
    *paths: Path,
    axes: str | None = None,
    variable: str | None = None,
    frames: bool = False,
    kind: Kind | None = None,
    parts: bool | None = None,
    skip_unreadable: bool = False,
    label: Column | None = None,
    ignore: Sequence[Column] = (),
    keep: Sequence[Column] = (),
    header: bool | None = None,
    missing: Missing | None = None,
    decimal: Decimal | None = None,
    n_threads: int | None = None,
) -> tuple[Floats | list[Floats], list[str | None]]:
    """Read pictures, video, sound, tables, arrays and folders, as the command line does.

    Whatever is passed over is named in a warning.

    Parameters
    ----------
    axes : str, optional
        What the axes of an array or a TIFF stack are, such as ``"hwn"``, where there is doubt.
    variable : str, optional
        The array to read from a .mat or .npz file that has several.
    frames : bool
        Take each folder of pictures as the frames of a clip.
    kind : {"pictures", "video", "sound", "arrays", "tables"}, optional
        The kind of file to read from a folder that has several. By default, the main one.
    parts : bool, optional
        Whether names with a word such as train or test are parts of the data, and not classes.
    skip_unreadable : bool
        Leave out pictures, clips and sounds that cannot be read.
    label, ignore, keep, header, missing, decimal
        As for :func:`read_table`. ``missing="mean"`` also fills a picture's declared gaps.

    Returns
    -------
    samples : array, or list of arrays if their sizes differ
        Each has time, height and width, as far as it has them, and then the channels.
    labels : list of str or None
    """
    threads = _convert.threads(n_threads)
    reading = Reading(
        axes=axes,
        variable=variable,
        kind=kind,
        parts=parts,
        skip_unreadable=skip_unreadable,
        label=label,
        ignore=ignore,
        keep=keep,
        header=header,
        missing=missing,
        decimal=decimal,
    )
    data = from_files(paths, reading, 3 if frames else None, False, threads)
    return data.samples(threads), data.labels()


def from_files(
    paths: Sequence[Path], reading: Reading, grid: int | None, training: bool, threads: int
) -> _core.Data:
    data = _core.Data.files(paths, reading, grid, training, threads)
    _convert.warn(data.notes())
    return data


def paths_in(X: Any) -> Sequence[Path] | None:
    listed = isinstance(X, list | tuple) or getattr(X, "ndim", None) == 1
    items = list(X) if listed else [X]
    return items if items and all(isinstance(item, str | os.PathLike) for item in items) else None


def is_ragged(X: Any) -> bool:
    """Whether it is a list of samples that cannot be one array."""
    if not isinstance(X, list | tuple) or not all(isinstance(item, np.ndarray) for item in X):
        return False
    return len({(item.shape, item.dtype) for item in X}) > 1


def from_samples(
    samples: Sequence[ArrayLike], axes: str | None, grid: int | None = None
) -> _core.Data:
    """Samples that may differ in size. ``axes`` may or may not have the ``n`` of the list."""
    arrays = [np.asarray(sample) for sample in samples]
    if axes is not None:
        letters = axes.lower().replace("n", "")
    elif grid == 1:
        letters, arrays = "tc", [array.reshape(len(array), -1) for array in arrays]
    elif all(array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (1, 3)) for array in arrays):
        letters, arrays = "hwc", [np.atleast_3d(array) for array in arrays]
    else:
        letters = {1: "t", 3: "thw"}.get(arrays[0].ndim, "thwc")
    return _core.Data.arrays([held(array, "h" in letters) for array in arrays], letters)


def from_array(array: ArrayLike, axes: str | None) -> _core.Data:
    values = np.asanyarray(array)
    is_picture = values.ndim > 2 if axes is None else "h" in axes.lower()
    return _core.Data.arrays([held(values, is_picture)], axes)


def held(array: NDArray[Any], is_picture: bool) -> NDArray[np.floating]:
    """As :func:`scaled`, but in float64 if float32 might round away detail far from zero."""
    if _convert.is_wide(array.dtype) and not np.ma.is_masked(array):
        return _convert.doubles(array)
    return scaled(array, is_picture)


def scaled(array: NDArray[Any], is_picture: bool) -> Floats:
    """8-bit and 16-bit pictures are brought to [0, 1], as they are when read from files."""
    values = _convert.floats(array, "X")
    if is_picture and array.dtype.kind == "u" and array.itemsize <= 2:
        values /= np.iinfo(array.dtype).max
    return values


def without_grey_axis(sample: Floats) -> Floats:
    return sample[..., 0] if sample.ndim > 1 and sample.shape[-1] == 1 else sample


def in_order(sample: Floats, axes: str | None) -> Floats:
    """One sample, from the core's order of axes to that of ``axes``."""
    given = (axes or "").lower().replace("n", "")
    own = [letter for letter in "thwc" if letter in given]
    sample = sample if "c" in given else without_grey_axis(sample)
    return (
        sample.transpose([own.index(letter) for letter in given])
        if given and len(own) == sample.ndim
        else sample
    )

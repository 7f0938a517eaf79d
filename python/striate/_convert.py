"""Python's values as the compiled core takes them."""

import copy
import functools
import json
import numbers
import os
import sys
import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from . import _core

Floats: TypeAlias = NDArray[np.float32]
Indices: TypeAlias = NDArray[np.intp]
RandomState: TypeAlias = int | np.random.RandomState | np.random.Generator | None


def floats(values: ArrayLike, name: str) -> Floats:
    """The values as float32, with no copy if they already are."""
    if type(values) is np.ndarray and values.dtype == np.float32 and values.flags.aligned:
        return values
    if sparse.issparse(values):
        raise ValueError(f"{name}: found a sparse matrix, expected a dense array; use .toarray()")
    if np.ma.is_masked(values):
        raise ValueError(f"{name}: found a masked array, expected a plain one and mask=")
    array = np.asarray(values)
    if array.dtype.kind not in "buifO":
        raise ValueError(f"{name}: found dtype {array.dtype}, expected real numbers")
    if array.dtype == np.float32 and array.flags.aligned:
        return array
    # What is too large for float32 becomes infinite, and the core names its place.
    try:
        with np.errstate(over="ignore"):
            return array.astype(np.float32)
    except TypeError as error:
        raise ValueError(f"{name}: expected real numbers ({error})") from None


def is_wide(dtype: np.dtype[Any]) -> bool:
    """Whether it has more digits than float32."""
    return dtype.kind in "iuf" and dtype.itemsize >= (8 if dtype.kind == "f" else 4)


def doubles(values: ArrayLike) -> NDArray[np.float64]:
    return np.require(values, np.float64, "A")


def column_names(X: object) -> list[str] | None:
    """Those of a data frame, if they are all text."""
    names = list(getattr(X, "columns", []))
    return names if names and all(isinstance(name, str) for name in names) else None


def labels(values: ArrayLike) -> list[str]:
    """As text, which is empty where there is none."""
    return ["" if label is None else str(label) for label in np.ravel(values)]


def sides(size: int | str | list[int]) -> tuple[int, int]:
    """The height and width of a size, as a recipe writes it."""
    lengths = size if isinstance(size, list) else str(size).split("x")
    return int(lengths[0]), int(lengths[-1])


def warn(notes: list[str], category: type[Warning] = UserWarning) -> None:
    """At the line of the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    for note in notes:
        warnings.warn(note, category, stacklevel=level)


def is_dask(values: object) -> bool:
    """Whether it is a Dask array, which takes no importing of Dask to tell."""
    return hasattr(values, "__dask_graph__") and hasattr(values, "map_blocks")


def check_finite(chunk: Floats, start: int) -> None:
    """Refuse NaN and infinity, in rows that begin at `start` in a larger matrix."""
    if not (finite := np.isfinite(chunk)).all():
        row, column = np.argwhere(~finite)[0]
        raise ValueError(
            f"X: found {chunk[row, column]} at row {start + row}, column {column}, "
            "expected finite numbers"
        )


def rows(values: ArrayLike, name: str) -> Floats:
    """A matrix, of which a vector is the one row."""
    array = floats(values, name)
    if array.ndim not in (1, 2):
        raise ValueError(f"{name}: found shape {array.shape}, expected a row or a matrix of rows")
    return array if array.ndim == 2 else array[None]


def booleans(mask: ArrayLike) -> NDArray[np.bool_]:
    array = np.asarray(mask)
    if array.dtype != np.bool_ and not np.isin(array, (0, 1)).all():
        raise ValueError(
            "mask: found other values, expected True where observed and False where not"
        )
    return array.astype(np.bool_, copy=False)


def observed(mask: ArrayLike | None, signals: Floats) -> NDArray[np.bool_] | None:
    """A mask with the shape of the signals. One row stands for them all."""
    if mask is None:
        return None
    array = booleans(mask)
    if array.shape not in (signals.shape, signals.shape[1:]):
        raise ValueError(f"mask: found shape {array.shape}, expected {signals.shape} like X")
    return np.broadcast_to(array.astype(np.bool_, copy=False), signals.shape)


def count(value: object, name: str) -> int:
    """A whole number of at least 1."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not 0 < value < 2**62:
        raise ValueError(f"{name}: found {value!r}, expected a whole number of at least 1")
    return int(value)


def size(value: object, name: str) -> float:
    """A number of at least 0."""
    if not isinstance(value, int | float | np.integer | np.floating) or not value >= 0:
        raise ValueError(f"{name}: found {value!r}, expected a number of at least 0")
    return float(value)


def threads(n_threads: int | None) -> int:
    """The core's count, in which 0 is every core. Negative numbers count back, as in joblib."""
    if n_threads is None:
        # joblib sets this in its workers, so that together they do not swamp the machine.
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return min(int(limit), 1024) if limit.isdecimal() else 0
    if isinstance(n_threads, numbers.Integral) and n_threads < 0:
        return 0 if n_threads == -1 else max(1, (os.cpu_count() or 1) + 1 + int(n_threads))
    return min(count(n_threads, "n_threads"), 1024)


def seed(random_state: RandomState) -> int:
    """An integer is the seed itself, so that it means the same here as on the command line."""
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**32))
    if random_state is None or isinstance(random_state, np.random.RandomState):
        return int((random_state or np.random).randint(2**31))
    if isinstance(random_state, numbers.Integral) and 0 <= random_state < 2**64:
        return int(random_state)
    raise ValueError(f"random_state: found {random_state!r}, expected a seed, a generator or None")


def recipe(tables: dict[str, Any]) -> _core.Recipe:
    """A recipe from dictionaries shaped like its TOML."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, np.generic | np.ndarray):
            return plain(value.tolist())
        # As text, the core refuses it by the name of its key.
        return str(value) if isinstance(value, float) and not np.isfinite(value) else value

    return _core.Recipe.from_json(json.dumps(plain(tables), default=str))


def csr(parts: tuple[Floats, NDArray[np.int32], Indices, int]) -> sparse.csr_array:
    data, indices, starts, width = parts
    # With one index type throughout, SciPy keeps the large arrays as they are.
    indptr = starts.astype(np.int32) if len(data) < 2**31 else starts
    if len(starts) != 2:
        return sparse.csr_array((data, indices, indptr), shape=(len(starts) - 1, width))
    # For one signal, SciPy's checks would take longer than the coding did.
    row = copy.copy(_empty_row(width))
    row.data, row.indices, row.indptr = data, indices, indptr
    return row


@functools.lru_cache
def _empty_row(width: int) -> sparse.csr_array:
    return sparse.csr_array((1, width), dtype=np.float32)

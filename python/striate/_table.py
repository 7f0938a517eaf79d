"""Reading tables as people save them, and clustering their rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _core
from ._convert import Floats, Indices, RandomState
from ._data import Path
from ._reading import Column, Decimal, Missing, Reading


@dataclass(frozen=True)
class Table:
    """The columns of numbers in a file, and the columns beside them.

    Attributes
    ----------
    values : array of shape (n_rows, n_columns)
    names : list of str
    set_aside : dict
        The cells of each column that holds text, or is a class, label or id.
    labels : list of str or None
    places : list of int
        Each row's place among the file's rows of data, which skips any that were dropped.
    notes : list of str
        What was passed over, set aside or filled in. Each is also a warning.
    """

    values: NDArray[np.float64]
    names: list[str]
    set_aside: dict[str, list[str]]
    labels: list[str] | None
    places: list[int]
    notes: list[str]


@dataclass(frozen=True)
class Clustering:
    """What became of each row and, if there were labels, the one-to-one accuracy over trials."""

    clusters: Indices
    cosines: Floats
    outliers: NDArray[np.bool_]
    accuracy_mean: float | None = None
    accuracy_std: float | None = None


def read_table(
    path: Path,
    *,
    label: Column | None = None,
    ignore: Sequence[Column] = (),
    keep: Sequence[Column] = (),
    header: bool | None = None,
    missing: Missing | None = None,
    decimal: Decimal | None = None,
    n_threads: int | None = None,
) -> Table:
    """Read CSV, TSV, UCI's .data or ARFF. A column is given by its name, or its number from 1.

    Parameters
    ----------
    label : column, optional
        The labels. By default, a column called class or label.
    ignore : sequence of columns
        Other columns to set aside.
    keep : sequence of columns
        Columns to take as numbers even though they seem to be a class, label or id.
    header : bool, optional
        Whether the first row is a header. By default that is told from its cells.
    missing : {"drop", "mean"}, optional
        Drop rows with empty cells, or fill those with their column's mean. By default, refuse them.
    decimal : {"point", "comma"}, optional
        The decimal mark, where the numbers leave it in doubt.
    """
    reading = Reading(
        label=label, ignore=ignore, keep=keep, header=header, missing=missing, decimal=decimal
    )
    table = Table(*_core.read_table(path, reading, _convert.threads(n_threads)))
    _convert.warn(table.notes)
    return table


def cluster(
    X: ArrayLike,
    k: int,
    *,
    labels: ArrayLike | None = None,
    trials: int = 1,
    thesis: bool = False,
    eta: float | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
) -> Clustering:
    """Scale a table's columns, cluster its rows and mark its outliers, as ``striate cluster`` does.

    Parameters
    ----------
    X : array of shape (n_rows, n_columns)
    k : int
        The number of clusters.
    labels : array of shape (n_rows,), optional
    trials : int
        Report the accuracy against these labels over this many seeds. They are not learned from,
        and rows whose label is None, NaN or empty are not scored.
    thesis : bool
        Scale and learn as the thesis does.
    eta : float in (0, 1], optional
        The lower, the fewer rows are learned from.
    """
    _convert.rows(X, "X")
    table = np.require(np.atleast_2d(X), np.float64, "A")
    names = None if labels is None else _convert.labels(labels)
    scoring = None if names is None else (names, _convert.count(trials, "trials"))
    settings = (_convert.count(k, "k"), bool(thesis), eta, _convert.seed(random_state))
    clusters, cosines, outliers, accuracy = _core.cluster_table(
        table, settings, scoring, _convert.threads(n_threads)
    )
    _convert.warn(_core.label_notes(names or []))
    return Clustering(clusters, cosines, outliers, *(accuracy or (None, None)))

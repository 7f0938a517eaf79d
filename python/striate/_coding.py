"""Coding with a dictionary of your own."""

from typing import Literal, TypeAlias

from numpy.typing import ArrayLike
from scipy import sparse

from . import _convert, _core
from ._convert import Floats, Indices

Selection: TypeAlias = Literal["classic", "order-recursive"]


def nearest(X: ArrayLike, D: ArrayLike, *, n_threads: int | None = None) -> tuple[Indices, Floats]:
    """Find the row of ``D`` at the smallest angle to each row of ``X``.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    D : array of shape (n_atoms, n_features)
        Neither need have rows of unit length.
    n_threads : int, optional
        By default, one for each core.

    Returns
    -------
    index : array of shape (n_samples,)
        The lowest on ties.
    cosine : array of shape (n_samples,)
        A row of zeros gets index 0 and cosine 0.
    """
    return _core.nearest(_convert.rows(X, "X"), _convert.rows(D, "D"), _convert.threads(n_threads))


def omp(
    X: ArrayLike,
    D: ArrayLike,
    n_nonzero: int | None = None,
    max_error: float | None = None,
    selection: Selection = "classic",
    mask: ArrayLike | None = None,
    positive: bool = False,
    *,
    n_threads: int | None = None,
) -> sparse.csr_array:
    """Code each row of ``X`` as a sum of a few rows of ``D``, by orthogonal matching pursuit.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    D : array of shape (n_atoms, n_features)
        The atoms, which need not be of unit length, distinct or independent.
    n_nonzero : int, optional
        The most atoms in a code. With as many as there are atoms, this is least squares. If
        neither this nor ``max_error`` is given, a tenth of ``n_features``, as in scikit-learn.
    max_error : float, optional
        A code is complete once the norm of its residual, not its square, is at most this.
    selection : {"classic", "order-recursive"}
        Take the atom best correlated with the residual, as scikit-learn does, or the one that
        lowers the error most, as SPAMS does.
    mask : bool array of shape (n_samples, n_features) or (n_features,), optional
        True where ``X`` is observed. The other values are never used, and may be NaN.
    positive : bool
        Allow no negative coefficient.
    n_threads : int, optional
        By default, one for each core.

    Returns
    -------
    codes : scipy.sparse.csr_array of shape (n_samples, n_atoms)
        ``codes @ D`` approximates ``X``.
    """
    signals = _convert.rows(X, "X")
    if selection not in ("classic", "order-recursive"):
        raise ValueError(f"selection: found {selection!r}, expected 'classic' or 'order-recursive'")
    if n_nonzero is not None:
        n_nonzero = _convert.count(n_nonzero, "n_nonzero")
    elif max_error is None:
        n_nonzero = max(1, signals.shape[1] // 10)
    bound = None if max_error is None else _convert.size(max_error, "max_error")
    coder = _core.Coder.omp(n_nonzero, bound, selection == "order-recursive", bool(positive))
    return _code(coder, signals, D, mask, n_threads)


def lasso(
    X: ArrayLike,
    D: ArrayLike,
    alpha: float,
    mask: ArrayLike | None = None,
    positive: bool = False,
    *,
    n_threads: int | None = None,
) -> sparse.csr_array:
    """Code each row ``x`` of ``X`` by the exact minimum of ``|x - a D|^2 / 2 + alpha |a|_1``.

    The other parameters, and the result, are as in :func:`omp`.
    """
    return _code(
        _core.Coder.lasso(_convert.size(alpha, "alpha"), bool(positive)),
        _convert.rows(X, "X"),
        D,
        mask,
        n_threads,
    )


def _code(
    coder: _core.Coder, signals: Floats, D: ArrayLike, mask: ArrayLike | None, n_threads: int | None
) -> sparse.csr_array:
    observed = _convert.observed(mask, signals)
    return _convert.csr(
        coder.code(signals, _convert.rows(D, "D"), observed, _convert.threads(n_threads))
    )

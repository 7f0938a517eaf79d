"""What the estimators that are one node have in common."""

import copy
import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _convert, _core, _data
from ._convert import Floats, RandomState
from ._names import Method, in_own_terms
from ._parts import Node

Self = TypeVar("Self", bound="BatchEstimator")


def lazily(columns: str | None = None) -> Callable[[Method], Method]:
    """Lets a method from rows to rows take a Dask array, and give one.

    ``columns`` is the attribute that has the width of the result. Without it, that is an index.
    """

    def wrap(method: Method) -> Method:
        @functools.wraps(method)
        def wrapped(self: "NodeEstimator", X: Any, *args: Any, **options: Any) -> Any:
            if not _convert.is_dask(X):
                return method(self, X, *args, **options)
            _refuse_mask(next(iter([*args, *options.values()]), None))
            X, on_worker = self._lazy_rows(X).rechunk({1: -1}), copy.copy(self)
            on_worker.__dict__.pop("labels_", None)
            # Dask runs a task on each of a worker's threads.
            on_worker.n_threads = 1
            of_chunk = functools.partial(_of_chunk, on_worker, method.__name__)
            if columns is None:
                return X.map_blocks(of_chunk, drop_axis=1, meta=np.empty(0, np.intp))
            chunks = (X.chunks[0], (getattr(self, columns),))
            meta = of_chunk(np.zeros((1, X.shape[1]), np.float32))[:0]
            return X.map_blocks(of_chunk, chunks=chunks, meta=meta)

        return cast(Method, wrapped)

    return wrap


def _of_chunk(estimator: "NodeEstimator", method: str, chunk: Any) -> Any:
    """Filtering leaves some chunks empty."""
    rows = chunk if len(chunk) else np.zeros((1, chunk.shape[1]), np.float32)
    return getattr(estimator, method)(rows)[: len(chunk)]


def _refuse_mask(mask: object) -> None:
    if mask is not None:
        raise ValueError("mask: found one beside a Dask array, expected an array in memory")


def optional_count(value: int | None, name: str) -> int | None:
    return None if value is None else _convert.count(value, name)


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """A transformer that works in float32 on a number of threads."""

    n_threads: int | None
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    @property
    def _threads(self) -> int:
        return _convert.threads(self.n_jobs if self.n_threads is None else self.n_threads)

    def _rows(self, X: ArrayLike, reset: bool = False) -> Floats:
        if not reset:
            check_is_fitted(self)
        if np.ma.is_masked(X):
            _convert.floats(X, "X")
        # The core finds NaN faster, and names its row and column.
        return _convert.floats(validate_data(self, X, reset=reset, ensure_all_finite=False), "X")


class Learning:
    """A node, or a stream that gives one when asked. It pickles as the model file's bytes."""

    def __init__(self, state: _core.Node | _core.Online) -> None:
        self._node = state if isinstance(state, _core.Node) else None
        self._stream = state if isinstance(state, _core.Online) else None

    def node(self, threads: int = 1) -> _core.Node:
        if self._node is None:
            assert self._stream is not None
            self._node = self._stream.node(threads)
        return self._node

    def stream(self) -> _core.Online:
        """The stream, which the caller is about to feed."""
        self._stream = self._stream or self.node().resume()
        self._node = None
        return self._stream

    def __getstate__(self) -> _core.Hierarchy:
        return self.node().as_hierarchy()

    def __setstate__(self, model: _core.Hierarchy) -> None:
        self._node, self._stream = model.node(1), None


class NodeEstimator(Estimator):
    """An estimator that is one node."""

    random_state: RandomState

    def _recipe(self, n_features: int) -> _core.Recipe:
        raise NotImplementedError

    def _recipe_to_fit(self, rows: Floats) -> _core.Recipe:
        return self._recipe(rows.shape[1])

    def _start(self) -> Floats | None:
        return None

    def _one_layer(self, **settings: Any) -> _core.Recipe:
        return _convert.recipe({"seed": _convert.seed(self.random_state), "layer": [settings]})

    def _lazy_rows(self, X: Any, reset: bool = False) -> Any:
        """A Dask array, with its shape checked as :meth:`_rows` checks one in memory."""
        if X.ndim != 2 or np.isnan(X.shape[1]):
            raise ValueError(f"X: found shape {X.shape}, expected a matrix of rows")
        if reset and np.isnan(X.shape[0]):
            X = X.copy().compute_chunk_sizes()
        self._rows(np.zeros((0 if X.shape[0] == 0 else 1, X.shape[1]), X.dtype), reset)
        return X

    def _fit_on_cluster(self, X: Any) -> Any:
        try:
            from . import _dask
        except ImportError as error:
            raise ImportError("fitting a Dask array needs: pip install striate[dask]") from error
        rows = self._lazy_rows(X, reset=True)
        self.__dict__.pop("_learning", None)
        node = _dask.fit(self._recipe_to_fit(rows), rows, self._start(), self._threads)
        self._learning = Learning(node)
        return rows

    @in_own_terms
    def _fit(self, X: ArrayLike, mask: ArrayLike | None = None) -> Any:
        if _convert.is_dask(X):
            _refuse_mask(mask)
            return self._fit_on_cluster(X)
        rows = self._rows(X, reset=True)
        self.__dict__.pop("_learning", None)
        node = _core.Node.fit(
            self._recipe_to_fit(rows),
            rows,
            _convert.observed(mask, rows),
            self._start(),
            self._threads,
        )
        self._learning = Learning(node)
        return rows

    @in_own_terms
    def _partial_fit(self, X: ArrayLike, mask: ArrayLike | None = None) -> None:
        first = not self.__sklearn_is_fitted__()
        rows = self._rows(X, reset=first)
        learning = (
            Learning(_core.Online(self._recipe(rows.shape[1]), rows.shape[1], self._start()))
            if first
            else self._learning
        )
        learning.stream().learn(rows, _convert.observed(mask, rows), self._threads)
        self._learning = learning

    def __sklearn_is_fitted__(self) -> bool:
        return "_learning" in self.__dict__

    @property
    def _node(self) -> _core.Node:
        check_is_fitted(self)
        return self._learning.node(self._threads)

    @property
    def _n_features_out(self) -> int:
        return self._node.neurons()

    @property
    def node_(self) -> Node:
        """The fitted node, with its firing rates and what happened while it learned."""
        return Node(self._node)

    def save(self, path: _data.Path) -> None:
        """Write it as a model of one layer, which :class:`Hierarchy` and the command line open."""
        self._node.as_hierarchy().save(path)


class DrawingEstimator(NodeEstimator):
    """An estimator whose rule learns as it draws rows, for as many passes as its draws take."""

    max_iter: int | None

    def _recipe_to_fit(self, rows: Floats) -> _core.Recipe:
        recipe = self._recipe(rows.shape[1])
        if self.max_iter is not None:
            most = len(rows) * _convert.count(self.max_iter, "max_iter")
            recipe.set(f"layer1.samples={min(recipe.draws(), most)}")
        return recipe

    def _fit(self, X: ArrayLike, mask: ArrayLike | None = None) -> Any:
        rows = super()._fit(X, mask)
        self.n_iter_ = math.ceil(self.node_.usage["offered"] / len(rows))
        return rows


class BatchEstimator(NodeEstimator):
    """An estimator whose rule keeps its rows, and learns from them all at once."""

    @property
    def _passes(self) -> int | None:
        raise NotImplementedError

    def _keep(
        self,
        n_draws: int | None,
        max_samples: int | None,
        batch_size: int | None,
        random_state: RandomState,
        n_threads: int | None,
        n_jobs: int | None,
    ) -> None:
        self.n_draws = n_draws
        self.max_samples = max_samples
        self.batch_size = batch_size
        self.random_state = random_state
        self.n_threads = n_threads
        self.n_jobs = n_jobs

    def _one_layer(self, **settings: Any) -> _core.Recipe:
        return super()._one_layer(
            passes=self._passes,
            samples=optional_count(self.max_samples, "max_samples"),
            batch=optional_count(self.batch_size, "batch_size"),
            **settings,
        )

    def _recipe_to_fit(self, rows: Floats) -> _core.Recipe:
        recipe = self._recipe(rows.shape[1])
        if self.n_draws is not None:
            draws = _convert.count(self.n_draws, "n_draws")
            kept = min(len(rows), draws, self.max_samples or draws)
            recipe.set(f"layer1.samples={kept}")
            recipe.set(f"layer1.passes={min(draws // kept, self._passes or 2**24)}")
        return recipe

    def fit(self: Self, X: ArrayLike, y: Any = None) -> Self:
        """Learn from the rows."""
        self._fit(X)
        return self

    def partial_fit(self: Self, X: ArrayLike, y: Any = None) -> Self:
        """Add rows to a fair sample of the stream, which is fitted when a result is next asked for.

        After ``fit``, or once pickled, it learns on in small steps instead.
        """
        self._partial_fit(X)
        return self

    @lazily("_n_features_out")
    def transform(self, X: ArrayLike) -> Floats:
        """The output of each neuron, of shape (n_samples, n_components)."""
        rows = self._rows(X)
        return self._node.transform(rows, self._threads)

"""Spherical clustering, as a scikit-learn estimator."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from . import _convert, _core
from ._convert import Floats, Indices, RandomState
from ._estimator import DrawingEstimator, lazily


class SphericalClustering(ClusterMixin, DrawingEstimator):
    """Cluster rows by direction, with adaptive thresholds that keep outliers out.

    A centre learns from a row only if their cosine exceeds its threshold. The threshold then rises
    to that cosine, and falls by a share ``eta`` with every other row. Lengths are ignored.

    Parameters
    ----------
    n_clusters : int
    eta : float in (0, 1]
        The lower, the fewer rows are learned from. At 1, this is spherical k-means.
    n_draws : int, optional
        Rows that ``fit`` draws, over as many passes as that takes. By default 1,000 for each
        cluster, and at least 100,000.
    max_iter : int, optional
        The most passes over the rows that those draws may take.
    batch_size : int, optional
        Rows between updates.
    init : array of shape (n_clusters, n_features), optional
        Centres to start from. By default they are seeded from the data.
    min_rate : float
        A floor under the learning rate, for ``partial_fit`` on a stream that drifts.
    thesis : bool
        Learn as the thesis does: equal starting weights, its rate, one row at a time.
    compute_labels : bool
        Whether ``fit`` also assigns every row, to set ``labels_``. On large data that can take
        longer than the learning.
    random_state : int, generator or None
    n_threads, n_jobs : int, optional
        Two names for the number of threads. By default, one for each core.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : array of shape (n_samples,)
    n_iter_ : int
        The passes that ``fit`` began.
    node_ : Node
    """

    _rules = ("spherical",)

    def __init__(
        self,
        n_clusters: int = 8,
        eta: float = 0.01,
        *,
        n_draws: int | None = None,
        max_iter: int | None = None,
        batch_size: int | None = None,
        init: ArrayLike | None = None,
        min_rate: float = 0.0,
        thesis: bool = False,
        compute_labels: bool = True,
        random_state: RandomState = None,
        n_threads: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.eta = eta
        self.n_draws = n_draws
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.init = init
        self.min_rate = min_rate
        self.thesis = thesis
        self.compute_labels = compute_labels
        self.random_state = random_state
        self.n_threads = n_threads
        self.n_jobs = n_jobs

    def _recipe(self, n_features: int) -> _core.Recipe:
        recipe = self._one_layer(
            neurons=_convert.count(self.n_clusters, "n_clusters"),
            eta=self.eta,
            samples=self.n_draws,
            batch=self.batch_size,
            min_rate=self.min_rate,
        )
        return recipe.thesis() if self.thesis else recipe

    def _start(self) -> Floats | None:
        if isinstance(self.init, str):
            raise ValueError(f"init: found {self.init!r}, expected centres, or None to seed them")
        return None if self.init is None else _convert.rows(self.init, "init")

    @property
    def cluster_centers_(self) -> Floats:
        """The centres, of unit length."""
        return self._node.features()

    def fit(self, X: ArrayLike, y: Any = None) -> "SphericalClustering":
        """Learn from rows of ``X`` drawn in random order."""
        self.__dict__.pop("labels_", None)
        rows = self._fit(X)
        if self.compute_labels:
            self.labels_: Indices = (
                self.predict(rows)
                if _convert.is_dask(rows)
                else self._node.nearest(rows, self._threads)[0]
            )
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> "SphericalClustering":
        """Learn from each row of ``X`` once, in order. How a stream is cut up changes nothing."""
        self.__dict__.pop("labels_", None)
        self._partial_fit(X)
        return self

    def fit_predict(self, X: ArrayLike, y: Any = None) -> Indices:
        """Fit, and give each row's cluster."""
        self.fit(X)
        return self.labels_ if self.compute_labels else self.predict(X)

    @lazily()
    def predict(self, X: ArrayLike) -> Indices:
        """The cluster at the smallest angle to each row."""
        return self._node.nearest(self._rows(X), self._threads)[0]

    @lazily("_n_features_out")
    def transform(self, X: ArrayLike) -> Floats:
        """The cosine of each row with each centre: unlike KMeans's distances, greater is nearer."""
        return self._node.activations(self._rows(X), self._threads)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """The centre that is nearest, for each row of cosines."""
        centres, cosines = self.cluster_centers_, _convert.rows(X, "X")
        if cosines.shape[1] != len(centres):
            raise ValueError(f"X: found shape {cosines.shape}, expected {len(centres)} columns")
        nearest: Floats = centres[cosines.argmax(axis=1)]
        return nearest

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """The mean cosine between the rows and their centres."""
        return float(self._node.nearest(self._rows(X), self._threads)[1].mean(dtype=np.float64))

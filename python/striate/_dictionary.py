"""Dictionary learning, as a scikit-learn estimator."""

from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from . import _convert, _core
from ._coding import Selection, lasso, omp
from ._convert import Floats, RandomState
from ._estimator import DrawingEstimator, lazily


class DictionaryLearning(DrawingEstimator):
    """Learn atoms such that each row is nearly a sum of a few of them.

    Codes come from orthogonal matching pursuit or, if ``alpha`` is given, from the lasso. After
    each batch the atoms are refitted to running sums of the codes, ``lateral_`` and ``feedback_``.
    Atoms that go unused or duplicate another are replaced.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms. By default, ``n_features`` or as many as ``dict_init`` has.
    n_nonzero : int, optional
        The most atoms in a code. By default ``transform_n_nonzero_coefs``, or else 5, but fewer
        than ``n_features``.
    alpha : float, optional
        Code by the minimum of ``|x - a D|^2 / 2 + alpha |a|_1``.
    max_error : float, optional
        End a pursuit once the norm of its residual is at most this.
    selection : {"order-recursive", "classic"}
        See :func:`omp`.
    positive_code, positive_dict : bool
        Allow no negative value in the codes, or in the atoms.
    dict_init : array of shape (n_components, n_features), optional
        Atoms to start from. By default they are rows of the data.
    n_draws : int, optional
        Rows that ``fit`` draws, over as many passes as that takes. By default 2,000 for each atom,
        and at least 200,000.
    max_iter : int, optional
        The most passes over the rows that those draws may take.
    batch_size : int, optional
        Rows between updates.
    transform_algorithm : {"omp", "lasso_lars", "lasso_cd"}, optional
    transform_n_nonzero_coefs : int, optional
    transform_alpha : float, optional
        These make ``transform`` code in another way than learning did. Both lasso names give the
        same exact minimum. Under "omp", ``transform_alpha`` bounds the squared error, as
        scikit-learn's documentation has it, though its code ignores it there.
    sparse_output : bool
        Whether ``transform`` gives a ``scipy.sparse.csr_array``.
    random_state : int, generator or None
    n_threads, n_jobs : int, optional
        Two names for the number of threads. By default, one for each core.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
    lateral_ : array of shape (n_components, n_components)
    feedback_ : array of shape (n_components, n_features)
    n_iter_ : int
        The passes that ``fit`` began.
    node_ : Node
    """

    _rules = ("sparse",)

    def __init__(
        self,
        n_components: int | None = None,
        n_nonzero: int | None = None,
        alpha: float | None = None,
        *,
        max_error: float | None = None,
        selection: Selection = "order-recursive",
        positive_code: bool = False,
        positive_dict: bool = False,
        dict_init: ArrayLike | None = None,
        n_draws: int | None = None,
        max_iter: int | None = None,
        batch_size: int | None = None,
        transform_algorithm: Literal["omp", "lasso_lars", "lasso_cd"] | None = None,
        transform_n_nonzero_coefs: int | None = None,
        transform_alpha: float | None = None,
        sparse_output: bool = False,
        random_state: RandomState = None,
        n_threads: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_nonzero = n_nonzero
        self.alpha = alpha
        self.max_error = max_error
        self.selection = selection
        self.positive_code = positive_code
        self.positive_dict = positive_dict
        self.dict_init = dict_init
        self.n_draws = n_draws
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.transform_algorithm = transform_algorithm
        self.transform_n_nonzero_coefs = transform_n_nonzero_coefs
        self.transform_alpha = transform_alpha
        self.sparse_output = sparse_output
        self.random_state = random_state
        self.n_threads = n_threads
        self.n_jobs = n_jobs

    def _recipe(self, n_features: int) -> _core.Recipe:
        self._transforms_by_lasso()
        start, nonzeros = self._start(), self.n_nonzero
        if nonzeros is None and self.alpha is None and self.max_error is None:
            # With as many non-zeros as features, any atoms fit exactly and none would move.
            nonzeros = self.transform_n_nonzero_coefs or min(5, max(1, n_features // 2))
        usual = n_features if start is None else len(start)
        return self._one_layer(
            rule="sparse",
            neurons=_convert.count(
                usual if self.n_components is None else self.n_components, "n_components"
            ),
            nonzeros=nonzeros,
            alpha=self.alpha,
            max_error=self.max_error,
            selection=self.selection if self.alpha is None else None,
            positive=self.positive_code,
            positive_atoms=self.positive_dict,
            samples=self.n_draws,
            batch=self.batch_size,
        )

    def _start(self) -> Floats | None:
        return None if self.dict_init is None else _convert.rows(self.dict_init, "dict_init")

    @property
    def components_(self) -> Floats:
        """The atoms, of unit length."""
        return self._node.features()

    @property
    def lateral_(self) -> Floats:
        """``codes.T @ codes`` over the rows learned from, with early ones forgotten."""
        return cast(Floats, self._node.lateral())

    @property
    def feedback_(self) -> Floats:
        """``codes.T @ X`` over the rows learned from, with early ones forgotten."""
        return cast(Floats, self._node.feedback())

    def fit(
        self, X: ArrayLike, y: Any = None, mask: ArrayLike | None = None
    ) -> "DictionaryLearning":
        """Learn from rows drawn in random order. ``mask`` is True where ``X`` is observed."""
        self._fit(X, mask)
        return self

    def partial_fit(
        self, X: ArrayLike, y: Any = None, mask: ArrayLike | None = None
    ) -> "DictionaryLearning":
        """Learn from each row of ``X`` once, in order. How a stream is cut up changes nothing."""
        self._partial_fit(X, mask)
        return self

    def fit_transform(
        self, X: ArrayLike, y: Any = None, mask: ArrayLike | None = None
    ) -> Floats | sparse.csr_array:
        """Fit, and give the code of each row."""
        return self.fit(X, mask=mask).transform(X, mask)

    @lazily("_n_features_out")
    def transform(self, X: ArrayLike, mask: ArrayLike | None = None) -> Floats | sparse.csr_array:
        """The code of each row, of shape (n_samples, n_components)."""
        codes = self._codes(self._rows(self._in_order(X, mask)), mask)
        return codes if self.sparse_output else codes.toarray()

    def inverse_transform(self, X: ArrayLike | sparse.sparray) -> Floats:
        """The rows that dense or sparse codes stand for."""
        if sparse.issparse(X):
            return np.asarray(sparse.csr_array(X) @ self.components_, dtype=np.float32)
        return self._node.decode(_convert.rows(X, "X"), self._threads)

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Minus the mean over rows of the squared error of their codes."""
        rows = self._rows(X)
        residuals = rows - self.inverse_transform(self._codes(rows, None))
        return -float(np.square(residuals, dtype=np.float64).sum() / len(rows))

    def _transforms_by_lasso(self) -> bool:
        known = (None, "omp", "lasso_lars", "lasso_cd")
        if self.transform_algorithm not in known:
            raise ValueError(
                f"transform_algorithm: found {self.transform_algorithm!r}, expected one of {known}"
            )
        if self.transform_algorithm is None:
            return self.transform_n_nonzero_coefs is None and self.transform_alpha is not None
        return self.transform_algorithm != "omp"

    def _codes(self, rows: Floats, mask: ArrayLike | None) -> sparse.csr_array:
        shared: dict[str, Any] = {
            "mask": mask,
            "positive": self.positive_code,
            "n_threads": self._threads or None,
        }
        if self._transforms_by_lasso() or self.transform_alpha is not None:
            self._node.check_scale(rows, _convert.observed(mask, rows))
        if self._transforms_by_lasso():
            alpha = self.alpha if self.transform_alpha is None else self.transform_alpha
            if alpha is None:
                raise ValueError("transform_alpha: found None, expected a penalty for the lasso")
            return lasso(rows, self.components_, alpha, **shared)
        if (
            self.transform_n_nonzero_coefs is None
            and self.transform_alpha is None
            and (self.transform_algorithm is None or self.alpha is None)
        ):
            return _convert.csr(self._node.code(rows, _convert.observed(mask, rows), self._threads))
        if self.transform_alpha is not None:
            return omp(
                rows,
                self.components_,
                None,
                _convert.size(self.transform_alpha, "transform_alpha") ** 0.5,
                self.selection,
                **shared,
            )
        return omp(
            rows, self.components_, self.transform_n_nonzero_coefs, None, self.selection, **shared
        )

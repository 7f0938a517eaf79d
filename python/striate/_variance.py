"""The rules that learn how the sizes of ICA's sources vary together, as scikit-learn estimators."""

from typing import cast

from . import _convert, _core
from ._convert import Floats, RandomState
from ._estimator import BatchEstimator, optional_count


class Annealed(BatchEstimator):
    """An estimator whose rate falls to zero over a set number of passes."""

    n_passes: int | None

    @property
    def _passes(self) -> int | None:
        return optional_count(self.n_passes, "n_passes")


class VarianceComponents(Annealed):
    """Find patterns in how large the features are, whatever their signs (Karklin and Lewicki).

    The logarithms of a row's scales are ``b + v @ components_``, with few causes ``v`` active.
    ``transform`` gives the causes. It belongs after :class:`ICA` in a pipeline.

    Parameters
    ----------
    n_components : int
        The number of patterns, of which the first is overall contrast.
    alpha : float
        The penalty on the sum of the other causes' sizes.
    n_passes : int, optional
        Passes over the rows. By default, as many as 400 batches take.

    The other parameters are those of :class:`ICA`.

    Attributes
    ----------
    components_ : array of shape (n_components, n_features)
    costs_ : dict or None
    node_ : Node
    """

    _rules = ("variance",)

    def __init__(
        self,
        n_components: int = 30,
        alpha: float = 1.0,
        *,
        n_passes: int | None = None,
        n_draws: int | None = None,
        max_samples: int | None = None,
        batch_size: int | None = None,
        random_state: RandomState = None,
        n_threads: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.n_passes = n_passes
        self._keep(n_draws, max_samples, batch_size, random_state, n_threads, n_jobs)

    def _recipe(self, n_features: int) -> _core.Recipe:
        neurons = _convert.count(self.n_components, "n_components")
        return self._one_layer(rule="variance", neurons=neurons, alpha=self.alpha)

    @property
    def components_(self) -> Floats:
        """The patterns, of unit length."""
        return self._node.features()

    @property
    def costs_(self) -> dict[str, float] | None:
        """See :attr:`Node.variance_costs`."""
        return self.node_.variance_costs


class MarkovRandomField(Annealed):
    """Learn which features are active together, by mean-field contrastive divergence.

    ``transform`` gives the probability of each hidden unit or, if there are none, of each feature.
    It belongs after :class:`ICA`, or after another field, in a pipeline.

    Parameters
    ----------
    n_hidden : int
        Hidden units. They take over from the couplings, so neighbourhoods need a field with none.
    probabilities : bool, optional
        Whether the rows are probabilities already, and not values whose sizes make them. By
        default they are if all lie from 0 to 1 and some are over a half.
    n_passes : int, optional
        Passes over the rows. By default, as many as 1,500 batches take.

    The other parameters are those of :class:`ICA`.

    Attributes
    ----------
    couplings_ : array of shape (n_features, n_features)
    node_ : Node
    """

    _rules = ("field",)

    def __init__(
        self,
        n_hidden: int = 0,
        *,
        probabilities: bool | None = None,
        n_passes: int | None = None,
        n_draws: int | None = None,
        max_samples: int | None = None,
        batch_size: int | None = None,
        random_state: RandomState = None,
        n_threads: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_hidden = n_hidden
        self.probabilities = probabilities
        self.n_passes = n_passes
        self._keep(n_draws, max_samples, batch_size, random_state, n_threads, n_jobs)

    def _recipe(self, n_features: int) -> _core.Recipe:
        units = None if self.n_hidden == 0 else _convert.count(self.n_hidden, "n_hidden")
        return self._one_layer(rule="field", hidden=units, probabilities=self.probabilities)

    @property
    def couplings_(self) -> Floats:
        """The symmetric weights between features."""
        return cast(Floats, self._node.couplings())

    def neighbourhoods(self, n_neighbours: int = 8) -> Floats:
        """See :meth:`Node.neighbourhoods`."""
        return self.node_.neighbourhoods(n_neighbours)

"""The two kinds of lateral weights that a layer can learn, and how well they predict."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._convert import Floats, Indices


@dataclass(frozen=True, eq=False)
class Transitions:
    """Directed weights within a node: which winner follows which, one step later.

    Attributes
    ----------
    counts : array of shape (n_neurons, n_neurons)
        How often the winner of each row was followed by that of each column.
    weights : array of shape (n_neurons, n_neurons)
        The probability of each next winner, with rows that sum to 1.
    """

    counts: NDArray[np.float64] = field(repr=False)
    weights: Floats = field(repr=False)
    _layer: _core.Sublayers = field(repr=False)

    def predict(self, winners: ArrayLike) -> Indices:
        """The likeliest winner one step after each of these. -1, for a blank node, stays."""
        now = np.asarray(winners)
        if now.dtype.kind not in "iu" or ((now < -1) | (now >= len(self.weights))).any():
            raise ValueError(f"winners: expected whole numbers, -1 to {len(self.weights) - 1}")
        return np.where(now < 0, -1, self.weights.argmax(axis=1)[now])

    def replay(self, start: int, steps: int) -> list[int]:
        """``start``, and up to ``steps`` more: each the one that most often took over."""
        if start < 0 or steps < 0:
            raise ValueError(f"start and steps: found {start} and {steps}, expected 0 or more")
        return self._layer.replay(start, steps)


@dataclass(frozen=True, eq=False)
class Association:
    """Undirected weights between the nodes of a window, which complete what is hidden.

    Each node has a term for each neuron; then one for its contrast, if it whitens; then one for
    its patch's mean, if that is removed.

    Attributes
    ----------
    span : tuple of int
        The window, in nodes, with any time last.
    mean : array of shape (n_terms,)
    covariance : array of shape (n_terms, n_terms)
    """

    span: tuple[int, ...]
    mean: Floats = field(repr=False)
    covariance: Floats = field(repr=False)


@dataclass(frozen=True)
class Prediction:
    """How well transitions predict the next winner, beside "stay, or else the marginal".

    ``bits`` is the mean of -log2 of the probability given to the winner that came, and
    ``accuracy`` the share of winners that were the likeliest.
    """

    transitions: int
    bits: float
    baseline_bits: float
    accuracy: float
    baseline_accuracy: float

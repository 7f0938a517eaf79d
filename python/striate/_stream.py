"""A hierarchy that takes one frame at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _core, _data
from ._convert import Floats, Indices, RandomState
from ._hierarchy import Hierarchy
from ._learning import turn
from ._recipe import Recipe, adjusted, read_recipe


class OnlineHierarchy:
    """Answer each frame of a stream, and go on learning from it.

    A frame is an image, with any channels last, or a row. Frames are steps in time if the recipe
    has a use for that, and otherwise samples of their own. All layers learn at once.

    Parameters
    ----------
    recipe : str, path, dict, list of dict or Hierarchy
        As for :class:`Hierarchy`; or a fitted one, a copy of which goes on learning, with its
        ``scale``.
    settings : dict, optional
        Changes to the recipe, such as ``{"layer1.min_rate": 0.001}`` for a stream that drifts.
    random_state : int or generator, optional
    n_threads : int, optional

    Examples
    --------
    >>> online = OnlineHierarchy("video-complex")
    >>> for frame in np.random.default_rng(0).random((60, 48, 48)):
    ...     answer = online.step(frame)
    >>> answer.shape
    (13, 13, 12)
    """

    def __init__(
        self,
        recipe: Recipe | Hierarchy,
        *,
        settings: Mapping[str, Any] | None = None,
        random_state: RandomState = None,
        n_threads: int | None = None,
    ) -> None:
        self._threads = _convert.threads(n_threads)
        self._stream: _core.Stream | None = None
        if not isinstance(recipe, Hierarchy):
            self._recipe = adjusted(read_recipe(recipe), settings, random_state)
        elif settings or random_state is not None:
            raise ValueError("settings and random_state: a fitted hierarchy keeps its own")
        else:
            self._stream = _core.Stream.resume(recipe._fitted, recipe.scale)

    def step(self, frame: ArrayLike) -> Floats | None:
        """The top layer's output for this frame, from before it learns from it.

        It is None until every layer has seen enough to start from, and at a frame where the top
        layer's field and stride in time do not end.
        """
        values = np.asarray(frame)
        values = _data.scaled(
            np.atleast_3d(values) if values.ndim == 2 else values, values.ndim > 1
        )
        with turn(self):
            self._stream = self._stream or _core.Stream(self._recipe, values.shape)
            return self._stream.step(values, self._threads)

    def cut(self) -> None:
        """Start a new clip: nothing is learned across the cut, and frames may change in size."""
        with turn(self):
            if self._stream:
                self._stream.cut()

    def output(self, layer: int) -> Floats | None:
        """What a layer, counted from 1, answered to the last frame."""
        with turn(self):
            return self._started.output(_convert.count(layer, "layer"))

    def expected(self, layer: int = 1) -> Indices | None:
        """If the layer has transitions, the winner that each node expects next, or -1 if blank."""
        with turn(self):
            return self._started.expected(_convert.count(layer, "layer"))

    def hierarchy(self, **parameters: Any) -> Hierarchy:
        """A fitted copy of it as it is now, to save or draw. ``parameters`` are its own."""
        with turn(self):
            return Hierarchy._of(self._started.hierarchy(self._threads), parameters)

    @property
    def _started(self) -> _core.Stream:
        if self._stream is None:
            raise ValueError("it has seen no frame yet, expected a call of step first")
        return self._stream

"""A node that may still be learning, and how threads take turns with its estimator."""

import threading
import weakref
from contextlib import AbstractContextManager

from . import _core

# Kept apart from the estimators, which must pickle and compare as scikit-learn expects.
_LOCKS: weakref.WeakKeyDictionary[object, AbstractContextManager[bool]] = (
    weakref.WeakKeyDictionary()
)


def turn(owner: object) -> AbstractContextManager[bool]:
    """Held while a thread reads or changes what `owner` has learned."""
    return _LOCKS.get(owner) or _LOCKS.setdefault(owner, threading.RLock())


class Learning:
    """A node, or a stream that gives one when asked. It pickles as the model file's bytes."""

    def __init__(self, state: _core.Node | _core.Online) -> None:
        self._node = state if isinstance(state, _core.Node) else None
        self._stream = state if isinstance(state, _core.Online) else None

    @property
    def is_settled(self) -> bool:
        """Whether it has a node from all the rows so far."""
        return self._node is not None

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
        self._node, self._stream = model.lone_node(), None

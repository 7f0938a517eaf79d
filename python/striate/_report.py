"""One self-contained page about a model."""

import html

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _core
from ._data import Path, Samples
from ._hierarchy import Hierarchy, opened


class Report:
    """A page about a model, which shows itself in a notebook, and its neurons' measures."""

    def __init__(self, report: _core.Report) -> None:
        self._report = report

    @property
    def html(self) -> str:
        """The page."""
        return self._report.html()

    @property
    def csv(self) -> str:
        """A row for each neuron, for ``pandas.read_csv(io.StringIO(report.csv))``."""
        return self._report.csv()

    def save(self, path: Path, *, force: bool = False) -> None:
        """Write the page, and beside it the measures, with the ending ``.neurons.csv``.

        A file of that name is replaced only if it is as striate wrote it, or with ``force``.
        """
        self._report.save(path, force)

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 80vh; border: 0"
        page = html.escape(self.html)
        sandbox = "allow-scripts allow-downloads"
        return f'<iframe sandbox="{sandbox}" style="{style}" srcdoc="{page}"></iframe>'


def report(
    model: Hierarchy | Path,
    X: Samples | None = None,
    y: ArrayLike | None = None,
    *,
    title: str = "A striate model",
    n_threads: int | None = None,
) -> Report:
    """Describe each layer: its features, learning curve, usage, dead neurons and tuning.

    With ``X``, the page also holds the patches that excite each neuron most, and reconstructions,
    under their files' names and classes. ``y`` gives the classes of an array's samples.
    """
    model = opened(model)
    data = None if X is None else model._data(X)
    captions = [] if data is None else data.captions()
    if y is not None:
        if np.shape(y) != (len(captions),):
            raise ValueError(f"y: found shape {np.shape(y)}, expected a class for each sample")
        captions = [
            f"{name} ({label})" for name, label in zip(captions, np.asarray(y), strict=True)
        ]
    threads = model._threads if n_threads is None else _convert.threads(n_threads)
    return Report(_core.Report(model._fitted, title, data, captions, threads))

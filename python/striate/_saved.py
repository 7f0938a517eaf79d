"""What a model file keeps of the estimator that saved it, besides the model."""

import json
import numbers
from typing import Any

import numpy as np

from . import _core


def annotation(kind: type, parameters: dict[str, Any], attributes: dict[str, Any]) -> str:
    """Parameters that are neither numbers, text nor sizes, such as generators, are left out."""
    plain = {name: _plain(value) for name, value in parameters.items()}
    kept = {name: value for name, value in plain.items() if value is not None}
    return json.dumps({"class": kind.__name__, "parameters": kept, "attributes": attributes})


def recalled(model: _core.Hierarchy, kind: type) -> tuple[dict[str, Any], dict[str, Any]] | None:
    """The parameters and attributes, if an estimator of this kind saved the model."""
    try:
        saved = json.loads(model.annotation() or "")
        if saved["class"] != kind.__name__:
            return None
        parameters = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in saved["parameters"].items()
        }
        return parameters, dict(saved["attributes"])
    except (ValueError, TypeError, KeyError, AttributeError):
        # Another program's annotation.
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _plain(own) for name, own in value.items()}
    if isinstance(value, np.generic):
        return _plain(value.item())
    if isinstance(value, list | tuple | np.ndarray) and np.ndim(value) == 1:
        return np.asarray(value).tolist()
    return value if isinstance(value, str | numbers.Real) else None

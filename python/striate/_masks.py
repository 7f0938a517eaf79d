"""Masks over samples, as the core takes them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def blanked(X: Any, seen: NDArray[np.bool_]) -> Any:
    """``X`` with zeros for the NaN that often stands in its gaps. Any other is refused later."""
    if not isinstance(X, np.ndarray) or X.dtype.kind != "f":
        return X
    for lined_up in (seen, seen[..., None]):
        if X.shape[X.ndim - lined_up.ndim : -1] == lined_up.shape[:-1] and lined_up.shape[-1] in (
            1,
            X.shape[-1],
        ):
            return np.where(lined_up, X, 0)
    return X


def distinct(hidden: NDArray[np.bool_]) -> tuple[list[NDArray[np.bool_]], list[int]]:
    """The different masks among one for each sample, and which each sample has."""
    numbers: dict[bytes, int] = {}
    mask_of = [numbers.setdefault(mask.tobytes(), len(numbers)) for mask in hidden]
    return list(hidden[np.unique(mask_of, return_index=True)[1]]), mask_of


def in_core_order(mask: NDArray[np.bool_], axes: str | None) -> NDArray[np.bool_]:
    """One sample's mask, with its axes in the order time, height, width, channels."""
    given = (axes or "").lower().replace("n", "")
    given = given if len(given) == mask.ndim else given.replace("c", "")
    if len(given) != mask.ndim:
        return mask
    return mask.transpose([given.index(letter) for letter in "thwc" if letter in given])

"""Cutting sounds, images and video into patches, and putting them back."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from . import _convert, _core
from ._convert import Floats, RandomState


def extract_patches(
    array: ArrayLike,
    patch_size: int | Sequence[int],
    stride: int | Sequence[int] = 1,
    *,
    max_patches: int | None = None,
    random_state: RandomState = None,
    n_threads: int | None = None,
) -> Floats:
    """Cut an array into patches along its first one, two or three axes.

    Patches start at multiples of the stride. Where those stop short of an edge, one more lies flush
    with it, so that :func:`assemble_patches` gives back the edges too.

    Parameters
    ----------
    array : array
        If it has one more axis than ``patch_size``, that holds the channels.
    patch_size, stride : int or sequence of int
        In the order of the array's axes. One number for ``patch_size`` stands for every axis.
    max_patches : int, optional
        Take only this many, at random.

    Returns
    -------
    patches : array of shape (n_patches, *patch_size) or (n_patches, *patch_size, n_channels)
    """
    values = _convert.floats(array, "array")
    patch = _sizes(patch_size, values.ndim, "patch_size")
    steps, shape = _sizes(stride, len(patch), "stride"), _with_channels(values.shape, len(patch))
    chosen = None
    if max_patches is not None:
        total = _core.count_patches(shape, patch, steps)
        rng = np.random.default_rng(_convert.seed(random_state))
        chosen = rng.choice(
            total, min(total, _convert.count(max_patches, "max_patches")), replace=False
        ).tolist()
    patches = _core.extract_patches(
        values.reshape(shape), patch, steps, chosen, _convert.threads(n_threads)
    )
    return patches.reshape(-1, *patch, *values.shape[len(patch) :])


def assemble_patches(
    patches: ArrayLike,
    shape: Sequence[int],
    stride: int | Sequence[int] = 1,
    *,
    n_threads: int | None = None,
) -> Floats:
    """Undo :func:`extract_patches`, averaging where patches overlap.

    A stride longer than the patch leaves gaps, which come back as zeros.

    Parameters
    ----------
    patches : array
        Every patch, in the shape and order that :func:`extract_patches` gives.
    shape : sequence of int
        The shape of the array that they came from.
    stride : int or sequence of int
        The stride that they were taken at.
    """
    values, lengths = _convert.floats(patches, "patches"), _sizes(shape, 1, "shape")
    if values.ndim != len(lengths) + 1:
        raise ValueError(
            f"patches: found shape {values.shape}, expected one more axis than {shape} has"
        )
    # Channels are an axis that each patch spans whole, so only a fourth needs telling apart.
    axes = min(len(lengths), 3) if np.ndim(stride) == 0 else len(_sizes(stride, 1, "stride"))
    rows = values.reshape(len(values), math.prod(values.shape[1:]))
    array = _core.assemble_patches(
        rows,
        _with_channels(lengths, axes),
        values.shape[1 : axes + 1],
        _sizes(stride, axes, "stride"),
        _convert.threads(n_threads),
    )
    return array.reshape(lengths)


def _sizes(size: int | Sequence[int], axes: int, name: str) -> list[int]:
    return [
        _convert.count(number, name)
        for number in ([size] * axes if np.ndim(size) == 0 else np.asarray(size))
    ]


def _with_channels(shape: Sequence[int], axes: int) -> list[int]:
    if not 1 <= axes <= 3 or len(shape) - axes not in (0, 1):
        raise ValueError(
            f"found {axes} sizes for shape {tuple(shape)}, expected one for each grid axis"
        )
    return [*shape, 1][: axes + 1]

"""Removing noise from an image, and filling in its missing pixels."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _convert, _core
from ._convert import RandomState
from ._data import Path
from ._hierarchy import Hierarchy, opened

Image: TypeAlias = NDArray[Any]

_CORE_TYPES = (np.uint8, np.uint16, np.float32, np.float64)


def denoise(
    image: ArrayLike,
    sigma: float | None = None,
    *,
    model: Hierarchy | Path | None = None,
    fast: bool = False,
    channel_axis: int | None = None,
    alpha: bool | None = None,
    random_state: RandomState = 0,
    n_threads: int | None = None,
) -> Image:
    """Remove white noise from a grey, colour or multi-band image.

    Parameters
    ----------
    image : array of two axes, or three with channels
        Of any real dtype, in any units. Masked values play no part, and stay as they are.
    sigma : float, optional
        The noise's standard deviation, in the image's own units. By default it is estimated, with a
        warning if too little is found to trust.
    model : Hierarchy or path, optional
        A model whose first layer is the dictionary, in place of one learned from the image.
    fast : bool
        Make fewer passes: about three times as fast, and a little worse.
    channel_axis : int, optional
        By default the last axis or else the first, if it has at most 4 channels.
    alpha : bool, optional
        Whether the last channel is opacity, which is left as it is. By default the last of 2 or 4
        is, if they are ``uint8`` or it shows no noise.
    random_state : int or generator
        Decides which patches the dictionary is learned from.

    Returns
    -------
    denoised : array
        In the dtype, shape and memory order of ``image``.
    """
    threads = _convert.threads(n_threads)
    array = _real(_unmasked(image))
    masked = _masked(image)
    pixels, gaps = _channels_last(array, channel_axis), None
    if masked.any():
        colours = _colours(pixels, alpha)
        gaps = _channels_last(masked, channel_axis)[..., : colours.shape[2]]
    else:
        colours = _noisy_colours(pixels, alpha, threads)
    size = None if sigma is None else _convert.size(sigma, "sigma")
    seed = _convert.seed(random_state)
    found, estimate, is_doubtful = _core.denoise(
        (_for_core(colours), gaps), size, _model(model), bool(fast), seed, threads
    )
    if is_doubtful:
        note = (
            f"found too little noise to trust, of sigma {estimate:.3g}; pass sigma if there is more"
        )
        _convert.warn([note])
    # With no noise the copy stands, since 64-bit integers may not survive being floats.
    if gaps is None:
        return _with_colours(array, channel_axis, found, where=size != 0)
    denoised = _with_colours(array, channel_axis, found, where=~gaps & (size != 0))
    return np.ma.masked_array(denoised, masked.copy())


def estimate_sigma(
    image: ArrayLike,
    *,
    channel_axis: int | None = None,
    alpha: bool | None = None,
    n_threads: int | None = None,
) -> float:
    """The standard deviation of an image's white noise, in its own units.

    It is the root mean square over the channels. The parameters are those of :func:`denoise`.
    """
    threads = _convert.threads(n_threads)
    colours = _noisy_colours(_channels_last(_real(image), channel_axis), alpha, threads)
    return _core.estimate_sigma(_for_core(colours), threads)


def inpaint(
    image: ArrayLike,
    mask: ArrayLike | None = None,
    *,
    model: Hierarchy | Path | None = None,
    fast: bool = False,
    channel_axis: int | None = None,
    alpha: bool | None = None,
    n_threads: int | None = None,
) -> Image:
    """Fill in the missing pixels of an image. The others stay exactly as they are.

    Parameters
    ----------
    image : array of two axes, or three with channels
        Of any real dtype, in any units. What it holds under the mask does not matter.
    mask : array of shape (height, width), optional
        True, white or a label where a pixel is **missing**, as in scikit-image and unlike
        :func:`omp`. By default, the pixels that are NaN or, in a masked array, masked. Masked
        pixels are never drawn on.
    model : Hierarchy or path, optional
        A model whose first layer is a dictionary, which helps to make the first estimate.
    fast : bool
        Make fewer passes: about three times as fast, and a little worse.
    channel_axis : int, optional
        By default the last axis or else the first, if it has at most 4 channels.
    alpha : bool, optional
        Whether the last channel is opacity, which is left as it is. By default the last of 2 or 4
        is, if they are ``uint8``.

    Returns
    -------
    filled : array
        In the dtype, shape and memory order of ``image``.
    """
    array = _real(_unmasked(image))
    pixels = _channels_last(array, channel_axis)
    gaps = np.asarray(_channels_last(_masked(image), channel_axis).any(axis=2))
    if mask is None:
        if array.dtype.kind != "f" and not isinstance(image, np.ma.MaskedArray):
            raise ValueError(f"mask: found none, expected one, since {array.dtype} cannot be NaN")
        missing = gaps | np.isnan(pixels).any(axis=2)
    else:
        missing = _missing(np.asarray(mask), array, channel_axis)
    colours = _for_core(_colours(pixels, alpha))
    threads = _convert.threads(n_threads)
    found = _core.inpaint(colours, missing | gaps, _model(model), bool(fast), threads)
    return _with_colours(array, channel_axis, found, where=missing[..., None])


def _unmasked(image: ArrayLike) -> ArrayLike:
    return image.data if isinstance(image, np.ma.MaskedArray) else image


def _masked(image: ArrayLike) -> NDArray[np.bool_]:
    return np.broadcast_to(np.ma.getmask(image), np.shape(image))


def _real(image: ArrayLike) -> Image:
    if isinstance(image, str | os.PathLike):
        raise ValueError("image: found a path, expected an array")
    if np.ma.is_masked(image):
        raise ValueError("image: found a masked array, expected a plain one; inpaint it first")
    array = np.asarray(image)
    if array.dtype.kind not in "buif":
        raise ValueError(f"image: found dtype {array.dtype}, expected real numbers")
    return array


def _channels_last(array: Image, axis: int | None) -> Image:
    """A view of height × width × channels."""
    if array.ndim == 2 and axis is None:
        return array[..., None]
    if array.ndim == 3 and axis is None and min(array.shape[2], array.shape[0]) <= 4:
        axis = 2 if array.shape[2] <= 4 else 0
    if array.ndim != 3 or axis is None or axis not in range(-3, 3):
        named = "" if axis is None else f" and channel_axis={axis!r}"
        raise ValueError(
            f"image: found shape {array.shape}{named}, expected one image: two axes, or three with"
            " up to 4 channels first or last; for more, name their axis with channel_axis"
        )
    return np.moveaxis(array, axis, 2)


def _colours(pixels: Image, alpha: bool | None) -> Image:
    """The channels that are not opacity."""
    if alpha is None:
        alpha = pixels.shape[2] in (2, 4) and pixels.dtype == np.uint8
    if alpha and pixels.shape[2] < 2:
        raise ValueError("alpha: found one channel, expected at least two")
    return pixels[..., :-1] if alpha else pixels


def _noisy_colours(pixels: Image, alpha: bool | None, threads: int) -> Image:
    if alpha is None and pixels.shape[2] in (2, 4) and pixels.dtype != np.uint8:
        last = _for_core(pixels[..., -1:])
        alpha = _core.estimate_sigma(last, threads) <= 1e-4 * float(np.ptp(last))
    return _colours(pixels, alpha)


def _for_core(pixels: Image) -> Image:
    native = pixels.dtype.newbyteorder("=")
    return np.require(pixels, native if native in _CORE_TYPES else np.float64, "A")


def _with_colours(array: Image, axis: int | None, colours: Image, where: Any) -> Image:
    """A copy of the array with its first channels replaced, by the nearest values of its dtype."""
    if array.dtype.kind in "ui" and colours.dtype.kind == "f":
        limits = np.iinfo(array.dtype)
        colours = np.rint(colours.clip(limits.min, np.nextafter(float(limits.max), 0)))
    elif array.dtype.kind == "b":
        colours = colours > 0.5
    result = array.copy(order="K")
    target = _channels_last(result, axis)[..., : colours.shape[2]]
    np.copyto(target, colours, casting="unsafe", where=where)
    return result


def _missing(mask: Image, array: Image, axis: int | None) -> NDArray[np.bool_]:
    if mask.dtype.kind not in "buif":
        raise ValueError("mask: found other values, expected True or white where missing")
    white = mask if mask.dtype == np.bool_ else _core.marked(_convert.doubles(mask))
    size = _channels_last(array, axis).shape[:2]
    if white.shape == size:
        return white
    if white.shape != array.shape:
        raise ValueError(f"mask: found shape {mask.shape}, expected the image's size, {size}")
    white = _channels_last(white, axis)
    if (white != white[..., :1]).any():
        raise ValueError("mask: found one that differs between channels, expected whole pixels")
    return white[..., 0]


def _model(model: Hierarchy | Path | None) -> _core.Hierarchy | None:
    return None if model is None else opened(model)._fitted

"""Denoising and inpainting arrays as users hold them."""

import os
import pathlib
import signal
import threading

import numpy as np
import pytest
import striate
from numpy.testing import assert_array_equal
from PIL import Image

PHOTOS = pathlib.Path(__file__).parents[2] / "data" / "photos"
CLEAN = np.asarray(Image.open(PHOTOS / "coffee.png"))[100:148, 250:314] / 4 + 30
NOISY = np.rint(CLEAN + np.random.default_rng(0).normal(0, 6, CLEAN.shape))
MISSING = np.random.default_rng(1).random(CLEAN.shape[:2]) < 0.3


def error(found):
    return np.sqrt(np.mean((found - CLEAN) ** 2))


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i4", "i8", "f2", "f4", ">f4", "f8"])
def test_arrays_come_back_in_their_own_dtype(dtype):
    noisy, clean = NOISY.astype(dtype), np.rint(CLEAN).astype(dtype)
    denoised = striate.denoise(noisy, fast=True)
    filled = striate.inpaint(clean, MISSING, fast=True)
    assert denoised.dtype == filled.dtype == noisy.dtype
    assert striate.estimate_sigma(noisy) == pytest.approx(6, rel=0.1)
    assert error(denoised) < 2 and error(filled) < 1
    assert_array_equal(filled[~MISSING], clean[~MISSING])
    assert_array_equal(noisy, NOISY)


@pytest.mark.parametrize(
    "restore",
    [striate.denoise, lambda image, **options: striate.inpaint(image, MISSING, **options)],
)
def test_arrays_come_back_in_their_own_layout(restore):
    expected = restore(NOISY, n_threads=1)
    planar = restore(np.ascontiguousarray(NOISY.transpose(2, 0, 1)))
    fortran = restore(np.asfortranarray(NOISY))
    assert planar.flags.c_contiguous and fortran.flags.f_contiguous
    assert_array_equal(planar.transpose(1, 2, 0), expected)
    assert_array_equal(fortran, expected)
    assert_array_equal(restore(NOISY.swapaxes(1, 2), channel_axis=1).swapaxes(1, 2), expected)
    assert_array_equal(restore(NOISY[..., :1])[..., 0], restore(NOISY[..., 0]))


def test_opacity_survives_and_a_fourth_band_is_restored():
    bands = np.dstack([NOISY, NOISY[::-1, :, 0]])
    for restore in (striate.denoise, lambda image: striate.inpaint(image, MISSING)):
        assert_array_equal(restore(bands.astype(np.uint8))[..., 3], bands[..., 3])
        assert (restore(bands)[..., 3] != bands[..., 3]).any()
    assert_array_equal(striate.denoise(bands, alpha=True)[..., 3], bands[..., 3])
    cut_out = np.dstack([NOISY, 255.0 * (np.indices(MISSING.shape)[1] > 20)])
    assert_array_equal(striate.denoise(cut_out, 6)[..., 3], cut_out[..., 3])


def test_gaps_can_be_marked_in_many_ways():
    expected, every_channel = striate.inpaint(CLEAN, MISSING), np.dstack([MISSING] * 3)
    for arguments in [
        (CLEAN, MISSING * np.uint8(255)),
        (CLEAN, every_channel),
        (np.where(every_channel, np.nan, CLEAN),),
        (np.ma.array(CLEAN, mask=every_channel),),
    ]:
        assert_array_equal(striate.inpaint(*arguments), expected)


def test_a_model_is_a_hierarchy_or_its_file(tmp_path):
    layer = {"rule": "sparse", "neurons": 40, "patch": 5, "samples": 4000}
    model = striate.Hierarchy([layer]).fit([CLEAN])
    model.save(tmp_path / "model.safetensors")
    found = striate.denoise(NOISY, 6, model=model)
    assert error(found) < 2 and (found != striate.denoise(NOISY, 6)).any()
    assert_array_equal(striate.denoise(NOISY, 6, model=tmp_path / "model.safetensors"), found)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: striate.denoise(np.zeros((9, 9, 9))), "channel_axis"),
        (lambda: striate.denoise(np.zeros((0, 9, 4))), "not empty"),
        (lambda: striate.denoise(NOISY * 1j), "real numbers"),
        (lambda: striate.denoise(NOISY, -1), "sigma"),
        (lambda: striate.denoise(NOISY, model=np.eye(4)), "Hierarchy"),
        (lambda: striate.inpaint(NOISY.astype(int)), "mask: found none"),
        (lambda: striate.inpaint(NOISY, MISSING.T), r"\(64, 48\).*\(48, 64\)"),
        (lambda: striate.inpaint(NOISY, NOISY > 60), "differs between channels"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call()


@pytest.mark.skipif(os.name != "posix", reason="sends itself a signal")
@pytest.mark.parametrize("restore", [striate.denoise, lambda x: striate.inpaint(x, x[..., 0] > 60)])
def test_ctrl_c_interrupts(restore):
    large = np.tile(NOISY.astype(np.uint8), (50, 50, 1))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        restore(large)
    signal.signal(signal.SIGINT, before)

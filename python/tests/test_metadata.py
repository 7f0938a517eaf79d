"""Restoring a picture changes only its noise or its holes."""

import io
import struct
import subprocess

import numpy as np
import pytest
import striate
import tifffile
from conftest import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin
from writers import HEIGHT, WIDTH, smooth, values

Tag = ExifTags.Base
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><a tiff:Orientation="6">a cell</a></x:xmpmeta>'
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
HOLE = np.zeros((HEIGHT, WIDTH), bool)
HOLE[10:13, 20:24] = True

# What says where and how the values are stored.
STORAGE = {259, 273, 278, 279, 284, 317, 322, 323, 324, 325, 339}


@pytest.fixture(params=["denoise", "inpaint"])
def restore(request, program, tmp_path):
    """Runs a job that should change nothing outside the hole, and returns the notes."""

    def run(given, output, shape=HOLE.shape):
        np.save(tmp_path / "mask.npy", HOLE if shape == HOLE.shape else HOLE.T)
        own = ["--sigma", "0"] if request.param == "denoise" else ["--mask", "mask.npy", "--fast"]
        if request.param == "inpaint" and output.endswith("jpg"):
            pytest.skip("JPEG would change the known pixels")
        command = [program, request.param, given, "-o", output, *own]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stderr

    return run


def tags_of(page):
    return [(tag.code, str(tag.value)) for tag in page.tags if tag.code not in STORAGE]


GEO = [
    (33550, "d", 3, (30.0, 30.0, 0.0)),
    (33922, "d", 6, (0, 0, 0, 5e5, 4e6, 0)),
    (34735, "H", 8, (1, 1, 0, 1, 3072, 0, 1, 32633)),
    (33432, "s", 0, b"\xa9 the lab"),
]
SIZE = (HEIGHT, WIDTH)
TIFFS = {
    "bands": (
        values((*SIZE, 4), "u2"),
        {"photometric": "rgb", "extrasamples": [0], "compression": "zlib", "predictor": True},
    ),
    "planes": (
        values((5, *SIZE), "i2"),
        {"photometric": "minisblack", "planarconfig": "separate", "tile": (16, 16)},
    ),
    "map": (
        values(SIZE, "f4"),
        {"extratags": GEO, "resolution": (7, 9), "byteorder": ">", "bigtiff": True},
    ),
    "white": (values(SIZE, "u1"), {"photometric": "miniswhite", "description": "a gel"}),
    "white floats": (values(SIZE, "f8"), {"photometric": "miniswhite"}),
    "twelve bits": (values(SIZE, "u2", 12), {"bitspersample": 12}),
    "inks": (values((*SIZE, 4), "u1"), {"photometric": "separated"}),
    "premultiplied": (values((*SIZE, 4), "u1"), {"photometric": "rgb", "extrasamples": [1]}),
    "imagej": (
        values((2, *SIZE), "u2"),
        {
            "imagej": True,
            "resolution": (2.5, 2.5),
            "metadata": {"axes": "CYX", "unit": "um", "Labels": ["a", "b"]},
        },
    ),
    "ome": (
        values((3, *SIZE), "u2"),
        {
            "ome": True,
            "photometric": "minisblack",
            "metadata": {"axes": "CYX", "PhysicalSizeX": 0.1},
        },
    ),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_a_tiff_keeps_its_values_layout_and_tags(restore, tmp_path, kind):
    array, options = TIFFS[kind]
    tifffile.imwrite(tmp_path / "in.tif", array, **options)
    assert restore("in.tif", "out.tif") == ""
    with (
        tifffile.TiffFile(tmp_path / "in.tif") as given,
        tifffile.TiffFile(tmp_path / "out.tif") as found,
    ):
        assert [tags_of(page) for page in found.pages] == [tags_of(page) for page in given.pages]
        restored, axes = found.asarray(), found.series[0].axes
        assert (restored.dtype, axes) == (array.dtype, given.series[0].axes)
    known = np.expand_dims(~HOLE, [at for at, axis in enumerate(axes) if axis not in "YX"])
    assert_array_equal(restored * known, array * known)


@pytest.mark.parametrize("kind", ["white", "inks", "premultiplied"])
def test_in_another_format_a_tiff_looks_the_same(restore, tmp_path, kind):
    array, options = TIFFS[kind]
    array = np.minimum(array, array[..., 3:]) if kind == "premultiplied" else array
    tifffile.imwrite(tmp_path / "in.tif", array, **options)
    restore("in.tif", "out.png")
    given, found = (
        np.int16(Image.open(tmp_path / name).convert("RGBA")) for name in ["in.tif", "out.png"]
    )
    assert_allclose(found[~HOLE], given[~HOLE], atol=1)


def exif_block():
    exif = Image.Exif()
    exif.update({Tag.Orientation: 6, Tag.Copyright: "the lab", Tag.DateTime: "2020:01:02 03:04:05"})
    exif.get_ifd(ExifTags.IFD.Exif)[Tag.DateTimeOriginal] = "2019:01:02 03:04:05"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[1] = "N"
    return exif.tobytes()


@pytest.mark.parametrize("given", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("output", ["jpg", "png", "tif", "webp"])
def test_exif_xmp_profile_and_resolution_pass_between_formats(restore, tmp_path, given, output):
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    exif.load(exif_block())
    if given == "tif":
        exif[700] = XMP
    options = {"exif": exif, "xmp": XMP, "pnginfo": text, "icc_profile": PROFILE, "dpi": (300, 150)}
    Image.fromarray(smooth(3)).save(tmp_path / f"in.{given}", **options)
    notes = restore(f"in.{given}", f"out.{output}", HOLE.T.shape)

    with Image.open(tmp_path / f"out.{output}") as found:
        exif, info = found.getexif(), found.info
        assert exif.get(Tag.Orientation, 1) == 1 and found.size == (HEIGHT, WIDTH)
        assert (exif[Tag.Copyright], exif[Tag.DateTime]) == ("the lab", "2020:01:02 03:04:05")
        assert exif.get_ifd(ExifTags.IFD.Exif)[Tag.DateTimeOriginal] == "2019:01:02 03:04:05"
        assert exif.get_ifd(ExifTags.IFD.GPSInfo)[1] == "N"
        assert (info["icc_profile"], info["xmp"]) == (PROFILE, XMP.replace(b'"6"', b'"1"'))
        if "webp" not in (given, output):
            assert_allclose(np.float64(info["dpi"]), (150, 300), atol=0.02)
        upright = ImageOps.exif_transpose(Image.open(tmp_path / f"in.{given}"))
        assert abs(np.int16(found) - np.int16(upright)).mean() < 2
    assert ("no place for the picture's resolution" in notes) == (output == "webp" != given)


def test_what_only_one_format_has_stays_in_it_and_is_missed_aloud(restore, tmp_path):
    picture, text = Image.fromarray(smooth(3)), PngImagePlugin.PngInfo()
    text.add(b"gAMA", struct.pack(">I", 55555))
    text.add_text("Author", "the lab", zip=True)
    picture.save(tmp_path / "in.png", pnginfo=text, dpi=(96, 96))
    picture.save(tmp_path / "in.bmp", dpi=(300, 150))
    for ending in ("png", "bmp"):
        assert restore(f"in.{ending}", f"out.{ending}") == ""
        assert (
            Image.open(tmp_path / f"out.{ending}").info
            == Image.open(tmp_path / f"in.{ending}").info
        )
    assert "no place for the picture's text or gamma" in restore("in.png", "out.tif")

    heading = b"P6\n# made by the lab\n%d %d\n255\n" % (WIDTH, HEIGHT)
    (tmp_path / "in.ppm").write_bytes(heading + picture.tobytes())
    restore("in.ppm", "out.ppm")
    assert (tmp_path / "out.ppm").read_bytes().startswith(heading)
    picture.save(tmp_path / "in.jpg", comment="the lab")
    restore("in.jpg", "out.jpg")
    assert Image.open(tmp_path / "out.jpg").info["comment"] == b"the lab"


def test_no_thumbnail_shows_what_was_removed(restore, tmp_path):
    picture, small = Image.fromarray(smooth(3)), io.BytesIO()
    picture.resize((8, 8)).save(small, "jpeg")
    thumbnail, entry = small.getvalue(), struct.Struct("<HHII").pack
    first = (
        b"\1\0"
        + entry(Tag.Copyright, 2, 4, int.from_bytes(b"lab\0", "little"))
        + struct.pack("<I", 26)
    )
    second = b"\2\0" + entry(513, 4, 1, 56) + entry(514, 4, 1, len(thumbnail)) + bytes(4)
    picture.save(tmp_path / "in.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + first + second + thumbnail)
    restore("in.jpg", "out.png")
    assert Image.open(tmp_path / "out.png").getexif()[Tag.Copyright] == "lab"
    assert thumbnail[-40:] not in (tmp_path / "out.png").read_bytes()


def noisy_map():
    clean = np.float32(Image.open(ROOT / "data/photos/camera.png"))[100:260, 150:310]
    gaps = np.add.outer(np.arange(160), np.arange(160)) < 90
    gaps[120:123] = True
    return clean, clean + np.random.default_rng(0).normal(0, 10, clean.shape).astype("f4"), gaps


@pytest.mark.parametrize("mark", ["-9999", "nan", "-3.4028234663852886e+38", "mask"])
def test_gaps_stay_and_do_not_disturb_the_rest(cli, tmp_path, mark):
    clean, noisy, gaps = noisy_map()
    stored = np.where(gaps, np.float32(0 if mark == "mask" else mark), noisy)
    with tifffile.TiffWriter(tmp_path / "in.tif") as file:
        file.write(
            stored, extratags=GEO + [(42113, "s", 0, mark)] * (mark != "mask"), metadata=None
        )
        if mark == "mask":
            file.write(~gaps, subfiletype=4, photometric="mask", metadata=None)
    assert cli("denoise", "in.tif", "-o", "out.tif")["sigma"] == pytest.approx(10, rel=0.1)
    with (
        tifffile.TiffFile(tmp_path / "in.tif") as given,
        tifffile.TiffFile(tmp_path / "out.tif") as file,
    ):
        assert tags_of(file.pages[0]) == tags_of(given.pages[0])
        found = file.pages[0].asarray()
        assert_array_equal(file.pages[-1].asarray() if mark == "mask" else ~gaps, ~gaps)
    assert_array_equal(found[gaps], stored[gaps])
    without_gaps = np.square(striate.denoise(noisy) - clean)[~gaps].mean()
    assert np.square((found - clean)[~gaps]).mean() < 1.1 * without_gaps

    masked = striate.denoise(np.ma.masked_array(stored, gaps))
    assert_array_equal(masked.mask, gaps)
    assert_array_equal(masked.data, found)


def test_inpainting_a_masked_array_draws_nothing_from_its_gaps():
    clean, _, gaps = noisy_map()
    scratch = np.roll(gaps, 1, axis=0) & ~gaps
    filled = striate.inpaint(np.ma.masked_array(np.where(gaps, -9999, clean), gaps), scratch)
    assert (filled[gaps] == -9999).all() and abs(filled - clean)[scratch].mean() < 15


def test_denoising_makes_no_new_gap(cli, tmp_path):
    counts = np.random.default_rng(0).choice([4, 6], (64, 64)).astype("u1")
    tifffile.imwrite(tmp_path / "in.tif", counts, extratags=[(42113, "s", 0, "5")])
    cli("denoise", "in.tif", "-o", "out.tif", "--sigma", 2)
    assert (striate.denoise(counts, 2) == 5).any()
    assert set(tifffile.imread(tmp_path / "out.tif").flat) <= {4, 6}


def test_webp_keeps_its_opacity_beside_xmp(restore, tmp_path):
    Image.fromarray(smooth(4)).save(tmp_path / "in.webp", xmp=XMP, lossless=True)
    restore("in.webp", "out.webp")
    with Image.open(tmp_path / "out.webp") as found:
        assert found.info["xmp"] == XMP
        assert_array_equal(np.asarray(found)[..., 3], smooth(4)[..., 3])


def test_a_palette_s_gaps_become_a_mask(restore, tmp_path):
    cover = np.where(np.tri(HEIGHT, WIDTH, -15), 255, values(SIZE, "u1", 2)).astype("u1")
    options = {"colormap": 257 * values((3, 256), "u2", 8), "extratags": [(42113, "s", 0, "255")]}
    tifffile.imwrite(tmp_path / "in.tif", cover, photometric="palette", metadata=None, **options)
    with pytest.raises(ValueError, match="marked as no data"):
        striate.load(tmp_path / "in.tif")
    restore("in.tif", "out.tif")
    with tifffile.TiffFile(tmp_path / "out.tif") as found:
        assert 42113 not in found.pages[0].tags
        assert_array_equal(found.pages[1].asarray(), cover != 255)


@pytest.mark.parametrize(
    ("shape", "axis", "options"),
    [
        ((*SIZE, 4), 2, {"photometric": "rgb"}),
        ((*SIZE, 7), 2, {}),
        ((5, *SIZE), 0, {}),
        ((*SIZE, 7), None, {"metadata": {"axes": "YXC"}}),
    ],
)
def test_told_the_axis_of_its_channels_a_tiff_has_each_restored(
    cli, program, tmp_path, shape, axis, options
):
    noisy = np.uint8(128 + values(shape, "f4") / 10)
    tifffile.imwrite(tmp_path / "in.tif", noisy, **options)
    command = ["denoise", "in.tif", "-o", "out.tif", "--fast"]
    said = subprocess.run([program, *command], cwd=tmp_path, capture_output=True, text=True).stderr
    assert ("--channel-axis" in said) == (axis is not None)
    cli(*command, *([] if axis is None else ["--channel-axis", axis]))
    expected = striate.denoise(
        noisy, fast=True, channel_axis=2 if axis is None else axis, alpha=False
    )
    assert_array_equal(tifffile.imread(tmp_path / "out.tif"), expected)


def test_a_world_file_is_missed_aloud(restore, tmp_path):
    Image.fromarray(smooth(3)).save(tmp_path / "in.png")
    (tmp_path / "in.pgw").write_text("30\n0\n0\n-30\n500000\n4000000\n")
    assert "in.pgw is not copied" in restore("in.png", "out.png")

"""Files as tifffile, Pillow, SciPy, NumPy and ffmpeg write them, over their options."""

import itertools
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import scipy.io
import scipy.sparse
import tifffile
from PIL import Image, ImageSequence

HEIGHT, WIDTH = 37, 43


@dataclass
class Case:
    name: str
    write: Callable
    # What the writer reads back, in striate's units and order of axes.
    read: Callable
    # Words of the refusal, if it is to be refused when whole.
    refusal: str | None = None
    tolerance: float = 1e-6
    options: dict = field(default_factory=dict)


def values(shape, dtype, bits=None):
    rng, dtype = np.random.default_rng(0), np.dtype(dtype)
    if dtype.kind in "fc":
        return (100 * rng.standard_normal(shape)).astype(dtype)
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    top = 2 ** (bits or min(8 * dtype.itemsize, 23) - (dtype.kind == "i"))
    return rng.integers(-top if dtype.kind == "i" else 0, top, shape).astype(dtype)


def smooth(channels, frames=()):
    """What a lossy coder keeps well."""
    *_, y, x, band = indices = np.indices((*frames, HEIGHT, WIDTH, channels))
    time = indices[0] if frames else 0
    return np.uint8(128 + 90 * np.sin(y / 9 + band + time / 2) * np.cos(x / 11 - band))


def levels(array, bits=None):
    is_level = array.dtype.kind == "u" and array.itemsize <= 2
    return array / (2 ** (bits or 8 * array.itemsize) - 1) if is_level else array.astype(float)


def named(*parts):
    return "-".join(str(part).strip("<>|") for part in parts).replace(" ", "")


def _tiff(name, array, axes, refusal=None, *, tolerance=1e-6, reading=None, **options):
    """`axes` has a letter for each of the array's: n, t, y, x and c, or two c for two kinds."""

    def read(path):
        found = tifffile.imread(path)
        if options.get("photometric") == "palette":
            found = np.moveaxis(options["colormap"][:, found], 0, -1)
            return levels(found)[None]
        found = levels(found.reshape(array.shape), options.get("bitspersample"))
        if options.get("photometric") == "miniswhite" and array.dtype in (np.uint8, np.uint16):
            found = 1 - found
        found = found.transpose(sorted(range(len(axes)), key=lambda at: "ntyxc".index(axes[at])))
        grid = found.shape[: len(axes) - axes.count("c")]
        found = found.reshape(*(() if "n" in axes else (1,)), *grid, -1)
        has_alpha = options.get("extrasamples") in (["unassalpha"], ["assocalpha"])
        return found[..., :-1] if has_alpha and not reading else found

    write = partial(tifffile.imwrite, data=array, **options)
    return Case(f"{name}.tif", write, read, refusal, tolerance, reading or {})


def by_tifffile():
    size = (HEIGHT, WIDTH)
    layouts = {
        "grey": (size, "yx", {"photometric": "minisblack"}),
        "rgb": ((*size, 3), "yxc", {"photometric": "rgb"}),
        "planes": ((3, *size), "cyx", {"photometric": "rgb", "planarconfig": "separate"}),
        "bands": ((*size, 5), "yxc", {"photometric": "minisblack", "planarconfig": "contig"}),
        "fourth": ((*size, 4), "yxc", {"photometric": "rgb", "extrasamples": ["unspecified"]}),
        "pages": ((5, *size), "tyx", {"photometric": "minisblack"}),
    }
    blocks = {"strip": {}, "strips": {"rowsperstrip": 8}, "tiles": {"tile": (16, 32)}}
    packings = [(None, False), ("zlib", False), ("zlib", True), ("lzw", True), ("zstd", False)]
    packings += [("packbits", False)]
    types = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]
    forms = itertools.cycle(itertools.product("<>", [False, True]))
    for dtype, (layout, (shape, axes, own)) in itertools.product(types, layouts.items()):
        for (cut, block), (packing, predicts) in itertools.product(blocks.items(), packings):
            order, wide = next(forms)
            predicts &= dtype not in ("u8", "i8")
            yield _tiff(
                named(dtype, layout, cut, packing, predicts, order == ">", wide),
                values(shape, dtype),
                axes,
                **own | block,
                compression=packing,
                predictor=predicts,
                byteorder=order,
                bigtiff=wide,
            )
        next(forms)

    for (cut, block), order in itertools.product(blocks.items(), "<>"):
        tiff = partial(_tiff, byteorder=order, **block)
        own = named(cut, order == ">")
        yield tiff(f"bool-{own}", values(size, bool), "yx")
        for bits in (2, 4, 10, 12, 14):
            array = values(size, "u1" if bits < 8 else "u2", bits)
            yield tiff(f"{bits}-bits-{own}", array, "yx", bitspersample=bits)
        for dtype in ("u1", "u2", "i2", "f4"):
            yield tiff(f"white-{dtype}-{own}", values(size, dtype), "yx", photometric="miniswhite")
        colours = {"photometric": "palette", "colormap": values((3, 256), "u2")}
        yield tiff(f"palette-{own}", values(size, "u1"), "yx", **colours)
        for alpha, keep in itertools.product(["unassalpha", "assocalpha"], [None, {"axes": "hwc"}]):
            array, extra = values((*size, 4), "u2"), {"extrasamples": [alpha], "reading": keep}
            yield tiff(f"{alpha}-{bool(keep)}-{own}", array, "yxc", photometric="rgb", **extra)
        yield tiff(f"lerc-{own}", values(size, "u1"), "yx", compression="lerc")
        yield tiff(f"webp-{own}", smooth(3), "yxc", compression="webp")
        for packing in ("lzma", "png", "jpeg2000", "jpegxl"):
            refused = {"refusal": "compression", "compression": packing}
            yield tiff(f"{packing}-{own}", values(size, "u1"), "yx", **refused)
        lossy = {"compression": "jpeg", "tolerance": 4 / 255}
        yield tiff(f"jpeg-grey-{own}", smooth(1)[..., 0], "yx", **lossy)
        yield tiff(f"jpeg-{own}", smooth(3), "yxc", **lossy)
    yield _tiff("complex", values(size, "c8"), "yx", "type of number")
    yield _tiff("two-descriptions", values((5, *size), "u2"), "tyx", description="a cell")
    yield _tiff("no-description", values((5, *size), "u2"), "tyx", metadata=None)
    yield _tiff("volume", values((16, *size), "u1"), "tyx", "volume", volumetric=True)
    yield _tiff("bands-as-pages", values((*size, 7), "u1"), "yxc", "have no names")
    yield _tiff("bands-named", values((*size, 7), "u1"), "yxc", reading={"axes": "hwc"})
    yield _tiff("four-axes", values((5, 2, *size), "u2"), "tcyx", "have no names")
    for axes in ("tcyx", "ctyx", "ntyx", "ncyx"):
        reading = {"axes": axes.replace("yx", "hw")}
        yield _tiff(f"given-{axes}", values((5, 2, *size), "u2"), axes, reading=reading)

    lengths = {"T": 5, "Z": 6, "C": 2, "Y": HEIGHT, "X": WIDTH, "S": 3}
    hyperstacks = ["YX", "TYX", "ZYX", "CYX", "TCYX", "ZCYX", "TZYX", "TZCYX", "TYXS", "TZYXS"]
    others = ["CTYX", "CZYX", "ZTYX", "CZTYX", "ZCTYX", "TSYX", "TCYXS"]
    for writer, order, packing in itertools.product(
        ["imagej", "ome", "shaped"], "<>", [None, "zlib"]
    ):
        for letters in (
            hyperstacks + others * (writer != "imagej") + ["YXC", "YXT"] * (writer == "shaped")
        ):
            time = "n" if "Z" in letters else "t"
            axes = letters.translate(str.maketrans("TZCYXS", time + "tcyxc"))
            array = values(
                [lengths[letter] for letter in letters], "u1" if "S" in letters else "u2"
            )
            options = {"byteorder": order, "compression": packing, "metadata": {"axes": letters}}
            options |= {"photometric": "rgb" if "S" in letters else "minisblack"}
            options |= {} if writer == "shaped" else {writer: True}
            yield _tiff(named(writer, letters, order == ">", packing), array, axes, **options)
            if packing is None and writer != "ome":
                name = named(writer, letters, order == ">", "one-directory")
                yield _tiff(name, array, axes, truncate=True, **options)


def _picture(name, pictures, refusal=None, tolerance=1e-6, **options):
    def write(path):
        rest = {"save_all": True, "append_images": pictures[1:]} if pictures[1:] else {}
        pictures[0].save(path, **options | rest)

    def read(path):
        with Image.open(path) as file:
            is_grey = file.mode in ("1", "L", "LA") and not (pictures[1:] and name.endswith("png"))
            is_grey &= not name.endswith("gif")
            is_deep = file.mode.startswith(("I", "F"))
            mode = "L" if is_grey else "RGB"
            frames = [
                np.atleast_3d(own if is_deep else own.convert(mode))
                for own in ImageSequence.Iterator(file)
            ]
        found = np.stack(frames)
        found = found.astype("u2") if is_deep and not name.endswith("tif") else found
        return levels(found)[None] if pictures[1:] else levels(found)

    return Case(name, write, read, refusal, tolerance)


def by_pillow():
    def picture(mode, frame=0):
        if mode in ("I", "F", "I;16", "I;16B"):
            dtype = {"I": "i4", "F": "f4", "I;16": "<u2", "I;16B": ">u2"}[mode]
            return Image.fromarray(
                values((HEIGHT, WIDTH), dtype) + np.array(frame, dtype).astype(dtype)
            )
        return (
            Image.fromarray(smooth(4, [4])[frame])
            .convert("RGBA" if "A" in mode else "RGB")
            .convert(mode)
        )

    usual, near = ["1", "L", "P", "RGB", "RGBA"], 1.01 / 255
    for mode in [*usual, "LA", "CMYK", "YCbCr", "I", "F", "I;16", "I;16B"]:
        for packing in ("raw", "tiff_lzw", "tiff_adobe_deflate", "packbits"):
            tolerance = {"CMYK": near, "YCbCr": 3 / 255, "P": near}.get(mode, 1e-6)
            name = f"{named(mode.replace(';', ''), packing)}.tif"
            yield _picture(name, [picture(mode)], tolerance=tolerance, compression=packing)
    for mode in ("L", "RGB", "YCbCr", "CMYK"):
        yield _picture(f"{mode}-jpeg.tif", [picture(mode)], tolerance=4 / 255, compression="jpeg")
    for packing, order, polarity in itertools.product(
        ["group4", "packbits", "raw"], [1, 2], [0, 1]
    ):
        if order == 1 or packing != "raw":
            tags = {"compression": packing, "tiffinfo": {266: order, 262: polarity}}
            yield _picture(f"{named(packing, order, polarity)}.tif", [picture("1")], **tags)
    yield _picture("group3.tif", [picture("1")], "compression", compression="group3")
    yield _picture("wide.tif", [picture("RGB")], big_tiff=True)
    for mode in [*usual, "LA", "I;16"]:
        yield _picture(f"{mode.replace(';', '')}.png", [picture(mode)])
    for bits in (1, 2, 4):
        yield _picture(f"{bits}-bits.png", [picture("RGB").quantize(2**bits)], bits=bits)
    for mode in ("1", "L", "RGB", "I;16"):
        yield _picture(f"{mode.replace(';', '')}.pnm", [picture(mode)])
    for mode in ("P", "RGB", "RGBA"):
        yield _picture(f"{mode}.bmp", [picture(mode)])
    for mode, is_interlaced in itertools.product(["L", "P", "RGB"], [False, True]):
        yield _picture(f"{mode}-{is_interlaced}.gif", [picture(mode)], interlace=is_interlaced)
    for mode, thinning, progressive in itertools.product(
        ["L", "RGB", "CMYK"], [0, 1, 2], [False, True]
    ):
        options = {"subsampling": thinning, "progressive": progressive, "quality": 90}
        yield _picture(
            f"{named(mode, thinning, progressive)}.jpg",
            [picture(mode)],
            tolerance=6 / 255,
            **options,
        )
    for mode, is_lossless in itertools.product(["RGB", "RGBA"], [False, True]):
        tolerance = near if is_lossless else 3 / 255
        yield _picture(
            f"{mode}-{is_lossless}.webp", [picture(mode)], None, tolerance, lossless=is_lossless
        )
    for ending, mode in itertools.product(["gif", "png", "webp", "tif"], ["L", "P", "RGB"]):
        frames = [picture(mode, frame) for frame in range(4)]
        options = {"lossless": True} if ending == "webp" else {}
        yield _picture(f"{mode}-frames.{ending}", frames, tolerance=near, **options)
    for ending in ("jp2", "tga"):
        yield _picture(f"other.{ending}", [picture("RGB")], "cannot read")


def as_samples(array):
    """Rows stay as they are, and images are scaled and gain an axis of channels."""
    return array.astype(float) if array.ndim == 2 else levels(array)[..., None]


def by_scipy_and_numpy():
    types = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8", "?"]
    labels = np.arange(30)
    besides = {
        "alone": {},
        "labels": {"y": labels.astype("i4"), "rate": 250.0, "note": "made up"},
        "names": {"species": np.array([f"kind {at}" for at in labels], object)},
        "settings": {"settings": {"mix": np.eye(2), "name": "x", "nothing": np.empty((0, 0))}},
    }
    for dtype, shape, packs in itertools.product(types, [(30, 7), (30, 6, 7)], [False, True]):
        array, own = values(shape, dtype), named(dtype.replace("?", "bool"), len(shape), packs)

        def read(path, array=array, pick=lambda all: all["X"]):
            return as_samples(pick(scipy.io.loadmat(path, simplify_cells=True)).astype(array.dtype))

        for beside, others in besides.items():
            write = partial(scipy.io.savemat, mdict=others | {"X": array}, do_compression=packs)
            yield Case(f"{own}-{beside}.mat", write, read)
        nested = {"y": labels, "EEG": {"rate": 1, "run": {"data": array}}}
        write = partial(scipy.io.savemat, mdict=nested, do_compression=packs)
        yield Case(
            f"{own}-field.mat", write, partial(read, pick=lambda all: all["EEG"]["run"]["data"])
        )
        write = partial(np.savez_compressed if packs else np.savez, y=labels, X=array, names=["a"])
        yield Case(f"{own}.npz", write, lambda path: as_samples(np.load(path)["X"]))
        for order in "<>":
            stored = array.astype(array.dtype.newbyteorder(order), order="F" if packs else "C")
            yield Case(
                f"{own}-{order == '>'}.npy",
                partial(np.save, arr=stored),
                lambda path: as_samples(np.load(path)),
            )

    rows, cells = values((30, 7), "f8"), np.empty(30, object)
    cells[:] = list(values((30, 6, 7), "f8"))
    hot = {"y": np.eye(3)[labels % 3]}
    for packs in (False, True):
        for name, data in [
            ("sparse", scipy.sparse.csc_array(rows)),
            ("cells", cells),
            ("complex", rows * 1j),
            ("two", rows),
        ]:
            write = partial(scipy.io.savemat, mdict=hot | {"X": data}, do_compression=packs)
            yield Case(f"{name}-{packs}.mat", write, None, "variable=")
        for form in ("csr", "csc", "coo", "dia", "bsr"):
            sparse = scipy.sparse.eye_array(30, format="csr").asformat(form)
            yield Case(
                f"{form}-{packs}.npz",
                partial(scipy.sparse.save_npz, matrix=sparse, compressed=packs),
                None,
                "sparse",
            )
    yield Case("objects.npz", partial(np.savez, X=cells, **hot), None, "variable=")
    yield Case(
        "four.mat", partial(scipy.io.savemat, mdict={"X": rows}, format="4"), None, "version"
    )

    def read_wav(path):
        sound = scipy.io.wavfile.read(path)[1]
        full = 1 if sound.dtype.kind == "f" else 2.0 ** (8 * sound.itemsize - 1)
        return (sound / full - (sound.dtype.kind == "u")).reshape(1, len(sound), -1)

    for dtype, channels in itertools.product(
        ["u1", "i2", "i4", "i8", "f4", "f8"], [1, 2, 3, 32, 300]
    ):
        sound = values((501, channels), dtype, None if dtype == "u1" else 8 * int(dtype[1]) - 1)
        yield Case(
            f"{dtype}-{channels}.wav",
            partial(scipy.io.wavfile.write, rate=8000, data=sound),
            read_wav,
        )


def ffmpeg(arguments, given=None):
    command = ["ffmpeg", "-nostdin", "-v", "fatal", "-y", *map(str, arguments)]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, check=True).stdout


def _recording(name, source, given, arguments, read, refusal=None, tolerance=1e-6, piped=False):
    def write(path):
        written = ffmpeg(
            [*source.split(), "-i", "-", *arguments.split(), "-" if piped else path], given
        )
        if piped:
            path.write_bytes(written)

    return Case(name, write, read, refusal, tolerance)


def _video(name, arguments, seen_as="rgb24", rate=25, tolerance=1e-6):
    def read(path):
        # Of y4m, each chroma sample is taken for the pixels that it covers.
        exact = "-sws_flags neighbor+accurate_rnd+full_chroma_int" * name.endswith("y4m")
        raw = f"{exact} -vf setpts=N/TB -fps_mode passthrough -f rawvideo -pix_fmt {seen_as} -"
        frames = np.frombuffer(
            ffmpeg(["-i", path, *raw.split()]), "<u2" if "le" in seen_as else "u1"
        )
        return levels(frames).reshape(1, -1, 32, 40, 1 if "gray" in seen_as else 3)

    source, frames = f"-f rawvideo -pix_fmt rgb24 -s 40x32 -r {rate}", smooth(3, [12])[:, :32, :40]
    return _recording(name, source, frames.tobytes(), arguments, read, tolerance=tolerance)


def by_ffmpeg():
    layouts = ["gray", "gray9le", "gray10le", "gray12le", "gray16le", "yuv411p", "yuva444p"]
    layouts += [
        f"yuv{own}p{bits}" for own in (420, 422, 444) for bits in ("", "10le", "14le", "16le")
    ]
    for layout, span in itertools.product(layouts, ["tv", "pc"]):
        arguments = f"-vf scale=out_range={span} -pix_fmt {layout} -color_range {span} -strict -1"
        if "gray" in layout and span == "tv":
            # ffmpeg takes no notice of the range that it wrote for grey.
            continue
        yield _video(
            f"{layout}-{span}.y4m",
            arguments,
            "gray16le" if "gray" in layout else "rgb48le",
            tolerance=2 / 255,
        )
    codings = {
        "mp4": [
            "libx264 -pix_fmt yuv420p",
            "libx264 -movflags faststart -pix_fmt yuv420p -colorspace bt709",
            "mpeg4 -g 4 -movflags frag_keyframe",
        ],
        "mov": ["png", "mjpeg -movflags faststart"],
        "avi": ["mjpeg", "rawvideo -pix_fmt bgr24", "mpeg4"],
        "mkv": ["libx264 -pix_fmt yuv444p", "ffv1"],
        "webm": ["libvpx-vp9 -pix_fmt yuv420p"],
        "flv": ["flv"],
        "ogv": ["libtheora"],
        "wmv": ["wmv2"],
    }
    for ending, own in codings.items():
        for number, coding in enumerate(own):
            yield _video(f"{number}.{ending}", f"-c:v {coding}")
    yield _video("stream.mpg", "-c:v mpeg2video")
    yield _video("stream.m2ts", "-c:v libx264 -pix_fmt yuv420p")
    for layout, seen_as in [
        ("gray", "gray"),
        ("gray12le", "gray16le"),
        ("gray16le", "gray16le"),
        ("gbrp16le", "rgb48le"),
    ]:
        yield _video(
            f"{layout}.mkv", f"-c:v ffv1 -strict -2 -pix_fmt {layout}", seen_as, tolerance=1e-4
        )
    for ending, rate in itertools.product(["mp4", "mkv"], ["1/10", "30000/1001", 240, 2000]):
        yield _video(
            f"{str(rate).replace('/', 'in')}.{ending}", "-c:v libx264 -pix_fmt yuv420p", rate=rate
        )
    for ending in ("mp4", "mov", "mkv"):
        uneven = "-vf settb=1/90000,setpts=N*N*200 -fps_mode passthrough -enc_time_base 1/90000"
        yield _video(f"uneven.{ending}", f"{uneven} -c:v libx264 -pix_fmt yuv420p")

    for channels in (1, 2, 8):
        sound = (values((9000, channels), "f4") / 500).clip(-0.9, 0.9)

        def read(path, channels=channels):
            return np.frombuffer(ffmpeg(["-i", path, "-f", "f32le", "-"]), "<f4").reshape(
                1, -1, channels
            )

        def case(name, arguments, sound=sound, read=read, **more):
            source = f"-f f32le -ar 8000 -ac {sound.shape[1]}"
            return _recording(
                f"{sound.shape[1]}-{name}", source, sound.tobytes(), arguments, read, **more
            )

        for coding in ("u8", "s16le", "s24le", "s32le", "f32le", "f64le", "alaw", "mulaw"):
            yield case(f"{coding}.wav", f"-c:a pcm_{coding}")
        yield case("rf64.wav", "-rf64 always -c:a pcm_s24le")
        yield case("piped.wav", "-f wav", piped=True)
        yield case("piped.flac", "-f flac", piped=True)
        for depth in ("s16", "s32"):
            yield case(f"{depth}.flac", f"-sample_fmt {depth}")
        if channels < 8:
            yield case("adpcm.wav", "-c:a adpcm_ms", refusal="encoding")
            yield case("other.aiff", "", refusal="another format")

//! Image files, upright and at their own depth.

use std::io::Cursor;
use std::path::Path;

use image::codecs::gif::GifDecoder;
use image::codecs::png::PngDecoder;
use image::codecs::pnm::{PnmDecoder, PnmSubtype};
use image::codecs::webp::WebPDecoder;
use image::{AnimationDecoder, DynamicImage, Frames, ImageDecoder, ImageFormat, ImageReader};

use super::element::{Element, Number};
use super::stored::StoredArray;
use super::{jpeg, tiff};
use crate::error::{Error, Result};
use crate::signal::{Shape, Source};

/// Why a decoder gave up.
pub(super) type Failure = Box<dyn std::error::Error>;

pub(super) const READABLE: &str = "PNG, JPEG, TIFF, BMP, GIF, WebP or PNM";

/// An image as its decoder gives it.
pub(super) struct Page {
    pub pixels: StoredArray,
    /// As EXIF numbers it: 1 is upright.
    pub orientation: u8,
    /// Whether the last channel is opacity.
    pub has_alpha: bool,
    /// The ICC profile that says what its colours are.
    pub profile: Option<Vec<u8>>,
    /// The greatest level that a PGM or PPM says it has.
    pub stated_white: Option<u16>,
}

/// Hands each page or frame of a picture to `take`. It goes by the contents, whatever the name says.
pub(super) fn read(path: &Path, mut take: impl FnMut(StoredArray) -> Result<()>) -> Result<()> {
    read_pages(path, |Page { pixels, has_alpha, .. }| {
        if pixels.element.is_float() {
            pixels.check()?;
        }
        Ok(take(if has_alpha { without_alpha(pixels)? } else { pixels })?)
    })
}

/// As [`read`], with each page upright but otherwise as the file has it.
pub(super) fn read_pages(
    path: &Path,
    mut take: impl FnMut(Page) -> Result<(), Failure>,
) -> Result<()> {
    let bytes = std::fs::read(path).map_err(Error::reading(path))?;
    let Some(format) = image::guess_format(&bytes).ok().filter(|&format| is_readable(format))
    else {
        let found = if bytes.is_empty() {
            "an empty file"
        } else {
            "a picture format that striate cannot read"
        };
        return Err(Error::file(path, format!("found {found}, expected {READABLE}")));
    };
    let mut take_page = |page: Page| {
        take(Page { pixels: upright(page.pixels, page.orientation), orientation: 1, ..page })
    };
    decode(bytes, format, &mut take_page).map_err(|failure| match failure.downcast::<Error>() {
        Ok(own) => own.at(path.display()),
        Err(failure) => Error::file(
            path,
            format!(
                "cannot be read as {}: {}",
                format!("{format:?}").to_uppercase(),
                failure.to_string().trim()
            ),
        ),
    })
}

/// Whether a picture can be read, and has more than one page or frame.
pub(super) fn has_frames(path: &Path) -> bool {
    let mut pages = 0;
    let _ = read(path, |_| {
        pages += 1;
        if pages < 2 { Ok(()) } else { Err(Error::Cancelled) }
    });
    pages > 1
}

pub(super) fn is_readable(format: ImageFormat) -> bool {
    matches!(format, ImageFormat::Jpeg | ImageFormat::Tiff) || format.reading_enabled()
}

pub(super) fn check_size(height: usize, width: usize, channels: usize) -> Result<(), Failure> {
    Ok(Shape::new(&[height, width, channels]).map(drop)?)
}

/// The decoders of GIF and JPEG fill the whole picture before they find that its data is not there.
/// Neither format packs 4,096 pixels into a byte, though a small GIF may be mostly empty screen.
pub(super) fn check_held(height: usize, width: usize, bytes: &[u8]) -> Result<(), Failure> {
    if height * width <= bytes.len().saturating_mul(4096).max(1 << 24) {
        return Ok(());
    }
    Err(format!("it claims {height}x{width} pixels, which its {} bytes cannot hold", bytes.len())
        .into())
}

fn decode(
    bytes: Vec<u8>,
    format: ImageFormat,
    take: &mut dyn FnMut(Page) -> Result<(), Failure>,
) -> Result<(), Failure> {
    match format {
        ImageFormat::Jpeg => {
            return take(jpeg::decode(&bytes)?);
        }
        ImageFormat::Tiff => return tiff::decode(bytes, take),
        _ => {}
    }
    let mut decoder = ImageReader::with_format(Cursor::new(&bytes), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    check_size(height as usize, width as usize, decoder.color_type().channel_count().into())?;
    if format == ImageFormat::Gif {
        check_held(height as usize, width as usize, &bytes)?;
    }
    let orientation = decoder.orientation()?.to_exif();
    let Some(frames) = animation(&bytes, format)? else {
        let profile = decoder.icc_profile().ok().flatten();
        let stated_white = match format {
            ImageFormat::Pnm => stated_white(&bytes)?,
            _ => None,
        };
        return take(Page {
            profile,
            stated_white,
            ..page(DynamicImage::from_decoder(decoder)?, orientation)?
        });
    };
    // Frames must share their depth and channels, so their opacity is simply dropped.
    frames.into_iter().try_for_each(|frame| {
        take(page(DynamicImage::from(frame?.into_buffer()).into_rgb8().into(), orientation)?)
    })
}

fn stated_white(pnm: &[u8]) -> Result<Option<u16>, Failure> {
    let decoder = PnmDecoder::new(Cursor::new(pnm))?;
    let is_bitmap = matches!(decoder.subtype(), PnmSubtype::Bitmap(_));
    Ok(u16::try_from(decoder.header().maximal_sample()).ok().filter(|_| !is_bitmap))
}

fn animation(bytes: &[u8], format: ImageFormat) -> Result<Option<Frames<'_>>, Failure> {
    let cursor = || Cursor::new(bytes);
    Ok(match format {
        ImageFormat::Gif if GifDecoder::new(cursor())?.into_frames().nth(1).is_some() => {
            Some(GifDecoder::new(cursor())?.into_frames())
        }
        ImageFormat::Png if PngDecoder::new(cursor())?.is_apng()? => {
            Some(PngDecoder::new(cursor())?.apng()?.into_frames())
        }
        ImageFormat::WebP => Some(WebPDecoder::new(cursor())?)
            .filter(WebPDecoder::has_animation)
            .map(WebPDecoder::into_frames),
        _ => None,
    })
}

pub(super) fn page(image: DynamicImage, orientation: u8) -> Result<Page, Failure> {
    let (channels, has_alpha) =
        (usize::from(image.color().channel_count()), image.color().has_alpha());
    let number = match usize::from(image.color().bytes_per_pixel()) / channels {
        1 => Number::U8,
        2 => Number::U16,
        _ => Number::F32,
    };
    let shape = [image.height() as usize, image.width() as usize, channels];
    let pixels = stored(Element::native(number), shape, image.into_bytes())?;
    Ok(Page { pixels, orientation, has_alpha, profile: None, stated_white: None })
}

/// One image of height × width × channels, whose values may be anything.
pub(super) fn stored(element: Element, shape: [usize; 3], bytes: Vec<u8>) -> Result<StoredArray> {
    Ok(StoredArray { element, white: element.white(), shape: Shape::new(&shape)?, len: 1, bytes })
}

/// The bytes of a row-major array of three axes, with those put in another `order`.
pub(super) fn permuted(bytes: &[u8], [a, b, c]: [usize; 3], order: [usize; 3]) -> Vec<u8> {
    let view = ndarray::ArrayView4::from_shape((a, b, c, bytes.len() / (a * b * c)), bytes);
    let view =
        view.expect("the bytes fill the shape").permuted_axes([order[0], order[1], order[2], 3]);
    view.as_standard_layout().into_owned().into_raw_vec_and_offset().0
}

fn upright(picture: StoredArray, orientation: u8) -> StoredArray {
    if !(2..=8).contains(&orientation) {
        return picture;
    }
    let ([_, height, width], pixel) =
        (picture.shape.dims, picture.shape.channels * picture.element.size());
    let mut view = ndarray::ArrayView3::from_shape((height, width, pixel), &picture.bytes)
        .expect("the bytes fill the shape");
    for (axis, flipped) in
        [matches!(orientation, 3 | 4 | 6 | 7), matches!(orientation, 2 | 3 | 7 | 8)]
            .into_iter()
            .enumerate()
    {
        if flipped {
            view.invert_axis(ndarray::Axis(axis));
        }
    }
    if orientation >= 5 {
        view.swap_axes(0, 1);
    }
    let shape = Shape { dims: [1, view.dim().0, view.dim().1], ..picture.shape };
    StoredArray {
        shape,
        bytes: view.as_standard_layout().into_owned().into_raw_vec_and_offset().0,
        ..picture
    }
}

/// Drops the alpha channel, unless the picture is drawn in it alone: one colour on a clear ground.
/// That is laid over white or, if the colour is light, over black.
fn without_alpha(picture: StoredArray) -> Result<StoredArray> {
    let StoredArray { element, shape, .. } = picture;
    if shape.channels < 2 {
        return Ok(picture);
    }
    let opaque = Shape { channels: shape.channels - 1, ..shape };
    let colour_size = opaque.channels * element.size();
    let colours = || {
        picture
            .bytes
            .chunks_exact(shape.channels * element.size())
            .map(|pixel| &pixel[..colour_size])
    };
    if colours().any(|colour| *colour != picture.bytes[..colour_size]) {
        return Ok(StoredArray {
            shape: opaque,
            bytes: colours().flatten().copied().collect(),
            ..picture
        });
    }
    let pixels = picture.read(0)?.values;
    let ink = &pixels[..opaque.channels];
    let ground = f32::from(ink.iter().sum::<f32>() < 0.5 * opaque.channels as f32);
    let alphas = pixels.chunks_exact(shape.channels).map(|pixel| pixel[opaque.channels]);
    let blended =
        alphas.flat_map(|alpha| ink.iter().map(move |ink| alpha * ink + (1.0 - alpha) * ground));
    Ok(StoredArray::of_floats(opaque, 1, &blended.collect::<Vec<_>>()))
}

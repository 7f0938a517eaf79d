//! Image files, upright and at their own depth.

use std::io::Cursor;
use std::path::Path;

use image::codecs::gif::GifDecoder;
use image::metadata::Orientation;
use image::{AnimationDecoder, DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use super::array::{RawArray, StoredArray};
use super::element::{Element, Number};
use super::jpeg;
use crate::error::{Error, Result};
use crate::signal::{Shape, Source};

/// Why a decoder gave up.
pub(super) type Failure = Box<dyn std::error::Error>;

pub(super) const READABLE: &str = "PNG, JPEG, TIFF, BMP, GIF, WebP or PNM";

/// Reads a picture by its contents, whatever its name says.
pub(super) fn read(path: &Path) -> Result<StoredArray> {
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
    let array = decode(&bytes, format).map_err(|failure| {
        let name = format!("{format:?}").to_uppercase();
        Error::file(path, format!("cannot be read as {name}: {}", failure.to_string().trim()))
    })?;
    let picture =
        array.into_samples(Some(&"hwc".parse()?)).map_err(|problem| Error::file(path, problem))?;
    without_alpha(picture)
}

pub(super) fn is_readable(format: ImageFormat) -> bool {
    format == ImageFormat::Jpeg || format.reading_enabled()
}

pub(super) fn check_size(height: usize, width: usize, channels: usize) -> Result<(), Failure> {
    Shape::new(&[height, width, channels]).map(drop).map_err(|error| error.problem().into())
}

fn decode(bytes: &[u8], format: ImageFormat) -> Result<RawArray, Failure> {
    let has_frames = match format {
        ImageFormat::Gif => GifDecoder::new(Cursor::new(bytes))?.into_frames().nth(1).is_some(),
        ImageFormat::Tiff => tiff::decoder::Decoder::new(Cursor::new(bytes))?.more_images(),
        _ => false,
    };
    if has_frames {
        return Err("found several frames, expected one; save them as a .npy array".into());
    }
    let (mut image, orientation) = if format == ImageFormat::Jpeg {
        jpeg::decode(bytes)?
    } else {
        decode_still(bytes, format)?
    };
    image.apply_orientation(orientation);
    let channels = usize::from(image.color().channel_count());
    let number = match usize::from(image.color().bytes_per_pixel()) / channels {
        1 => Number::U8,
        2 => Number::U16,
        _ => Number::F32,
    };
    let shape = vec![image.height() as usize, image.width() as usize, channels];
    Ok(RawArray {
        element: Element::native(number),
        shape,
        column_major: false,
        bytes: image.into_bytes(),
    })
}

fn decode_still(bytes: &[u8], format: ImageFormat) -> Result<(DynamicImage, Orientation), Failure> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    let (width, height) = decoder.dimensions();
    check_size(height as usize, width as usize, decoder.color_type().channel_count().into())?;
    let orientation = decoder.orientation()?;
    Ok((DynamicImage::from_decoder(decoder)?, orientation))
}

/// Drops the alpha channel, unless the picture is drawn in it alone: one colour on a clear ground.
/// That is laid over white or, if the colour is light, over black.
fn without_alpha(picture: StoredArray) -> Result<StoredArray> {
    let StoredArray { element, shape, .. } = picture;
    if !matches!(shape.channels, 2 | 4) {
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
    let bytes = blended.flat_map(f32::to_ne_bytes).collect();
    Ok(StoredArray { element: Element::native(Number::F32), shape: opaque, len: 1, bytes })
}

//! JPEG, decoded strictly. The `image` crate would fill a damaged file's missing part with grey.

use image::{DynamicImage, GrayImage, RgbImage};
use img_parts::Bytes;
use img_parts::jpeg::Jpeg;
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::guard::Failure;
use super::page::Page;
use super::picture::{check_held, check_size, orientation_in, page};

pub(super) fn decode(bytes: &[u8]) -> Result<Page, Failure> {
    strictly(bytes).or_else(|failure| {
        // Some cameras leave bytes between the segments, which harm nothing.
        let tidy = Jpeg::from_bytes(Bytes::copy_from_slice(bytes)).map(|own| own.encoder().bytes());
        tidy.ok()
            .filter(|tidy| tidy.len() < bytes.len())
            .map_or(Err(failure), |tidy| strictly(&tidy))
    })
}

fn strictly(bytes: &[u8]) -> Result<Page, Failure> {
    let damaged = |cause| format!("it is damaged or cut short, or its coding is not read: {cause}");
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(usize::MAX)
        .set_max_height(usize::MAX);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers().map_err(damaged)?;
    let (width, height) = decoder.dimensions().ok_or("it has no size")?;
    let grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
    check_size(height, width, if grey { 1 } else { 3 })?;
    check_held(height, width, bytes)?;
    decoder.set_options(options.jpeg_set_out_colorspace(if grey {
        ColorSpace::Luma
    } else {
        ColorSpace::RGB
    }));
    let orientation = decoder.exif().map_or(1, |exif| orientation_in(exif));
    let (pixels, width, height) = (decoder.decode().map_err(damaged)?, width as u32, height as u32);
    let image = if grey {
        GrayImage::from_raw(width, height, pixels).map(DynamicImage::from)
    } else {
        RgbImage::from_raw(width, height, pixels).map(DynamicImage::from)
    };
    let image = image.ok_or("it has fewer pixels than it says")?;
    page(image, orientation)
}

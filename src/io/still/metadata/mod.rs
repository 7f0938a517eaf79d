//! What a file says of its picture beside the values.

mod exif;
mod read;
mod write;

use std::path::PathBuf;

use image::ImageFormat;
use img_parts::jpeg::JpegSegment;
use img_parts::png::PngChunk;

use crate::io::tiff::Plan;

const XMP_IN_JPEG: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const XMP_IN_PNG: &[u8] = b"XML:com.adobe.xmp\0";
const JPEG_SEGMENT: usize = 65_500;

/// Where a BMP has its pixels a metre, across and down.
const RESOLUTION_IN_BMP: usize = 38;

const INCH: f64 = 0.0254;

#[derive(Clone, Default)]
pub(super) struct Metadata {
    pub profile: Option<Vec<u8>>,
    exif: Option<Vec<u8>>,
    xmp: Option<Vec<u8>>,
    resolution: Option<Resolution>,
    own: Own,
    /// A file beside the picture's that places it on a map.
    pub beside: Option<PathBuf>,
}

/// Pixels across and down in a `unit` of so many metres. With no unit, only their ratio counts.
#[derive(Clone, Copy)]
struct Resolution {
    pixels: [f64; 2],
    unit: Option<f64>,
}

impl Resolution {
    fn per(self, metres: f64) -> [f64; 2] {
        self.pixels.map(|pixels| self.unit.map_or(pixels, |unit| pixels * metres / unit))
    }
}

/// What only the format that it came from has a place for.
#[derive(Clone, Default)]
enum Own {
    #[default]
    Nothing,
    Png(Vec<PngChunk>),
    Jpeg(Vec<JpegSegment>),
    Tiff(Plan),
    /// Lines of comment.
    Pnm(Vec<u8>),
}

impl Metadata {
    pub fn is_of_tiff(&self) -> bool {
        matches!(self.own, Own::Tiff(_))
    }

    /// Once the values no longer mean what their file said.
    pub fn forget_format(&mut self) {
        self.own = Own::Nothing;
    }

    /// What a file of some format would have no place for.
    pub fn lost_in(&self, format: ImageFormat) -> Vec<&'static str> {
        use ImageFormat::*;
        let has_blocks = |block: &Vec<u8>| match format {
            Jpeg => block.len() < JPEG_SEGMENT,
            _ => matches!(format, Png | Tiff | WebP),
        };
        let own = match &self.own {
            Own::Png(chunks) if format != Png && !chunks.is_empty() => "text or gamma",
            Own::Jpeg(segments) if format != Jpeg && !segments.is_empty() => "comments or captions",
            Own::Pnm(lines) if format != Pnm && !lines.is_empty() => "comments",
            Own::Tiff(plan) if format != Tiff && plan.says_more_than_exif() => "TIFF tags",
            _ => "",
        };
        let lost = [
            (self.profile.is_some() && matches!(format, Bmp | Pnm), "colour profile"),
            (self.exif.as_ref().is_some_and(|block| !has_blocks(block)), "EXIF"),
            (self.xmp.as_ref().is_some_and(|block| !has_blocks(block)), "XMP"),
            (self.resolution.is_some() && matches!(format, WebP | Pnm), "resolution"),
            (!own.is_empty(), own),
        ];
        lost.into_iter().filter_map(|(is_lost, what)| is_lost.then_some(what)).collect()
    }
}

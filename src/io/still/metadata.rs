//! What a file says of its picture beside the values, and putting that into another.

use std::io::Cursor;
use std::path::Path;

use image::codecs::pnm::PnmDecoder;
use image::{ImageDecoder, ImageFormat, ImageReader};
use img_parts::jpeg::{Jpeg, JpegSegment, markers};
use img_parts::png::{Png, PngChunk};
use img_parts::riff::{RiffChunk, RiffContent};
use img_parts::webp::{CHUNK_XMP, WebP};
use img_parts::{Bytes, ImageEXIF, ImageICC};

use super::exif;
use crate::error::Result;
use crate::io::element::Element;
use crate::io::guard::Failure;
use crate::io::picture::{PictureFile, decoding};
use crate::io::tiff::directory::{BYTE, RATIONAL, SHORT, Tags, UNDEFINED};
use crate::io::tiff::{Plan, Stack, tags};

const XMP_IN_JPEG: &[u8] = b"http://ns.adobe.com/xap/1.0/\0";
const XMP_IN_PNG: &[u8] = b"XML:com.adobe.xmp\0";
const PHOTOSHOP_IN_JPEG: &[u8] = b"Photoshop 3.0\0";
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
    /// For the picture once it is upright.
    pub fn of(file: &PictureFile, path: &Path) -> Result<Self> {
        let (mut found, orientation) = match file {
            PictureFile::Tiff(stack) => decoding(path, ImageFormat::Tiff, || Self::of_tiff(stack))?,
            PictureFile::Whole(format, bytes) => {
                let mut found = decoding(path, *format, || Self::of_other(*format, bytes))?;
                // A block that cannot be read has not turned the picture, and is left out.
                let upright = found.exif.take().and_then(|block| exif::upright(&block).ok());
                let orientation = upright.as_ref().map_or(1, |&(_, orientation)| orientation);
                (Self { exif: upright.map(|(block, _)| block), ..found }, orientation)
            }
        };
        found.xmp = found.xmp.map(|xmp| exif::upright_xmp(xmp, orientation));
        found.resolution.take_if(|Resolution { pixels: [across, down], unit }| {
            !(*across * *down).is_normal() || (unit.is_none() && across == down)
        });
        if let (Some(resolution), 5..=8) = (&mut found.resolution, orientation) {
            resolution.pixels.reverse();
        }
        Ok(found)
    }

    fn of_tiff(stack: &Stack) -> Result<(Self, u8), Failure> {
        let mut plan = stack.plan(&Vec::from_iter(stack.series()?[0].arranged()?))?;
        let (orientation, first) = (plan.orientation, &mut plan.pages[0].0);
        let fraction = |tag| match first.numbers(tag)[..] {
            [above, below] => above as f64 / below as f64,
            _ => 0.0,
        };
        let unit = match first.numbers(tags::RESOLUTION_UNIT)[..] {
            [] | [2] => Some(INCH),
            [3] => Some(0.01),
            _ => None,
        };
        let resolution = Some(Resolution { pixels: exif::ACROSS_AND_DOWN[0].map(fraction), unit });
        let (profile, xmp) = (first.take(tags::PROFILE), first.take(tags::XMP));
        for (tags, _) in &mut plan.pages {
            if let Some(resources) =
                tags.take(tags::PHOTOSHOP).map(|all| exif::without_thumbnails(&all))
            {
                tags.set_bytes(tags::PHOTOSHOP, BYTE, resources);
            }
            if matches!(orientation, 5..=8) {
                exif::ACROSS_AND_DOWN.into_iter().for_each(|pair| tags.swap(pair));
            }
        }
        let exif = exif::of_tags(&plan.pages[0].0);
        Ok((Self { profile, exif, xmp, resolution, own: Own::Tiff(plan) }, orientation))
    }

    fn of_other(format: ImageFormat, bytes: &[u8]) -> Result<Self, Failure> {
        if format == ImageFormat::Jpeg {
            return Ok(Self::of_jpeg(&Jpeg::from_bytes(Bytes::copy_from_slice(bytes))?));
        }
        let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
        let blocks = [decoder.icc_profile(), decoder.exif_metadata(), decoder.xmp_metadata()];
        let [profile, exif, xmp] = blocks.map(|block| block.ok().flatten());
        let mut found = Self { profile, exif, xmp, ..Self::default() };
        match format {
            ImageFormat::Png => found.add_png(&Png::from_bytes(Bytes::copy_from_slice(bytes))?),
            // The oldest header has no resolution.
            ImageFormat::Bmp if bytes[14] >= 40 => {
                let pixels = pair(&bytes[RESOLUTION_IN_BMP..], 4, false);
                found.resolution = pixels.map(|pixels| Resolution { pixels, unit: Some(1.0) });
            }
            ImageFormat::Pnm => {
                let mut rest = Cursor::new(bytes);
                PnmDecoder::new(&mut rest)?;
                let lines =
                    bytes[..rest.position() as usize].split_inclusive(|&byte| byte == b'\n');
                found.own =
                    Own::Pnm(lines.filter(|line| line[0] == b'#').flatten().copied().collect());
            }
            _ => {}
        }
        Ok(found)
    }

    fn of_jpeg(jpeg: &Jpeg) -> Self {
        let after = |marker, start: &[u8]| {
            jpeg.segments_by_marker(marker)
                .find_map(|own| Some(own.contents().strip_prefix(start)?.to_vec()))
        };
        let resolution = after(markers::APP0, b"JFIF\0").and_then(|jfif| {
            let unit = [None, Some(INCH), Some(0.01)].get(usize::from(*jfif.get(2)?))?;
            Some(Resolution { pixels: pair(&jfif[3..], 2, true)?, unit: *unit })
        });
        let resources = after(markers::APP13, PHOTOSHOP_IN_JPEG).map(|all| {
            let kept = [PHOTOSHOP_IN_JPEG, &exif::without_thumbnails(&all)].concat();
            JpegSegment::new_with_contents(markers::APP13, kept.into())
        });
        Self {
            profile: jpeg.icc_profile().map(Vec::from),
            exif: jpeg.exif().map(Vec::from),
            xmp: after(markers::APP1, XMP_IN_JPEG),
            resolution,
            own: Own::Jpeg(
                jpeg.segments_by_marker(markers::COM).cloned().chain(resources).collect(),
            ),
        }
    }

    fn add_png(&mut self, png: &Png) {
        // It may come after the picture, where the decoder has not looked.
        let late_exif =
            || png.exif().and_then(|block| exif::upright(&block).ok().filter(|own| own.1 == 1));
        self.exif = self.exif.take().or_else(|| Some(late_exif()?.0));
        self.resolution = png.chunk_by_type(*b"pHYs").and_then(|chunk| {
            let unit = (*chunk.contents().get(8)? == 1).then_some(1.0);
            Some(Resolution { pixels: pair(chunk.contents(), 4, true)?, unit })
        });
        let has_xmp = self.xmp.is_some();
        let is_kept = |chunk: &&PngChunk| match &chunk.kind() {
            b"gAMA" | b"cHRM" | b"sRGB" | b"cICP" | b"mDCV" | b"cLLI" | b"sCAL" | b"pCAL"
            | b"tIME" => true,
            b"pHYs" | b"eXIf" => false,
            b"iTXt" => !(has_xmp && chunk.contents().starts_with(XMP_IN_PNG)),
            b"tEXt" => !chunk.contents().starts_with(b"Software\0striate "),
            // A last small letter says that a chunk stays true when the picture is changed.
            kind => kind[3].is_ascii_lowercase(),
        };
        self.own = Own::Png(png.chunks().iter().filter(is_kept).cloned().collect());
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

    /// A file that has been encoded with its profile alone, with the rest added.
    pub fn added_to(&self, mut file: Vec<u8>, format: ImageFormat) -> Result<Vec<u8>, Failure> {
        let whole = |pixels: [f64; 2]| pixels.map(|pixels| pixels.round().max(1.0) as u32);
        let exif = self.exif.clone().map(Bytes::from);
        Ok(match (format, self.resolution) {
            (ImageFormat::Png, resolution) => {
                let mut png = Png::from_bytes(file.into())?;
                let resolution = resolution.map(|own| {
                    let pixels = whole(own.per(1.0)).map(u32::to_be_bytes);
                    (b"pHYs", [pixels.as_flattened(), &[own.unit.is_some().into()]].concat())
                });
                let xmp =
                    self.xmp.as_ref().map(|xmp| (b"iTXt", [XMP_IN_PNG, &[0; 4], xmp].concat()));
                let blocks = [resolution, self.exif.clone().map(|exif| (b"eXIf", exif)), xmp];
                let blocks = blocks
                    .into_iter()
                    .flatten()
                    .map(|(&kind, bytes)| PngChunk::new(kind, bytes.into()));
                let own = if let Own::Png(chunks) = &self.own { &chunks[..] } else { &[] };
                png.chunks_mut().splice(1..1, blocks.chain(own.iter().cloned()));
                png.encoder().bytes().into()
            }
            (ImageFormat::Jpeg, resolution) => {
                if let Some(own) = resolution {
                    // The encoder begins with a JFIF segment, whose unit and two numbers come here.
                    let is_metric = own.unit == Some(0.01)
                        && own.pixels.iter().all(|pixels| pixels.fract() == 0.0);
                    let (code, metres) = if is_metric { (2, 0.01) } else { (1, INCH) };
                    let pixels = whole(own.per(metres))
                        .map(|pixels| (pixels.min(0xffff) as u16).to_be_bytes());
                    file[13] = own.unit.map_or(0, |_| code);
                    file[14..18].copy_from_slice(pixels.as_flattened());
                }
                let mut jpeg = Jpeg::from_bytes(file.into())?;
                let blocks = [(&b"Exif\0\0"[..], &self.exif), (XMP_IN_JPEG, &self.xmp)]
                    .into_iter()
                    .filter_map(|(start, block)| {
                        let block = block.as_ref().filter(|block| block.len() < JPEG_SEGMENT)?;
                        Some(JpegSegment::new_with_contents(
                            markers::APP1,
                            [start, block].concat().into(),
                        ))
                    });
                let own = if let Own::Jpeg(segments) = &self.own { &segments[..] } else { &[] };
                jpeg.segments_mut().splice(1..1, blocks.chain(own.iter().cloned()));
                jpeg.encoder().bytes().into()
            }
            (ImageFormat::WebP, _) if exif.is_some() || self.xmp.is_some() => {
                let mut webp = WebP::from_bytes(file.into())?;
                let xmp = self
                    .xmp
                    .clone()
                    .map(|xmp| RiffChunk::new(CHUNK_XMP, RiffContent::Data(xmp.into())));
                webp.chunks_mut().extend(xmp);
                webp.set_exif(exif);
                webp.encoder().bytes().into()
            }
            (ImageFormat::Bmp, Some(own)) => {
                let pixels = whole(own.per(1.0)).map(u32::to_le_bytes);
                file[RESOLUTION_IN_BMP..][..8].copy_from_slice(pixels.as_flattened());
                file
            }
            _ => file,
        })
    }

    pub fn comments(&self) -> &[u8] {
        if let Own::Pnm(lines) = &self.own { lines } else { &[] }
    }

    /// That of the TIFF that it came from, or else one with all that TIFF has a place for.
    pub fn plan(&self) -> Result<Plan, Failure> {
        let mut plan = match (&self.own, &self.exif) {
            (Own::Tiff(plan), _) => plan.clone(),
            (_, exif) => {
                let mut tags = exif.as_deref().map_or(Ok(Tags::default()), exif::tags_of)?;
                if let Some(own) = self.resolution {
                    for (tag, pixels) in exif::ACROSS_AND_DOWN[0].into_iter().zip(own.per(INCH)) {
                        let below = (4e9 / pixels).clamp(1.0, 1e4).floor();
                        tags.set(tag, RATIONAL, &[(pixels * below).round() as u64, below as u64]);
                    }
                    tags.set(tags::RESOLUTION_UNIT, SHORT, &[1 + u64::from(own.unit.is_some())]);
                }
                Plan::of(tags)
            }
        };
        for (tag, kind, block) in
            [(tags::PROFILE, UNDEFINED, &self.profile), (tags::XMP, BYTE, &self.xmp)]
        {
            block.as_ref().inspect(|&block| plan.pages[0].0.set_bytes(tag, kind, block.clone()));
        }
        Ok(plan)
    }
}

/// The first two whole numbers of some size.
fn pair(bytes: &[u8], size: usize, big_endian: bool) -> Option<[f64; 2]> {
    let (across, down) = bytes.get(..2 * size)?.split_at(size);
    Some([across, down].map(|own| Element::unsigned(own, big_endian) as f64))
}

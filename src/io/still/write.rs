//! Writing a picture at its own depth, in the format that its name asks for.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use image::codecs::bmp::BmpEncoder;
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::codecs::webp::WebPEncoder;
use image::{ExtendedColorType, ImageEncoder};
use tiff::encoder::TiffEncoder;
use tiff::tags::{Tag, Type};

use super::Picture;
use crate::error::{Error, Result, counted};
use crate::io::element::{Element, Number};
use crate::io::picture::{Failure, permuted};
use crate::io::{AtomicFile, npy};

const JPEG_QUALITY: u8 = 95;

#[derive(Clone, Copy, PartialEq)]
enum Container {
    Png,
    Tiff,
    Npy,
    Pnm,
    Bmp,
    WebP,
    Jpeg,
}

/// The first of each format is the one that messages name.
const ENDINGS: [(&str, Container); 11] = [
    ("png", Container::Png),
    ("tif", Container::Tiff),
    ("tiff", Container::Tiff),
    ("npy", Container::Npy),
    ("pnm", Container::Pnm),
    ("pgm", Container::Pnm),
    ("ppm", Container::Pnm),
    ("bmp", Container::Bmp),
    ("webp", Container::WebP),
    ("jpg", Container::Jpeg),
    ("jpeg", Container::Jpeg),
];

impl Picture {
    /// The picture as it will be written to `path`: for `.npy` as floats in the same units, so that
    /// later changes are not rounded, and otherwise as it is.
    ///
    /// # Errors
    /// If that name's format cannot hold its depth and channels, or is JPEG and must be `lossless`.
    pub fn fitted_for(self, path: impl AsRef<Path>, lossless: bool) -> Result<Self> {
        Ok(match self.container(path.as_ref(), lossless)? {
            Container::Npy if !matches!(self.number, Number::F32 | Number::F64) => self.floats(),
            _ => self,
        })
    }

    /// Writes it as PNG, TIFF, `.npy`, PNM, BMP, lossless WebP or JPEG, by the ending of `path`.
    /// The file appears once it is complete.
    ///
    /// # Errors
    /// As [`Picture::fitted_for`], or if the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let (container, mut file) = (self.container(path, false)?, AtomicFile::create(path)?);
        // These formats have no way to say where white is. Bytes are shown as they stand, so they are
        // stretched, while 10 or 12 bits are commonly kept as they are in 16.
        if let (Some(white), Number::U8) = (self.white, self.number)
            && !matches!(container, Container::Pnm | Container::Npy)
        {
            let mut stretched = Self { white: None, ..self.clone() };
            stretched.rescale(255.0 / f64::from(white));
            return stretched.save(path);
        }
        match container {
            Container::Png => self.encode(PngEncoder::new(&mut file)),
            Container::Bmp => self.encode(BmpEncoder::new(&mut file)),
            Container::WebP => self.encode(WebPEncoder::new_lossless(&mut file)),
            Container::Jpeg => self.encode(JpegEncoder::new_with_quality(&mut file, JPEG_QUALITY)),
            Container::Tiff => self.write_tiff(&mut file),
            Container::Pnm => self.write_pnm(&mut file),
            Container::Npy => self.write_npy(&mut file),
        }
        .map_err(|failure| Error::file(path, format!("cannot be written: {failure}")))?;
        file.commit()
    }

    fn container(&self, path: &Path, lossless: bool) -> Result<Container> {
        let is_named = |&&(ending, _): &&(&str, _)| {
            path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
        };
        let suits = |container| self.fits(container) && !(lossless && container == Container::Jpeg);
        let problem = match ENDINGS.iter().find(is_named) {
            Some(&(_, container)) if suits(container) => return Ok(container),
            Some((_, Container::Jpeg)) if lossless => {
                "JPEG is lossy, and would change the known pixels".into()
            }
            Some(_) => {
                let ([height, width, channels], number) =
                    (self.shape, format!("{:?}", self.number).to_lowercase());
                let alpha = if self.has_alpha { ", with opacity" } else { "" };
                format!(
                    "that format cannot hold {height}x{width} pixels in {} of {number}{alpha}",
                    counted(channels, "channel")
                )
            }
            None => "found no format that striate writes".into(),
        };
        let mut suited: Vec<_> =
            ENDINGS.into_iter().filter(|&(_, container)| suits(container)).collect();
        suited.dedup_by_key(|&mut (_, container)| container);
        let endings: Vec<&str> = suited.into_iter().map(|(ending, _)| ending).collect();
        Err(Error::file(
            path,
            format!("{problem}; expected a name that ends in .{}", endings.join(" or .")),
        ))
    }

    fn fits(&self, container: Container) -> bool {
        let [height, width, channels] = self.shape;
        let is_ordinary = matches!(channels - usize::from(self.has_alpha), 1 | 3);
        let (bytes, words) = (self.number == Number::U8, self.number == Number::U16);
        match container {
            Container::Npy => true,
            Container::Tiff => self.bytes.len() < 4_000_000_000 && channels < 1 << 16,
            Container::Png => is_ordinary && (bytes || words),
            Container::Pnm => is_ordinary && (bytes || words) && !self.has_alpha,
            Container::Bmp => is_ordinary && bytes && !self.has_alpha,
            Container::WebP => is_ordinary && bytes && height.max(width) < 1 << 14,
            Container::Jpeg => {
                is_ordinary && bytes && !self.has_alpha && height.max(width) < 1 << 16
            }
        }
    }

    /// The narrowest floats that hold every value exactly.
    fn floats(&self) -> Self {
        let values = (0..self.len()).map(|index| self.get(index));
        let (number, bytes) = match self.number {
            Number::F32 | Number::F64 => (self.number, self.bytes.clone()),
            _ if Element::native(self.number).size() > 2 => {
                (Number::F64, values.flat_map(f64::to_ne_bytes).collect())
            }
            _ => (Number::F32, values.flat_map(|value| (value as f32).to_ne_bytes()).collect()),
        };
        Self { number, bytes, white: None, profile: None, ..*self }
    }

    fn encode(&self, mut encoder: impl ImageEncoder) -> Result<(), Failure> {
        use ExtendedColorType::*;
        let [height, width, channels] = self.shape;
        let colours = if self.number == Number::U8 {
            [L8, La8, Rgb8, Rgba8]
        } else {
            [L16, La16, Rgb16, Rgba16]
        };
        if let Some(profile) = &self.profile {
            // BMP has no place for one.
            let _ = encoder.set_icc_profile(profile.clone());
        }
        Ok(encoder.write_image(
            &self.bytes,
            width.try_into()?,
            height.try_into()?,
            colours[channels - 1],
        )?)
    }

    fn write_pnm(&self, file: &mut AtomicFile) -> Result<(), Failure> {
        let [height, width, channels] = self.shape;
        let white = self.white.map_or(Element::native(self.number).white(), f32::from);
        writeln!(file, "P{}\n{width} {height}\n{white}", if channels == 1 { 5 } else { 6 })?;
        if self.number == Number::U8 {
            return Ok(file.write_all(&self.bytes)?);
        }
        let mut levels = self.bytes.as_chunks().0.iter().map(|&level| u16::from_ne_bytes(level));
        Ok(levels.try_for_each(|level| file.write_all(&level.to_be_bytes()))?)
    }

    fn write_npy(&self, file: &mut AtomicFile) -> Result<(), Failure> {
        let dtype = match self.number {
            Number::F32 => npy::FLOAT.into(),
            Number::F64 => npy::FLOAT.replace('4', "8"),
            _ => return self.floats().write_npy(file),
        };
        let order = [[2, 0, 1], [0, 2, 1], [0, 1, 2]][self.channel_axis.unwrap_or(2)];
        let axes = if self.channel_axis.is_some() { 3 } else { 2 };
        file.write_all(&npy::header(&dtype, &order.map(|axis| self.shape[axis])[..axes]))?;
        let bytes: Cow<[u8]> = if order == [0, 1, 2] {
            self.bytes[..].into()
        } else {
            permuted(&self.bytes, self.shape, order).into()
        };
        Ok(file.write_all(&bytes)?)
    }

    /// One uncompressed strip. The tiff crate's own image writer knows only some depths and channels.
    fn write_tiff(&self, file: &mut AtomicFile) -> Result<(), Failure> {
        let ([height, width, channels], element) = (self.shape, Element::native(self.number));
        let is_rgb = channels - usize::from(self.has_alpha) == 3;
        let mut extras = vec![0u16; channels - if is_rgb { 3 } else { 1 }];
        if let (true, Some(last)) = (self.has_alpha, extras.last_mut()) {
            *last = 2;
        }
        let format: u16 = match self.number {
            Number::I8 | Number::I16 | Number::I32 | Number::I64 => 2,
            _ if element.is_float() => 3,
            _ => 1,
        };
        let mut encoder = TiffEncoder::new(file)?;
        let mut page = encoder.image_directory()?;
        let start = page.write_data(&self.bytes[..])?;
        // What follows must start on a word.
        page.write_data(&[0u8; 4][self.bytes.len() % 4..])?;
        for (tag, value) in [
            (Tag::ImageWidth, width),
            (Tag::ImageLength, height),
            (Tag::RowsPerStrip, height),
            (Tag::StripOffsets, start as usize),
            (Tag::StripByteCounts, self.bytes.len()),
        ] {
            page.write_tag(tag, u32::try_from(value)?)?;
        }
        for (tag, values) in [
            (Tag::Compression, vec![1]),
            (Tag::PhotometricInterpretation, vec![if is_rgb { 2 } else { 1 }]),
            (Tag::SamplesPerPixel, vec![channels as u16]),
            (Tag::BitsPerSample, vec![8 * element.size() as u16; channels]),
            (Tag::SampleFormat, vec![format; channels]),
            (Tag::ExtraSamples, extras),
        ] {
            if !values.is_empty() {
                page.write_tag(tag, &values[..])?;
            }
        }
        if let Some(profile) = &self.profile {
            let entry = page.write_entry_bytes(Type::UNDEFINED, profile)?;
            page.extend_from(&[(Tag::IccProfile, entry)].into_iter().collect());
        }
        Ok(page.finish()?)
    }
}

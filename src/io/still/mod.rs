//! One picture, kept as its file had it, so that it can be changed and written back.

mod write;

use std::path::Path;

use half::f16;
use ndarray::Array2;

use super::array::{ArrayFile, RawArray};
use super::element::{Element, Number};
use super::format::Format;
use super::npy;
use super::picture::{self, Page, permuted};
use crate::error::{Error, Result, require};
use crate::signal::Shape;

/// One upright picture in its file's own units and type of number, with any opacity and colour
/// profile. A [`Dataset`](super::Dataset) gives none of these.
///
/// ```
/// use striate::{io::Picture, task::Denoiser};
///
/// # let folder = tempfile::tempdir()?;
/// # let (noisy, clean) = (folder.path().join("noisy.pgm"), folder.path().join("clean.png"));
/// # std::fs::write(&noisy, "P2 3 2 255 10 12 11 9 14 10")?;
/// let picture = Picture::open(noisy)?;
/// Denoiser::default().denoise_picture(&picture)?.image.save(clean)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Picture {
    /// The height, width and channels.
    shape: [usize; 3],
    number: Number,
    /// In this machine's byte order.
    bytes: Vec<u8>,
    /// The level of white, if the file states a lower one than its type of number has.
    white: Option<u16>,
    has_alpha: bool,
    profile: Option<Vec<u8>>,
    /// Where an array of it has its channels, if it has an axis for them.
    channel_axis: Option<usize>,
}

/// Runs `$body` with `$type` bound to the primitive that holds a [`Number`], or else `$half`.
macro_rules! with_type {
    ($number:expr, $type:ident => $body:expr, $half:expr) => {
        with_type!($number, $type => $body, $half, U8 u8 Bool u8 U16 u16 U32 u32 U64 u64 I8 i8 I16 i16 I32 i32 I64 i64 F32 f32 F64 f64)
    };
    ($number:expr, $type:ident => $body:expr, $half:expr, $($name:ident $primitive:ident)*) => {
        match $number {
            $(Number::$name => {
                type $type = $primitive;
                $body
            })*
            Number::F16 => $half,
        }
    };
}

impl Picture {
    /// Reads an image file, or a `.npy` array whose first or last axis holds up to 4 channels.
    ///
    /// # Errors
    /// If the file cannot be read, or does not hold exactly one picture.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, None)
    }

    /// As [`Picture::open`], and told which of an array's three axes, from 0, holds the channels.
    ///
    /// # Errors
    /// As [`Picture::open`], or if the file has no such axis.
    pub fn open_with(path: impl AsRef<Path>, channel_axis: Option<usize>) -> Result<Self> {
        let path = path.as_ref();
        let picture = match Format::of(path)? {
            Some(Format::Npy) => Self::of_array(path, channel_axis)?,
            Some(Format::Picture) | None => {
                require(channel_axis.is_none(), "channel-axis", "an image file", "a .npy array")?;
                Self::of_image(path)?
            }
            Some(_) => {
                let problem =
                    format!("found another kind of file, expected .npy or {}", picture::READABLE);
                return Err(Error::file(path, problem));
            }
        };
        let is_vast = |index| picture.get(index).abs() >= 2f64.powi(53);
        if matches!(picture.number, Number::U64 | Number::I64) && (0..picture.len()).any(is_vast) {
            return Err(Error::file(path, "found integers of 2^53 or more, expected smaller ones"));
        }
        Ok(picture)
    }

    fn of_image(path: &Path) -> Result<Self> {
        let mut first = None;
        picture::read_pages(path, |page| match first.replace(page) {
            None => Ok(()),
            Some(_) => {
                Err(Error::file(path, "found several pages or frames, expected one picture").into())
            }
        })?;
        let Page { mut pixels, has_alpha, profile, stated_white, .. } =
            first.ok_or_else(|| Error::file(path, "found no picture"))?;
        if pixels.white < pixels.element.white() {
            pixels.bytes.iter_mut().for_each(|level| {
                *level = (f32::from(*level) * 255.0 / pixels.white).round() as u8
            });
        }
        let ([_, height, width], channels) = (pixels.shape.dims, pixels.shape.channels);
        // A profile for inks does not fit the colours that they were turned into.
        let space: &[u8] = if channels < 3 { b"GRAY" } else { b"RGB " };
        let full = pixels.element.white();
        let mut picture = Self {
            white: stated_white.filter(|&white| f32::from(white) < full),
            shape: [height, width, channels],
            number: pixels.element.number,
            bytes: pixels.bytes,
            has_alpha: has_alpha && channels > 1,
            profile: profile.filter(|profile| profile.get(16..20) == Some(space)),
            channel_axis: (channels > 1).then_some(2),
        };
        // The decoder has stretched the levels to fill their type.
        if let Some(white) = picture.white {
            picture.rescale(f64::from(white) / f64::from(full));
        }
        Ok(picture)
    }

    fn of_array(path: &Path, channel_axis: Option<usize>) -> Result<Self> {
        let RawArray { header, bytes } = ArrayFile::open(path, npy::read_header)?.read(path)?;
        let (lengths, channel_axis) = match (&header.shape[..], channel_axis) {
            (&[height, width], None) => ([height, width, 1], None),
            (&[a, b, c], Some(0..3)) => ([a, b, c], channel_axis),
            (&[a, b, c], None) if a.min(c) <= 4 => ([a, b, c], Some(if c <= 4 { 2 } else { 0 })),
            (shape, _) => {
                let expected = "one image: two axes, or three with up to 4 channels first or last; for more, name their axis with --channel-axis";
                return Err(Error::file(
                    path,
                    format!("found shape {shape:?}, expected {expected}"),
                ));
            }
        };
        Shape::new(&lengths).map_err(|error| error.at(path.display()))?;
        let (Element { number, big_endian }, mut bytes) = (header.element, bytes.into_vec());
        if big_endian != Element::native(number).big_endian {
            bytes.chunks_mut(header.element.size()).for_each(<[u8]>::reverse);
        }
        let order = [[1, 2, 0], [0, 2, 1], [0, 1, 2]][channel_axis.unwrap_or(2)];
        let bytes = match order {
            _ if header.column_major => {
                permuted(&bytes, [lengths[2], lengths[1], lengths[0]], order.map(|axis| 2 - axis))
            }
            [0, 1, 2] => bytes,
            _ => permuted(&bytes, lengths, order),
        };
        let shape = order.map(|axis| lengths[axis]);
        let has_alpha = number == Number::U8 && matches!(shape[2], 2 | 4);
        Ok(Self { shape, number, bytes, white: None, has_alpha, profile: None, channel_axis })
    }

    /// The height, the width and the number of channels, opacity included.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// Whether the last channel is opacity. In an array, that is the last of 2 or 4 channels of bytes.
    pub fn has_alpha(&self) -> bool {
        self.has_alpha
    }

    /// The value at a row, column and channel, in the file's own units.
    ///
    /// # Panics
    /// If there is no such place.
    pub fn value(&self, at: [usize; 3]) -> f64 {
        self.get(self.index(at))
    }

    /// Sets a value to the nearest that the picture's type can hold.
    pub(crate) fn set_value(&mut self, at: [usize; 3], value: f64) {
        self.set(self.index(at), value);
    }

    fn set(&mut self, index: usize, value: f64) {
        let element = Element::native(self.number);
        let value = self.white.map_or(value, |white| value.min(white.into()));
        let value = if element.is_float() { value } else { value.round() };
        let bytes = &mut self.bytes[index * element.size()..][..element.size()];
        with_type!(
            self.number,
            Type => bytes.copy_from_slice(&(value as Type).to_ne_bytes()),
            bytes.copy_from_slice(&f16::from_f64(value).to_ne_bytes())
        );
    }

    /// As a mask: true where it is [marked](super::marked). A pixel is as bright as its greatest
    /// colour, times its opacity.
    pub fn white_pixels(&self) -> Array2<bool> {
        let marked = super::marked(self.brightness().view().into_dyn());
        marked
            .ok()
            .and_then(|marked| marked.into_dimensionality().ok())
            .expect("it is a picture of levels")
    }

    pub(super) fn brightness(&self) -> Array2<f64> {
        let [height, width, channels] = self.shape;
        Array2::from_shape_fn((height, width), |(y, x)| {
            let level = |channel| self.value([y, x, channel]).max(0.0).min(f32::MAX.into());
            let colours = (0..channels - usize::from(self.has_alpha)).map(level);
            colours.fold(0.0, f64::max) * if self.has_alpha { level(channels - 1) } else { 1.0 }
        })
    }

    /// Multiplies every value by `factor`.
    fn rescale(&mut self, factor: f64) {
        for index in 0..self.len() {
            self.set(index, factor * self.get(index));
        }
    }

    fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn index(&self, [y, x, channel]: [usize; 3]) -> usize {
        assert!(x < self.shape[1] && channel < self.shape[2], "the place is outside the picture");
        (y * self.shape[1] + x) * self.shape[2] + channel
    }

    #[allow(clippy::unnecessary_cast, reason = "one of the types is f64 already")]
    fn get(&self, index: usize) -> f64 {
        with_type!(
            self.number,
            Type => Type::from_ne_bytes(self.bytes.as_chunks().0[index]) as f64,
            f16::from_ne_bytes(self.bytes.as_chunks().0[index]).into()
        )
    }
}

impl std::fmt::Debug for Picture {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Picture({:?} of {:?})", self.shape, self.number)
    }
}

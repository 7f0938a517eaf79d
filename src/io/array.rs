//! Arrays as files store them, and the samples that they hold.

use std::io::Read;
use std::ops::Range;

use ndarray::{ArrayViewD, ShapeBuilder};
use rayon::prelude::*;

use super::axes::Axes;
use super::element::{Element, Number};
use crate::error::{Error, Result};
use crate::limits;
use crate::signal::{Sample, Shape, Source};

/// An array whose axes have no meaning yet.
pub(super) struct RawArray {
    pub element: Element,
    pub shape: Vec<usize>,
    /// Whether the first axis varies fastest, as in Fortran and MATLAB.
    pub column_major: bool,
    pub bytes: Vec<u8>,
}

impl RawArray {
    /// Reads the values that a header announced. Memory is touched only as they really arrive.
    pub fn read(
        mut reader: impl Read,
        element: Element,
        shape: Vec<usize>,
        column_major: bool,
    ) -> Result<Self, String> {
        let size = shape
            .iter()
            .fold(element.size() as u64, |size, &length| size.saturating_mul(length as u64));
        if size > limits::ARRAY_BYTES {
            return Err(format!(
                "found shape {shape:?}, expected at most {} bytes of values",
                limits::ARRAY_BYTES
            ));
        }
        let mut bytes = Vec::with_capacity(size.min(1 << 28) as usize + 1);
        // Asking for a byte more also makes gzip verify its checksum.
        let read = (&mut reader).take(size + 1).read_to_end(&mut bytes);
        let found = bytes.len() as u64;
        match read {
            Err(error) => Err(format!(
                "the file is damaged or cut short after {found} of {size} bytes of values ({error})"
            )),
            Ok(_) if found < size => Err(format!(
                "the file is cut short: found {found} bytes of values, expected {size} for shape {shape:?}"
            )),
            Ok(_) if found > size => Err(format!(
                "found more bytes of values than the {size} expected for shape {shape:?}"
            )),
            Ok(_) => Ok(Self { element, shape, column_major, bytes }),
        }
    }

    /// Gives the axes their meaning: that of `axes`, or else the usual one.
    pub fn into_samples(self, axes: Option<&Axes>) -> Result<StoredArray, String> {
        if self.bytes.is_empty() {
            return Err(format!("found shape {:?}, expected at least one value", self.shape));
        }
        self.check_range()?;
        let arranged = match self.element.size() {
            1 => self.arrange::<1>(axes),
            2 => self.arrange::<2>(axes),
            4 => self.arrange::<4>(axes),
            _ => self.arrange::<8>(axes),
        };
        let array = arranged.map_err(Error::problem)?;
        array.check_finite().map_err(|error| error.to_string())?;
        Ok(array)
    }

    /// Doubles may be too large for `f32`, or so small that they would all become zero.
    fn check_range(&self) -> Result<(), String> {
        let doubles =
            self.bytes.as_chunks().0.iter().take_while(|_| self.element.number == Number::F64);
        let read = if self.element.big_endian { f64::from_be_bytes } else { f64::from_le_bytes };
        match doubles
            .map(|&bytes| read(bytes).abs())
            .filter(|size| size.is_finite())
            .fold(0.0, f64::max)
        {
            0.0 | 1e-36..=3e38 => Ok(()),
            largest => Err(format!(
                "found {largest:.1e} as the largest value, expected 1e-36 to 3e38 for 32-bit floats; scale them"
            )),
        }
    }

    fn arrange<const SIZE: usize>(self, axes: Option<&Axes>) -> Result<StoredArray> {
        let elements = self.bytes.as_chunks::<SIZE>().0;
        let view = ArrayViewD::from_shape(self.shape.clone().set_f(self.column_major), elements);
        let view = Axes::arrange(axes, view.expect("the bytes fill the shape"))?;
        let (len, shape) = (view.shape()[0], Shape::new(&view.shape()[1..])?);
        let reordered =
            (!view.is_standard_layout()).then(|| view.as_standard_layout().into_owned());
        let bytes = reordered
            .map_or(self.bytes, |array| array.into_raw_vec_and_offset().0.into_flattened());
        let white = if shape.axes >= 2 { self.element.white() } else { 1.0 };
        Ok(StoredArray { element: self.element, white, shape, len, bytes })
    }

    /// The values, as the names of classes.
    pub fn labels(&self) -> Vec<String> {
        let mut values = Vec::new();
        self.element.decode(&self.bytes, &mut values);
        values.iter().map(f32::to_string).collect()
    }
}

/// The place of the array to read, among those of a file: the one named, or else the only one that
/// is more than a list of numbers.
pub(super) fn choose_variable(
    arrays: &[(&str, &[usize])],
    wanted: Option<&str>,
) -> Result<usize, String> {
    let is_wanted = |(name, shape): &(&str, &[usize])| match wanted {
        Some(wanted) => *name == wanted,
        None => arrays.len() == 1 || shape.iter().filter(|&&length| length > 1).count() > 1,
    };
    let mut found = arrays.iter().enumerate().filter(|(_, array)| is_wanted(array));
    found.next().filter(|_| found.next().is_none()).map(|(at, _)| at).ok_or_else(|| {
        let listed: Vec<String> =
            arrays.iter().map(|(name, shape)| format!("{name} {shape:?}")).collect();
        if arrays.is_empty() {
            "found no array of numbers".into()
        } else {
            format!("found {}; name one with --variable NAME", listed.join(", "))
        }
    })
}

/// Samples of one shape, one after another, in the type that their file had.
pub(super) struct StoredArray {
    pub element: Element,
    /// What the values are divided by.
    pub white: f32,
    pub shape: Shape,
    pub len: usize,
    pub bytes: Vec<u8>,
}

impl StoredArray {
    pub fn of_floats(shape: Shape, len: usize, values: &[f32]) -> Self {
        Self {
            element: Element::native(Number::F32),
            white: 1.0,
            shape,
            len,
            bytes: bytemuck::cast_slice(values).to_vec(),
        }
    }

    /// One image with values in [0, 1], stored in 8 bits or, if `deep`, in 16.
    pub fn quantised(shape: Shape, values: &[f32], deep: bool) -> Self {
        let element = Element::native(if deep { Number::U16 } else { Number::U8 });
        let levels = values.iter().map(|value| value * element.white() + 0.5);
        let bytes = if deep {
            levels.flat_map(|level| (level as u16).to_ne_bytes()).collect()
        } else {
            levels.map(|level| level as u8).collect()
        };
        Self { element, white: element.white(), shape, len: 1, bytes }
    }

    fn decode(&self, shape: Shape, first_value: usize) -> Result<Sample> {
        let (size, mut values) = (self.element.size(), Vec::new());
        self.element.decode_scaled(
            &self.bytes[first_value * size..][..shape.values() * size],
            self.white,
            &mut values,
        );
        Sample::checked(shape, values)
    }

    pub fn check_finite(&self) -> Result<()> {
        let suspects = (0..if self.element.is_float() { self.len } else { 0 }).into_par_iter();
        suspects
            .find_map_first(|index| {
                self.read(index).map_err(|error| error.at(self.name(index))).err()
            })
            .map_or(Ok(()), Err)
    }
}

impl Source for StoredArray {
    fn len(&self) -> usize {
        self.len
    }

    fn shape(&self, _: usize) -> Shape {
        self.shape
    }

    fn read(&self, index: usize) -> Result<Sample, Error> {
        self.decode(self.shape, index * self.shape.values())
    }

    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        self.decode(
            self.shape.with_frames(frames.len()),
            index * self.shape.values() + self.shape.with_frames(frames.start).values(),
        )
    }

    fn name(&self, index: usize) -> String {
        format!("{} {index}", if self.shape.axes == 0 { "row" } else { "sample" })
    }
}

//! Arrays as files store them, and the samples that they hold.

use std::io::Read;

use ndarray::{ArrayViewD, ShapeBuilder};
use rayon::prelude::*;

use super::axes::Axes;
use super::element::Element;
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

    fn arrange<const SIZE: usize>(self, axes: Option<&Axes>) -> Result<StoredArray> {
        let elements = self.bytes.as_chunks::<SIZE>().0;
        let view = ArrayViewD::from_shape(self.shape.clone().set_f(self.column_major), elements);
        let view = Axes::arrange(axes, view.expect("the bytes fill the shape"))?;
        let (len, shape) = (view.shape()[0], Shape::new(&view.shape()[1..])?);
        let reordered =
            (!view.is_standard_layout()).then(|| view.as_standard_layout().into_owned());
        let bytes = reordered
            .map_or(self.bytes, |array| array.into_raw_vec_and_offset().0.into_flattened());
        Ok(StoredArray { element: self.element, shape, len, bytes })
    }
}

/// Samples of one shape, one after another, in the type that their file had.
pub(super) struct StoredArray {
    pub element: Element,
    pub shape: Shape,
    pub len: usize,
    pub bytes: Vec<u8>,
}

impl StoredArray {
    fn check_finite(&self) -> Result<()> {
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
        let size = self.shape.values() * self.element.size();
        let mut values = Vec::new();
        self.element.decode(&self.bytes[index * size..][..size], &mut values);
        let white = self.element.white();
        if self.shape.axes >= 2 && white != 1.0 {
            values.iter_mut().for_each(|value| *value /= white);
        }
        Sample::checked(self.shape, values)
    }

    fn name(&self, index: usize) -> String {
        format!("{} {index}", if self.shape.axes == 0 { "row" } else { "sample" })
    }
}

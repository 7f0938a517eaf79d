//! A borrowed array as a source.

use std::ops::Range;

use ndarray::{ArrayView, ArrayView2, ArrayView3, ArrayViewD, Axis, Dimension};

use super::{Sample, Shape, Shapes, Source};
use crate::error::Result;
use crate::kernel::prefetch;

/// The slices of a borrowed array along its first axis, in any memory layout.
///
/// ```
/// use ndarray::Array3;
/// use striate::{ArraySource, Source};
///
/// let digits = Array3::zeros((100, 28, 28));
/// let source = ArraySource::grey(digits.view())?;
/// assert_eq!((source.len(), source.shape(0).to_vec()), (100, vec![28, 28, 1]));
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ArraySource<'a> {
    values: Values<'a>,
    len: usize,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Values<'a> {
    Single(ArrayViewD<'a, f32>),
    Double(ArrayViewD<'a, f64>),
}

impl<'a> ArraySource<'a> {
    /// From an array whose axes are the samples, up to three grid axes, and the channels.
    ///
    /// # Errors
    /// If [`Shape::new`] refuses the shape of a sample.
    pub fn new<D: Dimension>(array: ArrayView<'a, f32, D>) -> Result<Self> {
        Self::of(array.raw_dim().slice(), Values::Single(array.into_dyn()))
    }

    /// As [`ArraySource::new`], from doubles. They keep their detail however far from zero they lie.
    ///
    /// # Errors
    /// As [`ArraySource::new`].
    pub fn of_doubles<D: Dimension>(array: ArrayView<'a, f64, D>) -> Result<Self> {
        Self::of(array.raw_dim().slice(), Values::Double(array.into_dyn()))
    }

    fn of(lengths: &[usize], values: Values<'a>) -> Result<Self> {
        let shape = Shape::new(lengths.get(1..).unwrap_or_default())?;
        Ok(Self { values, len: lengths[0], shape })
    }

    /// From a table (samples × values).
    ///
    /// # Errors
    /// If it has no columns.
    pub fn rows(rows: ArrayView2<'a, f32>) -> Result<Self> {
        Self::new(rows)
    }

    /// From grey images (samples × height × width).
    ///
    /// # Errors
    /// If they have no pixels.
    pub fn grey(images: ArrayView3<'a, f32>) -> Result<Self> {
        Self::new(images.insert_axis(Axis(3)))
    }

    fn narrowed(&self, index: usize, frames: Option<Range<usize>>) -> Result<Sample> {
        let mut shape = self.shape;
        if let Some(frames) = &frames {
            shape = Shape::new(&[&[frames.len()], &shape.to_vec()[1..]].concat())?;
        }
        let values = match &self.values {
            Values::Single(array) => copy(array, index, frames, |value| value),
            Values::Double(array) => copy(array, index, frames, |value| value as f32),
        };
        Sample::checked(shape, values).map_err(|error| error.at(self.name(index)))
    }
}

/// The values of one sample, or of some of its frames.
fn copy<T: Copy, U>(
    array: &ArrayViewD<T>,
    index: usize,
    frames: Option<Range<usize>>,
    convert: impl Fn(T) -> U,
) -> Vec<U> {
    let of_slice = |values: &[T]| values.iter().map(|&value| convert(value)).collect();
    if let (Some(values), None) = (array.as_slice(), &frames) {
        let size = values.len() / array.len_of(Axis(0));
        return of_slice(&values[index * size..][..size]);
    }
    let mut sample = array.index_axis(Axis(0), index);
    if let Some(frames) = frames {
        sample.slice_axis_inplace(Axis(0), frames.into());
    }
    match sample.as_slice() {
        Some(values) => of_slice(values),
        None => sample.iter().map(|&value| convert(value)).collect(),
    }
}

impl Source for ArraySource<'_> {
    fn len(&self) -> usize {
        self.len
    }

    fn shape(&self, _: usize) -> Shape {
        self.shape
    }

    fn shapes(&self) -> Shapes<'_> {
        Box::new((!self.is_empty()).then_some((self.len(), self.shape)).into_iter())
    }

    fn prefetch(&self, index: usize) {
        if let Values::Single(array) = &self.values
            && let Some(values) = array.as_slice()
        {
            let size = self.shape.values();
            prefetch(values[index * size..].as_ptr(), size);
        }
    }

    fn read(&self, index: usize) -> Result<Sample> {
        self.narrowed(index, None)
    }

    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        self.narrowed(index, Some(frames))
    }

    fn is_quick_to_read(&self) -> bool {
        true
    }

    fn read_doubles(&self, index: usize) -> Result<Option<Vec<f64>>> {
        Ok(match &self.values {
            Values::Single(_) => None,
            Values::Double(array) => Some(copy(array, index, None, |value| value)),
        })
    }

    fn name(&self, index: usize) -> String {
        format!("{} {index}", if self.shape.axes == 0 { "row" } else { "sample" })
    }
}

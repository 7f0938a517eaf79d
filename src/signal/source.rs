//! Where samples come from.

use std::ops::Range;

use ndarray::{ArrayView, ArrayView2, ArrayView3, ArrayViewD, Axis, Dimension};
use rayon::prelude::*;

use super::{Sample, Shape};
use crate::error::{Error, Result};
use crate::kernel::prefetch;

/// Stretches of samples that have one shape, in order: how many there are, and the shape.
pub type Shapes<'a> = Box<dyn Iterator<Item = (usize, Shape)> + 'a>;

/// Samples that can be read in any order, more than once, from many threads.
///
/// Training reads a few at a time, so a source need not hold them in memory. `Vec<Sample>`,
/// [`ArraySource`] and [`Dataset`](crate::io::Dataset) are sources.
pub trait Source: Sync {
    /// The number of samples.
    fn len(&self) -> usize;

    /// Whether there are none.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The shape that [`Source::read`] will give. It is asked for often, so it must be quick.
    fn shape(&self, index: usize) -> Shape;

    /// Every sample's shape. A source of very many saves time by giving them in long stretches.
    fn shapes(&self) -> Shapes<'_> {
        Box::new((0..self.len()).map(|index| (1, self.shape(index))))
    }

    /// A sample, the same every time.
    ///
    /// # Errors
    /// If it cannot be read, or holds a value that is not finite.
    fn read(&self, index: usize) -> Result<Sample>;

    /// Every sample, read on rayon's current threads.
    ///
    /// # Errors
    /// As [`Source::read`], for the first that fails.
    fn read_all(&self) -> Result<Vec<Sample>> {
        let samples: Vec<_> = (0..self.len()).into_par_iter().map(|at| self.read(at)).collect();
        samples.into_iter().collect()
    }

    /// A hint that a small sample is about to be read, so that many can be on their way from memory at once.
    fn prefetch(&self, _index: usize) {}

    /// Some frames of a sample that is video. Long clips are only ever read through this.
    ///
    /// # Errors
    /// As [`Source::read`].
    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        Sample::new(self.read(index)?.view().slice_axis(Axis(0), frames.into()))
    }

    /// A number that changes when the values do, by which a checkpoint knows its data again. By
    /// default it takes reading them all.
    ///
    /// # Errors
    /// As [`Source::read`].
    fn checksum(&self) -> Result<u32> {
        let add = |mut hasher: crc32fast::Hasher, index| {
            let mut add = |sample: Sample| hasher.update(bytemuck::cast_slice(&sample.values));
            match *self.shape(index).grid() {
                [frames, _, _] => {
                    (0..frames).try_for_each(|at| self.read_frames(index, at..at + 1).map(&mut add))
                }
                _ => self.read(index).map(add),
            }
            .map(|()| hasher)
        };
        let hashers = (0..self.len()).into_par_iter().try_fold(Default::default, add);
        let joined = hashers.try_reduce(Default::default, |mut all, next| {
            all.combine(&next);
            Ok(all)
        });
        Ok(joined?.finalize())
    }

    /// What error messages call a sample.
    fn name(&self, index: usize) -> String {
        format!("sample {index}")
    }
}

impl Source for Vec<Sample> {
    fn len(&self) -> usize {
        self.len()
    }

    fn shape(&self, index: usize) -> Shape {
        self[index].shape
    }

    fn read(&self, index: usize) -> Result<Sample> {
        Ok(self[index].clone())
    }

    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        Sample::new(self[index].view().slice_axis(Axis(0), frames.into()))
    }
}

/// Some of a source's samples.
pub(crate) struct Subset<'a> {
    pub source: &'a dyn Source,
    pub indices: &'a [usize],
}

impl Source for Subset<'_> {
    fn len(&self) -> usize {
        self.indices.len()
    }

    fn shape(&self, index: usize) -> Shape {
        self.source.shape(self.indices[index])
    }

    fn read(&self, index: usize) -> Result<Sample> {
        self.source.read(self.indices[index])
    }

    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        self.source.read_frames(self.indices[index], frames)
    }

    fn name(&self, index: usize) -> String {
        self.source.name(self.indices[index])
    }
}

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
    array: ArrayViewD<'a, f32>,
    shape: Shape,
}

impl<'a> ArraySource<'a> {
    /// From an array whose axes are the samples, up to three grid axes, and the channels.
    ///
    /// # Errors
    /// If [`Shape::new`] refuses the shape of a sample.
    pub fn new<D: Dimension>(array: ArrayView<'a, f32, D>) -> Result<Self> {
        let shape = Shape::new(array.shape().get(1..).unwrap_or_default())?;
        Ok(Self { array: array.into_dyn(), shape })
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
}

impl Source for ArraySource<'_> {
    fn len(&self) -> usize {
        self.array.len_of(Axis(0))
    }

    fn shape(&self, _: usize) -> Shape {
        self.shape
    }

    fn shapes(&self) -> Shapes<'_> {
        Box::new((!self.is_empty()).then_some((self.len(), self.shape)).into_iter())
    }

    fn prefetch(&self, index: usize) {
        let size = self.shape.values();
        self.array.as_slice().inspect(|values| prefetch(values[index * size..].as_ptr(), size));
    }

    fn read(&self, index: usize) -> Result<Sample> {
        let sample = match self.array.as_slice() {
            Some(values) => {
                let size = self.shape.values();
                Sample::checked(self.shape, values[index * size..][..size].to_vec())
            }
            None => Sample::new(self.array.index_axis(Axis(0), index)),
        };
        sample.map_err(|error: Error| error.at(self.name(index)))
    }

    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        let clip = self.array.index_axis(Axis(0), index);
        Sample::new(clip.slice_axis(Axis(0), frames.into()))
            .map_err(|error| error.at(self.name(index)))
    }

    fn name(&self, index: usize) -> String {
        format!("{} {index}", if self.shape.axes == 0 { "row" } else { "sample" })
    }
}

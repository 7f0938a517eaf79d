//! A sample: a grid of channel vectors.

use std::fmt;

use ndarray::{ArrayD, ArrayView, ArrayView2, ArrayViewD, Axis, Dimension};

use super::{Dims, Size, check_sample_rate, volume};
use crate::error::{Error, Result, counted, require};
use crate::kernel::all_finite;
use crate::limits;

/// The grid and the channels of a [`Sample`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub(crate) axes: usize,
    pub(crate) dims: Dims,
    pub(crate) channels: usize,
    /// For a sound its samples a second, and otherwise 0.
    pub(crate) rate: u32,
}

impl Shape {
    /// From the lengths of an array: up to three grid axes (time, y, x), then the channels.
    ///
    /// # Errors
    /// If there are no lengths or more than four, one is 0, or their product is past
    /// [`limits::SAMPLE_VALUES`].
    pub fn new(lengths: &[usize]) -> Result<Self> {
        let refuse = |expected: &str| {
            Error::data("sample", format!("found shape {lengths:?}, expected {expected}"))
        };
        let Some((&channels, grid)) = lengths.split_last().filter(|(_, grid)| grid.len() <= 3)
        else {
            return Err(refuse("up to three grid axes and then the channels"));
        };
        let values = lengths.iter().fold(1usize, |product, &length| product.saturating_mul(length));
        if !(1..=limits::SAMPLE_VALUES).contains(&values) {
            return Err(refuse(&format!("from 1 to {} values in a sample", limits::SAMPLE_VALUES)));
        }
        let mut dims = [1; 3];
        dims[3 - grid.len()..].copy_from_slice(grid);
        Ok(Self { axes: grid.len(), dims, channels, rate: 0 })
    }

    /// The grid's lengths in array order: none for a row, (y, x) for an image, (time, y, x) for video.
    pub fn grid(&self) -> &[usize] {
        &self.dims[3 - self.axes..]
    }

    /// The values in each cell of the grid.
    pub fn channels(&self) -> usize {
        self.channels
    }

    /// For a sound, its samples a second.
    pub fn sample_rate(&self) -> Option<u32> {
        (self.rate > 0).then_some(self.rate)
    }

    /// A clip of frames of this shape, which unlike a sample in memory may be of any length.
    pub(crate) fn with_frames(self, frames: usize) -> Self {
        Self { axes: 3, dims: [frames, self.dims[1], self.dims[2]], ..self }
    }

    /// The grid's lengths and then the channels.
    pub fn to_vec(&self) -> Vec<usize> {
        [self.grid(), &[self.channels]].concat()
    }

    /// The grid as people write it, with time last.
    pub fn size(&self) -> Size {
        Size::of(self.dims, self.axes)
    }

    /// The number of values in a sample.
    pub fn values(&self) -> usize {
        volume(self.dims).saturating_mul(self.channels)
    }

    /// What samples with this many grid axes are called.
    pub fn kind(&self) -> &'static str {
        if self.rate > 0 { "sounds" } else { ["rows", "sequences", "images", "video"][self.axes] }
    }

    /// Whether the channels are grey, or red, green and blue, so that one can be made the other.
    pub(crate) fn is_picture(&self) -> bool {
        self.axes >= 2 && matches!(self.channels, 1 | 3)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.axes, self.channels) {
            (0, values) => write!(f, "{}", counted(values, "value")),
            (1, channels) if self.rate > 0 => write!(
                f,
                "{} samples at {} Hz, {}",
                self.size(),
                self.rate,
                counted(channels, "channel")
            ),
            (2.., 1) => write!(f, "{} grey", self.size()),
            (2.., 3) => write!(f, "{} colour", self.size()),
            (_, channels) => write!(f, "{} with {}", self.size(), counted(channels, "channel")),
        }
    }
}

/// A grid of channel vectors, with 0 to 3 grid axes and no value that is not finite.
///
/// A table row has no grid, a sound has time, an image has y and x, and a video has time, y and x.
/// A layer's output is a sample too, with a channel for each neuron.
///
/// ```
/// use ndarray::Array3;
/// use striate::Sample;
///
/// let photograph = Sample::new(Array3::zeros((480, 640, 3)).view())?;
/// assert_eq!(photograph.shape().to_string(), "480x640 colour");
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub(crate) shape: Shape,
    pub(crate) values: Vec<f32>,
}

impl Sample {
    /// Copies an array, in any memory layout, whose last axis is the channels.
    ///
    /// # Errors
    /// If [`Shape::new`] refuses its shape, or a value is not finite.
    pub fn new<D: Dimension>(array: ArrayView<f32, D>) -> Result<Self> {
        let shape = Shape::new(array.shape())?;
        let values =
            array.as_slice().map_or_else(|| array.iter().copied().collect(), <[f32]>::to_vec);
        Self::checked(shape, values)
    }

    /// Copies a grey image (height × width).
    ///
    /// # Errors
    /// As [`Sample::new`].
    pub fn grey(image: ArrayView2<f32>) -> Result<Self> {
        Self::new(image.insert_axis(Axis(2)))
    }

    /// Marks a sequence (time × channels) as a sound, which a hierarchy brings to its own rate.
    ///
    /// # Errors
    /// If it has another number of grid axes, or the rate is 0 or past [`limits::SAMPLE_RATE`].
    pub fn with_sample_rate(mut self, rate: u32) -> Result<Self> {
        require(self.shape.axes == 1, "sample_rate", self.shape.kind(), "a sequence")?;
        check_sample_rate(rate, "sample_rate")?;
        self.shape.rate = rate;
        Ok(self)
    }

    pub(crate) fn checked(shape: Shape, values: Vec<f32>) -> Result<Self> {
        let sample = Self { shape, values };
        if all_finite(&sample.values) {
            return Ok(sample);
        }
        let view = sample.view();
        let (at, found) =
            view.indexed_iter().find(|(_, value)| !value.is_finite()).expect("one was seen");
        let place = match at.slice() {
            [column] => format!("column {column}"),
            [row, column, _] => format!("row {row}, column {column}"),
            [frame, row, column, _] => format!("frame {frame}, row {row}, column {column}"),
            other => format!("step {}", other[0]),
        };
        Err(Error::data("sample", format!("found {found} at {place}, expected finite numbers")))
    }

    pub(crate) fn zeros(shape: Shape) -> Self {
        Self { shape, values: vec![0.0; shape.values()] }
    }

    /// Its grid and channels.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The values, with the channels varying fastest.
    pub fn values(&self) -> &[f32] {
        &self.values
    }

    /// The values as an array: the grid axes, then the channels.
    pub fn view(&self) -> ArrayViewD<'_, f32> {
        ArrayViewD::from_shape(self.shape.to_vec(), &self.values)
            .expect("the values fill the shape")
    }

    /// As [`Sample::view`], but owned.
    pub fn into_array(self) -> ArrayD<f32> {
        ArrayD::from_shape_vec(self.shape.to_vec(), self.values).expect("the values fill the shape")
    }
}

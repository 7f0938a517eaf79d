//! A source, with what its caller knows of it.

use std::ops::Range;

use super::{Sample, Shape, Shapes, Source};
use crate::error::{Result, require};

/// A source with names for its columns, or brought to other units.
///
/// ```
/// use striate::{Described, Hierarchy, LayerRecipe, Recipe};
///
/// let digits = striate::io::Dataset::digits();
/// let strokes = LayerRecipe { blank: 0.2, ..LayerRecipe::spherical(16).over(10, 6) };
/// let from_0_to_255 = Described::new(&digits).rescaled(255.0)?;
/// let hierarchy = Hierarchy::train(&Recipe::new([strokes]), &from_0_to_255)?;
///
/// assert!(hierarchy.encode(&digits).is_err());
/// assert!(hierarchy.encode(&from_0_to_255).is_ok());
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone)]
pub struct Described<'a> {
    source: &'a dyn Source,
    names: Option<&'a [String]>,
    factor: Option<f64>,
    /// The columns that are read, in order, if not all as they are.
    order: Option<Vec<usize>>,
    /// Subtracted last, in double precision: from every value, or from each channel.
    origin: Option<Vec<f64>>,
}

impl<'a> Described<'a> {
    /// The source as it is.
    pub fn new(source: &'a dyn Source) -> Self {
        Self { source, names: source.columns(), factor: None, order: None, origin: None }
    }

    /// Gives a table's columns these names.
    ///
    /// # Errors
    /// If the samples are not rows with a value for each name.
    pub fn named(self, names: &'a [String]) -> Result<Self> {
        if let Some((_, shape)) = self.shapes().find(|(_, shape)| shape.to_vec() != [names.len()]) {
            let found = format!("{} names for {} of {shape}", names.len(), shape.kind());
            require(false, "columns", found, "one for each value of a row")?;
        }
        Ok(Self { names: Some(names), ..self })
    }

    /// Multiplies every value by `factor`. A model takes the result to be in its own units, however
    /// faint or strong it is, so 1 says that the data is right as it stands.
    ///
    /// # Errors
    /// If `factor` is not a positive, finite number.
    pub fn rescaled(self, factor: f64) -> Result<Self> {
        Self::check_factor(factor)?;
        Ok(Self { factor: Some(factor * self.factor.unwrap_or(1.0)), ..self })
    }

    pub(crate) fn check_factor(factor: f64) -> Result<()> {
        require(factor.is_normal() && factor > 0.0, "scale", factor, "a number above 0")
    }

    pub(crate) fn reordered(self, order: Vec<usize>) -> Self {
        Self { order: Some(order), names: None, ..self }
    }

    pub(crate) fn centred(self, origin: Option<&[f64]>) -> Self {
        Self { origin: origin.map(Vec::from), ..self }
    }

    fn own_shape(&self, shape: Shape) -> Shape {
        Shape { channels: self.order.as_ref().map_or(shape.channels, Vec::len), ..shape }
    }

    fn changes_values(&self) -> bool {
        self.order.is_some() || self.origin.is_some() || self.factor.is_some_and(|by| by != 1.0)
    }

    fn adjusted<T: Copy + Into<f64>, U>(&self, values: &[T], narrow: impl Fn(f64) -> U) -> Vec<U> {
        let factor = self.factor.unwrap_or(1.0);
        let origin = self.origin.as_deref().unwrap_or(&[0.0]).iter().cycle();
        let adjust = |(&value, origin): (&T, &f64)| narrow(factor * value.into() - origin);
        match &self.order {
            Some(order) => order.iter().map(|&at| &values[at]).zip(origin).map(adjust).collect(),
            None => values.iter().zip(origin).map(adjust).collect(),
        }
    }

    fn sample<T: Copy + Into<f64>>(&self, shape: Shape, values: &[T]) -> Result<Sample> {
        Sample::checked(self.own_shape(shape), self.adjusted(values, |value| value as f32))
    }

    fn changed(&self, index: usize, sample: Sample) -> Result<Sample> {
        // A sample of another shape than was promised is for the caller to refuse.
        if !self.changes_values() || sample.shape.channels != self.source.shape(index).channels {
            return Ok(sample);
        }
        self.sample(sample.shape, &sample.values).map_err(|error| error.at(self.name(index)))
    }
}

impl Source for Described<'_> {
    fn len(&self) -> usize {
        self.source.len()
    }

    fn shape(&self, index: usize) -> Shape {
        self.own_shape(self.source.shape(index))
    }

    fn shapes(&self) -> Shapes<'_> {
        Box::new(self.source.shapes().map(|(count, shape)| (count, self.own_shape(shape))))
    }

    fn read(&self, index: usize) -> Result<Sample> {
        // Passed straight on, since moving a narrow row costs a tenth of reading it.
        if !self.changes_values() {
            return self.source.read(index);
        }
        if self.origin.is_some()
            && let Some(doubles) = self.source.read_doubles(index)?
        {
            let sample = self.sample(self.source.shape(index), &doubles);
            return sample.map_err(|error| error.at(self.name(index)));
        }
        self.changed(index, self.source.read(index)?)
    }

    fn prefetch(&self, index: usize) {
        self.source.prefetch(index);
    }

    fn read_frames(&self, index: usize, frames: Range<usize>) -> Result<Sample> {
        self.changed(index, self.source.read_frames(index, frames)?)
    }

    fn read_doubles(&self, index: usize) -> Result<Option<Vec<f64>>> {
        Ok(self.source.read_doubles(index)?.map(|doubles| self.adjusted(&doubles, |value| value)))
    }

    fn columns(&self) -> Option<&[String]> {
        self.names
    }

    fn is_scale_stated(&self) -> bool {
        self.factor.is_some() || self.source.is_scale_stated()
    }

    fn is_quick_to_read(&self) -> bool {
        self.source.is_quick_to_read()
    }

    fn checksum(&self) -> Result<u32> {
        let mut hasher = crc32fast::Hasher::new_with_initial(self.source.checksum()?);
        if self.changes_values() {
            hasher.update(format!("{:?} {:?}", self.factor, self.order).as_bytes());
        }
        Ok(hasher.finalize())
    }

    fn name(&self, index: usize) -> String {
        self.source.name(index)
    }
}

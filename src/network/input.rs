//! The stage before the first layer: whole samples made ready to take patches from.

use std::collections::HashSet;

use super::{Colour, InputRecipe};
use crate::error::{Error, Result, counted, require};
use crate::signal::{Map, Sample, Shape, Source, laplacian_of_gaussian, resize, with_channels};

/// The kind of sample that a hierarchy takes, and the filters that it passes them through.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub recipe: InputRecipe,
    pub axes: usize,
    /// After any change between grey and colour.
    pub channels: usize,
}

/// Each different shape in a source, with the first sample that has it.
pub(super) fn shapes_of(source: &dyn Source) -> Result<Vec<(usize, Shape)>> {
    let (mut shapes, mut seen, mut last) = (Vec::new(), HashSet::new(), None);
    for index in 0..source.len() {
        let shape = source.shape(index);
        if last.replace(shape) != Some(shape) && seen.insert(shape) {
            shapes.push((index, shape));
        }
    }
    if shapes.is_empty() {
        Err(Error::data("data", "found no samples, expected at least one"))
    } else {
        Ok(shapes)
    }
}

impl Input {
    pub fn new(recipe: &InputRecipe, axes: usize, channels: usize) -> Result<Self> {
        let kind = Shape { axes, dims: [1; 3], channels }.kind();
        let for_pictures = |used: bool, key| {
            require(!used || axes >= 2, key, format!("data that is {kind}"), "images or video")
        };
        for_pictures(recipe.log_sigma > 0.0, "input.log_sigma")?;
        for_pictures(recipe.resize.is_some(), "input.resize")?;
        Ok(Self { recipe: recipe.clone(), axes, channels })
    }

    /// The input for training on samples of these shapes.
    pub fn for_data(recipe: &InputRecipe, shapes: &[(usize, Shape)]) -> Result<Self> {
        let first = shapes[0].1;
        let channels = match recipe.colour {
            Colour::Auto
                if first.is_picture() && shapes.iter().any(|(_, shape)| shape.channels == 3) =>
            {
                3
            }
            Colour::Auto => first.channels,
            _ if !first.is_picture() => {
                let problem =
                    format!("found {} of {first}, expected grey or colour pictures", first.kind());
                return Err(Error::setting("input.colour", problem));
            }
            Colour::Grey => 1,
            Colour::Colour => 3,
        };
        Self::new(recipe, first.axes, channels)
    }

    /// The shape that a sample has once filtered.
    pub fn shape_after(&self, shape: Shape) -> Result<Shape> {
        let mut after = Shape { axes: self.axes, channels: self.channels, ..shape };
        if shape.axes != self.axes
            || (shape.channels != self.channels && !(shape.is_picture() && after.is_picture()))
        {
            let wanted = counted(self.channels, if self.axes == 0 { "value" } else { "channel" });
            let problem = format!(
                "found {} of {shape}, expected {} with {wanted}",
                shape.kind(),
                after.kind()
            );
            return Err(Error::data("sample", problem));
        }
        if let Some(size) = self.recipe.resize {
            after.dims[1..].copy_from_slice(&size.on_grid(2, 1, "resize")?[1..]);
            Shape::new(&after.to_vec())?;
        }
        Ok(after)
    }

    pub fn filter(&self, sample: Sample) -> Result<Sample> {
        let after = self.shape_after(sample.shape)?;
        let sample = resize(with_channels(sample, self.channels), after.dims[1], after.dims[2]);
        Ok(if self.recipe.log_sigma > 0.0 {
            laplacian_of_gaussian(&sample, self.recipe.log_sigma)
        } else {
            sample
        })
    }

    /// Whether samples can be stacked along the time axis, which they then must not use.
    /// The layers see a stack as a clip whose frames never mix, and run on it in larger blocks.
    pub fn can_stack(&self) -> bool {
        self.axes < 3
    }

    /// Reads and filters samples of one shape, and stacks them.
    pub fn read(
        &self,
        source: &dyn Source,
        indices: impl ExactSizeIterator<Item = usize>,
    ) -> Result<Map> {
        let count = indices.len();
        let mut samples = indices.map(|index| {
            let (sample, promised) = (source.read(index)?, source.shape(index));
            if sample.shape != promised {
                return Err(Error::data(
                    source.name(index),
                    format!("found {}, expected {promised} as before", sample.shape),
                ));
            }
            self.filter(sample).map_err(|error| error.at(source.name(index)))
        });
        let mut stack = samples.next().expect("a stack is not empty")?;
        stack.values.reserve((count - 1) * stack.values.len());
        for sample in samples {
            stack.values.extend(sample?.values);
            stack.shape.dims[0] += 1;
        }
        Ok(stack.into())
    }
}

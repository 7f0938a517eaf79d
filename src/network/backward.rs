//! From a layer's output back to the grid below it.

use super::Layer;
use super::patches::Patches;
use super::tap::strongest;
use crate::code::Output;
use crate::error::{Error, Result};
use crate::kernel::{Row, add_scaled, scale};
use crate::signal::{Geometry, Overlap, Sample, Shape, Window};

impl Layer {
    /// The grid below that some output stands for: each node's features, weighted by its output
    /// and with any whitening and blur undone, averaged where patches overlap. Padding is included.
    ///
    /// # Errors
    /// If the layer cannot be inverted; if the sample has other axes or channels than the layer's
    /// output; or if the result is too large.
    pub fn backward(&self, output: &Sample) -> Result<Sample> {
        self.check_invertible()?;
        self.check(output, self.channels())?;
        self.lay_out(output)
    }

    pub(crate) fn check_invertible(&self) -> Result<()> {
        let recipe = &self.recipe;
        let losses = [
            (recipe.complex > 0, "complex", "a complex sublayer"),
            (recipe.pool.is_some(), "pool", "a pooled layer"),
            (recipe.split_signs, "split_signs", "an output split by sign"),
            (recipe.sqrt, "sqrt", "an output under a root"),
        ];
        losses.into_iter().find(|&(is_set, ..)| is_set).map_or(Ok(()), |(_, key, what)| {
            Err(Error::setting(key, format!("{what} cannot be inverted; expected a layer that passes up its simple neurons as they are")))
        })
    }

    /// A grid below that would give this output, to draw an upper feature with. A pooled cell is
    /// drawn at its middle node, and a complex neuron as the strongest of its pool.
    pub(super) fn imagine(&self, mut output: Sample) -> Result<Sample> {
        self.check(&output, self.channels())?;
        let (channels, pool) = (self.channels(), &self.pool);
        output.values.chunks_exact_mut(channels).for_each(|weights| self.keep_strong(weights));
        let unsplit = channels >> usize::from(self.recipe.split_signs);
        let simple = self.complex.as_ref().map_or(unsplit, |complex| complex.inputs());
        let dims = pool.then(&Geometry { patch: output.shape.dims, ..Geometry::POINT }).patch;
        let mut nodes =
            Sample::zeros(Shape::new(&Shape { dims, channels: simple, ..output.shape }.to_vec())?);
        for (cell, weights) in
            Window::whole(output.shape.dims).cells().zip(output.values.chunks_exact(channels))
        {
            let (mut signed, negative) = (weights[..unsplit].to_vec(), &weights[unsplit..]);
            add_scaled(&mut signed[..negative.len()], negative, -1.0);
            let middle =
                std::array::from_fn(|axis| cell[axis] * pool.stride[axis] + pool.patch[axis] / 2);
            let node = &mut nodes.values[Window::whole(dims).index(middle) * simple..][..simple];
            match &self.complex {
                Some(complex) => {
                    complex.rule.features().iter().zip(signed).for_each(|(members, weight)| {
                        node[strongest(Row::Dense(members)).unwrap_or(0) as usize] += weight;
                    })
                }
                None => node.copy_from_slice(&signed),
            }
        }
        self.lay_out(&nodes)
    }

    /// Each node's features, under these weights, at the node's place.
    fn lay_out(&self, output: &Sample) -> Result<Sample> {
        let Patches { channels, geometry, .. } = self.patches;
        let geometry = Geometry { padding: [0; 3], ..geometry };
        let dims = geometry.then(&Geometry { patch: output.shape.dims, ..Geometry::POINT }).patch;
        let shape = Shape::new(&Shape { dims, ..self.patch() }.to_vec())?;
        let mut overlap = Overlap::new(Window::whole(dims), channels);
        let nodes = Window::whole(output.shape.dims).cells();
        for (node, weights) in nodes.zip(output.values.chunks_exact(output.shape.channels)) {
            overlap.add(&geometry, node, &self.patches.restore(&self.node, Row::Dense(weights)));
        }
        Ok(Sample { shape, values: overlap.mean() })
    }

    /// Turns weights on this layer's output into the ones to draw its features with.
    ///
    /// Codes add up to their input, and are left alone. Any other output says only which features
    /// are like the input, and there the many weak ones would average to a blur.
    pub(super) fn keep_strong(&self, weights: &mut [f32]) {
        if self.recipe.output() == Output::Codes {
            return;
        }
        let strongest = weights.iter().fold(0.0f32, |strongest, &weight| strongest.max(weight));
        weights
            .iter_mut()
            .filter(|weight| **weight < 0.7 * strongest)
            .for_each(|weight| *weight = 0.0);
        // Each node counts as much as its strongest weight, however many come close.
        scale(weights, strongest / weights.iter().sum::<f32>().max(f32::MIN_POSITIVE));
    }
}

//! One node, repeated over a grid.

use super::patches::Patches;
use super::respond::Responder;
use super::stack::Stack;
use super::{HeldOut, LayerRecipe, Node};
use crate::code::Output;
use crate::error::{Error, Result, counted};
use crate::kernel::{Row, scale};
use crate::signal::{Geometry, Map, Overlap, Sample, Shape, Size, Window};

/// Patches gathered and coded together.
pub(super) const BLOCK: usize = 96;

/// One [`Node`] repeated, with shared weights, over a grid of receptive fields.
///
/// It takes patches, normalises them, and passes up a [`Sample`] with a channel for each neuron.
///
/// ```
/// use ndarray::Array2;
/// use striate::{Hierarchy, LayerRecipe, Recipe, Sample};
///
/// let waves = Array2::from_shape_fn((20, 32), |(y, x)| ((x + 2 * y) as f32).sin());
/// let image = Sample::grey(waves.view())?;
/// let recipe = Recipe::new([LayerRecipe::spherical(6).over(8, 4)]);
/// let hierarchy = Hierarchy::train(&recipe, &vec![image.clone()])?;
///
/// let layer = hierarchy.layer(1)?;
/// let output = layer.forward(&image)?;
/// assert_eq!(output.shape().to_vec(), [4, 7, 6]);
/// assert_eq!(layer.backward(&output)?.shape(), image.shape());
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Layer {
    pub(super) recipe: LayerRecipe,
    pub(super) patches: Patches,
    pub(super) node: Node,
    pub(super) held_out: Option<HeldOut>,
}

impl Layer {
    /// The node that every position shares.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Its settings, with the defaults that depend on the data decided.
    pub fn recipe(&self) -> &LayerRecipe {
        &self.recipe
    }

    /// What one node sees of the grid below.
    pub fn patch(&self) -> Shape {
        self.patches.shape()
    }

    /// The step between nodes, in cells of the grid below.
    pub fn stride(&self) -> Size {
        Size::of(self.patches.geometry.stride, self.patches.axes)
    }

    /// How well it matches patches that it had not learned from. `None` if the data was too small
    /// to spare any.
    pub fn held_out(&self) -> Option<HeldOut> {
        self.held_out
    }

    /// The output of every node, given the grid below: the filtered input, or a layer's output.
    ///
    /// # Errors
    /// If the sample has other axes or channels than the layer takes, or is smaller than a patch.
    pub fn forward(&self, below: &Sample) -> Result<Sample> {
        self.check(below, self.patches.channels)?;
        if self.patches.geometry.nodes(below.shape.dims).is_none() {
            let problem =
                format!("found {}, expected at least {}", below.shape.size(), self.patch().size());
            return Err(Error::data("sample", problem));
        }
        Stack(std::slice::from_ref(self)).output(&below.clone().into())
    }

    /// The grid below that some output stands for: each node's features, weighted by its output
    /// and with any whitening and blur undone, averaged where patches overlap. Padding is included.
    ///
    /// # Errors
    /// If the sample has other axes or channels than the layer's output, or the result is too large.
    pub fn backward(&self, output: &Sample) -> Result<Sample> {
        self.check(output, self.node.neurons())?;
        let Patches { channels, geometry, .. } = self.patches;
        let geometry = Geometry { padding: [0; 3], ..geometry };
        let dims = geometry.then(&Geometry { patch: output.shape.dims, ..Geometry::POINT }).patch;
        let shape = Shape::new(&Shape { dims, ..self.patch() }.to_vec())?;
        let mut overlap = Overlap::new(Window::whole(dims), channels);
        let nodes = Window::whole(output.shape.dims).cells();
        for (node, weights) in nodes.zip(output.values.chunks_exact(self.node.neurons())) {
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

    fn check(&self, sample: &Sample, channels: usize) -> Result<()> {
        if (sample.shape.axes, sample.shape.channels) == (self.patches.axes, channels) {
            return Ok(());
        }
        let (found, kind) = (sample.shape.to_vec(), self.patch().kind());
        Err(Error::data(
            "sample",
            format!("found shape {found:?}, expected {kind} with {}", counted(channels, "channel")),
        ))
    }

    /// The output of a window of nodes. `below` must hold all that they see.
    pub(super) fn apply(&self, below: &Map, window: Window) -> Map {
        let (mut rows, mut responder) =
            (self.patches.buffer(below), Responder::new(&self.node, &self.recipe, window.len()));
        let mut nodes = window.cells();
        for _ in 0..window.len().div_ceil(BLOCK) {
            rows.clear();
            nodes
                .by_ref()
                .take(BLOCK)
                .for_each(|node| below.gather(&self.patches.geometry, node, &mut rows));
            self.patches.prepare(&mut rows);
            responder.respond(&mut rows);
        }
        Map { window, channels: self.node.neurons(), cells: responder.finish() }
    }
}

//! One node, repeated over a grid.

use super::patches::Patches;
use super::stack::Stack;
use super::{LayerRecipe, Node};
use crate::code::Output;
use crate::error::{Error, Result, counted};
use crate::kernel::{DenseRows, SparseRows, add_scaled, scale};
use crate::signal::{Cells, Geometry, Map, Sample, Shape, Size, Window, volume};

/// Patches gathered and coded together.
const BLOCK: usize = 96;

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
    pub(super) held_out_cosine: Option<f64>,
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

    /// The mean cosine between patches that the layer had not learned from and their winners.
    /// `None` if the data was too small to spare any.
    pub fn held_out_cosine(&self) -> Option<f64> {
        self.held_out_cosine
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
        let mut below = Sample::zeros(Shape::new(&Shape { dims, ..self.patch() }.to_vec())?);
        let mut cover = vec![0.0f32; volume(dims)];
        let nodes = Window::whole(output.shape.dims).cells();
        for (node, weights) in nodes.zip(output.values.chunks_exact(self.node.neurons())) {
            let patch = self.patches.restore(&self.node, weights);
            geometry.for_each_run(node, Window::whole(dims), |in_patch, in_grid, len| {
                let target = &mut below.values[in_grid * channels..][..len * channels];
                add_scaled(target, &patch[in_patch * channels..][..len * channels], 1.0);
                cover[in_grid..][..len].iter_mut().for_each(|cover| *cover += 1.0);
            });
        }
        for (cell, cover) in below.values.chunks_exact_mut(channels).zip(cover) {
            scale(cell, cover.max(1.0).recip());
        }
        Ok(below)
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
        let (neurons, bank) = (self.node.neurons(), &self.node.rule.bank);
        let mut rows = self.patches.buffer(below);
        let (mut activations, mut winners) = (DenseRows::new(neurons), Vec::new());
        let (mut dense, mut sparse) = (Vec::new(), SparseRows::new(neurons));
        let mut nodes = window.cells();
        for _ in 0..window.len().div_ceil(BLOCK) {
            rows.clear();
            nodes
                .by_ref()
                .take(BLOCK)
                .for_each(|node| below.gather(&self.patches.geometry, node, &mut rows));
            self.patches.prepare(&mut rows);
            if self.recipe.output == Output::Activations {
                self.node.condition(&mut rows);
            } else {
                // The other outputs are the same for an input of any length.
                self.node.whiten(&mut rows);
            }
            match self.recipe.output {
                Output::Sharpened => {
                    bank.products(&rows, &mut activations);
                    activations
                        .iter()
                        .for_each(|row| sparse.push_sharpened(row, self.recipe.cutoff as f32));
                }
                Output::States => {
                    bank.winners(&rows, &mut winners);
                    rows.iter()
                        .zip(&winners)
                        .for_each(|(input, winner)| sparse.push_state(input, *winner));
                }
                Output::Activations => {
                    bank.products(&rows, &mut activations);
                    activations.iter().for_each(|row| dense.extend_from_slice(&row[..neurons]));
                }
            }
        }
        let cells = if self.recipe.output.is_sparse() {
            Cells::Sparse(sparse.compact())
        } else {
            Cells::Dense(dense)
        };
        Map { window, channels: neurons, cells }
    }
}

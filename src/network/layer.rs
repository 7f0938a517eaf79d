//! One node, repeated over a grid.

use super::patches::Patches;
use super::stack::Stack;
use super::tap::{Tap, strongest};
use super::{Association, HeldOut, LayerRecipe, Node, Transitions};
use crate::code::Output;
use crate::error::{Error, Result, counted};
use crate::kernel::{Row, scale};
use crate::signal::{Geometry, Overlap, Sample, Shape, Size, Window};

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
    pub(super) complex: Option<Node>,
    pub(super) transitions: Option<Transitions>,
    pub(super) association: Option<Association>,
}

impl Layer {
    /// With only its features so far.
    pub(super) fn new(
        recipe: LayerRecipe,
        patches: Patches,
        node: Node,
        held_out: Option<HeldOut>,
    ) -> Self {
        Self {
            recipe,
            patches,
            node,
            held_out,
            complex: None,
            transitions: None,
            association: None,
        }
    }

    /// The complex sublayer, if there is one. Its features are pools: weights on
    /// the simple neurons of [`Layer::node`].
    ///
    /// ```text
    /// response_k = Σ_j W(S,C)_kj · max(0, A_j)
    /// ```
    ///
    /// Under a rule whose features serve for both signs, `|output_j|` stands for `max(0, A_j)`.
    pub fn complex(&self) -> Option<&Node> {
        self.complex.as_ref()
    }

    /// The directed weights within a node, if it learned them.
    pub fn transitions(&self) -> Option<&Transitions> {
        self.transitions.as_ref()
    }

    /// The undirected weights between nodes, if it learned them.
    pub fn association(&self) -> Option<&Association> {
        self.association.as_ref()
    }

    /// The node that every position shares.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Its settings, with the defaults that depend on the data decided.
    pub fn recipe(&self) -> &LayerRecipe {
        &self.recipe
    }

    /// The channels that it passes up.
    pub fn channels(&self) -> usize {
        self.recipe.channels(self.node.inputs())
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
        Stack(std::slice::from_ref(self)).output(Tap::Output, &below.clone().into())
    }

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

    pub(super) fn check_invertible(&self) -> Result<()> {
        match self.complex {
            Some(_) => Err(Error::setting(
                "complex",
                "a complex sublayer cannot be inverted, as it does not say which of a pool responded",
            )),
            None => Ok(()),
        }
    }

    /// A grid below that would give this output, to draw an upper feature with. A complex neuron
    /// is drawn as the strongest of its pool.
    pub(super) fn imagine(&self, mut output: Sample) -> Result<Sample> {
        self.check(&output, self.channels())?;
        output
            .values
            .chunks_exact_mut(self.channels())
            .for_each(|weights| self.keep_strong(weights));
        let Some(complex) = &self.complex else { return self.lay_out(&output) };
        let mut simple = Sample::zeros(Shape { channels: self.node.neurons(), ..output.shape });
        for (pool, weights) in complex.rule.features().iter().enumerate() {
            let member = strongest(Row::Dense(weights)).unwrap_or(0) as usize;
            let cells = simple
                .values
                .chunks_mut(self.node.neurons())
                .zip(output.values.chunks(self.channels()));
            cells.for_each(|(simple, output)| simple[member] += output[pool]);
        }
        self.lay_out(&simple)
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
}

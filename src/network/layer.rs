//! One node, repeated over a grid.

use super::finish::Filters;
use super::layout::{Fields, pool_geometry};
use super::patches::Patches;
use super::stack::Stack;
use super::tap::Tap;
use super::{Association, HeldOut, LayerRecipe, Node, Transitions};
use crate::code::Output;
use crate::error::{Error, Result, counted};
use crate::signal::{Geometry, Sample, Shape, Size};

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
    /// For [`Output::Rectified`]. They follow the node.
    pub(super) filters: Option<Filters>,
    /// The windows of nodes that are pooled, or each node alone.
    pub(super) pool: Geometry,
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
            filters: (recipe.output() == Output::Rectified).then(|| Filters::of(&node)),
            pool: pool_geometry(&recipe, patches.axes).expect("the recipe was checked"),
            recipe,
            patches,
            node,
            held_out,
            complex: None,
            transitions: None,
            association: None,
        }
    }

    pub(super) fn set_node(&mut self, node: &Node) {
        self.node.clone_from(node);
        self.filters.iter_mut().for_each(|filters| *filters = Filters::of(node));
    }

    /// Where the cells of what `tap` reads lie.
    pub(super) fn fields(&self, tap: Tap) -> Fields {
        Fields {
            patches: self.patches.geometry,
            pool: if tap == Tap::Output { self.pool } else { Geometry::POINT },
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
        let fields = self.fields(Tap::Output);
        if fields.cells(below.shape.dims).is_none() {
            let least = Size::of(Fields::joined([fields].into_iter()).patch, self.patches.axes);
            let problem = format!("found {}, expected at least {least}", below.shape.size());
            return Err(Error::data("sample", problem));
        }
        Stack::of(std::slice::from_ref(self)).output(&below.clone().into())
    }

    pub(super) fn check(&self, sample: &Sample, channels: usize) -> Result<()> {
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

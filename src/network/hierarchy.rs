//! A stack of layers.

use ndarray::ArrayD;

use super::input::Input;
use super::layout::top_grid;
use super::patches::Patches;
use super::provenance::Provenance;
use super::stack::Stack;
use super::tap::Tap;
use super::{Column, InputRecipe, Layer, LayerRecipe, Node, Recipe};
use crate::code::Output;
use crate::error::{Error, Result, require};
use crate::signal::{Geometry, Lone, Sample, Shape, Window};

/// A stack of [`Layer`]s, with the preprocessing that comes before them. Layers count from 1.
///
/// ```
/// use striate::{Hierarchy, LayerRecipe, Recipe};
///
/// let digits = striate::io::Dataset::digits();
/// let strokes = LayerRecipe::spherical(40).over(10, 6);
/// let wholes = LayerRecipe::spherical(20);
/// let hierarchy = Hierarchy::train(&Recipe::new([strokes, wholes]), &digits)?;
///
/// assert_eq!(hierarchy.field(2)?.to_string(), "28x28 grey");
/// assert_eq!(hierarchy.encode(&digits)?.dim(), (4000, 20));
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Hierarchy {
    pub(super) seed: u64,
    pub(super) input: Input,
    pub(super) layers: Vec<Layer>,
    pub(super) annotation: Option<String>,
}

impl Hierarchy {
    pub(super) fn new(seed: u64, input: Input, layers: Vec<Layer>) -> Self {
        Self { seed, input, layers, annotation: None }
    }

    /// The recipe that it was trained with, with the defaults that depend on the data decided.
    pub fn recipe(&self) -> Recipe {
        let layers = self.layers.iter().map(|layer| layer.recipe.clone()).collect();
        Recipe { seed: self.seed, input: self.input.recipe.clone(), layers }
    }

    /// The layers, from the bottom up.
    pub fn layers(&self) -> &[Layer] {
        &self.layers
    }

    /// The number of layers, which is also the number of the top one.
    pub fn depth(&self) -> usize {
        self.layers.len()
    }

    /// A layer, by its number.
    ///
    /// # Errors
    /// If there is no such layer.
    pub fn layer(&self, layer: usize) -> Result<&Layer> {
        Ok(&self.up_to(layer)?.layers[layer - 1])
    }

    /// The shape of the first sample that it learned from, with its own channels and sample rate.
    pub fn sample_shape(&self) -> Shape {
        self.input.example_shape()
    }

    /// What one node of a layer sees of the input.
    ///
    /// # Errors
    /// If there is no such layer.
    pub fn field(&self, layer: usize) -> Result<Shape> {
        let field = self.up_to(layer)?.at(Tap::Simple).field();
        let rate = self
            .input
            .recipe
            .sample_rate
            .filter(|_| self.input.recipe.spectrogram == 0)
            .unwrap_or(0);
        Ok(Shape {
            axes: self.input.axes,
            dims: field.patch,
            channels: self.input.channels_after(),
            rate,
        })
    }

    /// A [`Column`] for each neuron of a layer.
    ///
    /// # Errors
    /// If there is no such layer.
    pub fn columns(&self, layer: usize) -> Result<Vec<Column<'_>>> {
        let rates = self.layer(layer)?.node.firing_rates();
        let column = |(neuron, firing_rate)| Column { hierarchy: self, layer, neuron, firing_rate };
        Ok(rates.into_iter().enumerate().map(column).collect())
    }

    /// A sample as the first layer sees it: in grey or colour, resized and filtered.
    ///
    /// # Errors
    /// If it is another kind of data than the hierarchy learned from.
    pub fn preprocess(&self, sample: &Sample) -> Result<Sample> {
        self.input.filter(sample.clone())
    }

    pub(crate) fn preprocessed_shape(&self, shape: Shape) -> Result<Shape> {
        self.input.shape_after(shape)
    }

    /// A layer's output for one sample: its grid of nodes, with a channel for each neuron.
    ///
    /// # Errors
    /// If there is no such layer, or the sample is of another kind, in other units or smaller than
    /// the layer's field. For many samples, see [`Hierarchy::on`].
    pub fn output(&self, layer: usize, sample: &Sample) -> Result<Sample> {
        self.on_sample(&Lone(sample), None)?.output(layer, 0)
    }

    /// As [`Hierarchy::output`], but at each node and for each simple neuron: before any pooling,
    /// split or root and, under a complex sublayer, the strengths that it pools.
    ///
    /// # Errors
    /// As [`Hierarchy::output`].
    pub fn simple_output(&self, layer: usize, sample: &Sample) -> Result<Sample> {
        self.on_sample(&Lone(sample), None)?.simple_output(layer, 0)
    }

    /// The strongest simple neuron in each node of a layer, or `None` where its patch is blank.
    ///
    /// # Errors
    /// As [`Hierarchy::output`].
    pub fn winners(&self, layer: usize, sample: &Sample) -> Result<ArrayD<Option<usize>>> {
        self.on_sample(&Lone(sample), None)?.winners(layer, 0)
    }

    pub(super) fn winners_of(&self, layer: usize, sample: Sample) -> Result<ArrayD<Option<usize>>> {
        let stack = self.up_to(layer)?.at(Tap::Winners);
        let grid = Window::whole(top_grid(&self.input, stack.fields(), sample.shape)?);
        let mut winners = vec![None; grid.len()];
        stack.for_each_tile(&self.input.filter(sample)?.into(), grid, |tile| {
            for (index, node) in tile.window.cells().enumerate() {
                tile.cell(index)
                    .for_each_nonzero(|winner, _| winners[grid.index(node)] = Some(winner));
            }
        });
        Ok(ArrayD::from_shape_vec(&grid.dims[3 - self.input.axes..], winners)
            .expect("there is one for each node"))
    }

    pub(super) fn tap(&self, tap: Tap, layer: usize, sample: Sample) -> Result<Sample> {
        let stack = self.up_to(layer)?.at(tap);
        top_grid(&self.input, stack.fields(), sample.shape)?;
        stack.output(&self.input.filter(sample)?.into())
    }

    pub(super) fn up_to(&self, layer: usize) -> Result<Stack<'_>> {
        require(
            (1..=self.depth()).contains(&layer),
            "layer",
            layer,
            format!("1 to {}", self.depth()),
        )?;
        Ok(Stack::of(&self.layers[..layer]))
    }
}

impl From<Node> for Hierarchy {
    /// One layer over rows: the form in which a node is saved.
    fn from(node: Node) -> Self {
        let output = node.recipe.usual_output();
        Self::of_node(node, output).expect("a rule has its usual output")
    }
}

impl Hierarchy {
    /// One layer over rows, which passes up `output`.
    ///
    /// # Errors
    /// If the node's rule has no such output.
    pub fn of_node(mut node: Node, output: Output) -> Result<Self> {
        node.recipe.validate_output(output)?;
        let recipe = LayerRecipe {
            patch: Some(1.into()),
            remove_mean: Some(false),
            output: Some(output),
            ..node.recipe().clone().into()
        };
        let input = Input {
            recipe: InputRecipe::default(),
            axes: 0,
            channels: node.inputs(),
            example: [1; 3],
            provenance: Provenance { scale: node.scale.take(), ..Provenance::default() },
        };
        let patches = Patches::new(&recipe, Geometry::POINT, 0, node.inputs());
        Ok(Self::new(0, input, vec![Layer::new(recipe, patches, node, None)]))
    }
}

impl TryFrom<Hierarchy> for Node {
    type Error = Error;

    /// The node of a model that is nothing more. It takes rows less any [`Hierarchy::origin`].
    fn try_from(Hierarchy { input, mut layers, .. }: Hierarchy) -> Result<Self> {
        let recipe = &layers[0].recipe;
        let prepares = recipe.remove_mean == Some(true) || recipe.needs_scale();
        let found = match () {
            () if layers.len() > 1 => format!("{} layers", layers.len()),
            () if input.axes > 0 => format!("one of {}", input.example_shape().kind()),
            () if prepares => "one with remove_mean, blank or contrast".into(),
            () => return Ok(Self { scale: input.provenance.scale, ..layers.remove(0).node }),
        };
        let problem = format!("found {found}, expected one layer over rows as they are");
        Err(Error::data("model", problem))
    }
}

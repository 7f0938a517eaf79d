//! Learning from rows as they arrive.

use ndarray::{ArrayView2, Axis};

use super::Node;
use super::draws::MatrixDraws;
use super::node::Workspace;
use crate::error::Result;
use crate::learn::NodeRecipe;
use crate::signal::{check_finite, check_width};

/// A [`Node`] that learns from rows in the order that they come, for as long as they come.
///
/// Batches fall on absolute counts of rows, so how the caller divides them up changes nothing.
/// Set [`NodeRecipe::samples`] if the length of the stream is known, which lets a large node
/// grow by splitting; set [`NodeRecipe::min_rate`] if the stream drifts.
///
/// ```
/// use ndarray::Array2;
/// use striate::{NodeRecipe, OnlineNode};
///
/// let mut online = OnlineNode::new(&NodeRecipe::spherical(3), 3, 0)?;
/// for _ in 0..10 {
///     online.learn(Array2::eye(3).view())?;
/// }
/// let found = online.node()?.nearest(Array2::eye(3).view())?;
/// assert!(found.cosine.iter().all(|&cosine| cosine > 0.999));
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OnlineNode {
    recipe: NodeRecipe,
    inputs: usize,
    seed: u64,
    /// Rows not yet learned from: too few to start with, or to fill a batch.
    waiting: Vec<f32>,
    /// The number of waiting rows at which the next step is taken.
    step_at: usize,
    started: Option<(Node, Workspace)>,
}

impl OnlineNode {
    /// A node for rows of `inputs` values, which has seen none yet.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(recipe: &NodeRecipe, inputs: usize, seed: u64) -> Result<Self> {
        recipe.validate_for(inputs)?;
        let step_at = Node::draws_to_start(recipe, inputs).next_multiple_of(recipe.batch_size());
        Ok(Self {
            recipe: recipe.clone(),
            inputs,
            seed,
            waiting: Vec::new(),
            step_at,
            started: None,
        })
    }

    /// Learns from `rows` (samples × inputs), each once and in order.
    ///
    /// # Errors
    /// If the width is wrong or a value is not finite. Nothing is learned then.
    pub fn learn(&mut self, mut rows: ArrayView2<f32>) -> Result<()> {
        check_width(rows, self.inputs)?;
        check_finite(rows, "rows")?;
        while !rows.is_empty() {
            let taken = match &mut self.started {
                Some((node, workspace))
                    if self.waiting.is_empty() && rows.nrows() >= self.step_at =>
                {
                    let whole_batches = rows.nrows() / self.step_at * self.step_at;
                    rayon::scope(|_| {
                        node.learn(&MatrixDraws::in_order(rows), 0..whole_batches, workspace)
                    });
                    whole_batches
                }
                _ => {
                    let taken = rows.nrows().min(self.step_at - self.waiting.len() / self.inputs);
                    self.waiting.extend(rows.slice_axis(Axis(0), (..taken).into()));
                    // Too few directions to start from is no fault while more rows may come.
                    if self.waiting.len() == self.step_at * self.inputs
                        && self.learn_waiting().is_err()
                    {
                        self.step_at *= 2;
                    }
                    taken
                }
            };
            rows.slice_axis_inplace(Axis(0), (taken..).into());
        }
        Ok(())
    }

    fn learn_waiting(&mut self) -> Result<&mut Node> {
        let len = self.waiting.len() / self.inputs;
        let rows =
            ArrayView2::from_shape((len, self.inputs), &self.waiting).expect("whole rows wait");
        let draws = MatrixDraws::in_order(rows);
        let started = match self.started.take() {
            Some(started) => started,
            None => with_workspace(Node::start(&self.recipe, &draws, self.seed)?),
        };
        let (node, workspace) = self.started.insert(started);
        node.learn(&draws, 0..len, workspace);
        self.waiting.clear();
        self.step_at = self.recipe.batch_size();
        Ok(node)
    }

    /// A copy of the node as it would be if the stream ended here. Learning goes on unaffected.
    ///
    /// # Errors
    /// If the rows so far have fewer directions than there are neurons.
    pub fn node(&self) -> Result<Node> {
        let mut node = self.clone().learn_waiting()?.clone();
        node.rule.recruit_all();
        Ok(node)
    }
}

impl From<Node> for OnlineNode {
    /// Lets a node go on learning from where it stopped.
    fn from(node: Node) -> Self {
        let (recipe, inputs) = (node.recipe.clone(), node.inputs());
        let step_at = recipe.batch_size();
        Self {
            recipe,
            inputs,
            seed: 0,
            waiting: Vec::new(),
            step_at,
            started: Some(with_workspace(node)),
        }
    }
}

fn with_workspace(node: Node) -> (Node, Workspace) {
    let workspace = node.workspace();
    (node, workspace)
}

//! Learning from rows as they arrive.

use std::collections::HashSet;

use ndarray::ArrayView2;

use super::Node;
use super::fit::{Workspace, starting_features};
use super::memory::Need;
use super::node::check_mask;
use super::provenance::Extents;
use crate::error::Result;
use crate::kernel::{DenseRows, Rows};
use crate::learn::{Learner, NodeRecipe};
use crate::signal::{Draws, Matrix, MatrixDraws};

/// A [`Node`] that learns from rows in the order that they come, for as long as they come.
///
/// Batches fall on absolute counts of rows, so how the caller divides them up changes nothing.
/// Set [`NodeRecipe::samples`] if the length of the stream is known, which lets a large node
/// grow by splitting; set [`NodeRecipe::min_rate`] if the stream drifts.
///
/// ICA and the rules above it keep a fair sample of up to `samples` rows, and fit that each time
/// that [`OnlineNode::node`] is called. One made from a fitted node learns on in small steps.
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
    seed: u64,
    /// The features to start from, if not from the data.
    features: Option<DenseRows>,
    /// Rows not yet learned from: too few to start with, or to fill a batch. Gaps are NaN.
    waiting: Rows,
    /// The number of waiting rows at which the next step is taken.
    step_at: usize,
    started: Option<(Node, Workspace)>,
    /// The sizes of the rows so far.
    extents: Extents,
}

impl OnlineNode {
    /// A node for rows of `inputs` values, which has seen none yet.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn new(recipe: &NodeRecipe, inputs: usize, seed: u64) -> Result<Self> {
        recipe.validate_for(inputs)?;
        Need::of(recipe, inputs, 0, true).check()?;
        Ok(Self {
            recipe: recipe.clone(),
            seed,
            features: None,
            waiting: Rows::Dense(DenseRows::new(inputs)),
            step_at: rows_to_start(recipe, inputs),
            started: None,
            extents: Extents::default(),
        })
    }

    /// A node that starts from `features` (neurons × inputs), not from seeds in the data.
    ///
    /// # Errors
    /// If a setting is out of range, or `features` has the wrong shape or a row of zeros.
    pub fn starting_from(
        recipe: &NodeRecipe,
        features: ArrayView2<f32>,
        seed: u64,
    ) -> Result<Self> {
        let online = Self::new(recipe, features.ncols(), seed)?;
        Ok(Self {
            features: Some(starting_features(recipe, features.ncols(), features)?),
            ..online
        })
    }

    /// Learns from `rows` (samples × inputs), each once and in order.
    ///
    /// # Errors
    /// If the width is wrong, a value is not finite, or the rule cannot learn under a mask; or if it
    /// goes on from a fitted node, which refuses the rows' scale. Nothing is learned then.
    pub fn learn<'a>(&mut self, rows: impl Into<Matrix<'a>>) -> Result<()> {
        let draws = MatrixDraws::in_order(rows);
        draws.matrix.check(self.waiting.width())?;
        check_mask(&self.recipe, draws.is_masked(), true)?;
        self.current().map(|node| node.admit(draws.matrix)).transpose()?;
        self.extents.add_rows(draws.matrix);
        for start in (0..draws.distinct()).step_by(1 << 16) {
            draws.matrix.check_running()?;
            self.learn_span(&draws, start..draws.distinct().min(start + (1 << 16)));
        }
        Ok(())
    }

    pub(super) fn learn_draws(&mut self, draws: &impl Draws) {
        self.learn_span(draws, 0..draws.distinct());
    }

    fn learn_span(
        &mut self,
        draws: &impl Draws,
        std::ops::Range { start: mut next, end }: std::ops::Range<usize>,
    ) {
        while next < end {
            let (first, left) = (next, end - next);
            match &mut self.started {
                Some((node, workspace))
                    if self.waiting.len() == 0 && left >= self.step_at && !draws.is_masked() =>
                {
                    next += left / self.step_at * self.step_at;
                    rayon::scope(|_| node.learn(draws, first..next, workspace));
                }
                _ => {
                    next += left.min(self.step_at - self.waiting.len());
                    let mut rows = draws.buffer();
                    draws.gather(first..next, &mut rows);
                    rows.iter().for_each(|row| self.waiting.push(row));
                    // Too few directions to start from is no fault while more rows may come.
                    if self.waiting.len() == self.step_at && self.learn_waiting().is_err() {
                        self.wait_longer();
                    }
                }
            }
        }
    }

    /// Waits for twice as many rows. Once that is far more than it usually takes, the stream is blank
    /// or still, and only the latest rows that differ are kept, so that memory stays bounded.
    fn wait_longer(&mut self) {
        let usual = rows_to_start(&self.recipe, self.waiting.width());
        if self.step_at < 4 * usual {
            self.step_at *= 2;
            return;
        }
        let (mut seen, mut kept) = (HashSet::new(), self.waiting.empty_like());
        let is_new = |&index: &usize| {
            seen.insert(bytemuck::cast_slice::<_, u32>(self.waiting.row(index).values()))
        };
        let latest: Vec<usize> =
            (0..self.waiting.len()).rev().filter(is_new).take(2 * usual).collect();
        for &index in latest.iter().rev() {
            kept.push(self.waiting.row(index));
        }
        self.waiting = kept;
    }

    /// The node as it is, without the rows that are waiting, once it has started.
    pub(super) fn current(&self) -> Option<&Node> {
        self.started.as_ref().map(|(node, _)| node)
    }

    fn learn_waiting(&mut self) -> Result<&mut Node> {
        let draws = Waiting { rows: &self.waiting, masked: !self.waiting.is_finite() };
        let started = match self.started.take() {
            Some(started) => started,
            None => {
                let mut node = Node::start(&self.recipe, &draws, self.seed, self.features.clone())?;
                if let Learner::Batch(rule) = &mut node.rule {
                    rule.keep_zeros();
                }
                with_workspace(node)
            }
        };
        let (node, workspace) = self.started.insert(started);
        node.learn(&draws, 0..draws.distinct(), workspace);
        self.waiting.clear();
        (self.step_at, self.features) = (self.recipe.batch_size(), None);
        Ok(node)
    }

    /// A copy of the node as it would be if the stream ended here. Learning goes on unaffected.
    ///
    /// # Errors
    /// If the rows so far have fewer directions than there are neurons.
    pub fn node(&self) -> Result<Node> {
        let mut node = self.clone().learn_waiting()?.clone();
        node.finish(|_| Ok(()))?;
        node.scale = node.scale.or_else(|| self.extents.scale());
        Ok(node)
    }
}

impl From<Node> for OnlineNode {
    /// Lets a node go on learning from where it stopped.
    fn from(node: Node) -> Self {
        let (recipe, waiting) = (node.recipe.clone(), Rows::Dense(DenseRows::new(node.inputs())));
        let step_at = recipe.batch_size();
        Self {
            recipe,
            seed: 0,
            features: None,
            waiting,
            step_at,
            started: Some(with_workspace(node)),
            extents: Extents::default(),
        }
    }
}

struct Waiting<'a> {
    rows: &'a Rows,
    masked: bool,
}

impl Draws for Waiting<'_> {
    fn distinct(&self) -> usize {
        self.rows.len()
    }

    fn is_masked(&self) -> bool {
        self.masked
    }

    fn buffer(&self) -> Rows {
        self.rows.empty_like()
    }

    fn gather(&self, span: std::ops::Range<usize>, rows: &mut Rows) {
        span.for_each(|index| rows.push(self.rows.row(index)));
    }
}

fn rows_to_start(recipe: &NodeRecipe, inputs: usize) -> usize {
    Node::draws_to_start(recipe, inputs).next_multiple_of(recipe.batch_size())
}

fn with_workspace(node: Node) -> (Node, Workspace) {
    let workspace = node.workspace();
    (node, workspace)
}

//! A bank of competing neurons.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis};
use rayon::prelude::*;

use super::draws::{Draws, MatrixDraws};
use crate::code::{Nearest, search};
use crate::error::{Error, Result};
use crate::kernel::{DenseRows, Rows, add_scaled, normalise};
use crate::learn::NodeRecipe;
use crate::learn::spherical::{Matched, Spherical, Statistics};
use crate::signal::{Whitening, check_finite, check_width};

/// A bank of competing neurons that all see the same input vector. Alone, it is a clusterer.
///
/// Each neuron holds a feature `w` of unit length. Learning raises the mean cosine between inputs
/// and their nearest features, counting only the inputs that fire:
///
/// ```text
/// A = W x;   j = argmax A;   j fires if A_j > θ_j
/// firing:    w_j moves towards x;   θ_j = A_j
/// otherwise: θ *= 1 - eta
/// ```
///
/// So a neuron learns only from inputs about as good as the last that it accepted, and outliers
/// do not pull it off its cluster. Only an input's direction matters, and zeros are passed over.
/// The rule is from Dutta and Banerjee's thesis on hierarchical feature learning, section 3.1.
///
/// # Example
/// ```
/// use ndarray::array;
/// use striate::{Node, NodeRecipe};
///
/// let rows = array![[1.0, 0.1], [2.0, -0.1], [0.1, 1.0], [-0.1, 3.0]];
/// let node = Node::fit(&NodeRecipe::spherical(2), rows.view(), 0)?;
/// let cluster = node.nearest(rows.view())?.index;
/// assert!(cluster[0] == cluster[1] && cluster[2] == cluster[3] && cluster[0] != cluster[2]);
/// # Ok::<(), striate::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Node {
    pub(super) recipe: NodeRecipe,
    pub(super) whitening: Option<Whitening>,
    pub(super) rule: Spherical,
}

/// The buffers of a node's learning, kept from batch to batch.
#[derive(Clone, Debug)]
pub(super) struct Workspace {
    parts: Vec<Matched>,
    statistics: Statistics,
}

impl Node {
    /// Learns from `rows` (samples × inputs), drawn in an order that `seed` decides, over as many
    /// passes as [`NodeRecipe::samples`] takes. For rows that arrive over time, see
    /// [`OnlineNode`](super::OnlineNode).
    ///
    /// # Errors
    /// If a setting is out of range, a value is not finite, or the rows have fewer directions than
    /// there are neurons.
    pub fn fit(recipe: &NodeRecipe, rows: ArrayView2<f32>, seed: u64) -> Result<Self> {
        if rows.is_empty() {
            return Err(Error::data(
                "rows",
                format!("found shape {:?}, expected at least one value", rows.shape()),
            ));
        }
        recipe.validate_for(rows.ncols())?;
        let draws = MatrixDraws { rows, shuffle_seed: Some(seed) };
        // On a worker, the steps of a batch need not wake a thread to begin or to end.
        rayon::scope(|_| {
            check_finite(rows, "rows")?;
            let mut node = Self::start(&recipe.for_finite_run(), &draws, seed)?;
            node.learn(&draws, 0..recipe.run_length(), &mut node.workspace());
            node.rule.recruit_all();
            Ok(node)
        })
    }

    /// Fits the whitening and seeds the features from the first of `draws`, and learns nothing yet.
    pub(super) fn start(recipe: &NodeRecipe, draws: &impl Draws, seed: u64) -> Result<Self> {
        let inputs = draws.buffer().width();
        let mut whitening = None;
        if recipe.whiten {
            let mut sample = DenseRows::new(inputs);
            let mut batches = draws.batches();
            while sample.len() < Self::whitening_rows(inputs)
                && let Some(mut batch) = batches.next()
            {
                batch.retain(|row| row.iter().any(|&value| value != 0.0));
                batch.iter().for_each(|row| sample.push(row));
            }
            // With no rows at all, seeding has the better message.
            whitening = (sample.len() > 0)
                .then(|| Whitening::fit(&sample, recipe.whiten_floor))
                .transpose()?;
        }
        let batches = draws.batches().map(|mut rows| {
            keep_directions(whitening.as_ref(), &mut rows);
            rows
        });
        let rule = Spherical::seeded(recipe, seed, inputs, batches)?;
        Ok(Self { recipe: recipe.clone(), whitening, rule })
    }

    fn whitening_rows(inputs: usize) -> usize {
        (100 * inputs).clamp(10_000, 40_000).min((1 << 27) / inputs)
    }

    /// The draws that [`Node::start`] should have to look through.
    pub(super) fn draws_to_start(recipe: &NodeRecipe, inputs: usize) -> usize {
        (4 * recipe.neurons).max(if recipe.whiten { Self::whitening_rows(inputs) } else { 512 })
    }

    pub(super) fn workspace(&self) -> Workspace {
        Workspace { parts: Vec::new(), statistics: Statistics::new(self.neurons(), self.inputs()) }
    }

    pub(super) fn learn(
        &mut self,
        draws: &impl Draws,
        span: Range<usize>,
        workspace: &mut Workspace,
    ) {
        let batch = self.recipe.batch_size();
        for start in span.clone().step_by(batch) {
            let batch = start..span.end.min(start + batch);
            self.match_batch(draws, batch.clone(), &mut workspace.parts);
            self.rule.learn(&workspace.parts, batch.len(), &mut workspace.statistics);
        }
    }

    /// Gathers a batch and finds its winners, each part on one thread while it is in cache.
    fn match_batch(&self, draws: &impl Draws, span: Range<usize>, parts: &mut Vec<Matched>) {
        let row_cost = self.inputs() * self.rule.bank.neurons() + 4000;
        let part_len = span
            .len()
            .div_ceil(rayon::current_num_threads())
            .min(96)
            .max(400_000 / row_cost)
            .max(1);
        let part_len = part_len.next_multiple_of(6);
        parts.resize_with(span.len().div_ceil(part_len), || Matched {
            rows: draws.buffer(),
            winners: Vec::new(),
        });
        parts.par_iter_mut().enumerate().with_max_len(1).for_each(|(at, part)| {
            let start = span.start + at * part_len;
            part.rows.clear();
            draws.gather(start..span.end.min(start + part_len), &mut part.rows);
            keep_directions(self.whitening.as_ref(), &mut part.rows);
            self.rule.bank.winners(&part.rows, &mut part.winners);
        });
    }

    /// The mean cosine between the draws that are not blank and their winners.
    pub(super) fn mean_cosine(&self, draws: &impl Draws) -> Option<f64> {
        let (mut parts, mut sum, mut count) = (Vec::new(), 0.0, 0);
        for start in (0..draws.distinct()).step_by(1024) {
            self.match_batch(draws, start..draws.distinct().min(start + 1024), &mut parts);
            for winner in parts.iter().flat_map(|part| &part.winners) {
                sum += f64::from(winner.activation);
                count += 1;
            }
        }
        (count > 0).then(|| sum / f64::from(count))
    }

    pub(super) fn whiten(&self, rows: &mut Rows) {
        if let Some(whitening) = &self.whitening {
            whitening.apply(rows);
        }
    }

    /// Whitens rows if the node does, and scales them to unit length. Rows of zeros stay.
    pub(super) fn condition(&self, rows: &mut Rows) {
        self.whiten(rows);
        rows.retain(|row| {
            normalise(row);
            true
        });
    }

    /// Passes `rows` through the thresholds in order and sums what fired, without changing the
    /// features. See [`Statistics`].
    ///
    /// # Errors
    /// If the width is wrong or a value is not finite.
    pub fn accumulate(&mut self, rows: ArrayView2<f32>) -> Result<Statistics> {
        self.check(rows)?;
        let Workspace { mut parts, mut statistics } = self.workspace();
        for batch in rows.axis_chunks_iter(Axis(0), 1024) {
            self.match_batch(&MatrixDraws::in_order(batch), 0..batch.nrows(), &mut parts);
            self.rule.accumulate(&parts, batch.nrows(), &mut statistics);
        }
        Ok(statistics)
    }

    /// Learns from accumulated rows, as one batch.
    ///
    /// # Errors
    /// If the statistics came from a node of another shape.
    pub fn update(&mut self, statistics: &Statistics) -> Result<()> {
        statistics.check_shape(&self.rule.features)?;
        self.rule.update(statistics);
        Ok(())
    }

    /// The winner for each of `rows` (samples × inputs), and its cosine.
    ///
    /// # Errors
    /// If the width is wrong or a value is not finite.
    pub fn nearest(&self, rows: ArrayView2<f32>) -> Result<Nearest> {
        check_width(rows, self.inputs())?;
        match self.whitening {
            None => search(&self.rule.bank, rows),
            Some(_) => {
                let white = self.map_rows(rows, self.inputs(), |rows, output| {
                    rows.iter().for_each(|row| output.push(row));
                })?;
                search(&self.rule.bank, white.view())
            }
        }
    }

    /// The cosine of each of `rows` with each feature (samples × neurons).
    ///
    /// # Errors
    /// If the width is wrong or a value is not finite.
    pub fn activations(&self, rows: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.map_rows(rows, self.neurons(), |rows, output| self.rule.bank.products(rows, output))
    }

    /// Conditions blocks of rows in parallel, and collects the `width` values that `map` makes of each.
    fn map_rows(
        &self,
        rows: ArrayView2<f32>,
        width: usize,
        map: impl Fn(&Rows, &mut DenseRows) + Sync,
    ) -> Result<Array2<f32>> {
        const BLOCK: usize = 96;
        self.check(rows)?;
        let draws = MatrixDraws::in_order(rows);
        let mut values = vec![0.0; rows.nrows() * width];
        let buffers = || (draws.buffer(), DenseRows::new(width));
        values.par_chunks_mut(BLOCK * width).enumerate().for_each_init(
            buffers,
            |(block, output), (at, values)| {
                block.clear();
                output.resize(0);
                draws.gather(at * BLOCK..at * BLOCK + values.len() / width, block);
                self.condition(block);
                map(block, output);
                values
                    .chunks_mut(width)
                    .zip(output.iter())
                    .for_each(|(to, row)| to.copy_from_slice(&row[..width]));
            },
        );
        Ok(Array2::from_shape_vec((rows.nrows(), width), values).expect("a row for each row"))
    }

    /// The input that a weighted sum of the features stands for, with any whitening undone.
    pub(super) fn combine(&self, weights: &[f32]) -> Vec<f32> {
        let mut sum = vec![0.0; self.inputs()];
        for (feature, &weight) in
            self.rule.features.iter().zip(weights).filter(|&(_, &weight)| weight != 0.0)
        {
            add_scaled(&mut sum, &feature[..self.inputs()], weight);
        }
        match &self.whitening {
            Some(whitening) => whitening.undo(&sum),
            None => sum,
        }
    }

    fn check(&self, rows: ArrayView2<f32>) -> Result<()> {
        check_width(rows, self.inputs())?;
        check_finite(rows, "rows")
    }

    /// The settings that it learned with.
    pub fn recipe(&self) -> &NodeRecipe {
        &self.recipe
    }

    /// The length of an input.
    pub fn inputs(&self) -> usize {
        self.rule.features.width()
    }

    /// The number of features.
    pub fn neurons(&self) -> usize {
        self.rule.features.len()
    }

    /// The features (neurons × inputs), each of unit length. If the node whitens, they are
    /// directions among the whitened inputs.
    pub fn features(&self) -> Array2<f32> {
        self.rule.features.to_array()
    }

    /// The whitening, if the recipe asked for it.
    pub fn whitening(&self) -> Option<&Whitening> {
        self.whitening.as_ref()
    }

    /// The cosine that each neuron's next input must exceed for it to fire.
    pub fn thresholds(&self) -> Array1<f32> {
        self.rule.thresholds.current().into()
    }

    /// The share of recent inputs that each neuron fired for.
    pub fn firing_rates(&self) -> Array1<f32> {
        let inputs: f32 = self.rule.records.iter().map(|record| record.wins).sum();
        self.rule
            .records
            .iter()
            .map(|record| record.firings / inputs.max(f32::MIN_POSITIVE))
            .collect()
    }

    /// What happened while it learned.
    pub fn usage(&self) -> Usage {
        let clock = self.rule.clock;
        let in_use = (0..self.neurons()).filter(|&neuron| self.rule.is_in_use(neuron)).count();
        Usage {
            offered: clock.offered,
            used: clock.used,
            fired: clock.fired,
            replaced: clock.replaced,
            in_use,
        }
    }
}

/// Whitens rows, scales them to unit length, and drops the blank ones.
fn keep_directions(whitening: Option<&Whitening>, rows: &mut Rows) {
    if let Some(whitening) = whitening {
        whitening.apply(rows);
    }
    rows.retain(normalise);
}

/// Counts of what happened while a [`Node`] learned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Inputs drawn.
    pub offered: u64,
    /// Of those, the ones that were not blank.
    pub used: u64,
    /// Of those, the ones that made a neuron fire.
    pub fired: u64,
    /// Times that an idle or redundant neuron was moved elsewhere.
    pub replaced: u64,
    /// Neurons that fired in the later half of learning.
    pub in_use: usize,
}

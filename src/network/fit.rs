//! How a node learns, whatever its rule.

use std::ops::{ControlFlow, Range};

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::memory::Need;
use super::node::check_mask;
use super::provenance::Scale;
use super::{Node, Progress};
use crate::code::unit_features;
use crate::error::{Error, Result};
use crate::kernel::DenseRows;
use crate::learn::{Learner, NodeRecipe, Part, Rule, Statistics};
use crate::signal::{Draws, Matrix, MatrixDraws, Whitening, check_not_empty};

/// The buffers of a node's learning, kept from batch to batch.
#[derive(Clone, Debug)]
pub(super) struct Workspace {
    parts: Vec<Part>,
    statistics: Statistics,
}

impl Node {
    /// Learns from `rows` (samples × inputs), drawn in an order that `seed` decides, over as many
    /// passes as [`NodeRecipe::samples`] takes. The sparse rule also learns from a [`Matrix`] with
    /// missing values. For rows that arrive over time, see [`OnlineNode`](super::OnlineNode).
    ///
    /// # Errors
    /// If a setting is out of range, memory is too small, a value is not finite, or the rows have
    /// fewer directions than there are neurons. Under ICA and subspaces it has fewer neurons instead.
    pub fn fit<'a>(recipe: &NodeRecipe, rows: impl Into<Matrix<'a>>, seed: u64) -> Result<Self> {
        Self::fit_with(recipe, rows, seed, None, |_| ControlFlow::Continue(()))
    }

    /// As [`Node::fit`], starting from `features` (neurons × inputs) if they are given, and calling
    /// `progress` many times a second.
    ///
    /// # Errors
    /// As [`Node::fit`]; if `features` has the wrong shape or a row of zeros; or
    /// [`Error::Cancelled`] if `progress` breaks.
    pub fn fit_with<'a>(
        recipe: &NodeRecipe,
        rows: impl Into<Matrix<'a>>,
        seed: u64,
        features: Option<ArrayView2<f32>>,
        mut progress: impl FnMut(Progress) -> ControlFlow<()> + Send,
    ) -> Result<Self> {
        let matrix = rows.into();
        let (recipe, features) = plan_for(recipe, matrix, features)?;
        let total = recipe.run_length();
        let draws = MatrixDraws { matrix, shuffle_seed: Some(seed) };
        let mut report = |drawn| {
            matrix.check_running().and(Progress { layer: 1, drawn, total }.tell(&mut progress))
        };
        // On a worker, the steps of a batch need not wake a thread to begin or to end.
        rayon::scope(|_| {
            matrix.check(matrix.rows.ncols())?;
            let mut node = Self::start(&recipe, &draws, seed, features)?;
            match &mut node.rule {
                Learner::Batch(rule) => rule.take(&draws, total),
                _ => {
                    let mut workspace = node.workspace();
                    for span in node.stretches(0..total) {
                        report(span.start)?;
                        node.learn(&draws, span, &mut workspace);
                    }
                }
            }
            node.finish(&mut report)?;
            report(total)?;
            Ok(Self { scale: Scale::of_rows(matrix), ..node })
        })
    }

    /// Fits the whitening and seeds the features from the first of `draws`, and learns nothing yet.
    pub(super) fn start(
        recipe: &NodeRecipe,
        draws: &impl Draws,
        seed: u64,
        features: Option<DenseRows>,
    ) -> Result<Self> {
        check_mask(recipe, draws.is_masked(), true)?;
        let mut recipe = recipe.decided();
        recipe.neurons_stated.0 = true;
        recipe.neurons = recipe.neurons_for(draws.buffer().width());
        let whitening =
            if recipe.whiten { fit_whitening(draws, recipe.whiten_floor)? } else { None };
        let batches = draws.batches().map(|mut rows| {
            whitening.iter().for_each(|whitening| whitening.apply(&mut rows));
            rows
        });
        let rule = Learner::start(&recipe, seed, features, batches)?;
        if recipe.whiten && whitening.is_none() {
            return Err(Error::data("rows", "every input is blank, expected some to whiten"));
        }
        Ok(Self { recipe, whitening, rule, curve: Default::default(), scale: None })
    }

    /// Ends a run. A rule that kept its inputs does its work here, reporting draws from
    /// [`NodeRecipe::progress`] up to just short of the run's length, and may change the recipe.
    pub(super) fn finish(&mut self, mut report: impl FnMut(usize) -> Result<()>) -> Result<()> {
        let Learner::Batch(rule) = &mut self.rule else {
            return self.check_finite().and_then(|()| self.rule.finish());
        };
        let total = self.recipe.run_length();
        let (first, mut done) = (self.recipe.progress(total), 0.0f64);
        rule.solve(&mut |share| {
            done = done.max(share);
            report((first + (done * (total - first) as f64) as usize).min(total - 1))
        })?;
        self.recipe = rule.recipe.clone();
        self.check_finite()
    }

    /// The draws that [`Node::start`] should have to look through.
    pub(super) fn draws_to_start(recipe: &NodeRecipe, inputs: usize) -> usize {
        if recipe.rule.is_batch() {
            return 1;
        }
        (4 * recipe.neurons).max(if recipe.whiten { whitening_rows(inputs) } else { 512 })
    }

    pub(super) fn workspace(&self) -> Workspace {
        Workspace { parts: Vec::new(), statistics: self.rule.statistics() }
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
            self.code_batch(draws, batch.clone(), &mut workspace.parts);
            // An input that a feature was seeded from matches it perfectly, which says nothing.
            let seeds = Learner::seeding_inputs(&self.recipe) as u64;
            let seeds = seeds.saturating_sub(self.rule.tally().clock.used) as usize;
            self.rule.learn(&workspace.parts, batch.len(), &mut workspace.statistics);
            let fits = workspace.parts.iter().flat_map(Part::fits).skip(seeds);
            self.curve.add(self.rule.tally().clock.offered, fits);
        }
    }

    /// Draws cut into whole batches, between which progress is reported.
    pub(super) fn stretches(
        &self,
        draws: Range<usize>,
    ) -> impl Iterator<Item = Range<usize>> + use<> {
        let (len, end) = (1024usize.next_multiple_of(self.recipe.batch_size()), draws.end);
        draws.step_by(len).map(move |start| start..end.min(start + len))
    }

    /// Gathers a batch and codes it, each part on one thread while it is in cache.
    pub(super) fn code_batch(&self, draws: &impl Draws, span: Range<usize>, parts: &mut Vec<Part>) {
        if let Some(rule) = self.sparse().filter(|_| !draws.is_masked()) {
            rule.dictionary.expect(span.len(), &rule.coder);
        }
        let (threads, row_cost) =
            (rayon::current_num_threads(), self.inputs() * self.rule.bank().neurons() + 4000);
        let even_parts = span.len().div_ceil(96).next_multiple_of(threads);
        let part_len =
            span.len().div_ceil(even_parts).max(400_000 / row_cost).max(1).next_multiple_of(6);
        parts.resize_with(span.len().div_ceil(part_len), || {
            Part::new(draws.buffer(), self.neurons())
        });
        parts.par_iter_mut().enumerate().with_max_len(1).for_each(|(at, part)| {
            let start = span.start + at * part_len;
            part.rows.clear();
            draws.gather(start..span.end.min(start + part_len), &mut part.rows);
            self.whiten(&mut part.rows);
            self.rule.code(part, draws.is_masked());
        });
    }

    /// Codes `rows` in order and sums what they have to teach, without changing the features.
    /// See [`Statistics`].
    ///
    /// # Errors
    /// If the width is wrong, a value is not finite, or the rule cannot learn under a mask.
    pub fn accumulate<'a>(&mut self, rows: impl Into<Matrix<'a>>) -> Result<Statistics> {
        let draws = MatrixDraws::in_order(rows);
        draws.matrix.check(self.inputs())?;
        check_mask(&self.recipe, draws.is_masked(), true)?;
        let Workspace { mut parts, mut statistics } = self.workspace();
        let stretch = if self.batch().is_some() { 12 * 1024 } else { 1024 };
        for start in (0..draws.distinct()).step_by(stretch) {
            draws.matrix.check_running()?;
            let batch = start..draws.distinct().min(start + stretch);
            self.code_batch(&draws, batch.clone(), &mut parts);
            self.rule.accumulate(&parts, batch.len(), &mut statistics);
        }
        Ok(statistics)
    }

    /// Learns from accumulated rows, as one batch.
    ///
    /// # Errors
    /// If the statistics came from a node of another rule or shape, or overflow.
    pub fn update(&mut self, statistics: &Statistics) -> Result<()> {
        self.rule.update(statistics)?;
        self.check_finite()
    }
}

/// The recipe with its defaults decided, and the features to start from, if both suit the matrix.
pub(super) fn plan_for(
    recipe: &NodeRecipe,
    matrix: Matrix,
    features: Option<ArrayView2<f32>>,
) -> Result<(NodeRecipe, Option<DenseRows>)> {
    check_not_empty(matrix.rows, "rows")?;
    let (len, inputs) = matrix.rows.dim();
    recipe.validate_for(inputs)?;
    let recipe = recipe.for_matrix(len, inputs);
    Need::of(&recipe, inputs, len, true).check()?;
    let features = features.map(|features| starting_features(&recipe, inputs, features));
    Ok((recipe, features.transpose()?))
}

pub(super) fn starting_features(
    recipe: &NodeRecipe,
    inputs: usize,
    features: ArrayView2<f32>,
) -> Result<DenseRows> {
    if recipe.rule == Rule::Field && recipe.hidden.is_none() {
        return Err(Error::data(
            "features",
            "found some, expected none for a field with no hidden units",
        ));
    }
    let neurons = recipe.decided().neurons_for(inputs);
    if features.dim() != (neurons, inputs) {
        let problem = format!("found shape {:?}, expected [{neurons}, {inputs}]", features.shape());
        return Err(Error::data("features", problem));
    }
    unit_features(features)
}

fn whitening_rows(inputs: usize) -> usize {
    (100 * inputs).clamp(10_000, 40_000).min((1 << 27) / inputs)
}

/// `None` if every draw is blank.
fn fit_whitening(draws: &impl Draws, floor: f64) -> Result<Option<Whitening>> {
    let mut sample = DenseRows::new(draws.buffer().width());
    let mut batches = draws.batches();
    while sample.len() < whitening_rows(sample.width())
        && let Some(mut batch) = batches.next()
    {
        batch.retain(|row| row.iter().any(|&value| value != 0.0));
        batch.iter().for_each(|row| sample.push(row));
    }
    (sample.len() > 0).then(|| Whitening::fit(&sample, floor)).transpose()
}

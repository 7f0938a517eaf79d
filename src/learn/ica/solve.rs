//! The optimiser: noisy steps on small batches to find a good valley, then L-BFGS down to its floor.

use super::arrange::{arrangement, likeness};
use super::objective::{Contrast, Objective};
use super::search::Search;
use super::sums::{Benches, Block};
use super::untangle::{suspects, untangled};
use crate::error::Result;
use crate::kernel::{BLOCK, DenseRows, blend};
use crate::learn::batch::{Report, batches};
use crate::learn::{NodeRecipe, Rule};
use crate::random;

/// Noisy steps where there are pools. Their many valleys differ more than those of plain ICA.
const POOLED_STEPS: usize = 1300;

/// On natural data a gradient within tolerance may lie on a long, gentle slope. So plain ICA goes on
/// towards a tenth of its default tolerance, up to this many passes unless it is given more.
const POLISHING_PASSES: usize = 100;

/// A stretch of noisy steps.
struct Walk {
    steps: usize,
    /// Blocks in each.
    batch: usize,
    momentum: f32,
    /// About the angle that a steady gradient would turn each filter by in the first step.
    rate: f32,
}

pub(super) struct Solver<'a> {
    pub objective: Objective,
    /// What the whitened inputs are multiplied by.
    pub weights: DenseRows,
    blocks_read: usize,
    recipe: &'a NodeRecipe,
    blocks: &'a [Block],
    benches: Benches,
    report: Report<'a>,
}

impl<'a> Solver<'a> {
    pub fn new(
        recipe: &'a NodeRecipe,
        blocks: &'a [Block],
        weights: DenseRows,
        report: Report<'a>,
    ) -> Self {
        // Infomax starts from the orthogonal answer, which also tells it each source's sign.
        let mut objective = Objective::new(recipe);
        if objective.contrast == Contrast::Infomax {
            objective.contrast = Contrast::LogCosh;
        }
        Self {
            objective,
            weights,
            blocks_read: 0,
            recipe,
            blocks,
            benches: Benches::default(),
            report,
        }
    }

    pub fn passes(&self) -> usize {
        self.blocks_read.div_ceil(self.blocks.len())
    }

    /// Finds a good valley, and leaves at least a fifth of the passes for going down it.
    pub fn explore(&mut self, seed: u64) -> Result<()> {
        let (neurons, blocks, passes) =
            (self.weights.len(), self.blocks.len(), self.recipe.most_passes());
        // Maps gain from the noise of smaller batches. Fours of blocks share evenly among threads.
        let rows = neurons * if self.recipe.rule.has_pools() { 4 } else { 9 };
        let usual = (4 * ((rows + 2 * BLOCK) / (4 * BLOCK)).max(1)).min(blocks.div_ceil(12));
        let batch = self.recipe.batch.map_or(usual, |batch| batch.div_ceil(BLOCK).min(blocks));
        // Even a lone pass is better spent on many steps than on one, though that makes it two.
        let allowed = (passes * 4 / 5).max(1) * blocks / batch;
        let plain = |steps| Walk { steps, batch, momentum: 0.5, rate: 0.5 };
        if !self.recipe.rule.has_pools() {
            let steps =
                (neurons * neurons / 2 / batch).max(60).min(10 * blocks / batch).min(allowed);
            return self.wander(plain(steps), seed);
        }
        let steps = POOLED_STEPS.min(allowed).min(300 * blocks / batch);
        // Pools would leave their members mixed, and so hide which belong together.
        let pooled =
            std::mem::replace(&mut self.objective, Objective::new(&NodeRecipe::ica(neurons)));
        self.wander(plain(steps / 4), seed)?;
        self.objective = pooled;
        let judged = &self.blocks[..blocks.min(128).min(steps * batch / 8 + 1)];
        let likeness = likeness(&self.weights, judged);
        self.weights = self.weights.select(&arrangement(&self.objective.pools, &likeness, seed));
        self.blocks_read += judged.len();
        let left = (steps - steps / 4).saturating_sub(judged.len().div_ceil(batch));
        self.wander(
            Walk { steps: left, batch, momentum: 0.9, rate: 1.0 },
            random::derive(seed, &[4]),
        )
    }

    /// Steps of a size that does not depend on the gradient's, and falls to zero.
    fn wander(&mut self, walk: Walk, seed: u64) -> Result<()> {
        let neurons = self.weights.len();
        let (mut drift, mut power) = (DenseRows::zeros(neurons, neurons), 0.0);
        let mut peakedness = vec![0.0; neurons];
        for (step, batch) in batches(self.blocks, walk.batch, seed).take(walk.steps).enumerate() {
            let done = step as f32 / walk.steps as f32;
            (self.report)(0.3 * f64::from(done))?;
            let sums = self.benches.pass(&self.objective, &self.weights, &batch, None);
            self.blocks_read += batch.len();
            blend(&mut peakedness, 0.9, &Objective::peakedness(&sums).collect::<Vec<_>>(), 0.1);
            self.objective.revise_signs(peakedness.iter().copied(), 0.0);

            let gradient = self.objective.gradient(&sums);
            blend(drift.values_mut(), walk.momentum, gradient.values(), 1.0 - walk.momentum);
            power += (gradient.inner(&gradient) as f32 - power) / (step + 1).min(100) as f32;
            let gain = walk.rate * (1.0 - done) * (neurons as f32 / power.max(1e-20)).sqrt();
            self.turn_roughly(drift.clone().scaled(-gain));
            if step % 4 == 3 {
                self.weights.straighten();
            }
        }
        while self.weights.straighten() > 1e-4 {}
        Ok(())
    }

    /// Applies `exp(turn)` to second order, which leaves the rows very nearly orthonormal.
    fn turn_roughly(&mut self, turn: DenseRows) {
        let angle = turn.spectral_norm();
        let turn = turn.scaled((0.6 / angle).min(1.0));
        let mut halfway = turn.times(&self.weights).scaled(0.5);
        halfway.add(&self.weights, 1.0);
        self.weights.add(&turn.times(&halfway), 1.0);
    }

    /// Descends until the gradient is within `tolerance` or the passes run out.
    pub fn descend(&mut self, tolerance: f32, seed: u64) -> Result<Search> {
        let passes = self.recipe.most_passes();
        if self.recipe.rule != Rule::Infomax {
            return self.search_widely(tolerance, passes, seed);
        }
        let halfway = (self.passes() + passes) / 2;
        if self.passes() < halfway {
            self.search_widely(3.0 * tolerance, halfway, seed)?;
        }
        self.objective.contrast = Contrast::Infomax;
        self.search(tolerance, passes)
    }

    /// As [`Solver::search`], and again from any better place that the strained neurons can find.
    fn search_widely(&mut self, tolerance: f32, most_passes: usize, seed: u64) -> Result<Search> {
        let mut search = self.search(tolerance, most_passes)?;
        for round in 0..4 {
            let suspects = suspects(search.strains());
            if suspects.len() < 2 || self.passes() + 5 > most_passes {
                break;
            }
            self.blocks_read += self.blocks.len();
            let seed = random::derive(seed, &[round]);
            let Some(better) = untangled(&self.weights.select(&suspects), self.blocks, seed)?
            else {
                break;
            };
            for (&neuron, row) in suspects.iter().zip(better.iter()) {
                self.weights.row_mut(neuron).copy_from_slice(row);
            }
            search = self.search(tolerance, most_passes)?;
        }
        Ok(search)
    }

    pub fn search(&mut self, tolerance: f32, most_passes: usize) -> Result<Search> {
        let (mut search, mut first) = (Search::new(0.0), None);
        let blocks: Vec<&Block> = self.blocks.iter().collect();
        let polishes = self.recipe.tolerance.is_none() && !self.recipe.rule.has_pools();
        let aim = if polishes { (tolerance / 10.0).max(1e-5).min(tolerance) } else { tolerance };
        let polished_at = self.recipe.passes.unwrap_or(POLISHING_PASSES);
        loop {
            let curved = search.wants_curvature().then_some((blocks.len() / 64).max(1));
            let sums = self.benches.pass(&self.objective, &self.weights, &blocks, curved);
            self.blocks_read += blocks.len();
            let Some(mut step) = search.tell(&mut self.objective, &sums, aim) else {
                return Ok(search);
            };
            let is_polished = self.passes() >= polished_at && search.steepness() <= tolerance;
            if self.passes() >= most_passes || is_polished {
                search.retreat().iter().for_each(|back| step.add(back, 1.0));
                self.weights.turn(&step);
                return Ok(search);
            }
            self.weights.turn(&step);
            let to_go = f64::from(search.steepness() / aim).ln();
            (self.report)(1.0 - 0.7 * to_go / *first.get_or_insert(to_go))?;
        }
    }
}

//! Training, layer by layer.

use std::ops::ControlFlow;

use super::layout::{Fields, Layout, training_geometry};
use super::patches::Patches;
use super::pool::{CropPool, Supply};
use super::schedule::{Schedule, Visit};
use super::stack::Stack;
use super::{Hierarchy, Layer, LayerRecipe, Node, Recipe, sublayers};
use crate::error::{Error, Result};
use crate::kernel::norm;
use crate::random;
use crate::signal::Draws;
use crate::signal::{Geometry, Normaliser, Source};

/// How far training has come. Each layer first reports 0 drawn, and last, once it is finished,
/// its total.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The layer that is learning, counted from 1.
    pub layer: usize,
    /// The patches that it has been offered.
    pub drawn: usize,
    /// The patches that it will be offered, and the most windows of them that its complex sublayer
    /// and lateral weights will.
    pub total: usize,
}

impl Progress {
    pub(super) fn tell(self, callback: &mut impl FnMut(Self) -> ControlFlow<()>) -> Result<()> {
        callback(self).continue_value().ok_or(Error::Cancelled)
    }
}

impl Hierarchy {
    /// Learns each layer in turn from the frozen ones below it, on rayon's current threads.
    ///
    /// # Errors
    /// If the recipe is not valid or does not fit every sample, which is checked first; if a sample
    /// cannot be read; or if a layer's inputs have fewer directions than it has neurons.
    pub fn train(recipe: &Recipe, source: &dyn Source) -> Result<Self> {
        Self::train_with(recipe, source, |_| ControlFlow::Continue(()))
    }

    /// As [`Hierarchy::train`], calling `progress` many times a second.
    ///
    /// # Errors
    /// As [`Hierarchy::train`], or [`Error::Cancelled`] if `progress` breaks.
    pub fn train_with(
        recipe: &Recipe,
        source: &dyn Source,
        mut progress: impl FnMut(Progress) -> ControlFlow<()> + Send,
    ) -> Result<Self> {
        let Layout { input, layers: planned } = Layout::new(recipe, source)?;
        let mut layers = Vec::new();
        for (index, (layer, Fields { patches: geometry, .. })) in planned.into_iter().enumerate() {
            let features = layer.node.run_length();
            let total = features + sublayers::planned_draws(&layer).iter().sum::<usize>();
            let mut report =
                |drawn| Progress { layer: index + 1, drawn, total }.tell(&mut progress);
            report(0)?;
            let supply = Supply { source, input: &input, below: Stack::of(&layers) };
            let seed = layer_seed(recipe.seed, index);
            let drawn_at = training_geometry(&layer, geometry, input.axes)?;
            // On a worker, the steps of a batch need not wake a thread to begin or to end.
            let mut layer =
                rayon::scope(|_| Run::new(supply, layer, drawn_at, seed).learn(&mut report))?;
            layer.patches.geometry = geometry;
            layers.push(layer);
            rayon::scope(|_| {
                sublayers::learn(&mut layers, source, &input, seed, |drawn| {
                    report(features + drawn)
                })
            })?;
            report(total)?;
        }
        Ok(Self { seed: recipe.seed, input, layers })
    }
}

impl Patches {
    /// With no cut or floor.
    pub fn unscaled(&self) -> Self {
        let mut patches = self.clone();
        (patches.normaliser.blank_below, patches.normaliser.contrast_floor) = (0.0, None);
        patches
    }

    /// Sets the cut and the floor from the lengths of some unscaled patches.
    pub fn set_scale(&mut self, recipe: &LayerRecipe, lengths: Vec<f32>) {
        let typical = Normaliser::typical(lengths);
        self.normaliser.blank_below = recipe.blank as f32 * typical;
        self.normaliser.contrast_floor =
            recipe.contrast.then_some(recipe.contrast_floor as f32 * typical);
    }
}

pub(super) fn layer_seed(seed: u64, index: usize) -> u64 {
    random::derive(seed, &[index as u64])
}

/// The training of one layer.
struct Run<'a> {
    supply: Supply<'a>,
    recipe: LayerRecipe,
    patches: Patches,
    schedule: Schedule,
    seed: u64,
}

impl<'a> Run<'a> {
    fn new(supply: Supply<'a>, recipe: LayerRecipe, geometry: Geometry, seed: u64) -> Self {
        let patches = Patches::new(&recipe, geometry, supply.input.axes, supply.channels());
        let total = recipe.node.run_length();
        let mut schedule = Schedule::new(&supply, &geometry, total, seed);
        if !recipe.node.rule.is_batch() && schedule.patches >= (4 * recipe.node.neurons).max(500) {
            schedule.hold_out((schedule.patches / 20).min(total / 100));
        }
        Self { supply, recipe, patches, schedule, seed }
    }

    fn learn(mut self, report: &mut impl FnMut(usize) -> Result<()>) -> Result<Layer> {
        let total = self.recipe.node.draws_from(self.schedule.patches);
        let held_out = std::mem::take(&mut self.schedule.held_out);
        // A run long enough for every patch ends with the held-out ones, once they are scored.
        let last: usize = if total >= self.schedule.patches {
            held_out.iter().map(Visit::patches).sum()
        } else {
            0
        };
        let (mut node, mut pool) = self.start(total - last)?;
        let mut workspace = node.workspace();
        let mut drawn = 0;
        loop {
            let len = pool.distinct().min(total - last - drawn);
            node.learn_reporting(&pool, len, &mut workspace, |done| {
                report(self.recipe.node.progress(drawn + done))
            })?;
            drawn += len;
            drop(pool);
            if drawn == total - last {
                break;
            }
            let visits = self.schedule.next_pool(0, total - last - drawn);
            pool = self.fill(&visits, drawn)?;
        }
        node.finish(report).map_err(|error| error.in_layer(self.supply.below.layers.len()))?;
        self.recipe.node = node.recipe().clone();

        let mut score = None;
        if !held_out.is_empty() {
            let pool = self.fill(&held_out, drawn)?;
            score = node.score(&pool);
            node.learn(&pool, 0..last, &mut workspace);
        }
        Ok(Layer::new(self.recipe, self.patches, node, score))
    }

    /// Fills the first pool, and from it measures the data's scale and starts the node.
    fn start(&mut self, draws: usize) -> Result<(Node, CropPool)> {
        let unscaled = self.patches.unscaled();
        let most = self.schedule.patches.min(self.schedule.largest_pool());
        let needed = Node::draws_to_start(&self.recipe.node, unscaled.shape().values());
        let mut least = needed.max(most.min(4096));
        loop {
            self.patches = unscaled.clone();
            let visits = self.schedule.next_pool(least, draws);
            let mut pool = self.fill(&visits, 0)?;
            self.measure_scale(&pool);
            pool.patches = self.patches.clone();
            match Node::start(&self.recipe.node, &pool, self.seed, None) {
                Ok(node) => return Ok((node, pool)),
                // Data that is nearly all blank or repeated may have more directions further on.
                Err(_) if pool.distinct() < most => least = most.min(4 * pool.distinct()),
                Err(error) => return Err(error.in_layer(self.supply.below.layers.len())),
            }
            self.schedule.rewind();
        }
    }

    fn measure_scale(&mut self, pool: &CropPool) {
        if !self.recipe.needs_scale() {
            return;
        }
        let lengths = pool
            .batches()
            .flat_map(|rows| rows.iter().map(|row| norm(row.values())).collect::<Vec<_>>());
        self.patches
            .set_scale(&self.recipe, lengths.filter(|&length| length > 0.0).take(8192).collect());
    }

    fn fill(&self, visits: &[Visit], drawn: usize) -> Result<CropPool> {
        self.supply.fill(
            visits,
            self.patches.clone(),
            random::derive(self.seed, &[3, drawn as u64]),
        )
    }
}

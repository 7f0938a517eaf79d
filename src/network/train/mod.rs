//! Training, layer by layer.

mod checkpoint;
mod plan;
mod run;

use std::ops::ControlFlow;
use std::path::Path;
use std::time::Duration;

pub(super) use self::checkpoint::Underway;
use self::checkpoint::{Keeper, Stage};
use self::plan::Plan;
use self::run::Run;
use super::layout::{Fields, training_geometry};
use super::pool::Supply;
use super::stack::Stack;
use super::{Hierarchy, Layer, Recipe, sublayers};
use crate::error::{Error, Result};
use crate::random;
use crate::signal::Source;

/// How far training has come. Each layer that learns first reports 0 drawn, and last, once it is
/// finished, its total.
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
    /// Learns each layer in turn from the frozen ones below it, on rayon's current threads. For
    /// checkpoints, or to start from a trained model, see [`Trainer`].
    ///
    /// # Errors
    /// If the recipe is not valid, does not fit every sample or needs more memory than there is,
    /// which is checked first; if a sample cannot be read; or if a layer's inputs have fewer
    /// directions than it has neurons.
    pub fn train(recipe: &Recipe, source: &dyn Source) -> Result<Self> {
        Trainer::new(recipe, source).train()
    }
}

/// Training that can save as it goes, resume, and build on a trained model.
///
/// ```
/// use std::ops::ControlFlow;
/// use striate::{Hierarchy, LayerRecipe, Recipe, Trainer};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("digits.partial");
/// let digits = striate::io::Dataset::digits();
/// let mut recipe = Recipe::new([LayerRecipe::spherical(32).over(10, 6)]);
/// let trainer = Trainer { checkpoint: Some(&path), ..Trainer::new(&recipe, &digits) };
///
/// let stopped = trainer.train_with(|progress| match progress.drawn {
///     0..50_000 => ControlFlow::Continue(()),
///     _ => ControlFlow::Break(()),
/// });
/// assert!(stopped.is_err());
/// let strokes = trainer.train()?;
/// assert_eq!(strokes.to_bytes(), Hierarchy::train(&recipe, &digits)?.to_bytes());
///
/// recipe.layers.push(LayerRecipe::spherical(20));
/// let taller = Trainer { from: Some(&strokes), ..Trainer::new(&recipe, &digits) }.train()?;
/// assert_eq!(taller.layer(1)?.node().features(), strokes.layer(1)?.node().features());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Trainer<'a> {
    /// Every layer, those of any model that it starts from included.
    pub recipe: &'a Recipe,
    /// What is learned from.
    pub source: &'a dyn Source,
    /// A model to start from. The recipe must begin with its layers, in which only settings of
    /// learning, such as `samples`, may differ. They keep their whitening and the scale of their data.
    pub from: Option<&'a Hierarchy>,
    /// How many of that model's layers stay as they are, while the rest learn on. By default all
    /// do if the recipe adds a layer, and otherwise none.
    pub frozen: Option<usize>,
    /// Where progress is saved, now and then and on being cancelled. If the file is there already,
    /// training resumes from it and ends in the same bytes as if it had never stopped. The caller
    /// removes it once the model is safe.
    pub checkpoint: Option<&'a Path>,
    /// The time between checkpoints. By default a tenth of the time so far, from 1 to 60 seconds,
    /// and at least 50 times what the last took to write.
    pub interval: Option<Duration>,
}

impl<'a> Trainer<'a> {
    /// From nothing, and with no checkpoints.
    pub fn new(recipe: &'a Recipe, source: &'a dyn Source) -> Self {
        Self { recipe, source, from: None, frozen: None, checkpoint: None, interval: None }
    }

    /// Trains, on rayon's current threads.
    ///
    /// # Errors
    /// As [`Hierarchy::train`]; if the recipe does not begin with the model's; or if the checkpoint
    /// cannot be written, is damaged, is in use by another run, or is of another recipe or other
    /// data. With a model to start from, also as [`Hierarchy::on`].
    pub fn train(&self) -> Result<Hierarchy> {
        self.train_with(|_| ControlFlow::Continue(()))
    }

    /// As [`Trainer::train`], calling `progress` many times a second.
    ///
    /// # Errors
    /// As [`Trainer::train`], or [`Error::Cancelled`] if `progress` breaks.
    pub fn train_with(
        &self,
        mut progress: impl FnMut(Progress) -> ControlFlow<()> + Send,
    ) -> Result<Hierarchy> {
        let plan = Plan::new(self)?;
        let mut keeper = Keeper::new(self, &plan)?;
        let (mut layers, mut stage) = keeper.resume()?;
        while layers.len() < plan.layout.layers.len() || stage != Stage::Finished {
            // On a worker, the steps of a batch need not wake a thread to begin or to end.
            rayon::scope(|_| {
                self.learn_layer(&plan, &mut layers, stage, &mut keeper, &mut progress)
            })?;
            stage = Stage::Finished;
        }
        keeper.finish(layers)
    }

    /// Checks all that can be checked before training, but for any checkpoint.
    ///
    /// # Errors
    /// If the recipe is not valid, or does not fit the data, the model or the machine's memory.
    pub fn check(&self) -> Result<()> {
        Plan::new(self).map(drop)
    }

    /// Checks that a finished model is of this recipe, this data and this start. One of format 1
    /// knows only the shape of its data.
    ///
    /// # Errors
    /// Names the first thing that differs.
    pub fn check_result(&self, model: &Hierarchy) -> Result<()> {
        Plan::new(self)?.check_result(self.from, model)
    }

    /// Finishes the last of `layers` or, if its `stage` says that it is finished, adds the next.
    fn learn_layer(
        &self,
        plan: &Plan,
        layers: &mut Vec<Layer>,
        stage: Stage,
        keeper: &mut Keeper,
        progress: &mut (impl FnMut(Progress) -> ControlFlow<()> + Send),
    ) -> Result<()> {
        let index = layers.len() - usize::from(stage != Stage::Finished);
        let (recipe, Fields { patches: geometry, .. }) = &plan.layout.layers[index];
        let (source, input) = (&plan.source, &plan.layout.input);
        let earlier = self.from.and_then(|model| model.layers.get(index));
        let (seed, features) = (layer_seed(self.recipe.seed, index), recipe.node.run_length());
        let total = features + sublayers::planned_draws(recipe).iter().sum::<usize>();
        let mut report = |drawn| Progress { layer: index + 1, drawn, total }.tell(progress);

        if stage != Stage::Sublayers {
            let unfinished = layers.split_off(index).pop();
            let supply = Supply { source, input, below: Stack::of(layers) };
            let drawn_at = training_geometry(recipe, *geometry, input.axes)?;
            let mut run = Run::new(supply, recipe.clone(), drawn_at, seed, earlier);
            let layer = run.learn(unfinished.zip(stage.place()), &mut |drawn, present| {
                report(drawn)?;
                keeper.save_if_due(layers, present)
            });
            let mut layer = keeper.save_if_cancelled(layer, layers, &|| run.present())?;
            layer.patches.geometry = *geometry;
            layers.push(layer);
        }
        let (top, below) = layers.split_last().expect("the features have been learned");
        let present = || Some((top.clone(), Stage::Sublayers));
        let learned = sublayers::learn(layers, source, input, seed, earlier, |drawn| {
            report(features + drawn)?;
            keeper.save_if_due(below, &present)
        });
        let learned = learned.and_then(|learned| report(total).map(|()| learned));
        let learned = keeper.save_if_cancelled(learned, below, &present)?;
        let top = &mut layers[index];
        (top.complex, top.transitions, top.association) = learned;
        top.check_finite().map_err(|error| error.in_layer(index))
    }
}

pub(super) fn layer_seed(seed: u64, index: usize) -> u64 {
    random::derive(seed, &[index as u64])
}

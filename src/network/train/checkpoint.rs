//! Checkpoints: model files of the layers so far, which also say how to go on.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Trainer;
use super::plan::{Plan, compare};
use super::run::Place;
use crate::atomic::AtomicFile;
use crate::error::{Error, Result, counted, require};
use crate::network::model_file::{Contents, read_model};
use crate::network::patches::Patches;
use crate::network::{Hierarchy, Layer, LayerRecipe};

/// Gives a copy of the layer that is learning, if it can be resumed from.
pub(super) type Present<'a> = &'a dyn Fn() -> Option<(Layer, Stage)>;

/// How far the top layer has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Stage {
    Features(Place),
    Sublayers,
    Finished,
}

impl Stage {
    pub fn place(self) -> Option<Place> {
        if let Self::Features(place) = self { Some(place) } else { None }
    }
}

/// What a checkpoint has that a model lacks.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::network) struct Underway {
    /// Of the whole run.
    recipe: Map<String, Value>,
    origin: Origin,
    stage: Stage,
}

/// Checksums and counts of what a run learns from.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Origin {
    samples: usize,
    shapes: u32,
    values: u32,
    model: Option<u32>,
    frozen: usize,
}

/// Writes and reads the checkpoints of one run.
pub(super) struct Keeper<'a> {
    trainer: &'a Trainer<'a>,
    plan: &'a Plan,
    /// Found when first needed, since that may take a pass over the data.
    origin: Option<Origin>,
    /// The layers in the file, the last perhaps unfinished, or else those that need no saving.
    saved: (usize, Stage),
    started: Instant,
    last: Instant,
    writing_took: Duration,
}

impl<'a> Keeper<'a> {
    pub fn new(trainer: &'a Trainer, plan: &'a Plan) -> Self {
        let (now, saved) = (Instant::now(), (plan.frozen, Stage::Finished));
        // A guess, so that a short run of a very large model does not spend its time writing.
        let bytes: f64 = plan.layout.needs.iter().map(|need| need.kept).sum();
        Self {
            trainer,
            plan,
            origin: None,
            saved,
            started: now,
            last: now,
            writing_took: Duration::from_secs_f64(bytes.min(1e12) / 1e9),
        }
    }

    /// The layers to go on from, and how far the last has come.
    pub fn resume(&mut self) -> Result<(Vec<Layer>, Stage)> {
        let Some(path) = self.trainer.checkpoint.filter(|path| path.exists()) else {
            let trained = self.trainer.from.map_or(&[][..], Hierarchy::layers);
            return Ok((trained[..self.plan.frozen].to_vec(), Stage::Finished));
        };
        let (contents, origin) = (read_model(path)?, self.origin()?);
        let (layers, stage) = self
            .check(contents, origin)
            .map_err(|error| Error::file(path, format!("cannot be resumed: {error}")))?;
        self.saved = (layers.len(), stage);
        Ok((layers, stage))
    }

    fn check(
        &self,
        Contents { hierarchy, underway, mut rest }: Contents,
        own: Origin,
    ) -> Result<(Vec<Layer>, Stage)> {
        let Underway { recipe, origin, stage } = underway
            .ok_or_else(|| Error::data("file", "found a finished model, expected a checkpoint"))?;
        let as_saved = |what: &str| format!("{what} as in the checkpoint");
        require(
            own.samples == origin.samples,
            "data",
            counted(own.samples, "sample"),
            as_saved(&origin.samples.to_string()),
        )?;
        require(
            own.shapes == origin.shapes,
            "data",
            "samples of other shapes",
            as_saved("the same"),
        )?;
        require(own.values == origin.values, "data", "other values", as_saved("the same"))?;
        require(
            own.model == origin.model,
            "from",
            "another start",
            as_saved("the same model, or none,"),
        )?;
        require(
            own.frozen == origin.frozen,
            "freeze",
            own.frozen,
            as_saved(&origin.frozen.to_string()),
        )?;
        compare(&self.plan.recipe.to_tables(), &recipe, |_, _| true, "in the checkpoint")?;
        self.plan.check_start(&hierarchy, stage == Stage::Finished)?;

        let Hierarchy { mut layers, .. } = hierarchy;
        if stage != Stage::Finished {
            let (index, top) = (layers.len() - 1, layers.pop().expect("a model has a layer"));
            let (planned, fields) = &self.plan.layout.layers[index];
            let recipe = LayerRecipe { node: top.node.recipe.clone(), ..planned.clone() };
            let Layer { mut node, patches: saved, held_out, .. } = top;
            if stage != Stage::Sublayers {
                require(
                    !recipe.node.rule.is_batch(),
                    "stage",
                    "features",
                    "another under this rule",
                )?;
                node.rule.load_underway(&mut rest.underway())?;
            }
            let mut patches = Patches::new(&recipe, fields.patches, saved.axes, saved.channels);
            patches.normaliser = saved.normaliser;
            layers.push(Layer::new(recipe, patches, node, held_out));
        }
        Ok((layers, stage))
    }

    pub fn save_if_due(&mut self, below: &[Layer], present: Present) -> Result<()> {
        let usual = || {
            let seconds = (self.started.elapsed() / 10)
                .clamp(Duration::from_secs(1), Duration::from_secs(60));
            seconds.max(50 * self.writing_took)
        };
        match self.trainer.checkpoint {
            Some(_) if self.last.elapsed() >= self.trainer.interval.unwrap_or_else(usual) => {
                self.save(below, present)
            }
            _ => Ok(()),
        }
    }

    pub fn save_if_cancelled<T>(
        &mut self,
        result: Result<T>,
        below: &[Layer],
        present: Present,
    ) -> Result<T> {
        if let Err(Error::Cancelled) = result {
            self.save(below, present)?;
        }
        result
    }

    /// Brings any checkpoint up to the end, so that nothing is lost if the model cannot be written.
    pub fn finish(&mut self, layers: &[Layer]) -> Result<()> {
        if self.origin.is_some() { self.save(layers, &|| None) } else { Ok(()) }
    }

    fn save(&mut self, below: &[Layer], present: Present) -> Result<()> {
        let Some(path) = self.trainer.checkpoint else { return Ok(()) };
        let (top, stage) =
            present().map_or((None, Stage::Finished), |(top, stage)| (Some(top), stage));
        let reached = (below.len() + usize::from(top.is_some()), stage);
        if reached.0 < self.saved.0 || reached == self.saved {
            return Ok(());
        }
        top.iter()
            .try_for_each(Layer::check_finite)
            .map_err(|error| error.in_layer(below.len()))?;
        let underway =
            Underway { recipe: self.plan.recipe.to_tables(), origin: self.origin()?, stage };
        let (began, mut layers) = (Instant::now(), below.to_vec());
        layers
            .extend(top.map(|top| Layer { recipe: top.recipe.clone().without_sublayers(), ..top }));
        let hierarchy = Hierarchy {
            seed: self.plan.recipe.seed,
            input: self.plan.layout.input.clone(),
            layers,
        };
        AtomicFile::write_bytes(path, &hierarchy.pack(Some(underway), stage.place().is_some()))?;
        (self.saved, self.last, self.writing_took) = (reached, Instant::now(), began.elapsed());
        Ok(())
    }

    fn origin(&mut self) -> Result<Origin> {
        let Trainer { source, from, .. } = *self.trainer;
        if self.origin.is_none() {
            let (mut shapes, mut before, mut samples) = (crc32fast::Hasher::new(), None, 0);
            for (count, shape) in source.shapes() {
                if before.replace(shape) != Some(shape) {
                    shapes.update(format!("{samples}: {shape};").as_bytes());
                }
                samples += count;
            }
            let model = from.map(|model| crc32fast::hash(&model.to_bytes()));
            let (shapes, values, frozen) =
                (shapes.finalize(), source.checksum()?, self.plan.frozen);
            self.origin = Some(Origin { samples, shapes, values, model, frozen });
        }
        Ok(self.origin.expect("it has been found"))
    }
}

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, ensure};
use indicatif::ProgressBar;
use serde_json::json;
use striate::io::Dataset;
use striate::render::Mosaic;
use striate::{Hierarchy, Preset, Recipe, Source};

use crate::console::{Console, counted};
use crate::data::{Reading, describe, note_resampling};
use crate::recipe::RecipeFlags;
use crate::{outputs, summary};

/// Learn a hierarchy, and write it with a picture of each layer's features
#[derive(clap::Args)]
pub struct Train {
    /// Pictures, video, sound, tables, arrays, or folders of them; - for y4m on standard input [default: built-in digits]
    data: Vec<PathBuf>,

    /// The model to write [default: model.safetensors, or the next free number]
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,

    /// Replace MODEL if it exists
    #[arg(long)]
    force: bool,

    #[command(flatten)]
    recipe: RecipeFlags,

    #[command(flatten)]
    reading: Reading,
}

impl Train {
    pub fn run(self, console: Console) -> Result<()> {
        // What can be refused without the data is refused before it is read.
        let given = self.recipe.given()?;
        if let Some(model) = &self.output {
            self.check_model(model, self.data.iter().map(PathBuf::as_path))?;
        }
        let everything = self.open(given.as_ref().is_some_and(Recipe::is_for_video), console)?;
        let data = self.reading.to_learn_from(&everything);
        let part = if data.len() < everything.len() { ", the training part" } else { "" };
        console.note(format_args!("Learning from {}{part}.", describe(&data)));
        let recipe = given.map_or_else(|| self.fitting_recipe(&data, console), Ok)?;
        note_resampling(&data, recipe.input.sample_rate, console);

        let model =
            self.output.clone().unwrap_or_else(|| outputs::free_model_name(recipe.layers.len()));
        let pictures: Vec<PathBuf> =
            (1..=recipe.layers.len()).map(|layer| outputs::picture_of(&model, layer)).collect();
        self.check_model(&model, everything.inputs())?;
        for picture in &pictures {
            outputs::check_result(picture, &["png"], everything.inputs())?;
            ensure!(
                self.force || !picture.exists(),
                "{} exists already; pass --force to replace it, or choose another name",
                picture.display()
            );
        }

        let (hierarchy, seconds) = train(&recipe, &data, console)?;
        // Another run may have taken the default name meanwhile.
        let model = self.output.unwrap_or_else(|| outputs::free_model_name(hierarchy.depth()));
        let depth_before = Hierarchy::load(&model).map_or(0, |replaced| replaced.depth());
        hierarchy.save(&model)?;
        // The replaced model's pictures of layers that this one lacks would only mislead.
        let stale =
            (hierarchy.depth() + 1..=depth_before).map(|layer| outputs::picture_of(&model, layer));
        for picture in stale.filter(|picture| {
            outputs::check_none_is_input([picture.as_path()], everything.inputs()).is_ok()
        }) {
            let _ = std::fs::remove_file(picture);
        }
        let mut written = vec![model.display().to_string()];
        for layer in 1..=hierarchy.depth() {
            let picture = outputs::picture_of(&model, layer);
            Mosaic::of_layer(&hierarchy, layer)?.save(&picture)?;
            written.push(picture.display().to_string());
        }

        let (table, layers) = summary::layers(&hierarchy, &seconds)?;
        let json = json!({
            "model": written[0],
            "pictures": written[1..],
            "samples": data.len(),
            "passed_over": data.strays().len(),
            "skipped": data.skipped().len(),
            "layers": layers,
        });
        console.result(format_args!("{table}\nWrote {}.", written.join(", ")), json)
    }

    fn open(&self, for_video: bool, console: Console) -> Result<Dataset> {
        if self.data.is_empty() {
            console.note("No DATA given: using the built-in digits.");
            return Ok(Dataset::digits());
        }
        self.reading.open(&self.data, for_video, console)
    }

    fn fitting_recipe(&self, data: &Dataset, console: Console) -> Result<Recipe> {
        let preset = Preset::fitting(data);
        console.note(format_args!("No recipe given: using the preset {}.", preset.name));
        self.recipe.adjust(preset.recipe_for(data))
    }

    fn check_model<'a>(
        &'a self,
        model: &Path,
        inputs: impl Iterator<Item = &'a Path>,
    ) -> Result<()> {
        outputs::check_writable(model, inputs.chain(self.recipe.config.as_deref()))?;
        ensure!(
            self.force || !model.exists(),
            "{} exists already; pass --force to replace it, or choose another name",
            model.display()
        );
        Ok(())
    }
}

/// Trains with a progress bar, and times each layer.
fn train(recipe: &Recipe, data: &Dataset, console: Console) -> Result<(Hierarchy, Vec<f64>)> {
    let (mut seconds, mut started, mut bar) = (Vec::new(), Instant::now(), None::<ProgressBar>);
    let hierarchy = Hierarchy::train_with(recipe, data, |progress| {
        let current = bar.get_or_insert_with(|| {
            let label = format!(
                "Layer {} of {}, {}",
                progress.layer,
                recipe.layers.len(),
                counted(progress.total, "sample")
            );
            let bar = console.bar(label.clone(), progress.total);
            if bar.is_hidden() {
                console.note(format_args!("{label}..."));
            }
            bar
        });
        current.set_position(progress.drawn as u64);
        if progress.drawn == progress.total {
            seconds.push(started.elapsed().as_secs_f64());
            (started, bar) = (Instant::now(), None);
        }
        ControlFlow::Continue(())
    })?;
    Ok((hierarchy, seconds))
}

//! The flags that make up a recipe.

use std::path::PathBuf;

use anyhow::{Result, bail};
use striate::{Hierarchy, Preset, Recipe};

use crate::outputs;

#[derive(clap::Args)]
#[command(next_help_heading = "Recipe")]
pub struct RecipeFlags {
    /// A built-in recipe: see `striate preset` [default: the one that fits the data]
    #[arg(long, value_name = "NAME", conflicts_with_all = ["config", "layer"])]
    preset: Option<String>,

    /// A recipe in TOML, as `striate preset NAME` prints
    #[arg(long, value_name = "FILE.toml", conflicts_with = "layer")]
    pub config: Option<PathBuf>,

    /// A layer, such as neurons=100,patch=10,stride=5; repeat it to stack them
    #[arg(long, value_name = "KEY=VALUE,...")]
    layer: Vec<String>,

    /// Change one setting, such as layer2.neurons=200 or input.log_sigma=1
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Learn as the thesis does: equal starting weights, its rate, one input at a time
    #[arg(long)]
    thesis: bool,

    /// The seed of every random choice [default: the recipe's, or 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl RecipeFlags {
    /// The recipe asked for, if one was. Each --layer goes on top of any trained model's.
    pub fn given(&self, trained: Option<&Hierarchy>) -> Result<Option<Recipe>> {
        let recipe = match (&self.preset, &self.config) {
            (Some(name), _) if outputs::has_ending(name.as_ref(), "toml") => {
                bail!("--preset: found a file, expected a preset's name; pass --config {name}")
            }
            (_, Some(path))
                if !path.is_file() && Preset::named(&path.to_string_lossy()).is_ok() =>
            {
                bail!(
                    "--config: found a preset's name, expected a file; pass --preset {}",
                    path.display()
                )
            }
            (Some(name), _) => Preset::named(name)?.recipe(),
            (_, Some(path)) => Recipe::load(path)?,
            _ if self.layer.is_empty() && trained.is_none() => return Ok(None),
            _ => {
                let mut recipe = trained.map(Hierarchy::recipe).unwrap_or_default();
                self.layer.iter().try_for_each(|layer| recipe.push_layer(layer))?;
                recipe
            }
        };
        self.adjust(recipe).map(Some)
    }

    pub fn adjust(&self, recipe: Recipe) -> Result<Recipe> {
        let mut recipe = if self.thesis { recipe.thesis() } else { recipe };
        recipe.set_all(&self.set)?;
        recipe.seed = self.seed.unwrap_or(recipe.seed);
        recipe.validate()?;
        Ok(recipe)
    }
}

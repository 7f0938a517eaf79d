use anyhow::Result;
use serde_json::json;

use crate::console::Console;

/// List the built-in recipes, or print one as TOML to edit
#[derive(clap::Args)]
pub struct Preset {
    /// The one to print
    name: Option<String>,
}

impl Preset {
    pub fn run(self, console: Console) -> Result<()> {
        if let Some(name) = self.name {
            let preset = striate::Preset::named(&name)?;
            return console.result(preset.toml.trim_end(), json!(preset.recipe()));
        }
        let presets = || striate::Preset::ALL.iter();
        let width = presets().map(|preset| preset.name.len()).max().unwrap_or(0);
        let lines: Vec<String> = presets()
            .map(|preset| format!("{:width$}  {}", preset.name, preset.summary()))
            .collect();
        let json =
            presets().map(|preset| json!({ "name": preset.name, "summary": preset.summary() }));
        console.result(lines.join("\n"), json.collect())
    }
}

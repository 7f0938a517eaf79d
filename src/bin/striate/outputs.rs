//! Where results go, and the names that follow from those.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use striate::io::{Lock, Outputs};

#[derive(Clone, Copy, clap::Args)]
pub struct Replacing {
    /// Replace files that striate did not write, though you did not name them
    #[arg(long)]
    force: bool,
}

impl Replacing {
    pub fn sparing<'a>(self, inputs: impl IntoIterator<Item = &'a Path>) -> Outputs<'a> {
        Outputs { force: self.force, ..sparing(inputs) }
    }
}

/// The policy for a command that writes only the file that it is given.
pub fn sparing<'a>(inputs: impl IntoIterator<Item = &'a Path>) -> Outputs<'a> {
    Outputs { inputs: inputs.into_iter().collect(), force: false }
}

/// Checks a result that the user named, which must have one of `endings`, and keeps other runs from it.
pub fn claim(outputs: &Outputs, output: &Path, endings: &[&str]) -> Result<Lock> {
    outputs.check_named(output)?;
    if !endings.iter().any(|ending| has_ending(output, ending)) {
        bail!("{}: expected a name that ends in .{}", output.display(), endings.join(" or ."));
    }
    Ok(Lock::take(output)?)
}

pub fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// `model.layer2.png`, beside `model.safetensors`.
pub fn picture_of(model: &Path, layer: usize) -> PathBuf {
    let mut name =
        if has_ending(model, "safetensors") { model.with_extension("") } else { model.into() }
            .into_os_string();
    name.push(format!(".layer{layer}.png"));
    name.into()
}

/// `model.safetensors.partial`.
pub fn checkpoint_of(model: &Path) -> PathBuf {
    let mut name = model.as_os_str().to_owned();
    name.push(".partial");
    name.into()
}

pub const DEFAULT_MODEL: &str = "model.safetensors";

/// `model.safetensors`, `model-2.safetensors`, ...
fn numbered(model: &Path) -> impl Iterator<Item = PathBuf> {
    let name = move |number| {
        let mut name = model.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}.safetensors"));
        model.with_file_name(name)
    };
    std::iter::once(model.into()).chain((2..).map(name))
}

/// The first name like this one that replaces nothing, and that no other run is writing.
pub fn free_model_name(like: &Path, layers: usize) -> Result<(PathBuf, Lock)> {
    for model in numbered(like) {
        let lock = match Lock::take(&model) {
            Err(striate::Error::File { .. }) => continue,
            lock => lock?,
        };
        let pictures = (1..=layers).map(|layer| picture_of(&model, layer));
        if pictures.chain([model.clone(), checkpoint_of(&model)]).all(|path| !path.exists()) {
            return Ok((model, lock));
        }
    }
    unreachable!("a folder has only so many files")
}

/// The default name of the run to resume: that of the newest checkpoint, or else the newest model.
pub fn last_model_name() -> Option<PathBuf> {
    let times = |model: &PathBuf| (date(&checkpoint_of(model)), date(model));
    let names = numbered(DEFAULT_MODEL.as_ref());
    names.take(1000).max_by_key(times).filter(|model| times(model) != (None, None))
}

/// When a file was last written, if it is there.
pub fn date(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// Puts `guard` before text that a spreadsheet would run as a formula.
pub fn as_text(text: &str, guard: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && text.parse::<f64>().is_err() { format!("{guard}{text}") } else { text.into() }
}

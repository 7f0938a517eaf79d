//! Checks on where results go, made before the work that they would waste.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use striate::Hierarchy;
use striate::io::AtomicFile;

/// Checks that `output` can be written, and is not one of `inputs`.
pub fn check_writable<'a>(output: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    check_none_is_input([output], inputs)?;
    AtomicFile::create(output)?;
    Ok(())
}

pub fn check_none_is_input<'a, 'b>(
    outputs: impl IntoIterator<Item = &'a Path>,
    inputs: impl IntoIterator<Item = &'b Path>,
) -> Result<()> {
    let existing: HashMap<PathBuf, &Path> = outputs
        .into_iter()
        .filter_map(|output| Some((output.canonicalize().ok()?, output)))
        .collect();
    let mut inputs = inputs.into_iter().take_while(|_| !existing.is_empty());
    match inputs.find_map(|input| existing.get(&input.canonicalize().ok()?)) {
        Some(output) => {
            bail!("{} is one of the inputs, expected another name for the output", output.display())
        }
        None => Ok(()),
    }
}

/// As [`check_writable`], for a result that has one of `endings` and may not replace a model.
pub fn check_result<'a>(
    output: &Path,
    endings: &[&str],
    inputs: impl IntoIterator<Item = &'a Path>,
) -> Result<()> {
    check_writable(output, inputs)?;
    ensure!(
        !Hierarchy::is_model(output),
        "{} is a trained model, expected another name for the output",
        output.display()
    );
    if !endings.iter().any(|ending| has_ending(output, ending)) {
        bail!("{}: expected a name that ends in .{}", output.display(), endings.join(" or ."));
    }
    Ok(())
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

/// `model.safetensors`, `model-2.safetensors`, ...
fn default_names() -> impl Iterator<Item = PathBuf> {
    let numbered = (2..).map(|number| format!("model-{number}.safetensors").into());
    std::iter::once("model.safetensors".into()).chain(numbered)
}

/// The first default name that replaces nothing.
pub fn free_model_name(layers: usize) -> PathBuf {
    let is_free = |model: &PathBuf| {
        let pictures = (1..=layers).map(|layer| picture_of(model, layer));
        pictures.chain([model.clone(), checkpoint_of(model)]).all(|path| !path.exists())
    };
    default_names().find(is_free).expect("a folder has only so many files")
}

/// The default name of the run to resume: that of the newest checkpoint, or else the newest model.
pub fn last_model_name() -> Option<PathBuf> {
    let written = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let times = |model: &PathBuf| (written(&checkpoint_of(model)), written(model));
    default_names().take(1000).max_by_key(times).filter(|model| times(model) != (None, None))
}

/// Puts `guard` before text that a spreadsheet would run as a formula.
pub fn as_text(text: &str, guard: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && text.parse::<f64>().is_err() { format!("{guard}{text}") } else { text.into() }
}

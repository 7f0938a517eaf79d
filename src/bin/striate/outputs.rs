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

/// The first of `model.safetensors`, `model-2.safetensors`, ... that replaces nothing.
pub fn free_model_name(layers: usize) -> PathBuf {
    let name = |number| {
        if number == 1 { "model.safetensors".into() } else { format!("model-{number}.safetensors") }
    };
    let is_free = |model: &PathBuf| {
        !model.exists() && (1..=layers).all(|layer| !picture_of(model, layer).exists())
    };
    (1..).map(name).map(PathBuf::from).find(is_free).expect("a folder has only so many files")
}

/// Puts `guard` before text that a spreadsheet would run as a formula.
pub fn as_text(text: &str, guard: &str) -> String {
    let is_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && text.parse::<f64>().is_err() { format!("{guard}{text}") } else { text.into() }
}

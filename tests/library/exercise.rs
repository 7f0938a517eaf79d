//! Opens a file of any kind and uses what it holds, which may fail but must never panic. The
//! fuzzer shares this with the tests that keep what it found.

use std::ops::ControlFlow;
use std::path::Path;

use striate::io::{Dataset, Missing, Picture, ReadOptions};
use striate::ndarray::ArrayD;
use striate::{Hierarchy, Recipe, Result, Sample, Source, Trainer};

pub fn file(path: &Path) -> Result<()> {
    match path.extension().and_then(|ending| ending.to_str()) {
        Some("safetensors") => model(path),
        Some("toml") => recipe(path),
        Some("tif" | "png" | "jpg" | "webp") => picture(path).and(data(path)),
        _ => data(path),
    }
}

fn pattern(shape: &[usize], seed: usize) -> Result<Sample> {
    let mut values = (seed * 1000..).map(|at| (at * at % 1009) as f32 / 500.0 - 1.0);
    Sample::new(ArrayD::from_shape_simple_fn(shape, || values.next().unwrap()).view())
}

/// Some samples of the shape that a model learned from.
pub fn samples_for(model: &Hierarchy) -> Result<Vec<Sample>> {
    (0..3).map(|seed| pattern(&model.sample_shape().to_vec(), seed)).collect()
}

fn model(path: &Path) -> Result<()> {
    let model = Hierarchy::load(path)?;
    assert!(Hierarchy::from_bytes(&model.to_bytes()).is_ok());
    let _ = model.recipe().to_toml();
    let is_small = |layer| model.field(layer).is_ok_and(|field| field.values() < 10_000);
    if model.sample_shape().values() > 10_000
        || model.recipe().input.resize.is_some()
        || !(1..=model.depth()).all(is_small)
    {
        return Ok(());
    }
    let (samples, recipe) = (samples_for(&model)?, model.recipe());
    let _ = model.encode(&samples);
    let _ = model.reconstruct(model.depth(), &samples[0]);
    let _ = model.columns(model.depth())?[0].picture();
    let trainer = Trainer::new(&recipe, &samples);
    if recipe.layers.iter().all(|layer| layer.node.run_length() < 5000) {
        briefly(Trainer { from: Some(&model), ..trainer });
        briefly(Trainer { checkpoint: Some(path), ..trainer });
    }
    Ok(())
}

/// Whatever is learned must open again, which checks that it has no NaN.
pub fn briefly(trainer: Trainer) {
    let mut reports = 0..30;
    let watch = |_| reports.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
    if let Ok(learned) = trainer.train_with(watch) {
        Hierarchy::from_bytes(&learned.to_bytes()).unwrap();
    }
}

fn recipe(path: &Path) -> Result<()> {
    for line in std::fs::read_to_string(path).unwrap_or_default().lines() {
        let mut recipe = Recipe::default();
        let _ =
            (recipe.push_layer(line), recipe.set(line), recipe.validate(), Recipe::from_json(line));
    }
    let recipe = Recipe::load(path)?;
    assert_eq!(Recipe::from_toml(&recipe.to_toml())?, recipe);
    for shape in [&[12][..], &[300, 2], &[28, 28, 1], &[25, 16, 16, 3]] {
        let _ = Trainer::new(&recipe, &vec![Sample::new(ArrayD::zeros(shape).view())?]).check();
    }
    Ok(())
}

/// What is written with a picture's metadata must open as that picture.
fn picture(path: &Path) -> Result<()> {
    let Ok(picture) = Picture::open(path) else { return Ok(()) };
    let (folder, shape) = (tempfile::tempdir().unwrap(), picture.shape());
    for name in
        ["a.tif", "a.png", "a.jpg", "a.webp"].into_iter().filter(|_| shape[0] * shape[1] < 1000)
    {
        let copy = folder.path().join(name);
        if picture.save(&copy).is_ok() {
            assert_eq!(Picture::open(&copy).unwrap().shape()[..2], shape[..2], "{name}");
        }
    }
    Ok(())
}

fn data(path: &Path) -> Result<()> {
    let mut lenient = ReadOptions { axes: "hwn".parse().ok(), ..ReadOptions::default() };
    lenient.table.missing = Missing::Mean;
    let data = Dataset::open(&[path], &ReadOptions::default())
        .or_else(|error| Dataset::open(&[path], &lenient).or(Err(error)))?;
    for index in [0, data.len() - 1] {
        assert_eq!(data.read(index)?.shape(), data.shape(index));
        let _ = data.caption(index);
    }
    Ok(())
}

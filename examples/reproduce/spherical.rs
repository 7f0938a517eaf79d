//! The thesis's figures 3.1 to 3.3: hierarchies that learn by spherical clustering.

use std::collections::HashMap;
use std::f32::consts::TAU;

use anyhow::Result;
use ndarray::Array2;
use striate::io::Dataset;
use striate::{Hierarchy, Preset, Recipe, Sample, Source};

use crate::{Page, support};

pub fn photographs(page: &mut Page, photos: &Dataset) -> Result<()> {
    page.heading("Thesis, figure 3.1: two layers from photographs, and the third that fails");
    let mut recipe = Preset::named("photos")?.recipe();
    // The second layer's fields overlap by a quarter, as in the thesis.
    recipe.set("layer2.stride=3")?;
    recipe.set("layer2.train_stride=1")?;
    recipe.push_layer("neurons=50,patch=2,train_stride=1,blank=0.9,eta=1e-4,samples=200000")?;
    layer_by_layer(page, "fig-3.1", &recipe, photos).map(drop)
}

pub fn digits(page: &mut Page, train: &Dataset, test: &Dataset) -> Result<()> {
    page.heading("Thesis, figure 3.2: three layers from digits");
    let hierarchy = layer_by_layer(page, "fig-3.2", &Preset::named("mnist")?.recipe(), train)?;

    let mut votes: HashMap<_, HashMap<_, usize>> = HashMap::new();
    for (index, code) in hierarchy.encode(test)?.rows().into_iter().enumerate() {
        let winner = (0..code.len()).max_by(|&a, &b| code[a].total_cmp(&code[b]));
        *votes.entry(winner).or_default().entry(test.label(index)).or_default() += 1;
    }
    let in_majority: usize = votes.values().filter_map(|counts| counts.values().max()).sum();
    let purity = in_majority as f64 / test.len() as f64;
    page.say(format_args!("\nPurity of the top layer on {} digits: {purity:.3}", test.len()));
    Ok(())
}

/// Learns each layer twice on the same layers below, to see whether its features are stable.
fn layer_by_layer(
    page: &mut Page,
    name: &str,
    recipe: &Recipe,
    data: &Dataset,
) -> Result<Hierarchy> {
    let (mut below, mut rows) = (None, Vec::new());
    for depth in 1..=recipe.layers.len() {
        let so_far = Recipe { layers: recipe.layers[..depth].to_vec(), ..recipe.clone() };
        let first = page.train(&so_far, data, below.as_ref())?;
        let second = page.train(&Recipe { seed: 1, ..so_far }, data, below.as_ref())?;
        page.draw_layer(&format!("{name}-layer{depth}"), &first, depth)?;

        let twins = striate::nearest(top_pictures(&first)?.view(), top_pictures(&second)?.view())?;
        let layer = first.layer(depth)?;
        rows.push(format!(
            "| {depth} | {} | {} of {} | {:.2} | {:.2} |",
            first.field(depth)?.size(),
            layer.node().usage().in_use,
            layer.node().neurons(),
            layer.held_out().map_or(f64::NAN, |score| score.cosine),
            twins.cosine.mean().unwrap_or(f32::NAN),
        ));
        below = Some(first);
    }
    page.table(&["Layer", "Field", "In use", "Held-out cosine", "Likeness between seeds"]);
    page.say(rows.join("\n"));
    Ok(below.expect("a recipe has a layer"))
}

/// A row of pixels for each neuron of the top layer.
fn top_pictures(hierarchy: &Hierarchy) -> Result<Array2<f32>> {
    let mut pictures = Array2::zeros((0, hierarchy.field(hierarchy.depth())?.values()));
    for column in hierarchy.columns(hierarchy.depth())? {
        pictures.push_row(column.picture()?.values().into())?;
    }
    Ok(pictures)
}

pub fn video(page: &mut Page, clips: Vec<Sample>) -> Result<()> {
    page.heading("Thesis, figure 3.3: moving edges from video");
    let recipe = Preset::named("video")?.recipe();
    let in_order = page.train(&recipe, &clips, None)?;
    let shuffled = page.train(&recipe, &support::shuffled_within(&clips)?, None)?;
    page.draw_layer("fig-3.3", &in_order, 1)?;

    page.table(&["Frames", "Direction selectivity"]);
    for (name, hierarchy) in [("In order", in_order), ("Shuffled", shuffled)] {
        let columns = hierarchy.columns(1)?;
        let sum: f32 = columns.iter().map(|column| direction_selectivity(&column.filter())).sum();
        page.say(format_args!("| {name} | {:.2} |", sum / columns.len() as f32));
    }
    Ok(())
}

/// `(best - opposite) / (best + opposite)`, for the drifting grating that a filter likes best.
fn direction_selectivity(filter: &Sample) -> f32 {
    let response = |frequencies: [f32; 3]| {
        let (mut cosine, mut sine) = (0.0, 0.0);
        for (at, weight) in filter.view().indexed_iter() {
            let phase: f32 = (0..3).map(|axis| TAU * frequencies[axis] * at[axis] as f32).sum();
            (cosine, sine) = (cosine + weight * phase.cos(), sine + weight * phase.sin());
        }
        f32::hypot(cosine, sine)
    };
    let gratings = ndarray::indices((6, 15, 15))
        .into_iter()
        .map(|(t, y, x)| [(t + 1) as f32 / 14.0, (y as f32 - 7.0) / 20.0, (x as f32 - 7.0) / 20.0]);
    let (best, [t, y, x]) = gratings
        .map(|grating| (response(grating), grating))
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .unwrap_or_default();
    let opposite = response([-t, y, x]);
    (best - opposite) / (best + opposite)
}

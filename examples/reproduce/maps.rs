//! Post's figures 2 and 3, and the three models that his report describes without a picture.

use anyhow::{Context, Result};
use ndarray::{Array2, Axis, concatenate};
use striate::io::Dataset;
use striate::task::Gabor;
use striate::{Hierarchy, Preset, Recipe, Source};

use crate::Page;

pub fn maps(page: &mut Page, photos: &Dataset) -> Result<()> {
    let mut recipe = Preset::named("photos-topographic")?.recipe();
    recipe.push_layer("rule=field,patch=1,samples=50000")?;
    let map = page.train(&recipe, photos, None)?;
    page.heading("Post, figure 2: topographic ICA with 3×3 neighbourhoods");
    draw_map(page, "post-2", &map)?;

    let ring = page.train(&over_patches(&["rule=tica,grid=1x100"])?, photos, None)?;
    page.heading("Post, figure 3: a ring with 1×3 neighbourhoods");
    draw_map(page, "post-3", &ring)?;

    let subspaces = page.train(&over_patches(&["rule=isa"])?, photos, None)?;
    page.heading("Post, section 3: independent subspaces of 4");
    draw_map(page, "post-subspaces", &subspaces)?;

    let recipe = over_patches(&["rule=ica", "rule=variance,neurons=30,patch=1"])?;
    let variance = page.train(&recipe, photos, None)?;
    page.heading("Post, section 3: Karklin and Lewicki's variance components");
    page.draw_layer("post-variance", &variance, 2)?;
    let costs = variance.layer(2)?.node().variance_costs().context("too few patches to cost")?;
    page.table(&["Nats for a held-out input", "Contrast alone", "Fixed scales"]);
    page.say(format_args!("| {:.2} | {:.2} | {:.2} |", costs.full, costs.contrast, costs.fixed));

    let field = page.train(&over_patches(&["rule=ica", "rule=field,patch=1"])?, photos, None)?;
    let handed = page.train(&field.topographic_recipe(2, 8)?, photos, None)?;
    page.heading("Post, section 4: neighbourhoods from a Markov random field, and a map of them");
    page.draw_layer("post-field", &field, 2)?;
    draw_map(page, "post-field-map", &handed)?;
    say_neighbours_found(page, &map, photos)
}

/// Layers of which the first takes grey patches of 12×12.
fn over_patches(layers: &[&str]) -> Result<Recipe> {
    let mut recipe = Recipe::default();
    recipe.set("input.colour=grey")?;
    recipe.push_layer(&format!("{},patch=12,stride=4,samples=50000", layers[0]))?;
    layers[1..].iter().try_for_each(|layer| recipe.push_layer(layer))?;
    Ok(recipe)
}

/// 1 for each neuron's neighbours: the rest of its own pool.
fn neighbours(hierarchy: &Hierarchy) -> Result<Array2<f32>> {
    let pools = hierarchy.layer(1)?.node().pools().context("the layer has no pools")?;
    let pools = if pools.is_square() { pools } else { pools.t().dot(&pools) };
    Ok(&pools - &Array2::<f32>::eye(pools.nrows()))
}

fn draw_map(page: &mut Page, name: &str, hierarchy: &Hierarchy) -> Result<()> {
    page.draw_layer(name, hierarchy, 1)?;
    let (fits, neighbours) = (Gabor::of_layer(hierarchy, 1)?, neighbours(hierarchy)?);
    let angles =
        Array2::from_shape_fn(neighbours.dim(), |(i, j)| fits[i].angle_to(&fits[j]).to_degrees());
    let near = (&angles * &neighbours).sum() / neighbours.sum();
    let all = angles.sum() / (angles.len() - fits.len()) as f32;
    page.say(format_args!(
        "\nNeighbours differ in orientation by {near:.1}°, and all pairs by {all:.1}°."
    ));
    Ok(())
}

/// How many of a map's neighbours the field above it finds, beside plain correlation of magnitudes.
fn say_neighbours_found(page: &mut Page, map: &Hierarchy, photos: &Dataset) -> Result<()> {
    let (truth, mut sizes) = (neighbours(map)?, Vec::new());
    for index in 0..photos.len() {
        let output = map.output(1, &photos.read(index)?)?.into_array();
        let rows = output.to_shape((output.len() / truth.nrows(), truth.nrows()))?;
        let contrast = (rows.pow2().sum_axis(Axis(1)) / truth.nrows() as f32 + 0.1).sqrt();
        sizes.push(rows.abs() / contrast.insert_axis(Axis(1)));
    }
    let sizes = concatenate(Axis(0), &sizes.iter().map(|sizes| sizes.view()).collect::<Vec<_>>())?;
    let standard =
        (&sizes - &sizes.mean_axis(Axis(0)).context("no patches")?) / sizes.std_axis(Axis(0), 0.0);
    let found = |weights: Array2<f32>| {
        let hits = weights.rows().into_iter().enumerate().map(|(own, row)| {
            let mut others: Vec<usize> = (0..row.len()).filter(|&other| other != own).collect();
            others.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
            others[..8].iter().map(|&other| truth[(own, other)]).sum::<f32>()
        });
        100.0 * hits.sum::<f32>() / truth.sum()
    };
    let field = found(map.layer(2)?.node().couplings().context("layer 2 is no field")?);
    let correlation = found(standard.t().dot(&standard));
    page.say(format_args!("Above figure 2's map, a field finds {field:.0}% of the neighbours, and correlation {correlation:.0}%."));
    Ok(())
}

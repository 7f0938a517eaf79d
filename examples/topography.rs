//! Learns a map, a ring, subspaces, variance components and a field from photographs, draws each,
//! and measures them.
//!
//!     cargo run --example topography [FOLDER OF PHOTOGRAPHS]

use striate::io::{Dataset, ReadOptions};
use striate::ndarray::{Array2, Axis, concatenate};
use striate::render::Mosaic;
use striate::task::Gabor;
use striate::{Hierarchy, Preset, Recipe, Source};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let folder = std::env::args()
        .nth(1)
        .unwrap_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos").into());
    let photos = Dataset::open(&[folder], &ReadOptions::default())?;
    let train = |name: &str, recipe: &Recipe| -> Result<Hierarchy> {
        let hierarchy = Hierarchy::train(recipe, &photos)?;
        for layer in 1..=hierarchy.depth() {
            Mosaic::of_layer(&hierarchy, layer)?.save(format!("{name}.layer{layer}.png"))?;
        }
        Ok(hierarchy)
    };
    let over_patches = |rule: &str, above: &[&str]| -> Result<Recipe> {
        let mut recipe = Recipe::default();
        recipe.set("input.colour=grey")?;
        recipe.push_layer(&format!("{rule},patch=12,stride=4,samples=50000"))?;
        above.iter().try_for_each(|layer| recipe.push_layer(layer))?;
        Ok(recipe)
    };

    let mut recipe = Preset::named("photos-topographic")?.recipe();
    recipe.push_layer("rule=field,patch=1,samples=50000")?;
    let map = train("map", &recipe)?;
    report_orientations("14x14 map", &map)?;
    report_neighbours(&map, &photos)?;
    report_orientations(
        "ring of 100",
        &train("ring", &over_patches("rule=tica,grid=1x100", &[])?)?,
    )?;
    report_orientations(
        "25 subspaces of 4",
        &train("subspaces", &over_patches("rule=isa", &[])?)?,
    )?;

    let field = train("field", &over_patches("rule=ica", &["rule=field,patch=1"])?)?;
    report_orientations(
        "a field's neighbourhoods",
        &train("handed", &field.topographic_recipe(2, 8)?)?,
    )?;

    let variance =
        train("variance", &over_patches("rule=ica", &["rule=variance,neurons=30,patch=1"])?)?;
    if let Some(costs) = variance.layer(2)?.node().variance_costs() {
        let (full, contrast, fixed) = (costs.full, costs.contrast, costs.fixed);
        println!(
            "variance components: {full:.3} nats, contrast alone {contrast:.3}, fixed scales {fixed:.3}"
        );
    }
    Ok(())
}

/// 1 for each neuron's neighbours: the rest of its own pool.
fn neighbours(hierarchy: &Hierarchy) -> Result<Array2<f32>> {
    let pools = hierarchy.layer(1)?.node().pools().ok_or("the layer has no pools")?;
    let pools = if pools.is_square() { pools } else { pools.t().dot(&pools) };
    Ok(&pools - &Array2::<f32>::eye(pools.nrows()))
}

fn report_orientations(name: &str, hierarchy: &Hierarchy) -> Result<()> {
    let (fits, neighbours) = (Gabor::of_layer(hierarchy, 1)?, neighbours(hierarchy)?);
    let angles =
        Array2::from_shape_fn(neighbours.dim(), |(i, j)| fits[i].angle_to(&fits[j]).to_degrees());
    // The mean over all pairs is what a shuffle gives on average.
    let near = (&angles * &neighbours).sum() / neighbours.sum();
    let shuffled = angles.sum() / (angles.len() - fits.len()) as f32;
    println!("{name}: neighbours differ by {near:.1} degrees, and by {shuffled:.1} when shuffled");
    Ok(())
}

/// How many of a map's neighbours the field above it finds, beside plain correlation of magnitudes.
fn report_neighbours(map: &Hierarchy, photos: &Dataset) -> Result<()> {
    let (truth, mut sizes) = (neighbours(map)?, Vec::new());
    for index in 0..photos.len() {
        let output = map.output(1, &photos.read(index)?)?.into_array();
        let rows = output.to_shape((output.len() / truth.nrows(), truth.nrows()))?;
        let contrast = (rows.pow2().sum_axis(Axis(1)) / truth.nrows() as f32 + 0.1).sqrt();
        sizes.push(rows.abs() / contrast.insert_axis(Axis(1)));
    }
    let sizes = concatenate(Axis(0), &sizes.iter().map(|sizes| sizes.view()).collect::<Vec<_>>())?;
    let standard =
        (&sizes - &sizes.mean_axis(Axis(0)).ok_or("no patches")?) / sizes.std_axis(Axis(0), 0.0);
    let found = |weights: Array2<f32>| {
        let hits = weights.rows().into_iter().enumerate().map(|(own, row)| {
            let mut others: Vec<usize> = (0..row.len()).filter(|&other| other != own).collect();
            others.sort_by(|&a, &b| row[b].total_cmp(&row[a]));
            others[..8].iter().map(|&other| truth[(own, other)]).sum::<f32>()
        });
        100.0 * hits.sum::<f32>() / truth.sum()
    };
    let field = found(map.layer(2)?.node().couplings().ok_or("layer 2 is no field")?);
    println!(
        "the field finds {field:.1}% of its neighbours, and correlation {:.1}%",
        found(standard.t().dot(&standard))
    );
    Ok(())
}

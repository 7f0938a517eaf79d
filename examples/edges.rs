//! Learns edges from photographs, and follows one of them across a picture.
//!
//!     cargo run --example edges [FOLDER OF PHOTOGRAPHS]

use striate::io::{Dataset, ReadOptions};
use striate::ndarray::Axis;
use striate::render::Mosaic;
use striate::{Hierarchy, LayerRecipe, Recipe, Sample, Source};

fn main() -> striate::Result<()> {
    let folder = std::env::args()
        .nth(1)
        .unwrap_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos").into());
    let photos = Dataset::open(&[folder], &ReadOptions::default())?;

    let mut recipe = Recipe::new([LayerRecipe {
        blank: 0.3,
        cutoff: 0.2,
        ..LayerRecipe::spherical(24).over(8, 1)
    }]);
    recipe.input.colour = striate::Colour::Grey;
    recipe.input.log_sigma = 1.0;
    let hierarchy = Hierarchy::train(&recipe, &photos)?;
    Mosaic::of_layer(&hierarchy, 1)?.save("edges.png")?;

    let columns = hierarchy.columns(1)?;
    let busiest = columns
        .iter()
        .max_by(|a, b| a.firing_rate().total_cmp(&b.firing_rate()))
        .unwrap_or(&columns[0]);
    let map = busiest.activation_map(&photos.read(photos.len() / 4)?)?.insert_axis(Axis(2));
    Mosaic::new(&[Sample::new(map.view())?])?.save("edges-map.png")?;
    println!("Wrote edges.png, and in edges-map.png where neuron {} responds.", busiest.neuron());
    Ok(())
}

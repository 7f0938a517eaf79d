//! Learns strokes and whole digits without labels, and then classifies with what it learned.
//!
//!     cargo run --example digits

use striate::io::Dataset;
use striate::render::Mosaic;
use striate::task::{Labels, Probe};
use striate::{Hierarchy, LayerRecipe, Recipe};

fn main() -> striate::Result<()> {
    let digits = Dataset::digits();
    let strokes = LayerRecipe::spherical(100).over(10, 3);
    let mut wholes = LayerRecipe::sparse(200, 5);
    wholes.node.samples = Some(40_000);
    let hierarchy = Hierarchy::train(&Recipe::new([strokes, wholes]), &digits)?;

    Mosaic::of_layer(&hierarchy, 1)?.save("strokes.png")?;
    Mosaic::of_layer(&hierarchy, 2)?.save("wholes.png")?;
    println!("Wrote strokes.png and wholes.png.");

    let score = Probe::new(&hierarchy, &digits, &Labels::of(&digits)?).score()?;
    println!("A linear classifier on the top layer gets {:.1}% wrong.", 100.0 * score.error);
    Ok(())
}

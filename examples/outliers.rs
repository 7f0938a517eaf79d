//! Plants 8 clusters among as many outliers, and shows how the thresholds keep the outliers out.
//!
//!     cargo run --example outliers

use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use striate::{Node, NodeRecipe};

fn main() -> striate::Result<()> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut normal =
        |rows| Array2::<f32>::from_shape_simple_fn((rows, 16), || rng.sample(StandardNormal));
    let (centres, mut rows) = (normal(8), normal(20_000));
    for (index, mut row) in rows.rows_mut().into_iter().step_by(2).enumerate() {
        let centre = centres.row(index % 8);
        row *= 0.05;
        row += &(&centre / centre.dot(&centre).sqrt());
    }

    println!("  eta  fired  worst centre");
    for eta in [1.0, 0.1, 0.01] {
        let node = Node::fit(&NodeRecipe { eta, ..NodeRecipe::spherical(8) }, rows.view(), 0)?;
        let worst =
            node.nearest(centres.view())?.cosine.fold(1.0f32, |least, &cosine| least.min(cosine));
        let fired = 100 * node.usage().fired / node.usage().used;
        println!("{eta:5} {fired:5}% {:12.2}°", worst.acos().to_degrees());
    }
    Ok(())
}

//! Learns strokes, parts and digits without labels, then uses the labels to see how well each top
//! neuron keeps to one digit.
//!
//!     cargo run --example digits [MNIST FOLDER] [SEED]

use std::collections::HashMap;

use striate::io::{Dataset, Part, ReadOptions};
use striate::{Hierarchy, Preset, Recipe, Source};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (train, scored) = match arguments.next() {
        Some(folder) => {
            let mnist = Dataset::open(&[folder], &ReadOptions::default())?;
            (mnist.training_part(), mnist.part(Part::Test))
        }
        None => (Dataset::digits(), Dataset::digits()),
    };
    let seed = arguments.next().map_or(Ok(0), |seed| seed.parse())?;
    let hierarchy = Hierarchy::train(&Recipe { seed, ..Preset::named("mnist")?.recipe() }, &train)?;

    let mut votes: HashMap<usize, HashMap<_, usize>> = HashMap::new();
    for (index, code) in hierarchy.encode(&scored)?.rows().into_iter().enumerate() {
        let winner = (0..code.len()).max_by(|&a, &b| code[a].total_cmp(&code[b])).unwrap_or(0);
        *votes.entry(winner).or_default().entry(scored.label(index)).or_default() += 1;
    }
    let in_majority: usize = votes.values().filter_map(|counts| counts.values().max()).sum();
    let purity = in_majority as f64 / scored.len() as f64;
    println!(
        "{} top neurons won a digit; purity {purity:.3} on {} digits",
        votes.len(),
        scored.len()
    );
    Ok(())
}

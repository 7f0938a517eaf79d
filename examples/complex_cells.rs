//! Learns complex cells from time, and measures whether each pool has one orientation and ignores
//! phase, against the same frames shuffled.
//!
//!     cargo run --example complex_cells [VIDEO OR PHOTOGRAPHS]
//!
//! Photographs, by default the shipped ones, are made to drift by a pixel a frame.

mod support;

use striate::render::Mosaic;
use striate::task::Tuning;
use striate::{Hierarchy, Preset};

fn main() -> striate::Result<()> {
    let clips = support::clips(&support::argument(1)?, 8, [200, 40, 40])?;
    let controls = [
        ("shuffled", support::shuffled_together(&clips)?),
        ("shuffled-within-clips", support::shuffled_within(&clips)?),
    ];
    println!("{:22} spread  complex F1/F0  simple F1/F0", "frames");
    for (name, clips) in [("in-order", clips)].into_iter().chain(controls) {
        let hierarchy = Hierarchy::train(&Preset::named("video-complex")?.recipe(), &clips)?;
        let (simple, complex) =
            (Tuning::of_simple(&hierarchy, 1)?, Tuning::of_output(&hierarchy, 1)?);
        // The mean angle between two of a pool's eight strongest members.
        let spread_of = |pool: &Vec<usize>| {
            let pairs =
                pool.iter().enumerate().flat_map(|(at, a)| pool[..at].iter().map(move |b| (a, b)));
            mean(pairs.map(|(&a, &b)| simple[a].angle_to(&simple[b])))
        };
        let spread =
            mean(hierarchy.pools(1, 8)?.iter().filter(|pool| pool.len() > 1).map(spread_of));
        let [complex, simple] =
            [&complex, &simple].map(|neurons| mean(neurons.iter().map(|neuron| neuron.modulation)));
        println!("{name:22} {spread:5.1}° {complex:14.2} {simple:13.2}");
        Mosaic::of_pools(&hierarchy, 1)?.save(format!("pools-{name}.png"))?;
    }
    println!("Wrote pools-in-order.png, and one for each control.");
    Ok(())
}

fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}

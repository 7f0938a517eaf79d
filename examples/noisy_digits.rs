//! Rebuilds very noisy digits from each layer of a sparse hierarchy, as the thesis does.
//!
//!     cargo run --example noisy_digits [MNIST FOLDER]

use std::collections::BTreeSet;

use ndarray::{Array2, Axis};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use striate::io::{Dataset, Part, ReadOptions};
use striate::render::Mosaic;
use striate::{Hierarchy, Preset, Sample, Source};

const NOISE: f32 = 0.5;
const DIGITS: usize = 500;

fn main() -> striate::Result<()> {
    let (train, test) = match std::env::args().nth(1) {
        Some(folder) => {
            let mnist = Dataset::open(&[folder], &ReadOptions::default())?;
            (mnist.training_part(), mnist.part(Part::Test))
        }
        None => (Dataset::digits(), Dataset::digits()),
    };
    let hierarchy = Hierarchy::train(&Preset::named("mnist-sparse")?.recipe(), &train)?;

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let (mut errors, mut shown) = ([0.0; 3], Vec::new());
    for index in 0..DIGITS {
        let clean = test.read(index)?;
        let noisy = Sample::new(
            clean.view().mapv(|value| value + NOISE * rng.sample::<f32, _>(StandardNormal)).view(),
        )?;
        let versions = [
            noisy.clone(),
            hierarchy.reconstruct(1, &noisy)?.output,
            hierarchy.reconstruct(2, &noisy)?.output,
        ];
        for (error, version) in errors.iter_mut().zip(&versions) {
            *error +=
                (&version.view() - &clean.view()).pow2().mean().unwrap_or(0.0) / DIGITS as f32;
        }
        for sample in [clean].into_iter().chain(versions).filter(|_| index < 24) {
            shown.push(Sample::new(sample.view().clamp(0.0, 1.0).view())?);
        }
    }
    Mosaic::of_groups(&shown, 4)?.save("noisy-digits.png")?;
    println!("Wrote noisy-digits.png: each digit, with noise, from layer 1, from layer 2.");
    println!(
        "Squared error per pixel: noisy {:.3}, layer 1 {:.3}, layer 2 {:.3}",
        errors[0], errors[1], errors[2]
    );
    describe_top_layer(&hierarchy, &test)
}

/// Which digits the top features stand for, and how few of their weights matter.
fn describe_top_layer(hierarchy: &Hierarchy, digits: &Dataset) -> striate::Result<()> {
    let codes = hierarchy.encode(digits)?;
    let strongest = |column: ndarray::ArrayView1<f32>| {
        (0..column.len()).max_by(|&a, &b| column[a].total_cmp(&column[b]))
    };
    let favourites: BTreeSet<_> = codes
        .axis_iter(Axis(1))
        .filter_map(strongest)
        .filter_map(|index| digits.label(index))
        .collect();
    println!("The digits that excite a top feature most: {favourites:?}");

    let weights: Array2<f32> = hierarchy.layer(2)?.node().features();
    let mut needed = 0;
    for feature in weights.rows() {
        let mut energies = feature.pow2().to_vec();
        energies.sort_by(|a, b| b.total_cmp(a));
        let mut held = 0.0;
        for energy in energies {
            needed += usize::from(held < 0.9);
            held += energy;
        }
    }
    println!(
        "{:.1}% of their weights hold 90% of their squared length.",
        100.0 * needed as f32 / weights.len() as f32
    );
    Ok(())
}

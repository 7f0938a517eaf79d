//! Learns which winner follows which, predicts the next in clips that it has not seen, and draws
//! the sequence that each neuron sets off.
//!
//!     cargo run --example sequences [VIDEO OR PHOTOGRAPHS]
//!
//! Photographs, by default the shipped ones, are made to drift by a pixel a frame.

mod support;

use striate::render::Mosaic;
use striate::{Hierarchy, Preset};

fn main() -> striate::Result<()> {
    let mut clips = support::clips(&support::argument(1)?, 8, [200, 40, 40])?;
    let held_out = clips.split_off(clips.len() - clips.len().div_ceil(3));
    let hierarchy = Hierarchy::train(&Preset::named("video-complex")?.recipe(), &clips)?;

    let score = hierarchy.prediction(1, &held_out)?;
    println!("{} transitions in {} held-out clips", score.transitions, held_out.len());
    println!(
        "by the lateral weights:     {:.2} bits, {:.1}% right",
        score.bits,
        100.0 * score.accuracy
    );
    println!(
        "stay, or else the marginal: {:.2} bits, {:.1}% right",
        score.baseline_bits,
        100.0 * score.baseline_accuracy
    );
    Mosaic::of_sequences(&hierarchy, 1)?.save("sequences.png")?;
    println!("Wrote sequences.png.");
    Ok(())
}

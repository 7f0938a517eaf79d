//! Learns from video, and measures how selective the features are for the direction of motion,
//! against the same video with its frames shuffled.
//!
//!     cargo run --example moving_edges [VIDEO OR FOLDER]
//!
//! With no video, it pans across the shipped photographs.

mod support;

use std::f32::consts::TAU;

use striate::render::Mosaic;
use striate::{Hierarchy, Preset, Sample};

fn main() -> striate::Result<()> {
    let clips = support::clips(&support::argument(1)?, 1, [60, 128, 128])?;
    let shuffled = support::shuffled_within(&clips)?;

    for (name, clips) in [("in-order", clips), ("shuffled", shuffled)] {
        let hierarchy = Hierarchy::train(&Preset::named("video")?.recipe(), &clips)?;
        let columns = hierarchy.columns(1)?;
        let mean =
            columns.iter().map(|column| direction_selectivity(&column.filter())).sum::<f32>()
                / columns.len() as f32;
        Mosaic::of_layer(&hierarchy, 1)?.save_gif(format!("video-{name}.gif"))?;
        println!("Frames {name}: mean direction selectivity {mean:.2}. Wrote video-{name}.gif.");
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

//! Learns from video, and measures how selective the features are for the direction of motion,
//! against the same video with its frames shuffled.
//!
//!     cargo run --example moving_edges [VIDEO OR FOLDER]
//!
//! With no video, it pans across the shipped photographs.

use std::f32::consts::TAU;

use ndarray::{Array4, Axis};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use striate::io::{Dataset, ReadOptions};
use striate::render::Mosaic;
use striate::{Hierarchy, Preset, Sample, Source};

fn main() -> striate::Result<()> {
    let path = std::env::args().nth(1);
    let data = Dataset::open(
        &[path.as_deref().unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos"))],
        &ReadOptions::default(),
    )?;
    let clip =
        |index| if path.is_some() { data.read(index) } else { pan(&data.read(index)?, index) };
    let clips = (0..data.len()).map(clip).collect::<striate::Result<Vec<_>>>()?;

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let shuffle = |clip: &Sample| {
        let mut order = Vec::from_iter(0..clip.shape().grid()[0]);
        order.shuffle(&mut rng);
        Sample::new(clip.view().select(Axis(0), &order).view())
    };
    let shuffled = clips.iter().map(shuffle).collect::<striate::Result<Vec<_>>>()?;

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

/// A window that moves across a photograph by a pixel a frame, in one of six directions.
fn pan(photograph: &Sample, direction: usize) -> striate::Result<Sample> {
    let (image, (down, across)) =
        (photograph.view(), [(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (-1, 1)][direction % 6]);
    let moved = |place: usize, speed: isize, time: usize| {
        (100 + place).wrapping_add_signed(speed * time as isize)
    };
    Sample::new(
        Array4::from_shape_fn((60, 128, 128, 1), |(t, y, x, _)| {
            image[[moved(y, down, t), moved(x, across, t), 0]]
        })
        .view(),
    )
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

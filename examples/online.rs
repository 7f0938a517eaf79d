//! Gives a hierarchy one frame at a time, which it answers while it learns, and times it.
//!
//!     cargo run --example online [VIDEO OR PHOTOGRAPHS]
//!
//! Photographs, by default the shipped ones, are made to drift past a window of 180x144 pixels.

mod support;

use std::time::{Duration, Instant};

use striate::render::Mosaic;
use striate::{OnlineHierarchy, Preset, Sample};

fn main() -> striate::Result<()> {
    let clips = support::clips(&support::argument(1)?, 8, [60, 144, 180])?;
    let frames_of = |clip: &Sample| {
        clip.view().outer_iter().map(Sample::new).collect::<striate::Result<Vec<_>>>()
    };
    let recipe = Preset::named("video-complex")?.recipe();
    let mut online = OnlineHierarchy::new(&recipe, frames_of(&clips[0])?[0].shape())?;

    let (mut frames, mut answers, mut time) = (0, 0, Duration::ZERO);
    for clip in &clips {
        let (clip, started) = (frames_of(clip)?, Instant::now());
        online.cut();
        for frame in &clip {
            answers += usize::from(online.step(frame)?.is_some());
        }
        (frames, time) = (frames + clip.len(), time + started.elapsed());
    }
    println!(
        "Learned from {frames} frames and answered {answers}, at {:.0} frames a second.",
        frames as f64 / time.as_secs_f64()
    );
    Mosaic::of_pools(&online.hierarchy()?, 1)?.save("online-pools.png")?;
    println!("Wrote online-pools.png.");
    Ok(())
}

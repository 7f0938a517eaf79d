//! Fills in photographs that it has not learned from: with half the pixels missing, by one layer
//! and with feedback from a second; and with small holes, by the shared weights between nodes.
//!
//!     cargo run --example feedback [PHOTOGRAPHS TO LEARN FROM] [PHOTOGRAPHS TO FILL IN]
//!
//! By default it learns from five of the shipped photographs, and fills in the sixth.

mod support;

use std::time::Instant;

use ndarray::{Array2, ArrayD, s};
use rand::RngExt;
use striate::render::save_png;
use striate::{Completion, Hierarchy, Preset, Recall, Result, Sample, Source};

fn main() -> Result<()> {
    let read = |number| support::argument(number)?.read_all();
    let mut train = read(1)?;
    let test = if std::env::args().len() > 2 { read(2)? } else { vec![train.remove(1)] };
    let hierarchy = Hierarchy::train(&Preset::named("photos-complete")?.recipe(), &train)?;

    let one_layer = Completion { lateral: Recall::None, ..Completion::default() };
    let ways = [
        ("layer 1 alone", one_layer),
        ("feedback", Completion { feedback: true, ..one_layer }),
        ("lateral weights", Completion::default()),
    ];
    for (damage, mask) in [("half-missing", scattered as fn(&[usize]) -> _), ("holes", holes)] {
        let (mut mean_fill, mut scores, mut panels) = (0.0, [[0.0; 2]; 3], Vec::new());
        for picture in &test {
            let (picture, hidden) = (hierarchy.preprocess(picture)?, mask(picture.shape().grid()));
            let part = |wanted| -> ndarray::Array1<f64> {
                picture
                    .values()
                    .iter()
                    .zip(&hidden)
                    .filter(|&(_, &hidden)| hidden == wanted)
                    .map(|(&value, _)| value.into())
                    .collect()
            };
            mean_fill += support::psnr(
                (part(true) - part(false).mean().unwrap_or(0.0)).pow2().mean().unwrap_or(0.0),
            );
            panels = vec![support::blacked_out(&picture, &hidden)?];
            for ((_, completion), [decibels, seconds]) in ways.iter().zip(&mut scores) {
                let started = Instant::now();
                let completer =
                    hierarchy.completer(picture.shape(), Some(hidden.view()), *completion)?;
                let completed = completer.complete(&picture)?;
                *seconds += started.elapsed().as_secs_f64();
                *decibels += support::psnr(completed.squared_error() / completer.hidden() as f64);
                panels.push(completed.output);
            }
        }
        let pictures = test.len() as f64;
        println!(
            "{damage}: mean PSNR over the hidden pixels\n  {:16} {:.2} dB",
            "mean fill",
            mean_fill / pictures
        );
        for ((name, _), [decibels, seconds]) in ways.iter().zip(scores) {
            println!(
                "  {name:16} {:.2} dB in {:.2} s a picture",
                decibels / pictures,
                seconds / pictures
            );
        }
        let row = ndarray::concatenate(
            ndarray::Axis(1),
            &panels.iter().map(Sample::view).collect::<Vec<_>>(),
        );
        save_png(
            &Sample::new(row.expect("they are of one size").view())?,
            [0.0, 1.0],
            format!("{damage}.png"),
        )?;
        println!("Wrote {damage}.png: the last picture as shown, and as filled in each way.");
    }
    Ok(())
}

fn scattered(grid: &[usize]) -> ArrayD<bool> {
    let mut rng = support::rng(1);
    ArrayD::from_shape_simple_fn(grid, || rng.random())
}

/// Squares of 8x8 pixels, over about a twentieth of the picture.
fn holes(grid: &[usize]) -> ArrayD<bool> {
    let (mut rng, mut hidden) = (support::rng(2), Array2::from_elem((grid[0], grid[1]), false));
    for _ in 0..hidden.len() / 64 / 20 {
        let [y, x] = [0, 1].map(|axis| rng.random_range(0..=grid[axis] - 8));
        hidden.slice_mut(s![y..y + 8, x..x + 8]).fill(true);
    }
    hidden.into_dyn()
}

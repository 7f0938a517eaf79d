//! Denoising and inpainting a photograph of 512 by 512 pixels.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use ndarray::Array2;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use striate::io::Picture;
use striate::task::{Denoiser, Inpainter};

fn restore(criterion: &mut Criterion) {
    let picture =
        Picture::open(concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos/camera.png")).unwrap();
    let clean = Array2::from_shape_fn((512, 512), |(y, x)| picture.value([y, x, 0]) as f32);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let noisy = clean.mapv(|value| value + 25.0 * rng.sample::<f32, _>(StandardNormal));
    let missing = clean.mapv(|_| rng.random_bool(0.5));

    let mut group = criterion.benchmark_group("restore");
    group.sample_size(10).throughput(Throughput::Elements(clean.len() as u64));
    group.bench_function("estimate sigma", |bencher| {
        bencher.iter(|| Denoiser::estimate_sigma(noisy.view()).unwrap())
    });
    for (name, fast) in [("default", false), ("fast", true)] {
        let denoiser = Denoiser { sigma: Some(25.0), fast, ..Denoiser::default() };
        let inpainter = Inpainter { fast, ..Inpainter::default() };
        group.bench_function(format!("denoise/{name}"), |bencher| {
            bencher.iter(|| denoiser.denoise(noisy.view()).unwrap())
        });
        group.bench_function(format!("inpaint/{name}"), |bencher| {
            bencher.iter(|| inpainter.inpaint(clean.view(), missing.view()).unwrap())
        });
    }
}

criterion_group!(benches, restore);
criterion_main!(benches);

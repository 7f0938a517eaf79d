//! Whole presets, from files in memory to a model and to codes; completion; a stream; the probe;
//! and a report.

use criterion::{Criterion, criterion_group, criterion_main};
use ndarray::{ArrayD, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use striate::io::{Dataset, ReadOptions};
use striate::render::Report;
use striate::task::{Labels, Probe};
use striate::{
    Completion, Encoding, Hierarchy, LayerRecipe, OnlineHierarchy, Pool, Preset, Recall, Recipe,
    Sample, Source,
};

fn photos() -> Dataset {
    Dataset::open(&[concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos")], &ReadOptions::default())
        .unwrap()
}

fn presets(criterion: &mut Criterion) {
    for (name, data) in [("mnist", Dataset::digits()), ("photos", photos())] {
        let recipe = Preset::named(name).unwrap().recipe();
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10);
        group.bench_function("train", |bencher| {
            bencher.iter(|| Hierarchy::train(&recipe, &data).unwrap())
        });
        group.bench_function("encode", |bencher| {
            let hierarchy = Hierarchy::train(&recipe, &data).unwrap();
            let encoding = Encoding { pooling: Some(Pool::Mean.into()), ..Encoding::default() };
            bencher
                .iter(|| hierarchy.encoder(&data, encoding).unwrap().rows(0..data.len()).unwrap());
        });
    }
}

/// The shipped camera, and a mask over half its pixels.
fn half_hidden(photos: &Dataset) -> (Sample, ArrayD<bool>) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let picture = Sample::new(photos.read(1).unwrap().view().slice(s![..128, ..128, ..])).unwrap();
    (picture, ArrayD::from_shape_simple_fn(vec![128, 128], || rng.random()))
}

fn completion(criterion: &mut Criterion) {
    let hierarchy =
        Hierarchy::train(&Preset::named("photos-complete").unwrap().recipe(), &photos()).unwrap();
    let (picture, hidden) = half_hidden(&photos());
    let mut group = criterion.benchmark_group("complete");
    group.sample_size(10);
    let ways = [
        ("alone", Recall::None, false),
        ("feedback", Recall::None, true),
        ("lateral", Recall::Conditional, false),
    ];
    for (name, lateral, feedback) in ways {
        let completion = Completion { lateral, feedback, ..Completion::default() };
        let completer =
            hierarchy.completer(picture.shape(), Some(hidden.view()), completion).unwrap();
        group
            .bench_function(name, |bencher| bencher.iter(|| completer.complete(&picture).unwrap()));
    }
}

fn stream(criterion: &mut Criterion) {
    let camera = photos().read(1).unwrap();
    let frame = |time: usize| {
        Sample::new(camera.view().slice(s![time..time + 144, time..time + 180, ..])).unwrap()
    };
    let frames: Vec<Sample> = (0..100).map(frame).collect();
    let mut online =
        OnlineHierarchy::new(&Preset::named("video-complex").unwrap().recipe(), frames[0].shape())
            .unwrap();
    criterion.bench_function("stream/100 frames", |bencher| {
        bencher.iter(|| frames.iter().filter_map(|frame| online.step(frame).unwrap()).count());
    });
}

fn probe(criterion: &mut Criterion) {
    let digits = Dataset::digits();
    let hierarchy =
        Hierarchy::train(&Preset::named("mnist-classify").unwrap().recipe(), &digits).unwrap();
    let labels = Labels::of(&digits)
        .unwrap()
        .with_test(&Vec::from_iter((0..4000).map(|index| index >= 3000)))
        .unwrap();
    criterion.benchmark_group("probe").sample_size(10).bench_function("digits", |bencher| {
        bencher.iter(|| Probe::new(&hierarchy, &digits, &labels).score().unwrap());
    });
}

/// Every grating is blurred over a whole digit.
fn report(criterion: &mut Criterion) {
    let recipe = Recipe::new([LayerRecipe { blur: 1.0, ..LayerRecipe::spherical(10) }]);
    let hierarchy = Hierarchy::train(&recipe, &Dataset::digits()).unwrap();
    criterion.benchmark_group("report").sample_size(10).bench_function("blurred", |bencher| {
        bencher.iter(|| Report::new(&hierarchy, "Blurred", None).unwrap());
    });
}

criterion_group!(benches, presets, completion, stream, probe, report);
criterion_main!(benches);

//! Whole presets, from files in memory to a model and to codes.

use criterion::{Criterion, criterion_group, criterion_main};
use striate::io::{Dataset, ReadOptions};
use striate::{Encoding, Hierarchy, Pool, Preset, Source};

fn presets(criterion: &mut Criterion) {
    let photos = Dataset::open(
        &[concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos")],
        &ReadOptions::default(),
    )
    .unwrap();
    for (name, data) in [("mnist", Dataset::digits()), ("photos", photos)] {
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

criterion_group!(benches, presets);
criterion_main!(benches);

//! Winner search beside faer's plain product of the same shape, and the spherical rule.
//! Throughput in elements is floating-point operations for the first, and samples for the second.

mod patches;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use ndarray::s;
use striate::{Node, NodeRecipe, nearest};

/// The side of a patch, and the neurons.
const SHAPES: [(usize, usize); 3] = [(10, 150), (10, 400), (16, 1024)];

fn winner_search(criterion: &mut Criterion) {
    const ROWS: usize = 20_000;
    let mut group = criterion.benchmark_group("winner search");
    for (side, neurons) in SHAPES {
        let (rows, inputs) = (patches::of_photographs(ROWS, side), side * side);
        let (features, shape) = (rows.slice(s![..neurons, ..]), format!("{inputs}x{neurons}"));
        group.throughput(Throughput::Elements((2 * ROWS * inputs * neurons) as u64));
        for threads in [1, 2] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            group.bench_function(
                BenchmarkId::new(format!("{threads} threads"), &shape),
                |bencher| {
                    bencher.iter(|| pool.install(|| nearest(rows.view(), features).unwrap()));
                },
            );
        }
        let x = MatRef::from_row_major_slice(rows.as_slice().unwrap(), ROWS, inputs);
        let mut products = vec![0.0; ROWS * neurons];
        group.bench_function(BenchmarkId::new("faer product, 1 thread", &shape), |bencher| {
            bencher.iter(|| {
                let products = MatMut::from_row_major_slice_mut(&mut products, ROWS, neurons);
                matmul(
                    products,
                    Accum::Replace,
                    x,
                    x.subrows(0, neurons).transpose(),
                    1.0,
                    Par::Seq,
                );
            });
        });
    }
}

fn learning(criterion: &mut Criterion) {
    const SAMPLES: usize = 100_000;
    let mut group = criterion.benchmark_group("spherical rule");
    group.sample_size(10).throughput(Throughput::Elements(SAMPLES as u64));
    for (side, neurons) in SHAPES {
        let rows = patches::of_photographs(SAMPLES, side);
        let recipe = NodeRecipe { samples: Some(SAMPLES), ..NodeRecipe::spherical(neurons) };
        for (name, recipe) in [("default", recipe.clone()), ("thesis", recipe.thesis())] {
            group.bench_function(
                BenchmarkId::new(name, format!("{}x{neurons}", side * side)),
                |bencher| {
                    bencher.iter(|| Node::fit(&recipe, rows.view(), 0).unwrap());
                },
            );
        }
    }
}

criterion_group!(benches, winner_search, learning);
criterion_main!(benches);

//! Each coder, and the sparse rule. Throughput in elements is signals.

mod patches;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array2, Axis};
use striate::{Coder, Dictionary, Matrix, Node, NodeRecipe};

fn coders(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("coders");
    group.sample_size(10);
    for (side, atoms, nonzeros, signals) in
        [(8, 256, 5, 1), (8, 256, 5, 20_000), (15, 256, 10, 20_000), (16, 1024, 16, 4000)]
    {
        let patches = patches::of_photographs(atoms + signals, side);
        let (atoms, signals) = patches.view().split_at(Axis(0), atoms);
        let observed =
            Array2::from_shape_fn(signals.dim(), |(row, column)| (row * 7 + column * 3) % 5 < 3);
        let (omp, shape) = (
            Coder::omp(nonzeros),
            format!("{} signals, {}x{}", signals.nrows(), side * side, atoms.nrows()),
        );
        group.throughput(Throughput::Elements(signals.nrows() as u64));
        for (name, signals, coder) in [
            ("classic", signals.into(), omp),
            ("order-recursive", signals.into(), omp.order_recursive()),
            ("positive", signals.into(), omp.positive()),
            ("masked", Matrix::masked(signals, observed.view()), omp.order_recursive()),
            ("least squares", signals.into(), Coder::omp(atoms.nrows())),
            ("lasso", signals.into(), Coder::lasso(0.15)),
        ] {
            group.bench_function(BenchmarkId::new(name, &shape), |bencher| {
                bencher.iter(|| Dictionary::new(atoms).unwrap().code(signals, coder).unwrap());
            });
        }
    }
}

fn learning(criterion: &mut Criterion) {
    const SAMPLES: usize = 100_000;
    let mut group = criterion.benchmark_group("sparse rule");
    group.sample_size(10).throughput(Throughput::Elements(SAMPLES as u64));
    for (side, nonzeros) in [(8, 5), (15, 10)] {
        let rows = patches::of_photographs(SAMPLES, side);
        for (name, recipe) in [
            ("pursuit", NodeRecipe::sparse(256, nonzeros)),
            ("lasso", NodeRecipe::lasso(256, 0.15)),
        ] {
            let recipe = NodeRecipe { samples: Some(SAMPLES), ..recipe };
            group.bench_function(
                BenchmarkId::new(name, format!("{}x256", side * side)),
                |bencher| {
                    bencher.iter(|| Node::fit(&recipe, rows.view(), 0).unwrap());
                },
            );
        }
    }
}

criterion_group!(benches, coders, learning);
criterion_main!(benches);

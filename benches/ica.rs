//! ICA and the rules above it. Throughput in elements is rows times passes.

mod patches;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use striate::{Node, NodeRecipe};

fn learning(criterion: &mut Criterion) {
    const PASSES: usize = 10;
    let rows = patches::of_photographs(50_000, 12);
    let sources =
        Node::fit(&NodeRecipe::ica(100), rows.view(), 0).unwrap().transform(rows.view()).unwrap();
    let mut group = criterion.benchmark_group("batch rules");
    group.sample_size(10).throughput(Throughput::Elements((PASSES * rows.nrows()) as u64));
    for (name, recipe, rows) in [
        ("ica", NodeRecipe::ica(100), &rows),
        ("infomax", NodeRecipe::infomax(100), &rows),
        ("subspaces", NodeRecipe::subspaces(25, 4), &rows),
        ("topographic", NodeRecipe::topographic([10, 10], [3, 3]), &rows),
        ("variance", NodeRecipe::variance(30), &sources),
        ("field", NodeRecipe::field(0), &sources),
        ("field with hidden units", NodeRecipe::field(50), &sources),
    ] {
        let recipe = NodeRecipe { passes: Some(PASSES), ..recipe };
        group.bench_function(name, |bencher| {
            bencher.iter(|| Node::fit(&recipe, rows.view(), 0).unwrap())
        });
    }
}

criterion_group!(benches, learning);
criterion_main!(benches);

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use ndarray::{Array, Array2, ArrayBase, Data, Dimension, ShapeBuilder};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, StandardNormal};
use striate::io::{Dataset, ReadOptions};

/// A layer of each rule, with the settings that matter to it. Each suits 9 to 16 inputs.
pub const EVERY_RULE: [&str; 11] = [
    "neurons=6",
    "neurons=6,whiten=true",
    "rule=sparse,neurons=12,nonzeros=3",
    "rule=sparse,neurons=12,alpha=0.05,whiten=true",
    "rule=ica,neurons=6",
    "rule=infomax,neurons=6",
    "rule=isa,neurons=6,subspace=2",
    "rule=tica,grid=2x3,window=1x2",
    "rule=variance,neurons=4,passes=5",
    "rule=field,passes=5",
    "rule=field,hidden=4,passes=5",
];

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data").join(name)
}

pub fn open(path: impl AsRef<Path>) -> Dataset {
    Dataset::open(&[path], &ReadOptions::default()).unwrap()
}

pub fn iris() -> Dataset {
    open(shipped("tables/iris.csv"))
}

pub fn rng(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn normal<S: ShapeBuilder>(shape: S, seed: u64) -> Array<f32, S::Dim> {
    let mut rng = rng(seed);
    Array::from_shape_simple_fn(shape, || StandardNormal.sample(&mut rng))
}

pub fn unit_rows(mut rows: Array2<f32>) -> Array2<f32> {
    for mut row in rows.rows_mut() {
        let length = row.dot(&row).sqrt();
        row /= if length > 0.0 { length } else { 1.0 };
    }
    rows
}

#[track_caller]
pub fn assert_close<D: Dimension>(
    found: &ArrayBase<impl Data<Elem = f32>, D>,
    expected: &ArrayBase<impl Data<Elem = f32>, D>,
    tolerance: f32,
) {
    assert_eq!(found.shape(), expected.shape());
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!(
            (found - expected).abs() <= tolerance,
            "at {at}: found {found}, expected {expected}"
        );
    }
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: striate::Result<T>, words: &[&str]) {
    let message = result.expect_err("expected a refusal").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

/// The same matrix in column-major order, with gaps between its values, and stored backwards.
pub fn other_layouts(matrix: &Array2<f32>) -> [Array2<f32>; 3] {
    let (rows, columns) = matrix.dim();
    let mut layouts = [
        Array2::zeros((rows, columns).f()),
        Array2::zeros((2 * rows, 3 * columns)).slice_move(ndarray::s![..;2, ..;3]),
        Array2::zeros((rows, columns)).slice_move(ndarray::s![..;-1, ..;-1]),
    ];
    layouts.iter_mut().for_each(|layout| layout.assign(matrix));
    layouts
}

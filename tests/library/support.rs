use std::fmt::Debug;

use ndarray::{Array, Array2, ArrayBase, Data, Dimension, ShapeBuilder};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, StandardNormal};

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

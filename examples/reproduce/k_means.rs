//! The baselines of the thesis's table 3.2 that need no further definition.

use ndarray::{Array2, Axis};
use rand::RngExt;

pub fn unit_range(table: &Array2<f64>) -> Array2<f64> {
    let shifted = table - table.fold_axis(Axis(0), f64::MAX, |least, &value| least.min(value));
    &shifted / shifted.fold_axis(Axis(0), f64::MIN_POSITIVE, |most, &value| most.max(value))
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

fn slices(rows: &Array2<f64>) -> impl Iterator<Item = &[f64]> {
    rows.as_slice().unwrap_or_default().chunks(rows.ncols())
}

pub fn nearest(rows: &Array2<f64>, centres: &Array2<f64>) -> Vec<usize> {
    let closest = |row| {
        slices(centres)
            .map(|centre| squared_distance(row, centre))
            .enumerate()
            .min_by(|a, b| a.1.total_cmp(&b.1))
    };
    slices(rows).map(|row| closest(row).map_or(0, |(centre, _)| centre)).collect()
}

pub fn means(rows: &Array2<f64>, clusters: &[usize], k: usize) -> Array2<f64> {
    let (mut sums, mut counts) =
        (Array2::zeros((k, rows.ncols())), Array2::from_elem((k, 1), 1e-12));
    for (row, &cluster) in rows.rows().into_iter().zip(clusters) {
        sums.row_mut(cluster).scaled_add(1.0, &row);
        counts[(cluster, 0)] += 1.0;
    }
    sums / counts
}

/// Lloyd's algorithm, from rows picked at random.
pub fn cluster(rows: &Array2<f64>, k: usize, seed: u64) -> Vec<usize> {
    let mut rng = crate::support::rng(seed);
    let mut clusters = nearest(
        rows,
        &rows.select(Axis(0), &Vec::from_iter((0..k).map(|_| rng.random_range(0..rows.nrows())))),
    );
    loop {
        let next = nearest(rows, &means(rows, &clusters, k));
        if next == std::mem::replace(&mut clusters, next.clone()) {
            return next;
        }
    }
}

use ndarray::{Array2, s};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use striate::Source;
use striate::io::{Dataset, ReadOptions};

/// Square patches of the shipped photographs, with their means removed and of unit length.
pub fn of_photographs(count: usize, side: usize) -> Array2<f32> {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/data/photos");
    let data = Dataset::open(&[folder], &ReadOptions::default()).unwrap();
    let images: Vec<_> =
        (0..data.len()).map(|index| data.read(index).unwrap().into_array()).collect();
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let mut values = Vec::new();
    while values.len() < count * side * side {
        let image = &images[rng.random_range(0..images.len())];
        let [y, x] = [0, 1].map(|axis| rng.random_range(0..image.shape()[axis] - side));
        let patch = image.slice(s![y..y + side, x..x + side, 0]);
        let patch = &patch - patch.mean().unwrap();
        let length = patch.pow2().sum().sqrt();
        if length > 1e-3 {
            values.extend(patch / length);
        }
    }
    Array2::from_shape_vec((count, side * side), values).unwrap()
}

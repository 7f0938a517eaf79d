//! Weights, as the rows of unit length that every node shows and the lengths that they had.

use rand_distr::{Distribution, StandardNormal};

use crate::error::Result;
use crate::kernel::{Bank, DenseRows, norm, normalise};
use crate::learn::{Load, Save};
use crate::random;

#[derive(Clone, Debug)]
pub(crate) struct Features {
    pub unit: DenseRows,
    pub bank: Bank,
    pub lengths: Vec<f32>,
}

impl Features {
    pub fn new(mut weights: DenseRows) -> Self {
        let lengths = weights.iter().map(norm).collect();
        for row in weights.iter_mut() {
            if !normalise(row) {
                row[0] = 1.0;
            }
        }
        Self::of_unit(weights, lengths)
    }

    pub fn of_unit(unit: DenseRows, lengths: Vec<f32>) -> Self {
        Self { bank: Bank::new(&unit), unit, lengths }
    }

    pub fn load(unit: DenseRows, file: &mut impl Load) -> Result<Self> {
        let lengths = file.take_floats("lengths", &[unit.len()])?;
        Ok(Self::of_unit(unit, lengths))
    }

    pub fn save(&self, file: &mut impl Save) {
        file.put_floats("lengths", &[self.lengths.len()], self.lengths.iter().copied());
    }

    pub fn weights(&self) -> DenseRows {
        let mut weights = self.unit.clone();
        weights.scale_rows(self.lengths.iter().copied());
        weights
    }
}

/// Standard normal weights to start from.
pub(crate) fn normal(len: usize, width: usize, seed: u64) -> DenseRows {
    let mut rng = random::generator(seed, &[0]);
    DenseRows::from_fn(len, width, |_, _| StandardNormal.sample(&mut rng))
}

//! The features' covariance as a few of their rows show it, to precondition the classifier.

use crate::error::{Error, Result};
use crate::kernel::{Bank, DenseRows, Eigen, Row};

const MOST_ROWS: usize = 1024;

pub(super) struct Sketch {
    rows: Bank,
    columns: Bank,
    /// Of the rows' products with each other, over their number.
    eigen: Eigen,
    /// About the most variance that lies outside the rows.
    unseen: f64,
}

impl Sketch {
    pub fn new(features: &DenseRows, training: &[usize]) -> Result<Self> {
        let (len, mut some) = (
            training.len().min(MOST_ROWS).min(8 * features.width()),
            DenseRows::new(features.width()),
        );
        (0..len).for_each(|at| {
            some.push(Row::Dense(features.row(training[at * training.len() / len])))
        });
        let (rows, mut gram) = (Bank::new(&some), DenseRows::zeros(len, len));
        rows.gram(&some, &mut gram);
        let eigen =
            Eigen::of_array(gram.to_array().mapv(|product| f64::from(product) / len as f64).view());
        let eigen = eigen
            .ok_or_else(|| Error::data("features", "their covariance could not be decomposed"))?;
        let unseen = if len < training.len() { eigen.values[len / 8] } else { 0.0 };
        // Below this, single precision would lose the strong directions in the subtraction.
        let unseen = unseen.max(1e-5 * eigen.values[len - 1]);
        Ok(Self { rows, columns: Bank::of_columns(&some), eigen, unseen })
    }

    /// Multiplies by the inverse of `curvature · covariance + penalty`.
    ///
    /// It applies the inverse's root twice. Applied at once, rounding would swamp the little that
    /// is left of the strongest directions, and could turn a step uphill.
    pub fn inverse(
        &self,
        curvature: f64,
        penalty: f64,
    ) -> impl Fn(DenseRows) -> DenseRows + use<'_> {
        let (floor, len) = (penalty + curvature * self.unseen, self.eigen.values.len() as f64);
        // (1 - 1/root) / (len · value), written so that it holds at a value of 0.
        let share = |value: f64| {
            let root = (1.0 + curvature * value.max(0.0) / floor).sqrt();
            curvature / (len * floor * root * (root + 1.0))
        };
        let middle = Bank::new(&DenseRows::from_array(self.eigen.rebuild(share).view()));
        move |mut gradient| {
            for _ in 0..2 {
                let banks = [&self.rows, &middle, &self.columns];
                gradient.add(
                    &banks
                        .into_iter()
                        .fold(gradient.clone(), |rows, bank| bank.shared_products(&rows)),
                    -1.0,
                );
            }
            gradient.scaled(floor.recip() as f32)
        }
    }
}

//! The last guard against NaN or infinity in a model, or in what it gives.

use super::{Layer, Node};
use crate::error::{Error, Result};
use crate::kernel::{DenseRows, all_finite};
use crate::learn::Save;

/// Is handed all that a model file would hold, and notes whether it is finite.
struct Finite(bool);

impl Save for Finite {
    fn put_floats(&mut self, _: &str, _: &[usize], values: impl IntoIterator<Item = f32>) {
        self.0 &= values.into_iter().fold(true, |all, value| all & value.is_finite());
    }

    fn put_rows(&mut self, _: &str, rows: &DenseRows) {
        self.0 &= all_finite(rows.values());
    }

    fn put_counts(&mut self, _: &str, _: &[u64]) {}
}

impl Finite {
    fn check(self) -> Result<()> {
        let problem = "found values so large, or so far beyond the rest, that sums of them overflow; scale the data, and take out any that stand for missing ones";
        if self.0 { Ok(()) } else { Err(Error::data("rows", problem)) }
    }
}

pub(super) fn check_result(values: &[f32]) -> Result<()> {
    Finite(all_finite(values)).check()
}

impl Node {
    pub(super) fn check_finite(&self) -> Result<()> {
        let mut all = Finite(self.learning_curve().iter().all(|(_, cosine)| cosine.is_finite()));
        all.put_rows("", self.rule.features());
        self.rule.save(&mut all);
        if let Some(whitening) = self.whitening() {
            all.put_floats(
                "",
                &[],
                whitening
                    .matrix()
                    .into_iter()
                    .chain(whitening.inverse())
                    .chain(whitening.mean())
                    .copied(),
            );
        }
        all.check()
    }
}

impl Layer {
    pub(super) fn check_finite(&self) -> Result<()> {
        let (mut all, scale) = (Finite(true), self.patches.normaliser);
        all.put_floats("", &[], scale.contrast_floor.into_iter().chain([scale.blank_below]));
        all.put_floats("", &[], self.held_out.map(|score| (score.cosine + score.error) as f32));
        self.association.iter().for_each(|association| association.save(&mut all));
        all.check().and_then(|()| self.node.check_finite())
    }
}

//! The statistics of the rules that learn at once, for when they learn on.

use rayon::prelude::*;

use crate::kernel::DenseRows;
use crate::learn::ica::Evidence;
use crate::learn::{NodeRecipe, Penalty, Rule, Save};

#[derive(Clone, Debug)]
pub(crate) struct Sums {
    /// What decides the meaning of a lesson: the rule, its penalty, and whether it has hidden units.
    pub kind: (Rule, Penalty, bool),
    pub shape: [usize; 2],
    pub(super) offered: usize,
    pub(super) used: usize,
    pub(super) lesson: Option<Lesson>,
}

#[derive(Clone, Debug)]
pub(super) enum Lesson {
    Ica(Box<Evidence>),
    Slopes(Slopes),
}

impl Sums {
    pub fn new(recipe: &NodeRecipe, inputs: usize) -> Self {
        Self {
            kind: Self::kind_of(recipe),
            shape: [recipe.neurons, inputs],
            offered: 0,
            used: 0,
            lesson: None,
        }
    }

    pub fn kind_of(recipe: &NodeRecipe) -> (Rule, Penalty, bool) {
        (recipe.rule, recipe.chosen_penalty(), recipe.hidden.is_some())
    }

    /// Only ICA's are ever sent anywhere.
    pub fn save(&self, file: &mut impl Save) {
        file.put_counts("counts", &[self.offered as u64, self.used as u64]);
        if let Some(Lesson::Ica(evidence)) = &self.lesson {
            evidence.save(file);
        }
    }

    /// Adds sums of the same kind and shape.
    pub fn merge(&mut self, other: &Self) {
        self.offered += other.offered;
        self.used += other.used;
        match (&mut self.lesson, &other.lesson) {
            (Some(Lesson::Ica(own)), Some(Lesson::Ica(other))) => own.merge(other),
            (Some(Lesson::Slopes(own)), Some(Lesson::Slopes(other))) => own.merge(other),
            (own @ None, other) => own.clone_from(other),
            _ => {}
        }
    }
}

/// For each of a rule's arrays of parameters, the sum over some inputs of how it should move.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slopes {
    pub count: usize,
    pub sums: Vec<DenseRows>,
}

impl Slopes {
    /// Those of each block, found in parallel and added in order.
    pub fn over(
        blocks: &[&DenseRows],
        of_block: impl Fn(&DenseRows) -> Vec<DenseRows> + Sync,
    ) -> Self {
        let mut all = Self::default();
        for blocks in blocks.chunks(16) {
            let each: Vec<Self> = blocks
                .par_iter()
                .map(|block| Self { count: block.len(), sums: of_block(block) })
                .collect();
            each.iter().for_each(|slopes| all.merge(slopes));
        }
        all
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        if self.sums.is_empty() {
            self.sums.clone_from(&other.sums);
        } else {
            self.sums.iter_mut().zip(&other.sums).for_each(|(own, other)| own.add(other, 1.0));
        }
    }
}

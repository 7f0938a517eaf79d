//! Inputs set aside, in random order, for a rule that needs them all at once.

use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::kernel::{BLOCK, DenseRows, Row, Rows};
use crate::random;
use crate::signal::Draws;

/// A fair sample of a stream, of bounded size, in blocks of [`BLOCK`] rows.
#[derive(Clone, Debug)]
pub(super) struct Kept {
    pub blocks: Vec<DenseRows>,
    width: usize,
    most: usize,
    offered: usize,
    seed: u64,
}

impl Kept {
    pub fn new(width: usize, most: usize, seed: u64) -> Self {
        Self { blocks: Vec::new(), width, most, offered: 0, seed }
    }

    /// Takes the first `len` of draws that are dense and already shuffled.
    pub fn take(&mut self, draws: &impl Draws, len: usize) {
        let block = |at: usize| {
            let span = at * BLOCK..len.min((at + 1) * BLOCK);
            let mut rows = Rows::Dense(DenseRows::with_room(span.len(), self.width));
            draws.gather(span, &mut rows);
            rows.into_dense()
        };
        self.blocks = (0..len.div_ceil(BLOCK)).into_par_iter().with_min_len(8).map(block).collect();
        self.offered = len;
    }

    /// Puts a row in a random place. What was there moves to the end or, if that is full, is lost.
    pub fn offer(&mut self, row: Row) {
        let (width, end) = (self.width, self.offered);
        let draw = u128::from(random::derive(self.seed, &[2, end as u64]));
        let place = ((draw * (end as u128 + 1)) >> 64) as usize;
        self.offered += 1;
        if end < self.most {
            if end.is_multiple_of(BLOCK) {
                self.blocks.push(DenseRows::with_room(BLOCK, width));
            }
            let (last, earlier) = self.blocks.split_last_mut().expect("there is a block");
            last.grow();
            match earlier.get(place / BLOCK) {
                Some(block) => last.row_mut(end % BLOCK).copy_from_slice(block.row(place % BLOCK)),
                None => last.copy_row(place % BLOCK, end % BLOCK),
            }
        }
        if place < self.most {
            row.copy_to(&mut self.blocks[place / BLOCK].row_mut(place % BLOCK)[..width]);
        }
    }
}

/// The same rows in the same order, with every block but the last full.
pub(crate) fn in_blocks<'a>(rows: impl Iterator<Item = Row<'a>>, width: usize) -> Vec<DenseRows> {
    let mut blocks = Vec::new();
    for (at, row) in rows.enumerate() {
        if at.is_multiple_of(BLOCK) {
            blocks.push(DenseRows::with_room(BLOCK, width));
        }
        blocks[at / BLOCK].push(row);
    }
    blocks
}

/// Batches of `size` blocks, without end, in passes that are each shuffled anew.
pub(crate) fn batches<T>(blocks: &[T], size: usize, seed: u64) -> impl Iterator<Item = Vec<&T>> {
    let mut order = (0..).flat_map(move |pass| {
        let mut order: Vec<&T> = blocks.iter().collect();
        order.shuffle(&mut random::generator(seed, &[1, pass]));
        order
    });
    std::iter::repeat_with(move || order.by_ref().take(size.min(blocks.len())).collect())
}

/// For each column, what gives it the typical size of a sparse source of unit variance, as one row.
/// It is set by the geometric mean of the non-zeros, which a few huge values do not move.
pub(crate) fn unit_gains(blocks: &[DenseRows]) -> DenseRows {
    let mut logs = vec![[0.0; 2]; blocks[0].width()];
    for row in blocks.iter().take(128).flat_map(DenseRows::iter) {
        for ([sum, count], value) in logs.iter_mut().zip(row).filter(|(_, value)| value.is_normal())
        {
            *sum += f64::from(value.abs().ln());
            *count += 1.0;
        }
    }
    // A column that was never seen to be active is taken to be like the rest.
    let [all, count] = [0, 1].map(|at| logs.iter().map(|column| column[at]).sum::<f64>());
    let overall = all / count.max(1.0);
    DenseRows::from_fn(1, logs.len(), |_, column| {
        let [sum, count] = logs[column];
        (0.3 * (-(sum + overall) / (count + 1.0)).exp()) as f32
    })
}

/// A rate of 1 for the first half of the steps, which then falls to 0.
pub(crate) fn annealed(step: usize, steps: usize) -> f32 {
    (2.0 * (1.0 - step as f32 / steps as f32)).min(1.0)
}

//! From a node's inputs to what it passes up.

use super::node::dense;
use super::{LayerRecipe, Node};
use crate::code::{Coded, Output, Workbench};
use crate::kernel::{DenseRows, Rows, SparseRows, Winner};
use crate::learn::batch::Batch;
use crate::signal::Cells;

impl Node {
    pub(super) fn responds_densely(&self, output: Output) -> bool {
        output == Output::Activations || self.batch().is_some()
    }
}

/// Collects a node's output, block by block.
pub(super) struct Responder<'a> {
    node: &'a Node,
    output: Output,
    cutoff: f32,
    pub keeps_zeros: bool,
    activations: DenseRows,
    winners: Vec<Winner>,
    coding: Option<(Workbench, Coded)>,
    dense: Vec<f32>,
    sparse: SparseRows,
}

impl<'a> Responder<'a> {
    pub fn new(node: &'a Node, recipe: &LayerRecipe, output: Output, rows: usize) -> Self {
        let coding = node.sparse().map(|rule| {
            // A layer is seldom run just once, so the Gram matrix is worth more than these rows say.
            rule.dictionary.expect(16 * rows, &rule.coder);
            (rule.workbench(), Coded::new(node.neurons()))
        });
        Self {
            node,
            output,
            cutoff: recipe.cutoff as f32,
            keeps_zeros: false,
            activations: DenseRows::new(node.neurons()),
            winners: Vec::new(),
            coding,
            dense: Vec::new(),
            sparse: SparseRows::new(node.neurons()),
        }
    }

    pub fn respond(&mut self, rows: &mut Rows) {
        if let Some(rule) = self.node.batch() {
            return self.respond_densely(rule, dense(rows));
        }
        let bank = self.node.rule.bank();
        // Only activations need inputs of unit length: the rest ignore length, or keep it.
        if self.output == Output::Activations {
            self.node.condition(rows)
        } else {
            self.node.whiten(rows)
        }
        match self.output {
            Output::Sharpened => {
                bank.products(&*rows, &mut self.activations);
                self.activations
                    .iter()
                    .for_each(|row| self.sparse.push_sharpened(row, self.cutoff));
            }
            Output::States => {
                bank.winners(&*rows, &mut self.winners);
                rows.iter()
                    .zip(&self.winners)
                    .for_each(|(input, &winner)| self.sparse.push_state(input, winner));
            }
            Output::Activations => {
                bank.products(&*rows, &mut self.activations);
                self.activations
                    .iter()
                    .for_each(|row| self.dense.extend_from_slice(&row[..bank.neurons()]));
            }
            Output::Rectified => unreachable!("a layer rectifies with filters of its own"),
            Output::Codes | Output::Magnitudes | Output::Energies => {
                let (rule, (workbench, coded)) =
                    self.node.sparse().zip(self.coding.as_mut()).expect("the recipe was checked");
                workbench.code(&rule.dictionary, rows, false, coded);
                for row in 0..coded.codes.len() {
                    let (atoms, weights) = coded.codes.entries(row);
                    self.sparse.append(atoms, weights, 0);
                    if self.output == Output::Magnitudes {
                        self.sparse
                            .open_values()
                            .iter_mut()
                            .for_each(|weight| *weight = weight.abs());
                    }
                    self.sparse.end_row();
                }
            }
        }
    }

    fn respond_densely(&mut self, rule: &Batch, rows: &mut DenseRows) {
        let is_blank = |row: &[f32]| !self.keeps_zeros && row.iter().all(|&value| value == 0.0);
        let blanks: Vec<bool> = rows.iter().map(is_blank).collect();
        let mut outputs = rule.respond(rows);
        if let Some(rule) = self.node.ica().filter(|_| self.output == Output::Energies) {
            outputs = rule.pools().energies(&outputs);
        }
        if self.output == Output::Magnitudes {
            outputs.values_mut().iter_mut().for_each(|value| *value = value.abs());
        }
        for (row, is_blank) in outputs.iter().zip(blanks) {
            let passed = |&value: &f32| if is_blank { 0.0 } else { value };
            self.dense.extend(row[..outputs.width()].iter().map(passed));
        }
    }

    pub fn finish(self) -> Cells {
        if self.node.responds_densely(self.output) {
            Cells::Dense(self.dense)
        } else {
            Cells::Sparse(self.sparse.compact())
        }
    }
}

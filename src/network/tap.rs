//! What can be read from a layer's nodes: its output, or a stage on the way to it.

use super::Layer;
use super::layer::BLOCK;
use super::respond::Responder;
use super::temporal::pool_responses;
use crate::code::Output;
use crate::kernel::{DenseRows, Row, Rows, SparseRows, norm, place_of_peak, rectify};
use crate::learn::Rule;
use crate::signal::{Cells, Map, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tap {
    /// What the layer passes up.
    Output,
    /// What its simple neurons pass on: to the complex ones if there are any.
    Simple,
    /// [`Layer::strengths`], as sparse rows.
    Strengths,
    /// Each simple neuron's response before any competition, with its sign: a spherical one's
    /// cosine, an atom's product with the input, or the code under ICA and above.
    Signed,
    /// 1 for the strongest simple neuron, as sparse rows.
    Winners,
    /// The weights on [`Layer::basis`] that rebuild the node's patch, as sparse rows.
    Terms,
}

impl Layer {
    pub(super) fn channels_at(&self, tap: Tap) -> usize {
        match tap {
            Tap::Output => self.channels(),
            Tap::Simple if self.complex.is_none() => {
                self.channels() >> usize::from(self.recipe.split_signs)
            }
            Tap::Simple | Tap::Strengths | Tap::Signed | Tap::Winners => self.node.neurons(),
            Tap::Terms => self.recipe.terms(),
        }
    }

    pub(super) fn is_output_sparse(&self) -> bool {
        let is_dense = self.node.responds_densely(self.recipe.output());
        !(is_dense || self.recipe.finishes() || self.complex.is_some())
    }

    /// Reads a window of `cells`, which are the `nodes` unless those are pooled. `below` must hold
    /// all that they see.
    pub(super) fn read(&self, tap: Tap, below: &Map, nodes: Window, cells: Window) -> Map {
        if tap == Tap::Output && self.recipe.finishes() {
            Map {
                window: cells,
                channels: self.channels(),
                cells: self.finished(below, nodes, cells),
            }
        } else {
            self.apply(tap, below, nodes)
        }
    }

    /// As [`Layer::read`], but the output stops before it is split, pooled or rooted.
    pub(super) fn apply(&self, tap: Tap, below: &Map, window: Window) -> Map {
        let cells = match (tap, &self.complex) {
            (Tap::Output | Tap::Simple, None) if self.filters.is_some() => {
                let mut cells = Cells::Dense(Vec::new());
                self.for_each_rectified(below, window, false, |rows| cells.extend(&rows.into()));
                cells
            }
            (Tap::Output | Tap::Simple, None) => self.respond(self.recipe.output(), below, window),
            (Tap::Output, Some(complex)) => {
                pool_responses(complex, &self.recipe, self.strengths(below, window))
            }
            (Tap::Simple, Some(_)) | (Tap::Strengths, _) => {
                Cells::Sparse(sparse(self.strengths(below, window)))
            }
            (Tap::Signed, _) if self.node.batch().is_some() => {
                self.respond(Output::Codes, below, window)
            }
            (Tap::Signed, _) if self.node.sparse().is_some() => {
                let (mut cells, mut products) =
                    (Cells::Dense(Vec::new()), DenseRows::new(self.node.neurons()));
                self.for_each_block(below, window, |rows| {
                    self.node.whiten(rows);
                    self.node.rule.bank().products(&*rows, &mut products);
                    cells.extend(&Cells::from(&products));
                });
                cells
            }
            (Tap::Signed, _) => self.respond(Output::Activations, below, window),
            (Tap::Winners, _) if self.recipe.node.rule == Rule::Spherical => {
                self.respond(Output::States, below, window)
            }
            (Tap::Winners, _) => {
                let mut winners = SparseRows::new(self.node.neurons());
                for strengths in self.strengths(below, window).iter() {
                    strongest(strengths).inspect(|&winner| winners.append(&[winner], &[1.0], 0));
                    winners.end_row();
                }
                Cells::Sparse(winners)
            }
            (Tap::Terms, _) => Cells::Sparse(self.terms(below, window)),
        };
        let unsplit = usize::from(tap == Tap::Output && self.recipe.split_signs);
        Map { window, channels: self.channels_at(tap) >> unsplit, cells }
    }

    pub(super) fn responder(&self, output: Output, rows: usize) -> Responder<'_> {
        let mut responder = Responder::new(&self.node, &self.recipe, output, rows);
        responder.keeps_zeros = self.patches.keeps_zeros();
        responder
    }

    fn respond(&self, output: Output, below: &Map, window: Window) -> Cells {
        let mut responder = self.responder(output, window.len());
        self.for_each_block(below, window, |rows| responder.respond(rows));
        responder.finish()
    }

    /// Hands the prepared patches of a window of nodes to `visit`, a few at a time and in order.
    pub(super) fn for_each_block(
        &self,
        below: &Map,
        window: Window,
        mut visit: impl FnMut(&mut Rows),
    ) {
        let (mut rows, mut nodes) = (self.patches.buffer(below), window.cells());
        for _ in 0..window.len().div_ceil(BLOCK) {
            rows.clear();
            let block = nodes.by_ref().take(BLOCK);
            block.for_each(|node| below.gather(&self.patches.geometry, node, &mut rows));
            self.patches.prepare(&mut rows);
            visit(&mut rows);
        }
    }

    /// How strongly each simple neuron responds, never less than 0. A spherical neuron is silent
    /// for the opposite of its feature. Under the other rules a feature serves for both signs.
    pub(super) fn strengths(&self, below: &Map, window: Window) -> Rows {
        let (neurons, bank) = (self.node.neurons(), self.node.rule.bank());
        let [mut strengths, mut products] = [(); 2].map(|()| DenseRows::new(neurons));
        strengths.reserve(window.len());
        if self.recipe.node.rule == Rule::Spherical {
            self.for_each_block(below, window, |rows| {
                self.node.whiten(rows);
                bank.products(&*rows, &mut products);
                for (products, input) in products.iter().zip(rows.iter()) {
                    let length = norm(input.values());
                    rectify(
                        products,
                        if length.is_normal() { length.recip() } else { 0.0 },
                        0.0,
                        strengths.grow(),
                    );
                }
            });
            return Rows::Dense(strengths);
        }
        let mut cells = self.respond(self.recipe.node.usual_output(), below, window);
        cells.make_magnitudes();
        match cells {
            Cells::Sparse(rows) => Rows::Sparse(rows),
            Cells::Dense(values) => {
                values.chunks(neurons).for_each(|row| strengths.push(Row::Dense(row)));
                Rows::Dense(strengths)
            }
        }
    }
}

/// The neuron of greatest strength, the first on ties, unless all are silent.
pub(super) fn strongest(strengths: Row) -> Option<u32> {
    let at = place_of_peak(strengths.values())?;
    Some(if let Row::Sparse { columns, .. } = strengths { columns[at] } else { at as u32 })
}

/// The place of the greatest of some signed values, the first on ties.
pub(super) fn greatest(values: &[f32]) -> usize {
    (0..values.len()).rev().max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}

fn sparse(rows: Rows) -> SparseRows {
    match rows {
        Rows::Sparse(rows) => rows,
        Rows::Dense(dense) => {
            let mut rows = SparseRows::new(dense.width());
            dense.iter().for_each(|row| rows.push(Row::Dense(row)));
            rows
        }
    }
}

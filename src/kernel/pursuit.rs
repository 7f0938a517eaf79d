//! The step that every pursuit takes: add an atom to an active set, or take one out.
//!
//! The active atoms span a subspace, with an orthonormal basis `q_m` that is never formed. Kept
//! instead is, for each `q_m`, one row: its products `u_m` with all the atoms, followed by its
//! coefficients over the active ones. With `G` the Gram matrix and `e` a unit vector, adding atom
//! `i` is one pass over such rows, which also finds the next atom:
//!
//! ```text
//! row = ((G_i | e) - Σ_m u_m[i] row_m) / √ν_i
//! z = c_i / √ν_i          (c | -p) -= z row       ν -= u²
//! t = (s h_i - v_i) / √ν_i    (v | q) += t row        for the lasso
//! ```
//!
//! `c` is each atom's product with the least-squares residual, `p` the least-squares coefficients,
//! and `ν` the squared length of each atom outside the subspace. The lasso at penalty `λ`, with
//! signs `s` and weights `h`, has coefficients `p - λ q` and correlations `c + λ v`.

use fearless_simd::{f32x16, prelude::*};

use super::bank::Leader;
use super::{LANES, Line, with_simd};

/// An atom with no more than this of its squared length outside the subspace is passed over:
/// what is left is mostly rounding error.
const DEPENDENT: f32 = 1e-5;

/// Lines that a pass works on at once, to keep the multipliers busy.
const CHUNK: usize = 4;

/// What makes an atom the best one to add next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Merit {
    /// `c²`: its correlation with the residual.
    Correlation,
    /// `c² / ν`: the fall in squared error.
    Gain,
    /// The penalty at which it joins the lasso's path.
    Penalty,
}

/// An inactive atom, and its merit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Candidate {
    pub atom: usize,
    pub merit: f32,
}

/// An active atom.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Member {
    pub atom: u32,
    /// Its sign on the lasso's path.
    pub sign: f32,
}

/// One signal's active set, over atoms of unit length.
#[derive(Clone, Debug)]
pub(crate) struct Pursuit {
    merit: Merit,
    /// Correlations below this count as this: 0 to take only positive ones.
    floor: f32,
    atoms: usize,
    /// Lines for the atoms, and for a whole row.
    lines: usize,
    stride: usize,
    /// `(c | -p)`.
    residual: Vec<Line>,
    /// `(v | q)`.
    slope: Vec<Line>,
    novelty: Vec<Line>,
    weights: Vec<Line>,
    rows: Vec<Line>,
    /// `z` and `t` of each row.
    pub along: Vec<[f32; 2]>,
    pub members: Vec<Member>,
    overlaps: Vec<f32>,
    pub next: Candidate,
}

fn floats(lines: &[Line]) -> &[f32] {
    bytemuck::cast_slice(lines)
}

fn floats_mut(lines: &mut [Line]) -> &mut [f32] {
    bytemuck::cast_slice_mut(lines)
}

/// Runs `$body` with the instruction set, and with the merit as a constant that kernels fold away.
macro_rules! with_merit {
    ($pursuit:expr, $simd:ident, $merit:ident => $body:expr) => {
        match $pursuit.merit {
            Merit::Correlation => with_simd!($simd => { let $merit = Merit::Correlation; $body }),
            Merit::Gain => with_simd!($simd => { let $merit = Merit::Gain; $body }),
            Merit::Penalty => with_simd!($simd => { let $merit = Merit::Penalty; $body }),
        }
    };
}

impl Pursuit {
    /// For active sets of up to `most` of `atoms` atoms.
    pub fn new(atoms: usize, most: usize, merit: Merit, positive: bool) -> Self {
        let lines = atoms.div_ceil(LANES);
        let stride = lines + most.div_ceil(LANES);
        let zeros = |len| vec![Line::default(); len];
        Self {
            merit,
            floor: if positive { 0.0 } else { f32::NEG_INFINITY },
            atoms,
            lines,
            stride,
            residual: zeros(stride),
            slope: zeros(stride),
            novelty: zeros(lines),
            weights: zeros(lines),
            rows: Vec::new(),
            along: Vec::new(),
            members: Vec::new(),
            overlaps: Vec::new(),
            next: Candidate::default(),
        }
    }

    /// The lasso's weight `h` on each atom, to be set before [`Pursuit::start`].
    pub fn weights_mut(&mut self) -> &mut [f32] {
        &mut floats_mut(&mut self.weights)[..self.atoms]
    }

    /// Empties the active set, for a signal with `scale` times these padded products with the atoms.
    pub fn start(&mut self, products: &[f32], scale: f32) {
        self.members.clear();
        self.along.clear();
        let products: &[Line] = bytemuck::cast_slice(products);
        with_merit!(self, simd, merit => {
            let (zero, one) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 1.0));
            let mut leader = Leader::NONE.load(simd);
            for (at, product) in products[..self.lines].iter().enumerate() {
                self.settle(merit, at, [product.load(simd) * scale, zero, one], &mut leader);
            }
            self.elect(leader);
        });
    }

    /// An atom's product with the least-squares residual.
    pub fn correlation(&self, atom: usize) -> f32 {
        floats(&self.residual)[atom]
    }

    /// For each member, `p` and `q`.
    pub fn coefficients(&self) -> impl Iterator<Item = (f32, f32)> {
        let (negated, slopes) =
            (floats(&self.residual[self.lines..]), floats(&self.slope[self.lines..]));
        negated[..self.members.len()].iter().zip(slopes).map(|(&p, &q)| (-p, q))
    }

    /// Adds an atom, given its padded row of the Gram matrix. The last atom of a code needs none,
    /// and then only the coefficients are brought up to date.
    pub fn add(&mut self, atom: usize, gram: Option<&[f32]>) {
        let (slot, stride) = (self.members.len(), self.stride);
        if self.rows.len() < (slot + 1) * stride {
            self.rows.resize((slot + 1) * stride, Line::default());
        }
        let end = self.lines + slot / LANES + 1;
        if slot.is_multiple_of(LANES) {
            (self.residual[end - 1], self.slope[end - 1]) = Default::default();
            (0..slot).for_each(|row| self.rows[row * stride + end - 1] = Line::default());
        }
        self.overlaps.clear();
        self.overlaps.extend((0..slot).map(|row| -floats(&self.rows)[row * stride * LANES + atom]));

        // With no novelty left, the atom is never a candidate again.
        let gain = std::mem::take(&mut floats_mut(&mut self.novelty)[atom]).sqrt().recip();
        let correlation = self.correlation(atom);
        let sign = correlation.signum();
        let lacking = sign * floats(&self.weights)[atom] - floats(&self.slope)[atom];
        let step = Step { gain, z: correlation * gain, t: lacking * gain };
        self.members.push(Member { atom: atom as u32, sign });
        self.along.push([step.z, step.t]);

        let gram: Option<&[Line]> = gram.map(bytemuck::cast_slice);
        with_merit!(self, simd, merit => {
            for at in self.lines..end {
                let own = super::line::lane_numbers(simd).simd_eq((slot as i32 - ((at - self.lines) * LANES) as i32) as f32);
                let start = own.select(f32x16::splat(simd, 1.0), f32x16::splat(simd, 0.0));
                let [row] = self.orthogonalise(at, [start], gain);
                self.shift_coefficients(merit, at, row, step);
            }
            if let Some(gram) = gram {
                let (mut leader, mut at) = (Leader::NONE.load(simd), 0);
                while at + CHUNK <= self.lines {
                    self.advance::<_, CHUNK>(simd, merit, at, gram, step, &mut leader);
                    at += CHUNK;
                }
                for at in at..self.lines {
                    self.advance::<_, 1>(simd, merit, at, gram, step, &mut leader);
                }
                self.elect(leader);
            }
        });
    }

    /// Computes and stores `N` lines of the new row, from those of `(G_i | e)`.
    #[inline(always)]
    fn orthogonalise<S: Simd, const N: usize>(
        &mut self,
        at: usize,
        mut row: [f32x16<S>; N],
        gain: f32,
    ) -> [f32x16<S>; N] {
        let simd = row[0].token();
        let mut place = at;
        for &overlap in &self.overlaps {
            for (sum, line) in row.iter_mut().zip(&self.rows[place..place + N]) {
                *sum = line.load(simd).mul_add(overlap, *sum);
            }
            place += self.stride;
        }
        for (sum, line) in row.iter_mut().zip(&mut self.rows[place..place + N]) {
            *sum *= gain;
            line.store(*sum);
        }
        row
    }

    #[inline(always)]
    fn advance<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        merit: Merit,
        at: usize,
        gram: &[Line],
        step: Step,
        leader: &mut [f32x16<S>; 2],
    ) {
        let mut start = [f32x16::splat(simd, 0.0); N];
        for (start, line) in start.iter_mut().zip(&gram[at..at + N]) {
            *start = line.load(simd);
        }
        let row = self.orthogonalise(at, start, step.gain);
        for (offset, u) in row.into_iter().enumerate() {
            self.shift_atoms(merit, at + offset, u, step, -1.0, leader);
        }
    }

    /// Moves a line of `c`, `v` and `ν` along a row that is added (`outside` -1) or dropped (+1).
    #[inline(always)]
    fn shift_atoms<S: Simd>(
        &mut self,
        merit: Merit,
        at: usize,
        u: f32x16<S>,
        step: Step,
        outside: f32,
        leader: &mut [f32x16<S>; 2],
    ) {
        let simd = u.token();
        let c = u.mul_add(-step.z, self.residual[at].load(simd));
        let v =
            if merit == Merit::Penalty { u.mul_add(step.t, self.slope[at].load(simd)) } else { u };
        let novelty = u.mul_add(u * outside, self.novelty[at].load(simd));
        self.settle(merit, at, [c, v, novelty], leader);
    }

    #[inline(always)]
    fn shift_coefficients<S: Simd>(&mut self, merit: Merit, at: usize, row: f32x16<S>, step: Step) {
        let negated = row.mul_add(-step.z, self.residual[at].load(row.token()));
        self.residual[at].store(negated);
        if merit == Merit::Penalty {
            let slope = row.mul_add(step.t, self.slope[at].load(row.token()));
            self.slope[at].store(slope);
        }
    }

    /// Stores a line of `c`, `v` and `ν`, and enters its atoms for the next step.
    #[inline(always)]
    fn settle<S: Simd>(
        &mut self,
        merit: Merit,
        at: usize,
        [c, v, novelty]: [f32x16<S>; 3],
        leader: &mut [f32x16<S>; 2],
    ) {
        let simd = c.token();
        self.residual[at].store(c);
        self.novelty[at].store(novelty);
        let c = c.max(self.floor);
        let merits = match merit {
            Merit::Correlation => c * c,
            Merit::Gain => c * c / novelty,
            Merit::Penalty => {
                self.slope[at].store(v);
                let weight = self.weights[at].load(simd);
                let margin = weight - c.simd_lt(0.0).select(-v, v);
                c.abs() / margin.max(weight.mul_add(1e-6, f32::MIN_POSITIVE))
            }
        };
        Leader::challenge(
            leader,
            novelty.simd_gt(DEPENDENT).select(merits, f32x16::splat(simd, 0.0)),
            at,
        );
    }

    #[inline(always)]
    fn elect<S: Simd>(&mut self, leader: [f32x16<S>; 2]) {
        let winner = Leader::winner(leader);
        self.next = Candidate { atom: winner.neuron as usize, merit: winner.activation };
    }

    /// Takes out a member. The last one moves into its slot.
    ///
    /// Rotations gather all that the rows have of that atom into the last row, which is dropped.
    pub fn remove(&mut self, slot: usize) {
        let (last, stride) = (self.members.len() - 1, self.stride);
        let end = self.lines + last / LANES + 1;
        let column = self.lines * LANES + slot;
        let (kept, dropped) = self.rows.split_at_mut(last * stride);
        with_simd!(simd => for (row, index) in kept.chunks_exact_mut(stride).zip(0..) {
            let (own, gathered) = (floats(row)[column], floats(dropped)[column]);
            if own != 0.0 {
                let scale = (own * own + gathered * gathered).sqrt().recip();
                let (cos, sin) = (gathered * scale, own * scale);
                for (a, b) in row[..end].iter_mut().zip(&mut *dropped) {
                    let (x, y) = (a.load(simd), b.load(simd));
                    a.store(x.mul_add(cos, y * -sin));
                    b.store(x.mul_add(sin, y * cos));
                }
                let (x, y) = (self.along[index], self.along[last]);
                self.along[index] = [0, 1].map(|n| cos * x[n] - sin * y[n]);
                self.along[last] = [0, 1].map(|n| sin * x[n] + cos * y[n]);
            }
        });

        let [z, t] = self.along.pop().expect("there is a member");
        let step = Step { gain: 1.0, z: -z, t: -t };
        floats_mut(&mut self.novelty)[self.members.swap_remove(slot).atom as usize] = 0.0;
        with_merit!(self, simd, merit => {
            let mut leader = Leader::NONE.load(simd);
            for at in 0..end {
                let row = self.rows[last * stride + at].load(simd);
                if at < self.lines {
                    self.shift_atoms(merit, at, row, step, 1.0, &mut leader);
                } else {
                    self.shift_coefficients(merit, at, row, step);
                }
            }
            self.elect(leader);
        });
        let rows = self.rows.chunks_exact_mut(stride).take(last);
        for row in rows.chain([&mut self.residual[..], &mut self.slope[..]]).map(floats_mut) {
            row[column] = row[column - slot + last];
            row[column - slot + last] = 0.0;
        }
    }
}

#[derive(Clone, Copy)]
struct Step {
    /// `1 / √ν_i`.
    gain: f32,
    z: f32,
    t: f32,
}

//! One signal on its way to a code: when to add an atom, when to drop one, and when to stop.
//! The signal is scaled to unit length, so that no tolerance depends on its size.

use super::Coder;
use super::coder::Goal;
use crate::kernel::{Pursuit, SparseRows};

/// A correlation no larger than this is rounding error.
const NEGLIGIBLE: f32 = 5e-7;

/// How far the running squared error may be from the true one.
const ERROR_ROUNDING: f32 = 5e-7;

/// How well a code reproduces its signal.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Fit {
    pub length: f32,
    /// The squared error, as a share of the signal's squared length.
    pub error: f32,
    pub cosine: f32,
}

#[derive(Clone, Debug)]
pub(super) struct Track {
    pub pursuit: Pursuit,
    coder: Coder,
    most: usize,
    length: f32,
    /// For the lasso, the penalty reached so far.
    level: f32,
    /// Rounding can make an active set go round in circles.
    steps_left: usize,
    /// For positive pursuit, the last coefficients that were all positive.
    feasible: Vec<f32>,
}

impl Track {
    pub fn new(coder: Coder, atoms: usize, inputs: usize) -> Self {
        let most = coder.most_atoms(atoms.min(inputs));
        let pursuit = Pursuit::new(atoms, coder.usual_atoms(most), coder.merit(), coder.positive);
        Self { pursuit, coder, most, length: 0.0, level: 0.0, steps_left: 0, feasible: Vec::new() }
    }

    /// Begins a signal, given its length and its products with the atoms.
    pub fn start(&mut self, products: &[f32], length: f32) {
        let usable = length.is_normal();
        self.pursuit.start(products, if usable { length.recip() } else { 0.0 });
        self.length = if usable { length } else { 0.0 };
        self.level = f32::MAX;
        self.steps_left = if usable { 10 * self.most + 10 } else { 0 };
        self.feasible.clear();
    }

    /// The atom to add next, or none once the code is complete.
    pub fn next_atom(&mut self) -> Option<usize> {
        if self.steps_left == 0 {
            return None;
        }
        let wanted = match self.coder.goal {
            Goal::Omp { max_error, .. } => self.pursues(max_error),
            Goal::Lasso { alpha } => self.follows_path(alpha / self.length),
        };
        self.steps_left = if wanted { self.steps_left.saturating_sub(1) } else { 0 };
        wanted.then_some(self.pursuit.next.atom)
    }

    /// Whether the atom about to be added is certain to be the last.
    pub fn is_on_last_atom(&self) -> bool {
        matches!(self.coder.goal, Goal::Omp { .. })
            && !self.coder.positive
            && self.pursuit.members.len() + 1 == self.most
    }

    /// Adds the atom that [`Track::next_atom`] gave, with its row of the Gram matrix.
    pub fn add(&mut self, gram: &[f32]) {
        self.pursuit.add(self.pursuit.next.atom, (!self.is_on_last_atom()).then_some(gram));
        if self.coder.positive && matches!(self.coder.goal, Goal::Omp { .. }) {
            self.stay_positive();
        }
    }

    fn can_grow(&self) -> bool {
        let next = self.pursuit.next;
        self.pursuit.members.len() < self.most
            && next.merit > 0.0
            && self.pursuit.correlation(next.atom).abs() > NEGLIGIBLE
    }

    fn pursues(&self, max_error: Option<f32>) -> bool {
        let within = |bound: f32| match self.pursuit.members.len() {
            0 => self.length <= bound,
            _ => self.fit().error + ERROR_ROUNDING <= (bound / self.length).powi(2),
        };
        self.can_grow() && !max_error.is_some_and(within)
    }

    /// Lawson and Hanson's step: towards the least-squares fit, dropping atoms as they reach zero.
    fn stay_positive(&mut self) {
        self.feasible.push(0.0);
        loop {
            let pairs = self.pursuit.coefficients().zip(&self.feasible).enumerate();
            let crossings = pairs
                .filter(|(_, ((fit, _), _))| *fit <= 0.0)
                .map(|(slot, ((fit, _), old))| (slot, old / (old - fit).max(f32::MIN_POSITIVE)));
            let first = crossings.min_by(|a, b| a.1.total_cmp(&b.1));
            let share = first.map_or(1.0, |(_, share)| share);
            for (old, (fit, _)) in self.feasible.iter_mut().zip(self.pursuit.coefficients()) {
                *old = (*old + share * (fit - *old)).max(0.0);
            }
            let Some((slot, _)) = first else { return };
            self.pursuit.remove(slot);
            self.feasible.swap_remove(slot);
        }
    }

    /// Lowers the penalty, dropping atoms whose coefficients reach zero, until an atom must join or
    /// the penalty is `target`.
    fn follows_path(&mut self, target: f32) -> bool {
        loop {
            let joins_at = if self.can_grow() { self.pursuit.next.merit } else { 0.0 };
            let (mut leaves_at, mut leaver) = (0.0, 0);
            for (slot, (member, (p, q))) in
                self.pursuit.members.iter().zip(self.pursuit.coefficients()).enumerate()
            {
                // Shrinking towards zero, and past it by the time that the penalty is gone.
                if (member.sign * p < 0.0) & (member.sign * q < 0.0) && p / q > leaves_at {
                    (leaves_at, leaver) = (p / q, slot);
                }
            }
            if joins_at.max(leaves_at) <= target || self.steps_left == 0 {
                self.level = self.level.min(target.max(joins_at).max(leaves_at));
                return false;
            }
            self.level = self.level.min(joins_at.max(leaves_at)).max(target);
            if joins_at > leaves_at {
                return true;
            }
            self.pursuit.remove(leaver);
            self.steps_left -= 1;
        }
    }

    fn penalty(&self) -> f32 {
        if matches!(self.coder.goal, Goal::Lasso { .. }) { self.level } else { 0.0 }
    }

    pub fn fit(&self) -> Fit {
        let (mut overlap, mut square) = (0.0, 0.0);
        for &[z, t] in &self.pursuit.along {
            let taken = z - self.penalty() * t;
            overlap += z * taken;
            square += taken * taken;
        }
        let cosine = if square > 0.0 { (overlap / f32::sqrt(square)).min(1.0) } else { 0.0 };
        Fit { length: self.length, error: (1.0 - 2.0 * overlap + square).max(0.0), cosine }
    }

    /// Adds the code as a row, in the order of the atoms. `gain` gives what each coefficient over
    /// the unit atoms must be multiplied by.
    pub fn write(&self, codes: &mut SparseRows, gain: impl Fn(usize) -> f32) {
        let (members, penalty) = (&self.pursuit.members, self.penalty());
        let coefficients =
            members.iter().zip(self.pursuit.coefficients()).map(|(member, (p, q))| {
                let coefficient = p - penalty * q;
                // A later atom can leave an earlier one with nothing but rounding error to explain.
                let stands = coefficient.abs() > 0.2 * NEGLIGIBLE
                    && (penalty == 0.0 && !self.coder.positive || coefficient * member.sign > 0.0);
                (
                    member.atom,
                    if stands {
                        coefficient * self.length * gain(member.atom as usize)
                    } else {
                        0.0
                    },
                )
            });
        codes.push_sorted(coefficients, members.len());
    }
}

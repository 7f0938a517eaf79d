//! What a sparse code should be.

use serde::{Deserialize, Serialize};

use crate::error::{Result, require};
use crate::kernel::Merit;

/// How orthogonal matching pursuit picks its next atom.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Selection {
    /// The one best correlated with the residual, as in the thesis and scikit-learn.
    #[default]
    Classic,
    /// The one that lowers the error most, as in SPAMS. It ends with a few per cent less error.
    #[serde(alias = "order_recursive")]
    OrderRecursive,
}

/// A way to write a signal `x` as a sum `a D` of a few atoms.
///
/// ```
/// use striate::Coder;
///
/// let five_atoms = Coder::omp(5);
/// let close_enough = Coder::omp_within(0.1).at_most(20).order_recursive();
/// let additive = Coder::lasso(0.15).positive();
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Coder {
    pub(crate) goal: Goal,
    pub(crate) positive: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Goal {
    Omp { nonzeros: usize, max_error: Option<f32>, selection: Selection },
    Lasso { alpha: f32 },
}

impl Coder {
    /// Orthogonal matching pursuit (Pati, Rezaiifar and Krishnaprasad, 1993): adds the best atom and
    /// refits them all, until there are `nonzeros` or no atom helps. With as many as there are
    /// atoms, this is least squares.
    pub fn omp(nonzeros: usize) -> Self {
        Self {
            goal: Goal::Omp { nonzeros, max_error: None, selection: Selection::Classic },
            positive: false,
        }
    }

    /// Orthogonal matching pursuit until `‖x - a D‖`, not its square, is at most `max_error`.
    pub fn omp_within(max_error: f32) -> Self {
        let goal = Goal::Omp {
            nonzeros: usize::MAX,
            max_error: Some(max_error),
            selection: Selection::Classic,
        };
        Self { goal, positive: false }
    }

    /// The exact minimum of `½ ‖x - a D‖² + alpha ‖a‖₁`, found by following it down from the
    /// penalty at which it is zero.
    pub fn lasso(alpha: f32) -> Self {
        Self { goal: Goal::Lasso { alpha }, positive: false }
    }

    /// Stops a pursuit at this many atoms, even if its error bound is not met. The lasso ignores it.
    #[must_use]
    pub fn at_most(mut self, most: usize) -> Self {
        if let Goal::Omp { nonzeros, .. } = &mut self.goal {
            *nonzeros = most;
        }
        self
    }

    /// Sets how a pursuit picks atoms. The lasso ignores it.
    #[must_use]
    pub fn selecting(mut self, rule: Selection) -> Self {
        if let Goal::Omp { selection, .. } = &mut self.goal {
            *selection = rule;
        }
        self
    }

    /// Short for [`Selection::OrderRecursive`].
    #[must_use]
    pub fn order_recursive(self) -> Self {
        self.selecting(Selection::OrderRecursive)
    }

    /// Allows no negative coefficient.
    #[must_use]
    pub fn positive(self) -> Self {
        Self { positive: true, ..self }
    }

    pub(crate) fn validate(&self) -> Result<()> {
        let size = |key, value: f32| {
            require((0.0..=f32::MAX).contains(&value), key, value, "a finite number, 0 or more")
        };
        match self.goal {
            Goal::Omp { nonzeros, max_error, .. } => {
                require(nonzeros > 0, "nonzeros", nonzeros, "at least 1")?;
                size("max_error", max_error.unwrap_or(0.0))
            }
            Goal::Lasso { alpha } => size("alpha", alpha),
        }
    }

    /// The most atoms that a code can have, if `rank` can be independent.
    pub(crate) fn most_atoms(&self, rank: usize) -> usize {
        match self.goal {
            Goal::Omp { nonzeros, .. } => nonzeros.min(rank),
            Goal::Lasso { .. } => rank,
        }
    }

    /// A guess at the atoms in a code, for sizing buffers and choosing among equal methods.
    pub(crate) fn usual_atoms(&self, rank: usize) -> usize {
        match self.goal {
            Goal::Omp { max_error: None, .. } => self.most_atoms(rank),
            _ => self.most_atoms(rank).min(16),
        }
    }

    pub(crate) fn is_least_squares(&self, atoms: usize) -> bool {
        !self.positive
            && matches!(self.goal, Goal::Omp { nonzeros, max_error: None, .. } if nonzeros >= atoms)
    }

    pub(crate) fn merit(&self) -> Merit {
        match self.goal {
            Goal::Omp { selection: Selection::Classic, .. } => Merit::Correlation,
            Goal::Omp { selection: Selection::OrderRecursive, .. } => Merit::Gain,
            Goal::Lasso { .. } => Merit::Penalty,
        }
    }
}

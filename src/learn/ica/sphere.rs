//! Whitening by principal components, which also finds the rank.

use crate::error::{Error, Result};
use crate::kernel::{DenseRows, Eigen, Moments};

/// The directions in which some rows vary, strongest first.
pub(super) struct Sphere {
    pub rank: usize,
    /// What each column was multiplied by first.
    gains: Vec<f64>,
    eigen: Eigen,
    /// The orthonormal directions that stood for the columns, if any did.
    basis: Option<DenseRows>,
}

impl Sphere {
    /// The principal components of the columns as they are or, if that loses some of the `wanted`
    /// directions only because columns are in very different units, of standardised ones.
    pub fn new(moments: &Moments, wanted: usize) -> Result<Self> {
        let deviations: Vec<f64> = moments.variances().into_iter().map(f64::sqrt).collect();
        let widest = deviations.iter().copied().fold(0.0, f64::max);
        // What varies by no more than its own rounding, or that of the widest, is constant.
        let rounding = |at: usize| (1e-6 * widest).max(1e-7 * moments.mean[at].abs());
        let gains = |gain: &dyn Fn(f64) -> f64| -> Vec<f64> {
            let columns = deviations.iter().enumerate();
            columns.map(|(at, &own)| if own > rounding(at) { gain(own) } else { 0.0 }).collect()
        };
        let (plain, standard) = (Self::of(moments, gains(&|_| 1.0))?, gains(&f64::recip));
        let varying = standard.iter().filter(|&&gain| gain > 0.0).count();
        if plain.rank == varying || standard.iter().all(|gain| gain * widest < 10.0) {
            return Ok(plain);
        }
        let standard = Self::of(moments, standard)?;
        Ok(if plain.rank >= standard.rank.min(wanted) {
            Self { rank: plain.rank.max(standard.rank), ..plain }
        } else {
            standard
        })
    }

    /// The principal components, however unlike the columns' units are.
    pub fn plain(moments: &Moments) -> Result<Self> {
        Self::of(moments, vec![1.0; moments.mean.len()])
    }

    /// The same, for rows whose columns were their products with `basis`.
    pub fn within(self, basis: DenseRows) -> Self {
        Self { basis: Some(basis), ..self }
    }

    /// The directions that stand far above the rounding of products in `f32`.
    pub fn clear_rank(&self) -> usize {
        let values = self.eigen.values.iter().rev().take(self.rank);
        values.filter(|&&value| value > 100.0 * self.eigen.rank_cut()).count()
    }

    fn of(moments: &Moments, gains: Vec<f64>) -> Result<Self> {
        let eigen = Eigen::of_array(moments.covariance(&gains).view()).ok_or_else(|| {
            Error::data("rows", "their covariance could not be decomposed for whitening")
        })?;
        let cut = eigen.rank_cut();
        // Values far from zero were rounded more coarsely than their spread suggests.
        let rounding = |at: usize| -> f64 {
            let errors = moments.mean.iter().zip(&gains).map(|(mean, gain)| 1e-7 * mean * gain);
            errors
                .enumerate()
                .map(|(column, error)| (error * eigen.vector(at, column)).powi(2))
                .sum()
        };
        let is_real = |&at: &usize| eigen.values[at] > cut.max(rounding(at));
        let rank = (0..gains.len()).rev().take_while(is_real).count();
        Ok(Self { rank, gains, eigen, basis: None })
    }

    /// Filters (components × inputs) whose outputs are uncorrelated and of unit variance.
    pub fn filters(&self, components: usize) -> DenseRows {
        self.rows(components, |deviation, gain| gain / deviation)
    }

    /// What each of those outputs stands for among the inputs.
    pub fn patterns(&self, components: usize) -> DenseRows {
        self.rows(components, |deviation, gain| if gain > 0.0 { deviation / gain } else { 0.0 })
    }

    fn rows(&self, components: usize, factor: impl Fn(f64, f64) -> f64) -> DenseRows {
        let rows = DenseRows::from_fn(components, self.gains.len(), |component, input| {
            let at = self.gains.len() - 1 - component;
            let factor = factor(self.eigen.values[at].sqrt(), self.gains[input]);
            (factor * self.eigen.vector(at, input)) as f32
        });
        self.basis.as_ref().map(|basis| rows.times(basis)).unwrap_or(rows)
    }
}

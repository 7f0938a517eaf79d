//! Online dictionary learning, by block coordinate descent on lateral and feedback weights.
//!
//! ```text
//! a = code(x);   L = β L + Σ a aᵀ;   F = β F + Σ a xᵀ
//! each atom in turn:   w_i = unit(w_i + (F_i - Σ_j L_ij w_j) / L_ii)
//! ```
//!
//! `L` is co-activation within the node. Both are kept in units of a typical input's length, so
//! that they stay in the range of `f32` whatever the scale of the data.

mod descent;
mod replace;
mod sums;

use rayon::prelude::*;

pub(super) use self::sums::Sums;
use super::seeds::nothing_but_blanks;
use super::{Distinct, Load, NodeRecipe, Part, Save, Tally};
use crate::code::{Coder, Dictionary, Workbench};
use crate::error::{Error, Result, require};
use crate::kernel::{Bank, DenseRows, Rows, add_scaled, blend, norm, normalise};
use crate::signal::Normaliser;

/// The weights that one thread forgets or clears at a time.
const SHARE: usize = 1 << 17;

#[derive(Clone, Debug)]
pub(crate) struct Sparse {
    recipe: NodeRecipe,
    pub coder: Coder,
    pub dictionary: Dictionary,
    pub lateral: DenseRows,
    pub feedback: DenseRows,
    /// The length of a typical input.
    pub unit: f32,
    /// Each atom's firings, and after them the inputs, forgotten like the weights.
    recent: Vec<f32>,
    pub tally: Tally,
}

impl Sparse {
    fn new(recipe: &NodeRecipe, atoms: DenseRows, unit: f32) -> Self {
        let (neurons, inputs) = (atoms.len(), atoms.width());
        Self {
            recipe: recipe.clone(),
            coder: recipe.coder(),
            dictionary: Dictionary::of_unit(atoms),
            lateral: DenseRows::zeros(neurons, neurons),
            feedback: DenseRows::zeros(neurons, inputs),
            unit,
            recent: vec![0.0; neurons + 1],
            tally: Tally::new(neurons),
        }
    }

    /// Starts from `atoms` or else from distinct inputs, with zeros for their gaps.
    pub fn seeded(
        recipe: &NodeRecipe,
        atoms: Option<DenseRows>,
        batches: impl Iterator<Item = Rows>,
    ) -> Result<Self> {
        let (mut lengths, mut seeds) =
            (Vec::new(), Distinct::new(if atoms.is_some() { 0 } else { recipe.neurons }));
        for mut batch in batches {
            batch.retain(|row| {
                row.iter_mut().filter(|value| value.is_nan()).for_each(|gap| *gap = 0.0);
                lengths.extend(Some(norm(row)).filter(|length| length.is_normal()));
                allowed_direction(recipe, row)
            });
            seeds.extend(&batch);
            if seeds.is_full() && lengths.len() >= 256 {
                break;
            }
        }
        if lengths.is_empty() {
            return Err(nothing_but_blanks());
        }
        if atoms.is_none() && seeds.is_empty() {
            return Err(Error::setting(
                "positive_atoms",
                "no input has a positive value to start an atom from",
            ));
        }
        let mut atoms = atoms.map_or_else(|| seeds.into_rows(), Ok)?;
        if let Some(atom) = atoms.iter_mut().position(|atom| !allowed_direction(recipe, atom)) {
            return Err(Error::data(
                "features",
                format!("row {atom} has no positive value, expected one for positive_atoms"),
            ));
        }
        Ok(Self::new(recipe, atoms, Normaliser::typical(lengths)))
    }

    pub fn load(recipe: &NodeRecipe, atoms: DenseRows, file: &mut impl Load) -> Result<Self> {
        let (neurons, inputs) = (atoms.len(), atoms.width());
        let unit = file.take_floats("unit", &[1])?[0];
        require(unit.is_normal(), "unit", unit, "a length")?;
        Ok(Self {
            lateral: file.take_rows("lateral", neurons, neurons)?,
            feedback: file.take_rows("feedback", neurons, inputs)?,
            recent: file.take_floats("recent", &[neurons + 1])?,
            ..Self::new(recipe, atoms, unit)
        })
    }

    pub fn save(&self, file: &mut impl Save) {
        file.put_floats("unit", &[1], [self.unit]);
        file.put_rows("lateral", &self.lateral);
        file.put_rows("feedback", &self.feedback);
        file.put_floats("recent", &[self.recent.len()], self.recent.iter().copied());
    }

    pub fn features(&self) -> &DenseRows {
        self.dictionary.atoms()
    }

    pub fn bank(&self) -> &Bank {
        &self.dictionary.bank
    }

    pub fn firing_rates(&self) -> Vec<f32> {
        let (inputs, firings) = self.recent.split_last().expect("the inputs are counted last");
        firings.iter().map(|firings| firings / inputs.max(f32::MIN_POSITIVE)).collect()
    }

    pub fn workbench(&self) -> Workbench {
        Workbench::new(self.coder, self.dictionary.len(), self.dictionary.inputs())
    }

    pub fn code(&self, part: &mut Part, masked: bool) {
        part.rows.retain(|row| row.iter().any(|value| value.abs() >= f32::MIN_POSITIVE));
        part.workbench.get_or_insert_with(|| self.workbench()).code(
            &self.dictionary,
            &part.rows,
            masked,
            &mut part.coded,
        );
        if masked {
            self.fill_gaps(part);
        }
    }

    /// Gaps take the values that the code predicts. Zeros there would pull the atoms towards zero.
    fn fill_gaps(&self, part: &mut Part) {
        let (mut predicted, mut codes) =
            (vec![0.0; self.features().stride()], (0..).map(|row| part.coded.codes.row(row)));
        part.rows.retain(|row| {
            predicted.fill(0.0);
            let code = codes.next().expect("each row has a code");
            code.for_each_nonzero(|atom, weight| {
                add_scaled(&mut predicted, self.features().row(atom), weight)
            });
            row.iter_mut().zip(&predicted).for_each(|(value, &predicted)| {
                *value = if value.is_nan() { predicted } else { *value }
            });
            true
        });
    }

    pub fn accumulate(&self, batch: &[Part], offered: usize, sums: &mut Sums) {
        sums.add(batch, offered);
    }

    pub fn update(&mut self, sums: &Sums) {
        let before = self.tally.clock.used as f64;
        self.tally.advance(sums.clock, sums.firings.iter().copied());
        if sums.clock.used == 0 {
            return;
        }
        let kept = (before / self.tally.clock.used as f64).powf(self.forgetting());
        let kept = kept.min((1.0 - self.recipe.min_rate).powf(sums.clock.used as f64)) as f32;
        let rescale = (sums.unit / self.unit).powi(2);
        for (own, new) in [(&mut self.lateral, &sums.lateral), (&mut self.feedback, &sums.feedback)]
        {
            let parts = own.values_mut().par_chunks_mut(SHARE).zip(new.values().par_chunks(SHARE));
            parts.for_each(|(own, new)| blend(own, kept, new, rescale));
        }
        let latest = sums.firings.iter().copied().chain([sums.clock.used as f32]);
        self.recent
            .iter_mut()
            .zip(latest)
            .for_each(|(recent, latest)| *recent = kept * *recent + latest);

        let replacements = self.replacements(sums);
        self.dictionary.edit(|atoms| {
            descent::sweep(atoms, &self.lateral, &self.feedback, &self.recipe);
            for (atom, row) in &replacements {
                atoms.row_mut(*atom).copy_from_slice(row);
            }
        });
        replacements.iter().for_each(|&(atom, _)| self.forget(atom));
    }

    /// The weights fall as the node's age to the power of minus this. A longer run can afford to
    /// forget more.
    fn forgetting(&self) -> f64 {
        let per_atom = self.tally.clock.used.max(self.recipe.samples.unwrap_or(0) as u64) as f64
            / self.dictionary.len() as f64;
        (0.55 * per_atom.sqrt()).clamp(4.0, 16.0)
    }

    pub fn finish(&mut self) -> Result<()> {
        if self.tally.clock.used == 0 || self.tally.clock.fired > 0 {
            return Ok(());
        }
        let key = if self.recipe.alpha.is_some() {
            "alpha"
        } else if self.recipe.max_error.is_some() {
            "max_error"
        } else {
            "positive"
        };
        let problem = format!(
            "every code was empty, so nothing was learned; a typical input has length {}",
            self.unit
        );
        Err(Error::setting(key, problem))
    }
}

/// Makes a vector an atom that the recipe allows. False if nothing is left of it.
fn allowed_direction(recipe: &NodeRecipe, atom: &mut [f32]) -> bool {
    if recipe.positive_atoms {
        atom.iter_mut().for_each(|weight| *weight = weight.max(0.0));
    }
    normalise(atom)
}

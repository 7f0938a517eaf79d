//! A setting that the rule would ignore is more likely a forgotten `rule` than meant.

use super::{NodeRecipe, Rule};
use crate::error::{Error, Result};

impl NodeRecipe {
    pub(super) fn refuse_foreign_settings(&self) -> Result<()> {
        let (usual, rule) = (Self::spherical(self.neurons), self.rule);
        let pursuit =
            [("nonzeros", self.nonzeros.is_some()), ("max_error", self.max_error.is_some())];
        let spherical = [
            ("eta", self.eta != usual.eta),
            ("start", self.start != usual.start),
            ("rate", self.rate != usual.rate),
        ];
        let sparse = [
            ("selection", self.selection != usual.selection),
            ("positive", self.positive),
            ("positive_atoms", self.positive_atoms),
        ];
        let floor = ("whiten_floor", self.whiten_floor != usual.whiten_floor);
        let streaming = [("recruit", !self.recruit), floor];
        let search = [("penalty", self.penalty.is_some()), ("tolerance", self.tolerance.is_some())];
        let window = ("window", self.window.is_some());
        let map = [
            ("grid", self.grid.is_some()),
            window,
            ("neighbourhoods", self.neighbourhoods.is_some()),
        ];
        let field =
            [("hidden", self.hidden.is_some()), ("probabilities", self.probabilities.is_some())];

        let only = |settings: &[(&str, bool)], allowed: bool, needed: &str| match settings
            .iter()
            .find(|&&(_, set)| set && !allowed)
        {
            Some((key, _)) => {
                Err(Error::setting(key, format!("has no effect here; expected {needed}")))
            }
            None => Ok(()),
        };
        only(&pursuit, rule == Rule::Sparse, "rule = sparse")?;
        only(
            &[("alpha", self.alpha.is_some())],
            matches!(rule, Rule::Sparse | Rule::Variance),
            "rule = sparse or variance",
        )?;
        only(&sparse, rule == Rule::Sparse, "rule = sparse")?;
        only(&spherical, rule == Rule::Spherical, "rule = spherical")?;
        only(&pursuit, self.alpha.is_none(), "no alpha, which chooses the lasso")?;
        only(&sparse[..1], self.alpha.is_none(), "no alpha, which chooses the lasso")?;
        only(&streaming, !rule.is_batch(), "rule = spherical or sparse")?;
        only(
            &[("whiten", self.whiten)],
            rule.is_ica() || !rule.is_batch(),
            "a layer of ICA below",
        )?;
        only(&[floor], self.whiten, "whiten = true")?;
        only(&[("subspace", self.subspace.is_some())], rule == Rule::Isa, "rule = isa")?;
        only(&search, rule.is_ica(), "rule = ica, infomax, isa or tica")?;
        only(&map, rule == Rule::Tica, "rule = tica")?;
        only(&[window], self.neighbourhoods.is_none(), "no neighbourhoods, which take its place")?;
        only(&field, rule == Rule::Field, "rule = field")?;
        only(
            &[("passes", self.passes.is_some())],
            rule.is_batch(),
            "samples, which counts the inputs drawn",
        )
    }
}

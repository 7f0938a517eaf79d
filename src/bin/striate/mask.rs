//! The flags that hide part of each sample, and say what fills it in.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use striate::io::read_mask;
use striate::ndarray::{ArrayD, Axis};
use striate::{Completion, Recall, Shape};

#[derive(clap::Args)]
#[command(next_help_heading = "Completing")]
pub struct Completing {
    /// A picture or array that is white, true or labelled where each sample is missing. The rest is kept.
    #[arg(long, value_name = "MASK", conflicts_with = "layer")]
    pub mask: Option<PathBuf>,

    /// Fill from the weights between nodes: conditional, thesis or none [default: conditional, if the model has them]
    #[arg(long, value_name = "HOW", requires = "mask", num_args = 0..=1, default_missing_value = "conditional")]
    lateral: Option<Recall>,

    /// Let layer 2 act as a prior on layer 1; both must be sparse
    #[arg(long, conflicts_with = "layer")]
    feedback: bool,

    /// The L1 penalty on layer 1's codes, as a share of a patch's length [default: 0.01, or 0.001 with feedback]
    #[arg(long, value_name = "SHARE")]
    penalty: Option<f64>,

    /// How much layer 2's expectation counts beside the data [default: 0.5]
    #[arg(long, value_name = "KAPPA", requires = "feedback")]
    prior_weight: Option<f64>,

    /// The L1 penalty on layer 2's codes [default: 0.02]
    #[arg(long, value_name = "SHARE", requires = "feedback")]
    prior_penalty: Option<f64>,
}

impl Completing {
    /// `None` for a plain reconstruction.
    pub fn completion(&self) -> Result<Option<Completion>> {
        let Self { lateral, feedback, penalty, prior_weight, prior_penalty, .. } = *self;
        let asked = self.mask.is_some() || feedback;
        ensure!(
            asked || penalty.is_none(),
            "--penalty: has no effect here; expected --mask or --feedback"
        );
        Ok(asked.then_some(Completion {
            lateral: lateral.unwrap_or_default(),
            feedback,
            penalty,
            prior_weight,
            prior_penalty,
        }))
    }

    /// The mask, for samples like this one.
    pub fn hidden(&self, like: Shape) -> Result<Option<ArrayD<bool>>> {
        let Some(mut hidden) = self.mask.as_ref().map(read_mask).transpose()? else {
            return Ok(None);
        };
        // An array may have an axis for its one sample, and one for its one channel.
        if hidden.shape().first() == Some(&1)
            && hidden.shape() != like.to_vec()
            && hidden.ndim() > like.grid().len().max(1)
        {
            hidden.index_axis_inplace(Axis(0), 0);
        }
        if hidden.ndim() > 2 && hidden.shape().last() == Some(&1) {
            hidden.index_axis_inplace(Axis(hidden.ndim() - 1), 0);
        }
        Ok(Some(hidden))
    }
}

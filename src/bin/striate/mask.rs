//! The flags that hide part of each sample, and say what fills it in.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use striate::io::{Dataset, ReadOptions};
use striate::ndarray::{ArrayD, Axis};
use striate::{Completion, Recall, Shape, Source};

#[derive(clap::Args)]
#[command(next_help_heading = "Completing")]
pub struct Completing {
    /// A picture or array that is white, or 1, where each sample is missing. The rest is kept.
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
        let Some(path) = &self.mask else { return Ok(None) };
        // A plain matrix would otherwise be taken as a table, with a sample in each row.
        let is_array = crate::outputs::has_ending(path, "npy");
        let mask = Dataset::open(&[path], &ReadOptions::default())?;
        let rows =
            (0..mask.len()).map(|index| mask.read(index)).collect::<striate::Result<Vec<_>>>()?;
        ensure!(
            is_array || rows.len() == 1,
            "{}: found {} samples, expected one mask",
            path.display(),
            rows.len()
        );
        let levels = striate::ndarray::stack(
            Axis(0),
            &rows.iter().map(|row| row.view()).collect::<Vec<_>>(),
        )?;
        let levels = if rows.len() == 1 { levels.remove_axis(Axis(0)) } else { levels };
        let channels = Axis(levels.ndim() - 1);
        let is_picture = levels.ndim() > 2
            && (!is_array || levels.len_of(channels) == 1)
            && !like.grid().is_empty();
        let levels = if is_picture { levels.mean_axis(channels).unwrap_or(levels) } else { levels };
        // Masks are saved as 0 and 1 at any depth, as well as black and white.
        let white = levels.fold(0.0f32, |white, &level| white.max(level));
        Ok(Some(levels.mapv(|level| level > white / 2.0)))
    }
}

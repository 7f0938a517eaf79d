use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;
use striate::Hierarchy;

use crate::console::{Console, counted, table};
use crate::data::Reading;

/// Score how well a layer's transitions predict each node's next winner
#[derive(clap::Args)]
pub struct Predict {
    /// A model trained with transitions = true
    model: PathBuf,

    /// Video or sound that it did not learn from
    #[arg(required = true)]
    data: Vec<PathBuf>,

    /// The layer, counted from 1 [default: the highest with transitions]
    #[arg(long, value_name = "N")]
    layer: Option<usize>,

    #[command(flatten)]
    reading: Reading,
}

impl Predict {
    pub fn run(self, console: Console) -> Result<()> {
        let hierarchy = Hierarchy::load(&self.model)?;
        let highest = hierarchy.layers().iter().rposition(|layer| layer.transitions().is_some());
        let highest = highest.context(
            "the model has no transitions, expected one trained with transitions = true; to classify, use `striate probe`",
        )?;
        let layer = self.layer.unwrap_or(highest + 1);
        hierarchy.transitions(layer)?;
        let data = self.reading.open_for(&hierarchy, &self.data, console)?;
        let score = hierarchy.prediction(layer, &self.reading.rescaled(&data)?)?;
        let row = |name: &str, bits: f64, accuracy: f64| {
            vec![
                ("predictor", name.into()),
                ("bits", format!("{bits:.3}")),
                ("right", format!("{:.1}%", 100.0 * accuracy)),
            ]
        };
        let rows = [
            row("transitions", score.bits, score.accuracy),
            row("stay, or else the marginal", score.baseline_bits, score.baseline_accuracy),
        ];
        let mut json = json!(score);
        json["layer"] = layer.into();
        let pairs = counted(score.transitions as usize, "transition");
        console.result(format_args!("{pairs} in layer {layer}.\n{}", table(&rows)), json)
    }
}

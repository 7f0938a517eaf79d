use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use striate::Hierarchy;
use striate::render::Mosaic;

use crate::console::{Console, counted};
use crate::outputs;

/// Draw a layer's features in pixel space
#[derive(clap::Args)]
pub struct Show {
    /// A model that `train` wrote
    model: PathBuf,

    /// The picture to write: .png, or .gif to play the features of video
    #[arg(short, long, value_name = "OUT.png")]
    output: PathBuf,

    /// The layer, counted from 1 [default: the top one]
    #[arg(long, value_name = "N")]
    layer: Option<usize>,
}

impl Show {
    pub fn run(self, console: Console) -> Result<()> {
        let hierarchy = Hierarchy::load(&self.model)?;
        outputs::check_result(&self.output, &["png", "gif"], [self.model.as_path()])?;
        let layer = self.layer.unwrap_or(hierarchy.depth());
        let mosaic = Mosaic::of_layer(&hierarchy, layer)?;
        if outputs::has_ending(&self.output, "gif") {
            mosaic.save_gif(&self.output)?
        } else {
            mosaic.save(&self.output)?
        }
        let (output, neurons) =
            (self.output.display().to_string(), hierarchy.layer(layer)?.node().neurons());
        let some = if mosaic.shown() < neurons {
            format!("the first {} of ", mosaic.shown())
        } else {
            String::new()
        };
        let text =
            format!("Wrote {output}: {some}{} of layer {layer}.", counted(neurons, "feature"));
        console
            .result(text, json!({ "output": output, "layer": layer, "features": mosaic.shown() }))
    }
}

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use striate::Hierarchy;
use striate::io::NpyWriter;
use striate::ndarray::{Axis, aview1};

use crate::console::{Console, counted};
use crate::outputs;

/// Write a layer's features as an array, with a row for each neuron
#[derive(clap::Args)]
pub struct Export {
    /// A model that `train` wrote
    model: PathBuf,

    /// The array to write
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,

    /// The layer, counted from 1 [default: the top one]
    #[arg(long, value_name = "N")]
    layer: Option<usize>,

    /// Write each feature in pixel space, as `show` draws it, in place of its weights
    #[arg(long)]
    pixels: bool,
}

impl Export {
    pub fn run(self, console: Console) -> Result<()> {
        let hierarchy = Hierarchy::load(&self.model)?;
        outputs::check_result(&self.output, &["npy"], [self.model.as_path()])?;
        let layer = self.layer.unwrap_or(hierarchy.depth());
        let columns = hierarchy.columns(layer)?;
        let row =
            if self.pixels { hierarchy.field(layer)? } else { hierarchy.layer(layer)?.patch() };
        let shape = [columns.len(), row.values()];
        let mut writer = NpyWriter::create(&self.output, &shape)?;
        for column in &columns {
            let feature = if self.pixels { column.picture()? } else { column.filter() };
            writer.write(aview1(feature.values()).insert_axis(Axis(0)))?;
        }
        writer.finish()?;
        let output = self.output.display().to_string();
        let text = format!(
            "Wrote {output}: {} of layer {layer}, each reshaping to {:?}.",
            counted(shape[0], "feature"),
            row.to_vec()
        );
        console.result(
            text,
            json!({ "output": output, "layer": layer, "shape": shape, "row_shape": row.to_vec() }),
        )
    }
}

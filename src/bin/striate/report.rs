use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use striate::Hierarchy;
use striate::io::Outputs;
use striate::render::{self, Examples};

use crate::console::Console;
use crate::data::Reading;
use crate::outputs::{self, Replacing};

/// Write one self-contained page about a model, and its neurons' measures as CSV
#[derive(clap::Args)]
pub struct Report {
    /// A model that `train` wrote
    model: PathBuf,

    /// Data to show it at work on. The page will hold parts of it, with file and class names
    data: Vec<PathBuf>,

    /// The page to write. The measures go to OUT.neurons.csv
    #[arg(short, long, value_name = "OUT.html")]
    output: PathBuf,

    #[command(flatten)]
    replacing: Replacing,

    #[command(flatten)]
    reading: Reading,
}

impl Report {
    pub fn run(self, console: Console) -> Result<()> {
        let hierarchy = Hierarchy::load(&self.model)?;
        let claim = |policy: &Outputs| outputs::claim(policy, &self.output, &["html", "htm"]);
        claim(&outputs::sparing([self.model.as_path()]))?;
        let data = (!self.data.is_empty())
            .then(|| self.reading.open_for(&hierarchy, &self.data, console))
            .transpose()?;
        let csv = render::Report::csv_path(&self.output);
        let policy = self.replacing.sparing(data.iter().flat_map(|data| data.inputs()));
        let _lock = claim(&policy)?;
        policy.check_derived([csv.as_path()])?;

        let caption = |index| data.as_ref().map(|data| data.caption(index)).unwrap_or_default();
        let source = data.as_ref().map(|data| self.reading.rescaled(data)).transpose()?;
        let examples = source.as_ref().map(|source| Examples { source, caption: &caption });
        let title = self.model.file_name().unwrap_or_default().to_string_lossy();
        render::Report::new(&hierarchy, &title, examples)?.save_under(&self.output, &policy)?;
        let [output, csv] = [&self.output, &csv].map(|path| path.display().to_string());
        console.result(
            format_args!("Wrote {output} and {csv}."),
            json!({ "output": output, "csv": csv }),
        )
    }
}

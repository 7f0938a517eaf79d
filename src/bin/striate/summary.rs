//! What each layer of a model is, and how its learning went.

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::{Value, json};
use striate::{Hierarchy, Rule};

use crate::console::table;

/// A table and its JSON. `seconds` has an entry for each layer, or none.
pub fn layers(hierarchy: &Hierarchy, seconds: &[f64]) -> Result<(String, Vec<Value>)> {
    let (mut rows, mut entries) = (Vec::new(), Vec::new());
    for (layer, number) in hierarchy.layers().iter().zip(1..) {
        let (node, usage, field) = (layer.node(), layer.node().usage(), hierarchy.field(number)?);
        let fired = usage.fired as f64 / usage.used.max(1) as f64;
        let mut row = vec![
            ("layer", number.to_string()),
            (
                "field",
                if field.grid().is_empty() { field.to_string() } else { field.size().to_string() },
            ),
            ("neurons", node.neurons().to_string()),
            ("in use", usage.in_use.to_string()),
            ("offered", HumanCount(usage.offered).to_string()),
            ("used", HumanCount(usage.used).to_string()),
            ("fired", format!("{:.1}%", 100.0 * fired)),
            (
                "held-out cosine",
                layer
                    .held_out()
                    .map(|held_out| held_out.cosine)
                    .map_or("-".into(), |cosine| format!("{cosine:.4}")),
            ),
        ];
        let nonzeros = usage.firings as f64 / usage.used.max(1) as f64;
        if hierarchy.layers().iter().any(|layer| layer.recipe().node.rule == Rule::Sparse) {
            row.push((
                "error",
                layer.held_out().map_or("-".into(), |held_out| format!("{:.4}", held_out.error)),
            ));
            row.push(("non-zeros", format!("{nonzeros:.1}")));
            row.push(("replaced", HumanCount(usage.replaced).to_string()));
        }
        let mut entry = json!({
            "layer": number,
            "rule": node.recipe().rule,
            "field": field.size().numbers()[..field.grid().len()],
            "inputs": node.inputs(),
            "neurons": node.neurons(),
            "neurons_in_use": usage.in_use,
            "neurons_replaced": usage.replaced,
            "samples_offered": usage.offered,
            "samples_used": usage.used,
            "share_fired": fired,
            "held_out_cosine": layer.held_out().map(|held_out| held_out.cosine),
            "held_out_error": layer.held_out().map(|held_out| held_out.error),
        "mean_nonzeros": nonzeros,
            "whitening_rank": node.whitening().map(|whitening| whitening.rank()),
        });
        if let Some(&seconds) = seconds.get(number - 1) {
            row.push(("seconds", format!("{seconds:.2}")));
            entry["seconds"] = seconds.into();
        }
        rows.push(row);
        entries.push(entry);
    }
    Ok((table(&rows), entries))
}

//! The one list of measures, from which the table, the histograms, the CSV and the glossary follow.

use maud::{Markup, html};

use super::layer::Section;
use crate::task::Neuron;

pub(super) struct Measure {
    /// Its column in the CSV.
    pub key: &'static str,
    /// Its heading, if the page's table has it.
    pub heading: Option<&'static str>,
    pub meaning: &'static str,
    pub of: fn(&Neuron) -> Option<f32>,
}

macro_rules! measures {
    ($($key:literal, $heading:expr, $meaning:literal, $of:expr;)*) => {
        &[$(Measure { key: $key, heading: $heading, meaning: $meaning, of: $of }),*]
    };
}

pub(super) const MEASURES: &[Measure] = measures! {
    "firing_rate", Some("firing rate"), "The share of recent training inputs that it fired for.",
        |neuron| Some(neuron.firing_rate);
    "dead", None, "1 if it was silent in the later half of learning.",
        |neuron| Some(f32::from(neuron.is_dead));
    "duplicate_of", None, "The neuron whose feature has a cosine above 0.99 with its own.",
        |neuron| Some(neuron.duplicate_of()? as f32);
    "nearest_cosine", Some("nearest cosine"), "The cosine of its feature with the most similar other.",
        |neuron| Some(neuron.most_alike?.1);
    "win_share", None, "The share of the data's patches for which it was the strongest.",
        |neuron| neuron.win_share;
    "sparseness", Some("sparseness"), "1 − mean(r)² / mean(r²) over the patches that any neuron answers, where r is its rectified activation or the size of its code.",
        |neuron| neuron.sparseness;
    "orientation", Some("orientation"), "Of the grating that it likes best, in degrees anticlockwise from horizontal stripes.",
        |neuron| Some(neuron.tuning.as_ref()?.orientation);
    "frequency", Some("frequency"), "Of that grating, in cycles a pixel, to the nearest half octave.",
        |neuron| Some(neuron.tuning.as_ref()?.frequency);
    "selectivity", Some("selectivity"), "One less the circular variance of its orientation tuning: 0 if all are alike, 1 if only one works.",
        |neuron| Some(neuron.tuning.as_ref()?.selectivity);
    "f1_f0", Some("F1/F0"), "How much its response follows that grating's phase: 1.57 for a simple cell, 0 for a complex one.",
        |neuron| Some(neuron.tuning.as_ref()?.modulation);
    "f2_f0", Some("F2/F0"), "The same at twice the rate, which also shows the phase of a neuron that ignores the sign of contrast: 0.67 for one filter, near 0 for a pool.",
        |neuron| Some(neuron.tuning.as_ref()?.second_harmonic);
    "gabor_fit", Some("Gabor fit"), "The share of its picture's energy that the best Gabor function explains. Under 0.5 the fit means little.",
        |neuron| Some(neuron.gabor?.explained);
    "gabor_x", None, "The column of that function's centre, in pixels.",
        |neuron| Some(neuron.gabor?.x);
    "gabor_y", None, "Its row.",
        |neuron| Some(neuron.gabor?.y);
    "gabor_orientation", None, "Of its stripes, in degrees anticlockwise from horizontal.",
        |neuron| Some((270.0 - neuron.gabor?.orientation.to_degrees()) % 180.0);
    "gabor_frequency", None, "Its cycles a pixel.",
        |neuron| Some(neuron.gabor?.frequency);
    "gabor_phase", None, "In degrees: 0 or ±180 for a bar, and ±90 for an edge.",
        |neuron| Some(neuron.gabor?.phase.to_degrees());
    "gabor_width", None, "Its window's standard deviation across the stripes, in pixels.",
        |neuron| Some(neuron.gabor?.width);
    "gabor_length", None, "And along them.",
        |neuron| Some(neuron.gabor?.length);
};

/// It holds only numbers and our own words, so nothing needs quoting.
pub(super) fn csv(sections: &[Section]) -> String {
    let keys: String = MEASURES.iter().map(|measure| format!(",{}", measure.key)).collect();
    let mut csv = format!("layer,kind,neuron{keys}\n");
    for Section { layer, neurons, .. } in sections {
        for neuron in neurons {
            let cell = |measure: &Measure| {
                (measure.of)(neuron).map_or(",".into(), |value| format!(",{value}"))
            };
            let kind = if neuron.is_complex { "complex" } else { "simple" };
            csv += &format!(
                "{layer},{kind},{}{}\n",
                neuron.number,
                MEASURES.iter().map(cell).collect::<String>()
            );
        }
    }
    csv
}

pub(super) fn glossary() -> Markup {
    html! {
        p { "Gratings fill a node's field in the filtered input. The CSV has all of these, under these names." }
        dl { @for measure in MEASURES { dt { code { (measure.key) } } dd { (measure.meaning) } } }
    }
}

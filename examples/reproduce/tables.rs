//! The thesis's tables 3.1 and 3.2, on five UCI tables, and figure 3.4, of accuracy against eta.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use plotters::prelude::*;
use rayon::prelude::*;
use striate::io::Table;
use striate::task::{Spread, TableClusterer, matched_accuracy};

use crate::{Page, k_means};

/// The thesis's own model, its k-means and its nearest mean, as it reports them.
const PUBLISHED: [(&str, [&str; 3]); 5] = [
    ("iris", ["71.4 ± 2.9", "82.7 ± 12.4", "93.3"]),
    ("wine", ["89.6 ± 1.9", "95.0 ± 4.0", "97.2"]),
    ("glass", ["48.7 ± 1.6", "43.2 ± 2.8", "51.4"]),
    ("vehicle", ["39.1 ± 2.0", "37.0 ± 0.7", "45.3"]),
    ("segment", ["67.2 ± 2.4", "60.2 ± 6.8", "84.2"]),
];

type Curve = (&'static str, Vec<(f64, Spread)>);

pub fn accuracies(page: &mut Page) -> Result<()> {
    let trials: usize = if page.quick { 10 } else { 1000 };
    page.heading("Thesis, tables 3.1 and 3.2: clustering");
    page.say(format_args!("Per cent over {trials} trials, with the thesis's figures in brackets."));
    page.table(&[
        "Table",
        "Rows, columns, classes",
        "Default",
        "`--thesis`",
        "k-means",
        "Nearest mean",
    ]);
    let mut curves = Vec::new();
    for (name, [its_model, its_k_means, its_nearest_mean]) in PUBLISHED {
        let path = format!("{}/data/tables/{name}.csv", env!("CARGO_MANIFEST_DIR"));
        let table = Table::read(path, &Default::default())?;
        let labels = table.labels().context("the table has no class column")?;
        let classes = Vec::from_iter(BTreeSet::from_iter(labels));
        let (scaled, k) = (k_means::unit_range(&table.values), classes.len());

        let default = TableClusterer::new(table.values.view(), k)?.accuracy(labels, trials, 0)?;
        let mut thesis = TableClusterer::thesis(table.values.view(), k)?;
        let lloyd = |seed| matched_accuracy(&k_means::cluster(&scaled, k, seed), labels);
        let lloyd = Spread::of(&(0..trials as u64).into_par_iter().map(lloyd).collect::<Vec<_>>());
        let [default, own, lloyd] = [default, thesis.accuracy(labels, trials, 0)?, lloyd]
            .map(|spread| format!("{:.1} ± {:.1}", 100.0 * spread.mean, 100.0 * spread.deviation));

        let truth: Vec<usize> =
            labels.iter().map(|label| classes.partition_point(|class| *class < label)).collect();
        let found = k_means::nearest(&scaled, &k_means::means(&scaled, &truth, k));
        let right = found.iter().zip(&truth).filter(|(found, truth)| found == truth).count();
        let (rows, columns) = scaled.dim();
        page.say(format_args!(
            "| {name} | {rows}, {columns}, {k} | {default} | {own} ({its_model}) | {lloyd} ({its_k_means}) | {:.1} ({its_nearest_mean}) |",
            100.0 * right as f64 / rows as f64
        ));

        let at_eta = |power: i32| {
            thesis.recipe.eta = 10f64.powi(power);
            Ok((power.into(), thesis.accuracy(labels, trials.div_ceil(25), 0)?))
        };
        curves.push((name, (-5..=0).map(at_eta).collect::<Result<_>>()?));
    }
    page.heading("Thesis, figure 3.4: accuracy against eta");
    page.say("![fig-3.4](fig-3.4.svg)");
    plot(&curves, &page.folder.join("fig-3.4.svg"))
}

fn plot(curves: &[Curve], path: &Path) -> Result<()> {
    let page = SVGBackend::new(path, (640, 420)).into_drawing_area();
    page.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&page)
        .margin(15)
        .x_label_area_size(40)
        .y_label_area_size(50)
        .build_cartesian_2d(-5.2..1.2, 0.0..1.0)?;
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_labels(7)
        .x_desc("log10 of eta")
        .y_desc("accuracy with --thesis")
        .draw()?;
    for (at, (name, points)) in curves.iter().enumerate() {
        let colour = Palette99::pick(2 * at + 1).stroke_width(2);
        let line = LineSeries::new(points.iter().map(|(eta, spread)| (*eta, spread.mean)), colour);
        chart
            .draw_series(line)?
            .label(*name)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], colour));
        let bar = |&(eta, Spread { mean, deviation }): &(f64, Spread)| {
            ErrorBar::new_vertical(eta, mean - deviation, mean, mean + deviation, colour, 5)
        };
        chart.draw_series(points.iter().map(bar))?;
    }
    chart
        .configure_series_labels()
        .background_style(WHITE)
        .position(SeriesLabelPosition::UpperRight)
        .draw()?;
    Ok(page.present()?)
}

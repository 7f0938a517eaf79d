//! The thesis's table 3.2, on five UCI tables, and its plot of accuracy against eta.
//!
//!     cargo run --example thesis_tables [TRIALS]

use ndarray::{Array2, Axis};
use plotters::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;
use striate::io::Table;
use striate::task::{Spread, TableClusterer, matched_accuracy};

/// Each table with the thesis's figures: its own model, and then the three baselines that the
/// excerpt does not define (Einhäuser's model, TASONN and an SVM), which are only quoted.
const PUBLISHED: [(&str, [f64; 4]); 5] = [
    ("iris", [71.4, 47.1, 90.3, 76.7]),
    ("wine", [89.6, 59.4, 42.8, 99.4]),
    ("glass", [48.7, 46.6, 45.7, 59.8]),
    ("vehicle", [39.1, 30.1, 27.7, 73.9]),
    ("segment", [67.2, 37.0, 18.7, 60.3]),
];

type Curve = (&'static str, Vec<(f64, Spread)>);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let trials = std::env::args().nth(1).map_or(Ok(1000), |trials| trials.parse())?;
    let percent =
        |spread: Spread| format!("{:.1} ± {:.1}", 100.0 * spread.mean, 100.0 * spread.deviation);
    println!(
        "| Table | Default | `--thesis` | k-means | Nearest mean | Thesis* | Einhäuser* | TASONN* | SVM* |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- | --- |");
    let mut curves = Vec::new();
    for (name, published) in PUBLISHED {
        let table = Table::read(
            format!("{}/data/tables/{name}.csv", env!("CARGO_MANIFEST_DIR")),
            &Default::default(),
        )?;
        let labels = table.labels().ok_or("the table has no class column")?;
        let classes = Vec::from_iter(std::collections::BTreeSet::from_iter(labels));
        let (rows, k) = (unit_range(&table.values), classes.len());

        let default = TableClusterer::new(table.values.view(), k)?.accuracy(labels, trials, 0)?;
        let mut thesis = TableClusterer::thesis(table.values.view(), k)?;
        let k_means: Vec<f64> = (0..trials as u64)
            .into_par_iter()
            .map(|seed| matched_accuracy(&k_means(&rows, k, seed), labels))
            .collect();
        let truth: Vec<usize> =
            labels.iter().map(|label| classes.partition_point(|class| *class < label)).collect();
        let nearest_mean = nearest(&rows, &means(&rows, &truth, k))
            .iter()
            .zip(&truth)
            .filter(|(found, truth)| found == truth)
            .count();
        let cells = [default, thesis.accuracy(labels, trials, 0)?, Spread::of(&k_means)]
            .map(percent)
            .join(" | ");
        let quoted = published.map(|figure| format!("{figure:.1}")).join(" | ");
        println!(
            "| {name} | {cells} | {:.1} | {quoted} |",
            100.0 * nearest_mean as f64 / truth.len() as f64
        );

        let at_eta = |power: i32| {
            thesis.recipe.eta = 10f64.powi(power);
            Ok((power.into(), thesis.accuracy(labels, trials.div_ceil(25), 0)?))
        };
        curves.push((name, (-5..=0).map(at_eta).collect::<striate::Result<_>>()?));
    }
    plot(&curves)?;
    println!(
        "\nAccuracy in per cent over {trials} trials; * as published. Wrote accuracy-by-eta.svg."
    );
    Ok(())
}

fn unit_range(table: &Array2<f64>) -> Array2<f64> {
    let shifted = table - table.fold_axis(Axis(0), f64::MAX, |least, &value| least.min(value));
    &shifted / shifted.fold_axis(Axis(0), f64::MIN_POSITIVE, |most, &value| most.max(value))
}

fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

fn slices(rows: &Array2<f64>) -> impl Iterator<Item = &[f64]> {
    rows.as_slice().unwrap_or_default().chunks(rows.ncols())
}

fn nearest(rows: &Array2<f64>, centres: &Array2<f64>) -> Vec<usize> {
    let closest = |row| {
        slices(centres)
            .map(|centre| squared_distance(row, centre))
            .enumerate()
            .min_by(|a, b| a.1.total_cmp(&b.1))
    };
    slices(rows).map(|row| closest(row).map_or(0, |(centre, _)| centre)).collect()
}

fn means(rows: &Array2<f64>, clusters: &[usize], k: usize) -> Array2<f64> {
    let (mut sums, mut counts) =
        (Array2::zeros((k, rows.ncols())), Array2::from_elem((k, 1), 1e-12));
    for (row, &cluster) in rows.rows().into_iter().zip(clusters) {
        sums.row_mut(cluster).scaled_add(1.0, &row);
        counts[(cluster, 0)] += 1.0;
    }
    sums / counts
}

/// Lloyd's algorithm, from rows picked at random.
fn k_means(rows: &Array2<f64>, k: usize, seed: u64) -> Vec<usize> {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut clusters = nearest(
        rows,
        &rows.select(Axis(0), &Vec::from_iter((0..k).map(|_| rng.random_range(0..rows.nrows())))),
    );
    loop {
        let next = nearest(rows, &means(rows, &clusters, k));
        if next == std::mem::replace(&mut clusters, next.clone()) {
            return next;
        }
    }
}

fn plot(curves: &[Curve]) -> Result<(), Box<dyn std::error::Error>> {
    let page = SVGBackend::new("accuracy-by-eta.svg", (640, 420)).into_drawing_area();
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

//! Each figure of the summary and the report, on a case whose answer is known.

use std::f32::consts::{FRAC_PI_2, PI, TAU};

use ndarray::{Array2, Array3, Axis, s};
use striate::task::{Neuron, Spread, Tuning};
use striate::{ArraySource, HeldOut, Hierarchy, LayerRecipe, Node, NodeRecipe, Recipe, Source};

use crate::hierarchy::recipe;
use crate::ica::laplace;
use crate::support::*;

const SIDE: usize = 16;

/// Odd Gabor functions of an eighth of a cycle a pixel, with stripes at 0°, 45°, 90° and 135°.
fn gabors() -> Array2<f32> {
    unit_rows(Array2::from_shape_fn((4, SIDE * SIDE), |(at, pixel)| {
        let [y, x] = [pixel / SIDE, pixel % SIDE].map(|place| place as f32 - 7.5);
        let (across, down) = (PI * at as f32 / 4.0).sin_cos();
        (-(x * x + y * y) / 24.0).exp() * (TAU * 0.125 * (across * x + down * y)).sin()
    }))
}

fn as_images(rows: Array2<f32>) -> Array3<f32> {
    rows.into_shape_with_order((2000, SIDE, SIDE)).unwrap()
}

#[test]
fn a_planted_gabor_is_a_simple_cell_under_every_linear_rule_and_in_any_units() {
    let one_at_a_time = Array2::from_shape_fn((2000, 4), |(row, at)| f32::from(row % 4 == at));
    let alone = (laplace((2000, 4), 0).abs() + 0.1) * one_at_a_time;
    for (layer, causes) in [
        ("neurons=4", &alone),
        ("rule=sparse,neurons=4,nonzeros=1", &alone),
        ("rule=sparse,neurons=4,nonzeros=1,output=magnitudes", &alone),
        ("rule=ica,neurons=4", &laplace((2000, 4), 1)),
        ("rule=infomax,neurons=4,output=magnitudes", &laplace((2000, 4), 1)),
    ] {
        for unit in [1e-4, 255.0] {
            let images = as_images(causes.dot(&gabors()) * unit);
            let source = ArraySource::grey(images.view()).unwrap();
            let model = Hierarchy::train(&recipe(&[layer]), &source).unwrap();
            let mut found = Vec::new();
            for Neuron { tuning, gabor, .. } in Neuron::survey(&model, 1, None).unwrap() {
                let (own, gabor) = (tuning.unwrap(), gabor.unwrap());
                assert!((own.modulation - FRAC_PI_2).abs() < 0.08, "{layer}: {own:?}");
                assert!((own.second_harmonic - 2.0 / 3.0).abs() < 0.08, "{layer}: {own:?}");
                assert!(own.frequency == 0.125 && own.selectivity > 0.4, "{layer}: {own:?}");
                assert!(
                    gabor.explained > 0.99 && (gabor.frequency - 0.125).abs() < 0.005,
                    "{gabor:?}"
                );
                assert!(
                    (gabor.width - 12f32.sqrt()).abs() < 0.2 && (gabor.x - 7.5).abs() < 0.2,
                    "{gabor:?}"
                );
                assert!((own.orientation + 22.5) % 45.0 - 22.5 < 3.0, "{layer}: {own:?}");
                found.push((own.orientation / 45.0).round() as usize % 4);
            }
            found.sort_unstable();
            assert_eq!(found, [0, 1, 2, 3], "{layer}");
            // Only an output that drops the sign has no F1.
            let passed_up = &Tuning::of_output(&model, 1).unwrap()[0];
            assert_eq!(
                passed_up.modulation < 0.1,
                layer.contains("magnitudes"),
                "{layer}: {passed_up:?}"
            );
        }
    }
}

#[test]
fn usage_and_activity_are_those_that_were_planted() {
    // Of every ten rows, two are blank, and the rest lie along three axes in the ratio 4 : 3 : 1.
    let rows = Array2::from_shape_fn((10_000, 3), |(row, at)| {
        f32::from([0, 0, 0, 0, 1, 1, 1, 2, 9, 9][row % 10] == at)
    });
    let source = ArraySource::rows(rows.view()).unwrap();
    for layer in ["neurons=3,eta=1", "rule=sparse,neurons=3,nonzeros=2"] {
        let model =
            Hierarchy::train(&recipe(&[&format!("{layer},samples=10000")]), &source).unwrap();
        let (node, held_out) = (model.layers()[0].node(), model.layers()[0].held_out().unwrap());
        let usage = node.usage();
        assert_eq!((usage.offered, usage.used, usage.in_use, usage.replaced), (10_000, 8000, 3, 0));
        assert_eq!(usage.firings, usage.fired);
        assert!(held_out.cosine > 0.9999 && held_out.error < 1e-4, "{held_out:?}");
        for neuron in Neuron::survey(&model, 1, Some(&source)).unwrap() {
            let share = node
                .features()
                .row(neuron.number)
                .abs()
                .dot(&ndarray::aview1(&[0.5, 0.375, 0.125]));
            assert!((neuron.win_share.unwrap() - share).abs() < 0.03, "{layer}: {neuron:?}");
            assert!(
                (neuron.sparseness.unwrap() - (1.0 - share)).abs() < 0.03,
                "{layer}: {neuron:?}"
            );
            assert!(!neuron.is_dead && neuron.most_alike.unwrap().1 < 1e-3, "{layer}: {neuron:?}");
            if layer.contains("sparse") {
                assert!(
                    usage.fired == 8000 && (neuron.firing_rate - share).abs() < 0.03,
                    "{neuron:?}"
                );
            }
        }
        let fired = usage.fired as f32 / 8000.0;
        assert!(
            (node.firing_rates().sum() - fired).abs() < 0.05,
            "{layer}: {fired} {}",
            node.firing_rates()
        );
    }
}

#[test]
fn ica_counts_a_firing_where_a_source_exceeds_its_deviation() {
    let node = Node::fit(&NodeRecipe::ica(3), laplace((20_000, 3), 0).view(), 0).unwrap();
    let (usage, tail) = (node.usage(), (-2f32.sqrt()).exp());
    assert!(node.firing_rates().iter().all(|rate| (rate - tail).abs() < 0.04));
    assert!((usage.fired as f32 / 20_000.0 - (1.0 - (1.0 - tail).powi(3))).abs() < 0.04);
    assert_eq!((usage.offered, usage.used, usage.in_use), (20_000, 20_000, 3));
}

#[test]
fn a_learning_curve_does_not_start_from_the_rows_that_seeded_it() {
    let rows = normal((20_000, 30), 0).powi(3);
    for recipe in
        [NodeRecipe::sparse(400, 2), NodeRecipe::spherical(60), NodeRecipe::spherical(400)]
    {
        let recipe = NodeRecipe { samples: Some(20_000), ..recipe };
        let node = Node::fit(&recipe, rows.view(), 0).unwrap();
        let curve = node.learning_curve();
        assert!(curve[0].1 < curve[curve.len() - 1].1, "{curve:?}");
    }
}

fn held_out(recipe: &Recipe, seed: u64, data: &dyn Source) -> HeldOut {
    Hierarchy::train(&Recipe { seed, ..recipe.clone() }, data).unwrap().layers()[0]
        .held_out()
        .unwrap()
}

#[test]
fn seeds_are_scored_on_the_same_patches() {
    let (photos, recipe) =
        (open(shipped("photos")), recipe(&["rule=sparse,neurons=64,patch=8,samples=200000"]));
    let scores = [0, 1, 2].map(|seed| held_out(&recipe, seed, &photos));
    let between = Spread::of(&scores.map(|score| score.error)).deviation;
    assert!(between < 0.002 && between < scores[0].error_standard_error.unwrap(), "{scores:?}");
}

#[test]
fn the_standard_error_is_the_spread_over_other_data_like_it() {
    // All the patches of an image are alike, so they say far less than as many of different images.
    let layer = LayerRecipe { remove_mean: Some(false), ..LayerRecipe::spherical(1).over(2, 2) };
    let mut recipe = Recipe::new([layer]);
    recipe.set_all(&["layer1.samples=160000", "layer1.eta=1"]).unwrap();
    let score = |seed| {
        let patches = normal((2000, 2, 2), seed) + 1.0;
        let images = Array3::from_shape_fn((2000, 8, 8), |(at, y, x)| patches[(at, y % 2, x % 2)]);
        held_out(&recipe, 0, &ArraySource::grey(images.view()).unwrap())
    };
    let scores = Vec::from_iter((0..30).map(score));
    let spread = Spread::of(&Vec::from_iter(scores.iter().map(|score| score.cosine))).deviation;
    let stated =
        Spread::of(&Vec::from_iter(scores.iter().map(|own| own.cosine_standard_error.unwrap())))
            .mean;
    assert!((0.7..1.4).contains(&(stated / spread)), "{stated} {spread}");
}

#[test]
fn the_held_out_error_is_that_of_fresh_rows() {
    let rows = normal((60_000, 10), 0).powi(3);
    let source = ArraySource::rows(rows.slice(s![..50_000, ..])).unwrap();
    let model =
        Hierarchy::train(&recipe(&["rule=sparse,neurons=15,nonzeros=2,samples=40000"]), &source)
            .unwrap();
    let (node, fresh) =
        (model.layers()[0].node(), unit_rows(rows.slice(s![50_000.., ..]).to_owned()));
    let left =
        (node.decode(&node.code(fresh.view()).unwrap()).unwrap() - &fresh).pow2().sum_axis(Axis(1));
    let stated = model.layers()[0].held_out().unwrap();
    assert!(
        (f64::from(left.mean().unwrap()) - stated.error).abs()
            < 3.0 * stated.error_standard_error.unwrap()
    );
    let cosine = f64::from(left.mapv(|left| (1.0 - left).sqrt()).mean().unwrap());
    assert!((cosine - stated.cosine).abs() < 3.0 * stated.cosine_standard_error.unwrap());
}

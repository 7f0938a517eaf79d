//! Variance components and the field, over planted sources.

use ndarray::{Array2, Axis, s};
use rand::RngExt;
use striate::{Node, NodeRecipe};

use crate::ica::{laplace, pooled_sources, pools_of};
use crate::support::{assert_close, assert_refused, normal, rng, unit_rows};

/// Laplacian rows whose log-scales are sparse sums of six patterns, those patterns, and their causes.
fn planted_variances(seed: u64) -> [Array2<f32>; 3] {
    let patterns = normal((6, 48), seed);
    let patterns =
        unit_rows(&patterns - &patterns.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1)));
    let mut rng = rng(seed + 100);
    let causes = laplace((10_000, 6), seed + 200)
        .mapv(|cause| if rng.random_bool(0.3) { 3.0 * cause } else { 0.0 });
    let log_scales = causes.dot(&patterns) + normal((10_000, 1), seed + 300) * 0.5;
    [laplace((10_000, 48), seed + 400) * log_scales.exp(), patterns, causes]
}

#[test]
fn planted_variance_components_are_recovered_on_every_seed() {
    for seed in 0..10 {
        let [rows, patterns, _] = planted_variances(seed);
        // Spare components must not split a pattern between them.
        let node =
            Node::fit(&NodeRecipe::variance(7 + seed as usize % 3), rows.view(), seed).unwrap();
        let cosines = patterns.dot(&node.features().t()).abs();
        assert!(
            cosines.rows().into_iter().all(|row| row.iter().any(|&cosine| cosine > 0.98)),
            "{seed}: {cosines}"
        );
        let costs = node.variance_costs().unwrap();
        assert!(costs.full < costs.contrast - 0.1 && costs.contrast < costs.fixed, "{costs:?}");
    }
}

#[test]
fn inferred_causes_follow_the_planted_ones_whatever_the_scale_and_signs() {
    let [rows, patterns, causes] = planted_variances(0);
    let recipe = NodeRecipe { passes: Some(12), ..NodeRecipe::variance(7) };
    let node = Node::fit(&recipe, rows.view(), 0).unwrap();
    let found = node.transform(rows.view()).unwrap().dot(&node.features()).dot(&patterns.t());
    let planted = causes.dot(&patterns).dot(&patterns.t());
    assert!((&found * &planted).sum() > 0.85 * (found.pow2().sum() * planted.pow2().sum()).sqrt());
    let other = Node::fit(&recipe, (&rows * -1e-12).view(), 0).unwrap();
    assert_close(&other.features(), &node.features(), 0.02);
    assert_refused(
        node.decode(&node.code(rows.slice(s![..2, ..])).unwrap()),
        &["variance components cannot be inverted"],
    );
}

#[test]
fn a_field_finds_planted_neighbours() {
    let pools = pools_of(NodeRecipe::topographic([8, 8], [3, 3]));
    let rows = pooled_sources(20_000, &pools, 0);
    let node = Node::fit(&NodeRecipe::field(0), rows.view(), 0).unwrap();
    let found = (node.neighbourhoods(8).unwrap() * &pools).sum() - 64.0;
    assert!(found >= 0.95 * 8.0 * 64.0, "{found}");
    let couplings = node.couplings().unwrap();
    assert!(couplings == couplings.t() && couplings.diag().iter().all(|&own| own == 0.0));
}

#[test]
fn hidden_units_take_up_planted_groups_and_stack() {
    let groups = pools_of(NodeRecipe::subspaces(4, 8));
    let rows = pooled_sources(10_000, &groups, 0);
    let lower = Node::fit(&NodeRecipe::field(8), rows.view(), 0).unwrap();
    // Each group leads some unit.
    let shares = lower.features().dot(&groups.t()).pow2() / 8.0;
    assert!(
        shares.columns().into_iter().all(|group| group.iter().any(|&share| share > 0.25)),
        "{shares}"
    );
    assert_refused(lower.neighbourhoods(8), &["hidden units"]);

    let passed_up = lower.transform(rows.view()).unwrap();
    let upper = Node::fit(&NodeRecipe::field(3), passed_up.view(), 0).unwrap();
    assert_eq!(
        [lower.recipe().probabilities, upper.recipe().probabilities],
        [Some(false), Some(true)]
    );
    assert!(upper.transform(passed_up.view()).unwrap().iter().all(|p| (0.0..=1.0).contains(p)));
}

#[test]
fn both_learn_on_from_statistics() {
    let [rows, patterns, _] = planted_variances(1);
    let likeness = |node: &Node| patterns.dot(&node.features().t()).pow2().sum();
    let brief = |recipe| NodeRecipe { passes: Some(1), min_rate: 0.001, ..recipe };
    let mut node =
        Node::fit(&brief(NodeRecipe::variance(7)), rows.slice(s![..500, ..]), 0).unwrap();
    let mut field = Node::fit(&brief(NodeRecipe::field(0)), rows.slice(s![..500, ..]), 0).unwrap();
    let before = [likeness(&node), field.couplings().unwrap().pow2().sum()];
    for part in rows.axis_chunks_iter(Axis(0), 500).cycle().take(60) {
        for node in [&mut node, &mut field] {
            let statistics = node.accumulate(part).unwrap();
            node.update(&statistics).unwrap();
        }
    }
    let after = [likeness(&node), field.couplings().unwrap().pow2().sum()];
    assert!(after[0] > 2.0 * before[0] && after[1] > 5.0 * before[1], "{before:?} to {after:?}");
}

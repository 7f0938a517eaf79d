use std::ops::ControlFlow;

use ndarray::{Array2, Axis, s};
use rand::RngExt;
use rand_distr::StandardNormal;
use striate::{Matrix, Node, NodeRecipe, OnlineNode};

use crate::support::*;

/// Signals that are each a few of `atoms`, with a little noise.
fn mixtures(
    atoms: &Array2<f32>,
    nonzeros: usize,
    count: usize,
    positive: bool,
    seed: u64,
) -> Array2<f32> {
    let (mut signals, mut rng) = (normal((count, atoms.ncols()), seed + 50) * 0.01, rng(seed + 60));
    for mut signal in signals.rows_mut() {
        for atom in rand::seq::index::sample(&mut rng, atoms.nrows(), nonzeros) {
            let weight: f32 = rng.sample(StandardNormal);
            signal.scaled_add(if positive { weight.abs() } else { weight }, &atoms.row(atom));
        }
    }
    signals
}

fn recovered(atoms: &Array2<f32>, node: &Node) -> usize {
    let cosines = atoms.dot(&node.features().t());
    cosines.rows().into_iter().filter(|row| row.iter().any(|cosine| cosine.abs() > 0.99)).count()
}

fn short(recipe: NodeRecipe) -> NodeRecipe {
    NodeRecipe { samples: Some(30_000), ..recipe }
}

fn fit_from(recipe: &NodeRecipe, rows: &Array2<f32>, start: &Array2<f32>) -> striate::Result<Node> {
    Node::fit_with(recipe, rows.view(), 0, Some(start.view()), |_| ControlFlow::Continue(()))
}

#[test]
fn planted_atoms_are_recovered_on_every_seed() {
    for seed in 0..8 {
        let atoms = unit_rows(normal((128, 64), seed));
        let node = Node::fit(
            &NodeRecipe::sparse(128, 4),
            mixtures(&atoms, 4, 20_000, false, seed).view(),
            seed,
        )
        .unwrap();
        assert!(recovered(&atoms, &node) >= 126, "seed {seed}: {}", recovered(&atoms, &node));
    }
}

#[test]
fn so_are_they_by_the_lasso_and_with_a_third_of_the_values_missing() {
    let atoms = unit_rows(normal((32, 48), 1));
    let signals = mixtures(&atoms, 2, 10_000, false, 1);
    assert!(
        recovered(&atoms, &Node::fit(&NodeRecipe::lasso(32, 0.1), signals.view(), 0).unwrap())
            >= 31
    );

    let observed = normal(signals.dim(), 2).mapv(|value| value > -0.43);
    let gappy = &signals + &observed.mapv(|seen| if seen { 0.0 } else { f32::NAN });
    let masked = Matrix::masked(gappy.view(), observed.view());
    assert!(recovered(&atoms, &Node::fit(&NodeRecipe::sparse(32, 2), masked, 0).unwrap()) >= 31);
    assert_refused(Node::fit(&NodeRecipe::spherical(32), masked, 0), &["mask", "sparse rule"]);
}

#[test]
fn positive_atoms_stay_positive_and_find_positive_parts() {
    let atoms = unit_rows(normal((16, 40), 3).mapv(|value| (value - 0.5).max(0.0)));
    let recipe = NodeRecipe { positive: true, positive_atoms: true, ..NodeRecipe::sparse(16, 2) };
    let node = Node::fit(&recipe, mixtures(&atoms, 2, 5000, true, 3).view(), 0).unwrap();
    assert!(recovered(&atoms, &node) >= 15 && node.features().iter().all(|&weight| weight >= 0.0));
}

#[test]
fn the_lateral_and_feedback_weights_are_sums_over_the_codes() {
    let (start, rows) = (unit_rows(normal((10, 6), 0)), normal((200, 6), 1) * 30.0);
    let recipe = NodeRecipe {
        batch: Some(200),
        samples: Some(200),
        recruit: false,
        ..NodeRecipe::sparse(10, 3)
    };
    let codes = striate::Dictionary::new(start.view())
        .unwrap()
        .code(rows.view(), recipe.coder())
        .unwrap()
        .to_dense();
    let node = fit_from(&recipe, &rows, &start).unwrap();
    assert_close(&node.lateral().unwrap(), &codes.t().dot(&codes), 1.0);
    assert_close(&node.feedback().unwrap(), &codes.t().dot(&rows), 1.0);
    assert_close(
        &node.firing_rates(),
        &codes.mapv(|weight| f32::from(weight != 0.0)).mean_axis(Axis(0)).unwrap(),
        1e-6,
    );

    let (mut whole, mut halves) = (node.clone(), node);
    let statistics = whole.accumulate(rows.view()).unwrap();
    whole.update(&statistics).unwrap();
    let mut statistics = halves.accumulate(rows.slice(s![..70, ..])).unwrap();
    statistics.merge(&halves.accumulate(rows.slice(s![70.., ..])).unwrap()).unwrap();
    halves.update(&statistics).unwrap();
    assert_close(&halves.features(), &whole.features(), 1e-4);
}

#[test]
fn dead_and_duplicate_atoms_are_reseeded_from_the_data_and_counted() {
    let mut in_plane = normal((2000, 50), 0);
    in_plane.slice_mut(s![.., 2..]).fill(0.0);
    let node = fit_from(
        &short(NodeRecipe::sparse(3, 2)),
        &in_plane,
        &Array2::eye(50).select(Axis(0), &[0, 1, 49]),
    )
    .unwrap();
    assert!(node.usage().replaced >= 1 && node.features().column(49).sum() == 0.0);

    let atoms = unit_rows(normal((8, 20), 4));
    let node = fit_from(
        &short(NodeRecipe::sparse(8, 1)),
        &mixtures(&atoms, 1, 2000, false, 4),
        &atoms.select(Axis(0), &[0; 8]),
    )
    .unwrap();
    assert!(node.usage().replaced >= 7 && recovered(&atoms, &node) == 8);
}

#[test]
fn neither_scale_nor_order_nor_layout_nor_threads_matter() {
    let atoms = unit_rows(normal((12, 20), 5));
    let signals = mixtures(&atoms, 2, 3000, false, 5);
    let fit =
        |rows: &Array2<f32>| Node::fit(&short(NodeRecipe::sparse(12, 2)), rows.view(), 1).unwrap();
    let expected = on_threads(1, || fit(&signals)).features();
    for scale in [0.01, 1e-30, 1e30] {
        assert_close(&fit(&(&signals * scale)).features(), &expected, 5e-3);
    }
    assert!(
        [2, 7].iter().all(|&threads| on_threads(threads, || fit(&signals)).features() == expected)
    );
    assert!(other_layouts(&signals).iter().all(|layout| fit(layout).features() == expected));

    let sorted = Array2::from_shape_fn((60_000, 20), |(row, column)| atoms[(row / 5000, column)])
        + normal((60_000, 20), 6) * 0.01;
    assert_eq!(
        recovered(&atoms, &Node::fit(&short(NodeRecipe::sparse(12, 1)), sorted.view(), 0).unwrap()),
        12
    );
}

#[test]
fn how_a_stream_is_cut_up_changes_nothing() {
    let rows = normal((3000, 8), 7);
    let learn = |edges: &[usize]| {
        let mut online = OnlineNode::new(&NodeRecipe::sparse(10, 2), 8, 0).unwrap();
        edges
            .windows(2)
            .for_each(|edge| online.learn(rows.slice(s![edge[0]..edge[1], ..])).unwrap());
        online.node().unwrap().features()
    };
    assert_eq!(learn(&[0, 1, 100]), learn(&[0, 50, 100]));
    assert_eq!(learn(&[0, 3000]), learn(&[0, 7, 600, 601, 3000]));
}

#[test]
fn learning_that_cannot_work_says_why() {
    let mut rows = Array2::zeros((10, 2));
    rows[(9, 0)] = 1.0;
    assert_refused(
        Node::fit(&short(NodeRecipe::sparse(2, 1)), rows.view(), 0),
        &["only 1 direction"],
    );
    assert_refused(
        Node::fit(&short(NodeRecipe::lasso(1, 5.0)), rows.view(), 0),
        &["alpha", "empty"],
    );
    assert_refused(
        Node::fit(&NodeRecipe { nonzeros: Some(2), ..NodeRecipe::spherical(1) }, rows.view(), 0),
        &["nonzeros", "rule = sparse"],
    );
    assert_refused(
        fit_from(&NodeRecipe::sparse(2, 1), &rows, &Array2::eye(3)),
        &["[3, 3]", "[2, 2]"],
    );
}

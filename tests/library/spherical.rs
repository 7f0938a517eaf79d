use ndarray::{Array1, Array2, Axis, array, concatenate, s};
use rand::RngExt;
use striate::{Node, NodeRecipe, OnlineNode, nearest};

use crate::support::*;

/// Unit centres, and rows that are a centre with noise or else an outlier uniform on the sphere.
fn planted(
    clusters: usize,
    inputs: usize,
    rows: usize,
    outliers: f64,
    seed: u64,
) -> (Array2<f32>, Array2<f32>) {
    let centres = unit_rows(normal((clusters, inputs), seed));
    let (mut data, mut rng) = (normal((rows, inputs), seed + 100), rng(seed + 200));
    for mut row in data.rows_mut() {
        if !rng.random_bool(outliers) {
            row *= 0.05;
            row += &centres.row(rng.random_range(0..clusters));
        }
    }
    (centres, data)
}

fn worst_degrees(centres: &Array2<f32>, node: &Node) -> f32 {
    let cosines = centres
        .dot(&node.features().t())
        .fold_axis(Axis(1), -1.0f32, |best, &cosine| best.max(cosine));
    cosines.fold(1.0f32, |worst, &cosine| worst.min(cosine)).acos().to_degrees()
}

fn short(neurons: usize) -> NodeRecipe {
    NodeRecipe { samples: Some(20_000), ..NodeRecipe::spherical(neurons) }
}

#[test]
fn planted_centres_are_found_among_as_many_outliers() {
    for seed in 0..8 {
        let (centres, data) = planted(8, 16, 20_000, 0.5, seed);
        let node = Node::fit(&NodeRecipe::spherical(8), data.view(), seed).unwrap();
        assert!(
            worst_degrees(&centres, &node) < 1.0,
            "seed {seed}: {}",
            worst_degrees(&centres, &node)
        );
    }
}

#[test]
fn it_is_the_thresholds_that_keep_outliers_out() {
    let (centres, data) = planted(8, 16, 20_000, 0.5, 0);
    let without =
        Node::fit(&NodeRecipe { eta: 1.0, ..NodeRecipe::spherical(8) }, data.view(), 0).unwrap();
    assert!(worst_degrees(&centres, &without) > 3.0);
}

#[test]
fn a_large_node_that_grows_by_splitting_misses_no_cluster() {
    let (centres, data) = planted(100, 64, 30_000, 0.0, 1);
    let node = Node::fit(&NodeRecipe::spherical(100), data.view(), 0).unwrap();
    assert!(worst_degrees(&centres, &node) < 8.0);
    assert_eq!(node.usage().in_use, 100);
}

#[test]
fn the_thesis_setting_follows_its_equations() {
    let (neurons, eta, rows) = (5, 0.05, unit_rows(normal((1500, 6), 3).mapv(f32::abs)));
    let mut weights = Array2::from_elem((neurons, 6), 1.0 / 6f64.sqrt());
    let (mut thresholds, mut fired) = (Array1::<f64>::ones(neurons), 0);
    for (t, x) in rows.mapv(f64::from).rows().into_iter().enumerate() {
        let activations = weights.dot(&x);
        let winner = (0..neurons)
            .fold(0, |best, j| if activations[j] > activations[best] { j } else { best });
        let fires = activations[winner] > thresholds[winner];
        thresholds *= 1.0 - eta;
        if fires {
            let rate = 0.1 / (1.0 + t as f64 / 1e6);
            let moved = (1.0 - rate) * &weights.row(winner) + rate * &x;
            weights.row_mut(winner).assign(&(&moved / moved.dot(&moved).sqrt()));
            thresholds[winner] = activations[winner];
            fired += 1;
        }
    }

    let mut online =
        OnlineNode::new(&NodeRecipe { eta, ..NodeRecipe::spherical(neurons) }.thesis(), 6, 0)
            .unwrap();
    online.learn(rows.view()).unwrap();
    let node = online.node().unwrap();
    assert_eq!(node.usage().fired, fired);
    assert_close(&node.features(), &weights.mapv(|value| value as f32), 1e-5);
    assert_close(&node.thresholds().unwrap(), &thresholds.mapv(|value| value as f32), 1e-5);
}

#[test]
fn how_a_stream_is_cut_up_changes_nothing() {
    let rows = normal((5000, 12), 4);
    for recipe in
        [NodeRecipe::spherical(5), NodeRecipe { samples: Some(5000), ..NodeRecipe::spherical(70) }]
    {
        let learn = |cuts: &[usize], len: usize| {
            let mut online = OnlineNode::new(&recipe, 12, 1).unwrap();
            let edges = [&[0], cuts, &[len]].concat();
            for edge in edges.windows(2) {
                online.learn(rows.slice(s![edge[0]..edge[1], ..])).unwrap();
                let _ = online.node();
            }
            online.node().unwrap().features()
        };
        assert_eq!(learn(&[1], 100), learn(&[50], 100));
        assert_eq!(learn(&[], 5000), learn(&[1, 511, 513, 513, 2000, 4999], 5000));
    }
}

#[test]
fn a_floor_under_the_rate_follows_a_drifting_stream() {
    let turning = Array2::from_shape_fn((40_000, 2), |(t, axis)| {
        (t as f32 / 20_000.0 + axis as f32 * std::f32::consts::FRAC_PI_2).sin()
    });
    let lag = |min_rate| {
        let mut online =
            OnlineNode::new(&NodeRecipe { min_rate, ..NodeRecipe::spherical(1) }, 2, 0).unwrap();
        online.learn(turning.view()).unwrap();
        online.node().unwrap().features().row(0).dot(&turning.row(39_999)).min(1.0).acos()
    };
    assert!(lag(0.02) < 0.02 && lag(0.0) > 0.1);
}

#[test]
fn a_neuron_that_the_data_has_left_is_moved_and_counted() {
    let mut online = OnlineNode::new(&NodeRecipe::spherical(3), 50, 0).unwrap();
    online.learn(Array2::eye(50).slice(s![49.., ..]).broadcast((200, 50)).unwrap()).unwrap();
    let mut in_plane = normal((30_000, 50), 5);
    in_plane.slice_mut(s![.., 2..]).fill(0.0);
    in_plane.mapv_inplace(f32::abs);
    online.learn(in_plane.view()).unwrap();
    let node = online.node().unwrap();
    assert!(node.usage().replaced >= 1 && node.usage().in_use == 3);
    assert!(node.features().column(49).iter().all(|weight| weight.abs() < 0.01));
}

#[test]
fn neither_scale_nor_layout_nor_threads_matter() {
    let (_, data) = planted(6, 20, 3000, 0.1, 2);
    let fit = |rows: &Array2<f32>, neurons| {
        Node::fit(&short(neurons), rows.view(), 9).unwrap().features()
    };
    for scale in [0.01, 1e-30, 1e30] {
        assert_close(&fit(&(&data * scale), 6), &fit(&data, 6), 2e-3);
    }
    let expected = on_threads(1, || fit(&data, 90));
    for layout in other_layouts(&data) {
        assert_eq!(fit(&layout, 90), expected);
    }
    for threads in [2, 7] {
        assert_eq!(on_threads(threads, || fit(&data, 90)), expected);
    }
}

#[test]
fn a_short_run_on_sorted_rows_draws_from_them_all() {
    let centres = unit_rows(normal((5, 16), 6));
    let sorted =
        Array2::from_shape_fn((50_000, 16), |(row, column)| centres[(row / 10_000, column)])
            + normal((50_000, 16), 7) * 0.05;
    let node = Node::fit(
        &NodeRecipe { samples: Some(4000), ..NodeRecipe::spherical(5) },
        sorted.view(),
        0,
    )
    .unwrap();
    assert!(worst_degrees(&centres, &node) < 4.0);
    assert_eq!(node.usage().offered, 4000);
}

#[test]
fn as_many_neurons_as_directions_find_each() {
    for neurons in [1, 2, 40, 100] {
        let rows = normal((neurons, 30), 8);
        let node = Node::fit(&NodeRecipe::spherical(neurons), rows.view(), 0).unwrap();
        assert!(
            node.nearest(rows.view()).unwrap().cosine.iter().all(|&cosine| cosine > 0.999),
            "{neurons}"
        );
    }
}

#[test]
fn bad_rows_are_refused_by_name() {
    let mut rows = Array2::zeros((10, 2));
    assert_refused(Node::fit(&short(2), rows.view(), 0), &["blank"]);
    rows[(9, 0)] = 1.0;
    assert_refused(Node::fit(&short(2), rows.view(), 0), &["only 1 direction"]);
    rows[(4, 1)] = f32::NAN;
    assert_refused(Node::fit(&short(2), rows.view(), 0), &["NaN", "row 4, column 1"]);
    assert_refused(nearest(rows.view(), Array2::eye(2).view()), &["NaN", "row 4, column 1"]);
    assert_refused(nearest(Array2::eye(2).view(), rows.view()), &["features", "row 4, column 1"]);
    assert_refused(nearest(Array2::eye(3).view(), Array2::eye(2).view()), &["[3, 3]", "2 columns"]);
    assert_refused(
        Node::fit(&NodeRecipe { eta: f64::NAN, ..short(1) }, Array2::eye(2).view(), 0),
        &["eta"],
    );
}

#[test]
fn nearest_is_the_greatest_cosine_in_any_layout() {
    let (mut rows, features) = (normal((500, 37), 1), normal((101, 37), 2) * 7.0);
    rows.row_mut(3).fill(0.0);
    let cosines = unit_rows(rows.clone()).dot(&unit_rows(features.clone()).t());
    let found = nearest(rows.view(), features.view()).unwrap();
    assert_close(
        &found.cosine,
        &cosines.fold_axis(Axis(1), -1.0f32, |best, &cosine| best.max(cosine)),
        1e-5,
    );
    assert!(
        (0..500).all(|row| (cosines[(row, found.index[row])] - found.cosine[row]).abs() < 1e-5)
    );
    for (rows, features) in other_layouts(&rows).iter().zip(&other_layouts(&features)) {
        assert_eq!(nearest(rows.view(), features.view()).unwrap(), found);
    }
}

#[test]
fn whitening_drops_a_null_direction_and_ignores_repetition() {
    let rows = normal((2000, 8), 1).dot(&normal((8, 8), 2));
    let rows = &rows - &rows.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let recipe = NodeRecipe { whiten: true, whiten_floor: 0.0, ..short(4) };
    let node = Node::fit(&recipe, rows.view(), 0).unwrap();
    let whitening = node.whitening().unwrap();
    assert_eq!(whitening.rank(), 7);
    let white = (&rows - &whitening.mean()).dot(&whitening.matrix());
    assert_close(&(white.t().dot(&white) / 2000.0), &(Array2::eye(8) - 0.125), 1e-3);
    assert_close(&(white.dot(&whitening.inverse()) + whitening.mean()), &rows, 1e-3);
    assert_close(
        &node.activations(rows.view()).unwrap(),
        &unit_rows(white).dot(&node.features().t()),
        1e-4,
    );

    let twice = Node::fit(&recipe, concatenate![Axis(0), rows, rows].view(), 0).unwrap();
    assert_close(&twice.whitening().unwrap().matrix(), &whitening.matrix(), 1e-4);
}

#[test]
fn merged_statistics_move_each_feature_towards_its_inputs() {
    let recipe = NodeRecipe { eta: 1.0, min_rate: 1.0, ..short(2) };
    let mut node = Node::fit(&recipe, Array2::eye(2).view(), 0).unwrap();
    let mut statistics =
        node.clone().accumulate(array![[0.0, 0.0], [8.0, 6.0], [0.0, 1.0]].view()).unwrap();
    statistics
        .merge(&node.clone().accumulate(array![[0.0, 2.0], [0.0, 3.0], [1.0, 0.0]].view()).unwrap())
        .unwrap();
    node.update(&statistics).unwrap();
    let expected = unit_rows(array![[1.8, 0.6], [0.0, 1.0]]);
    assert!(worst_degrees(&expected, &node) < 0.1, "{}", node.features());
    assert_eq!(node.usage().offered, 20_006);
}

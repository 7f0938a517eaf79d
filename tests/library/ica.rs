//! ICA, subspaces and maps, as nodes over planted mixtures.

use std::ops::ControlFlow;

use ndarray::{Array2, Axis, s};
use rand::RngExt;
use striate::{Error, Hierarchy, Matrix, Node, NodeRecipe, OnlineNode, Penalty};

use crate::support::{assert_close, assert_refused, normal, on_threads, other_layouts, rng};

pub fn laplace(shape: (usize, usize), seed: u64) -> Array2<f32> {
    let mut rng = rng(seed);
    Array2::from_shape_simple_fn(shape, || {
        (rng.random_range(1e-9..1.0f32) / rng.random_range(1e-9..1.0f32)).ln()
    })
}

/// Sources that are in turn Laplacian and uniform, their mixture, and what each adds to it.
fn mixture(len: usize, sources: usize, seed: u64) -> (Array2<f32>, Array2<f32>) {
    let (mut planted, mut rng) = (laplace((len, sources), seed) / 2f32.sqrt(), rng(!seed));
    planted.slice_mut(s![.., ..;2]).mapv_inplace(|_| rng.random_range(-1.732..1.732));
    let mixing = normal((sources, sources), seed + 1);
    (planted.dot(&mixing) + 3.0, mixing)
}

/// 0 if the filters undo the mixing up to order and scale, and at most 1.
fn amari(node: &Node, mixing: &Array2<f32>) -> f32 {
    let sizes = node.unmixing().unwrap().dot(&mixing.t()).abs();
    let excess = |axis| {
        sizes
            .map_axis(Axis(axis), |line| line.sum() / line.fold(0.0f32, |a, &b| a.max(b)) - 1.0)
            .sum()
    };
    (excess(0) + excess(1)) / (2 * sizes.nrows() * (sizes.nrows() - 1)) as f32
}

#[test]
fn sub_and_super_gaussian_sources_are_unmixed_in_few_passes() {
    for (sources, seed) in [(2, 0), (4, 1), (7, 2), (16, 3), (40, 4)] {
        let (rows, mixing) = mixture(10_000, sources, seed);
        for recipe in [NodeRecipe::ica(sources), NodeRecipe::infomax(sources)] {
            let node = Node::fit(&recipe, rows.view(), seed).unwrap();
            let end = node.convergence().unwrap();
            assert!(end.converged && end.passes < 30, "{end:?}");
            assert!(amari(&node, &mixing) < 0.015, "{sources}: {}", amari(&node, &mixing));
            let found = node.transform(rows.view()).unwrap();
            assert_close(&found.std_axis(Axis(0), 0.0), &ndarray::Array1::ones(sources), 1e-3);
            assert_close(&node.inverse_transform(found.view()).unwrap(), &rows, 0.01);
            assert_close(
                &found,
                &(&rows - &node.mean().unwrap()).dot(&node.unmixing().unwrap().t()),
                0.01,
            );
        }
    }
}

#[test]
fn wide_rows_keep_their_strongest_directions_without_a_covariance() {
    let (sources, mixing) = (laplace((1500, 6), 0), normal((6, 2500), 1));
    let clean = sources.dot(&mixing) + 50.0;
    // Among the noisy rows there are far more directions than are carried, and among the clean fewer.
    for rows in [&clean + normal(clean.dim(), 2), clean.clone()] {
        let fit = |threads| on_threads(threads, || Node::fit(&NodeRecipe::ica(6), rows.view(), 0));
        let node = fit(3).unwrap();
        assert!(node.convergence().unwrap().rank < 50 && amari(&node, &mixing) < 0.03);
        let found = node.transform(rows.view()).unwrap();
        assert_close(&(found.t().dot(&found) / 1500.0), &Array2::eye(6), 1e-3);
        let error = (node.inverse_transform(found.view()).unwrap() - &clean).pow2().mean().unwrap();
        assert!(error < 0.01, "{error}");
        assert_eq!(fit(1).unwrap().unmixing(), node.unmixing());
    }
}

#[test]
fn infomax_ends_where_its_likelihood_is_stationary() {
    // Sources that share some noise, so that the most likely outputs are not uncorrelated.
    let rows =
        (laplace((20_000, 2), 0).powi(3) + normal((20_000, 1), 1) * 4.0).dot(&normal((2, 2), 2));
    let found =
        Node::fit(&NodeRecipe::infomax(2), rows.view(), 0).unwrap().transform(rows.view()).unwrap();
    assert!((found.column(0).dot(&found.column(1)) / 20_000.0).abs() > 0.01);
    let mut scaled = found;
    for _ in 0..200 {
        let fit = (scaled.mapv(|y| y * (y / 2.0).tanh())).mean_axis(Axis(0)).unwrap();
        scaled /= &fit.sqrt();
    }
    let moment = scaled.mapv(|y| (y / 2.0).tanh()).t().dot(&scaled) / 20_000.0;
    assert_close(&moment, &Array2::eye(2), 1e-3);
}

#[test]
fn weak_sources_are_not_left_tangled() {
    let distance = |seed| {
        let mut rng = rng(seed);
        let logistic = Array2::from_shape_simple_fn((10_000, 64), || {
            (1.0 / rng.random_range(1e-6..0.999_999f32) - 1.0).ln()
        });
        let mixing = normal((64, 64), seed);
        let node = Node::fit(&NodeRecipe::ica(64), logistic.dot(&mixing).view(), seed).unwrap();
        amari(&node, &mixing)
    };
    // About one start in ten still ends with a pair mixed.
    let distances = Vec::from_iter((0..5).map(distance));
    assert!(distances.iter().filter(|&&own| own < 0.022).count() >= 4, "{distances:?}");
}

#[test]
fn deficient_rank_gives_fewer_neurons_and_ordinary_weights() {
    let rows = laplace((3000, 8), 0) + 100.0;
    let centred = &rows - &rows.mean_axis(Axis(1)).unwrap().insert_axis(Axis(1));
    let repeated = rows.select(Axis(1), &[0, 1, 2, 0, 1, 2, 3, 3]);
    let mut constant = rows.clone();
    constant.column_mut(2).fill(7.7);
    let far = laplace((3000, 3), 1).dot(&normal((3, 8), 2)) + 1e4;
    for (rows, rank) in [(centred, 7), (repeated, 4), (constant, 7), (far, 3)] {
        let node = Node::fit(&NodeRecipe::ica(8), rows.view(), 0).unwrap();
        assert_eq!(
            (node.neurons(), node.recipe().neurons, node.convergence().unwrap().rank),
            (rank, rank, rank)
        );
        assert!(node.unmixing().unwrap().iter().all(|weight| weight.abs() < 3.0));
        assert_refused(
            Node::fit(&NodeRecipe::topographic([2, 4], [1, 3]), rows.view(), 0),
            &[&format!("{rank} directions"), "8 neurons"],
        );
        assert_eq!(
            Node::fit(&NodeRecipe::subspaces(4, 2), rows.view(), 0).unwrap().neurons(),
            rank / 2 * 2
        );
    }
    assert_refused(
        Node::fit(&NodeRecipe::ica(2), Array2::ones((50, 2)).view(), 0),
        &["0 directions"],
    );
    assert_refused(Node::fit(&NodeRecipe::ica(2), Array2::zeros((50, 2)).view(), 0), &["blank"]);
}

#[test]
fn scale_layout_order_and_threads_change_nothing() {
    let (rows, mixing) = mixture(4000, 6, 0);
    let fit = |rows: &Array2<f32>| Node::fit(&NodeRecipe::ica(6), rows.view(), 0).unwrap();
    let usual = fit(&rows);
    for scale in [2f32.powi(-90), 2f32.powi(90)] {
        assert_close(
            &fit(&(&rows * scale)).transform((&rows * scale).view()).unwrap(),
            &usual.transform(rows.view()).unwrap(),
            1e-3,
        );
    }
    other_layouts(&rows).iter().for_each(|rows| assert_eq!(fit(rows).unmixing(), usual.unmixing()));
    let units = ndarray::array![1.0, 300.0, 1e-3, 1.0, 1.0, 200.0];
    assert!(amari(&fit(&(&rows * &units)), &(&mixing * &units)) < 0.025);

    let wide = laplace((3000, 100), 1);
    for recipe in [
        NodeRecipe::infomax(100),
        NodeRecipe::topographic([10, 10], [3, 3]),
        NodeRecipe::variance(5),
        NodeRecipe::field(5),
    ] {
        let recipe = NodeRecipe { passes: Some(8), ..recipe };
        let bytes = |threads| {
            on_threads(threads, || {
                Hierarchy::from(Node::fit(&recipe, wide.view(), 3).unwrap()).to_bytes()
            })
        };
        assert!(bytes(1) == bytes(2) && bytes(1) == bytes(7));
    }
}

#[test]
fn running_out_of_passes_is_reported_and_saved() {
    let recipe = NodeRecipe { passes: Some(3), ..NodeRecipe::ica(30) };
    let node = Node::fit(&recipe, mixture(3000, 30, 0).0.view(), 0).unwrap();
    let end = node.convergence().unwrap();
    assert!(!end.converged && end.passes == 3 && end.gradient > end.tolerance);
    let loaded = Hierarchy::from_bytes(&Hierarchy::from(node).to_bytes()).unwrap();
    assert_eq!(loaded.layers()[0].node().convergence(), Some(end));
}

/// Gaussian sources whose variances are shared as `pools` says.
pub fn pooled_sources(len: usize, pools: &Array2<f32>, seed: u64) -> Array2<f32> {
    let variances = laplace((len, pools.nrows()), seed).abs().powi(4).dot(pools);
    normal((len, pools.ncols()), !seed) * variances.sqrt()
}

pub fn pools_of(recipe: NodeRecipe) -> Array2<f32> {
    let rows = normal((400, recipe.neurons), 0);
    Node::fit(&NodeRecipe { passes: Some(1), ..recipe }, rows.view(), 0).unwrap().pools().unwrap()
}

#[test]
fn planted_subspaces_and_maps_are_recovered() {
    let log = NodeRecipe { penalty: Some(Penalty::Log), ..NodeRecipe::subspaces(4, 3) };
    let ring = NodeRecipe::topographic([1, 16], [1, 3]);
    let own = NodeRecipe::with_neighbourhoods(pools_of(ring.clone()).view());
    for recipe in
        [NodeRecipe::subspaces(6, 4), log, ring, own, NodeRecipe::topographic([6, 6], [3, 3])]
    {
        let (pools, neurons) = (pools_of(recipe.clone()), recipe.neurons);
        let (planted, mixing) = (pooled_sources(20_000, &pools, 1), normal((neurons, neurons), 2));
        let rows = (&planted / &planted.std_axis(Axis(0), 0.0)).dot(&mixing);
        // A torus has local minima with a fault line, which about one start in three ends in.
        let starts = if recipe.map() == Some([6, 6]) { 0..4 } else { 0..1 };
        let objective = |node: &Node| node.convergence().unwrap().objective;
        let fits = starts.map(|seed| Node::fit(&recipe, rows.view(), seed).unwrap());
        let node = fits.min_by(|a, b| objective(a).total_cmp(&objective(b))).unwrap();
        // Each pool that was found should span one that was planted.
        let shares = pools.dot(&node.unmixing().unwrap().dot(&mixing.t()).pow2()).dot(&pools.t())
            / pools.row(0).sum();
        assert!(
            shares.rows().into_iter().all(|row| row.iter().any(|&share| share > 0.95)),
            "{recipe:?}"
        );
        let expected = node.transform(rows.view()).unwrap().pow2().dot(&pools.t()).sqrt();
        assert_close(&node.energies(rows.view()).unwrap(), &expected, 1e-3);
    }
}

#[test]
fn rounds_of_merged_statistics_reach_the_fit_to_all_rows() {
    let (rows, mixing) = mixture(12_000, 8, 5);
    for recipe in [
        NodeRecipe::ica(8),
        NodeRecipe::infomax(8),
        NodeRecipe { penalty: Some(Penalty::Log), ..NodeRecipe::subspaces(8, 1) },
    ] {
        let rows = if recipe.penalty.is_some() {
            laplace((12_000, 8), 5).dot(&mixing)
        } else {
            rows.clone()
        };
        let mut node = Node::fit(&recipe, rows.slice(s![..500, ..]), 0).unwrap();
        let rounds = (1..40).find(|_| {
            // As on a cluster, the workers have only the model's bytes.
            let copy = Hierarchy::from_bytes(&Hierarchy::from(node.clone()).to_bytes()).unwrap();
            let mut parts = rows
                .axis_chunks_iter(Axis(0), 5000)
                .map(|part| copy.layers()[0].node().clone().accumulate(part).unwrap());
            let mut all = parts.next().unwrap();
            parts.for_each(|part| all.merge(&part).unwrap());
            node.update(&all).unwrap();
            node.convergence().unwrap().converged
        });
        let whole = Node::fit(&recipe, rows.view(), 0).unwrap();
        assert!(rounds.is_some() && amari(&node, &whole.mixing().unwrap()) < 1e-3, "{recipe:?}");
        assert!(
            (node.convergence().unwrap().objective - whole.convergence().unwrap().objective).abs()
                < 1e-4
        );
        assert_close(
            &node.unmixing().unwrap().dot(&node.mixing().unwrap().t()),
            &Array2::eye(8),
            1e-3,
        );
    }
    let mut other = Node::fit(&NodeRecipe::infomax(8), rows.view(), 0).unwrap();
    let mut node = Node::fit(&NodeRecipe::ica(8), rows.view(), 0).unwrap();
    assert_refused(node.update(&other.accumulate(rows.view()).unwrap()), &["another rule"]);
}

#[test]
fn a_stream_is_sampled_fairly_however_it_is_cut_and_a_node_learns_on() {
    let (mut rows, mixing) = mixture(30_000, 4, 6);
    let mut order: Vec<usize> = (0..rows.nrows()).collect();
    let early = Node::fit(&NodeRecipe::ica(4), rows.slice(s![..300, ..]), 0).unwrap();
    let mut resumed = OnlineNode::from(early.clone());
    resumed.learn(rows.view()).unwrap();
    assert!(amari(&resumed.node().unwrap(), &mixing) < 0.8 * amari(&early, &mixing));

    order.sort_by(|&a, &b| rows[(a, 0)].total_cmp(&rows[(b, 0)]));
    rows = rows.select(Axis(0), &order);
    let learn = |chunk| {
        let mut online =
            OnlineNode::new(&NodeRecipe { samples: Some(8000), ..NodeRecipe::ica(4) }, 4, 0)
                .unwrap();
        rows.axis_chunks_iter(Axis(0), chunk).for_each(|rows| online.learn(rows).unwrap());
        online.node().unwrap()
    };
    let node = learn(77);
    assert_eq!(node.unmixing(), learn(20_000).unmixing());
    assert_eq!((node.usage().offered, node.usage().used), (30_000, 8000));
    assert!(amari(&node, &mixing) < 0.02);
}

#[test]
fn progress_rises_to_its_total_and_can_stop_the_search() {
    let (rows, mut seen) = (mixture(3000, 10, 0).0, Vec::new());
    let watch = |progress: striate::Progress| {
        seen.push(progress.drawn);
        ControlFlow::Continue(())
    };
    Node::fit_with(&NodeRecipe::ica(10), rows.view(), 0, None, watch).unwrap();
    assert!(
        seen.len() > 10
            && seen.is_sorted()
            && seen.ends_with(&[3000])
            && seen[seen.len() - 2] < 3000
    );
    let stop = |progress: striate::Progress| {
        if progress.drawn > 500 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    assert!(matches!(
        Node::fit_with(&NodeRecipe::ica(10), rows.view(), 0, None, stop),
        Err(Error::Cancelled)
    ));
}

#[test]
fn bad_settings_and_data_are_refused_by_name() {
    let rows = laplace((200, 9), 0);
    let pools = |pools: Array2<f32>| NodeRecipe::with_neighbourhoods(pools.view());
    for (recipe, words) in [
        (pools(ndarray::array![[1.0, -0.5], [0.0, 1.0]]), ["-0.5 in row 0", "negative"]),
        (pools(ndarray::array![[1.0, 0.0]]), ["column 1", "in a pool"]),
        (NodeRecipe::topographic([4, 4], [3, 3]), ["16", "9 inputs"]),
        (NodeRecipe::topographic([3, 3], [3, 3]), ["window", "whole 3x3"]),
        (NodeRecipe { neurons: 8, ..NodeRecipe::topographic([2, 3], [1, 1]) }, ["found 8", "6"]),
        (NodeRecipe { neurons: 7, ..NodeRecipe::subspaces(2, 4) }, ["subspace", "7 neurons"]),
        (NodeRecipe { eta: 0.5, ..NodeRecipe::ica(3) }, ["eta", "spherical"]),
        (NodeRecipe { hidden: Some(2), ..NodeRecipe::ica(2) }, ["hidden", "rule = field"]),
        (NodeRecipe { tolerance: Some(f64::NAN), ..NodeRecipe::ica(3) }, ["tolerance", "NaN"]),
        (
            NodeRecipe { samples: Some(1 << 40), ..NodeRecipe::ica(3) },
            ["samples", "keeps them all"],
        ),
        (NodeRecipe { neurons: 5, ..NodeRecipe::field(0) }, ["9 inputs", "set hidden"]),
    ] {
        assert_refused(Node::fit(&recipe, rows.view(), 0), &words);
    }
    let observed = Array2::from_elem(rows.dim(), true);
    assert_refused(
        Node::fit(&NodeRecipe::ica(3), Matrix::masked(rows.view(), observed.view()), 0),
        &["mask"],
    );
    let node = Node::fit(&NodeRecipe::ica(9), (&rows * 1e-20).view(), 0).unwrap();
    assert_refused(node.transform((&rows * 1e30).view()), &["far larger"]);
}

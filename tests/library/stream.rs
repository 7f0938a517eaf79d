//! Hierarchies that learn from one frame at a time.

use ndarray::{Array2, Axis};
use striate::task::Tuning;
use striate::{
    Completion, Hierarchy, LayerRecipe, NodeRecipe, OnlineHierarchy, Recipe, Sample, Source,
};

use crate::support::{assert_close, assert_refused, normal, on_threads};
use crate::temporal::{complex_layer, drifting, tune};

fn frames(clip: &Sample) -> Vec<Sample> {
    clip.view().outer_iter().map(|frame| Sample::new(frame).unwrap()).collect()
}

fn watch(recipe: &Recipe, clips: &[Sample]) -> OnlineHierarchy {
    let mut online = OnlineHierarchy::new(recipe, frames(&clips[0])[0].shape()).unwrap();
    for clip in clips {
        online.cut();
        frames(clip).iter().for_each(|frame| drop(online.step(frame).unwrap()));
    }
    online
}

#[test]
fn it_learns_pools_from_a_stream_on_any_number_of_threads() {
    let clips: Vec<Sample> = (0..60).map(|clip| drifting(clip % 4, 12)).collect();
    let learn = || {
        watch(&Recipe::new([LayerRecipe { blank: 0.2, ..complex_layer() }]), &clips)
            .hierarchy()
            .unwrap()
    };
    let hierarchy = on_threads(1, learn);
    let (simple, pools) =
        (Tuning::of_simple(&hierarchy, 1).unwrap(), hierarchy.pools(1, 3).unwrap());
    let apart = |a: usize, b: usize| simple[a].angle_to(&simple[b]);
    for (at, pool) in pools.iter().enumerate() {
        assert!(pool.len() == 3 && pool.iter().all(|&member| apart(member, pool[0]) < 8.0));
        assert!(pools[..at].iter().all(|other| apart(other[0], pool[0]) > 35.0));
    }
    let score = hierarchy.prediction(1, &clips).unwrap();
    assert!(score.bits + 1.0 < score.baseline_bits, "{score:?}");
    assert!(
        on_threads(7, learn).to_bytes()
            == Hierarchy::from_bytes(&hierarchy.to_bytes()).unwrap().to_bytes()
    );
}

#[test]
fn answers_are_those_of_the_whole_clip_at_the_frames_where_fields_end() {
    // A batch that is never filled keeps the features still.
    let node = |neurons| NodeRecipe {
        samples: Some(1000),
        batch: Some(60_000),
        ..NodeRecipe::spherical(neurons)
    };
    let lower = LayerRecipe {
        padding: [1, 1, 1].into(),
        ..LayerRecipe::from(node(6)).over([4, 4, 3], [2, 2, 2])
    };
    let upper = LayerRecipe::from(node(5)).over([2, 2, 2], 1);
    let clip = Sample::new(normal((21, 12, 10, 2), 0).view()).unwrap();
    let hierarchy = Hierarchy::train(&Recipe::new([lower, upper]), &vec![clip.clone()]).unwrap();
    let (whole, mut online) =
        (hierarchy.output(2, &clip).unwrap(), OnlineHierarchy::resume(hierarchy).unwrap());
    for _ in 0..2 {
        for (time, frame) in frames(&clip).iter().enumerate() {
            let answer = online.step(frame).unwrap();
            assert_eq!(answer.is_some(), time >= 3 && time % 2 == 1);
            answer.inspect(|answer| {
                assert_close(
                    &answer.view(),
                    &whole.view().index_axis(Axis(0), (time - 3) / 2),
                    1e-5,
                )
            });
        }
        online.cut();
    }
}

#[test]
fn rows_are_steps_in_time_and_nothing_is_learned_across_a_cut() {
    let recipe =
        Recipe::new([LayerRecipe { transitions: true, ..LayerRecipe::spherical(3).over(1, 1) }]);
    let notes = tune(&[0, 1, 2], 3);
    let mut online = watch(&recipe, &vec![notes.clone(); 300]);
    let hierarchy = online.hierarchy().unwrap();
    let neurons: Vec<usize> = hierarchy.winners(1, &notes).unwrap().into_iter().flatten().collect();
    assert_eq!(hierarchy.transitions(1).unwrap().replay(neurons[0], 9).unwrap(), neurons);

    online.cut();
    online.step(&frames(&notes)[1]).unwrap();
    assert_eq!(online.expected(1).unwrap().unwrap().first(), Some(&Some(neurons[2])));
    assert_refused(
        online.step(&Sample::new(normal(4, 0).view()).unwrap()),
        &["frame", "4 values", "3 values"],
    );
}

#[test]
fn a_stream_of_digits_learns_to_complete_them() {
    let digits = striate::io::Dataset::digits();
    let layer = LayerRecipe {
        associate: true,
        remove_mean: Some(false),
        ..LayerRecipe::sparse(24, 3).over(7, 7)
    };
    let mut online = OnlineHierarchy::new(&Recipe::new([layer]), digits.shape(0)).unwrap();
    assert_refused(online.hierarchy(), &["layer 1", "nothing yet"]);
    (100..2500).for_each(|index| drop(online.step(&digits.read(index).unwrap()).unwrap()));

    let (hierarchy, hidden) =
        (online.hierarchy().unwrap(), Array2::from_shape_fn((28, 28), |(y, _)| y >= 14).into_dyn());
    let completer =
        hierarchy.completer(digits.shape(0), Some(hidden.view()), Completion::default()).unwrap();
    let error: f64 = (0..100)
        .map(|index| completer.complete(&digits.read(index).unwrap()).unwrap().squared_error())
        .sum();
    // Each pixel's mean has 0.07.
    assert!(error / (100.0 * 392.0) < 0.058, "{error}");
}

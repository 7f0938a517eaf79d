use ndarray::{Array1, Array2, ArrayView1, Axis, array};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use striate::{Coder, Dictionary, Matrix, Selection};

use crate::support::*;

fn code(atoms: &Array2<f32>, signals: &Array2<f32>, coder: Coder) -> Array2<f32> {
    Dictionary::new(atoms.view()).unwrap().code(signals.view(), coder).unwrap().to_dense()
}

/// The least-squares coefficients over some atoms, by Gaussian elimination, and the residual.
fn least_squares(
    atoms: &Array2<f64>,
    chosen: &[usize],
    x: ArrayView1<f64>,
) -> (Array1<f64>, Array1<f64>) {
    let basis = atoms.select(Axis(0), chosen);
    let (mut gram, mut solution) = (basis.dot(&basis.t()), basis.dot(&x));
    for pivot in 0..chosen.len() {
        for row in (0..chosen.len()).filter(|&row| row != pivot) {
            let (factor, pivot_row) =
                (gram[(row, pivot)] / gram[(pivot, pivot)], gram.row(pivot).to_owned());
            gram.row_mut(row).scaled_add(-factor, &pivot_row);
            solution[row] -= factor * solution[pivot];
        }
    }
    let solution = solution / gram.diag();
    let residual = &x - &solution.dot(&basis);
    (solution, residual)
}

fn naive_omp(
    atoms: &Array2<f64>,
    x: ArrayView1<f64>,
    nonzeros: usize,
    selection: Selection,
) -> Array1<f32> {
    let mut chosen = Vec::new();
    for _ in 0..nonzeros {
        let residual = least_squares(atoms, &chosen, x).1;
        let merit = |atom: usize| match selection {
            Selection::Classic => {
                atoms.row(atom).dot(&residual).powi(2) / atoms.row(atom).pow2().sum()
            }
            Selection::OrderRecursive => {
                -least_squares(atoms, &[&chosen[..], &[atom]].concat(), x).1.pow2().sum()
            }
        };
        let candidates = (0..atoms.nrows())
            .filter(|atom| !chosen.contains(atom))
            .map(|atom| (merit(atom), atom));
        chosen.push(candidates.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap().1);
    }
    let mut code = Array1::zeros(atoms.nrows());
    chosen
        .iter()
        .zip(least_squares(atoms, &chosen, x).0)
        .for_each(|(&atom, weight)| code[atom] = weight as f32);
    code
}

/// Atoms of assorted lengths that have much in common, signals, and a mask that is all true
/// unless `masked`. Signals are NaN where they are not observed.
fn problem(
    atoms: usize,
    inputs: usize,
    masked: bool,
    seed: u64,
) -> (Array2<f32>, Array2<f32>, Array2<bool>) {
    let lengths = normal((atoms, 1), seed + 1).mapv(|value| (0.5 * value).exp());
    let observed = normal((9, inputs), seed + 2).mapv(|value| !masked || value > -0.7);
    let signals =
        normal((9, inputs), seed + 3) + observed.mapv(|seen| if seen { 0.0 } else { f32::NAN });
    (unit_rows(normal((atoms, inputs), seed) + 0.7) * lengths, signals, observed)
}

/// The atoms and one signal in f64, with zeros where the signal is not observed.
fn as_seen(atoms: &Array2<f32>, signal: ArrayView1<f32>) -> (Array2<f64>, Array1<f64>) {
    let seen = signal.mapv(|value| f64::from(!value.is_nan()));
    (
        atoms.mapv(f64::from) * seen,
        signal.mapv(|value| if value.is_nan() { 0.0 } else { value.into() }),
    )
}

fn code_under(
    atoms: &Array2<f32>,
    signals: &Array2<f32>,
    observed: &Array2<bool>,
    coder: Coder,
) -> Array2<f32> {
    let matrix = if observed.iter().all(|&seen| seen) {
        signals.view().into()
    } else {
        Matrix::masked(signals.view(), observed.view())
    };
    let codes = Dictionary::new(atoms.view()).unwrap().code(matrix, coder).unwrap();
    assert!(
        (0..signals.nrows())
            .all(|row| codes.row(row).0.is_sorted_by(|a, b| a < b)
                && !codes.row(row).1.contains(&0.0))
    );
    codes.to_dense()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn pursuit_matches_a_naive_one(
        atoms in 20..90usize, inputs in 40..70usize, nonzeros in 1..19usize, masked: bool, classic: bool, seed in 0..1000u64,
    ) {
        let selection = if classic { Selection::Classic } else { Selection::OrderRecursive };
        let (atoms, signals, observed) = problem(atoms, inputs, masked, seed);
        let codes = code_under(&atoms, &signals, &observed, Coder::omp(nonzeros).selecting(selection));
        for (signal, found) in signals.rows().into_iter().zip(codes.rows()).take(3) {
            let (atoms, x) = as_seen(&atoms, signal);
            assert_close(&found, &naive_omp(&atoms, x.view(), nonzeros, selection), 2e-3);
        }
    }

    #[test]
    fn the_lasso_meets_its_optimality_conditions(
        atoms in 1..150usize, inputs in 1..50usize, alpha in prop::sample::select(vec![0.003, 0.05, 0.5, 2.0]),
        masked: bool, positive: bool, doubled: bool, seed in 0..1000u64,
    ) {
        let (mut atoms, signals, observed) = problem(atoms, inputs, masked, seed);
        if doubled {
            atoms = ndarray::concatenate![Axis(0), atoms, atoms];
        }
        let coder = Coder::lasso(alpha as f32);
        let codes = code_under(&atoms, &signals, &observed, if positive { coder.positive() } else { coder });
        for (signal, code) in signals.rows().into_iter().zip(codes.mapv(f64::from).rows()) {
            let (atoms, x) = as_seen(&atoms, signal);
            for (&pull, &weight) in atoms.dot(&(&x - &code.dot(&atoms))).iter().zip(code) {
                let slack = if weight != 0.0 { (pull - alpha * weight.signum()).abs() } else if positive { pull - alpha } else { pull.abs() - alpha };
                prop_assert!(slack < 1e-3 && (!positive || weight >= 0.0), "pull {pull} on weight {weight}");
            }
        }
    }

    #[test]
    fn positive_pursuit_ends_at_non_negative_least_squares(atoms in 1..60usize, inputs in 2..40usize, masked: bool, seed in 0..1000u64) {
        let (atoms, signals, observed) = problem(atoms, inputs, masked, seed);
        let codes = code_under(&atoms, &signals, &observed, Coder::omp(1000).positive());
        for (signal, code) in signals.rows().into_iter().zip(codes.mapv(f64::from).rows()) {
            let (atoms, x) = as_seen(&atoms, signal);
            for (&pull, &weight) in atoms.dot(&(&x - &code.dot(&atoms))).iter().zip(code) {
                prop_assert!(weight >= 0.0 && pull < 1e-2 && (weight == 0.0 || pull > -1e-2), "pull {pull} on weight {weight}");
            }
        }
    }

    #[test]
    fn a_bounded_pursuit_stops_at_the_first_atom_that_meets_it(bound in 0.01..6.0f32, seed in 0..1000u64) {
        let (atoms, signals, _) = problem(100, 30, false, seed);
        for (signal, found) in signals.axis_chunks_iter(Axis(0), 1).zip(code(&atoms, &signals, Coder::omp_within(bound)).rows()) {
            let error = |code: ArrayView1<f32>| (&signal - &code.dot(&atoms)).pow2().sum().sqrt();
            let nonzeros = found.iter().filter(|&&weight| weight != 0.0).count();
            prop_assert!(error(found) <= bound * 1.0001);
            if nonzeros > 1 {
                prop_assert!(error(code(&atoms, &signal.to_owned(), Coder::omp(nonzeros - 1)).row(0)) > bound * 0.98);
            }
        }
    }
}

#[test]
fn with_every_atom_allowed_it_is_least_squares() {
    let (atoms, signals, _) = problem(12, 30, false, 0);
    for (signal, found) in
        signals.rows().into_iter().zip(code(&atoms, &signals, Coder::omp(12)).rows())
    {
        let (atoms, x) = as_seen(&atoms, signal);
        assert_close(
            &found,
            &least_squares(&atoms, &Vec::from_iter(0..12), x.view()).0.mapv(|weight| weight as f32),
            1e-4,
        );
    }
    let (atoms, signals, _) = problem(40, 10, false, 0);
    assert_close(&code(&atoms, &signals, Coder::omp(99)).dot(&atoms), &signals, 1e-4);
}

fn every_coder(nonzeros: usize) -> [Coder; 5] {
    let omp = Coder::omp(nonzeros);
    [
        omp,
        omp.order_recursive(),
        omp.positive(),
        Coder::omp_within(0.0).at_most(nonzeros),
        Coder::lasso(0.0),
    ]
}

#[test]
fn scaling_a_signal_or_the_atoms_scales_the_code() {
    for coder in every_coder(3) {
        for (signal_scale, atom_scale) in
            [(1e-4, 1.0), (1e-30, 1.0), (1e30, 1.0), (1.0, 1e-25), (1e25, 1e25)]
        {
            let found = code(
                &(Array2::eye(3) * atom_scale),
                &(array![[3.0, 2.0, 1.0]] * signal_scale),
                coder,
            );
            assert_close(&(found * (atom_scale / signal_scale)), &array![[3.0, 2.0, 1.0]], 1e-5);
        }
    }
}

#[test]
fn awkward_atoms_give_the_right_codes() {
    let long = array![[10.0, 0.0], [0.6, 0.8]];
    assert_close(&code(&long, &array![[0.6, 0.8]], Coder::omp(1)), &array![[0.0, 1.0]], 1e-6);

    let duplicate = (array![[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]], array![[2.0, 1.0]], 2);
    let with_zero = (array![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]], array![[2.0, 1.0]], 3);
    let dependent = ndarray::concatenate![Axis(0), Array2::eye(4), array![[0.0, 1.0, 1.0, 0.0]]];
    let x = array![[0.0, 2.0, 1.0, 1.0]];
    for (atoms, x, nonzeros) in
        [duplicate, with_zero, (dependent.clone(), x.clone(), 4), (dependent, x, 5)]
    {
        for coder in every_coder(nonzeros) {
            assert_close(&code(&atoms, &x, coder).dot(&atoms), &x, 1e-5);
        }
    }
}

#[test]
fn the_bound_is_on_the_norm() {
    assert_eq!(
        code(&Array2::eye(2), &array![[0.1, 0.0]], Coder::omp_within(1.0)),
        array![[0.0, 0.0]]
    );
    assert_close(
        &code(&Array2::eye(2), &array![[1.0, 0.4]], Coder::omp_within(0.25)),
        &array![[1.0, 0.4]],
        1e-6,
    );
}

#[test]
fn nothing_to_code_gives_an_empty_code() {
    let dictionary = Dictionary::new(normal((5, 3), 0).view()).unwrap();
    let (ones, hidden) = (Array2::ones((1, 3)), Array2::from_elem((1, 3), false));
    for coder in every_coder(2).into_iter().chain([Coder::omp(5)]) {
        assert_eq!(dictionary.code(Array2::zeros((1, 3)).view(), coder).unwrap().nonzeros(), 0);
        assert_eq!(
            dictionary.code(Matrix::masked(ones.view(), hidden.view()), coder).unwrap().nonzeros(),
            0
        );
        assert_eq!(dictionary.code(Array2::zeros((0, 3)).view(), coder).unwrap().dim(), (0, 5));
    }
}

#[test]
fn a_code_is_the_same_alone_or_among_many_in_any_layout_on_any_threads() {
    let (atoms, signals) = (normal((150, 24), 0), normal((700, 24), 1));
    for coder in [Coder::omp(6), Coder::lasso(3.0)] {
        let together = on_threads(1, || code(&atoms, &signals, coder));
        assert_eq!(code(&atoms, &signals.select(Axis(0), &[333]), coder).row(0), together.row(333));
        assert_eq!(on_threads(7, || code(&atoms, &signals, coder)), together);
        for (atoms, signals) in other_layouts(&atoms).iter().zip(&other_layouts(&signals)) {
            assert_eq!(code(atoms, signals, coder), together);
        }
    }
}

#[test]
fn atoms_too_many_for_a_gram_matrix_still_give_planted_codes() {
    let atoms = normal((200_000, 96), 0);
    let signals = array![[3.0, -2.0]].dot(&atoms.select(Axis(0), &[7, 199_999]));
    let codes = Dictionary::new(atoms.view())
        .unwrap()
        .code(signals.broadcast((30, 96)).unwrap(), Coder::omp(4))
        .unwrap();
    assert_close(
        &codes.to_dense().select(Axis(1), &[7, 199_999]).row(29),
        &array![3.0, -2.0],
        1e-4,
    );
}

#[test]
fn bad_input_is_refused_by_name() {
    let dictionary = Dictionary::new(Array2::eye(2).view()).unwrap();
    let bad = array![[1.0, 2.0], [f32::INFINITY, 0.0]];
    assert_refused(dictionary.code(bad.view(), Coder::omp(1)), &["inf", "row 1, column 0"]);
    assert_refused(
        dictionary.code(
            Matrix::masked(bad.view(), Array2::from_elem((2, 2), true).view()),
            Coder::omp(1),
        ),
        &["row 1, column 0"],
    );
    assert_refused(
        dictionary.code(Matrix::masked(bad.view(), array![[true]].view()), Coder::omp(1)),
        &["mask", "[1, 1]", "[2, 2]"],
    );
    assert_refused(Dictionary::new(bad.view()), &["atoms", "row 1, column 0"]);
    assert_refused(dictionary.code(Array2::eye(2).view(), Coder::omp(0)), &["nonzeros"]);
    assert_refused(dictionary.code(Array2::eye(2).view(), Coder::lasso(f32::NAN)), &["alpha"]);
}

/// Shifted Gaussians, each nearly the mean of its neighbours, and signals that they fit badly.
fn nearly_dependent() -> (Array2<f32>, Array2<f32>) {
    let bump =
        |(atom, at): (usize, usize)| (-((at as f32 - atom as f32 * 0.32) / 5.0).powi(2)).exp();
    (Array2::from_shape_fn((200, 64), bump), normal((150, 64), 0) * 0.2 + 0.5)
}

fn errors(atoms: &Array2<f32>, signals: &Array2<f32>, codes: &Array2<f32>) -> Array1<f64> {
    (signals.mapv(f64::from) - codes.mapv(f64::from).dot(&atoms.mapv(f64::from)))
        .pow2()
        .sum_axis(Axis(1))
        .sqrt()
}

#[test]
fn nearly_dependent_atoms_never_make_a_longer_pursuit_worse() {
    let (atoms, signals) = nearly_dependent();
    for selection in [Selection::Classic, Selection::OrderRecursive] {
        let by_count = [4, 12, 20, 32, 60].map(|nonzeros| {
            errors(
                &atoms,
                &signals,
                &code(&atoms, &signals, Coder::omp(nonzeros).selecting(selection)),
            )
        });
        assert!(by_count.windows(2).all(|pair| {
            pair[1].iter().zip(&pair[0]).all(|(longer, shorter)| *longer < 1.01 * shorter)
        }));
    }
}

#[test]
fn nor_do_they_keep_the_lasso_from_its_minimum() {
    let (atoms, signals) = nearly_dependent();
    for alpha in [0.1, 1e-3] {
        let codes = code(&atoms, &signals, Coder::lasso(alpha as f32)).mapv(f64::from);
        let pulls = (signals.mapv(f64::from) - codes.dot(&atoms.mapv(f64::from)))
            .dot(&atoms.mapv(f64::from).t());
        let slack = |(pull, weight): (&f64, &f64)| {
            if *weight == 0.0 { pull.abs() - alpha } else { (pull - alpha * weight.signum()).abs() }
        };
        assert!(pulls.iter().zip(&codes).map(slack).all(|slack| slack < 0.01 * alpha + 1e-4));
    }
}

#[test]
fn a_bound_too_fine_for_f32_to_see_is_still_met() {
    let (atoms, signals) = (normal((256, 64), 0), normal((100, 64), 1));
    for coder in [Coder::omp_within(1e-3), Coder::omp_within(1e-3).order_recursive()] {
        assert!(
            errors(&atoms, &signals, &code(&atoms, &signals, coder))
                .iter()
                .all(|&error| error < 1.01e-3)
        );
    }
}

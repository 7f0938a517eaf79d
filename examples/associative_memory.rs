//! Completes digits of which a large part is hidden, through the weights between nodes.
//!
//!     cargo run --example associative_memory [MNIST FOLDER]
//!
//! With no folder, it learns from 3,000 of the built-in digits and completes the other 1,000.

mod support;

use ndarray::{Array2, ArrayD};
use rayon::prelude::*;
use striate::io::{Dataset, Part};
use striate::render::Mosaic;
use striate::{Completion, Hierarchy, Preset, Recall, Result, Sample, Source};

fn main() -> Result<()> {
    let (train, test) = if std::env::args().len() > 1 {
        let data = support::argument(1)?;
        (data.training_part().read_all()?, data.part(Part::Test).read_all()?)
    } else {
        let mut digits = Dataset::digits().read_all()?;
        let test = digits.split_off(3000);
        (digits, test)
    };
    let hierarchy = Hierarchy::train(&Preset::named("mnist-complete")?.recipe(), &train)?;
    let mean = train.iter().fold(ArrayD::zeros(vec![28, 28, 1]), |sum, digit| sum + digit.view())
        / train.len() as f32;

    let bottom = Array2::from_shape_fn((28, 28), |(y, _)| y >= 16);
    let centre =
        Array2::from_shape_fn((28, 28), |(y, x)| (8..20).contains(&y) && (8..20).contains(&x));
    let mut shown = Vec::new();
    println!(
        "Squared error per hidden pixel of {} digits\n{:16} mean fill  eq. 3.9  conditional",
        test.len(),
        "hidden"
    );
    for (name, hidden) in
        [("bottom 12 rows", bottom.into_dyn()), ("centre 12x12", centre.into_dyn())]
    {
        let error = |guesses: &[Sample]| {
            let values = test
                .iter()
                .zip(guesses)
                .flat_map(|(digit, guess)| digit.values().iter().zip(guess.values()).zip(&hidden));
            let squares: Vec<f64> = values
                .filter(|&(_, &hidden)| hidden)
                .map(|((a, b), _)| f64::from(a - b).powi(2))
                .collect();
            squares.iter().sum::<f64>() / squares.len() as f64
        };
        let complete = |lateral| -> Result<Vec<Sample>> {
            let completer = hierarchy.completer(
                test[0].shape(),
                Some(hidden.view()),
                Completion { lateral, ..Completion::default() },
            )?;
            test.par_iter().map(|digit| Ok(completer.complete(digit)?.output)).collect()
        };
        let (means, completed) =
            (vec![Sample::new(mean.view())?; test.len()], complete(Recall::Conditional)?);
        println!(
            "{name:16} {:9.4} {:8.4} {:12.4}",
            error(&means),
            error(&complete(Recall::Thesis)?),
            error(&completed)
        );
        for (digit, completed) in test.iter().zip(completed).take(12) {
            shown.extend([digit.clone(), support::blacked_out(digit, &hidden)?, completed]);
        }
    }
    Mosaic::of_groups(&shown, 3)?.save("completed-digits.png")?;
    println!("Wrote completed-digits.png: each digit, what was shown of it, and its completion.");
    Ok(())
}

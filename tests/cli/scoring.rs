//! What is scored, and what it is called.

use crate::{Desk, iris, shipped};

/// Iris with a model, and its rows dealt into tables of these names.
fn dealt(names: &[&str]) -> Desk {
    let (desk, lines) = (Desk::new(), iris());
    desk.write("iris.csv", lines.join("\n"));
    desk.run("train iris.csv --layer rule=ica -o m");
    for (at, name) in names.iter().enumerate() {
        let rows = Vec::from_iter(lines[1..].iter().skip(at).step_by(names.len()).cloned());
        desk.write(name, format!("{}\n{}", lines[0], rows.join("\n")));
    }
    desk
}

#[test]
fn the_held_out_part_is_scored_and_folds_are_called_folds() {
    let desk = dealt(&["set/train/a.csv", "set/train/b.csv", "set/val/a.csv"]);
    desk.write("test.csv", desk.bytes("set/val/a.csv"));
    for (data, scored_on, samples, heading) in [
        ("set", "validation", 50, "Held-out error"),
        ("set/train set/val", "validation", 50, "Held-out error"),
        ("test.csv set/train", "test", 50, "Test error"),
        ("set/train/a.csv set/train/b.csv", "folds", 100, "Cross-validated error"),
        ("test.csv", "folds", 50, "Cross-validated error"),
    ] {
        let score = desk.json(&format!("probe m {data}"));
        assert!(
            score["scored_on"] == scored_on && score["test_samples"] == samples,
            "{data}: {score}"
        );
        assert!(desk.run(&format!("probe m {data}")).0.starts_with(heading));
    }
}

#[test]
fn blank_labels_are_not_scored_and_numbers_are_classes_however_written() {
    let desk = dealt(&[]);
    let relabelled = |(row, line): (usize, &String)| {
        let label =
            [format!("{}", row / 50), format!("{}.0", row / 50), String::new(), String::new()];
        format!("{},{}\n", line.rsplit_once(',').unwrap().0, label[row % 4])
    };
    desk.write(
        "half.csv",
        format!(
            "{}\n{}",
            iris()[0],
            String::from_iter(iris()[1..].iter().enumerate().map(relabelled))
        ),
    );
    let score = desk.json("probe m half.csv");
    assert!(
        score["classes"].as_array().unwrap().len() == 3 && score["test_samples"] == 76,
        "{score}"
    );
    let cluster = "cluster half.csv -k 3 --label class";
    assert!(desk.json(cluster)["accuracy_mean"].as_f64().unwrap() > 0.8);
    assert!(desk.run(cluster).1.contains("74 samples with no label"));
    assert_eq!(desk.json("inspect half.csv")["labels"].as_array().unwrap().len(), 3);
}

#[test]
fn a_control_that_fails_is_named_beside_the_other_scores() {
    let desk = Desk::new();
    // Only one row in ten is long enough for a code, and an untrained layer sees just one row.
    let line = |row: usize| {
        let size = if row.is_multiple_of(10) { 10 } else { 1 };
        format!("{},{},{}\n", size * (1 + row / 100), size + row % 3, row / 100)
    };
    desk.write("t.csv", format!("a,b,class\n{}", String::from_iter((0..200).map(line))));
    desk.run("train t.csv --layer rule=sparse,neurons=2,alpha=6,samples=3000 -o m");
    let score = desk.json("probe m t.csv --controls");
    assert_eq!(score["controls"][0]["name"], "raw input");
    assert!(score["failed_controls"]["untrained"].as_str().unwrap().contains("empty"), "{score}");
}

#[test]
fn a_setting_without_effect_is_refused_and_the_summary_gives_standard_errors() {
    let desk = Desk::new();
    desk.refuses("train --layer rule=tica,grid=4x4,neurons=100,patch=6", &["layer1.neurons", "16"]);
    desk.refuses("train --layer rule=sparse,cutoff=0.5", &["layer1.cutoff", "no effect"]);
    let train = "train photos --layer rule=sparse,neurons=20,patch=6,samples=100000 --force -o m";
    assert!(desk.run(train).0.contains(" ± "));
    let [one, other] =
        [0, 1].map(|seed| desk.json(&format!("{train} --seed {seed}"))["layers"][0].clone());
    let apart =
        (one["held_out_error"].as_f64().unwrap() - other["held_out_error"].as_f64().unwrap()).abs();
    assert!(apart < one["held_out_error_standard_error"].as_f64().unwrap());

    desk.run("report m -o page.html");
    let mut rows = csv::Reader::from_path(desk.path("page.neurons.csv")).unwrap();
    let column = rows.headers().unwrap().iter().position(|name| name == "f1_f0").unwrap();
    assert!(
        rows.records()
            .all(|row| (1.45..1.7).contains(&row.unwrap()[column].parse::<f32>().unwrap()))
    );
}

#[test]
fn denoise_finds_noise_beside_a_ramp_and_says_when_it_finds_too_little() {
    let desk = Desk::new();
    desk.write("ramp.png", shipped("tests/fixtures/awkward/noise-15-with-ramp.png"));
    assert!(
        (desk.json("denoise ramp.png --fast -o out.png")["sigma"].as_f64().unwrap() - 15.0).abs()
            < 1.0
    );
    image::open(desk.path("photos/chelsea.png")).unwrap().save(desk.path("clean.jpg")).unwrap();
    assert!(
        desk.run("denoise clean.jpg --fast -o out.png").0.contains("too little noise to trust")
    );
}

#[test]
fn both_commands_that_take_a_mask_fill_every_labelled_region() {
    let desk = Desk::new();
    let label =
        |x: u32, y: u32| image::Luma([if y / 4 == 5 && x < 30 { x as u8 / 10 + 1 } else { 0 }]);
    image::GrayImage::from_fn(512, 512, label).save(desk.path("mask.png")).unwrap();
    assert_eq!(
        desk.json("inpaint photos/camera.png --mask mask.png --fast -o out.png")["filled"],
        120
    );
    desk.run(
        "train photos/camera.png --layer rule=sparse,neurons=16,patch=8,stride=8,samples=3000 -o m",
    );
    assert_eq!(
        desk.json("reconstruct m photos/camera.png --mask mask.png -o out.png")["hidden_values"],
        120
    );
}

use ndarray::Array2;
use striate::Sample;
use striate::render::save_png;

use crate::Desk;

/// Stripes in two classes, by three people, in a training and a test part.
fn with_stripes() -> Desk {
    let desk = Desk::new();
    for index in 0..24 {
        let (part, class) =
            (if index < 18 { "train" } else { "test" }, ["flat", "up & down"][index % 2]);
        let folder = desk.path(&format!("stripes/{part}/{class}"));
        let stripes =
            Array2::from_shape_fn((12, 12), |(y, x)| (([y, x][index % 2] + index) as f32).sin());
        std::fs::create_dir_all(&folder).unwrap();
        let name = format!("{}_{index}.png", ["ann", "Bo", "cy"][index % 3]);
        save_png(&Sample::grey(stripes.view()).unwrap(), [-1.0, 1.0], folder.join(name)).unwrap();
    }
    desk.run("train stripes --layer neurons=8,patch=4,samples=2000,output=rectified,pool=max,pool_size=4 -o m");
    desk
}

#[test]
fn a_probe_scores_the_test_part_or_each_group() {
    let desk = with_stripes();
    let result = desk.json("probe m stripes --controls");
    assert!(
        result["test_error"] == 0.0 && result["confusion"] == serde_json::json!([[3, 0], [0, 3]]),
        "{result}"
    );
    assert_eq!(
        [&result["controls"][0]["name"], &result["controls"][1]["name"]],
        ["raw input", "untrained"]
    );
    let (text, notes) = desk.run("probe m stripes --groups 1 --loss logistic");
    assert!(
        text.contains("0 of 24 samples wrong")
            && text.contains("up & down")
            && notes.contains("3 groups"),
        "{text}{notes}"
    );
    desk.refuses("probe m stripes --groups 3", &["--groups", "no word 3"]);
    desk.refuses("probe m photos", &["camera.png", "no label"]);
}

#[test]
fn a_report_names_files_without_their_folders() {
    let desk = with_stripes();
    desk.run("report m stripes -o page.html");
    let page = String::from_utf8(desk.bytes("page.html")).unwrap();
    assert!(page.contains(".png (up &amp; down)") && !page.contains("stripes/"));
    assert_eq!(String::from_utf8(desk.bytes("page.neurons.csv")).unwrap().lines().count(), 9);
    desk.refuses("report m -o page.png", &[".html"]);
}

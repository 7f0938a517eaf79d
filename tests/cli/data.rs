use std::process::Command;

use serde_json::json;

use crate::Desk;

/// A bar that moves right by a pixel a frame.
pub fn y4m(frames: usize) -> Vec<u8> {
    let frame = |time: usize| {
        b"FRAME\n"
            .iter()
            .copied()
            .chain((0..256).map(move |at: usize| if at % 16 == time % 16 { 200 } else { 30 }))
    };
    b"YUV4MPEG2 W16 H16 F25:1 Cmono XCOLORRANGE=FULL\n"
        .iter()
        .copied()
        .chain((0..frames).flat_map(frame))
        .collect()
}

#[test]
fn video_comes_through_a_pipe_and_its_features_play_as_a_gif() {
    let desk = Desk::new();
    desk.command("train - --layer neurons=4,patch=4x4x3,samples=2000 -o m")
        .write_stdin(y4m(20))
        .assert()
        .success();
    desk.run("show m -o moving.gif");
    assert_eq!(desk.json("inspect moving.gif")["shape"][0], 3);
}

#[test]
fn a_missing_ffmpeg_is_named() {
    let desk = Desk::new();
    std::fs::write(desk.path("a.mp4"), "?").unwrap();
    let output = desk
        .command("inspect a.mp4 --skip-unreadable")
        .env("PATH", "")
        .assert()
        .code(1)
        .get_output()
        .clone();
    assert!(
        String::from_utf8_lossy(&output.stderr)
            .contains("a.mp4: reading this video needs the program ffmpeg")
    );
}

fn ffmpeg(desk: &Desk, arguments: &str, output: &str) {
    let mut command = Command::new("ffmpeg");
    command
        .current_dir(desk.path(""))
        .args(["-v", "error"])
        .args(arguments.split(' '))
        .arg(desk.path(output));
    assert!(command.status().unwrap().success());
}

#[test]
#[ignore = "needs ffmpeg"]
fn other_video_goes_through_ffmpeg_whatever_its_name() {
    let desk = Desk::new();
    std::fs::write(desk.path("bar.y4m"), y4m(20)).unwrap();
    let expected = desk.json("inspect bar.y4m");
    for name in ["-version.avi", "concat:a|b;$(touch x) %d.mkv"] {
        ffmpeg(&desk, "-i bar.y4m -c:v ffv1", name);
        let output =
            desk.command("inspect --json --").arg(name).assert().success().get_output().clone();
        assert_eq!(serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap(), expected);
    }
    std::fs::write(desk.path("broken.mp4"), "not a video").unwrap();
    desk.refuses("inspect broken.mp4", &["broken.mp4", "ffmpeg cannot decode"]);
}

#[test]
#[ignore = "needs ffmpeg"]
fn flac_and_float_wav_read_as_the_wav_that_they_came_from() {
    let desk = Desk::new();
    ffmpeg(&desk, "-f lavfi -i sine=440:d=1 -ac 2", "a.wav");
    ffmpeg(&desk, "-i a.wav", "a.flac");
    ffmpeg(&desk, "-i a.wav -c:a pcm_f32le", "float.wav");
    assert_eq!(desk.json("inspect a.flac")["shape"], json!([44_100, 2]));
    assert!(["a.flac", "float.wav"].iter().all(|name| desk.array(name) == desk.array("a.wav")));
}

#[test]
fn cluster_writes_assignments_and_keeps_text_as_text() {
    let desk = Desk::new();
    std::fs::write(
        desk.path("t.csv"),
        "id;x;y;kind\n=1+1;0,1;5;a\nb;0,2;5;a\nc;9,0;1;b\nd;9,1;1;b\n",
    )
    .unwrap();
    let report = desk.json("cluster t.csv -k 2 --label kind --trials 3 -o out.csv");
    assert_eq!(
        (&report["accuracy_mean"], &report["accuracy_std"], &report["columns"]),
        (&json!(1.0), &json!(0.0), &json!(["x", "y"]))
    );
    let written = String::from_utf8(desk.bytes("out.csv")).unwrap();
    let rows: Vec<Vec<&str>> = written.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(rows[0], ["row", "cluster", "cosine", "outlier", "id", "kind"]);
    assert_eq!((rows[1][4], rows[2][1], rows[3][1]), ("'=1+1", "0", "1"));
    desk.refuses("cluster t.csv -k 2 -o t.csv", &["one of the inputs"]);
    desk.refuses("cluster t.csv -k 9", &["9", "1 to 4"]);
}

#[test]
fn results_written_among_the_data_are_not_data_the_next_time() {
    let desk = Desk::new();
    let rows = crate::iris().join("\n");
    let images = Vec::from_iter((0..40 * 64).map(|at| (at * at % 17) as f32));
    desk.write("tables/iris.csv", rows);
    desk.write_array("images.npy", &[40, 64], &images);
    // As NumPy writes its header.
    let mut array = desk.bytes("images.npy");
    let at = array.windows(4).position(|own| own == b", )}").unwrap();
    array[at..at + 4].copy_from_slice(b"), }");
    desk.write("arrays/images.npy", array);
    for (folder, layer, results) in [
        (
            "tables",
            "neurons=3",
            &["encode -o tables/codes.npy", "reconstruct -o tables/rebuilt.npy"][..],
        ),
        (
            "arrays",
            "neurons=3",
            &[
                "encode -o arrays/codes.npy",
                "encode -o arrays/sparse.npz",
                "reconstruct -o arrays/rebuilt.npy",
            ],
        ),
        ("photos", "neurons=3,patch=8,stride=8", &["reconstruct -o photos/rebuilt"]),
    ] {
        let model = format!("{folder}.safetensors");
        desk.run(&format!("train {folder} --layer {layer},samples=500 -o {model}"));
        let before = desk.json(&format!("inspect {folder}"));
        for result in results {
            desk.run(&format!("{result} {model} {folder}"));
            let (said, noted) = desk.run(&format!("inspect {folder} --json"));
            let after: serde_json::Value = serde_json::from_str(&said).unwrap();
            assert_eq!((&after["samples"], &after["mean"]), (&before["samples"], &before["mean"]));
            assert!(noted.contains("that striate wrote"), "{noted}");
        }
    }
    desk.run("encode arrays.safetensors arrays -o codes.npy");
    for name in ["codes.npy", "codes.rows.csv"] {
        desk.write(&format!("codes/{name}"), desk.bytes(name));
    }
    desk.write("codes/labels.csv", "a,b\n1,2\n");
    assert_eq!(desk.json("inspect codes")["shape"], serde_json::json!([3]));
}

#[test]
fn parts_and_kinds_are_settled_by_their_flags() {
    let desk = Desk::new();
    for name in ["my_train/1.png", "final_test/1.png"] {
        desk.write(&format!("set/{name}"), desk.bytes("photos/camera.png"));
    }
    desk.refuses("inspect set", &["my_train", "final_test", "--parts yes"]);
    assert_eq!(desk.json("inspect set --parts yes")["test_samples"], 1);
    assert_eq!(desk.json("inspect set --parts no")["samples"], 2);
    desk.write("photos/iris.csv", crate::iris().join("\n"));
    assert_eq!(desk.json("inspect photos --kind tables")["samples"], 150);
}

#[test]
fn a_training_part_with_nothing_readable_is_an_error() {
    let desk = Desk::new();
    desk.write("set/train/empty.png", "");
    desk.write("set/test/1.png", desk.bytes("photos/camera.png"));
    desk.refuses("inspect set --skip-unreadable", &["training part"]);
    desk.refuses("train set --skip-unreadable", &["no samples"]);
}

//! One policy for every file that a command writes.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::Desk;

const TRAIN: &str = "train photos --layer neurons=6,patch=6,stride=6,samples=2000";

#[test]
fn a_file_that_was_not_named_is_replaced_only_if_it_is_ours_or_with_force() {
    let desk = Desk::new();
    desk.run(&format!("{TRAIN} -o m"));
    for (command, derived) in [
        ("reconstruct m photos -o clean", "clean/chelsea.png"),
        ("encode m photos --pool mean -o codes.npy", "codes.rows.csv"),
        ("report m -o page.html", "page.neurons.csv"),
        (&format!("{TRAIN} -o other"), "other.layer1.png"),
    ] {
        let own = desk.bytes("photos/camera.png");
        desk.write(derived, &own);
        desk.refuses(command, &[derived, "exists already", "--force"]);
        assert!(desk.bytes(derived) == own && !desk.path("clean/camera.png").exists());
        desk.run(&format!("{command} --force"));
        assert!(desk.bytes(derived) != own);
        let _ = std::fs::remove_file(desk.path("other"));
        desk.run(command);
        let _ = std::fs::remove_dir_all(desk.path("clean"));
    }
    desk.refuses("reconstruct m photos -o photos --force", &["one of the inputs"]);
    for ending in ["npz", "npy", "npz"] {
        desk.run(&format!("encode m photos --pool max -o codes.{ending}"));
    }
}

/// A run that has begun to learn, and takes a second or so.
fn started(desk: &Desk, output: &str) -> (Child, impl BufRead) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_striate"));
    command
        .args("train --layer neurons=200,patch=10,samples=3000000".split(' '))
        .args(output.split_whitespace());
    let mut child = command
        .current_dir(desk.path(""))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap());
    assert!((&mut notes).lines().any(|line| line.unwrap().starts_with("Layer 1")));
    (child, notes)
}

/// Holds a run still while something else happens.
#[cfg(unix)]
fn meanwhile(child: &Child, work: impl FnOnce()) {
    let signal = |name| {
        Command::new("sh").args(["-c", &format!("kill -{name} {}", child.id())]).status().unwrap()
    };
    signal("STOP");
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
    signal("CONT");
    outcome.unwrap();
}

#[cfg(unix)]
#[test]
fn of_two_runs_with_one_output_the_second_is_refused_before_it_starts() {
    let desk = Desk::new();
    let (mut first, _notes) = started(&desk, "-o model.safetensors");
    meanwhile(&first, || {
        for flag in ["", "--force", "--resume"] {
            desk.refuses(&format!("{TRAIN} -o model.safetensors {flag}"), &["another run"]);
        }
        assert_eq!(desk.json(TRAIN)["model"], "model-2.safetensors");
    });
    assert!(first.wait().unwrap().success());
    assert_eq!(desk.json("inspect model.safetensors")["layers"][0]["neurons"], 200);
}

#[cfg(unix)]
#[test]
fn a_model_that_appears_during_a_run_stays_and_so_does_the_runs_own() {
    let desk = Desk::new();
    let (mut run, notes) = started(&desk, "-o m.safetensors");
    meanwhile(&run, || desk.write("m.safetensors", "from elsewhere"));
    assert!(notes.lines().any(|line| line.unwrap().contains("m-2.safetensors")));
    assert_eq!(run.wait().unwrap().code(), Some(1));
    assert_eq!(desk.bytes("m.safetensors"), b"from elsewhere");
    assert_eq!(desk.json("inspect m-2.safetensors")["layers"][0]["neurons"], 200);
}

#[cfg(unix)]
#[test]
fn an_output_may_be_a_link_to_a_file_that_is_not_there_yet() {
    let desk = Desk::new();
    std::os::unix::fs::symlink("photos/kept", desk.path("m")).unwrap();
    desk.run(&format!("{TRAIN} -o m"));
    assert!(desk.path("m").is_symlink());
    desk.run("inspect photos/kept");
}

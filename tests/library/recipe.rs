use striate::{LayerRecipe, Preset, Recipe};

use crate::support::assert_refused;

#[test]
fn every_preset_is_valid_and_survives_being_written() {
    for preset in Preset::ALL {
        let recipe = Recipe { seed: u64::MAX, ..preset.recipe() };
        assert_eq!(Recipe::from_toml(&recipe.to_toml()).unwrap(), recipe, "{}", preset.name);
    }
}

#[test]
fn flags_toml_and_rust_agree() {
    let mut expected = Recipe::new([LayerRecipe::spherical(200).over([10, 20], 5)]);
    expected.layers[0].node.samples = Some(1_000_000);
    let mut flags = Recipe::default();
    flags.push_layer("Rule=Spherical, patch=10x20,stride=5,samples=1e6").unwrap();
    flags.set("layer1.neurons=200").unwrap();
    assert_eq!(flags, expected);
    let toml =
        "[[layer]]\r\nNEURONS = 200\r\npatch = [10, 20]\r\nstride = \"5\"\r\nsamples = 1_000_000";
    assert_eq!(Recipe::from_toml(toml).unwrap(), expected);
}

#[test]
fn a_recipe_saved_by_windows_reads_the_same() {
    let (folder, preset) = (tempfile::tempdir().unwrap(), Preset::named("photos").unwrap());
    let text = format!("\u{feff}{}", preset.toml.replace('\n', "\r\n"));
    for bytes in
        [text.clone().into_bytes(), text.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        std::fs::write(folder.path().join("recipe.toml"), bytes).unwrap();
        assert_eq!(Recipe::load(folder.path().join("recipe.toml")).unwrap(), preset.recipe());
    }
}

#[test]
fn mistakes_name_the_key_and_what_was_expected() {
    for (toml, words) in [
        ("[[layer]]\n[[layer]]\nnuerons = 3", &["layer2.nuerons", "did you mean neurons"][..]),
        ("[[layer]]\nneurons = -3", &["layer1.neurons", "-3", "whole number"]),
        ("[[layer]]\nneurons = 0", &["layer1.neurons", "1 to"]),
        ("[[layer]]\neta = nan", &["layer1.eta"]),
        ("[[layer]]\npatch = \"10y10\"", &["layer1.patch", "10x20"]),
        ("[[layer]]\noutput = \"state\"", &["layer1.output", "states"]),
        ("[[layer]]\nwhiten = 1", &["layer1.whiten", "true or false"]),
        ("[input]\nlog_sgma = 1\n[[layer]]", &["input.log_sgma", "log_sigma"]),
        ("[[layers]]", &["layers", "[[layer]]"]),
        ("[[layer]\n", &["line 1"]),
        ("", &["0 layers"]),
    ] {
        assert_refused(Recipe::from_toml(toml), words);
    }
    let mut recipe = Preset::named("mnist").unwrap().recipe();
    assert_refused(recipe.set("layer4.neurons=2"), &["layer4", "3 layers"]);
    assert_refused(recipe.set("neurons=2"), &["layer1.neurons"]);
    assert_refused(Preset::named("minst"), &["minst", "mnist"]);
}

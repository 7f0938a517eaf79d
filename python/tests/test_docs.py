"""Runs the commands and the Python in the README and the docs, on small data."""

import os
import pathlib
import re
import shutil
import subprocess

import numpy as np
import pytest
import striate
from PIL import Image

ROOT = pathlib.Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# `.ci/run` runs the first three itself. The race against the peers takes half an hour.
ELSEWHERE = ("cargo test", "cargo install", "pip install", "benches/")
EXAMPLES = sorted(path.stem for path in (ROOT / "examples").glob("*.rs"))


@pytest.fixture(scope="module")
def files(tmp_path_factory, digits, program):
    """What the pages suppose that the reader has."""
    folder = tmp_path_factory.mktemp("files")
    shutil.copytree(ROOT / "data/tables", folder / "data/tables")
    camera = np.asarray(Image.open(ROOT / "data/photos/camera.png"))
    for name in ("photos", "more-photos", "data/photos", "clips", "data-sets"):
        (folder / name).mkdir()
    for name in ("photos", "more-photos", "data/photos"):
        Image.fromarray(camera[80:240, 160:320]).save(folder / name / "face.png")
    shutil.copytree(ROOT / "data/photos", folder / "data-sets/scenes")
    pan = np.stack([camera[100 + t : 140 + t, 180 + t : 220 + t] for t in range(60)])
    np.save(folder / "clips/pan.npy", pan)
    for name in ("noisy", "scratched"):
        Image.fromarray(pan[0]).save(folder / f"{name}.png")
    Image.fromarray(np.eye(40, dtype=bool)).save(folder / "mask.png")
    Image.fromarray(np.tri(28, dtype=bool)).save(folder / "digit-mask.png")
    np.save(folder / "digits.npy", digits[0][:50])
    for at, (digit, label) in enumerate(zip(*(part[:100] for part in digits), strict=True)):
        (folder / f"labelled/{label}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.uint8(255 * digit)).save(folder / f"labelled/{label}/{at}.png")
    striate.Hierarchy([{"neurons": 3}]).fit(digits[0]).save(folder / "model.safetensors")
    if shutil.which("ffmpeg"):
        film = "ffmpeg -v error -f lavfi -i mandelbrot=s=64x8 -frames 12 -c:v mpeg4 film.mp4"
        subprocess.run(film.split(), cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_sample_runs_and_every_link_leads_somewhere(
    page, files, program, tmp_path, monkeypatch
):
    text = page.read_text(encoding="utf-8")
    for target, heading in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]

    monkeypatch.chdir(shutil.copytree(files, tmp_path / "desk"))
    for folder in ("", "examples"):
        monkeypatch.setenv("PATH", str(pathlib.Path(program).parent / folder), prepend=os.pathsep)
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
        elif "ffmpeg" not in code or shutil.which("ffmpeg"):
            lines = [line for line in code.splitlines() if not line.startswith(ELSEWHERE)]
            script = "\n".join(lines).replace(
                "cargo run --example reproduce --", "reproduce --quick"
            )
            script = script.replace("cargo run", "striate")
            subprocess.run(["bash", "-eo", "pipefail", "-c", script], check=True)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_runs(name, files, program, tmp_path):
    built = pathlib.Path(program).parent / "examples" / name
    smaller = [files / "photos"] * 2 if name in ("feedback", "online") else []
    assert subprocess.check_output([built, *smaller], cwd=tmp_path)

import json
import os
import pathlib
import shutil
import subprocess

import numpy as np
import pytest
import striate
from PIL import Image

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture(scope="session")
def patches():
    """Unit-length 8x8 patches of a photograph, with their means removed."""
    image = np.asarray(Image.open(ROOT / "data/photos/grass.png"))
    rows = striate.extract_patches(image, 8, max_patches=3000, random_state=0).reshape(-1, 64)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.fixture(scope="session")
def digits():
    return striate.load_digits()


@pytest.fixture(scope="session")
def program():
    """The command line, beside the examples. It is built unless STRIATE_PROGRAM names it."""
    if built := os.environ.get("STRIATE_PROGRAM"):
        return built
    if shutil.which("cargo") is None:
        pytest.skip("the command line needs cargo to build it")
    build = ["cargo", "build", "--bins", "--examples", "--message-format=json"]
    built = map(json.loads, subprocess.check_output(build, cwd=ROOT).splitlines())
    return next(own["executable"] for own in built if own.get("target", {}).get("kind") == ["bin"])


@pytest.fixture
def cli(program, tmp_path):
    def run(*arguments):
        done = subprocess.run(
            [program, *map(str, arguments), "--json"], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run

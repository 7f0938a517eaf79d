"""Files that change, or are wanted twice, while a run is under way."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from striate import Hierarchy, TopographicICA

# Far more than a test waits for: each run ends when its file is cut.
ENDLESS = {"neurons": 50, "samples": 10**9}
SECOND_FIT = """
import numpy, striate, sys
striate.Hierarchy([{"neurons": 2}]).fit(numpy.eye(9), checkpoint=sys.argv[1])
"""


@pytest.fixture
def large(tmp_path):
    """An array too large to be read whole."""
    path = tmp_path / "large.npy"
    np.save(path, np.random.default_rng(0).standard_normal((180_000, 100), np.float32))
    return path


def wait_for(checkpoint, has_ended):
    while not checkpoint.exists():
        assert not has_ended()
        time.sleep(0.01)


def test_a_fit_keeps_its_checkpoint_from_another_and_whole_if_its_file_is_cut(large, tmp_path):
    checkpoint = tmp_path / "run.partial"
    with ThreadPoolExecutor() as threads:
        run = threads.submit(Hierarchy([ENDLESS]).fit, large, checkpoint=checkpoint)
        try:
            wait_for(checkpoint, run.done)
            # In this process it might wait for the first one's threads, and so find the lock free.
            command = [sys.executable, "-c", SECOND_FIT, checkpoint]
            other = subprocess.run(command, capture_output=True)
            assert b"another run" in other.stderr
        finally:
            os.truncate(large, 4096)
        with pytest.raises((OSError, ValueError), match="cut short"):
            run.result()
    assert Hierarchy.load(checkpoint).transform(np.eye(100)).shape[0] == 100


def test_the_command_line_ends_with_an_error_if_its_file_is_cut(large, program, cli, tmp_path):
    layer = ",".join(f"{key}={value}" for key, value in ENDLESS.items())
    command = [program, "train", large, "--layer", layer, "-o", tmp_path / "m"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        wait_for(tmp_path / "m.partial", lambda: run.poll() is not None)
        os.truncate(large, 4096)
        assert "cut short" in run.communicate()[1]
    assert run.returncode == 1
    assert cli("inspect", "m.partial")["layers"]


def test_save_writes_through_a_link_to_a_file_that_is_not_there_yet(tmp_path):
    (tmp_path / "link").symlink_to("kept")
    model = Hierarchy([{"neurons": 2}]).fit(np.eye(9))
    model.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert_array_equal(
        Hierarchy.load(tmp_path / "kept").predict(np.eye(9)), model.predict(np.eye(9))
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_neighbourhoods_too_large_for_text_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    pools = rng.random((8192, 660), np.float32)
    model = TopographicICA(neighbourhoods=pools, max_iter=1, random_state=0)
    model.fit(rng.laplace(size=(768, 660))).save(tmp_path / "map")
    assert_array_equal(TopographicICA.load(tmp_path / "map").pools_, pools)

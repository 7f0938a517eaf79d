"""Living in a Python process: threads, signals and forks."""

import multiprocessing
import os
import signal
import threading

import numpy as np
import pytest
import striate
from numpy.testing import assert_array_equal

ROWS = np.random.default_rng(0).standard_normal((3000, 256), np.float32)
# As many rows as would take an hour, in no memory.
ENDLESS = np.broadcast_to(ROWS[0], (20_000_000, 256))


@pytest.mark.skipif(os.name != "posix", reason="sends itself a signal")
@pytest.mark.parametrize(
    "work",
    [
        lambda: striate.SphericalClustering(n_draws=10**12).fit(ROWS),
        lambda: striate.DictionaryLearning(n_draws=10**12).fit(ROWS),
        lambda: striate.Hierarchy([{"samples": 10**12}]).fit(ROWS),
        lambda: striate.omp(ENDLESS, ROWS[1:], 100),
    ],
)
def test_another_thread_can_run_and_ctrl_c_interrupts(work):
    # The timer is Python code, so it fires only if the interpreter has been released.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        work()
    signal.signal(signal.SIGINT, before)


def centres(n_threads):
    return (
        striate.SphericalClustering(70, n_draws=9000, random_state=0, n_threads=n_threads)
        .fit(ROWS)
        .cluster_centers_
    )


@pytest.mark.skipif(os.name != "posix", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_of_a_process_that_has_worked_gives_the_same_on_any_threads():
    expected = centres(2)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        for found in pool.map_async(centres, [1, 2, 7, None]).get(timeout=120):
            assert_array_equal(found, expected)

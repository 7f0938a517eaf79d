"""Every file reads as its writer reads it back, or is refused for a cause that the docs list.

With ``-rP``, each test prints its counts.
"""

import re
import shutil
from collections import Counter

import numpy as np
import pytest
import scipy.io
import striate
import writers
from conftest import ROOT

pytestmark = pytest.mark.filterwarnings("ignore")

_TABLE = (ROOT / "docs/data.md").read_text().split("## What is refused")[1].split("\n## ")[0]
CAUSES = [
    words
    for row in _TABLE.splitlines()
    if row.startswith("| `")
    for words in re.findall("`(.+?)`", row.split("|")[1])
]

# These do not say how long they are, so what is left of one may be a whole file.
WITHOUT_A_LENGTH = (".y4m", ".mpg", ".m2ts", "piped.wav", "piped.flac", "2.mp4")


def load(path, case):
    """The samples, or the message of the refusal."""
    try:
        return np.asarray(striate.load(path, **case.options)[0])
    except ValueError as refusal:
        return str(refusal).replace(str(path), "")


def are_alike(found, expected, case):
    is_shaped = not isinstance(found, str) and found.shape == expected.shape
    return is_shaped and np.allclose(found, expected, rtol=1e-6, atol=case.tolerance)


def is_listed(message):
    return any(cause in message for cause in CAUSES) and "decoder failed" not in message


def outcomes(case, path):
    case.write(path)
    whole, found = path.read_bytes(), load(path, case)
    if case.refusal:
        is_refused = isinstance(found, str) and case.refusal in found and is_listed(found)
        yield "whole and refused" if is_refused else f"WRONG {case.name}: {found!s:.300}"
        return
    expected = case.read(path)
    if not are_alike(found, expected, case):
        is_shaped = getattr(found, "shape", None) == expected.shape
        said = abs(found - expected).max() if is_shaped else getattr(found, "shape", found)
        yield f"WRONG {case.name}: {said}, expected {expected.shape}"
        return
    yield "whole and read"
    for size in (len(whole) // 3, 2 * len(whole) // 3, len(whole) - 9):
        path.write_bytes(whole[:size])
        found = load(path, case)
        if isinstance(found, str):
            yield "cut and refused" if is_listed(found) else f"WRONG {case.name}: {found}"
        elif are_alike(found, expected, case):
            yield "cut after its values, and read"
        elif case.name.endswith(WITHOUT_A_LENGTH) and are_alike(found, case.read(path), case):
            yield "cut with no stated length, and read as its writer does"
        elif case.name.endswith(".mat") and "X" not in scipy.io.loadmat(path):
            yield "cut between variables, which SciPy also takes"
        else:
            yield f"WRONG {case.name}: read as {found.shape} from {size} of {len(whole)} bytes"


@pytest.mark.parametrize("writer", ["tifffile", "pillow", "scipy_and_numpy", "ffmpeg"])
def test_files_read_as_their_writer_reads_them_or_are_refused(writer, tmp_path, capfd):
    if writer == "ffmpeg" and not shutil.which("ffmpeg"):
        pytest.skip("it needs ffmpeg")
    cases = getattr(writers, f"by_{writer}")()
    counts = Counter(own for case in cases for own in outcomes(case, tmp_path / case.name))
    assert "panicked" not in capfd.readouterr().err
    wrong = [outcome for outcome in counts if outcome.startswith("WRONG")]
    assert not wrong, "\n".join(wrong)
    print(writer, dict(counts))

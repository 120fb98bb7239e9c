"""The device memory that a comparison takes. The GPU must have no other users."""

import subprocess
import sys
import time

import cupy
import pytest

GIB = 1 << 30
COMPARISON = """
import sys, cupy, warpwatch
x = cupy.arange(int(sys.argv[1]) // 4, dtype="float32")
functions = {"sum": lambda x, y: cupy.add(x, x, out=y), "product": lambda x, y: cupy.multiply(x, 2, out=y)}
results = warpwatch.compare(functions, (x, cupy.empty_like(x)), outputs=[1], explain=False)
assert [each["check"] for each in results.to_dict()["comparisons"][0]["kernels"]] == ["ok", "ok"]
"""


def peak_bytes(buffer_bytes):
    before = least = cupy.cuda.runtime.memGetInfo()[0]
    with subprocess.Popen([sys.executable, "-c", COMPARISON, str(buffer_bytes)]) as comparing:
        while comparing.poll() is None:
            least = min(least, cupy.cuda.runtime.memGetInfo()[0])
            time.sleep(0.0002)
    assert comparing.returncode == 0
    return before - least


def test_each_argument_is_copied_once_and_the_output_twice_more():
    assert (peak_bytes(2 * GIB) - peak_bytes(GIB)) / GIB == pytest.approx(2 + 2 + 2, abs=0.25)

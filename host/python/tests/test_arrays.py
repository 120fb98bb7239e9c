"""An array is described rightly, or is an error."""

import sys
import types

import numpy
import pytest
import warpwatch
from stand_ins import OnGpu
from warpwatch import _arrays, _contest, _driver

ON_GPU_1 = 1 << 40
FREED = 1 << 41


@pytest.fixture(autouse=True)
def two_gpus(monkeypatch):
    monkeypatch.setattr(_driver, "device_at", lambda address: {ON_GPU_1: 1, FREED: None}.get(address, 0))


class OnAnotherMakersGpu:
    def __dlpack__(self):
        raise AssertionError("it isn't to be read")

    def __dlpack_device__(self):
        return 10, 0


class Sharded(OnAnotherMakersGpu):
    def __dlpack_device__(self):
        raise BufferError("it is spread over several devices")


@pytest.mark.parametrize(
    ("array", "size"),
    [
        (OnGpu((3, 4)), 48),
        (OnGpu((3, 4), "<c8", (64, 16)), 184),
        (OnGpu((3,), "<f4", (-8,)), 20),
        (OnGpu((3,), "<f4", (5,)), 14),
        (OnGpu((3,), "|V12"), 36),
        (OnGpu((), "<M8[ns]"), 8),
    ],
)
def test_an_array_spans_its_own_bytes(array, size):
    assert _arrays.on_device(array).array.bytes == size


def test_results_on_the_host_are_compared_by_shape_and_in_row_major_order():
    def result(value):
        return _arrays.result(value, 0)

    square = numpy.arange(9.0).reshape(3, 3)
    assert result(square.T) == result(square.T.copy()) != result(square) != result(square.flatten())
    assert result(square.astype(">f8")) == result(square)
    assert result(numpy.float32(1.5)) == result(1.5)
    assert result(numpy.complex64(1 + 2j)) == result(1 + 2j) != result(1 - 2j)
    assert result("text") is None and _arrays.on_device(square) is None


UNREADABLE = [
    (OnGpu((3,), address=0), "its address is null"),
    (OnGpu((3,), address=FREED), "in no GPU's memory"),
    (OnGpu((3,), "|O"), "isn't known"),
    (OnGpu((3,), ">f4"), "isn't known"),
    (OnGpu((3, 4), strides=(4,)), "don't match"),
    (OnGpu((3,), mask=OnGpu((3,), "|b1")), "masked"),
    (OnAnotherMakersGpu(), "neither a CUDA device nor the host"),
    (Sharded(), "several devices"),
    (OnGpu((3,), address=ON_GPU_1), "on GPU 1, and the comparison is on GPU 0"),
]


@pytest.mark.parametrize(("array", "why"), UNREADABLE)
def test_an_array_that_cannot_be_handled_is_an_error_wherever_it_is(array, why):
    with pytest.raises(warpwatch.InputError, match=f"^x.*{why}"):
        warpwatch.compare([lambda x: x], ([array],), device=0)
    with pytest.raises(warpwatch.InputError, match=f"^array.*{why}"):
        warpwatch.compare([lambda: array], device=0)
    with pytest.raises(warpwatch.InputError, match=f"^outputs.*{why}"):
        warpwatch.compare([print], outputs=[array], device=0)
    with pytest.raises(BufferError, match=why):
        _arrays.result(array, 0)


def test_a_result_that_only_looks_like_an_array_is_not_overlooked():
    with pytest.raises(BufferError, match="return a dense array"):
        _arrays.result(types.SimpleNamespace(shape=(3, 3), dtype="float32"), 0)


def test_the_gpu_is_the_one_that_holds_an_array_that_names_none(monkeypatch):
    def opened(device):
        raise LookupError(f"GPU {device}")

    monkeypatch.setattr(_contest._native, "memory_bytes", opened)
    with pytest.raises(LookupError, match="GPU 1"):
        warpwatch.compare([lambda x: x], (OnGpu((3,), address=ON_GPU_1),))


def test_a_written_argument_on_the_host_is_set_back_and_refused():
    out = numpy.zeros(3)
    with (
        pytest.raises(warpwatch.InputError, match="writes out, which is on the host"),
        _contest._host_arrays_unchanged(_contest._found([("x", numpy.full(3, numpy.nan)), ("out", out)])),
    ):
        out[1] = 5
    assert not out.any()


@pytest.mark.parametrize(
    ("modules", "version"),
    [
        (["torch"], "2.3.1+cu121"),
        (["triton"], "2.3.1"),
        (["cupy"], "12.3.0"),
        (["numba", "numba.cuda"], "0.59.0rc1"),
        (["jax"], "0.4.9"),
    ],
)
def test_a_framework_that_is_too_old_is_refused(modules, version, monkeypatch):
    for module in modules:
        monkeypatch.setitem(sys.modules, module, types.SimpleNamespace(__version__=version))
    with pytest.raises(warpwatch.InputError, match="warpwatch needs .*; upgrade"):
        warpwatch.compare([abs, abs], (1,))


def test_do_bench_is_not_handed_to_a_triton_that_would_ignore_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", types.SimpleNamespace(__version__="3.2.0"))
    with pytest.raises(warpwatch.InputError, match="Triton is 3.2.0.*ignores `do_bench=` before 3.3"):
        warpwatch.do_bench  # noqa: B018
    sys.modules["triton"].__version__ = "3.10.0"
    assert callable(warpwatch.do_bench)

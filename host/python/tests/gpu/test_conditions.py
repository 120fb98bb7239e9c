"""A verdict holds in the caller's own loop."""

import time

import cupy
import pytest
import torch
import triton
import triton.language as tl
import warpwatch


@triton.jit
def square_positives(x, y):
    at = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    value = tl.load(x + at)
    tl.store(y + at, tl.maximum(value, 0) * value)


class Fused(torch.autograd.Function):
    """Half the GPU's time of two operators, and more of the host's."""

    @staticmethod
    def forward(_, x):
        y = torch.empty_like(x)
        square_positives[(x.numel() // 1024,)](x, y)
        return y


HOST_BOUND = {"operators": lambda x: x.relu() * x, "fused": lambda x: Fused.apply(x)}


def square(n, dtype=torch.float32):
    return torch.randn(n, n, device="cuda", dtype=dtype)


def loop_us(function, *args):
    def once(calls=300):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            function(*args)
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - start) / calls

    return sorted(once() for _ in range(9))[4]


def test_a_gain_that_the_host_takes_back_depends():
    x = square(1024)
    results = warpwatch.compare(HOST_BOUND, (x,))
    verdicts = {name: each.verdict for name, each in results.conditions.items()}
    assert (results.verdict, verdicts) == ("depends", {"graph": "faster", "eager": "slower"}), results
    eager = results.conditions["eager"]
    looped = [loop_us(each, x) for each in HOST_BOUND.values()]
    assert [eager.baseline_us, eager.candidate_us] == pytest.approx(looped, rel=0.15)


def test_any_slower_condition_fails_a_test_unless_another_is_the_judge():
    operators, fused = HOST_BOUND.values()
    args = (square(1024),)
    with pytest.raises(AssertionError, match="eager"):
        warpwatch.assert_not_slower(fused, operators, args, explain=False)
    assert warpwatch.assert_not_slower(fused, operators, args, judge="graph").verdict == "faster"
    assert warpwatch.compare(HOST_BOUND, args, judge="eager", explain=False).ratio > 1


@pytest.mark.skipif("H100" not in torch.cuda.get_device_name(), reason="the sine is sized for an H100")
def test_a_win_in_a_burst_is_not_called_faster_at_the_power_limit():
    functions = {"sine": lambda a, b, x: x.sin()[: 1 << 23], "product": lambda a, b, x: a @ b}
    args = (
        square(4096, torch.bfloat16),
        square(4096, torch.bfloat16),
        torch.randn(73_000_000, device="cuda"),
    )
    results = warpwatch.compare(functions, args, unchecked=["product"], explain=False)
    assert results.verdict in ("depends", "slower"), results


def with_a_path_for_capture(is_capturing):
    def call(a):
        product = a @ a
        return product if is_capturing() else product.clone().clone().clone()

    return {"plain": lambda a: (a @ a).clone(), "two paths": call}


def test_pytorchs_capture_is_hidden_so_the_eager_path_is_recorded():
    functions = with_a_path_for_capture(torch.cuda.is_current_stream_capturing)
    results = warpwatch.compare(functions, (square(4096, torch.float16),), explain=False)
    assert (results.verdict, results.conditions["graph"].verdict) == ("slower", "slower"), results
    assert "outside a graph" not in str(results)


def asks_the_runtime():
    return cupy.cuda.runtime.streamIsCapturing(torch.cuda.current_stream().cuda_stream)


def test_a_capture_that_cannot_be_hidden_is_not_what_is_timed():
    functions = with_a_path_for_capture(asks_the_runtime)
    results = warpwatch.compare(functions, (square(4096, torch.float16),), explain=False)
    assert results.verdict == "slower" and "when it is captured" in " ".join(str(results).split()), results


def test_other_kernels_under_capture_are_found_even_if_they_are_as_many():
    functions = [lambda x: x * 2, lambda x: x + x if asks_the_runtime() else x * 2]
    results = warpwatch.compare(functions, (square(1024),), explain=False, max_time=0.05)
    assert "when it is captured" in " ".join(str(results).split()), results


@pytest.mark.parametrize("mib", [1, 16, 32, 256])
def test_a_function_is_the_same_as_itself_wherever_its_results_would_lie(mib):
    for function in (lambda x: x * 2, lambda x: (x * 2 + 1).abs()):
        results = warpwatch.compare(
            [function, function], (torch.rand(mib << 18, device="cuda"),), explain=False
        )
        assert results.conditions["graph"].verdict == "same", results
        assert results.verdict in ("same", "unclear"), results


def test_the_baselines_result_is_not_left_where_a_rival_could_pick_it_up(x, checks):
    def unwritten_tail(x):
        doubled = torch.empty_like(x)
        torch.mul(x[:-1], 2, out=doubled[:-1])
        return doubled.clone()

    functions = [lambda x: x * 2, unwritten_tail, lambda x: torch.empty_like(x).clone()]
    assert checks(warpwatch.compare(functions, (x,), explain=False)) == ["ok", "mismatch", "mismatch"]

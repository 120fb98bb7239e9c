import pytest
import torch
import warpwatch


def kernels(results):
    return results.to_dict()["comparisons"][0]["kernels"]


def in_a_loop_us(function, inputs):
    """One call's time in a graph that keeps every result, so that each call has memory of its own."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        kept = [function(each) for each in inputs]
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return 1e3 * start.elapsed_time(end) / len(kept)


def test_rotation_agrees_with_a_loop(x):
    functions = {"relu": torch.relu, "clamp": lambda x: x.clamp(min=0)}
    rotating = warpwatch.compare(functions, (x,), explain=False)
    cold = warpwatch.compare(functions, (x,), cache="cold", explain=False)
    launch_us = in_a_loop_us(torch.relu, [torch.ones(1, device="cuda")] * 64)
    looped_us = in_a_loop_us(torch.relu, [x.clone() for _ in range(64)]) - launch_us
    print(looped_us, [(each["net_us"], each["host_us"]) for each in kernels(rotating) + kernels(cold)])
    assert kernels(rotating)[0]["net_us"] == pytest.approx(looped_us, rel=0.05)
    assert kernels(cold)[0]["rotating_net_us"] == pytest.approx(looped_us, rel=0.05)
    assert "writes-cached" in [each.code for each in cold.findings]
    assert 1 < kernels(cold)[0]["host_us"] < 100

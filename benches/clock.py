"""What the SM clock does under each kind of load, as one thread sees it that runs beside the load."""

import time
from collections.abc import Callable
from typing import Any

from common import table, warpwatch

WINDOW_NS = 40_000
STEP_MHZ = 15
LOAD_S = 2.0
REST_S = 0.5

SOURCE = """
typedef unsigned long long u64;
__device__ u64 now() { u64 ns; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns)); return ns; }

// For each window: the timer and the cycles at its end, and the most cycles between two ticks of the timer.
extern "C" __global__ void watch(u64* log, u64 windows, u64 window_ns) {
    u64 tick = now(), start = tick, cycle = clock64(), longest = 0;
    for (u64* row = log; row < log + 3 * windows;) {
        u64 last_tick = tick, last_cycle = cycle;
        while (tick == last_tick) tick = now();
        cycle = clock64();
        longest = max(longest, cycle - last_cycle);
        if (tick - start >= window_ns) {
            *row++ = tick, *row++ = cycle, *row++ = longest;
            start = tick, longest = 0;
        }
    }
}

extern "C" __global__ void tangents(double* y, int rounds) {
    double x = threadIdx.x * 1e-3 + blockIdx.x;
    for (int round = 0; round < rounds; round++) x = tan(x) + round;
    y[blockIdx.x * blockDim.x + threadIdx.x] = x;
}
"""

Load = Callable[[], object]


def loads(module: Any) -> dict[str, Load]:
    import torch

    halves = torch.randn(3, 8192, 8192, device="cuda", dtype=torch.bfloat16)
    floats = torch.randn(3, 8192, 8192, device="cuda")
    doubles = torch.empty(1 << 18, device="cuda", dtype=torch.float64)
    tangents = module.get_function("tangents")

    def in_bursts(load: Load, burst_s: float) -> Load:
        def burst() -> None:
            repeat(load, burst_s)
            time.sleep(burst_s)

        return burst

    steady: dict[str, Load] = {
        "copies": lambda: floats[2].copy_(floats[0]),
        "f64 tangents": lambda: tangents((1024,), (256,), (doubles.data_ptr(), 8000)),
        "f32 products": lambda: torch.mm(floats[0], floats[1], out=floats[2]),
        "bf16 products": lambda: torch.mm(halves[0], halves[1], out=halves[2]),
    }
    bursts = {
        f"{name}, {burst_s} s on and off": in_bursts(steady[name], burst_s)
        for name in ("f32 products", "bf16 products")
        for burst_s in (0.02, 0.2)
    }
    return {"nothing": lambda: time.sleep(0.01), **steady, **bursts}


def repeat(load: Load, seconds: float) -> None:
    import torch

    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        load()
        torch.cuda.current_stream().synchronize()


def watched() -> dict[str, Any]:
    """The log of each load, and of the rest that follows it."""
    import cupy

    module = cupy.RawModule(code=SOURCE)
    watch = module.get_function("watch")
    windows = int((LOAD_S + REST_S) * 1e9 / WINDOW_NS)
    log = cupy.zeros((windows, 3), "int64")
    beside = cupy.cuda.Stream(non_blocking=True)
    logs = {}
    for name, load in loads(module).items():
        # A first launch loads code, which would wait for the watching thread to end.
        repeat(load, 0.001)
        watch((1,), (1,), (log, windows, WINDOW_NS), stream=beside)
        repeat(load, LOAD_S)
        beside.synchronize()
        logs[name] = log.get()
    return logs


def summary(log: Any, stated_mhz: float) -> list[object]:
    import numpy

    mhz = 1e3 * numpy.diff(log[:, 1]) / numpy.diff(log[:, 0])
    is_high = mhz > stated_mhz + STEP_MHZ / 2
    figures: list[object] = [round(mhz.min()), round(mhz.max()), f"{is_high.mean():.1%}"]
    if not is_high.any():
        return [*figures, "", "", ""]
    steps = (mhz[is_high] - stated_mhz) / STEP_MHZ
    edges = numpy.flatnonzero(numpy.diff(is_high, prepend=False, append=False))
    longest_ms = (edges[1::2] - edges[::2]).max() * WINDOW_NS / 1e6
    return [
        *figures,
        f"{(abs(steps - steps.round()) < 0.15).mean():.0%}",
        longest_ms,
        log[1:, 2][is_high].max(),
    ]


def report(logs: dict[str, Any]) -> None:
    stated_mhz = warpwatch("doctor")["device"]["max_sm_clock_mhz"]
    header = [
        "load",
        "lowest, MHz",
        "highest, MHz",
        f"above {stated_mhz:.0f}",
        f"of those, on a step of {STEP_MHZ}",
    ]
    header += ["longest stay there, ms", "most cycles between ticks there"]
    table("The SM clock", header, ([name, *summary(log, stated_mhz)] for name, log in logs.items()))


def run() -> None:
    report(watched())

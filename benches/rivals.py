"""Other timers beside warpwatch, each at its defaults, on the same kernel of known duration."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import BENCHES, compare, table, timer_bench

DURATIONS_US = [1, 5, 20, 100]
# Enough that the time of starting a process, which varies, is lost among them.
FURTHER_COMPARISONS = 40
Launch = Callable[[int], None]


class Handle:
    """A stream in the form that CUDA's Python libraries exchange."""

    def __init__(self, address: int) -> None:
        self.address = address

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address


def spinner(cycles: int) -> Launch:
    """Launches the kernel on the stream with the handle given."""
    import cupy

    spin = cupy.RawModule(path=str(BENCHES.parent / "host/ptx/timing.ptx")).get_function("spin")
    streams: dict[int, Any] = {}
    args = (cupy.uint32(cycles),)

    def launch(stream: int) -> None:
        if stream not in streams:
            streams[stream] = cupy.cuda.Stream.from_external(Handle(stream))
        spin((1,), (32,), args, stream=streams[stream])

    return launch


def on_torch(launch: Launch) -> Callable[[], None]:
    import torch

    return lambda: launch(torch.cuda.current_stream().cuda_stream)


def do_bench(launch: Launch) -> float:
    import triton.testing

    return 1e3 * float(triton.testing.do_bench(on_torch(launch), return_mode="median"))


def do_bench_cudagraph(launch: Launch) -> float:
    import triton.testing

    return 1e3 * float(triton.testing.do_bench_cudagraph(on_torch(launch), return_mode="median"))


def cupy_benchmark(launch: Launch) -> float:
    from cupyx.profiler import benchmark

    return 1e6 * float(statistics.median(benchmark(lambda: launch(0)).gpu_times[0]))


def cupti(launch: Launch) -> float:
    """PyTorch's profiler hands over CUPTI's activity records."""
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(200):
            launch(0)
        torch.cuda.synchronize()
    return float(statistics.median(event.device_time for event in profile.events() if event.name == "spin"))


def nvbench(cycles: list[int]) -> list[list[object]]:
    """nvbench takes over its process, so it gets one of its own."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "nvbench.json")
        subprocess.run(
            [sys.executable, __file__, str(saved), *map(str, cycles)], check=True, stdout=subprocess.DEVNULL
        )
        states = json.loads(saved.read_text())["benchmarks"][0]["states"]

    def values(tag: str) -> list[float]:
        summaries = [summary for state in states for summary in state["summaries"] if summary["tag"] == tag]
        return [float(summary["data"][0]["value"]) for summary in summaries]

    rows: list[list[object]] = []
    for mode, tag in [("cold", "median"), ("batch", "mean")]:
        times = [1e6 * seconds for seconds in values(f"nv/{mode}/time/gpu/{tag}")]
        rows.append([f"nvbench, {mode}", *times, statistics.median(values(f"nv/{mode}/walltime"))])
    return rows


def serve_nvbench(saved: str, cycles: list[int]) -> None:
    from cuda import bench

    def spin(state: Any) -> None:
        launch = spinner(state.get_int64("cycles"))
        state.exec(lambda context: launch(context.get_stream().addressof()))

    bench.register(spin).add_int64_axis("cycles", cycles)
    bench.run_all_benchmarks(["nvbench", "--json", saved])


def warpwatch_seconds(cycles: int, comparisons: int) -> float:
    """A whole process, by our clock. Each comparison spins a cycle longer than the last, to make a sweep."""
    counts = ",".join(str(cycles + extra) for extra in range(comparisons))
    start = time.monotonic()
    compare(BENCHES / "timer/known.toml", "--set", f"cycles={counts}")
    return time.monotonic() - start


def run() -> None:
    # A single reading of the clock can dip by a few parts in a thousand.
    mhz = statistics.median(timer_bench("known")["sm_clock"][0]["mhz"] for _ in range(5))
    cycles = [round(duration * mhz) for duration in DURATIONS_US]
    ours = [timer_bench("known", "--set", f"cycles={count}") for count in cycles]
    # The rivals are timed in a process that is already running, so ours is what one more comparison adds.
    process_s = [warpwatch_seconds(count, 1) for count in cycles]
    seconds = statistics.median(
        (warpwatch_seconds(count, 1 + FURTHER_COMPARISONS) - alone) / FURTHER_COMPARISONS
        for count, alone in zip(cycles, process_s, strict=True)
    )
    rows: list[list[object]] = [
        [f"warpwatch, {kind}", *(each["kernels"][0][key] for each in ours), seconds]
        for kind, key in [("net", "net_us"), ("raw", "time_us")]
    ]
    rows += nvbench(cycles)
    timers = [
        ("Triton do_bench", do_bench),
        ("Triton do_bench_cudagraph", do_bench_cudagraph),
        ("CuPy benchmark", cupy_benchmark),
        ("CUPTI activity records", cupti),
    ]
    for name, timer in timers:
        # The first call pays for imports and set-up, which warpwatch's own figure leaves out too.
        timer(spinner(cycles[0]))
        times, walls = [], []
        for launch in map(spinner, cycles):
            start = time.monotonic()
            times.append(timer(launch))
            walls.append(time.monotonic() - start)
        rows.append([name, *times, statistics.median(walls)])
    table("Timers", ["timer", *(f"{duration} µs" for duration in DURATIONS_US), "seconds to a result"], rows)
    print(f"\nA whole warpwatch process with one comparison takes {statistics.median(process_s):.2f} s.")


if __name__ == "__main__":
    serve_nvbench(sys.argv[1], [int(count) for count in sys.argv[2:]])

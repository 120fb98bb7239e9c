"""Whether the timer's verdicts and intervals can be trusted, and how soon they come."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from common import BENCHES, WITHOUT_TOOLS, Json, compare, met, table, timer_bench, warpwatch

HEADER = ["check", "measured", "target"]
LOAD = """
import cupy
x = cupy.ones(1 << 26, dtype="f4")
print(flush=True)
while True:
    for _ in range(20):
        x *= 1.0001
    cupy.cuda.Device().synchronize()
"""


def calibration() -> None:
    report = warpwatch("doctor", "--calibrate")
    rows = [[each["check"], each["measured"], met(each["met"])] for each in report["targets"]]
    short = [each for each in report["calibration"]["against_itself"] if each["net_us"] <= 20]
    medians = [1e3 * each["median_wall_s"] for each in short]
    longest = max(1e3 * each["longest_wall_s"] for each in short)
    figure = f"medians of {min(medians):.0f} to {max(medians):.0f} ms; the longest of all {longest:.0f} ms"
    table("Calibration", HEADER, [*rows, ["time to a verdict, up to 20 µs", figure, met(max(medians) <= 50)]])
    known = [[each["true_us"], each["time_us"], each["net_us"]] for each in report["calibration"]["known"]]
    table("Known durations", ["true, µs", "raw, µs", "net, µs"], known)
    table(
        "A kernel against itself",
        ["kernel", "net, µs", "same", "median, ms", "longest, ms"],
        [
            [
                each["kernel"],
                each["net_us"],
                each["same"],
                1e3 * each["median_wall_s"],
                1e3 * each["longest_wall_s"],
            ]
            for each in short
        ],
    )


def intervals() -> None:
    pairs = [timer_bench("pair")["pairs"][0] for _ in range(50)]
    pooled = statistics.fmean(pair["ratio"] for pair in pairs)
    held = sum(pair["interval"][0] <= pooled <= pair["interval"][1] for pair in pairs)
    reach = statistics.median((pair["interval"][1] - pair["interval"][0]) / 2 for pair in pairs)
    spread = statistics.stdev(pair["ratio"] for pair in pairs)
    figure = f"{held} hold {pooled:.4f}; they reach ±{reach:.4f}, and the ratios' deviation is {spread:.4f}"
    table("Intervals", HEADER, [["50 fresh processes", figure, met(held >= 45)]])


def resident_mb(pid: int) -> float:
    """Of a process and its children."""
    total = 0.0
    for status in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError, KeyError):
            fields = dict(line.split(":", 1) for line in status.read_text().splitlines())
            if pid in (int(fields["Pid"]), int(fields["PPid"])):
                total += int(fields["VmRSS"].split()[0]) * 1024 / 1e6
    return total


def start_up() -> None:
    def seconds(*flags: str) -> float:
        start = time.monotonic()
        warpwatch("compare", BENCHES / "timer/start-up.toml", *flags, tools=True)
        return time.monotonic() - start

    seconds()  # fills the caches
    rows = []
    for check, flags, target in [("with --no-explain", ["--no-explain"], 0.8), ("explained", [], 1.5)]:
        median = statistics.median(seconds(*flags) for _ in range(5))
        rows.append([f"a repeated compare, {check}", f"{median:.2f} s", met(median <= target)])
    table("Start-up", HEADER, rows)


def sweep() -> None:
    with tempfile.NamedTemporaryFile() as saved:
        start, most_mb = time.monotonic(), 0.0
        bench = str(BENCHES / "timer/sweep.toml")
        command = ["warpwatch", "compare", bench, "--no-explain", "--json", saved.name]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                most_mb = max(most_mb, resident_mb(process.pid))
                time.sleep(0.05)
        seconds = time.monotonic() - start
        nets = [
            each["kernels"][0]["net_us"] for each in json.loads(Path(saved.name).read_text())["comparisons"]
        ]
    check = f"{len(nets)} configurations of {min(nets):.1f} to {max(nets):.1f} µs"
    table(
        "Sweep", HEADER, [[check, f"{seconds:.1f} s, {most_mb:.0f} MB", met(seconds <= 30 and most_mb < 300)]]
    )


@contextmanager
def another_process() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", LOAD], stdout=subprocess.PIPE, env=WITHOUT_TOOLS) as load:
        try:
            assert load.stdout is not None and load.stdout.readline(), "the load didn't start"
            yield
        finally:
            load.kill()


def shared_gate_row(gated: list[Json], longer: float) -> list[str]:
    failed = [each["pairs"][0]["regression"] for each in gated if each["params"]["longer"] == longer]
    check = f"a gate at 2% on the same lengths, with {longer}× the work"
    return [check, f"{sum(failed)} of {len(failed)} failed", met(set(failed) == {longer > 1})]


def contention() -> None:
    loops = BENCHES / "timer/loops.toml"
    lengths = ["--set", "steps=500,5000,50000,500000"]
    with another_process():
        results = compare(loops, *lengths, "--set", "longer=1,1.02,1.5")
        gated = compare(loops, *lengths, "--set", "longer=1,2", "--fail-if-slower", "2%")
    truths = ["same" if each["params"]["longer"] == 1 else "slower" for each in results]
    verdicts = [each["pairs"][0]["verdict"] for each in results]
    noisy = [any(finding["code"] == "noisy" for finding in each["findings"]) for each in results]
    right = [verdict == truth for verdict, truth in zip(verdicts, truths, strict=True)]
    wrong = len(results) - sum(right) - verdicts.count("unclear")
    figure = f"{sum(noisy)} noisy; {sum(right)} right, {verdicts.count('unclear')} unclear, {wrong} wrong"
    passed = wrong == 0 and all(map(max, noisy, right))
    table(
        "Another process on the GPU",
        HEADER,
        [
            [f"{len(results)} comparisons of 2 µs to 2 ms", figure, met(passed)],
            *(shared_gate_row(gated, longer) for longer in (1, 2)),
        ],
    )


def gate() -> None:
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, "baseline.json")
        timer_bench("gate", "--save-baseline", baseline)

        def regressions(runs: int, extra: int) -> list[list[bool]]:
            flags = ["--baseline", str(baseline), "--fail-if-slower", "2%", "--set", f"extra={extra}"]
            return [
                [pair["regression"] for pair in timer_bench("gate", *flags)["pairs"]] for _ in range(runs)
            ]

        alarms = sum(map(any, regressions(100, extra=0)))
        caught = regressions(20, extra=256).count([True, False])
    rows = [
        ["100 runs of unchanged code", f"{alarms} false alarms", met(alarms == 0)],
        ["20 runs with 5% more work", f"{caught} caught", met(caught == 20)],
    ]
    table("Regression gate at 2%", HEADER, rows)

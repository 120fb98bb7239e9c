"""Checks that nvbench's compare scripts read the export, and see a doubled time as doubled."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SCRIPTS = ["nvbench-compare-legacy", "nvbench-compare-robust"]


def export(results: Path, factor: float, folder: Path) -> Path:
    """The results in nvbench's format, with every time multiplied by `factor`."""
    scaled = json.loads(results.read_bytes())
    for comparison in scaled["comparisons"]:
        for kernel in comparison["kernels"]:
            if kernel["time_us"] is not None:
                kernel["time_us"] *= factor
                kernel["samples_us"] = [sample * factor for sample in kernel["samples_us"]]
    saved, exported = folder / "scaled.json", folder / f"times-{factor}.json"
    saved.write_text(json.dumps(scaled), encoding="utf-8")
    subprocess.run(
        ["warpwatch", "report", saved, "--nvbench", exported], check=True, stdout=subprocess.DEVNULL
    )
    return exported


def rows(script: str, before: Path, after: Path) -> list[str]:
    """The rows of the script's tables that hold a time."""
    # The legacy script exits with the number of changes, so the status says nothing of errors.
    run = subprocess.run([script, "--no-color", before, after], capture_output=True, text=True, check=False)
    assert "# Summary" in run.stdout and "WARNING" not in run.stdout, run.stdout + run.stderr
    return [
        line for line in run.stdout.splitlines() if line.startswith("|") and "%" in line.replace("%Diff", "")
    ]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        once, twice = (export(Path(sys.argv[1]), factor, Path(folder)) for factor in (1, 2))
        benchmarks = json.loads(once.read_bytes())["benchmarks"]
        timed = sum(not state["is_skipped"] for benchmark in benchmarks for state in benchmark["states"])
        assert timed > 0, "the results hold no valid time"
        for script in SCRIPTS:
            for before, after, status in [(once, twice, "SLOW"), (twice, once, "FAST")]:
                table = rows(script, before, after)
                assert sum(status in row for row in table) == timed, "\n".join([script, *table])
            changed = [row for row in rows(script, once, once) if "SLOW" in row or "FAST" in row]
            assert not changed, "\n".join([script, *changed])
            print(f"{script} sees all {timed} doubled times as slower, and no change where there is none")
        assert all("100.00%" in row for row in rows(SCRIPTS[0], once, twice))


if __name__ == "__main__":
    main()

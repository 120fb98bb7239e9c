"""Kernels with known mistakes, and right kernels that look wrong, against warpwatch's findings.

MISTAKES_FILTER is a regular expression that picks bench files by name. MISTAKES_RESULTS names a folder
that keeps their results. MISTAKES_RUNS says how often each right kernel is checked, 20 times by default.
"""

import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from common import BENCHES, Json, met, table

if sys.version_info >= (3, 11):  # noqa: UP036
    import tomllib
else:
    import tomli as tomllib

FOLDER = BENCHES / "mistakes"
TESTS = BENCHES.parent / "host/tests"
RIGHT_FOLDERS = [
    *(BENCHES / name for name in ("causes", "causes/more", "counts", "nvcc")),
    TESTS / "causes",
]
RIGHT_TESTS = ["twins", "folded-loop", "one-block", "fits-cache", "in-place", "bank-conflict"]
# Its kernels are dead code on purpose.
NOT_RIGHT = BENCHES / "nvcc/tan-unused.toml"
FLAGS = ["--no-explain", "--max-time", "0.02", "--timeout", "3"]
WARNINGS = ["race", "input-sensitive", "weak-check"]
JOBS = 6
# In a larger sweep, only the winner gets every check.
FULLY_CHECKED_CONFIGURATIONS = 32


@dataclass
class Outcome:
    comparisons: list[Json] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def findings(self) -> list[Json]:
        return [finding for comparison in self.comparisons for finding in comparison["findings"]]

    @property
    def faults(self) -> list[Json]:
        return [finding for finding in self.findings if finding.get("level") == "fault"]

    @property
    def warnings(self) -> list[Json]:
        return [each for each in self.findings if each.get("level") == "warning" and each["code"] in WARNINGS]


@dataclass
class Case:
    name: str
    kernel: str | None = None
    codes: list[str] = field(default_factory=list)
    right: bool = False
    quiet: bool = False

    @property
    def bench(self) -> Path:
        return FOLDER / f"{self.name}.toml"

    def is_caught(self, outcome: Outcome) -> bool:
        named = [each for each in outcome.findings if self.kernel in (None, each.get("kernel"))]
        return any(each["code"] in self.codes for each in named)

    def blames_another(self, outcome: Outcome) -> bool:
        if self.kernel is None:
            return bool(outcome.faults)
        return any(fault.get("kernel") not in (None, self.kernel) for fault in outcome.faults)

    def checks(self, outcome: Outcome) -> dict[str, bool]:
        """What is asked of this case, and whether each thing held. Nothing holds without results."""
        if self.right:
            held = {"right, with no fault": not outcome.faults}
            if self.quiet:
                held["right, with no warning"] = not outcome.warnings
        else:
            held = {
                f"found as {self.codes[0]}": self.is_caught(outcome),
                "no fault on another kernel": not self.blames_another(outcome),
            }
        return {what: passed and not outcome.errors for what, passed in held.items()}


def is_chosen(name: str) -> bool:
    return bool(re.search(os.environ.get("MISTAKES_FILTER", ""), name))


def cases() -> list[Case]:
    expected = tomllib.loads((FOLDER / "expected.toml").read_text())
    return [Case(name, **keys) for name, keys in expected.items() if is_chosen(name)]


def check(bench: Path, saved_as: str) -> Outcome:
    """Any exit status is a result, so that one file's failure doesn't stop the others."""
    command = ["warpwatch", "compare", str(bench), *FLAGS, "--json", "-"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    comparisons = json.loads(done.stdout)["comparisons"] if done.stdout.strip() else []
    if not comparisons:
        return Outcome(errors=[f"no results, and status {done.returncode}: {done.stderr[-400:]}"])
    if folder := os.environ.get("MISTAKES_RESULTS"):
        Path(folder).mkdir(parents=True, exist_ok=True)
        (Path(folder) / f"{saved_as}.json").write_text(done.stdout)
    return Outcome(comparisons)


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", "\\|")


def described(finding: Json) -> str:
    subject = finding.get("kernel") or "the comparison"
    return f"{finding.get('level')} {finding['code']} on {subject}: {finding['message']}"


def miss_rows(outcomes: list[tuple[Case, Outcome]]) -> Iterator[list[object]]:
    for case, outcome in outcomes:
        if missed := [what for what, passed in case.checks(outcome).items() if not passed]:
            said = [described(each) for each in outcome.findings if each.get("level") != "note"]
            messages = "<br>".join(map(cell, outcome.errors + said))
            yield [case.name, case.kernel or "", "; ".join(missed), messages]


def totals(outcomes: list[tuple[Case, Outcome]]) -> Iterator[list[object]]:
    tallies: dict[str, list[bool]] = {}
    for case, outcome in outcomes:
        checks = case.checks(outcome)
        for what, passed in {"all as expected": all(checks.values()), **checks}.items():
            tallies.setdefault(what, []).append(passed)
    for what, results in sorted(tallies.items()):
        yield [what, f"{sum(results)} of {len(results)}"]


def run() -> None:
    with ThreadPoolExecutor(JOBS) as pool:
        outcomes = list(pool.map(lambda case: (case, check(case.bench, case.name)), cases()))
    table("Mistakes in all", ["what", "how many"], totals(outcomes))
    table("Cases that miss", ["case", "kernel at fault", "missed", "findings"], miss_rows(outcomes))


def right_benches() -> list[Path]:
    benches = [bench for folder in RIGHT_FOLDERS for bench in sorted(folder.glob("[!.]*.toml"))]
    benches += [TESTS / f"cases/{name}.toml" for name in RIGHT_TESTS]
    benches += [case.bench for case in cases() if case.right]
    return [
        each for each in benches if each.stem != "expected" and each != NOT_RIGHT and is_chosen(each.stem)
    ]


def short_name(bench: Path) -> str:
    return str(bench.relative_to(BENCHES.parent).with_suffix(""))


def with_repeats(text: str, repeats: range) -> str:
    """The bench file, swept over one more param that nothing uses."""
    params = f"[params]\nrepeat = {list(repeats)}"
    swept, found = re.subn(r"^\[params\]", params, text, count=1, flags=re.MULTILINE)
    return swept if found else f"{text}\n{params}\n"


def check_repeatedly(bench: Path, runs: int) -> Outcome:
    """Checks every configuration `runs` times, in as few processes as keep each one fully checked."""
    text = bench.read_text()
    params = tomllib.loads(text).get("params", {})
    configurations = math.prod(len(value) for value in params.values() if isinstance(value, list))
    at_once = max(1, FULLY_CHECKED_CONFIGURATIONS // configurations)
    outcome = Outcome()
    for first in range(1, runs + 1, at_once):
        # The copy lies beside the original, so that its relative paths hold.
        with tempfile.NamedTemporaryFile("w", dir=bench.parent, prefix=".repeated-", suffix=".toml") as copy:
            copy.write(with_repeats(text, range(first, min(first + at_once, runs + 1))))
            copy.flush()
            part = check(Path(copy.name), f"{short_name(bench).replace('/', '-')}-from-{first}")
        outcome.comparisons += part.comparisons
        outcome.errors += part.errors
    if not outcome.errors and len(outcome.comparisons) < runs * configurations:
        outcome.errors.append(f"only {len(outcome.comparisons)} of {runs * configurations} comparisons ran")
    return outcome


def fault_rows(outcomes: dict[str, Outcome]) -> Iterator[list[object]]:
    for name, outcome in outcomes.items():
        for error, times in Counter(outcome.errors).items():
            yield [name, "", "", times, cell(error)]
        messages: dict[tuple[str, str], list[str]] = {}
        for fault in outcome.faults:
            messages.setdefault((fault.get("kernel") or "", fault["code"]), []).append(fault["message"])
        for (kernel, code), said in messages.items():
            yield [name, kernel, code, len(said), cell(said[0])]


def warning_rows(outcomes: dict[str, Outcome]) -> Iterator[list[object]]:
    for name, outcome in outcomes.items():
        if counts := Counter(warning["code"] for warning in outcome.warnings):
            yield [name, len(outcome.comparisons), *(counts[code] for code in WARNINGS)]


def right_kernels() -> None:
    runs = int(os.environ.get("MISTAKES_RUNS") or 20)
    with ThreadPoolExecutor(JOBS) as pool:
        outcomes = dict(
            pool.map(lambda each: (short_name(each), check_repeatedly(each, runs)), right_benches())
        )
    complete = [outcome for outcome in outcomes.values() if not outcome.errors]
    rows: list[list[object]] = [
        ["comparisons", sum(len(outcome.comparisons) for outcome in outcomes.values())],
        ["files that ran in full", f"{len(complete)} of {len(outcomes)}"],
        ["of those, with no fault", sum(not outcome.faults for outcome in complete)],
        ["of those, with no warning", sum(not outcome.warnings for outcome in complete)],
    ]
    table(f"Right kernels, checked {runs} times each", ["what", "how many"], rows)
    table(
        "Faults on right kernels", ["file", "kernel", "code", "times", "first message"], fault_rows(outcomes)
    )
    table("Warnings on right kernels", ["file", "comparisons", *WARNINGS], warning_rows(outcomes))


def cost() -> None:
    """One process at a time, with an empty cache for a pair's first run and a warm one for its second."""
    seconds: dict[str, list[float]] = {"first run": [], "second run": []}
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, XDG_CACHE_HOME=cache):
        for bench in sorted((TESTS / "causes").glob("*.toml")):
            if bench.stem != "expected" and not bench.stem.startswith("decoy"):
                for times in seconds.values():
                    times.append(check(bench, bench.stem).comparisons[0]["check_s"])
    rows = [[run, statistics.median(each), max(each), met(max(each) <= 0.5)] for run, each in seconds.items()]
    table("What the trials add to a pair", ["run", "median, s", "longest, s", "0.5 s"], rows)

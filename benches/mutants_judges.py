"""Runs a kernel's mutants under warpwatch, a plain allclose and compute-sanitizer."""

import json
import os
import re
import signal
import subprocess
from array import array
from dataclasses import dataclass
from pathlib import Path

from common import Json
from mutants_cases import DATA, TYPE_CODES, Case

WARPWATCH_FLAGS = ["--no-explain", "--max-time", "0.005", "--timeout", "1", "--json", "-"]
WARNINGS = ("race", "input-sensitive")
# KernelBench's own, for single precision. It too draws its inputs from [0, 1).
RTOL = 1e-4
ATOL = 1e-4
# In the order that they are tried. Every report has to be printed, since any may be a mutant's only one.
SANITIZER_TOOLS = {
    "memcheck": ["--padding", "32", "--destroy-on-device-error", "kernel", "--report-api-errors", "no"],
    "racecheck": [],
    "initcheck": [],
    "synccheck": [],
}
SANITIZER_FLAGS = ["--print-limit", "0", "--show-backtrace", "no", "--max-connections", "100"]
TIMEOUT_S = 120


def run_for_a_while(command: list[str | Path]) -> tuple[str, str]:
    """Its stdout and stderr. Past the timeout it gets a Ctrl-C, on which warpwatch reports what it has."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as process:
        for wait_s, stop in ((TIMEOUT_S, signal.SIGINT), (5, signal.SIGKILL)):
            try:
                return process.communicate(timeout=wait_s)
            except subprocess.TimeoutExpired:
                print(f"{Path(command[0]).name} took too long, and was sent {stop.name}.")
                os.killpg(process.pid, stop)
        return process.communicate()


def codes(findings: list[Json]) -> str:
    return ", ".join(sorted({finding["code"] for finding in findings}))


def faults_on_original(findings: list[Json]) -> list[Json]:
    return [each for each in findings if each.get("level") == "fault" and each.get("kernel") == "original"]


def warpwatch(case: Case) -> None:
    """A finding that names no kernel is about the pair, and so about the mutant."""
    bench = case.folder / f"{case.kernel}.toml"
    printed, errors = run_for_a_while(["warpwatch", "compare", bench, *WARPWATCH_FLAGS])
    results = json.loads(printed.strip() or "{}")
    comparisons = results["comparisons"] if results.get("device") else []
    if len(comparisons) < len(case.mutants):
        print(f"warpwatch ran {len(comparisons)} of {len(case.mutants)} in {bench.name}: {errors[-600:]}")
    for comparison in comparisons:
        mutant = case.mutants[int(comparison["params"]["m"])]
        mutant.findings = comparison["findings"]
        # Whatever stopped the original, such as a lost GPU, says nothing about the mutant.
        if "failed" in codes(faults_on_original(mutant.findings)):
            continue
        own = [each for each in mutant.findings if each.get("kernel") != "original"]
        mutant.verdicts["refused"] = codes([each for each in own if each.get("level") == "fault"])
        warnings = [each for each in own if each["code"] in WARNINGS]
        mutant.verdicts["warned"] = "" if mutant.verdicts["refused"] else codes(warnings)


def build_launcher(scratch: Path) -> Path:
    """A toolkit with no stub of the driver links to the driver itself."""
    launcher = scratch / "launch"
    folders = [f"-L{folder}" for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    command = ["nvcc", "-cudart", "none", "-o", str(launcher), str(DATA / "launch.cpp"), *folders]
    if subprocess.run([*command, "-lcuda"], capture_output=True, check=False).returncode:
        subprocess.run([*command, "-l:libcuda.so.1"], check=True)
    return launcher


@dataclass
class Launch:
    outputs: list[range]
    # Empty if it ran to its end.
    failure: str = "hang"


def launch_all(command: list[str | Path], entries: list[str]) -> dict[str, Launch]:
    """Runs the launcher once, which may not get through them all."""
    printed, errors = run_for_a_while([*command, *entries])
    launches = {}
    for event, entry, rest in re.findall(r"^(start|done|crashed) (\w+)(.*)", printed, re.MULTILINE):
        if event == "start":
            spans = re.findall(r"(\d+) (\d+)", rest)
            launches[entry] = Launch([range(int(start), int(start) + int(size)) for start, size in spans])
        else:
            launches[entry].failure = f"crash:{rest}" if event == "crashed" else ""
    if not launches:
        raise RuntimeError(f"nothing was launched: {(printed + errors)[-600:]}")
    return launches


def is_close(case: Case, entry: str) -> bool:
    for name, buffer in case.launch["buffers"].items():
        if buffer.get("output"):
            got, expected = (
                array(TYPE_CODES[buffer["type"]], (case.folder / f"{each}.{name}.bin").read_bytes())
                for each in (entry, "original")
            )
            rtol, atol = (RTOL, ATOL) if buffer["type"] == "f32" else (0, 0)
            if not all(abs(a - b) <= atol + rtol * abs(b) for a, b in zip(got, expected, strict=True)):
                return False
    return True


def allclose(case: Case, launcher: Path) -> None:
    entries = ["original", *(mutant.entry for mutant in case.mutants)]
    launches: dict[str, Launch] = {}
    while left := [entry for entry in entries if entry not in launches]:
        launches |= launch_all([launcher, case.folder, "plain"], left)
        if launches["original"].failure:
            raise RuntimeError(f"the original failed: {launches['original'].failure}")
    for mutant in case.mutants:
        failure = launches[mutant.entry].failure
        mutant.verdicts["allclose"] = failure or ("" if is_close(case, mutant.entry) else "differs")


def blame(log: str, launches: dict[str, Launch]) -> dict[str, str]:
    """The headline of each entry's first report. One on a copy to the host has only an address to go by."""
    blamed: dict[str, str] = {}
    strays = []
    for report in re.findall(r"^=+ (\S.*(?:\n=+  +\S.*)*)", log, re.MULTILINE):
        entries = re.findall(r"mutant_\d+", report)
        if not entries and (found := re.search(r"0x[0-9a-f]{9,}", report)):
            address = int(found[0], 16)
            entries = [entry for entry, each in launches.items() if any(address in at for at in each.outputs)]
        headline = report.partition("\n")[0]
        if entries:
            blamed.setdefault(entries[0], headline)
        elif not re.match(r"COMPUTE-SANITIZER|\w+ SUMMARY|Target application returned", headline):
            strays.append(report)
    if strays:
        print(f"{len(strays)} reports of compute-sanitizer name no mutant. The first is: {strays[0]}")
    return blamed


def sanitizer(case: Case, launcher: Path) -> None:
    """It gets credit for every crash and hang, and a mutant that one tool caught is spared the others."""
    caught = {
        mutant.entry: f"memcheck: {verdict}"
        for mutant in case.mutants
        if (verdict := mutant.verdicts.get("allclose", "")).startswith(("crash", "hang"))
    }
    log = case.folder / "sanitizer.log"
    for tool, flags in SANITIZER_TOOLS.items():
        if tool == "racecheck" and not case.has_shared:
            continue
        command: list[str | Path] = ["compute-sanitizer", "--tool", tool, *flags, *SANITIZER_FLAGS]
        command += ["--log-file", log, launcher, case.folder, "sanitized"]
        left = [mutant.entry for mutant in case.mutants if mutant.entry not in caught]
        while left:
            log.write_text("")
            try:
                launches = launch_all(command, left)
            except RuntimeError as error:
                raise RuntimeError(f"{tool}: {error} {log.read_text()[:600]}") from error
            blamed = blame(log.read_text(errors="replace"), launches)
            for entry, launch in launches.items():
                if reason := blamed.get(entry) or launch.failure:
                    caught[entry] = f"{tool}: {reason}"
            left = [entry for entry in left if entry not in launches]
    for mutant in case.mutants:
        mutant.verdicts["sanitizer"] = caught.get(mutant.entry, "")

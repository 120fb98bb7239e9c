"""Right kernels with one PTX instruction changed: how many does warpwatch catch, and how many do its rivals?

MUTANTS_FILTER is a regular expression that picks kernels by name. MUTANTS_PARTS picks from
warpwatch,allclose,sanitizer. MUTANTS_RESULTS names a JSON file that keeps all verdicts and findings.
"""

import json
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mutants_judges as judges
from common import Json, met, table
from mutants_cases import Case, compile_kernels, mark_equivalent, module_of, prepare, read_toml
from mutants_ptx import KINDS

TARGET = 0.98
# The program that each part needs, and how many kernels it takes at once.
PARTS = {"warpwatch": ("warpwatch", 6), "allclose": ("nvcc", 12), "sanitizer": ("compute-sanitizer", 12)}
# A column counts the mutants that any of its verdicts caught.
COLUMNS = {
    "warpwatch refused": ["refused"],
    "warpwatch warned": ["warned"],
    "warpwatch, either": ["refused", "warned"],
    "KernelBench's allclose": ["allclose"],
    "compute-sanitizer": ["sanitizer"],
    "allclose or sanitizer": ["allclose", "sanitizer"],
}


def records(cases: list[Case]) -> Iterator[Json]:
    for case in cases:
        source = case.source.read_text().splitlines()
        for mutant in case.mutants:
            record: Json = {"id": f"{case.kernel}:control", "kind": "control", "change": "none"}
            if mutation := mutant.mutation:
                line = mutation.instruction.source_line
                record = {"id": mutation.id, "kind": mutation.kind, "change": mutation.change()}
                record |= {"line": line, "source": source[line - 1].strip()}
            yield record | {key: value for key, value in vars(mutant).items() if key != "mutation"}


def run_part(part: str, judge: Callable[[Case], None], cases: list[Case]) -> None:
    """One kernel's failure is printed, and doesn't stop the others."""

    def attempt(case: Case) -> None:
        try:
            judge(case)
        except (RuntimeError, OSError, ValueError) as error:
            print(f"{part} failed on {case.kernel}: {error}")

    program, jobs = PARTS[part]
    if not shutil.which(program):
        print(f"{part} was not run: that needs {program} on the PATH.")
        return
    start = time.monotonic()
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(attempt, cases))
    print(f"{part} took {time.monotonic() - start:.0f} s.")


def measure(launches: Json, parts: list[str], scratch: Path) -> list[Case]:
    start = time.monotonic()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        launcher = pool.submit(judges.build_launcher, scratch) if parts != ["warpwatch"] else None
        of_nvcc = compile_kernels(scratch)
        modules = {kernel: module_of(kernel, launch, of_nvcc) for kernel, launch in launches.items()}
        cases = list(pool.map(lambda name: prepare(modules[name], name, launches[name], scratch), launches))
    print(f"\nMaking the mutants took {time.monotonic() - start:.0f} s.")
    for case in cases:
        mark_equivalent(case)
    if "warpwatch" in parts:
        run_part("warpwatch", judges.warpwatch, cases)
    if launcher and launcher.exception():
        print(f"The rivals were not run: {launcher.exception()}")
    elif launcher:
        if "allclose" in parts:
            run_part("allclose", lambda case: judges.allclose(case, launcher.result()), cases)
        if "sanitizer" in parts:
            run_part("sanitizer", lambda case: judges.sanitizer(case, launcher.result()), cases)
    return cases


def caught(mutants: list[Json], column: str) -> int:
    return sum(any(mutant["verdicts"].get(key) for key in COLUMNS[column]) for mutant in mutants)


def unjudged(mutants: list[Json], column: str) -> int:
    return sum(any(key not in mutant["verdicts"] for key in COLUMNS[column]) for mutant in mutants)


def verdicts(mutant: Json) -> str:
    return "; ".join(f"{judge} ({verdict})" for judge, verdict in mutant["verdicts"].items() if verdict)


def code(text: str) -> str:
    return "`" + text.replace("|", "\\|") + "`"


def described(mutant: Json) -> list[object]:
    place = f"{mutant['line']}: {code(mutant['source'])}" if "line" in mutant else ""
    return [mutant["id"], place, code(mutant["change"]), verdicts(mutant)]


def report(everything: list[Json]) -> None:
    mutants = [each for each in everything if each["kind"] != "control"]
    wrong = [each for each in mutants if not each["equivalent"]]
    columns = [column for column in COLUMNS if unjudged(wrong, column) < len(wrong)]

    def totals(label: str, some: list[Json]) -> list[object]:
        counted = [each for each in some if not each["equivalent"]]
        return [label, len(some), len(some) - len(counted), *(caught(counted, column) for column in columns)]

    def share(column: str) -> list[object]:
        part = caught(wrong, column) / len(wrong)
        target = f"{TARGET:.0%}: {met(part >= TARGET)}" if "refused" in COLUMNS[column] else ""
        return [
            column,
            f"{caught(wrong, column)} of {len(wrong)}",
            f"{part:.1%}",
            unjudged(wrong, column),
            target,
        ]

    rows = [totals(kind, [each for each in mutants if each["kind"] == kind]) for kind in KINDS]
    table("Mutants caught", ["kind", "mutants", "equivalent", *columns], [*rows, totals("all", mutants)])
    header = ["judge", "caught", "share", "no result", "target"]
    table("Mutants that aren't equivalent", header, map(share, columns))

    header = ["mutant", "line", "change", "caught by"]
    passed = [each for each in wrong if each["verdicts"].get("refused") == ""]
    if "warpwatch refused" in columns:
        refusals = Counter(each["verdicts"]["refused"] for each in wrong if each["verdicts"].get("refused"))
        table("Why warpwatch refused", ["faults", "mutants"], refusals.most_common())
        table("Survivors", header, [described(each) for each in passed if not each["verdicts"]["warned"]])
        table("Only warned of", header, [described(each) for each in passed if each["verdicts"]["warned"]])
    right = [each for each in everything if each["equivalent"] or each["kind"] == "control"]
    table(
        "Equivalent or unchanged, yet caught", header, [described(each) for each in right if verdicts(each)]
    )
    faults = [
        [each["id"], fault["code"], fault["message"]]
        for each in everything
        for fault in judges.faults_on_original(each["findings"])
    ]
    table("Faults named on an original", ["beside", "fault", "message"], faults)


def run() -> None:
    pattern = os.environ.get("MUTANTS_FILTER", "")
    launches = {name: each for name, each in read_toml("kernels.toml").items() if re.search(pattern, name)}
    parts = (os.environ.get("MUTANTS_PARTS") or ",".join(PARTS)).replace(" ", "").split(",")
    if not launches:
        print(f"\nNo kernel in benches/mutants matches {pattern}.")
    elif not set(parts) <= set(PARTS):
        print(f"\nMUTANTS_PARTS takes any of {','.join(PARTS)}.")
    elif not shutil.which("nvcc"):
        print("\nNo mutants were made: that needs nvcc on the PATH.")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            everything = list(records(measure(launches, parts, Path(scratch))))
        if saved := os.environ.get("MUTANTS_RESULTS"):
            Path(saved).write_text(json.dumps(everything, indent=1))
        report(everything)

"""Chooses each kernel's mutants, and writes the files that warpwatch and its rivals run."""

import hashlib
import json
import random
import shutil
import subprocess
import sys
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from common import BENCHES, Json
from mutants_ptx import KINDS, Module, Mutation, mutations

if sys.version_info >= (3, 11):  # noqa: UP036
    import tomllib
else:
    import tomli as tomllib

DATA = BENCHES / "mutants"
ARCH = "-arch=sm_90a"
SEED = 1
PER_KERNEL = 30
# The array module's code for each type of buffer.
TYPE_CODES = {"f32": "f", "i32": "i", "u32": "I"}


@dataclass
class Mutant:
    entry: str
    # None for the control, an unchanged copy that every judge should pass.
    mutation: Mutation | None
    # Why it can't be told from the original, if it can't.
    equivalent: str = ""
    # For each judge that got to it, how it was caught. That is empty if it passed.
    verdicts: dict[str, str] = field(default_factory=dict)
    findings: list[Json] = field(default_factory=list)


@dataclass
class Case:
    kernel: str
    launch: Json
    folder: Path
    mutants: list[Mutant]
    has_shared: bool
    source: Path


def read_toml(name: str) -> Json:
    return tomllib.loads((DATA / name).read_text())


def compile_kernels(scratch: Path) -> Module:
    ptx = scratch / "kernels.ptx"
    subprocess.run(["nvcc", "-ptx", "-lineinfo", ARCH, DATA / "kernels.cu", "-o", ptx], check=True)
    return Module.parse(ptx.read_text(), DATA / "kernels.cu")


def module_of(kernel: str, launch: Json, of_nvcc: Module) -> Module:
    if kernel in of_nvcc.entries:
        return of_nvcc
    import mutants_triton

    module = Module.parse(mutants_triton.compiled(kernel, launch), Path(mutants_triton.__file__))
    module.entries["clear_shared"] = of_nvcc.entries["clear_shared"]
    return module


def assemble(ptx: str, cubin: Path) -> bytes | None:
    """None if ptxas refuses it."""
    source = cubin.with_suffix(".bare.ptx")
    source.write_text(ptx)
    ptxas = shutil.which("ptxas") or Path(shutil.which("nvcc") or "").resolve().with_name("ptxas")
    done = subprocess.run([ptxas, ARCH, source, "-o", cubin], capture_output=True, check=False)
    return None if done.returncode else cubin.read_bytes()


def in_turns(groups: list[list[Mutation]]) -> list[Mutation]:
    return [each for turn in zip_longest(*groups) for each in turn if each]


def shuffled(candidates: list[Mutation]) -> list[Mutation]:
    """The kinds take turns, and so do the source lines within each, lest an unrolled loop fill the list."""
    ranked = sorted(candidates, key=lambda each: hashlib.sha256(f"{SEED} {each.id}".encode()).digest())
    by_kind: dict[str, dict[int, list[Mutation]]] = {kind: {} for kind in KINDS}
    for each in ranked:
        by_kind[each.kind].setdefault(each.instruction.source_line, []).append(each)
    return in_turns([in_turns(list(by_line.values())) for by_line in by_kind.values()])


def choose(module: Module, kernel: str, folder: Path) -> list[Mutant]:
    """The control comes first. A mutant with the same machine code as an earlier one is left out."""

    def code(mutation: Mutation | None) -> bytes | None:
        return assemble(module.without_lines(module.entry(kernel, kernel, mutation)), folder / "one.cubin")

    original = code(None)
    seen: set[bytes] = set()
    mutants = [Mutant("mutant_0", None)]
    for mutation in shuffled(list(mutations(kernel, module.entries[kernel]))):
        cubin = code(mutation)
        if cubin is None or cubin in seen:
            continue
        if cubin != original:
            seen.add(cubin)
        reason = "ptxas makes the same code." if cubin == original else ""
        mutants.append(Mutant(f"mutant_{len(mutants)}", mutation, reason))
        if len(mutants) > PER_KERNEL:
            break
    return mutants


def bench_file(case: Case) -> Iterator[str]:
    yield f"[params]\nm = {list(range(len(case.mutants)))}\n\n[buffers]"
    for name, buffer in case.launch["buffers"].items():
        yield f"{name} = {{ {', '.join(f'{key} = {json.dumps(value)}' for key, value in buffer.items())} }}"
    for name, entry in (("original", "original"), ("mutant", "mutant_{m}")):
        yield f'\n[[kernel]]\nname = "{name}"\nentry = "{entry}"\nsource = "module.ptx"'
        yield from (f"{key} = {json.dumps(case.launch[key])}" for key in ("grid", "block", "args"))
        yield f"shared_bytes = {case.launch.get('shared_bytes', 0)}"


def launch_file(case: Case) -> Iterator[str]:
    """The format is described in launch.cpp."""
    yield from (" ".join(map(str, [*case.launch[key], 1, 1][:3])) for key in ("grid", "block"))
    yield str(case.launch.get("shared_bytes", 0))
    for argument in case.launch["args"]:
        if buffer := case.launch["buffers"].get(argument):
            role = "input" if not buffer.get("output") else "in-place" if "fill" in buffer else "output"
            yield f"{role} {argument} {4 * buffer['len']}"
        else:
            yield argument.replace(":", " ")


def contents(buffer: Json, generator: random.Random) -> bytes:
    """Drawn from the ranges that a bench file's fill has."""

    def element() -> float:
        if buffer["fill"] != "random":
            return int(buffer["fill"])
        return generator.random() if buffer["type"] == "f32" else generator.randrange(100)

    return array(TYPE_CODES[buffer["type"]], [element() for _ in range(buffer["len"])]).tobytes()


def prepare(module: Module, kernel: str, launch: Json, scratch: Path) -> Case:
    folder = scratch / kernel
    folder.mkdir()
    has_shared = ".shared" in module.entries[kernel]
    case = Case(kernel, launch, folder, choose(module, kernel, folder), has_shared, module.source)
    entries = [module.entry(kernel, "original")]
    entries += [module.entry(kernel, mutant.entry, mutant.mutation) for mutant in case.mutants]
    (folder / "module.ptx").write_text(module.with_lines(*entries))
    (folder / f"{kernel}.toml").write_text("\n".join(bench_file(case)) + "\n")

    # Given lines, compute-sanitizer would name an inlined function in place of the kernel.
    if not assemble(module.without_lines(*entries, module.entries["clear_shared"]), folder / "module.cubin"):
        raise RuntimeError(f"ptxas refused the mutants of {kernel} as one module")
    (folder / "launch.txt").write_text("\n".join(launch_file(case)) + "\n")
    generator = random.Random(SEED)
    for name, buffer in launch["buffers"].items():
        if "fill" in buffer:
            (folder / f"{name}.bin").write_bytes(contents(buffer, generator))
    return case


def mark_equivalent(case: Case) -> None:
    """Another nvcc may give an id to another instruction, so the quoted change has to match too."""
    listed = read_toml("equivalent.toml")
    chosen = {mutant.mutation.id: (mutant, mutant.mutation) for mutant in case.mutants if mutant.mutation}
    for name in (name for name in listed if name.startswith(f"{case.kernel}:")):
        mutant, mutation = chosen.get(name, (None, None))
        if mutant and mutation and listed[name]["change"] == mutation.change():
            mutant.equivalent = listed[name]["reason"]
        else:
            print(f"equivalent.toml lists {name}, which is not among these mutants.")

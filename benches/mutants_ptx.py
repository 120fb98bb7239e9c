"""Splits PTX into kernels, and lists the mutations of each.

A mutation changes one instruction. Three sorts are left out. Arithmetic on byte addresses matches no mistake
in the source, and nearly always crashes. A shuffle's member mask and width come from CUDA's headers. Another
operator on a loop's counter or step would mostly hang.
"""

import math
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

KINDS = ("operator", "bound", "constant", "barrier", "wait", "store")
OPERATORS = {
    "add.s32": ["sub.s32", "mul.lo.s32"],
    "sub.s32": ["add.s32"],
    "mul.lo.s32": ["add.s32"],
    "add.f32": ["sub.f32", "mul.f32"],
    "sub.f32": ["add.f32"],
    "mul.f32": ["add.f32"],
    "div.rn.f32": ["mul.f32"],
    "min.s32": ["max.s32"],
    "max.s32": ["min.s32"],
    "min.f32": ["max.f32"],
    "max.f32": ["min.f32"],
    "and.b32": ["or.b32"],
    "or.b32": ["and.b32"],
    "and.pred": ["or.pred"],
    "or.pred": ["and.pred"],
    "shl.b32": ["shr.u32"],
    "shr.u32": ["shl.b32"],
}
# These lose their addend.
FUSED = {"fma.rn.f32": "mul.f32", "mad.lo.s32": "mul.lo.s32"}
BOUNDS = {"lt": "le", "le": "lt", "gt": "ge", "ge": "gt", "eq": "ne", "ne": "eq"}
DROPPED = "// dropped"


@dataclass
class Instruction:
    line: int
    source_line: int
    opcode: str
    operands: list[str]

    def text(self, opcode: str | None = None, operands: list[str] | None = None) -> str:
        return f"{opcode or self.opcode} {', '.join(operands or self.operands)};"

    def with_operand(self, index: int, operand: str) -> str:
        return self.text(operands=[*self.operands[:index], operand, *self.operands[index + 1 :]])


@dataclass
class Mutation:
    id: str
    kind: str
    instruction: Instruction
    after: str

    def change(self) -> str:
        return f"{self.instruction.text()} -> {self.after}"


@dataclass
class Module:
    head: str
    entries: dict[str, str]
    tail: str
    source: Path

    @staticmethod
    def parse(ptx: str, source: Path) -> "Module":
        found = list(re.finditer(r"^\.visible \.entry (\w+)\(.*?^}\n", ptx, re.MULTILINE | re.DOTALL))
        head = ptx[: found[0].start()]
        head = "".join(re.findall(r"^\..*\n", head, re.MULTILINE))
        return Module(head, {entry[1]: entry[0] for entry in found}, ptx[found[-1].end() :], source)

    def entry(self, kernel: str, name: str, mutation: Mutation | None = None) -> str:
        """The kernel under another name, which its parameters and shared arrays take too."""
        lines = self.entries[kernel].split("\n")
        if mutation:
            lines[mutation.instruction.line] = f"\t{mutation.after}"
        text = "\n".join(lines).replace(f"_ZZ{len(kernel)}{kernel}E", f"_ZZ{len(name)}{name}E")
        return re.sub(rf"\b{kernel}(?=\(|_param_)", name, text)

    def with_lines(self, *entries: str) -> str:
        return "\n".join([self.head, *entries, self.tail])

    def without_lines(self, *entries: str) -> str:
        return re.sub(r"^\s*\.loc\s.*\n", "", "\n".join([self.head, *entries]), flags=re.MULTILINE)


def instructions(entry: str) -> Iterator[Instruction]:
    """Those with operands and no guard. An inlined header's code is placed at the line that calls it."""
    source_line = 0
    for number, line in enumerate(entry.split("\n")):
        if place := re.search(r"(?:\.loc|inlined_at)\s+1 (\d+)", line):
            source_line = int(place[1]) or source_line
        elif found := re.fullmatch(r"\s+([a-z][\w.:]*)\s+(.+);", line):
            operands = re.findall(r"\{.*?\}|\[.*?\]|[^,\s]+", found[2])
            yield Instruction(number, source_line, found[1], operands)


def fixed_registers(code: list[Instruction]) -> set[str]:
    """Those that hold a byte address or offset, or a shuffle's width or member mask."""
    fixed = {register for each in code for register in re.findall(r"\[(%\w+)", each.text())}
    for each in reversed(code):
        if each.opcode.startswith("add") and each.operands[0] in fixed:
            fixed.update(each.operands[1:])
        elif each.opcode.startswith("shfl"):
            fixed.update(each.operands[3:])
    return fixed


def loop_registers(code: list[Instruction]) -> set[str]:
    """Counters, which are compared straight after they are advanced, and their steps."""
    return {
        operand
        for step, test in pairwise(code)
        if step.opcode == "add.s32" and test.opcode.startswith("setp")
        if step.operands[0] == step.operands[1] == test.operands[1]
        for operand in step.operands
    }


def other_constants(operand: str, opcode: str) -> list[str]:
    """An integer moves by 1, and an address by an element. A float doubles; 0 becomes 1, and infinity 0."""
    if re.fullmatch(r"-?\d+", operand):
        return [str(int(operand) + step) for step in (1, -1)]
    if operand.startswith("0f"):
        (value,) = struct.unpack(">f", bytes.fromhex(operand[2:]))
        changed = 0.0 if math.isinf(value) else 2 * value or 1.0
        return [f"0f{struct.pack('>f', changed).hex().upper()}"]
    if address := re.fullmatch(r"\[([%\w]+)(?:\+(-?\d+))?\]", operand):
        size = 16 if ".v4." in opcode else 4
        return [f"[{address[1]}+{int(address[2] or 0) + step}]" for step in (size, -size)]
    return []


def changes(each: Instruction, is_loop_control: bool) -> dict[str, list[str]]:
    """What the instruction may become, by kind."""
    family, *modifiers = each.opcode.split(".")
    if family == "bar":
        return {"barrier": [DROPPED]}
    if each.opcode.startswith("cp.async.wait_group"):
        return {"wait": [DROPPED, each.with_operand(0, str(int(each.operands[0]) + 1))]}
    if each.opcode.startswith("mbarrier.try_wait"):
        return {"wait": [f"setp.eq.u32 {each.operands[0]}, 0, 0;"]}
    found = {
        "constant": [
            each.with_operand(index, other)
            for index, operand in enumerate(each.operands)
            for other in other_constants(operand, each.opcode)
        ]
    }
    if family in ("st", "atom", "red"):
        found["store"] = [DROPPED]
    elif family == "setp":
        found["bound"] = [each.text(".".join([family, BOUNDS[modifiers[0]], *modifiers[1:]]))]
    elif each.opcode in FUSED:
        found["operator"] = [each.text(FUSED[each.opcode], each.operands[:3])]
    elif not is_loop_control:
        found["operator"] = [each.text(opcode) for opcode in OPERATORS.get(each.opcode, [])]
    return found


def mutations(kernel: str, entry: str) -> Iterator[Mutation]:
    """An id is the kernel, the instruction's ordinal and the kind, with a letter where there is a choice."""
    code = list(instructions(entry))
    fixed = fixed_registers(code)
    loop_control = loop_registers(code)
    for ordinal, each in enumerate(code):
        if each.opcode.startswith(("ld.param", "shfl")) or each.operands[0] in fixed:
            continue
        for kind, afters in changes(each, each.operands[0] in loop_control).items():
            for letter, after in zip("abcdefgh", afters, strict=False):
                suffix = f"-{letter}" if len(afters) > 1 else ""
                yield Mutation(f"{kernel}:{ordinal}:{kind}{suffix}", kind, each, after)

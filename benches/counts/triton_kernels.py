"""Writes the PTX of three Triton kernels beside this file. It needs Triton 3.6, and no GPU."""

import re
from pathlib import Path
from typing import Any

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget


def softmax(x: tl.tensor, y: tl.tensor, width: tl.tensor) -> None:
    columns = tl.arange(0, 1024)
    at = tl.program_id(0) * width + columns
    row = tl.load(x + at, mask=columns < width, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(y + at, powers / tl.sum(powers), mask=columns < width)


def layer_norm(x: tl.tensor, weights: tl.tensor, y: tl.tensor) -> None:
    columns = tl.arange(0, 1024)
    at = tl.program_id(0) * 1024 + columns
    row = tl.load(x + at).to(tl.float32)
    centred = row - tl.sum(row) / 1024
    scale = tl.rsqrt(tl.sum(centred * centred) / 1024 + 1e-5)
    tl.store(y + at, centred * scale * tl.load(weights + columns))


def matmul(a: tl.tensor, b: tl.tensor, c: tl.tensor, n: tl.tensor) -> None:
    rows = tl.program_id(1) * 64 + tl.arange(0, 64)
    columns = tl.program_id(0) * 64 + tl.arange(0, 64)
    sums = tl.zeros((64, 64), tl.float32)
    for start in range(0, n, 32):
        inner = start + tl.arange(0, 32)
        from_a = tl.load(a + rows[:, None] * n + inner[None, :])
        from_b = tl.load(b + inner[:, None] * n + columns[None, :])
        sums = tl.dot(from_a, from_b, sums)
    tl.store(c + rows[:, None] * n + columns[None, :], sums.to(tl.float16))


def write(kernel: Any, types: dict[str, str]) -> None:
    # Triton's launcher says the same of aligned arguments. Without it there are no vectors and no cp.async.
    aligned = {(index,): [["tt.divisibility", 16]] for index, name in enumerate(types) if name != "width"}
    source = triton.compiler.ASTSource(triton.jit(kernel), types, attrs=aligned)
    compiled = triton.compile(source, target=GPUTarget("cuda", 80, 32))
    # The debug sections and the names of the sources hold paths that differ from machine to machine.
    code = re.sub(r'"/[^"]*/', '"', compiled.asm["ptx"].split("\t.section")[0])
    Path(__file__).with_name(f"triton_{kernel.__name__}.ptx").write_text(code)
    print(f"{kernel.__name__} needs shared_bytes = {compiled.metadata.shared}")


write(softmax, {"x": "*fp32", "y": "*fp32", "width": "i32"})
write(layer_norm, {"x": "*fp16", "weights": "*fp16", "y": "*fp16"})
write(matmul, {"a": "*fp16", "b": "*fp16", "c": "*fp16", "n": "i32"})

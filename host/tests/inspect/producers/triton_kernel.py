"""Prints the PTX of a Triton kernel, compiled ahead of time."""

import triton  # type: ignore[import-not-found]
import triton.language as tl  # type: ignore[import-not-found]
from triton.backends.compiler import GPUTarget  # type: ignore[import-not-found]


def row_sum(rows: tl.tensor, sums: tl.tensor) -> None:
    row = tl.program_id(0)
    tl.store(sums + row, tl.sum(tl.load(rows + row * 256 + tl.arange(0, 256))))


source = triton.compiler.ASTSource(triton.jit(row_sum), {"rows": "*fp32", "sums": "*fp32"})
print(triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ptx"])

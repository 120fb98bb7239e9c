"""Right Triton kernels, to be mutated. mutants/kernels.toml launches them."""

import re

import triton
import triton.language as tl
from common import Json
from triton.backends.compiler import GPUTarget


@triton.jit
def triton_rms_norm(x: tl.tensor, weights: tl.tensor, out: tl.tensor, columns: int) -> None:
    column = tl.arange(0, 512)
    inside = column < columns
    values = tl.load(x + tl.program_id(0) * columns + column, inside, 0.0)
    scale = tl.rsqrt(tl.sum(values * values) / columns + 0.01)
    tl.store(
        out + tl.program_id(0) * columns + column, values * scale * tl.load(weights + column, inside), inside
    )


@triton.jit
def triton_gemm(a: tl.tensor, b: tl.tensor, c: tl.tensor, m: int, n: int, k: int) -> None:
    row = tl.program_id(1) * 32 + tl.arange(0, 32)[:, None]
    column = tl.program_id(0) * 32 + tl.arange(0, 32)[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for start in range(0, k, 16):
        step = start + tl.arange(0, 16)
        left = tl.load(a + row * k + step[None, :], (row < m) & (step[None, :] < k), 0.0)
        right = tl.load(b + step[:, None] * n + column, (step[:, None] < k) & (column < n), 0.0)
        total = tl.dot(left, right, total)
    tl.store(c + row * n + column, total, (row < m) & (column < n))


def compiled(name: str, launch: Json) -> str:
    """Its PTX. The launch gains its shared memory, and the pointers that Triton adds to every kernel."""
    kernel = globals()[name]
    types = ["*fp32" if each in launch["buffers"] else "i32" for each in launch["args"]]
    source = triton.compiler.ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)))
    built = triton.compile(source, GPUTarget("cuda", 90, 32), {"num_warps": launch["block"][0] // 32})
    ptx: str = built.asm["ptx"]
    launch["shared_bytes"] = built.metadata.shared
    launch["args"] += ["null"] * (len(set(re.findall(rf"{name}_param_\d+", ptx))) - len(types))
    # The debug sections name labels that every mutant would repeat. An inlined line is placed at its call.
    ptx = re.sub(r"(\.loc\s+).*inlined_at\s+", r"\1", ptx.partition("\t.section")[0])
    return ptx.replace(", debug", "")

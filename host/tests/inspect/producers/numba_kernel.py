"""Prints the PTX of a Numba kernel, compiled ahead of time."""

from typing import Any

from numba import cuda, float32  # type: ignore[import-not-found]


def damp(values: Any) -> None:
    index = cuda.grid(1)
    if index < values.size:
        values[index] = values[index] * 0.9


print(cuda.compile_ptx(damp, (float32[::1],), cc=(9, 0))[0])

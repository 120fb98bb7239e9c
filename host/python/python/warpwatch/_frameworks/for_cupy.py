"""CuPy's streams and memory. Its kernels keep their source, which is compiled again for its PTX."""

import functools
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import cupy

from .. import _driver
from .base import Framework, Recording, Scene, instances, is_of_a_library
from .embedded_source import with_lines


@dataclass(frozen=True)
class _Stream:
    handle: int

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


@dataclass(frozen=True)
class _Source:
    text: str
    options: tuple[str, ...] = ()
    instances: tuple[str, ...] = ()
    """Of templates."""


class Cupy(Framework):
    def __init__(self, scene: Scene, cleanup: ExitStack):
        super().__init__(scene, cleanup)
        cleanup.enter_context(cupy.cuda.Device(scene.device))
        cleanup.callback(cupy.cuda.get_current_stream().use)
        # A graph's temporaries look free once it is recorded, so nothing but graphs may share their pool.
        self._pool = cupy.cuda.MemoryPool(_allocate_during_capture)
        cleanup.callback(self._pool.free_all_blocks)
        # The caller's generator can't be rewound, so the functions get one of their own.
        self._generators = cupy.random._generator._random_states
        cleanup.callback(self._give_back, self._generators.pop(scene.device, None))

    def on_stream(self, stream: int) -> AbstractContextManager[object]:
        adopt = getattr(cupy.cuda.Stream, "from_external", None)
        context: AbstractContextManager[object] = (
            adopt(_Stream(stream)) if adopt else cupy.cuda.ExternalStream(stream)
        )
        return context

    @contextmanager
    def recording(self, recording: Recording) -> Iterator[None]:
        def allocate(size: int) -> Any:
            memory = self._pool.malloc(size)
            recording.allocations.append((memory.ptr, size))
            return memory

        with cupy.cuda.using_allocator(allocate):
            yield

    def code(self, symbol: str, function: int) -> str | None:
        source = next(self._sources(symbol, function), None)
        return _ptx(source, cupy.cuda.Device().compute_capability) if source else None

    def is_operator(self, symbol: str) -> bool | None:
        """Its indexing wraps around."""
        return symbol.startswith("cupy_") or is_of_a_library(symbol) or None

    def _sources(self, symbol: str, function: int) -> Iterator[_Source]:
        files = [*self.scene.reach.files, getattr(sys.modules["__main__"], "__file__", "")]
        for owner in self._owners:
            if isinstance(owner, cupy.ElementwiseKernel):
                for key, each in owner._elementwise_kernel_memo.items():
                    if each.ptr == function:
                        yield _elementwise(owner, key, files)
            elif _function_of(owner, symbol) == function:
                state = owner.__getstate__() if isinstance(owner, cupy.RawKernel) else {}
                names = state.get("name_expressions") or getattr(owner, "name_expressions", None) or ()
                yield _Source(with_lines(owner.code, files), tuple(owner.options), tuple(names))

    @functools.cached_property
    def _owners(self) -> list[Any]:
        return instances(cupy.RawKernel, cupy.RawModule, cupy.ElementwiseKernel)

    def _give_back(self, generator: Any) -> None:
        self._generators.pop(self.scene.device, None)
        if generator is not None:
            self._generators[self.scene.device] = generator


def _elementwise(kernel: Any, key: tuple[Any, ...], files: list[str]) -> _Source:
    """CuPy writes a loop around the operation, for each set of types and layouts."""
    _device, layouts, types = key
    operation = f'\n{with_lines(kernel.operation, files)}\n#line 1 "elementwise.cu"\n'
    loop = cupy._core._kernel._get_elementwise_kernel_code(
        layouts, types, kernel.params, operation, kernel.name, kernel.preamble, **kernel.kwargs
    )
    headers = "".join(f"#include <{each}>\n" for each in cupy._core.core._cupy_header_list)
    return _Source(headers + loop, tuple(kernel.kwargs.get("options", ())))


def _function_of(owner: Any, symbol: str) -> int | None:
    """Asking a raw kernel or module for its function compiles it, so only likely ones are asked."""
    if not owner.code:
        return None
    try:
        if isinstance(owner, cupy.RawKernel):
            return int(owner.kernel.ptr) if owner.name == symbol else None
        is_likely = symbol in owner.code or owner.name_expressions
        return int(owner.module.get_function(symbol).ptr) if is_likely else None
    except (cupy.cuda.driver.CUDADriverError, cupy.cuda.compiler.CompileException):
        return None


@functools.lru_cache(maxsize=64)
def _ptx(source: _Source, capability: str) -> str:
    """With the options that CuPy itself adds."""
    options = cupy._core.core.assemble_cupy_compiler_options(source.options)
    options += (
        "-ftz=true",
        "--device-as-default-execution-space",
        "-lineinfo",
        f"-arch=compute_{capability}",
    )
    program = cupy.cuda.compiler._NVRTCProgram(source.text, "kernel.cu", name_expressions=source.instances)
    ptx, _ = program.compile(options)
    return ptx.decode() if isinstance(ptx, bytes) else str(ptx)


def _allocate_during_capture(size: int) -> Any:
    with _driver.relaxed_capture():
        return cupy.cuda.MemoryPointer(cupy.cuda.Memory(size), 0)


def adapt(scene: Scene, cleanup: ExitStack) -> Framework:
    return Cupy(scene, cleanup) if cupy.cuda.is_available() else Framework(scene, cleanup)

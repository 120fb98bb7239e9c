"""The host's own generators, and extensions that were compiled by the caller."""

import functools
import mmap
import random
import re
import sys
from contextlib import ExitStack
from pathlib import Path

from .._files import is_callers
from .base import Framework, Scene

_LARGEST_EXTENSION = 64 << 20
# Their libraries hold the kernels of operators, as CUDA's own do.
_FRAMEWORKS = re.compile(
    r"/(torch|triton|cupy\w*|jax\w*|nvidia|cusparselt)/|/lib(torch|cu|nccl|nv|npp|magma|mkl)[^/]*$"
)


class Host(Framework):
    def __init__(self, scene: Scene, cleanup: ExitStack):
        super().__init__(scene, cleanup)
        cleanup.callback(random.setstate, random.getstate())
        if numpy_random := sys.modules.get("numpy.random"):
            cleanup.callback(numpy_random.set_state, numpy_random.get_state(legacy=False))

    def code(self, symbol: str, function: int) -> bytes | None:
        holders = [each for each in self._extensions if b"\0" + symbol.encode() + b"\0" in each]
        # With two, either could be the one that ran.
        return holders[0] if len(holders) == 1 else None

    def is_operator(self, symbol: str) -> bool | None:
        is_foreign = any(_holds(path, symbol.encode()) for path in self._foreign_libraries)
        return False if is_foreign else None

    @functools.cached_property
    def _foreign_libraries(self) -> list[Path]:
        return [each for each in _mapped() if not _FRAMEWORKS.search(str(each)) and _has_kernels(each)]

    @functools.cached_property
    def _extensions(self) -> list[bytes]:
        paths = [each for each in _mapped() if each.suffix == ".so" and is_callers(str(each))]
        small = (each.read_bytes() for each in paths if each.stat().st_size <= _LARGEST_EXTENSION)
        return [each for each in small if b".nv_fatbin\0" in each]


def _mapped() -> list[Path]:
    """An extension that was built inline is no module of Python's, but it is mapped."""
    paths = {line.partition(" /")[2] for line in Path("/proc/self/maps").read_text().splitlines()}
    return [Path("/", each) for each in paths if ".so" in each and Path("/", each).is_file()]


@functools.cache
def _has_kernels(library: Path) -> bool:
    """The names of its sections are near its end."""
    return _holds(library, b".nv_fatbin\0", within_last=1 << 20)


@functools.cache
def _holds(library: Path, text: bytes, within_last: int = sys.maxsize) -> bool:
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        return contents.find(text, max(0, len(contents) - within_last)) >= 0


adapt = Host

"""Numba has no current stream, so its launches on the default stream are sent to the recorded one."""

import functools
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from numba import cuda
from numba.cuda import dispatcher

from .base import Framework, Scene, instances, replaced


class Numba(Framework):
    def __init__(self, scene: Scene, cleanup: ExitStack):
        super().__init__(scene, cleanup)
        self._launched: dict[str, Any] = {}

    @contextmanager
    def on_stream(self, stream: int) -> Iterator[None]:
        launch = dispatcher._Kernel.launch

        def redirected(
            kernel: Any, args: Any, grid: Any, block: Any, named: Any = 0, shared: int = 0
        ) -> None:
            self._launched[kernel.entry_name] = kernel
            launch(kernel, args, grid, block, named if _handle(named) else _adopted(stream), shared)

        with (
            replaced(dispatcher._Kernel, "launch", redirected),
            # Otherwise it waits for the stream of another framework's array, which is this same one.
            replaced(dispatcher.config, "CUDA_ARRAY_INTERFACE_SYNC", False),
        ):
            yield

    def code(self, symbol: str, function: int) -> str | None:
        return _ptx(self._launched[symbol]) if symbol in self._launched else None


def _handle(stream: Any) -> int:
    handle = getattr(stream, "handle", stream)
    return int(getattr(handle, "value", handle) or 0)


def _adopted(handle: int) -> Any:
    stream = cuda.external_stream(handle)
    convert = getattr(cuda.cudadrv.driver, "_to_core_stream", None)
    return convert(stream) if convert else stream


@functools.lru_cache(maxsize=64)
def _ptx(kernel: Any) -> str:
    """Numba leaves source lines out unless it is asked for them, so the kernel is compiled again."""
    twin = kernel
    if not (kernel.lineinfo or kernel.debug):
        owner = next(
            each for each in instances(dispatcher.CUDADispatcher) if kernel in each.overloads.values()
        )
        options = {**owner.targetoptions, "lineinfo": True}
        twin = dispatcher._Kernel(owner.py_func, kernel.argument_types, **options)
    return str(twin.inspect_asm(None)).replace(twin.entry_name, kernel.entry_name)


adapt = Numba

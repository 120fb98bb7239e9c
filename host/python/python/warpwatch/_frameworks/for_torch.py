"""PyTorch's allocator and generator have to know of a capture, so PyTorch begins it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch

from .._values import is_tensor
from . import torch_operators, torch_precision
from .base import Framework, Hazards, Operator, Precision, Recording, Rerun, Scene, is_of_a_library, replaced

# A pool that has grown past this is given back.
_LARGEST_KEPT_POOL = 1 << 30


@dataclass
class _Pool:
    """The memory of one stream's graphs. Allocating it anew would take longer than most timings."""

    handle: Any = field(default_factory=torch.cuda.graph_pool_handle)
    keeper: Any = None
    """A pool can't be used again once its last graph has gone."""
    bytes: int = 0


_pools: dict[int, _Pool] = {}


class Torch(Framework):
    def __init__(self, scene: Scene, cleanup: ExitStack):
        super().__init__(scene, cleanup)
        # Dropping a graph frees cuBLAS's workspace, which the others may use, so all stay until the end.
        self._graphs: list[Any] = []
        self._stream: int | None = None
        cleanup.callback(self._drop_graphs)

        cleanup.enter_context(torch.cuda.device(scene.device))
        cleanup.callback(torch.cuda.set_stream, torch.cuda.current_stream())
        self._generator = torch.cuda.default_generators[scene.device]
        for generator in (self._generator, torch.default_generator, *scene.reach.generators):
            cleanup.callback(generator.set_state, generator.get_state())
        self._offsets = [
            (each, each.get_offset()) for each in scene.reach.generators if each.device.type == "cuda"
        ]

        tensors = {id(each): each for _, each in scene.reach.arrays if is_tensor(each)}.values()
        self._gradients = [(each, each.grad) for each in tensors if each.requires_grad and each.is_leaf]
        cleanup.callback(self._reset_gradients)

    def rewind(self) -> None:
        for generator, offset in self._offsets:
            generator.set_offset(offset)
        # Every graph reads one offset, which each capture sets to 0.
        self._generator.set_offset(0)
        self._reset_gradients()

    def on_stream(self, stream: int) -> AbstractContextManager[object]:
        context: AbstractContextManager[object] = torch.cuda.stream(
            torch.cuda.ExternalStream(stream, self.scene.device)
        )
        return context

    @contextmanager
    def recording(self, recording: Recording) -> Iterator[None]:
        self._stream = recording.stream
        pool = _pools.setdefault(recording.stream, _Pool())
        reserved = _reserved_bytes()
        graph = torch.cuda.CUDAGraph()
        with self.on_stream(recording.stream), self._noting_allocations(recording):
            # The generator's tensors outlive this, and the caller's own captures have to write them.
            with torch.inference_mode(False):
                graph.capture_begin(pool.handle, "thread_local")
            recording.has_begun = True
            try:
                with _watching_streams(recording), _hiding_capture():
                    yield
            finally:
                graph.capture_end()
                self._graphs.append(graph)
                pool.keeper = pool.keeper or graph
                pool.bytes += _reserved_bytes() - reserved
                # An extension's launch that failed unchecked would be blamed on the next operator.
                with suppress(RuntimeError):
                    torch.cuda._sleep(0)
            # It holds only a stand-in, but this puts the seed and the offset where the real graph reads them.
            self._generator.set_offset(0)
            graph.replay()

    def is_operator(self, symbol: str) -> bool | None:
        """The second kind are those that PyTorch compiles when they are first used."""
        return is_of_a_library(symbol) or "_vectorized" in symbol or None

    def hazards(self, call: Callable[[], object], operators: list[Operator]) -> Hazards:
        return torch_operators.hazards(call, operators)

    def call_in(
        self,
        precision: Precision,
        function: Callable[..., object],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Rerun | None:
        call = {"double": torch_precision.call_in_doubles, "tf32": torch_precision.call_in_tf32}[precision]
        return call(function, args, kwargs)

    @contextmanager
    def _noting_allocations(self, recording: Recording) -> Iterator[None]:
        is_free = torch.cuda.get_allocator_backend() == "native" and not torch._C._cuda_isHistoryEnabled()
        if not (self.scene.is_checked and is_free):
            yield
            return
        torch.cuda.memory._record_memory_history("all", context=None, stacks="python")
        try:
            yield
            trace = torch.cuda.memory._snapshot()["device_traces"][self.scene.device]
            recording.allocations += [
                (each["addr"], each["size"]) for each in trace if each["action"] == "alloc"
            ]
        finally:
            torch.cuda.memory._record_memory_history(None)

    def _reset_gradients(self) -> None:
        for tensor, gradient in self._gradients:
            tensor.grad = gradient

    def _drop_graphs(self) -> None:
        self._graphs.clear()
        if self._stream is not None and _pools[self._stream].bytes > _LARGEST_KEPT_POOL:
            del _pools[self._stream]
            torch.cuda.empty_cache()


@contextmanager
def _watching_streams(recording: Recording) -> Iterator[None]:
    """Work on a stream that never waits for the recorded one is left out of the graph, with no error."""
    set_stream = torch.cuda.set_stream
    is_capturing = torch._C._cuda_isCurrentStreamCapturing

    def leave_for(stream: Any) -> None:
        if not is_capturing():
            recording.flaw = "it works on a stream that doesn't follow the current one"
        set_stream(stream)

    with replaced(torch.cuda, "set_stream", leave_for):
        yield


@contextmanager
def _hiding_capture() -> Iterator[None]:
    """Libraries take another path under capture, and the one to time is that of the user's own calls.

    `torch.cuda.is_current_stream_capturing` looks this name up on each call, however it was imported.
    """
    name = "_cuda_isCurrentStreamCapturing"
    with replaced(torch.cuda.graphs, name, lambda: False), replaced(torch._C, name, lambda: False):
        yield


def _reserved_bytes() -> int:
    return int(torch.cuda.memory_stats_as_nested_dict()["reserved_bytes"]["all"]["current"])


def adapt(scene: Scene, cleanup: ExitStack) -> Framework:
    """A build for the CPU alone has nothing to adapt."""
    if not torch.cuda.is_available():
        return Framework(scene, cleanup)
    torch.cuda.init()
    return Torch(scene, cleanup)

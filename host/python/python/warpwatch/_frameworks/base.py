"""What a comparison needs of a framework."""

import gc
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from .._reach import Reach


@dataclass(frozen=True)
class Scene:
    """What all of a comparison's functions share."""

    device: int
    reach: Reach
    is_checked: bool
    """If not, the functions are only timed."""


@dataclass
class Recording:
    """What the frameworks say about one recorded call."""

    stream: int
    has_begun: bool = False
    """A framework has begun the stream's capture itself."""
    allocations: list[tuple[int, int]] = field(default_factory=list)
    """Each address, with its size."""
    flaw: str | None = None
    """Why the graph lacks some of the work."""


Operator = tuple[str, int, int]
"""Its name, and the work that the driver had been asked for at its start and at its end."""


class Hazards(NamedTuple):
    """As the Rust crate's."""

    may_stop: str | None = None
    makes_indices: bool = False
    indexes: bool = False


Precision = Literal["double", "tf32"]

Rerun = tuple[object, dict[int, Any]]
"""A result in another precision, and the copy that stood in for each argument, by the original's `id`."""


class Framework:
    """It lives for one comparison, and leaves with `cleanup` whatever sets the caller's state back."""

    def __init__(self, scene: Scene, cleanup: ExitStack):
        self.scene = scene

    def rewind(self) -> None:
        """Makes the next call do just what the first did."""

    def on_stream(self, stream: int) -> AbstractContextManager[object]:
        """Sends the work that names no stream to this one."""
        return nullcontext()

    def wait_for(self, result: object) -> None:
        """Returns once all the work of a call has reached the GPU."""

    def why_unrecordable(self, result: object) -> str | None:
        return None

    def recording(self, recording: Recording) -> AbstractContextManager[object]:
        """Surrounds a recorded call. What that allocates stays reserved until the comparison ends."""
        return nullcontext()

    def code(self, symbol: str, function: int) -> str | bytes | None:
        """The PTX of a kernel of its own, or a binary that holds it."""
        return None

    def is_operator(self, symbol: str) -> bool | None:
        """Whether a kernel is one of its own, whose hazards it knows. None if it can't tell."""
        return None

    def hazards(self, call: Callable[[], object], operators: list[Operator]) -> Hazards | None:
        """Those of its operators in this call, if any of them has some. It adds those that launch to `operators`."""
        return None

    def call_in(
        self,
        precision: Precision,
        function: Callable[..., object],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Rerun | None:
        """None if it has no such precision, or its settings allow TF32 in none of the function's operators."""
        return None


@contextmanager
def replaced(owner: object, name: str, value: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)


def is_of_a_library(symbol: str) -> bool:
    """C++ mangles the names of most of a library's kernels. These are cuBLAS's and cuDNN's others."""
    return bool(re.match(r"_Z|nvjet|cudnn|cutlass|sm\d+_|(ampere|turing|volta|hopper)_|magma", symbol))


def instances(*kinds: type) -> list[Any]:
    """No framework has a list of the kernels that it has loaded."""
    return [each for each in gc.get_objects() if issubclass(type(each), kinds)]

"""Is CUDA kernel B really faster than A, and why?

results = warpwatch.compare({"torch": softmax, "triton": fused_softmax}, args=(x,))
print(results)
"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from . import _do_bench, _native, _versions
from ._compare import assert_not_slower, compare
from ._results import Cause, Condition, Finding, Pair, Results
from .errors import Error, GpuError, InputError, NoGpuError

__all__ = [
    "Cause",
    "Condition",
    "Error",
    "Finding",
    "GpuError",
    "InputError",
    "NoGpuError",
    "Pair",
    "Results",
    "assert_not_slower",
    "compare",
    "do_bench",
]
__version__ = _native.VERSION

if TYPE_CHECKING:
    from ._do_bench import do_bench
else:

    def __getattr__(name: str) -> object:
        # An old Triton never calls its `do_bench=`, so the look-up is the only chance to say so.
        if name == "do_bench":
            _versions.ensure_triton_takes_do_bench()
            return _do_bench.do_bench
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*globals(), "do_bench"]


# Only absolute folders, so that no tool is run from wherever the program happens to be.
_native.embed(
    sys.executable,
    Path(__file__).with_name("__main__.py"),
    [folder for folder in map(Path, sys.path) if folder.is_absolute()],
)

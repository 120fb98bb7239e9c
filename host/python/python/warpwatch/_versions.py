"""The oldest version of each framework that works."""

import re
import sys

from .errors import InputError

# By the module whose import shows that it is in use: its name, its package and the version.
_OLDEST = {
    "torch": ("PyTorch", "torch", (2, 4)),
    "triton": ("Triton", "triton", (3, 0)),
    "cupy": ("CuPy", "cupy", (13, 0)),
    "numba.cuda": ("Numba", "numba", (0, 60)),
    "jax": ("JAX", "jax", (0, 4, 30)),
}
_OLDEST_TRITON_FOR_DO_BENCH = (3, 3)


def ensure_supported() -> None:
    for module, (name, package, oldest) in _OLDEST.items():
        if sys.modules.get(module):
            _ensure(name, package, oldest, "warpwatch needs")


def ensure_triton_takes_do_bench() -> None:
    _ensure(
        *_OLDEST["triton"][:2], _OLDEST_TRITON_FOR_DO_BENCH, "`triton.autotune` ignores `do_bench=` before"
    )


def _ensure(name: str, package: str, oldest: tuple[int, ...], why: str) -> None:
    version = str(getattr(sys.modules.get(package), "__version__", ""))
    release = re.match(r"\d+(\.\d+)+", version)
    if release and tuple(map(int, release[0].split("."))) < oldest:
        raise InputError(f"{name} is {version}, and {why} {'.'.join(map(str, oldest))}; upgrade {name}")

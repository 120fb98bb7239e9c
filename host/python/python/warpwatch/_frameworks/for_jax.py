"""JAX has streams and threads of its own, so it is waited for, and never recorded."""

import jax

from .._values import leaves
from .base import Framework


class Jax(Framework):
    def wait_for(self, result: object) -> None:
        for array in _arrays_in(result):
            array.block_until_ready()

    def why_unrecordable(self, result: object) -> str | None:
        return "JAX works on streams of its own" if _arrays_in(result) else None

    def is_operator(self, symbol: str) -> bool | None:
        """XLA clamps every index."""
        return "fusion" in symbol or symbol.startswith("wrapped_") or None


def _arrays_in(result: object) -> list[jax.Array]:
    return [each for _, each in leaves("", result) if isinstance(each, jax.Array)]


adapt = Jax

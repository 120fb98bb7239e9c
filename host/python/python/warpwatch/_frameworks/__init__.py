"""Adapts the frameworks that the program has imported. It never imports one first."""

import importlib
import logging
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from .. import _driver, _versions
from .base import Framework, Hazards, Operator, Precision, Recording, Rerun, Scene

__all__ = ["Frameworks", "Hazards", "Operator", "Precision", "Recording", "Scene", "current_device"]

_log = logging.getLogger("warpwatch")

# Each module here, by the one that it adapts. PyTorch is the last, since it begins a capture.
_ADAPTERS = {
    "builtins": "host",
    "jax": "for_jax",
    "numba.cuda": "for_numba",
    "cupy": "for_cupy",
    "triton": "for_triton",
    "torch": "for_torch",
}


def current_device() -> int:
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        return int(torch.cuda.current_device())
    cupy = sys.modules.get("cupy")
    if cupy and cupy.cuda.is_available():
        return int(cupy.cuda.runtime.getDevice())
    return _driver.current_device() or 0


class Frameworks:
    """All of them at once, since one function may use several."""

    def __init__(self, scene: Scene, cleanup: ExitStack):
        self.scene = scene
        self._cleanup = cleanup.enter_context(ExitStack())
        self._adapted: dict[str, Framework] = {}
        self._adapt()

    def _adapt(self) -> None:
        for module, adapter in _ADAPTERS.items():
            if module not in self._adapted and sys.modules.get(module):
                _versions.ensure_supported()
                adapt = importlib.import_module(f"{__name__}.{adapter}").adapt
                self._adapted[module] = adapt(self.scene, self._cleanup)

    def rewind(self) -> None:
        for each in self._adapted.values():
            each.rewind()

    @contextmanager
    def on_stream(self, stream: int) -> Iterator[None]:
        with ExitStack() as stack:
            for each in self._adapted.values():
                stack.enter_context(each.on_stream(stream))
            yield
        # A function may import a framework in its first call.
        self._adapt()

    def wait_for(self, result: object) -> None:
        for each in self._adapted.values():
            each.wait_for(result)

    def why_unrecordable(self, result: object) -> str | None:
        return next(filter(None, (each.why_unrecordable(result) for each in self._adapted.values())), None)

    def record(self, recording: Recording, stack: ExitStack) -> None:
        for module in _ADAPTERS:
            if module in self._adapted:
                stack.enter_context(self._adapted[module].recording(recording))

    def code(self, symbol: str, function: int) -> str | bytes | None:
        for each in self._adapted.values():
            try:
                if code := each.code(symbol, function):
                    return code
            except Exception:  # noqa: BLE001, since this relies on a framework's private parts, which change
                _log.debug("the PTX of %s wasn't found", symbol, exc_info=True)
        return None

    def is_operator(self, symbol: str) -> bool:
        """The caller's extensions are asked first, since they may use a framework's templates."""
        answers = (each.is_operator(symbol) for each in self._adapted.values())
        return next((each for each in answers if each is not None), False)

    def hazards(self, call: Callable[[], object], operators: list[Operator]) -> Hazards:
        answers = (each.hazards(call, operators) for each in self._adapted.values())
        return next(filter(None, answers), Hazards())

    def call_in(
        self,
        precision: Precision,
        function: Callable[..., object],
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
    ) -> Rerun | None:
        answers = (each.call_in(precision, function, args, kwargs) for each in self._adapted.values())
        return next(filter(None, answers), None)

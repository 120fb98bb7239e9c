"""Follows a function through PyTorch's operators, to see what they launch and what they could stop on."""

import re
import sys
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .. import _native, _values
from .base import Hazards, Operator

# These assert in a kernel on the values of their floats.
_ASSERTING = re.compile(
    r"binary_cross_entropy(_backward)?$|multinomial|_assert|poisson|_?linalg_check_errors"
)
_ASSERTING_ON_TENSORS = ("bernoulli.default", "bernoulli_.Tensor", "bernoulli.Tensor", "bernoulli.out")
_INDEXING = re.compile(
    r"index|gather|scatter|embedding|^take|^put|nll_loss|bincount|one_hot|repeat_inter|unpool"
)


class DispatchMode(TorchDispatchMode):  # type: ignore[misc]
    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Skipping it would first import it, which takes seconds."""
        return False


class _Watching(DispatchMode):
    def __init__(self, operators: list[Operator]):
        super().__init__()
        self.hazards = Hazards()
        self._operators = operators

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        start = _native.enqueued_so_far()
        result = func(*args, **kwargs or {})
        name = func.__name__.partition(".")[0]
        if (end := _native.enqueued_so_far()) > start:
            self._operators.append((name + _in_module(), start, end))
        if func.namespace != "aten":
            # Its kernels are judged by their own code.
            return result
        if _ASSERTING.match(name) or func.__name__ in _ASSERTING_ON_TENSORS:
            self.hazards = self.hazards._replace(may_stop=f"calls {name}, which asserts on its inputs")
        if _INDEXING.search(name):
            self.hazards = self.hazards._replace(indexes=True)
        is_cast = name in ("_to_copy", "copy_") and any(map(is_float, args))
        if is_cast and result.dtype in (torch.int32, torch.int64):
            self.hazards = self.hazards._replace(makes_indices=True)
        return result


def _in_module() -> str:
    """Such as " in Linear". Hooks would tell it too, but `torch.compile` warns of them."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_code.co_name == "forward" and isinstance(frame.f_locals.get("self"), torch.nn.Module):
            return f" in {type(frame.f_locals['self']).__name__}"
    return ""


def hazards(call: Callable[[], object], operators: list[Operator]) -> Hazards:
    watching = _Watching(operators)
    with uncompiled(), watching:
        call()
    return watching.hazards


def uncompiled() -> AbstractContextManager[object]:
    """A compiled function would hide its operators, and be compiled again."""
    set_stance = getattr(torch.compiler, "set_stance", None) if "torch._dynamo" in sys.modules else None
    return set_stance("force_eager") if set_stance else nullcontext()


def is_float(value: Any) -> bool:
    return _values.is_tensor(value) and bool(value.is_floating_point())

"""Runs a PyTorch function in another precision, to see how far off an answer may be."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .. import _values
from .base import Rerun
from .torch_operators import DispatchMode, is_float, uncompiled

# These write their arguments, or go by their identity or their type.
_KEEPING_ARRAYS = re.compile(r"[^_]_$|^__i(add|sub|mul|truediv)|^__set|^(to|type_as|grad|backward)$")
# Under `inference_mode`, operators such as `conv2d` and `linear` arrive whole.
_CONVOLUTION = re.compile(r"convolution(_backward)?$|conv(_transpose)?\dd$")
_PRODUCT = re.compile(r"(b?add)?b?mm$|linear$|matmul$")
# TF32 keeps 10 of a float's 23 bits of mantissa.
_TF32_STEP = 1 << 13


class _Widening(TorchFunctionMode):  # type: ignore[misc]
    """Widens whatever meets a double, such as a module's weights."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = getattr(func, "__name__", "")
        has_double = any(
            is_float(each) and each.dtype == torch.float64 for _, each in _values.leaves("", args)
        )
        if has_double and name == "float":
            return args[0]
        if has_double and not _KEEPING_ARRAYS.search(name) and "out" not in kwargs:
            args, kwargs = _values.mapped(_widened, (args, kwargs))
        return func(*args, **kwargs)


class _RoundingToTf32(DispatchMode):
    """Rounds the factors that cuDNN and cuBLAS are allowed to, whether or not their choice of kernel would."""

    has_rounded = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.__name__.partition(".")[0]
        if func.namespace == "aten" and _may_use_tf32(name):
            addends = 1 if "add" in name else 0
            args = (*args[:addends], *map(self._rounded, args[addends:]))
        return func(*args, **kwargs or {})

    def _rounded(self, value: Any) -> Any:
        """A bias has one dimension, and is added in full."""
        if not (is_float(value) and value.dtype == torch.float32 and value.is_cuda and value.dim() > 1):
            return value
        self.has_rounded = True
        bits = (value.view(torch.int32) + _TF32_STEP // 2) & -_TF32_STEP
        return bits.view(torch.float32)


def call_in_doubles(function: Callable[..., object], args: Sequence[Any], kwargs: Mapping[str, Any]) -> Rerun:
    return _call_on_copies(function, args, kwargs, torch.float64, _Widening())


def call_in_tf32(
    function: Callable[..., object], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> Rerun | None:
    rounding = _RoundingToTf32()
    rerun = _call_on_copies(function, args, kwargs, None, rounding)
    return rerun if rounding.has_rounded else None


def _call_on_copies(
    function: Callable[..., object],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    dtype: Any,
    mode: AbstractContextManager[object],
) -> Rerun:
    """With no `dtype`, each float array keeps its own."""
    copies: dict[int, Any] = {}

    def copy(array: Any) -> Any:
        if is_float(array) and id(array) not in copies:
            own = array.detach().to(dtype or array.dtype, copy=True)
            copies[id(array)] = own.requires_grad_(array.requires_grad)
        return copies.get(id(array), array)

    own_args, own_kwargs = _values.mapped(copy, (args, dict(kwargs)))
    with uncompiled(), mode:
        return function(*own_args, **own_kwargs), copies


def _may_use_tf32(operator: str) -> bool:
    cudnn = torch.backends.cudnn
    if _CONVOLUTION.match(operator):
        return bool(cudnn.enabled) and _allows_tf32(getattr(cudnn, "conv", cudnn))
    return bool(_PRODUCT.match(operator)) and _allows_tf32(torch.backends.cuda.matmul)


def _allows_tf32(settings: Any) -> bool:
    """From PyTorch 2.9, reading `allow_tf32` raises once `fp32_precision` has been set."""
    precision = getattr(settings, "fp32_precision", None)
    return bool(settings.allow_tf32 if precision is None else precision == "tf32")


def _widened(array: Any) -> Any:
    return array.to(torch.float64) if is_float(array) else array

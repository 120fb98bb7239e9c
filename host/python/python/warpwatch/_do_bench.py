"""A stand-in for `triton.testing.do_bench`."""

import math
import statistics
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, overload

from . import _native, _versions
from ._adapter import adapted
from ._frameworks import Scene, current_device
from ._options import Options
from ._reach import Reach
from .errors import InputError

_SUMMARIES: dict[str, Callable[[list[float]], float | list[float]]] = {
    "min": min,
    "max": max,
    "mean": statistics.fmean,
    "median": statistics.median,
    "all": list,
}
# Sampling stops once the time is known to this share, or after this part of `rep`.
_PRECISION = 0.002
_PART_OF_REP = 1 / 10
# Callers divide by the time, and a net time can be nothing.
_SHORTEST_MS = 1e-6


@overload
def do_bench(
    fn: Callable[[], object],
    warmup: float = ...,
    rep: float = ...,
    grad_to_none: Iterable[Any] | None = ...,
    quantiles: None = ...,
    return_mode: Literal["min", "max", "mean", "median"] = ...,
    *,
    cache: str = ...,
) -> float: ...
@overload
def do_bench(
    fn: Callable[[], object],
    warmup: float = ...,
    rep: float = ...,
    grad_to_none: Iterable[Any] | None = ...,
    quantiles: Sequence[float] | None = ...,
    return_mode: str = ...,
    *,
    cache: str = ...,
) -> Any: ...
def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    *,
    cache: str = "rotate",
) -> float | list[float]:
    """The time of `fn()` in milliseconds, less that of an empty kernel. Nothing is checked.

    Args:
        fn: what it raises is passed on, so that an autotuner can skip that configuration.
        warmup: not used. Warming up ends when the clock and the time are steady.
        rep: sampling stops after a tenth of this many milliseconds, at the latest.
        grad_to_none: tensors whose gradients are dropped before each call.
        quantiles: gives these instead, as a list, or as a number if there is one.
        return_mode: "min", "max", "mean", "median", or "all" for a list of the samples.
        cache: what L2 holds when a timed call starts, as for the command's `--cache`.
    """
    _versions.ensure_supported()
    if return_mode not in _SUMMARIES:
        raise InputError(f"return_mode is {return_mode!r}; give one of {', '.join(_SUMMARIES)}")
    if quantiles is not None and not all(0 <= each <= 1 for each in quantiles):
        raise InputError(f"quantiles is {quantiles!r}; give numbers from 0 to 1")
    if not callable(fn):
        raise InputError("fn can't be called; give a function, such as `lambda: f(x)`")
    options = Options(cache=cache, margin=_PRECISION, max_time=max(rep, 1) * _PART_OF_REP / 1000)
    function = _without_gradients(fn, list(grad_to_none or ()))
    scene = Scene(current_device(), Reach(), is_checked=False)
    with adapted([function], scene) as ([adapter], poll):
        samples_us, unrecordable = _native.time(scene.device, adapter, options, poll)
    if unrecordable:
        message = f"the time includes the host's, since the function has no graph: {unrecordable}"
        warnings.warn(message, stacklevel=2)
    times = [max(each / 1000, _SHORTEST_MS) for each in samples_us]
    if quantiles is None:
        return _SUMMARIES[return_mode](times)
    found = [_quantile(sorted(times), each) for each in quantiles]
    return found[0] if len(found) == 1 else found


def _without_gradients(function: Callable[[], object], tensors: list[Any]) -> Callable[[], object]:
    def call() -> object:
        for tensor in tensors:
            tensor.grad = None
        return function()

    return call if tensors else function


def _quantile(ordered: list[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)

"""What the caller has said about single arrays and outputs."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from . import _arrays, _values
from ._arguments import Arguments
from ._native import Array
from .errors import InputError

Tolerance = float | Mapping[str | int, float] | None


@dataclass
class Statements:
    """The native part reads these by name."""

    inputs: list[Array] = field(default_factory=list)
    """They aren't arguments, and are varied as if they were."""
    kept: list[Array] = field(default_factory=list)
    """No wider values are tried in these."""
    ranges: list[tuple[Array, float, float]] = field(default_factory=list)
    scratch: list[Array] = field(default_factory=list)
    tolerances: Sequence[tuple[str, float | None, float | None]] = ()
    expected: list[tuple[str, Array]] = field(default_factory=list)
    has_predicate: bool = False


def tolerances(rtol: Tolerance, atol: Tolerance) -> list[tuple[str, float | None, float | None]]:
    """Those that are given for single outputs."""
    relative, absolute = (
        {str(key): value for key, value in each.items()} if isinstance(each, Mapping) else {}
        for each in (rtol, atol)
    )
    for key, value in (*relative.items(), *absolute.items()):
        if not isinstance(value, (int, float)) or not 0 <= value < math.inf:
            raise InputError(f"the tolerance of {key} is {value!r}; give a number that isn't negative")
    return [(key, relative.get(key), absolute.get(key)) for key in {**relative, **absolute}]


def ranges(domain: object) -> list[tuple[object, float, float]]:
    if not isinstance(domain, Mapping):
        raise InputError('domain takes a range for each argument, as in domain={"x": (0, 1)}')
    found = []
    for key, ends in domain.items():
        try:
            low, high = map(float, ends)
        except (TypeError, ValueError):
            low = high = math.nan
        if not -math.inf < low < high < math.inf:
            raise InputError(f"the domain of {key!r:.60} is {ends!r:.60}; give finite ends, such as (0, 1)")
        found.append((key, low, high))
    return found


def expected_arrays(expected: object, arguments: Arguments, device: int) -> list[tuple[str, Any, Array]]:
    """Each with the object that keeps it allocated."""
    if callable(expected) and not _values.is_array(expected):
        expected = expected(*arguments.args, **arguments.kwargs)
    found = []
    for name, leaf in _values.leaves("result", expected):
        try:
            for inner_name, value in _values.unwrapped(name, leaf):
                if (array := _arrays.result(value, device)) is not None:
                    found.append((inner_name, value, array))
        except BufferError as error:
            raise InputError(f"the expected {name} can't be read: {error}") from error
    if expected is not None and not found:
        raise InputError("expected holds no array; give what the functions should return")
    return found


class Predicate:
    """It is asked in pairs: about the baseline's result, which it keeps, and then about another."""

    def __init__(self, agree: Callable[[Any, Any], object]):
        self._agree = agree
        self._kept: list[object] = []

    def accepts(self, result: object) -> bool:
        if self._kept:
            return bool(self._agree(self._kept.pop(), result))
        self._kept.append(_values.mapped(_copy, result))
        return True


def _copy(array: Any) -> Any:
    if _values.is_tensor(array):
        return array.detach().clone()
    return array.copy() if hasattr(array, "copy") else array

"""Compares the functions on one set of arguments."""

import functools
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from . import _arrays, _native
from ._adapter import Adapter
from ._arguments import Arguments
from ._frameworks import Frameworks, Scene, current_device
from ._interrupts import Interrupts
from ._options import Options
from ._reach import Reach, reach
from .errors import Error, InputError

# Arrays that nobody named are copied too, so that they can be set back. They may take this part of memory.
_MOST_REACHED = 1 / 8

_Named = list[tuple[str, _native.Array]]


@dataclass(frozen=True)
class Candidate:
    name: str
    adapter: Adapter
    is_checked: bool
    reached: _Named


@dataclass(frozen=True)
class Contest:
    name: str
    candidates: list[Candidate]
    arguments: _Named
    outputs: _Named


@dataclass(frozen=True)
class Rivals:
    """What every set of a sweep shares."""

    name: str
    functions: Mapping[str, Callable[..., object]]
    unchecked: Collection[str]
    outputs: Sequence[object]
    device: int | None

    def compare(self, arguments: Arguments, options: Options) -> _native.Results:
        given = [each for name, value in arguments.named() for each in _arrays.leaves(name, value)]
        outputs = arguments.written(self.outputs)
        calls = {
            name: functools.partial(function, *arguments.args, **arguments.kwargs)
            for name, function in self.functions.items()
        }
        reaches = {name: reach(name, function) for name, function in self.functions.items()}
        # An argument may be a module, or have a gradient.
        shared = Reach.union(reach(name, value) for name, value in given)
        for each in reaches.values():
            each.add(shared)
        device = self._device([*given, *outputs], reaches.values())
        room = _native.memory_bytes(device) * _MOST_REACHED

        with Interrupts() as interrupts, ExitStack() as cleanup:
            frameworks = Frameworks(Scene(device, Reach.union(reaches.values()), is_checked=True), cleanup)
            adapters = {name: Adapter(call, frameworks, interrupts) for name, call in calls.items()}
            for adapter in adapters.values():
                cleanup.callback(adapter.release)
            named = {id(value) for _, value in [*given, *outputs]}
            reached = _reached(reaches, named, device, room)
            candidates = [
                Candidate(name, adapter, name not in self.unchecked, reached[name])
                for name, adapter in adapters.items()
            ]
            contest = Contest(self.name, candidates, _lent(given, device), _written(outputs, device))
            try:
                return _native.compare(device, contest, options, interrupts.poll)
            except Error:
                # With no baseline there is no comparison, and its own traceback says the most.
                if error := candidates[0].adapter.error:
                    raise error from None
                raise

    def _device(self, given: list[tuple[str, Any]], reaches: Collection[Reach]) -> int:
        homes = {number: name for name, value in given if (number := _arrays.device_of(value)) is not None}
        reached = (_arrays.device_of(value) for each in reaches for _, value in each.arrays)
        choices = (self.device, *homes, *reached)
        device = next((number for number in choices if number is not None), None)
        device = current_device() if device is None else device
        for number, name in homes.items():
            if number != device:
                raise InputError(f"{name} is on GPU {number}, and the comparison is on GPU {device}; move it")
        return device


def _lent(values: list[tuple[str, Any]], device: int) -> _Named:
    return [(name, array) for name, value in values if (array := _arrays.on_device(value, device))]


def _written(outputs: list[tuple[str, Any]], device: int) -> _Named:
    written = []
    for name, value in outputs:
        if not (array := _arrays.on_device(value, device)):
            raise InputError(f"outputs names {name}, which isn't an array on the GPU; return it instead")
        written.append((name, array))
    return written


def _reached(reaches: Mapping[str, Reach], named: set[int], device: int, room: float) -> dict[str, _Named]:
    reached: dict[str, _Named] = {candidate: [] for candidate in reaches}
    counted: set[int] = set()
    left_out = []
    for candidate, each in reaches.items():
        for name, value in each.arrays:
            if id(value) in named or not (array := _arrays.on_device(value, device)):
                continue
            cost = 0 if id(value) in counted else array.bytes
            if cost > room:
                left_out.append(name)
                continue
            room -= cost
            counted.add(id(value))
            reached[candidate].append((name, array))
    if left_out:
        warnings.warn(
            f"there is no room to copy all that the functions refer to, so {left_out[0]} and its like won't "
            "be set back if they are written; pass any that are in `args`",
            stacklevel=4,
        )
    return reached

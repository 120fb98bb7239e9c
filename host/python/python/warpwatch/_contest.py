"""Compares the functions on one set of arguments."""

import functools
import itertools
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from . import _arrays, _native, _values
from ._adapter import Adapter, adapted, why_unreadable
from ._arguments import Arguments
from ._frameworks import Scene, current_device
from ._options import Options
from ._reach import Reach, reach
from .errors import InputError

# Arrays that nobody named are copied too, so that they can be set back. They may take this part of memory.
_MOST_REACHED = 1 / 8

_Named = list[tuple[str, _native.Array]]


class _Found(NamedTuple):
    name: str
    value: Any
    place: _arrays.DeviceArray | None
    """None if it is on the host, or empty."""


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
        leaves = [each for name, value in arguments.named() for each in _values.leaves(name, value)]
        reaches = {name: reach(name, function) for name, function in self.functions.items()}
        # An argument may be a module, or have a gradient.
        shared = Reach.union(reach(name, value) for name, value in leaves)
        for each in reaches.values():
            each.add(shared)

        given = _found(leaves)
        outputs = _outputs(arguments.written(self.outputs))
        named = {id(each.value) for each in [*given, *outputs]}
        reached = {
            name: [each for each in _found(reaches[name].arrays) if id(each.value) not in named]
            for name in self.functions
        }
        device = self._device([*given, *outputs, *itertools.chain(*reached.values())])
        copied = _within(_native.memory_bytes(device) * _MOST_REACHED, reached)

        calls = [
            functools.partial(function, *arguments.args, **arguments.kwargs)
            for function in self.functions.values()
        ]
        scene = Scene(device, Reach.union(reaches.values()), is_checked=True)
        with _host_arrays_unchanged(given), adapted(calls, scene) as (adapters, poll):
            candidates = [
                Candidate(name, adapter, name not in self.unchecked, copied[name])
                for name, adapter in zip(self.functions, adapters, strict=True)
            ]
            contest = Contest(self.name, candidates, _on_gpu(given), _on_gpu(outputs))
            return _native.compare(device, contest, options, poll)

    def _device(self, arrays: list[_Found]) -> int:
        device = self.device
        for name, _, place in arrays:
            if place and device is None:
                device = place.device
            elif place and place.device != device:
                raise InputError(
                    f"{name} is on GPU {place.device}, and the comparison is on GPU {device}; move it"
                )
        return current_device() if device is None else device


def _found(values: Iterable[tuple[str, Any]]) -> list[_Found]:
    """The arrays among them."""
    found = []
    for name, value in values:
        if not _values.is_array(value):
            continue
        try:
            found += [_Found(*each, _arrays.on_device(each[1])) for each in _values.unwrapped(name, value)]
        except Exception as error:
            raise InputError(f"{name} can't be checked or set back: {why_unreadable(error)}") from error
    return found


def _outputs(values: list[tuple[str, Any]]) -> list[_Found]:
    outputs = []
    for name, value in values:
        found = _found([(name, value)])
        if not (any(each.place for each in found) or 0 in getattr(value, "shape", ())):
            raise InputError(f"outputs names {name}, which isn't an array on the GPU; return it instead")
        outputs += found
    return outputs


def _on_gpu(arrays: list[_Found]) -> _Named:
    return [(name, place.array) for name, _, place in arrays if place]


@contextmanager
def _host_arrays_unchanged(arguments: list[_Found]) -> Iterator[None]:
    """The checks see only the GPU's memory, so a write to an argument on the host would go unchecked."""
    copies = [(name, _arrays.HostCopy.of(value)) for name, value, place in arguments if not place]
    try:
        yield
    finally:
        changed = [name for name, copy in copies if copy and copy.restore()]
    if changed:
        raise InputError(
            f"a function writes {changed[0]}, which is on the host and can't be checked; move it to the GPU, "
            "or return a new array"
        )


def _within(room: float, reached: Mapping[str, list[_Found]]) -> dict[str, _Named]:
    """For each function, those of its arrays that there is room to copy."""
    copied: dict[str, _Named] = {function: [] for function in reached}
    counted: set[int] = set()
    left_out = []
    for function, arrays in reached.items():
        for name, value, place in arrays:
            if not place:
                continue
            cost = 0 if id(value) in counted else place.array.bytes
            if cost > room:
                left_out.append(name)
                continue
            room -= cost
            counted.add(id(value))
            copied[function].append((name, place.array))
    if left_out:
        warnings.warn(
            f"there is no room to copy all that the functions refer to, so {left_out[0]} and its like won't "
            "be set back if they are written; pass any that are in `args`",
            stacklevel=4,
        )
    return copied

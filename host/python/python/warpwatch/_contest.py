"""Compares the functions on one set of arguments."""

import functools
import itertools
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeGuard

from . import _arrays, _native, _values
from ._adapter import Adapter, Job, adapted, why_unreadable
from ._arguments import Arguments
from ._frameworks import Scene, current_device
from ._gradients import Gradients
from ._options import Options
from ._reach import Reach, is_weight, reach
from ._statements import Predicate, Statements, expected_arrays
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
    statements: Statements


@dataclass(frozen=True)
class Rivals:
    """What every set of a sweep shares."""

    name: str
    functions: Mapping[str, Callable[..., object]]
    unchecked: Collection[str]
    outputs: Sequence[object]
    device: int | None
    scratch: Sequence[object]
    ranges: Sequence[tuple[object, float, float]]
    keeps_inputs: bool
    tolerances: Sequence[tuple[str, float | None, float | None]]
    expected: object
    agree: Callable[[Any, Any], object] | None

    def look_over(self, arguments: Arguments) -> None:
        """Refuses an option that names no argument."""
        arguments.chosen("outputs", self.outputs)
        arguments.chosen("domain", [key for key, _, _ in self.ranges])
        self._scratch_in(arguments)

    def compare(self, arguments: Arguments, options: Options) -> _native.Results:
        leaves = [each for name, value in arguments.named() for each in _values.leaves(name, value)]
        reaches = {name: reach(name, function) for name, function in self.functions.items()}
        # An argument may be a module, or have a gradient.
        shared = Reach.union(reach(name, value) for name, value in leaves)
        for each in reaches.values():
            each.add(shared)

        given = _found(leaves)
        outputs = _outputs(arguments.chosen("outputs", self.outputs))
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
        expected = expected_arrays(self.expected, arguments, device)
        statements = self._statements(arguments, [*given, *outputs], reached)
        statements.expected = [(name, array) for name, _, array in expected]
        checked = {name: each for name, each in reaches.items() if name not in self.unchecked}
        gradients = Gradients(checked, [each for each in self.scratch if _is_gradient(each)])
        predicate = Predicate(self.agree) if self.agree else None
        scene = Scene(device, Reach.union(reaches.values()), is_checked=True)
        with _host_arrays_unchanged(given), adapted(calls, scene) as (adapters, poll):
            for (name, function), adapter in zip(self.functions.items(), adapters, strict=True):
                adapter.job = Job(function, arguments, functools.partial(gradients.of, name), predicate)
            candidates = [
                Candidate(name, adapter, name not in self.unchecked, copied[name])
                for name, adapter in zip(self.functions, adapters, strict=True)
            ]
            contest = Contest(self.name, candidates, _on_gpu(given), _on_gpu(outputs), statements)
            return _native.compare(device, contest, options, poll)

    def _scratch_in(self, arguments: Arguments) -> list[tuple[str, Any]]:
        return arguments.chosen("scratch", [each for each in self.scratch if not _is_gradient(each)])

    def _statements(
        self, arguments: Arguments, named: list[_Found], reached: Mapping[str, list[_Found]]
    ) -> Statements:
        def arrays(found: Iterable[_Found]) -> list[_native.Array]:
            return [array for _, array in _on_gpu(found)]

        everywhere = set.intersection(*({id(each.value) for each in own} for own in reached.values()))
        shared = [each for each in next(iter(reached.values())) if id(each.value) in everywhere]
        gradients = [each for each in shared if each.name in filter(_is_gradient, self.scratch)]
        return Statements(
            inputs=arrays(each for each in shared if not is_weight(each.name, each.value)),
            kept=arrays(itertools.chain(named, *reached.values())) if self.keeps_inputs else [],
            ranges=[
                (array, low, high)
                for key, low, high in self.ranges
                for array in arrays(_found(arguments.chosen("domain", [key])))
            ],
            scratch=arrays([*_found(self._scratch_in(arguments)), *gradients]),
            tolerances=self.tolerances,
            has_predicate=self.agree is not None,
        )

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


def _is_gradient(name: object) -> TypeGuard[str]:
    return isinstance(name, str) and name.endswith(".grad")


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


def _on_gpu(arrays: Iterable[_Found]) -> _Named:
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

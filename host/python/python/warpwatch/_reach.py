"""Finds what a function can get at by itself: a closure's tensors, a module's weights, a generator."""

import contextlib
import functools
import itertools
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from . import _values
from ._files import is_callers

_MOST_OBJECTS = 100_000
_MOST_ITEMS = 10_000
# PyTorch's modules keep their attributes in these.
_UNNAMED = ("_parameters", "_buffers", "_modules", "_orig_mod")

_Named = Iterator[tuple[str, Any]]


@dataclass
class Reach:
    arrays: list[tuple[str, Any]] = field(default_factory=list)
    generators: list[Any] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """Those of the caller's that its functions are in."""

    def add(self, other: "Reach") -> None:
        self.arrays += other.arrays
        self.generators += other.generators
        self.files += [file for file in other.files if file not in self.files]

    @classmethod
    def union(cls, reaches: Iterable["Reach"]) -> "Reach":
        union = cls()
        for each in reaches:
            union.add(each)
        return union


def reach(name: str, root: object) -> Reach:
    """The nearest come first. A library's functions and objects aren't searched, but for what they wrap."""
    found = Reach()
    seen = {id(root): root}
    queue = deque([(name, root)])
    while queue and len(seen) < _MOST_OBJECTS:
        name, value = queue.popleft()
        if isinstance(value, types.FunctionType):
            file = value.__code__.co_filename
            if is_callers(file) and file not in found.files:
                found.files.append(file)
        elif _is_torch(value, "Generator"):
            found.generators.append(value)
        elif _values.is_array(value):
            found.arrays.append((name, value))
        for child in _children(name, value):
            if id(child[1]) not in seen and not isinstance(child[1], (int, float, str, bytes)):
                seen[id(child[1])] = child[1]
                queue.append(child)
    return found


def is_weight(name: str, array: object) -> bool:
    """A function's own variable holds an input. What lies within a module or an optimiser suits its model."""
    return "." in name or _is_torch(array, "nn.Parameter")


def _children(name: str, value: Any) -> _Named:
    if _values.is_array(value):
        if _values.is_tensor(value) and value.is_leaf:
            yield f"{name}.grad", value.grad
    elif isinstance(value, types.FunctionType):
        yield from _used_by(value)
    elif isinstance(value, (types.MethodType, types.BuiltinMethodType)):
        yield name, value.__self__
        yield name, getattr(value, "__func__", None)
    elif isinstance(value, functools.partial):
        yield name, value.func
        yield f"{name}.args", value.args
        yield from value.keywords.items()
    elif isinstance(value, dict):
        for key, item in list(itertools.islice(value.items(), _MOST_ITEMS)):
            yield f"{name}.{key}" if isinstance(key, str) else f"{name}[{key!r:.40}]", item
    elif isinstance(value, (list, tuple)):
        for index, item in enumerate(value[:_MOST_ITEMS]):
            yield f"{name}[{index}]", item
    elif _is_searched(value):
        for key, item in list(getattr(value, "__dict__", {}).items()):
            yield name if key in _UNNAMED else f"{name}.{key}", item
        for method in ("__call__", "forward"):
            yield name, getattr(type(value), method, None)


def _used_by(function: types.FunctionType) -> _Named:
    code = function.__code__
    if not is_callers(code.co_filename):
        yield function.__name__, getattr(function, "__wrapped__", None)
        return
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # It isn't bound yet.
            yield name, cell.cell_contents
    parameters = code.co_varnames[: code.co_argcount]
    yield from zip(reversed(parameters), reversed(function.__defaults__ or ()), strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    names = list(dict.fromkeys(_names_in(code)))
    for name in names:
        value = function.__globals__.get(name)
        yield name, value
        if isinstance(value, (types.ModuleType, type)) and _is_callers_own(value):
            yield from ((f"{name}.{each}", vars(value).get(each)) for each in names)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _names_in(constant)


def _is_searched(value: object) -> bool:
    return not isinstance(value, (type, types.ModuleType)) and (
        isinstance(value, types.SimpleNamespace)
        or _is_torch(value, "nn.Module")
        or _is_torch(value, "optim.Optimizer")
        or _is_callers_own(type(value))
    )


def _is_callers_own(owner: type | types.ModuleType) -> bool:
    name = owner.__module__ if isinstance(owner, type) else owner.__name__
    file = getattr(sys.modules.get(name), "__file__", None)
    return name == "__main__" or (isinstance(file, str) and is_callers(file))


def _is_torch(value: object, kind: str) -> bool:
    torch: Any = sys.modules.get("torch")
    return torch is not None and isinstance(value, functools.reduce(getattr, kind.split("."), torch))

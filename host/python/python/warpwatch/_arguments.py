"""Sets of arguments: their names, which are written, and what tells one set of a sweep from another."""

import inspect
import itertools
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import _values
from .errors import InputError

_MOST_SETS = 10_000
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)

Setting = dict[str, float | str]


@dataclass(frozen=True)
class Arguments:
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any]
    parameters: Sequence[str]
    """The baseline's names for its first arguments."""

    def named(self) -> list[tuple[str, Any]]:
        unnamed = (f"args[{at}]" for at in itertools.count(len(self.parameters)))
        return [
            *zip(itertools.chain(self.parameters, unnamed), self.args, strict=False),
            *self.kwargs.items(),
        ]

    def chosen(self, option: str, choices: Sequence[object]) -> list[tuple[str, Any]]:
        """Each of an option's `choices` is a position, a name or an array."""
        named = self.named()
        chosen: list[tuple[str, Any]] = []
        for at, choice in enumerate(choices):
            if isinstance(choice, int) and -len(self.args) <= choice < len(self.args):
                name, value = named[choice % len(self.args)]
            elif isinstance(choice, str) and choice in dict(named):
                name, value = choice, dict(named)[choice]
            elif _values.is_array(choice):
                name, value = next((each for each in named if each[1] is choice), (f"{option}[{at}]", choice))
            else:
                known = ", ".join(name for name, _ in named) or "none"
                raise InputError(
                    f"{option} has {choice!r:.60}, which is no argument; give a position from 0, a name or an "
                    f"array. The arguments are: {known}"
                )
            chosen += _values.leaves(name, value)
        return chosen

    def _traits(self) -> Iterator[tuple[str, float | str]]:
        for name, value in (each for named in self.named() for each in _values.leaves(*named)):
            if _values.is_array(value):
                shape = () if getattr(value, "is_nested", False) else getattr(value, "shape", ())
                for axis, extent in enumerate(shape):
                    yield f"{name}.shape[{axis}]", extent
                yield f"{name}.dtype", str(getattr(value, "dtype", "")).removeprefix("torch.")
            elif isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value):
                yield name, float(value)
            elif isinstance(value, (str, bool)) or value is None or type(value).__name__ == "dtype":
                yield name, str(value)


def argument_sets(
    args: object, kwargs: Mapping[str, Any], baseline: Callable[..., object]
) -> list[Arguments]:
    """A tuple is one set, and a list of tuples is a sweep."""
    if isinstance(args, (list, Iterator)):
        sets = list(itertools.islice(args, _MOST_SETS + 1))
        if not 1 <= len(sets) <= _MOST_SETS:
            raise InputError(
                f"a sweep takes 1 to {_MOST_SETS:,} sets of arguments; for no arguments, give ()"
            )
        if not all(isinstance(each, (tuple, list)) for each in sets):
            raise InputError(
                "args is a list, so it is a sweep, and each item has to be a tuple of arguments; write "
                "args=(x, y) for one call with both, or args=[(x,), (y,)] for a call with each"
            )
    else:
        # `args=(x)` is an easy slip.
        sets = [args if isinstance(args, tuple) else (args,)]
    parameters = _parameters(baseline)
    return [Arguments(tuple(each), kwargs, parameters) for each in sets]


def settings(sets: Sequence[Arguments]) -> list[Setting]:
    """The sizes, types and numbers that differ between the sets. Of those that go together, the first."""
    traits = [dict(each._traits()) for each in sets]
    columns: dict[tuple[float | str | None, ...], str] = {}
    for name in dict.fromkeys(name for each in traits for name in each):
        column = tuple(each.get(name) for each in traits)
        if len(set(column)) > 1:
            columns.setdefault(column, name)
    told = [{name: each[name] for name in columns.values() if name in each} for each in traits]
    if len({tuple(each.items()) for each in told}) < len(sets):
        return [{"set": at, **each} for at, each in enumerate(told)]
    return told


def _parameters(function: Callable[..., object]) -> list[str]:
    try:
        signature = inspect.signature(getattr(function, "forward", function))
    except (TypeError, ValueError):  # Most functions that are written in C have none.
        return []
    return [each.name for each in signature.parameters.values() if each.kind in _POSITIONAL]

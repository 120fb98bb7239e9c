"""The ways in that check, time and explain."""

import dataclasses
import math
import secrets
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from . import _native, _versions
from ._arguments import Arguments, argument_sets, settings
from ._contest import Rivals
from ._options import Options, number_below, share
from ._results import Pair, Results
from .errors import InputError

_MOST_FUNCTIONS = 256
# Of a sweep, so many of the last sets are explained. They are usually the largest.
_EXPLAINED_SETS = 4

_Function = Callable[..., object]
_Work = float | Callable[..., float] | None


def compare(
    functions: Mapping[str, _Function] | Sequence[_Function],
    args: object = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    outputs: Sequence[object] = (),
    name: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    bytes: _Work = None,
    flops: _Work = None,
    against: Literal["first", "previous"] = "first",
    unchecked: Collection[str] = (),
    any_floats: bool = False,
    cache: str = "rotate",
    judge: Literal["graph", "eager", "sustained"] | None = None,
    margin: float | str = 0.01,
    max_time: float = 1.0,
    seed: int | None = None,
    fail_if_slower: float | str | None = None,
    explain: bool = True,
    device: int | None = None,
) -> Results:
    """Checks, times and explains functions that do the same job. The first is the baseline.

    Args:
        functions: by name, or a list. Each is called as `function(*args, **kwargs)`.
        args: a tuple, or a list of tuples for a sweep.
        kwargs: given to every call.
        outputs: the arguments that are written, each as a position, a name or the array itself. What
            a function returns is always checked.
        name: the title of the results.
        rtol, atol: an element passes when `|got - baseline| <= atol + rtol * |baseline|`. With neither,
            the tolerance follows each output's type and scale.
        bytes, flops: what one call moves and does, for throughput. Either may be a function of the
            arguments.
        against: "previous" judges each function against the one before it.
        unchecked: the names of functions that are meant to give other output.
        any_floats: the functions are safe on any finite floats, so they are also compared on negative
            and large ones.
        cache: what L2 holds when a timed call starts, as for the command's `--cache`.
        judge: the one condition that gives the verdict. By default every one that was timed has a say.
        margin: times that differ by less are the same. A share such as 0.01, or "1%".
        max_time: the seconds after which sampling stops, even if a verdict isn't settled.
        seed: repeats the order of an earlier run's launches.
        fail_if_slower: marks a pair that is surely slower by more than this as a `regression`.
        explain: whether causes are measured.
        device: the GPU's number. The default is where the arrays are.

    Raises:
        InputError, NoGpuError, GpuError: see each. What the baseline raises is passed on. Any other
            function that raises only has an `invalid` pair.
    """
    _versions.ensure_supported()
    named = _named(functions)
    unchecked = [unchecked] if isinstance(unchecked, str) else unchecked
    if strangers := [each for each in unchecked if each not in named]:
        raise InputError(f"unchecked names {strangers[0]!r}; the functions are {', '.join(named)}")
    if str(against).lower() not in ("first", "previous"):
        raise InputError(f'against is {against!r}; give "first" or "previous"')
    rivals = Rivals(
        name=name or (" vs ".join(named) if len(named) <= 3 else f"{next(iter(named))} and others"),
        functions=named,
        unchecked=unchecked,
        outputs=outputs if isinstance(outputs, (list, tuple)) else [outputs],
        device=None if device is None else number_below("device", device, 1024),
    )
    options = Options(
        cache=cache,
        judge=None if judge is None else str(judge),
        margin=share("margin", margin),
        max_time=max_time,
        seed=secrets.randbits(32) if seed is None else number_below("seed", seed, 1 << 32),
        fail_if_slower=None if fail_if_slower is None else share("fail_if_slower", fail_if_slower),
        rtol=rtol,
        atol=atol,
        against_previous=against.lower() == "previous",
        any_floats=bool(any_floats),
    )
    sets = argument_sets(args, kwargs or {}, next(iter(named.values())))

    # Every set is looked over before any is measured.
    steps = []
    for at, (arguments, setting) in enumerate(zip(sets, settings(sets), strict=True)):
        own = dataclasses.replace(
            options,
            explain=bool(explain) and at >= len(sets) - _EXPLAINED_SETS,
            bytes=_work(bytes, arguments),
            flops=_work(flops, arguments),
            params=[(key, value) for key, value in setting.items() if not isinstance(value, str)],
            labels=[(key, value) for key, value in setting.items() if isinstance(value, str)],
        )
        _native.check_options(own)
        arguments.written(rivals.outputs)
        steps.append((arguments, own))

    first, *rest = [rivals.compare(*step) for step in _with_progress(steps, rivals.name)]
    for later in rest:
        first.append(later)
    return Results(first)


def assert_not_slower(
    function: _Function,
    than: _Function,
    args: object = (),
    *,
    by: float | str = 0.02,
    deny: Collection[str] = (),
    **options: Any,
) -> Results:
    """Fails a test if `function` is wrong, or is surely slower than `than` by more than `by`.

    It fails if that is so on the GPU, in an eager loop or in a sustained run, unless `judge` names one. It
    also fails on a finding whose code is in `deny`. The other arguments are those of `compare`.
    """
    __tracebackhide__ = True
    threshold = share("by", by)
    results = compare([than, function], args, fail_if_slower=threshold, **options)
    denied = {deny} if isinstance(deny, str) else set(deny)
    if any(pair.regression or pair.verdict == "invalid" for pair in results.pairs) or any(
        finding.code in denied for finding in results.findings
    ):
        raise AssertionError(results.export("text", verbose=bool(denied)))
    if any(_may_be_slower(pair, threshold) for pair in results.pairs):
        warnings.warn(f"it may be slower, but the measurements don't settle it:\n{results}", stacklevel=2)
    return results


def _may_be_slower(pair: Pair, threshold: float) -> bool:
    heard = [each for each in pair.conditions.values() if pair.judged_by in (None, each.name)]
    return any(each.verdict == "unclear" and (each.ratio or math.inf) > 1 + threshold for each in heard)


def _named(functions: Mapping[str, _Function] | Sequence[_Function]) -> dict[str, _Function]:
    if not isinstance(functions, (Mapping, Sequence)) or not 1 <= len(functions) <= _MOST_FUNCTIONS:
        raise InputError(
            f'give 1 to {_MOST_FUNCTIONS} functions, as in compare({{"old": f, "new": g}}, args)'
        )
    if isinstance(functions, Mapping):
        pairs = [(str(name), function) for name, function in functions.items()]
    else:
        pairs = [(getattr(each, "__name__", type(each).__name__).strip("<>"), each) for each in functions]
    named: dict[str, _Function] = {}
    for at, (name, function) in enumerate(pairs):
        if not callable(function):
            raise InputError(f"{name} can't be called; give the function itself, as `f` rather than `f(x)`")
        named[f"{name} ({at + 1})" if name in named else name] = function
    return named


def _work(work: _Work, arguments: Arguments) -> float | None:
    return work(*arguments.args, **arguments.kwargs) if callable(work) else work


def _with_progress(steps: list[tuple[Arguments, Options]], name: str) -> Iterable[tuple[Arguments, Options]]:
    if len(steps) == 1:
        return steps
    # It is slow to import, and the command never needs it.
    from tqdm.auto import tqdm

    return tqdm(steps, desc=name, unit="set", leave=False, disable=None)

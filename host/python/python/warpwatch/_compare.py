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
from ._options import Options, number_below, share, words
from ._results import Pair, Results
from ._statements import Tolerance, ranges, tolerances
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
    axis: str | Mapping[str, Sequence[float | str]] | None = None,
    outputs: Sequence[object] = (),
    name: str | None = None,
    scratch: Sequence[object] = (),
    rtol: Tolerance = None,
    atol: Tolerance = None,
    expected: object = None,
    agree: Callable[[Any, Any], object] | None = None,
    domain: Mapping[Any, tuple[float, float]] | None = None,
    allow: Collection[str] = (),
    bytes: _Work = None,
    flops: _Work = None,
    against: Literal["first", "previous"] = "first",
    unchecked: Collection[str] = (),
    any_floats: bool | None = None,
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
        axis: what a sweep's sets are called in the results. A name, such as "rows", stands for the one thing
            that differs between them. A dict, such as `{"tokens": [512, 4096]}`, gives each set's value.
        outputs: the arguments that are written, each as a position, a name or the array itself. What
            a function returns is always checked, and so is whatever else the baseline is seen to write.
        scratch: arguments that the baseline writes and that don't count, or gradients, such as "x.grad".
        name: the title of the results.
        rtol, atol: an element passes when `|got - baseline| <= atol + rtol * |baseline|`. With neither,
            the tolerance follows each output's type and scale. A dict gives one for each output, by its
            name, or by its place or key in the result.
        expected: what the functions should return, or a function of the arguments that gives it.
        agree: `agree(baseline_result, result)` says whether a result is right, in place of a tolerance.
        domain: the range of an argument's values, such as `{"x": (0, 1)}`. No wider ones are tried.
        allow: the codes of faults that are to be warnings. With "unchecked", such a function may win.
        bytes, flops: what one call moves and does, for throughput. Either may be a function of the
            arguments.
        against: "previous" judges each function against the one before it.
        unchecked: the names of functions that are meant to give other output.
        any_floats: True vouches that wider floats can't crash the functions, so they are tried even where
            that can't be shown. False says that each array's values are all that its domain holds.
        cache: what L2 holds when a timed call starts, as for the command's `--cache`.
        judge: the one condition that gives the verdict. By default every one that was timed has a say.
        margin: times that differ by less are the same. A share such as 0.01, or "1%".
        max_time: the seconds after which sampling stops. A pair that is nearly `same` gets up to five times that.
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
    unchecked = words(unchecked)
    if strangers := [each for each in unchecked if each not in named]:
        raise InputError(f"unchecked names {strangers[0]!r}; the functions are {', '.join(named)}")
    if str(against).lower() not in ("first", "previous"):
        raise InputError(f'against is {against!r}; give "first" or "previous"')
    if agree is not None and not callable(agree):
        raise InputError("agree can't be called; give a function of the baseline's result and another")
    rivals = Rivals(
        name=name or (" vs ".join(named) if len(named) <= 3 else f"{next(iter(named))} and others"),
        functions=named,
        unchecked=unchecked,
        outputs=_listed(outputs),
        scratch=_listed(scratch),
        ranges=ranges({} if domain is None else domain),
        keeps_inputs=any_floats is not None and not any_floats,
        tolerances=tolerances(rtol, atol),
        expected=expected,
        agree=agree,
        device=None if device is None else number_below("device", device, 1024),
    )
    options = Options(
        cache=cache,
        judge=None if judge is None else str(judge),
        margin=share("margin", margin),
        max_time=max_time,
        seed=secrets.randbits(32) if seed is None else number_below("seed", seed, 1 << 32),
        fail_if_slower=None if fail_if_slower is None else share("fail_if_slower", fail_if_slower),
        rtol=None if isinstance(rtol, Mapping) else rtol,
        atol=None if isinstance(atol, Mapping) else atol,
        allow=words(allow),
        against_previous=against.lower() == "previous",
        any_floats=bool(any_floats),
    )
    sets = argument_sets(args, kwargs or {}, *named.values())

    # Every set is looked over before any is measured.
    steps = []
    for at, (arguments, setting) in enumerate(zip(sets, settings(sets, axis), strict=True)):
        own = dataclasses.replace(
            options,
            explain=bool(explain) and at >= len(sets) - _EXPLAINED_SETS,
            bytes=_work(bytes, arguments),
            flops=_work(flops, arguments),
            params=[(key, value) for key, value in setting.items() if not isinstance(value, str)],
            labels=[(key, value) for key, value in setting.items() if isinstance(value, str)],
        )
        _native.check_options(own)
        rivals.look_over(arguments)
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
    """Fails a test if `function` is wrong or unchecked, or is surely slower than `than` by more than `by`.

    It fails if that is so on the GPU, in an eager loop or in a sustained run, unless `judge` names one. It
    also fails on a finding whose code is in `deny`. The other arguments are those of `compare`.
    """
    __tracebackhide__ = True
    threshold = share("by", by)
    denied = {_native.finding_code(code) for code in words(deny)}
    results = compare([than, function], args, fail_if_slower=threshold, **options)
    judged = {pair.candidate for pair in results.pairs}
    if any(pair.regression or pair.verdict == "invalid" for pair in results.pairs) or any(
        each.code in denied or (each.code == "unchecked" and each.kernel in judged and not each.allowed)
        for each in results.findings
    ):
        raise AssertionError(results.export("text", verbose=True))
    for code in denied:
        results._native.ensure_decided(code)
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


def _listed(given: object) -> Sequence[object]:
    return given if isinstance(given, (list, tuple)) else [given]


def _work(work: _Work, arguments: Arguments) -> float | None:
    return work(*arguments.args, **arguments.kwargs) if callable(work) else work


def _with_progress(steps: list[tuple[Arguments, Options]], name: str) -> Iterable[tuple[Arguments, Options]]:
    if len(steps) == 1:
        return steps
    # It is slow to import, and the command never needs it.
    from tqdm.auto import tqdm

    return tqdm(steps, desc=name, unit="set", leave=False, disable=None)

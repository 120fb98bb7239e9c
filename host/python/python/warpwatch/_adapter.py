"""A Python function, as the native part calls and records it."""

import gc
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from . import _arrays, _values
from ._arguments import Arguments
from ._files import is_callers
from ._frameworks import Frameworks, Hazards, Operator, Precision, Recording, Scene
from ._gradients import MissingGradientError
from ._interrupts import Interrupts
from ._native import Array
from ._statements import Predicate
from .errors import Error

# As in "k.cu(7): error: …" or "ValueError(…)". A line of source may have the word in it too.
_DIAGNOSTIC = re.compile(r"\berror\s*(:|\[E|#)|^\w*Error\b")


class Failure(Exception):
    """Ends only one candidate, or one recording. Its text is a clause, such as "it raised ValueError"."""


@dataclass(frozen=True)
class Job:
    """What the checks need of a function, beside calling it."""

    function: Callable[..., object]
    arguments: Arguments
    gradients: Callable[[object, Mapping[int, Any]], list[tuple[str, Any]]]
    """As `Gradients.of`."""
    predicate: Predicate | None


class Adapter:
    """Its methods are those of the Rust crate's `Callable`."""

    def __init__(self, function: Callable[[], object], frameworks: Frameworks, interrupts: Interrupts):
        self._function = function
        self._frameworks = frameworks
        self._interrupts = interrupts
        self._result: object = None
        self._has_own_streams = False
        self._recording: Recording | None = None
        self._recording_exit = ExitStack()
        self._recorded: list[tuple[str, Array]] | None = None
        """What the last call returned, if it was recorded. The arrays themselves have been let go."""
        self._kept: list[object] = []
        """Results that a graph writes to whenever it is launched, and that aren't in the graphs' pool."""
        self._described: list[tuple[str, object, Array]] = []
        """Keeps the gradients allocated, which the next call of any function takes from their tensors."""
        self._operators: list[Operator] = []
        self.job: Job | None = None
        self.error: Exception | None = None
        """The first that the function raised outside a recording."""

    def call(self, stream: int | None) -> None:
        self._recorded = None
        try:
            if self._recording is None:
                self._frameworks.rewind()
            if stream is None:
                # The allocator then hands out the same memory again, and the sample doesn't pay for more.
                self._result = None
                self._described = []
                self._result = self._called()
            else:
                with self._frameworks.on_stream(stream):
                    self._result = _values.Detached.of(self._called())
        except Exception as error:
            if self._recording is not None:
                raise Failure(f"it fails{_where(error)} while being recorded ({_brief(error)})") from error
            raise self._failure(error) from error

    def call_repeatedly(self, count: int) -> None:
        try:
            self._frameworks.rewind()
            if count:
                self._called(count)
        except Exception as error:
            raise self._failure(error) from error

    def _called(self, count: int = 1) -> object:
        """The last result. The loop is timed as the user's own, so it holds nothing but the call."""
        function = self._function
        self._interrupts.are_allowed = True
        try:
            for _ in range(count - 1):
                function()
            result = function()
        finally:
            self._interrupts.are_allowed = False
        self._frameworks.wait_for(result)
        return result

    def _failure(self, error: Exception) -> Failure:
        self.error = self.error or error
        return Failure(f"it raised {_brief(error)}{_where(error)}")

    def returned(self) -> list[tuple[str, Array]]:
        if self._recorded is not None:
            return self._recorded
        return self._describe(self._results(self._result, {}))

    def _results(self, result: object, copies: Mapping[int, Any]) -> list[tuple[str, Any]]:
        try:
            gradients = self.job.gradients(result, copies) if self.job else []
        except MissingGradientError as error:
            raise Failure(str(error)) from error
        return [*_values.leaves("result", result), *gradients]

    def _describe(self, leaves: list[tuple[str, Any]]) -> list[tuple[str, Array]]:
        arrays: list[tuple[str, object, Array]] = []
        for name, leaf in leaves:
            try:
                for inner_name, value in _values.unwrapped(name, leaf):
                    if (array := _arrays.result(value, self._frameworks.scene.device)) is not None:
                        arrays.append((inner_name, value, array))
            except Exception as error:
                raise Failure(f"its {name} can't be checked: {why_unreadable(error)}") from error
        self._described = arrays
        return [(name, array) for name, _, array in arrays]

    def begin_recording(self, stream: int) -> bool:
        if why := self._frameworks.why_unrecordable(self._result):
            # Only JAX has, and XLA launches its kernels in graphs of its own.
            self._has_own_streams = True
            raise Failure(why)
        recording = Recording(stream)
        with ExitStack() as stack:
            # Freeing device memory would end the capture.
            stack.callback(lambda _: None, self._result)
            if gc.isenabled():
                gc.disable()
                stack.callback(gc.enable)
            try:
                self._frameworks.rewind()
                self._frameworks.record(recording, stack)
            except Exception as error:
                raise Failure(f"its framework refuses ({_brief(error)})") from error
            self._recording_exit = stack.pop_all()
        self._recording = recording
        return recording.has_begun

    def end_recording(self) -> list[tuple[int, int]]:
        recording, self._recording = self._recording, None
        assert recording
        try:
            self._recording_exit.close()
        except Exception as error:
            raise Failure(f"its framework refuses ({_brief(error)})") from error
        if recording.flaw:
            raise Failure(recording.flaw)
        self._leave_results_in_pool(recording.allocations)
        return recording.allocations

    def _leave_results_in_pool(self, allocations: list[tuple[int, int]]) -> None:
        """The pool keeps their memory, and gives it to the next recording, whose results then lie there too."""
        if not self._frameworks.scene.is_checked:
            self._kept.append(self._result)
            return
        self._recorded = self._describe(self._results(self._result, {}))
        for _, value, array in self._described:
            address = array.address or 0
            if not any(start <= address < start + size for start, size in allocations):
                self._kept.append(value)
        self._described = []
        self._result = None

    def code(self, symbol: str, function: int) -> str | bytes | None:
        return self._frameworks.code(symbol, function)

    def hazards(self) -> Hazards:
        try:
            self._frameworks.rewind()
            return self._frameworks.hazards(self._called, self._operators)
        except Exception as error:  # noqa: BLE001, since it has run before, so only the watching is at fault
            return Hazards(may_stop=f"can't be followed operator by operator ({_brief(error)})")

    def operators(self) -> list[Operator]:
        return self._operators

    def never_has_code(self) -> bool:
        return self._has_own_streams

    def is_operator(self, symbol: str) -> bool:
        return self._frameworks.is_operator(symbol)

    def call_in(self, precision: Precision) -> list[tuple[str, Array]]:
        assert self.job
        arguments = self.job.arguments
        self._recorded = None
        try:
            self._frameworks.rewind()
            rerun = self._frameworks.call_in(precision, self.job.function, arguments.args, arguments.kwargs)
            if rerun is None:
                return []
            result, copies = rerun
            given = [each for name, value in arguments.named() for each in _values.leaves(name, value)]
            written = [(name, copies[id(value)]) for name, value in given if id(value) in copies]
            return self._describe([*self._results(result, copies), *written])
        except Exception:  # noqa: BLE001, since most kernels of a user's own take only one type
            return []

    def is_accepted(self) -> bool:
        assert self.job
        return self.job.predicate is not None and self.job.predicate.accepts(self._result)

    def release(self) -> None:
        self._described = []
        self._result = None
        self._kept.clear()


@contextmanager
def adapted(
    functions: Iterable[Callable[[], object]], scene: Scene
) -> Iterator[tuple[list[Adapter], Callable[[], None]]]:
    """Gives an adapter for each function, and a poll for Ctrl-C. The frameworks are set back afterwards."""
    with Interrupts() as interrupts, ExitStack() as cleanup:
        frameworks = Frameworks(scene, cleanup)
        adapters = [Adapter(function, frameworks, interrupts) for function in functions]
        for adapter in adapters:
            cleanup.callback(adapter.release)
        try:
            yield adapters, interrupts.poll
        except Error:
            # Nothing can be measured without the first function, and its own traceback says the most.
            if error := adapters[0].error:
                raise error from None
            raise


def why_unreadable(error: Exception) -> str:
    return str(error) if isinstance(error, BufferError) else _brief(error)


def _brief(error: Exception) -> str:
    """A compiler's error starts with its source, and CUDA's ends with general advice."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    line = next((each for each in lines if _DIAGNOSTIC.search(each)), lines[0] if lines else "")
    return f"{type(error).__name__}: {line[:300]}" if line else type(error).__name__


def _where(error: Exception) -> str:
    frames = [each for each in traceback.extract_tb(error.__traceback__) if is_callers(each.filename)]
    return f" at {PurePath(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""

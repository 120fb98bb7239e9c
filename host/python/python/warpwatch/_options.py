"""What can be chosen about one measurement."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .errors import InputError


@dataclass(frozen=True)
class Options:
    """The native part reads these by name, and checks their ranges."""

    cache: str
    judge: str | None = None
    margin: float = 0.01
    max_time: float = 1.0
    seed: int | None = None
    fail_if_slower: float | None = None
    explain: bool = True
    rtol: float | None = None
    atol: float | None = None
    bytes: float | None = None
    flops: float | None = None
    against_previous: bool = False
    any_floats: bool = False
    allow: Sequence[str] = ()
    params: Sequence[tuple[str, float]] = ()
    labels: Sequence[tuple[str, str]] = ()


def share(name: str, value: float | str) -> float:
    """Reads 0.02 or "2%"."""
    try:
        if not isinstance(value, str):
            return float(value)
        if value.rstrip().endswith("%"):
            return float(value.rstrip()[:-1]) / 100
    except (TypeError, ValueError):
        pass
    raise InputError(f'{name} is {value!r}; give a share such as 0.02, or a percentage such as "2%"')


def number_below(name: str, value: int, limit: int) -> int:
    if not isinstance(value, int) or not 0 <= value < limit:
        raise InputError(f"{name} is {value!r}; give a whole number from 0 to {limit - 1}")
    return value


def words(given: str | Iterable[str]) -> list[str]:
    """One word is as good as a list of one."""
    return [given] if isinstance(given, str) else list(given)

"""Gradients that a backward pass leaves in `.grad`, which are checked as results are."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from . import _values
from ._reach import Reach


class MissingGradientError(Exception):
    """Its text is a clause about the function."""


class Gradients:
    """Those of the tensors that every function reaches, or has an equal one of under the same name."""

    def __init__(self, reaches: Mapping[str, Reach], ignored: Collection[str]):
        own = {function: _leaves(reach) for function, reach in reaches.items()}
        self._leaves: dict[str, dict[str, Any]] = {function: {} for function in own}
        self._before: dict[str, Any] = {}
        by_id = [{id(tensor): tensor for _, tensor in leaves} for leaves in own.values()]
        by_path = [_by_path(leaves) for leaves in own.values()]
        for name, tensor in next(iter(own.values()), []):
            twins = [
                ids.get(id(tensor), paths.get(_path(name))) for ids, paths in zip(by_id, by_path, strict=True)
            ]
            if f"{name}.grad" not in ignored and all(_are_equal(tensor, twin) for twin in twins):
                self._before[f"{name}.grad"] = tensor.grad
                for leaves, twin in zip(self._leaves.values(), twins, strict=True):
                    leaves[f"{name}.grad"] = twin
        self._set_by_baseline: list[str] | None = None

    def of(self, function: str, result: object, copies: Mapping[int, Any]) -> list[tuple[str, Any]]:
        """After a call, which was given `copies` of some tensors, by their `id`. The baseline asks first."""
        leaves = self._leaves.get(function)
        if leaves is None:
            return []
        if self._set_by_baseline is None:
            returned = {_address(each) for _, each in _values.leaves("", result)}
            self._set_by_baseline = [
                name
                for name, tensor in leaves.items()
                if tensor.grad is not self._before[name] and _address(tensor.grad) not in {None, *returned}
            ]
        found = [(name, copies.get(id(leaves[name]), leaves[name]).grad) for name in self._set_by_baseline]
        for name, gradient in found:
            if gradient is None:
                raise MissingGradientError(
                    f"it doesn't set {name}, as the baseline does; if that doesn't count, name it in `scratch`"
                )
        return found


def _leaves(reach: Reach) -> list[tuple[str, Any]]:
    found = {id(each): (name, each) for name, each in reversed(reach.arrays) if _values.is_tensor(each)}
    return [(name, each) for name, each in reversed(found.values()) if each.requires_grad and each.is_leaf]


def _path(name: str) -> str:
    """Within its module."""
    return name.partition(".")[2]


def _by_path(leaves: list[tuple[str, Any]]) -> dict[str, Any]:
    uses = Counter(_path(name) for name, _ in leaves)
    return {_path(name): tensor for name, tensor in leaves if _path(name) and uses[_path(name)] == 1}


def _are_equal(tensor: Any, twin: Any) -> bool:
    if twin is None or twin is tensor:
        return twin is tensor
    is_plain = not hasattr(tensor, "__tensor_flatten__") and not tensor.is_sparse
    return (
        is_plain and (twin.dtype, twin.device) == (tensor.dtype, tensor.device) and bool(tensor.equal(twin))
    )


def _address(value: Any) -> int | None:
    is_dense = _values.is_tensor(value) and not value.is_sparse and not hasattr(value, "__tensor_flatten__")
    return int(value.data_ptr()) if is_dense else None

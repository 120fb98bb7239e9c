"""Finds the arrays in a value."""

import dataclasses
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

_DEEPEST = 32


def is_array(value: object) -> bool:
    """Also true of those that can't be read, so that they are refused rather than overlooked."""
    kind = type(value)
    return (
        hasattr(kind, "__dlpack__")
        or hasattr(kind, "__cuda_array_interface__")
        or (not isinstance(value, type) and "__cuda_array_interface__" in getattr(value, "__dict__", ()))
        or is_sparse_on_gpu(value)
        or _is_jax_key(value)
    )


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def is_sparse_on_gpu(value: object) -> bool:
    """CuPy's and JAX's sparse matrices have neither DLPack nor the CUDA array interface."""
    bases = (("cupyx.scipy.sparse", "spmatrix"), ("jax.experimental.sparse", "JAXSparse"))
    return any(isinstance(value, getattr(sys.modules.get(module), name, ())) for module, name in bases)


def _is_jax_key(value: Any) -> bool:
    jax: Any = sys.modules.get("jax")
    is_jax = isinstance(value, getattr(jax, "Array", ()))
    return is_jax and bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


@dataclasses.dataclass(frozen=True)
class Detached:
    """A result without its autograd graph, which would tie later backward passes to this call's stream."""

    leaves: list[tuple[str, Any]]

    @classmethod
    def of(cls, result: object) -> "Detached":
        return cls([(name, each.detach() if is_tensor(each) else each) for name, each in leaves("", result)])


def leaves(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """All that isn't a container. A dict's go by their keys, so that two functions' results line up."""
    if isinstance(value, Detached):
        yield from ((name + path, each) for path, each in value.leaves)
    elif depth > _DEEPEST or is_array(value):
        yield name, value
    elif isinstance(value, Mapping):
        for key in sorted(value, key=str):
            yield from leaves(f"{name}[{key!r}]", value[key], depth + 1)
    elif isinstance(value, (tuple, list)):
        for index, item in enumerate(value):
            yield from leaves(f"{name}[{index}]", item, depth + 1)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        for field in dataclasses.fields(value):
            yield from leaves(f"{name}.{field.name}", getattr(value, field.name), depth + 1)
    else:
        yield name, value


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """The same tuples, lists and dicts, with each array changed."""
    if is_array(value):
        return change(value)
    if isinstance(value, dict):
        return {key: mapped(change, item) for key, item in value.items()}
    if isinstance(value, (tuple, list)) and any(is_array(each) for _, each in leaves("", value)):
        items = [mapped(change, item) for item in value]
        return getattr(value, "_make", type(value))(items)
    return value


def unwrapped(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """What holds the data. A wrapper subclass, such as a DTensor, has no memory but its inner tensors'."""
    if is_tensor(value) and hasattr(value, "__tensor_flatten__"):
        for attribute in value.__tensor_flatten__()[0]:
            inner = getattr(value, attribute)
            if is_tensor(inner):
                yield from unwrapped(f"{name}.{attribute}", inner)
    elif _is_jax_key(value):
        yield name, sys.modules["jax"].random.key_data(value)
    else:
        yield name, value

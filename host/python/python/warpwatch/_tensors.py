"""Describes PyTorch's tensors by their address, strides and type.

DLPack won't do: it refuses conjugated views, and fp8 before PyTorch 2.10. It drops a negated view's sign, and
gives a null pointer for a wrapper subclass.
"""

import ctypes
import sys
from typing import Any

from ._native import Array

SPARSE = "it is sparse; use its values and its indices, as dense arrays"

# NumPy's codes, and names for the types that NumPy lacks. Those with `V` are compared byte for byte.
_TYPESTRS = {
    "bool": "|b1",
    **{f"int{8 * size}": f"<i{size}" for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": f"<u{size}" for size in (1, 2, 4, 8)},
    **{f"float{8 * size}": f"<f{size}" for size in (2, 4, 8)},
    **{f"complex{8 * size}": f"<c{size}" for size in (4, 8, 16)},
    **{name: name for name in ("bfloat16", "float8_e4m3fn", "float8_e5m2")},
    **dict.fromkeys(("float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu", "float4_e2m1fn_x2"), "|V1"),
}


def is_on_gpu(tensor: Any) -> bool:
    """False if it is on the host.

    Raises:
        BufferError: unless it is a strided tensor in one of the two.
    """
    if tensor.is_nested:
        raise BufferError("it is a nested tensor; use `layout=torch.jagged`, or its `values()`")
    if tensor.layout != sys.modules["torch"].strided:
        is_sparse = "sparse" in str(tensor.layout)
        raise BufferError(SPARSE if is_sparse else f"its layout is {tensor.layout}; use `to_dense()`")
    if tensor.is_quantized:
        raise BufferError("it is quantised; use `int_repr()` and its scale, or `dequantize()`")
    if tensor.device.type not in ("cuda", "cpu"):
        raise BufferError(f"it is on the {tensor.device.type} device; make it on the GPU")
    return bool(tensor.is_cuda)


def described(tensor: Any) -> Array:
    typestr = _TYPESTRS.get(str(tensor.dtype).removeprefix("torch."))
    if not typestr:
        raise BufferError(f"its type, {tensor.dtype}, isn't known; view it as torch.uint8")
    if not tensor.numel():
        return Array.from_bytes(b"", typestr, tensor.shape)
    if not _has_memory(tensor):
        raise BufferError(f"this {type(tensor).__name__} has no memory of its own; use the tensors in it")
    if not tensor.is_cuda:
        dense = tensor.detach().resolve_conj().resolve_neg().contiguous()
        contents = ctypes.string_at(dense.data_ptr(), dense.numel() * dense.element_size())
        return Array.from_bytes(contents, typestr, tensor.shape)
    strides = [step * tensor.element_size() for step in tensor.stride()]
    array = Array.from_interface(tensor.data_ptr(), typestr, tensor.shape, strides)
    if tensor.is_neg() or tensor.is_conj():
        array = array.negated(tensor.is_neg(), tensor.is_neg() != tensor.is_conj())
    return array.whole() if array.bytes == tensor.untyped_storage().nbytes() else array


def _has_memory(tensor: Any) -> bool:
    """A fake tensor has none, nor has one whose storage was freed, as FSDP's are between layers."""
    try:
        storage = tensor.untyped_storage()
        return bool(storage.device == tensor.device and storage.nbytes() and storage.data_ptr())
    except RuntimeError:
        return False

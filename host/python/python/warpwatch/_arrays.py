"""Describes an array to the native part, or says why it can't be. Nothing on the GPU is copied."""

import sys
from dataclasses import dataclass
from typing import Any

from . import _driver, _tensors
from ._native import Array
from ._values import is_array, is_sparse_on_gpu, is_tensor

# DLPack's codes. The second of each is pinned memory, and managed memory.
_HOST_DEVICES = (1, 3)
_CUDA_DEVICES = (2, 13)


@dataclass(frozen=True)
class DeviceArray:
    device: int
    array: Array


def on_device(value: Any) -> DeviceArray | None:
    """None for an array that is on the host, or that is empty and so is nowhere.

    Raises:
        BufferError: says what is wrong with the array, and the cure.
    """
    if is_sparse_on_gpu(value):
        raise BufferError(_tensors.SPARSE)
    if is_tensor(value):
        if not _tensors.is_on_gpu(value) or not value.numel():
            return None
        return DeviceArray(value.device.index, _tensors.described(value))
    if _is_numpy(value):
        return None
    if not hasattr(value, "__dlpack_device__"):
        return _by_address(value)
    kind, number = value.__dlpack_device__()
    if kind in _HOST_DEVICES:
        return None
    if kind not in _CUDA_DEVICES:
        raise BufferError("it is on neither a CUDA device nor the host; move it to the GPU")
    array = _described(value)
    return DeviceArray(int(number), array) if array.bytes else None


def result(value: Any, device: int) -> Array | None:
    """A returned array, on that GPU or on the host, or a returned number. None for any other object."""
    if _is_numpy(value):
        dense = sys.modules["numpy"].array(value, dtype=value.dtype.newbyteorder("="), order="C")
        return Array.from_bytes(dense.tobytes(), dense.dtype.str, dense.shape)
    if isinstance(value, (int, float, complex)):
        return Array.of_number(value)
    if not is_array(value):
        if hasattr(value, "shape") and hasattr(value, "dtype"):
            raise BufferError("it has neither DLPack nor the CUDA array interface; return a dense array")
        return None
    if not (found := on_device(value)):
        return _tensors.described(value) if is_tensor(value) else _described(value)
    if found.device != device:
        raise BufferError(f"it is on GPU {found.device}, and the comparison is on GPU {device}; move it")
    return found.array


class HostCopy:
    """What an argument that is on the host held at first."""

    def __init__(self, value: Any):
        self._value = value
        self._copy = value.detach().clone() if is_tensor(value) else value.copy()

    @classmethod
    def of(cls, value: Any) -> "HostCopy | None":
        """None unless it is a tensor or a NumPy array that can be written."""
        is_writable = is_tensor(value) or (_is_numpy(value) and value.flags.writeable)
        return cls(value) if is_writable else None

    def restore(self) -> bool:
        """Whether it had changed."""
        if is_tensor(self._value):
            has_changed = _tensors.described(self._value) != _tensors.described(self._copy)
            if has_changed:
                self._value.data.copy_(self._copy)
        else:
            has_changed = self._value.tobytes() != self._copy.tobytes()
            if has_changed:
                self._value[...] = self._copy
        return has_changed


def _is_numpy(value: object) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, (numpy.ndarray, numpy.generic))


def _by_address(value: Any) -> DeviceArray | None:
    """The CUDA array interface, which is all that Numba's arrays have, doesn't name the GPU."""
    array = _described(value)
    if not array.bytes:
        return None
    device = _driver.device_at(value.__cuda_array_interface__["data"][0])
    if device is None:
        raise BufferError("its address is in no GPU's memory; pass an array that is still allocated")
    return DeviceArray(device, array)


def _described(value: Any) -> Array:
    try:
        array = Array.from_dlpack(value.__dlpack__())
    except (AttributeError, BufferError, TypeError, ValueError):
        # The older interface has room for records.
        if not hasattr(value, "__cuda_array_interface__"):
            raise
        told = value.__cuda_array_interface__
        if told.get("mask") is not None:
            raise BufferError("it is masked; pass its data and its mask as two arrays") from None
        array = Array.from_interface(told["data"][0], told["typestr"], told["shape"], told.get("strides"))
    return array.whole() if array.bytes and array.bytes == _allocated_bytes(value) else array


def _allocated_bytes(value: Any) -> int | None:
    """The size of the array that it is, or is a view of."""
    if "cupy" in sys.modules and isinstance(value, sys.modules["cupy"].ndarray):
        is_borrowed = isinstance(value.data.mem, sys.modules["cupy"].cuda.UnownedMemory)
        return None if is_borrowed else int((value if value.base is None else value.base).nbytes)
    if getattr(value, "__cuda_ndarray__", False) and value.size:
        start, end = sys.modules["numba.cuda"].cudadrv.driver.device_extents(value)
        return int(end) - int(start)
    return None

"""What no framework tells, asked of the CUDA driver itself."""

import ctypes
import functools
from collections.abc import Iterator
from contextlib import contextmanager

_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9
_STREAM_CAPTURE_MODE_RELAXED = 2


@functools.cache
def _library() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None


def device_at(address: int) -> int | None:
    """The number of the GPU whose memory that is. None if it is no GPU's."""
    driver = _library()
    number = ctypes.c_int()
    attribute = _POINTER_ATTRIBUTE_DEVICE_ORDINAL
    if not driver or driver.cuPointerGetAttribute(ctypes.byref(number), attribute, ctypes.c_uint64(address)):
        return None
    return number.value


def current_device() -> int | None:
    """That of this thread's context, if it has one."""
    driver = _library()
    number = ctypes.c_int()
    if not driver or driver.cuCtxGetDevice(ctypes.byref(number)):
        return None
    return number.value


@contextmanager
def relaxed_capture() -> Iterator[None]:
    """Lets this thread allocate device memory while a stream is being captured."""
    driver = _library()
    assert driver
    mode = ctypes.c_int(_STREAM_CAPTURE_MODE_RELAXED)
    driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))
    try:
        yield
    finally:
        driver.cuThreadExchangeStreamCaptureMode(ctypes.byref(mode))

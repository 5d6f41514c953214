"""The few CUDA calls that running an engine takes, through the driver that every device has."""

import ctypes
from typing import Any

from .bundle import Refused
from .grading import Array


class Cuda:
    def __init__(self) -> None:
        try:
            self._driver = ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise Refused("There is no NVIDIA driver on this machine.") from None
        device, context, name = ctypes.c_int(), ctypes.c_void_p(), ctypes.create_string_buffer(100)
        self._call("cuInit", 0)
        self._call("cuDeviceGet", ctypes.byref(device), 0)
        self._call("cuDeviceGetName", name, len(name), device)
        # TensorRT works in the primary context, so our buffers must live there too.
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
        self._context, self.name = context, name.value.decode()
        self.enter()

    def enter(self) -> None:
        """Each thread has its own current context, and the detector runs on the decoding ones."""
        self._call("cuCtxSetCurrent", self._context)

    def _call(self, function: str, *arguments: Any) -> None:
        status = getattr(self._driver, function)(*arguments)
        if status:
            raise Refused(f"CUDA's {function} failed with error {status}.")

    def allocate(self, size: int) -> int:
        address = ctypes.c_uint64()
        self._call("cuMemAlloc_v2", ctypes.byref(address), ctypes.c_size_t(size))
        return address.value

    def upload(self, address: int, array: Array) -> None:
        host, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        self._call("cuMemcpyHtoD_v2", ctypes.c_uint64(address), host, size)

    def download(self, address: int, array: Array) -> None:
        host, size = ctypes.c_void_p(array.ctypes.data), ctypes.c_size_t(array.nbytes)
        self._call("cuMemcpyDtoH_v2", host, ctypes.c_uint64(address), size)

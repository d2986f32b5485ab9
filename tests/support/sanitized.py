"""Importing this puts the kernels of the build in SANITIZED_BUILD in place of the usual ones."""

import ctypes
import importlib.util
import os
import sys
import weakref
from pathlib import Path

import numpy as np

import hearth_kernels
from hearth_kernels.cpu import memory

(_path,) = Path(os.environ["SANITIZED_BUILD"]).glob("_native*.so")
_spec = importlib.util.spec_from_file_location("hearth_kernels._native", _path)
native = sys.modules[_spec.name] = hearth_kernels._native = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(native)

_libc = ctypes.CDLL(None)


def allocate(size):
    """From the heap, since the sanitizer does not know where a mapping ends."""
    address = ctypes.c_void_p()
    assert _libc.posix_memalign(ctypes.byref(address), 4096, ctypes.c_size_t(size)) == 0
    ctypes.memset(address, 0, size)
    block = (ctypes.c_uint8 * size).from_address(address.value)
    weakref.finalize(block, _libc.free, address)
    return np.frombuffer(block, np.uint8)


memory.allocate = allocate

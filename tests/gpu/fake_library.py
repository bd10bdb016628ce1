"""The driver's C interface, as far as exported libraries use it, on top of `fake_driver`."""

import ctypes
import functools
import inspect
import subprocess
import tempfile
import traceback
from pathlib import Path

import numpy as np

from tests.gpu import fake_driver as driver

INVALID_VALUE = 1
# What C holds handles to.
objects = {}


def handle_of(item):
    objects[id(item)] = item
    return id(item)


def word_at(address):
    return ctypes.c_int64.from_address(address)


def host_bytes(address, size):
    return np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(address))


def cuLibraryLoadData(library, code, options):
    assert not options
    word_at(library).value = handle_of(driver.Module(ctypes.string_at(code).decode()))


def cuLibraryGetKernel(kernel, library, name):
    function = objects[library].get_function(ctypes.string_at(name).decode())
    word_at(kernel).value = handle_of([function])


def cuKernelGetFunction(function, kernel):
    word_at(function).value = handle_of(objects[kernel][0])


def cuFuncSetAttribute(function, attribute, value):
    objects[function].set_attribute(attribute, value)


def cuLaunchKernel(handle, blocks, rows, layers, x, y, z, shared, stream, arguments, extra):
    assert layers == 1 and not extra
    function = objects[handle]
    count = function.module.code.arities[function.name]
    words = [word_at(word_at(arguments + 8 * at).value).value for at in range(count)]
    function.prepared_async_call(
        (blocks, rows), (x, y, z), objects[stream], *words, shared_size=shared
    )


def cuMemcpyHtoDAsync_v2(to, source, size, stream):
    driver.memcpy_htod_async(to, host_bytes(source, size), objects[stream])


def cuMemcpyDtoHAsync_v2(to, source, size, stream):
    driver.memcpy_dtoh_async(host_bytes(to, size), source, objects[stream])


def cuMemcpyDtoDAsync_v2(to, source, size, stream):
    driver.memcpy_dtod_async(to, source, size, objects[stream])


def cuMemsetD8Async(to, byte, size, stream):
    driver.memcpy_htod_async(to, np.full(size, byte, np.uint8), objects[stream])


def cuStreamSynchronize(stream):
    objects[stream].synchronize()


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_uint64))
def answer(name, words):
    try:
        function = globals()[name.decode()]
        function(*words[: len(inspect.signature(function).parameters)])
    except Exception:
        traceback.print_exc()
        return INVALID_VALUE
    return 0


def include_flags():
    return [f"-I{x.parent}" for x in Path("/usr/local").glob("cuda/include/cuda.h")]


@functools.cache
def load():
    """Libraries that are opened from now on find the driver's functions here."""
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("libcuda.c"), Path(folder, "libcuda.so")
        subprocess.run(
            ["cc", "-shared", "-fPIC", *include_flags(), source, "-o", built], check=True
        )
        library = ctypes.CDLL(str(built), ctypes.RTLD_GLOBAL)
    ctypes.c_void_p.in_dll(library, "answer").value = ctypes.cast(answer, ctypes.c_void_p).value
    return library

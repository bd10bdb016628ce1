import io
import os
import resource
import weakref
from pathlib import Path

import numpy as np
import pytest

from graphc import ir
from graphc.weights import shelf
from graphc.weights.copies import shared_copy


def large(dtype=np.float32, shape=(40, 50, 70), seed=0):
    return np.random.default_rng(seed).integers(0, 100, shape).astype(dtype)


def resident_bytes(array):
    start = array.ctypes.data
    after = Path("/proc/self/smaps").read_text().partition(f"\n{start:x}-")[2]
    return 1024 * int(after.partition("Rss:")[2].split()[0])


@pytest.mark.parametrize("dtype", [np.float32, np.bool_, np.complex128, ir.BF16])
@pytest.mark.parametrize(
    "view", [np.s_[:], np.s_[::-1], np.s_[:, None], np.s_[..., 1:]], ids=range(4)
)
def test_a_shelved_array_is_equal(dtype, view):
    array = large(dtype).transpose(1, 2, 0)[view]
    shelved = shelf.shelve(array)
    assert shelf.is_shelved(shelved) and shelf.is_shelved(shelved[3:].T)
    assert shelved.dtype == dtype and not shelved.flags.writeable
    shelf.put_back(shelved)
    assert np.array_equal(shelved, array)


def test_what_is_not_worth_a_file_stays():
    strings = np.full(1 << 16, b"a", object)
    for array in np.ones(9), np.broadcast_to(1.0, (1000, 1000)), strings, shelf.shelve(large()):
        assert shelf.shelve(array) is array


def test_it_holds_no_memory_name_or_descriptor(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    descriptors = len(os.listdir("/proc/self/fd"))
    array = shelf.shelve(large())
    assert len(os.listdir("/proc/self/fd")) <= descriptors and not list(tmp_path.iterdir())
    assert array.sum() and resident_bytes(array) >= array.nbytes
    doubled = shelf.derived(2 * array, array)
    assert shelf.is_shelved(doubled) and resident_bytes(array) == resident_bytes(doubled) == 0
    del array, doubled
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_what_comes_from_other_arrays_stays_in_memory():
    assert not shelf.is_shelved(shelf.derived(large(), large()))


@pytest.mark.parametrize("trouble", ["no folder", "no room"])
def test_weights_stay_in_memory_without_a_disk(trouble, tmp_path, monkeypatch):
    (path := tmp_path / "data").write_bytes((array := large()).tobytes())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    if trouble == "no folder":
        monkeypatch.setenv("TMPDIR", str(tmp_path / "missing"))
    else:
        resource.setrlimit(resource.RLIMIT_FSIZE, (array.nbytes // 2, limits[1]))
    try:
        with path.open("rb") as file:
            shelved, read = shelf.shelve(array), shelf.read(file, 4, array.nbytes - 4)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert shelved is array and not shelf.is_shelved(read)
    assert read.tobytes() == array.tobytes()[4:]


def test_reading_stops_at_the_end_of_the_file():
    data = large().tobytes()
    assert shelf.read(io.BytesIO(data), 7, len(data)).tobytes() == data[7:]


def test_copies_are_shared_only_if_every_bit_agrees():
    array = np.zeros((1500, 1000), np.float32)
    copy = shared_copy(shelf.shelve(array).T)
    assert copy.flags.c_contiguous and shared_copy(array.T) is copy
    array[-1, -2] = -0.0
    other = shared_copy(array.T)
    assert other.tobytes() == array.T.tobytes() and not np.signbit(copy).any()
    other = weakref.ref(other)
    assert other() is None


def test_a_copy_joins_its_parts():
    parts = large(shape=(3, 900, 500)), large(shape=(3, 1, 500), seed=1)
    assert np.array_equal(shared_copy(*parts, axis=1), np.concatenate(parts, 1))

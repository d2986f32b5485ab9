import io
import os

import pytest

from inference.cache.spill import SpillStore, on_disk
from tests.inference.core.simulation import Memory

SECRET = b"private " * 16


@pytest.fixture
def memory():
    memory = Memory((2, 16))
    memory.write_block(0, 0, SECRET)
    return memory


def test_the_file_has_no_name_and_holds_nothing_readable(memory, tmp_path):
    with on_disk(tmp_path) as file:
        store = SpillStore(memory, 0, file, 4096)
        store.save(b"hash", 0)

        assert not list(tmp_path.iterdir())
        assert b"private" not in os.pread(file.fileno(), 4096, 0)
        assert store.restore(b"hash", lambda: 1)
        assert memory.read_block(0, 1) == SECRET


def test_a_damaged_block_is_a_miss_and_overwrites_nothing(memory):
    file = io.BytesIO()
    store = SpillStore(memory, 0, file, 4096)
    store.save(b"hash", 0)
    file.getbuffer()[5] ^= 1

    assert not store.restore(b"hash", lambda: 1)
    assert not any(memory.read_block(0, 1))


def test_it_stays_within_its_size_by_dropping_the_least_recently_used(memory):
    file = io.BytesIO()
    store = SpillStore(memory, 0, file, 2 * 4096)
    for digest in (b"a", b"b", b"a", b"c"):
        store.save(digest, 0)

    assert [store.restore(digest, lambda: 1) for digest in (b"a", b"b", b"c")] == [1, None, 1]
    assert len(file.getvalue()) <= 2 * 4096


def test_a_full_disk_makes_the_store_smaller(memory, caplog):
    class SmallDisk(io.BytesIO):
        def write(self, data):
            if self.tell() > 0:
                raise OSError("No space left on device")
            return super().write(data)

    store = SpillStore(memory, 0, SmallDisk(), 10 * 4096)
    for digest in (b"a", b"b", b"c"):
        store.save(digest, 0)

    assert [store.restore(digest, lambda: 1) for digest in (b"a", b"b", b"c")] == [None, None, 1]
    assert caplog.text.count("No space left") == 1


def test_the_block_that_makes_way_takes_the_slot_of_the_one_restored(memory):
    file = io.BytesIO()
    store = SpillStore(memory, 0, file, 10 * 4096)
    store.save(b"old", 0)

    def evict():
        store.save(b"new", 1)
        return 1

    assert store.restore(b"old", evict)
    assert store.restore(b"new", lambda: 0) == 0
    assert memory.pools[0].tobytes() == bytes(len(SECRET)) + SECRET
    assert len(file.getvalue()) <= 4096

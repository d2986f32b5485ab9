import io
import os

import pytest

from inference.cache.spill import SpillStore, on_disk
from tests.inference.core.test_scheduler import Memory

SECRET = b"private " * 16


@pytest.fixture
def memory():
    memory = Memory(2)
    memory.write_block(0, SECRET)
    return memory


def test_the_file_has_no_name_and_holds_nothing_readable(memory, tmp_path):
    with on_disk(tmp_path) as file:
        store = SpillStore(memory, file, 4096)
        store.save(b"hash", 0)

        assert not list(tmp_path.iterdir())
        assert b"private" not in os.pread(file.fileno(), 4096, 0)
        assert store.restore(b"hash", lambda: 1)
        assert memory.blocks[1] == SECRET


def test_a_damaged_block_is_a_miss_and_overwrites_nothing(memory):
    file = io.BytesIO()
    store = SpillStore(memory, file, 4096)
    store.save(b"hash", 0)
    file.getbuffer()[5] ^= 1

    assert not store.restore(b"hash", lambda: 1)
    assert not any(memory.blocks[1])


def test_it_stays_within_its_size_by_dropping_the_least_recently_used(memory):
    file = io.BytesIO()
    store = SpillStore(memory, file, 2 * 4096)
    for digest in (b"a", b"b", b"a", b"c"):
        store.save(digest, 0)

    assert [store.restore(digest, lambda: 1) for digest in (b"a", b"b", b"c")] == [
        True,
        False,
        True,
    ]
    assert len(file.getvalue()) <= 2 * 4096


def test_a_full_disk_makes_the_store_smaller(memory, caplog):
    class SmallDisk(io.BytesIO):
        def write(self, data):
            if self.tell() > 0:
                raise OSError("No space left on device")
            return super().write(data)

    store = SpillStore(memory, SmallDisk(), 10 * 4096)
    for digest in (b"a", b"b", b"c"):
        store.save(digest, 0)

    assert [store.restore(digest, lambda: 1) for digest in (b"a", b"b", b"c")] == [
        False,
        False,
        True,
    ]
    assert caplog.text.count("No space left") == 1


def test_the_block_that_makes_way_takes_the_slot_of_the_one_restored(memory):
    file = io.BytesIO()
    store = SpillStore(memory, file, 10 * 4096)
    store.save(b"old", 0)

    def evict():
        store.save(b"new", 1)
        return 1

    assert store.restore(b"old", evict)
    assert store.restore(b"new", lambda: 0)
    assert memory.blocks == [bytes(len(SECRET)), SECRET]
    assert len(file.getvalue()) <= 4096

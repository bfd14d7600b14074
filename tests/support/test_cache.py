import os

import pytest

from kernelcheck.support.cache import Cache, key_of

KEY = key_of("x")


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda d: d[:-1],
        lambda d: d.replace(b"[400]", b"[100]"),
        lambda d: bytes(len(d)),
    ],
)
def test_a_damaged_entry_is_a_miss(cache_folder, damage):
    Cache().store(KEY, [400])
    assert Cache().load(KEY) == [400]
    (entry,) = cache_folder.rglob(KEY[2:])
    entry.write_bytes(damage(entry.read_bytes()))
    assert Cache().load(KEY) is None


def test_a_cache_that_cannot_be_written_is_no_error(cache_folder):
    cache_folder.write_text("a file, and not a folder")
    Cache().store(KEY, 1)
    assert Cache().load(KEY) is None


def test_entries_go_when_long_unused_and_the_users_files_never(cache_folder, write):
    own = write(f"cache/{KEY[:2]}/notes", "mine")
    used, unused = KEY + "a", KEY + "b"
    for key in (used, unused):
        Cache().store(key, 1)
    for path in cache_folder.rglob("*"):
        os.utime(path, (0, 0))
    Cache().load(used)
    Cache().store(KEY, 1)
    assert (Cache().load(used), Cache().load(unused), own.exists()) == (1, None, True)


def test_contents_cannot_run_together():
    assert key_of(contents=[b"ab", b"c"]) != key_of(contents=[b"a", b"bc"])

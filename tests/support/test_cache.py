import os
import time

import pytest

from kernelcheck.support.cache import Cache, code_version, key_of

KEY = key_of("x")


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"",
        lambda d: d[:-1],
        lambda d: d[:-1] + b"\0",
        lambda d: bytes(len(d)),
    ],
)
def test_a_damaged_entry_is_a_miss(cache_folder, damage):
    Cache().store(KEY, [400])
    assert Cache().load(KEY, object) == [400]
    (entry,) = cache_folder.rglob(KEY[2:])
    entry.write_bytes(damage(entry.read_bytes()))
    assert Cache().load(KEY, object) is None


def test_a_cache_that_cannot_be_written_is_no_error(cache_folder):
    cache_folder.write_text("a file, and not a folder")
    Cache().store(KEY, 1)
    assert Cache().load(KEY, object) is None


def test_entries_go_when_long_unused_and_the_users_files_never(cache_folder, write):
    own = write(f"cache/{KEY[:2]}/notes", "mine")
    used, unused = KEY + "a", KEY + "b"
    for key in (used, unused):
        Cache().store(key, 1)
    for path in cache_folder.rglob("*"):
        os.utime(path, (0, 0))
    Cache().load(used, object)
    Cache().store(KEY, 1)
    assert (Cache().load(used, object), Cache().load(unused, object), own.exists()) == (
        1,
        None,
        True,
    )


def test_contents_cannot_run_together():
    assert key_of(contents=[b"ab", b"c"]) != key_of(contents=[b"a", b"bc"])


def test_it_keeps_to_its_size_by_dropping_what_was_used_longest_ago(cache_folder, monkeypatch):
    monkeypatch.setenv("KERNELCHECK_CACHE_MIB", "1")
    cache, keys = Cache(), [key_of(number) for number in range(100)]
    for number, key in enumerate(keys):
        cache.store(key, bytes(30_000))
        os.utime(next(cache_folder.rglob(key[2:])), (0, time.time() - 1000 + number))
        assert cache.load(keys[0], bytes)
        assert sum(p.stat().st_size for p in cache_folder.glob("*/*/*")) <= 1 << 20
    assert [bool(cache.load(key, bytes)) for key in (keys[1], keys[-20])] == [False, True]
    cache.store(KEY, bytes(1 << 20))
    assert (cache.load(KEY, bytes), bool(cache.load(keys[0], bytes))) == (None, True)


def test_a_package_that_has_moved_is_not_taken_for_an_empty_one():
    with pytest.raises(LookupError, match="no package moved"):
        code_version("readers", "moved")

"""The blob: a length, then every module that the host code imports.

    A (0.4 to 0.6)    count, then (kind, payload) for each
    B (0.7 to 0.21)   the same, with the entries `_lib` and `_import_tree`
    C (from 0.22)     the import tree, then (kind, length, payload) for each

Builds taken between releases mix layouts and symbol names, so the layout is told from the bytes.
"""

import re
from collections.abc import Callable, Iterator

from kernelcheck.readers import unread_parts
from kernelcheck.readers.binary import Cursor, DamagedError, Region
from kernelcheck.readers.tvm import device_modules, host_modules
from kernelcheck.readers.tvm.search import search_device_modules
from kernelcheck.vocabulary.modules import Module

_KIND = re.compile(r"[A-Za-z_][\w.\-]{0,63}", re.ASCII)
_HOST_CODE = "_lib"
_IMPORT_TREE = "_import_tree"


def blob_body(data: Region, offset: int = 0) -> Region:
    (size,) = data.unpack("<Q", offset, "the TVM blob")
    return data.part(offset + 8, size, "the TVM blob")


def read_blob(body: Region) -> Module:
    # In C this is the tree's first row pointer, always 0. In A and B it is the length of a kind.
    (second_word,) = body.unpack("<8xQ", what="the TVM blob's header")
    cursor = Cursor(body)
    module = _read_sized_entries(cursor) if second_word == 0 else _read_unsized_entries(cursor)
    if cursor.remaining:
        raise DamagedError(f"{cursor.remaining:,} bytes follow the TVM blob's last module")
    return module


def _sized_entries(cursor: Cursor) -> Iterator[tuple[str, Cursor]]:
    """Each kind, with its payload."""
    row_count = cursor.array(8).size // 8
    cursor.array(8)
    for _ in range(row_count - 1):
        if (kind := _read_kind(cursor)) != _HOST_CODE:
            yield kind, Cursor(cursor.string())


def _read_sized_entries(cursor: Cursor) -> Module:
    module = Module()
    for kind, payload in _sized_entries(cursor):
        if kind in device_modules.DEVICE_KINDS:
            module += _read_device_module(kind, payload, is_last=True)
        else:
            module += host_modules.to_module(kind)
    return module


def _read_unsized_entries(cursor: Cursor) -> Module:
    module = Module()
    for entries_left in reversed(range(cursor.u64())):
        kind = _read_kind(cursor)
        is_last = entries_left == 0
        if kind == _IMPORT_TREE:
            cursor.array(8)
            cursor.array(8)
        elif kind in device_modules.DEVICE_KINDS:
            module += _read_device_module(kind, cursor, is_last)
        elif kind != _HOST_CODE:
            if not _skip_host_module(kind, cursor, is_last):
                return module + _search_past(kind, cursor)
            module += host_modules.to_module(kind)
    return module


def _read_kind(cursor: Cursor) -> str:
    kind = cursor.name()
    if not _KIND.fullmatch(kind):
        raise DamagedError("a module in the TVM blob does not name its kind")
    return kind


def _read_device_module(kind: str, cursor: Cursor, is_last: bool) -> Module:
    for payload, end in device_modules.readings(kind, cursor):
        if _ends_an_entry(end, is_last):
            cursor.position = end.position
            return device_modules.to_module(kind, payload)
    raise DamagedError(f"the {kind} module in the TVM blob has no layout that TVM writes")


def _skip_host_module(kind: str, cursor: Cursor, is_last: bool) -> bool:
    for end in host_modules.possible_ends(kind, cursor):
        if _ends_an_entry(end, is_last):
            cursor.position = end.position
            return True
    return False


def _ends_an_entry(cursor: Cursor, is_last: bool) -> bool:
    """Whether a reading stopped where it should: at the very end, or at the next entry's kind."""
    if is_last:
        return cursor.remaining == 0
    try:
        _read_kind(cursor.copy())
    except DamagedError:
        return False
    return True


def _search_past(kind: str, cursor: Cursor) -> Module:
    """Forks of TVM add kinds and change known ones, which must not hide the kernels behind them."""
    rest = [cursor.take(cursor.remaining)]
    return search_device_modules(rest, starting_in=rest)[0] + unread_parts.unreadable(
        f"its {kind!r} module has an unknown layout, so the rest of the TVM blob was searched "
        "for kernels and some may have been missed",
        "compare the kernels listed with those that the build should hold",
    )


def with_cuda_compiled(blob: bytes, compile_: Callable[[str], bytes]) -> bytes:
    """A blob that TVM 0.27 has just made, with a fatbin in place of each CUDA module's source."""
    cursor = Cursor(body := blob_body(Region.of(blob)))
    pieces, copied = [], 0
    for kind, payload in _sized_entries(cursor):
        if kind == "cuda" and payload.name() == "cuda":
            kernels_start = payload.position
            device_modules.read_kernels(payload, has_extra_tags=True)
            kernels = payload.region.peek(payload.position - kernels_start, kernels_start)
            new = _sized(b"fatbin") + kernels + _sized(compile_(payload.string().text()))
            length_at = payload.region.start - body.start - 8
            pieces += [body.peek(length_at - copied, copied), _sized(new)]
            copied = cursor.position
    return _sized(b"".join([*pieces, body.part(copied).read()]))


def _sized(content: bytes) -> bytes:
    return len(content).to_bytes(8, "little") + content

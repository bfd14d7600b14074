"""The last resort: find device modules by their look, where no structure leads to them."""

from collections.abc import Iterator

from kernelcheck.readers.binary import Cursor, DamagedError, Region
from kernelcheck.readers.tvm import device_modules
from kernelcheck.vocabulary.modules import Module


def search_device_modules(data: Region) -> Module:
    hits = sorted(
        (offset + 8 + len(kind), kind)
        for kind in device_modules.DEVICE_KINDS
        for offset in data.find_all(len(kind).to_bytes(8, "little") + kind.encode())
    )
    module = Module()
    read_up_to = 0
    for offset, kind in hits:
        if offset < read_up_to:
            continue
        for found, end in _modules_at(kind, data, offset):
            module += found
            read_up_to = end
            break
    return module


def _modules_at(kind: str, data: Region, offset: int) -> Iterator[tuple[Module, int]]:
    # From TVM 0.22 a length comes between the kind and the payload.
    for start in (offset, offset + 8):
        for payload, end in device_modules.readings(kind, Cursor(data, start)):
            if not payload.kernels:
                continue
            try:
                yield device_modules.to_module(kind, payload), end.position
            except DamagedError:
                continue

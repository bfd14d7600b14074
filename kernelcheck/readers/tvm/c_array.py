"""The blob as the initialiser of a C array, which TVM writes when it has no LLVM for the host."""

import re
from collections.abc import Iterator

from kernelcheck.readers.binary import CHUNK_BYTES, DamagedError, Region
from kernelcheck.readers.scratch import Scratch
from kernelcheck.readers.tvm import SYMBOL_SUFFIXES

_DEFINITION = re.compile(rb"\s*\[\s*(\d{1,18})\s*\]\s*=\s*\{")
_SINGLE_DIGIT = re.compile(rb"0x(?=[0-9a-fA-F]\b)")


def decode_arrays(source: Region, scratch: Scratch) -> Iterator[Region]:
    for suffix in SYMBOL_SUFFIXES:
        for offset in source.find_all(suffix):
            after_name = offset + len(suffix)
            if definition := _DEFINITION.match(source.peek(128, after_name)):
                yield _decode(source.part(after_name + definition.end()), definition, scratch)


def _decode(rest: Region, definition: re.Match[bytes], scratch: Scratch) -> Region:
    end = next(rest.find_all(b"}"), None)
    if end is None:
        raise DamagedError("the C array that holds the TVM blob has no end")
    array = scratch.spool(_decoded_chunks(rest.part(0, end)))
    declared = int(definition[1])
    if array.size != declared:
        raise DamagedError(f"the TVM blob's C array has {array.size:,} of {declared:,} items")
    return array


def _decoded_chunks(items: Region) -> Iterator[bytes]:
    position = 0
    while position < items.size:
        end = next(items.find_all(b",", position + CHUNK_BYTES), items.size)
        chunk = items.part(position, end - position).read()
        # Up to TVM 0.13 an item has no leading zero.
        digits = _SINGLE_DIGIT.sub(b"0", chunk).replace(b"0x", b"").replace(b",", b" ")
        try:
            yield bytes.fromhex(digits.decode("ascii"))
        except ValueError as error:
            raise DamagedError("the C array that holds the TVM blob is not all bytes") from error
        position = end

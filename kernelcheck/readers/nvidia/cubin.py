"""Resource figures straight from a cubin.

The ELF tables are unpacked by hand: a cubin has several sections for each kernel, and an object
for every section makes a general library five times slower on NVIDIA's large libraries.
"""

import struct
from collections.abc import Iterator
from math import prod
from typing import NamedTuple

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.launches import Extent
from kernelcheck.vocabulary.modules import CodeKind, Image
from kernelcheck.vocabulary.usage import Usage

_EM_CUDA = 190
_ET_EXEC = 2
_ELFCLASS64 = 2
_STO_CUDA_ENTRY = 0x10
_EIATTR_MAX_THREADS = 0x05
_EIATTR_REQNTID = 0x10
_EIATTR_MIN_STACK_SIZE = 0x12
_EIATTR_CBANK_PARAM_SIZE = 0x19
_EIATTR_REGCOUNT = 0x2F
_EIATTR_NUM_BARRIERS = 0x4C
_COMPAT_ARCHITECTURE_SPECIFIC = 0x09
_UNKNOWN_STACK = 0xFFFFFFFF
_FORMAT_WITH_BODY = 4
_SECTION_LAYOUT = "<I4xQ8xQQ24x"
_SYMBOL_LAYOUT = "<IxBH16x"

# From sm_90 the linker counts the driver's own kilobyte into each kernel's shared section.
_RESERVED_SHARED_BYTES = 1024
_FIRST_WITH_RESERVED_SHARED = 90


class _Section(NamedTuple):
    offset: int
    size: int
    flags: int

    def contents(self, file: Region) -> Region:
        return file.part(self.offset, self.size, "a section of the cubin")


_ABSENT = _Section(0, 0, 0)


def is_cubin(head: bytes) -> bool:
    return head.startswith(b"\x7fELF") and int.from_bytes(head[18:20], "little") == _EM_CUDA


def read_cubin(file: Region, suffix: str = "") -> Image:
    """`suffix` comes from the enclosing fatbin, since a cubin's header does not record `f`."""
    if not is_cubin(file.peek(20)):
        raise DamagedError("its CUDA machine code is not a cubin")
    if file.unpack("4xB")[0] != _ELFCLASS64:
        return Image(CodeKind.OPAQUE)
    sections = _read_sections(file)
    architecture = _read_architecture(file, sections)
    if file.unpack("<16xH")[0] != _ET_EXEC:
        # Linking adds the shared memory of whatever a kernel calls, so the figures are not final.
        return Image(CodeKind.OPAQUE)
    return Image(
        CodeKind.CUBIN,
        architecture=Architecture(architecture.number, suffix or architecture.suffix),
        usages=tuple(_read_usages(file, sections, architecture)),
    )


def _read_sections(file: Region) -> dict[bytes, _Section]:
    segments_offset, table_offset, segment_bytes, segment_count, count, names_index = file.unpack(
        "<32xQQ6xHH2xHH", what="the cubin's header"
    )
    file.part(segments_offset, segment_bytes * segment_count, "the cubin's segment table")
    table = file.part(
        table_offset, count * struct.calcsize(_SECTION_LAYOUT), "the cubin's section table"
    )
    rows = list(struct.iter_unpack(_SECTION_LAYOUT, table.read()))
    if names_index >= len(rows):
        raise DamagedError("the cubin has no table of section names")
    names = file.part(*rows[names_index][2:])
    return {
        names.c_string(name): _Section(offset, size, flags) for name, flags, offset, size in rows
    }


def _read_architecture(file: Region, sections: dict[bytes, _Section]) -> Architecture:
    abi_version, flags = file.unpack("<8xB39xI")
    if abi_version < 8:
        return Architecture(flags & 0xFF, "a" if flags & 0x800 else "")
    # CUDA 12.9 marks `a` in the flags, and CUDA 13 in .nv.compat.
    is_specific = flags & 0x8 or any(
        attribute == _COMPAT_ARCHITECTURE_SPECIFIC and body[:1] == b"\x01"
        for attribute, body in _attributes(sections.get(b".nv.compat", _ABSENT).contents(file))
    )
    return Architecture(flags >> 8 & 0xFF, "a" if is_specific else "")


def _read_usages(
    file: Region, sections: dict[bytes, _Section], architecture: Architecture
) -> Iterator[Usage]:
    figures = {}
    for attribute, body in _attributes(sections.get(b".nv.info", _ABSENT).contents(file)):
        if attribute in (_EIATTR_REGCOUNT, _EIATTR_MIN_STACK_SIZE) and len(body) == 8:
            symbol, value = struct.unpack("<II", body)
            figures[attribute, symbol] = value

    reserved = _RESERVED_SHARED_BYTES if architecture.number >= _FIRST_WITH_RESERVED_SHARED else 0
    for symbol, name in _kernel_symbols(file, sections):
        own = dict(_attributes(sections.get(b".nv.info." + name, _ABSENT).contents(file)))
        bounds = _extent(own.get(_EIATTR_MAX_THREADS))
        shared = sections.get(b".nv.shared." + name, _ABSENT)
        stack_bytes = figures.get((_EIATTR_MIN_STACK_SIZE, symbol))
        yield Usage(
            kernel=name.decode(errors="replace"),
            static_shared_bytes=max(shared.size - reserved, 0),
            registers=figures.get((_EIATTR_REGCOUNT, symbol)),
            private_bytes=None if stack_bytes == _UNKNOWN_STACK else stack_bytes,
            has_open_stack=stack_bytes == _UNKNOWN_STACK,
            parameter_bytes=int.from_bytes(own.get(_EIATTR_CBANK_PARAM_SIZE, b""), "little"),
            constant_bytes=sections.get(b".nv.constant3", _ABSENT).size,
            # Before CUDA 13 the count is in the flags of the kernel's code section.
            barriers=int.from_bytes(own.get(_EIATTR_NUM_BARRIERS, b""), "little")
            or sections.get(b".text." + name, _ABSENT).flags >> 20 & 0x1F,
            max_threads=prod(bounds) if bounds else None,
            required_block=_extent(own.get(_EIATTR_REQNTID)),
        )


def _extent(body: bytes | None) -> Extent | None:
    if body is None or len(body) != 12:
        return None
    x, y, z = struct.unpack("<III", body)
    return x, y, z


def _kernel_symbols(file: Region, sections: dict[bytes, _Section]) -> Iterator[tuple[int, bytes]]:
    table = sections.get(b".symtab", _ABSENT).contents(file).read()
    names = sections.get(b".strtab", _ABSENT).contents(file)
    if not table or len(table) % struct.calcsize(_SYMBOL_LAYOUT):
        raise DamagedError("the cubin's symbol table is missing or incomplete")
    for index, (name, other, section) in enumerate(struct.iter_unpack(_SYMBOL_LAYOUT, table)):
        if other & _STO_CUDA_ENTRY and section:
            yield index, names.c_string(name)


def _attributes(section: Region) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < section.size:
        form, attribute, value = section.unpack("<BBH", position, "a cubin attribute")
        position += 4
        if form == _FORMAT_WITH_BODY:
            yield attribute, section.part(position, value, "a cubin attribute").read()
            position += value
        else:
            yield attribute, value.to_bytes(2, "little")

"""Libraries, executables and objects: the TVM blobs inside, and any GPU code beside them."""

from collections.abc import Iterator

from kernelcheck.readers import gaps
from kernelcheck.readers.binary import Region
from kernelcheck.readers.hosts.formats import host_format
from kernelcheck.readers.launches.attach import attach_launches
from kernelcheck.readers.nvidia import fatbin
from kernelcheck.readers.tvm.blob import SYMBOL_SUFFIXES, blob_body, read_blob
from kernelcheck.readers.tvm.search import search_device_modules
from kernelcheck.vocabulary.modules import Module

_AMD_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"


def read_host_file(file: Region) -> Module | None:
    """None if the file is not ELF, PE, COFF or Mach-O."""
    kind = host_format(file)
    if kind is None:
        return None
    bodies = [
        blob_body(file, offset) for offset in sorted(kind.find_symbols(file, SYMBOL_SUFFIXES))
    ]
    module = sum(map(read_blob, bodies), Module()) + search_for_gpu_code(*_between(bodies, file))
    return attach_launches(module, [file])


def search_for_gpu_code(*regions: Region) -> Module:
    """What no symbol leads to: a stripped executable's blobs, and other compilers' kernels."""
    module = sum(map(search_device_modules, regions), Module())
    if module.programs:
        module += gaps.unreadable(
            "no symbol leads to its TVM blob, so it was searched for kernels "
            "and some may have been missed",
            "scan the archive that TVM exported, or the binary before it is stripped",
        )
    if fatbin_count := sum(map(_count_fatbins, regions)):
        module += gaps.unsupported(
            f"NVIDIA fatbins outside a TVM module are not measured, and it has {fatbin_count}",
            "extract them with `cuobjdump -xelf all` and scan the cubins",
        )
    if any(region.contains(_AMD_BUNDLE_MAGIC) for region in regions):
        module += gaps.unsupported(
            "it holds a Clang offload bundle, whose kernels are not measured",
            "test them on the device",
        )
    return module


def _between(parts: list[Region], file: Region) -> Iterator[Region]:
    position = 0
    for part in parts:
        start = part.start - file.start
        yield file.part(position, max(start - position, 0))
        position = start + part.size
    yield file.part(position)


def _count_fatbins(data: Region) -> int:
    # Code that handles fatbins holds the magic too, but with no sensible length after it.
    lengths = (
        (offset, int.from_bytes(data.peek(8, offset + len(fatbin.MAGIC)), "little"))
        for offset in data.find_all(fatbin.MAGIC)
    )
    return sum(0 < length < data.size - offset for offset, length in lengths)

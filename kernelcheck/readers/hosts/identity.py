"""What a host file was built for, and which libraries it needs."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from kernelcheck.readers.binary import Region
from kernelcheck.readers.hosts import coff, elf_tables, macho, pe
from kernelcheck.vocabulary.hosts import ELF, MACH_O, PE, HostObject, Linkage
from kernelcheck.vocabulary.processors import coff_processor, elf_processor, macho_processor

# Hexagon, CUDA, Intel's graphics, AMD's and BPF: code that a host loads onto something else.
_ELF_GUESTS = {164, 190, 205, 224, 247}
_PE_DLL, _MH_OBJECT, _VER_FLG_WEAK = 0x2000, 1, 2
_CLR_RUNTIME = b"mscoree.dll"


def identify_host_code(file: Region) -> tuple[HostObject, ...]:
    head = file.peek(64)
    if head.startswith(elf_tables.MAGIC):
        return tuple(filter(None, [_elf_object(file)]))
    if macho.is_universal(head):
        slices = (each for each in macho.slices(file) if macho.is_image(each.peek(4)))
        return tuple(map(_mach_o_object, slices))
    if macho.is_image(head):
        return (_mach_o_object(file),)
    if pe.is_image(file):
        machine, flags = file.unpack("<4xH16xH", file.unpack("<60xI")[0])
        # A .NET assembly is marked x86, and runs on any processor.
        if machine == 0x14C and file.contains(_CLR_RUNTIME):
            return ()
        return (HostObject(coff_processor(machine), PE, not flags & _PE_DLL),)
    if coff.is_object(head):
        (machine,) = file.unpack("<6xH" if head.startswith(b"\0\0") else "<H")
        return (HostObject(coff_processor(machine), PE, is_linked=False),)
    return ()


def _mach_o_object(file: Region) -> HostObject:
    cpu, kind = file.unpack("<4xI4xI")
    return HostObject(macho_processor(cpu), MACH_O, is_linked=kind != _MH_OBJECT)


def _elf_object(file: Region) -> HostObject | None:
    tables = elf_tables.read_tables(file)
    (machine,) = file.unpack(f"{tables.byte_order}18xH")
    if machine in _ELF_GUESTS:
        return None
    processor = elf_processor(machine, 32 * tables.word_class, tables.byte_order == "<")
    if tables.type == elf_tables.ET_REL:
        return HostObject(processor, ELF, is_linked=False)

    from kernelcheck.readers.hosts.elf_library import opened

    with opened(file) as elf:
        linkage = _linkage(elf)
        interpreters = elf.iter_segments("PT_INTERP")
        is_executable = elf["e_type"] == "ET_EXEC" or any(True for _ in interpreters)
    return HostObject(processor, ELF, is_executable and not linkage.soname, linkage=linkage)


def _linkage(elf: Any) -> Linkage:
    # Separate debugging information keeps the segment's header, and none of its contents.
    segments = (each for each in elf.iter_segments("PT_DYNAMIC") if each["p_filesz"])
    tags = [tag for segment in segments for tag in segment.iter_tags()]

    def texts(name: str) -> list[str]:
        return [getattr(tag, name) for tag in tags if tag["d_tag"] == f"DT_{name.upper()}"]

    def folders(name: str) -> tuple[str, ...]:
        return tuple(folder for text in texts(name) for folder in text.split(":") if folder)

    return Linkage(
        soname=next(iter(texts("soname")), None),
        needed=tuple(texts("needed")),
        rpath=folders("rpath"),
        runpath=folders("runpath"),
        needed_versions={
            library.name: frozenset(v.name for v in versions if not v["vna_flags"] & _VER_FLG_WEAK)
            for library, versions in _version_records(elf, "SHT_GNU_verneed")
        },
        versions=frozenset(
            next(names).name for _, names in _version_records(elf, "SHT_GNU_verdef")
        ),
    )


def _version_records(elf: Any, section_type: str) -> Iterator[Any]:
    for section in elf.iter_sections(section_type):
        # A damaged count would go round the last record billions of times.
        yield from islice(section.iter_versions(), section["sh_size"] // 16)

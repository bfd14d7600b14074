"""GPU code that a binary holds as plain data, in whichever section. It is found by its magic."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from kernelcheck.readers import unread_parts
from kernelcheck.readers.amd import bundle
from kernelcheck.readers.amd.code_object import is_code_object, read_code_object
from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.hosts import elf_tables
from kernelcheck.readers.nvidia import cubin, fatbin
from kernelcheck.vocabulary.modules import Api, Image, Module, Program, Provenance, joined

_PTX_TARGET = b".target sm_"
_PTX_VERSION_BEFORE = re.compile(rb"\.version[ \t]+\d+\.\d+\s+\Z")
_PTX_VERSION_REACH = 64

_Found = tuple[Module, Region] | None
"""What was read and where it lay, or None if the magic was there by chance."""


class Form(NamedTuple):
    magic: bytes
    read: Callable[[Region, int], _Found]


def find_embedded(regions: list[Region], forms: Iterable[Form]) -> tuple[Module, list[Region]]:
    """What is found, and the regions that are left. Each form is sought in what the last left."""
    modules: list[Module] = []
    for form in forms:
        regions = [rest for data in regions for rest in _search(data, form, modules) if rest.size]
    return joined(modules), regions


def _search(data: Region, form: Form, modules: list[Module]) -> list[Region]:
    taken = []
    offset = next(data.find_all(form.magic), None)
    while offset is not None:
        resume_at = offset + 1
        try:
            if found := form.read(data, offset):
                modules.append(found[0])
                taken.append(found[1])
                resume_at = max(resume_at, found[1].start + found[1].size - data.start)
        except DamagedError as error:
            modules.append(unread_parts.damaged_code(error))
        offset = next(data.find_all(form.magic, resume_at), None)
    return data.without(taken)


def _optional(api: Api, *images: Image) -> Module:
    return Module((Program(api, images, is_optional=True),) if images else ())


def _fatbin(data: Region, offset: int) -> _Found:
    if not fatbin.starts_fatbin(data, offset):
        return None
    whole = fatbin.fatbin_at(data, offset)
    return _optional(Api.CUDA, *fatbin.read_fatbin(whole)), whole


def _bundle(data: Region, offset: int) -> _Found:
    if not bundle.starts_bundle(data, offset):
        return None
    images, whole = bundle.read_bundle(data.part(offset))
    return _optional(Api.HIP, *images), whole


def _compressed_bundle(data: Region, offset: int) -> _Found:
    if not bundle.starts_compressed_bundle(data, offset):
        return None
    gap = unread_parts.unsupported(
        "it holds a compressed Clang offload bundle, which is not read",
        "build it without --offload-compress",
    )
    return gap, data.part(offset, 0)


def _machine_code(data: Region, offset: int) -> _Found:
    head = data.peek(20, offset)
    if not (cubin.is_cubin(head) or is_code_object(head)):
        return None
    whole = data.part(offset, elf_tables.read_tables(data.part(offset)).end)
    if cubin.is_cubin(head):
        return _optional(Api.CUDA, cubin.read_cubin(whole)), whole
    return _optional(Api.HIP, read_code_object(whole)), whole


def _ptx_string(data: Region, offset: int) -> _Found:
    start = max(offset - _PTX_VERSION_REACH, 0)
    if not (version := _PTX_VERSION_BEFORE.search(data.peek(offset - start, start))):
        return None
    start += version.start()
    whole = data.part(start, len(data.c_string(start)))
    if not whole.contains(b".entry"):
        return Module(), whole

    from kernelcheck.readers.nvidia.ptx import read_ptx

    image = read_ptx(whole.text())._replace(provenance=Provenance.PACKAGE)
    return _optional(Api.CUDA, image), whole


FATBINS = Form(fatbin.MAGIC, _fatbin)
WRAPPED_CODE = (
    FATBINS,
    Form(bundle.MAGIC, _bundle),
    Form(bundle.COMPRESSED_MAGIC, _compressed_bundle),
)
BARE_CODE = (Form(elf_tables.MAGIC, _machine_code), Form(_PTX_TARGET, _ptx_string))

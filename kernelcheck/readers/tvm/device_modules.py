"""The payloads that hold kernels. One kind can have several forms, with no marker between them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from kernelcheck.readers import unread_parts
from kernelcheck.readers.amd.code_object import is_code_object, read_code_object
from kernelcheck.readers.binary import Cursor, DamagedError, Region
from kernelcheck.readers.device_code import read_cuda_code
from kernelcheck.readers.tvm.function_info import read_kernels
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Kernel, Module, Program

_FORMAT_NAME = re.compile(r"[a-z0-9_.]{1,16}")
_OPENCL_DELIMITER = re.compile(r"^// Function: (.*?)\r?$", re.MULTILINE)
_OPENCL_PROTOTYPE = re.compile(r"^__kernel void \w+\([\w *,]*\);$", re.MULTILINE)


@dataclass(frozen=True)
class Payload:
    kernels: tuple[Kernel, ...]
    format_name: str = ""
    code: Region | None = None


def _one_code(cursor: Cursor, has_extra_tags: bool) -> Payload:
    format_name = _read_format(cursor)
    kernels = read_kernels(cursor, has_extra_tags)
    code = cursor.string()
    # Argument tags taken for the code would start with a 0 or a 1.
    if kernels and code.peek(1) <= b"\x01":
        raise DamagedError("a device module has no code")
    return Payload(kernels, format_name, code)


def _code_per_kernel(
    cursor: Cursor,
    has_extra_tags: bool,
    skip_code: Callable[[Cursor], object],
    has_format: bool = True,
) -> Payload:
    format_name = _read_format(cursor) if has_format else ""
    kernels = read_kernels(cursor, has_extra_tags)
    if _skip_code_map(cursor, skip_code) != {kernel.name for kernel in kernels}:
        raise DamagedError("a device module's code does not match its kernels")
    return Payload(kernels, format_name)


def _versioned_metal(cursor: Cursor, has_extra_tags: bool) -> Payload:
    """What TVM 0.13 to 0.23 writes when it has the Metal runtime."""
    _read_format(cursor)
    _skip_code_map(cursor, Cursor.string)
    return Payload(read_kernels(cursor, has_extra_tags), _read_format(cursor))


def _read_format(cursor: Cursor) -> str:
    name = cursor.name()
    if not _FORMAT_NAME.fullmatch(name):
        raise DamagedError("a device module does not name its format")
    return name


def _skip_code_map(cursor: Cursor, skip_code: Callable[[Cursor], object]) -> set[str]:
    return {name for name, _ in cursor.vector(lambda entry: (entry.name(), skip_code(entry)))}


def _skip_shader(cursor: Cursor) -> None:
    cursor.u32()
    cursor.array(4)


_strings_per_kernel = partial(_code_per_kernel, skip_code=Cursor.string)
_shaders_per_kernel = partial(_code_per_kernel, skip_code=_skip_shader)


@dataclass(frozen=True)
class _Kind:
    api: Api | None
    forms: tuple[Callable[[Cursor, bool], Payload], ...] = (_one_code,)


DEVICE_KINDS = {
    "cuda": _Kind(Api.CUDA),
    "opencl": _Kind(Api.OPENCL, (_one_code, partial(_shaders_per_kernel, has_format=False))),
    "hip": _Kind(Api.HIP),
    "hsaco": _Kind(Api.HIP),
    "vulkan": _Kind(Api.VULKAN, (_shaders_per_kernel, _strings_per_kernel)),
    "metal": _Kind(Api.METAL, (_strings_per_kernel, _versioned_metal, _one_code)),
    "webgpu": _Kind(Api.WEBGPU, (partial(_strings_per_kernel, has_format=False),)),
    **dict.fromkeys(("opengl", "sdaccel", "aocl", "hexagon", "hex"), _Kind(None)),
}


def readings(kind: str, start: Cursor) -> Iterator[tuple[Payload, Cursor]]:
    """Each way in which the bytes parse, with the place where it ends."""
    for has_extra_tags in (True, False):
        for form in DEVICE_KINDS[kind].forms:
            cursor = start.copy()
            try:
                payload = form(cursor, has_extra_tags)
            except DamagedError:
                continue
            yield payload, cursor


def to_module(kind: str, payload: Payload) -> Module:
    api = DEVICE_KINDS[kind].api
    if not payload.kernels:
        return Module()
    if api is None:
        names = ", ".join(kernel.name for kernel in payload.kernels)
        return unread_parts.unsupported(
            f"its {kind} kernels are not measured: {names}", "test them on the device"
        )
    if api is Api.CUDA and payload.code is not None:
        return Module((Program(api, read_cuda_code(payload.code), payload.kernels),))
    if api is Api.HIP and payload.code is not None and is_code_object(payload.code.peek(20)):
        return Module((Program(api, (read_code_object(payload.code),), payload.kernels),))
    if api is Api.OPENCL and payload.code is not None and payload.format_name == "cl":
        return Module(opencl_programs(payload.code.text(), payload.kernels))
    return Module((Program(api, (Image(CodeKind.OPAQUE),), payload.kernels),))


def split_opencl_source(source: str) -> dict[str, str]:
    """By kernel, as TVM's runtime does from 0.8. Empty for older source, which is one program."""
    _, *names_and_parts = _OPENCL_DELIMITER.split(source)
    # From 0.15 every part declares every kernel, so that the text grows as their number squared.
    parts = (_OPENCL_PROTOTYPE.sub("", part) for part in names_and_parts[1::2])
    return dict(zip(names_and_parts[::2], parts, strict=True))


def opencl_programs(source: str, kernels: tuple[Kernel, ...]) -> tuple[Program, ...]:
    parts = split_opencl_source(source)
    if not parts:
        return (Program(Api.OPENCL, (Image(CodeKind.OPENCL_SOURCE, source),), kernels),)
    return tuple(
        Program(Api.OPENCL, (Image(CodeKind.OPENCL_SOURCE, parts.get(kernel.name, "")),), (kernel,))
        for kernel in kernels
    )

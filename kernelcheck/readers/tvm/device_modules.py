"""The payloads that hold kernels. One kind can have several forms, with no marker between them."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from kernelcheck.readers import unread_parts
from kernelcheck.readers.api_readers import api_readers
from kernelcheck.readers.binary import Cursor, DamagedError, Region
from kernelcheck.readers.tvm.function_info import read_kernels
from kernelcheck.vocabulary.api_traits import traits_of
from kernelcheck.vocabulary.apis import Api
from kernelcheck.vocabulary.images import OPAQUE
from kernelcheck.vocabulary.modules import Kernel, Module, Program

_FORMAT_NAME = re.compile(r"[a-z0-9_.]{1,16}")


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


DEVICE_KINDS: dict[str, Api | None] = {
    **dict.fromkeys(("opengl", "sdaccel", "aocl", "hexagon", "hex")),
    **{kind: api for api in Api for kind in traits_of(api).tvm_modules},
}

# Where TVM writes anything but one piece of code.
_FORMS: dict[str, tuple[Callable[[Cursor, bool], Payload], ...]] = {
    "opencl": (_one_code, partial(_shaders_per_kernel, has_format=False)),
    "vulkan": (_shaders_per_kernel, _strings_per_kernel),
    "metal": (_strings_per_kernel, _versioned_metal, _one_code),
    "webgpu": (partial(_strings_per_kernel, has_format=False),),
}


def readings(kind: str, start: Cursor) -> Iterator[tuple[Payload, Cursor]]:
    """Each way in which the bytes parse, with the place where it ends."""
    for has_extra_tags in (True, False):
        for form in _FORMS.get(kind, (_one_code,)):
            cursor = start.copy()
            try:
                payload = form(cursor, has_extra_tags)
            except DamagedError:
                continue
            yield payload, cursor


def to_module(kind: str, payload: Payload) -> Module:
    api = DEVICE_KINDS[kind]
    if not payload.kernels:
        return Module()
    if api is None:
        names = ", ".join(kernel.name for kernel in payload.kernels)
        return unread_parts.unsupported(
            f"its {kind} kernels are not measured: {names}", "test them on the device"
        )
    read = api_readers()[api].tvm_code
    programs = (
        () if payload.code is None else read(payload.code, payload.format_name, payload.kernels)
    )
    return Module(programs or (Program(api, (OPAQUE,), payload.kernels),))

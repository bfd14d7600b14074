"""GPU code outside any container, told by its content."""

import re

from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.c_text import without_comments
from kernelcheck.readers.nvidia import cubin, fatbin, ptx
from kernelcheck.support.files import decode_text
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Module, Program

_HEAD_BYTES = 4096
_MAX_SOURCE_BYTES = 256 << 20

# These only choose a compiler. They want the look of a definition, so that prose does not match.
_BODY = r"\)\s*\{"
_CUDA_KERNEL = re.compile(rf"\b__global__\s[^;{{}}]{{0,40000}}{_BODY}|#\s*define\s.*\b__global__\b")
_OPENCL_KERNEL = re.compile(
    rf"\b(?:__)?kernel\s+(?:void|__attribute__)\b[^;{{}}]{{0,40000}}{_BODY}|#\s*define\s.*\b__kernel\b"
)


def read_cuda_code(code: Region) -> tuple[Image, ...]:
    """The code of a TVM CUDA module, whose own label is unreliable: fatbins say `cubin`."""
    head = code.peek(_HEAD_BYTES)
    if head.startswith(fatbin.MAGIC):
        return fatbin.read_fatbin(code)
    if head.startswith(b"\x7fELF"):
        return (cubin.read_cubin(code),)
    text = code.text()
    if "\0" in text:
        raise DamagedError("its CUDA code is no fatbin, cubin, PTX or source")
    return (ptx.read_ptx(text) if ptx.is_ptx(text) else Image(CodeKind.TVM_CUDA_SOURCE, text),)


def read_device_code(file: Region) -> Module | None:
    """A saved fatbin, cubin, PTX, CUDA or OpenCL file. None for anything else."""
    head = file.peek(_HEAD_BYTES)
    if head.startswith(fatbin.MAGIC):
        return _read_fatbins(file)
    if cubin.is_cubin(head):
        return _module(Api.CUDA, cubin.read_cubin(file))
    if "\0" in decode_text(head).rstrip("\0") or file.size > _MAX_SOURCE_BYTES:
        return None
    text = file.text()
    if ptx.is_ptx(text):
        return _module(Api.CUDA, ptx.read_ptx(text))
    code = without_comments(text)
    if _OPENCL_KERNEL.search(code):
        return _module(Api.OPENCL, Image(CodeKind.OPENCL_SOURCE, text))
    if _CUDA_KERNEL.search(code):
        return _module(Api.CUDA, Image(CodeKind.CUDA_SOURCE, text))
    return None


def _read_fatbins(file: Region) -> Module:
    module = Module()
    start: int | None = 0
    while start is not None:
        rest = file.part(start)
        module += _module(Api.CUDA, *fatbin.read_fatbin(rest))
        start = next(file.find_all(fatbin.MAGIC, start + fatbin.fatbin_bytes(rest)), None)
    return module


def _module(api: Api, *images: Image) -> Module:
    return Module((Program(api, images),))

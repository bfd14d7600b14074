"""GPU machine code and PTX outside any container, told by its content."""

from dataclasses import replace

from kernelcheck.readers import embedded
from kernelcheck.readers.amd.code_object import is_code_object, read_code_object
from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.nvidia import cubin, fatbin
from kernelcheck.vocabulary.modules import Api, CodeKind, Image, Module, Program


def read_cuda_code(code: Region) -> tuple[Image, ...]:
    """The code of a TVM CUDA module, whose own label is unreliable: fatbins say `cubin`."""
    head = code.peek(len(fatbin.MAGIC))
    if head == fatbin.MAGIC:
        return fatbin.read_fatbin(code)
    if head.startswith(b"\x7fELF"):
        return (cubin.read_cubin(code),)

    from kernelcheck.readers.nvidia import ptx

    text = code.text()
    if "\0" in text:
        raise DamagedError("its CUDA code is no fatbin, cubin, PTX or source")
    return (ptx.read_ptx(text) if ptx.is_ptx(text) else Image(CodeKind.TVM_CUDA_SOURCE, text),)


def read_machine_code(file: Region) -> Module | None:
    """A saved fatbin, cubin or AMD code object. None for anything else."""
    head = file.peek(20)
    if head.startswith(fatbin.MAGIC):
        return _read_fatbins(file)
    if cubin.is_cubin(head):
        return single_image(Api.CUDA, cubin.read_cubin(file))
    return single_image(Api.HIP, read_code_object(file)) if is_code_object(head) else None


def _read_fatbins(file: Region) -> Module:
    first = fatbin.fatbin_at(file)
    program = Program(Api.CUDA, fatbin.read_fatbin(first))
    # Several in a row are a section that was cut out of a binary.
    others, _ = embedded.find_embedded([file.part(first.size)], [embedded.FATBINS])
    return Module((replace(program, is_optional=bool(others.programs)),)) + others


def single_image(api: Api, image: Image) -> Module:
    return Module((Program(api, (image,)),))

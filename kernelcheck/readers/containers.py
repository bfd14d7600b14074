"""The way in: tell a file's kind from its content, and open containers down to the GPU code."""

import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from kernelcheck.readers import archives, gaps
from kernelcheck.readers.binary import DamagedError, Region
from kernelcheck.readers.device_code import read_device_code
from kernelcheck.readers.host_files import read_host_file, search_for_gpu_code
from kernelcheck.readers.hosts import macho
from kernelcheck.readers.launches.attach import attach_launches, launches_kernels
from kernelcheck.readers.scratch import Scratch
from kernelcheck.readers.tvm import c_array
from kernelcheck.readers.tvm.blob import blob_body, read_blob
from kernelcheck.vocabulary.errors import InputError
from kernelcheck.vocabulary.modules import Module

_HEAD_BYTES = 512
_MAX_NESTING = 8
_PARAMETERS_MAGIC = (0xF7E58D4F05049CB7).to_bytes(8, "little")
_UNOPENED_CONTAINERS = {
    b"BC\xc0\xde": "LLVM bitcode",
    b"\xde\xc0\x17\x0b": "LLVM bitcode",
    b"PK\x03\x04": "a zip archive",
}
_KNOWN_KINDS = "a library, object or archive that TVM built, or a file of CUDA or OpenCL code"


def read_module(path: Path) -> Module:
    return read_modules([path])[path]


def read_modules(paths: Sequence[Path]) -> dict[Path, Module]:
    """Raises `InputError` if a file is missing, damaged or of no known kind.

    The halves of an unpacked export, `lib0.o` and `devc.o` in one folder, become one module under
    the second's path.
    """
    with Scratch() as scratch:
        modules, hosts = {}, {}
        for path in paths:
            with _named_in_errors(path):
                file = _map(path, scratch)
                module = _read(file, scratch, depth=0)
                if _is_host_half(file, module):
                    hosts[path], module = file, module or Module()
                if module is None:
                    raise InputError(f"{path}: {_describe_unknown(file)}")
                modules[path] = module

        used: set[Path] = set()
        for path, module in modules.items():
            siblings = {host: file for host, file in hosts.items() if host.parent == path.parent}
            with _named_in_errors(path):
                modules[path] = attach_launches(module, list(siblings.values()))
            used |= siblings.keys() if modules[path] != module else set()
        return {path: module for path, module in modules.items() if path not in used}


@contextmanager
def _named_in_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from error
    except DamagedError as error:
        raise InputError(f"{path}: truncated or damaged: {error}") from error


def _map(path: Path, scratch: Scratch) -> Region:
    if not stat.S_ISREG(path.stat().st_mode):
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise InputError(f"{path}: is {kind}; name {_KNOWN_KINDS}")
    with path.open("rb") as stream:
        file = scratch.map(stream)
    if file.size == 0:
        raise InputError(f"{path}: the file is empty")
    return file


def _is_host_half(file: Region, module: Module | None) -> bool:
    is_parameters = file.peek(len(_PARAMETERS_MAGIC)) == _PARAMETERS_MAGIC
    return not (module and module.programs) and not is_parameters and launches_kernels(file)


def _read(file: Region, scratch: Scratch, depth: int) -> Module | None:
    """None if the file is of no known kind."""
    if depth > _MAX_NESTING:
        raise DamagedError(f"its archives are nested more than {_MAX_NESTING} deep")
    head = file.peek(_HEAD_BYTES)
    if archives.is_gzip(head):
        return _read(scratch.spool(archives.gunzip(file)), scratch, depth + 1)
    if archives.is_tar(head):
        return _read_tar(file, scratch, depth + 1)
    if macho.is_universal(head):
        slices = (_read(image, scratch, depth + 1) for image in macho.slices(file))
        # Each processor's slice normally carries the same kernels.
        return sum(dict.fromkeys(filter(None, slices)), Module())
    if head.startswith(_PARAMETERS_MAGIC):
        return None
    return (
        _read_c_source(file, scratch)
        or read_device_code(file)
        or read_host_file(file)
        or _read_by_search(file)
    )


def _read_c_source(file: Region, scratch: Scratch) -> Module | None:
    if b"\0" in file.peek(_HEAD_BYTES):
        return None
    blobs = [read_blob(blob_body(array)) for array in c_array.decode_arrays(file, scratch)]
    return sum(blobs, Module()) if blobs else None


def _read_by_search(file: Region) -> Module | None:
    """WebAssembly, StackVM files and static libraries hold the blob's modules as they are."""
    module = search_for_gpu_code(file)
    return None if module == Module() else module


def _read_tar(file: Region, scratch: Scratch, depth: int) -> Module | None:
    members = archives.tar_members(file)
    found: list[Module] = []
    hosts = []
    damage: dict[str, DamagedError] = {}
    for name, member in members:
        try:
            module = _read(member, scratch, depth) or _unopened_member(name, member)
        except DamagedError as error:
            damage[name] = error
        else:
            found += filter(None, [module])
            hosts += [member] if _is_host_half(member, module) else []

    module = attach_launches(sum(found, Module()), hosts)
    for name, error_in_member in damage.items():
        reason = f"in its member {name}, {error_in_member}"
        if not module.programs:
            raise DamagedError(reason)
        module += gaps.unreadable(reason, "export the archive again")
    if module == Module():
        return _explain_empty_package([name for name, _ in members]) or (module if found else None)
    return module


def _unopened_kind(file: Region) -> str | None:
    return _UNOPENED_CONTAINERS.get(file.peek(4))


def _unopened_member(name: str, member: Region) -> Module | None:
    kind = _unopened_kind(member)
    if kind is None:
        return None
    return gaps.unsupported(
        f"its member {name} is {kind}, which is not read", "scan the final library instead"
    )


def _explain_empty_package(member_names: list[str]) -> Module | None:
    names = {str(PurePosixPath(name)) for name in member_names}
    if "metadata.json" in names and any(name.startswith("codegen/host/") for name in names):
        return gaps.unsupported(
            "it is in TVM's Model Library Format, which cannot hold GPU kernels",
            "build for a GPU target and scan what export_library writes",
        )
    if {"model.json", "model.params"} <= names:
        return gaps.unsupported(
            "it is a model that tvmc saved before compiling, so it has no kernels yet",
            "scan the output of `tvmc compile`",
        )
    return None


def _describe_unknown(file: Region) -> str:
    if kind := _unopened_kind(file):
        return f"is {kind}, which kernelcheck does not open; name {_KNOWN_KINDS}"
    if b'"root_index"' in file.peek(_HEAD_BYTES):
        return "is TVM IR, not a built module; build it, or give it to `kernelcheck retune`"
    if b'"func_info"' in file.peek(_HEAD_BYTES):
        return "only describes a saved TVM device module; name the file of code beside it"
    return f"is of no known kind; name {_KNOWN_KINDS}"

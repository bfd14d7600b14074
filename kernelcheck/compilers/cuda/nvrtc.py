"""NVRTC through ctypes, which unlike `cuda-bindings` can hold CUDA 12 and 13 side by side."""

import ctypes
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from kernelcheck.compilers.cuda import toolkits
from kernelcheck.compilers.cuda.toolkits import Toolkit
from kernelcheck.vocabulary.architecture import Architecture

# In a folder that does not exist, since a quoted #include is first looked for beside its source.
SOURCE_NAME = "/kernelcheck/kernels.cu"

_LIBRARY_FOLDERS = ("lib", "lib64", "bin", "bin/x64", "bin/x86_64")
_LIBRARY_NAMES = ("libnvrtc.so.[0-9]*", "nvrtc64_*_0.dll")
_BUILTINS_NAMES = ("libnvrtc-builtins.so.[0-9]*", "nvrtc-builtins64_*.dll")
_ERROR_COMPILATION = 6


class NvrtcError(Exception):
    """NVRTC itself failed, as opposed to finding fault with the source."""


@dataclass(frozen=True)
class Compilation:
    ptx: str | None
    log: str


@dataclass(frozen=True)
class Nvrtc:
    library: ctypes.CDLL
    version: tuple[int, int]
    architecture_numbers: frozenset[int]
    include_folders: tuple[Path, ...]

    def compile(self, source: str, architecture: Architecture, *options: str) -> Compilation:
        """To PTX only. Going on to a cubin would lose every figure when one kernel overflows."""
        arguments = [
            f"--gpu-architecture=compute_{architecture.number}{architecture.suffix}",
            "--disable-warnings",
            *(f"--include-path={folder}" for folder in self.include_folders),
            *options,
        ]
        array = (ctypes.c_char_p * len(arguments))(*(argument.encode() for argument in arguments))
        program = ctypes.c_void_p()
        self._call(
            "CreateProgram",
            ctypes.byref(program),
            source.encode(),
            SOURCE_NAME.encode(),
            0,
            None,
            None,
        )
        try:
            status = self.library.nvrtcCompileProgram(program, len(arguments), array)
            log = self._text(program, "ProgramLog")
            if status not in (0, _ERROR_COMPILATION):
                raise NvrtcError(log.strip() or f"status {status}")
            return Compilation(None if status else self._text(program, "PTX"), log)
        finally:
            self.library.nvrtcDestroyProgram(ctypes.byref(program))

    def _text(self, program: ctypes.c_void_p, what: str) -> str:
        size = ctypes.c_size_t()
        self._call(f"Get{what}Size", program, ctypes.byref(size))
        text = ctypes.create_string_buffer(size.value)
        self._call(f"Get{what}", program, text)
        return text.value.decode(errors="replace")

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self.library, f"nvrtc{name}")(*arguments):
            raise NvrtcError(f"nvrtc{name} returned {status}")


@cache
def installed() -> tuple[Nvrtc, ...]:
    """Newest first."""
    found = filter(None, map(_load, toolkits.find_toolkits()))
    return tuple(sorted(found, key=lambda nvrtc: nvrtc.version, reverse=True))


def _load(toolkit: Toolkit) -> Nvrtc | None:
    paths = _find_libraries(toolkit, _LIBRARY_NAMES)
    if not paths:
        return None
    major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    try:
        # NVRTC opens this one by name alone, and a wheel's folder is on no search path.
        for builtins in _find_libraries(toolkit, _BUILTINS_NAMES)[:1]:
            ctypes.CDLL(str(builtins))
        library = ctypes.CDLL(str(paths[0]))
        library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
        library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
        numbers = (ctypes.c_int * count.value)()
        library.nvrtcGetSupportedArchs(numbers)
    except (OSError, AttributeError):
        return None
    includes = tuple(toolkit.find("include", "include/cccl"))
    return Nvrtc(library, (major.value, minor.value), frozenset(numbers), includes)


def _find_libraries(toolkit: Toolkit, names: tuple[str, ...]) -> list[Path]:
    return toolkit.find(*(f"{folder}/{name}" for folder in _LIBRARY_FOLDERS for name in names))

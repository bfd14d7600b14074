"""The processor and system that load a module, and what a file asks of them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

ELF, PE, MACH_O = "ELF", "PE/COFF", "Mach-O"

# A name fixes the word size too.
_PROCESSORS = {
    "x86_64": "x86[_-]64|amd64|x64",
    "x86": "i[3-6]86|x86",
    "aarch64": "aarch64|arm64(?:-v8a|e)?",
    "arm": r"arm(?:v[5-7]\w*|hf|eabi(?:-v7a)?)?|thumbv\w+",
    "riscv64": r"riscv64\w*",
    "riscv32": r"riscv32\w*",
    "ppc64le": "(?:ppc|powerpc)64le",
    "ppc64": "(?:ppc|powerpc)64",
    "s390x": "s390x",
    "loongarch64": "loongarch64",
}
_SYSTEMS = {
    "android": "android",
    "linux": "linux",
    "windows": "windows|mingw|win32",
    "macos": "apple|darwin|macos",
}
_FORMATS = {"linux": ELF, "android": ELF, "windows": PE, "macos": MACH_O}
_IN_TRIPLES = {"x86": "i686", "arm": "armv7"}
_TRIPLE_ENDS = {
    "linux": "linux-gnu",
    "android": "linux-android",
    "windows": "pc-windows-msvc",
    "macos": "apple-darwin",
}
_ARM_ABIS = {"linux": "eabihf", "android": "eabi"}
_ELF_MACHINES = {
    (3, 32): "x86", (62, 64): "x86_64", (40, 32): "arm", (183, 64): "aarch64", (21, 64): "ppc64",
    (243, 32): "riscv32", (243, 64): "riscv64", (22, 64): "s390x", (258, 64): "loongarch64",
}  # fmt: skip

NARROWER_PROCESSORS = {"x86_64": "x86", "aarch64": "arm"}
"""The 32-bit processor whose code each can also run."""
ANY_PROCESSOR = "|".join(_PROCESSORS.values())
"""A pattern for every spelling."""


class Host(NamedTuple):
    processor: str
    system: str | None = None

    @property
    def file_format(self) -> str | None:
        return _FORMATS.get(self.system or "")

    @property
    def triple(self) -> str:
        processor, system = _IN_TRIPLES.get(self.processor, self.processor), self.system or "linux"
        abi = _ARM_ABIS.get(system, "") if self.processor == "arm" else ""
        return f"{processor}-{_TRIPLE_ENDS[system]}{abi}"

    @property
    def narrower(self) -> "Host":
        """With the 32-bit processor whose code it can also run, if there is one."""
        return self._replace(processor=NARROWER_PROCESSORS.get(self.processor, self.processor))

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def parse_host(text: str) -> Host:
    """A processor, or a triple that starts with one."""
    lower = text.strip().lower()
    for processor, spellings in _PROCESSORS.items():
        if match := re.fullmatch(rf"(?:{spellings})(?:-([\w.-]+))?", lower):
            systems = (name for name, words in _SYSTEMS.items() if re.search(words, match[1] or ""))
            return Host(processor, next(systems, None))
    raise ValueError(f"must be a triple, or one of {', '.join(_PROCESSORS)}")


def elf_processor(machine: int, word_bits: int | None = None) -> str:
    known = (
        name
        for (m, bits), name in _ELF_MACHINES.items()
        if m == machine and word_bits in (None, bits)
    )
    return next(known, f"{f'{word_bits}-bit ' if word_bits else ''}ELF machine {machine}")


class Linkage(NamedTuple):
    """What an ELF library or executable tells the dynamic loader."""

    soname: str | None
    needed: tuple[str, ...]
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]
    needed_versions: Mapping[str, frozenset[str]]
    """By library."""
    versions: frozenset[str]


class HostObject(NamedTuple):
    """A library, an executable or an object."""

    processor: str
    file_format: str
    is_executable: bool = False
    is_linked: bool = True
    linkage: Linkage | None = None

    @property
    def system(self) -> str | None:
        """Linux and Android share a format, and are told apart by the name of their C library."""
        needed = self.linkage.needed if self.linkage else ()
        return "linux" if "libc.so.6" in needed else "android" if "libdl.so" in needed else None

    def __str__(self) -> str:
        return f"{self.processor} {self.file_format}" + (
            f" for {self.system}" if self.system else ""
        )

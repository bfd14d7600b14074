"""What a loader says at run time, when the link is long past."""

import re

from kernelcheck.diagnosis.meanings import FOR_THIS_HOST, Fields, Meaning, part_of, plain
from kernelcheck.diagnosis.message_patterns import Template, family
from kernelcheck.diagnosis.readings import Command, Reading, Remedy, then_scan
from kernelcheck.diagnosis.symbols import library_of_symbol, system_version_of
from kernelcheck.vocabulary.diagnoses import Evidence
from kernelcheck.vocabulary.findings import Rule
from kernelcheck.vocabulary.library_products import comes_with_the_device, component_of


def _not_found(fields: Fields) -> Reading:
    name = fields["library"] or "A library"
    if re.search(r"[/\\]", name):
        # glibc passes over another processor's library, and then says that there is no such file.
        return Reading(
            (Rule.MISSING_LIBRARY, Rule.HOST_ARCHITECTURE),
            f"{name} could not be opened. Either it is not there, or it was built for another "
            "processor: the loader says the same of both.",
            Remedy("check the path; if the file is there,", Command.SCAN, "--host HOST"),
            needed=re.split(r"[/\\]", name)[-1],
        )
    remedy = then_scan(
        f"install {component_of(name) or 'it'} on that machine, and add its folder to "
        "LD_LIBRARY_PATH or ld.so.conf",
        "--sysroot DIR",
    )
    if comes_with_the_device(name):
        remedy = Remedy(f"install {component_of(name)} on that machine; give a container the GPU")
    elif not name.startswith("lib"):
        remedy = Remedy(
            f"load it by a path, such as ./{name}: a bare name is not sought in this folder"
        )
    message = f"{name} was not found at run time, in the loader's folders.{part_of(name)}"
    return Reading((Rule.MISSING_LIBRARY,), message, remedy, needed=name)


def _undefined(fields: Fields) -> Reading:
    symbol = f"{fields['symbol']}@{fields['version']}" if "version" in fields else fields["symbol"]
    if version := system_version_of(symbol):
        return _too_old({"version": version})
    library = library_of_symbol(symbol)
    home = f" It belongs to {library}." if library else ""
    name = fields["symbol"].partition("(")[0]
    return Reading(
        (Rule.MISSING_LIBRARY,),
        f"At run time, no loaded library defines {name}.{home} That library is not loaded, or is "
        "not the version that the file was built against.",
        Remedy(
            f"load {library or 'the library that defines it'} first, with RTLD_GLOBAL, or install "
            "the version that it was built against; ldd -r shows what is loaded and what lacks"
        ),
        evidence=Evidence.NONE,
    )


def _too_old(fields: Fields) -> Reading:
    message = f"It needs {fields['version']}: it was built on a newer system than this one."
    remedy = then_scan("build against the target's sysroot", "--sysroot DIR")
    return Reading((Rule.SYMBOL_VERSION,), message, remedy, needed=fields["version"])


def _wrong_word_size(fields: Fields) -> Reading:
    message = f"A library is {fields['bits']}-bit code, and the program that loads it is not."
    return Reading((Rule.HOST_ARCHITECTURE,), message, FOR_THIS_HOST)


LOADER_MESSAGES: list[tuple[list[Template], Meaning]] = [
    (
        family(
            "{library:path}: cannot open shared object file",
            "Error loading shared library {library:path}: No such file",
            'dlopen failed: library "{library:quoted}" not found',
        ),
        _not_found,
    ),
    (
        family(
            "version `{version:quoted}' not found",
            "version {version:symbol} not defined in file",
        ),
        _too_old,
    ),
    (
        family(
            "undefined symbol: {symbol:symbol}, version {version:symbol}",
            "undefined symbol: {symbol:symbol}",
            'cannot locate symbol "{symbol:quoted}"',
        ),
        _undefined,
    ),
    (family("wrong ELF class: ELFCLASS{bits}", '" is {bits}-bit instead of'), _wrong_word_size),
    (
        family(
            "is not a valid Win32 application",
            "incompatible architecture (have",
            "has unexpected e_machine",
        ),
        plain(
            "The file was built for another processor or system than the one that loads it.",
            FOR_THIS_HOST,
            Rule.HOST_ARCHITECTURE,
        ),
    ),
    (
        family(": invalid ELF header", ": file too short"),
        plain(
            "The file is no Linux library. It may be for Windows or macOS, cut short, or only a "
            "pointer that Git LFS left.",
            Remedy("", Command.SCAN, "--host HOST"),
            *(Rule.HOST_ARCHITECTURE, Rule.UNREADABLE),
        ),
    ),
]

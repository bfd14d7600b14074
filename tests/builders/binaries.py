"""Real objects, libraries and archives, from a real assembler and real linkers."""

import io
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import ziglang

ZIG = Path(ziglang.__file__).with_name("zig.exe" if sys.platform == "win32" else "zig")


def zig(*arguments):
    subprocess.run([ZIG, *map(str, arguments)], check=True)


def data_object(path, triple, symbols):
    """An object that defines each symbol as the given bytes, at an odd address."""
    section = {"apple": ".const", "pc": '.section .rdata,"dr"'}.get(
        triple.split("-")[1], ".section .rodata"
    )
    lines = [section]
    for number, (name, data) in enumerate(symbols.items()):
        contents = path.with_suffix(f".{number}.bin")
        contents.write_bytes(data)
        lines += [".byte 1", f".globl {name}", f"{name}:", f'.incbin "{contents.as_posix()}"']
    path.with_suffix(".s").write_text("\n".join(lines) + "\n")
    zig("clang", "-target", triple, "-c", path.with_suffix(".s"), "-o", path)
    return path


def elf_library(path, symbols, triple="x86_64-linux-gnu", *options):
    zig(
        "ld.lld",
        "-shared",
        *options,
        data_object(path.with_suffix(".o"), triple, symbols),
        "-o",
        path,
    )
    return path


def tar(members, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            data = content.encode() if isinstance(content, str) else content
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()

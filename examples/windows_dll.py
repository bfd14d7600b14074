"""Link a TVM module into a Windows DLL on any machine, with the lld in the `ziglang` wheel."""

import subprocess
import sys
import tempfile
from pathlib import Path

WINDOWS_HOST = {"kind": "llvm", "mtriple": "x86_64-pc-windows-msvc"}

# What TVM's host code takes from its runtime, and the marker that MSVC's C library would define.
_RUNTIME_EXPORTS = """LIBRARY tvm_ffi.dll
EXPORTS
TVMFFIErrorSetRaisedFromCStr
TVMFFIErrorSetRaisedFromCStrParts
"""
_FLOAT_MARKER = ".data\n.globl _fltused\n_fltused: .long 0\n"


def zig(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "ziglang", *arguments], check=True)


def link_dll(output: str, objects: list[str]) -> None:
    """For `module.export_library(path, fcompile=link_dll)`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "runtime.def").write_text(_RUNTIME_EXPORTS)
        (folder / "marker.s").write_text(_FLOAT_MARKER)
        runtime, marker = folder / "runtime.lib", folder / "marker.obj"
        zig("dlltool", "-m", "i386:x86-64", "-d", folder / "runtime.def", "-l", runtime)
        zig("clang", "-target", WINDOWS_HOST["mtriple"], "-c", folder / "marker.s", "-o", marker)
        options = ["-dll", "-noentry", "-noimplib", "-nodefaultlib", f"-out:{output}"]
        zig("lld-link", *options, *objects, marker, runtime)

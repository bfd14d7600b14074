"""Write a module as IR, as a script, or built."""

import subprocess
import sys
from pathlib import Path

import tvm_ffi

from kernelcheck.retuning.ir.loading import run_script
from kernelcheck.retuning.ir.nodes import Node
from kernelcheck.retuning.targets import is_native
from kernelcheck.support.worker import WorkerError

_SCRIPT_IMPORTS = """import tvm
from tvm.script import ir as I
from tvm.script import relax as R
from tvm.script import tirx as T
from tvm.tirx.layout import Axis

"""


def write_script(module: Node, path: Path) -> None:
    lines = module.script(show_meta=True).splitlines(keepends=True)
    text = _SCRIPT_IMPORTS + "".join(line for line in lines if not line.startswith("# from "))
    try:
        is_faithful = tvm_ffi.structural_equal(run_script(text), module)
    except WorkerError:
        is_faithful = False
    if not is_faithful:
        raise WorkerError("TVM does not read back the script that it prints of this; write .json")
    path.write_text(text, encoding="utf-8")


def write_built(built: Node, host_triple: str | None, path: Path) -> None:
    is_cross_linked = path.suffix != ".tar" and host_triple and not is_native(host_triple)
    built.export_library(str(path), fcompile=_link_elf if is_cross_linked else None)


def _link_elf(output: str, objects: list[str]) -> None:
    """It needs no sysroot: whatever the objects lack is in the process that loads them."""
    command = [sys.executable, "-m", "ziglang", "ld.lld", "-shared", "-o", output, *objects]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode:
        raise WorkerError(f"lld did not link it: {' '.join(run.stderr.split())[:300]}")

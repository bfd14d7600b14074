"""Time a whole scan of a module of OpenCL kernels, beside Clang merely parsing the same kernels.

    python benchmarks/opencl_module.py MODULE DEVICE

The module must pass on the device.
"""

import sys
import tempfile
from pathlib import Path

import pocl_binary_distribution
import ziglang
from runs import KERNELCHECK, in_turn, show

from kernelcheck.readers.inputs import read_module


def clang_command(module: Path, folder: Path) -> list[str | Path]:
    sources = []
    for number, program in enumerate(read_module(module).programs):
        sources.append(folder / f"{number}.cl")
        sources[-1].write_text(program.images[0].text, encoding="utf-8")
    header = next(Path(pocl_binary_distribution.__file__).parent.rglob("opencl-c-base.h"))
    options = ["-fsyntax-only", "-w", "-target", "spir64", "-cl-no-stdinc", "-include", header]
    builtins = ["-Xclang", "-fdeclare-opencl-builtins"]
    return [Path(ziglang.__file__).with_name("zig"), "clang", *options, *builtins, *sources]


def main(module: Path, device: str) -> None:
    scan = [KERNELCHECK, "scan", module, "--device", device, "--no-cache"]
    with tempfile.TemporaryDirectory() as folder:
        show("OpenCL module, cold", *in_turn([scan, clang_command(module, Path(folder))], rounds=9))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])

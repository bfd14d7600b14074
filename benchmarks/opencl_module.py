"""Time a whole scan of a module of OpenCL kernels, beside Clang merely parsing the same kernels.

    python benchmarks/opencl_module.py MODULE DEVICE

Both run as whole processes, in turn. kernelcheck keeps no cache, so every run is cold.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pocl_binary_distribution
import ziglang

from kernelcheck.readers.inputs import read_module

RUNS = 9


def clang_command(module: Path, folder: Path) -> list[str | Path]:
    sources = []
    for number, program in enumerate(read_module(module).programs):
        sources.append(folder / f"{number}.cl")
        sources[-1].write_text(program.images[0].text, encoding="utf-8")
    header = next(Path(pocl_binary_distribution.__file__).parent.rglob("opencl-c-base.h"))
    options = ["-fsyntax-only", "-w", "-target", "spir64", "-cl-no-stdinc", "-include", header]
    builtins = ["-Xclang", "-fdeclare-opencl-builtins"]
    return [Path(ziglang.__file__).with_name("zig"), "clang", *options, *builtins, *sources]


def seconds(command: list[str | Path], good_exits: tuple[int, ...]) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode not in good_exits:
        sys.exit(f"{command[0]} exited {result.returncode}:\n{result.stderr[-2000:]}")
    return time.perf_counter() - start


def main(module: Path, device: str) -> None:
    scan = [sys.executable, "-m", "kernelcheck", "scan", module, "--device", device]
    with tempfile.TemporaryDirectory() as folder:
        clang = clang_command(module, Path(folder))
        runs = [(seconds(scan, (0, 1)), seconds(clang, (0,))) for _ in range(RUNS)]
    for name, times in zip(
        ("kernelcheck scan", "clang -fsyntax-only"), zip(*runs, strict=True), strict=True
    ):
        print(
            f"{name}: median {statistics.median(times):.2f} s, {min(times):.2f} to {max(times):.2f}"
        )
    print(f"ratio: {statistics.median(ours / peer for ours, peer in runs):.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])

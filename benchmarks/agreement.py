"""Compare every record that cuobjdump prints for some libraries with kernelcheck's.

    python benchmarks/agreement.py LIBRARY...

cuobjdump counts the driver's kilobyte into shared memory from sm_90, and that is taken off.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import nvidia

import kernelcheck

CUOBJDUMP = Path(next(iter(nvidia.__path__)), "cu13/bin/cuobjdump")
RECORD = re.compile(r"Function (\S+):\s+REG:(\d+) STACK:(\w+) SHARED:(\d+)")


def printed_records(path: str) -> Counter[tuple[object, ...]]:
    command = [CUOBJDUMP, "-res-usage", path]
    log = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    _, *parts = re.split(r"arch = (sm_(\d+)[af]?)", log)
    return Counter(
        (
            name,
            architecture,
            int(registers),
            int(stack) if stack.isdigit() else None,
            max(int(shared) - (1024 if int(number) >= 90 else 0), 0),
        )
        for architecture, number, image in zip(parts[::3], parts[1::3], parts[2::3], strict=True)
        for name, registers, stack, shared in RECORD.findall(image)
    )


def main(paths: list[str]) -> bool:
    differences = 0
    for path in paths:
        printed = printed_records(path)
        listed = Counter(
            (k.name, k.architecture, k.registers, k.private_bytes, k.static_shared_bytes)
            for k in kernelcheck.scan(path).kernels
        )
        differences += (differing := (printed - listed).total())
        print(
            f"{path}: {printed.total():,} printed, {listed.total():,} listed, {differing:,} differ"
        )
    return differences > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""A stand-in for NVIDIA's driver, which the real bindings load in place of it."""

import importlib.util
import re
import subprocess
from pathlib import Path


def build(folder):
    """PyCUDA is linked against hundreds of functions, which only have to exist."""
    names = set()
    if pycuda := importlib.util.find_spec("pycuda"):
        (library,) = Path(pycuda.origin).parent.glob("_driver*.so")
        names = set(re.findall(rb"(?<=\0)cu[A-Z]\w+(?=\0)", library.read_bytes()))
    others = folder / "others.c"
    others.write_bytes(
        b"".join(b"__attribute__((weak)) int %s() { return 0; }\n" % n for n in names)
    )
    command = [
        "gcc",
        "-w",
        "-shared",
        "-fPIC",
        "-Wl,-soname,libcuda.so.1",
        "-o",
        folder / "libcuda.so.1",
    ]
    subprocess.run([*command, Path(__file__).with_suffix(".c"), others, "-ldl"], check=True)
    return folder

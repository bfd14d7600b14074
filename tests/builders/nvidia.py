"""NVIDIA's own tools, called directly, as makers of inputs and as oracles."""

import re
import shutil
import subprocess
from pathlib import Path

import nvidia
import pytest

from kernelcheck.compilers.cuda import nvrtc
from kernelcheck.compilers.session import Session
from kernelcheck.vocabulary.architecture import Architecture
from kernelcheck.vocabulary.preprocessing import SEALED

_WHEELS = Path(next(iter(nvidia.__path__)))
LIBRARIES = _WHEELS / "cu13/lib"
PTXAS = {12: _WHEELS / "cuda_nvcc/bin/ptxas", 13: _WHEELS / "cu13/bin/ptxas"}


def tool(name, *arguments, check=True):
    path = name if isinstance(name, Path) else _WHEELS / "cu13/bin" / name
    result = subprocess.run(
        [path, *map(str, arguments)], capture_output=True, text=True, check=False
    )
    assert not (check and result.returncode), result.stderr
    return result.stdout + result.stderr


def ptx(kernels, target="sm_50", version="8.0"):
    """`kernels` gives each name its bytes of shared memory."""
    entries = (
        f""".visible .entry {name}(.param .u64 out) {{
    .reg .b32 %r<4>;
    .reg .b64 %rd<2>;
    {f".shared .align 4 .b8 {name}_tile[{size}];" if size else ""}
    ld.param.u64 %rd1, [out];
    mov.u32 %r1, %tid.x;
    {_exchange(f"{name}_tile") if size else ""}
    st.global.u32 [%rd1], %r1;
    ret;
}}
"""
        for name, size in kernels.items()
    )
    return f".version {version}\n.target {target}\n.address_size 64\n" + "".join(entries)


def _exchange(tile):
    return (
        f"mov.u32 %r2, {tile}; add.u32 %r2, %r2, %r1; st.shared.u32 [%r2], %r1; bar.sync 0; "
        "ld.shared.u32 %r1, [%r2+4];"
    )


def cubin(path, text, architecture, cuda=12, options=()):
    path.with_suffix(".ptx").write_text(text)
    tool(PTXAS[cuda], f"-arch={architecture}", *options, path.with_suffix(".ptx"), "-o", path)
    return path


def fatbin(path, images, *options):
    """`images` gives the kind, the SM number and the file of each."""
    listed = (f"--image3=kind={kind},sm={number},file={file}" for kind, number, file in images)
    tool("fatbinary", "-64", f"--create={path}", *options, *listed)
    return path


def fatbin_of(folder, kernels, *targets):
    """The bytes of one. A target is `75` for machine code, or `ptx75`."""
    images = []
    for target in map(str, targets):
        number = target.removeprefix("ptx")
        path = cubin(
            folder / f"{target}.cubin", ptx(kernels, f"sm_{number}", "8.8"), f"sm_{number}"
        )
        images.append(
            ("elf", number, path) if number == target else ("ptx", number, path.with_suffix(".ptx"))
        )
    return fatbin(folder / "made.fatbin", images, "--compress-all").read_bytes()


needs_a_cpp_compiler = pytest.mark.skipif(not shutil.which("g++"), reason="nvcc needs g++")


def resource_usage(path):
    """cuobjdump's registers, stack and shared bytes for each kernel."""
    rows = re.findall(
        r"Function (\w+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)",
        tool("cuobjdump", "-res-usage", path),
    )
    return {name: tuple(map(int, figures)) for name, *figures in rows}


def source_to_ptx(source):
    """Through NVRTC, since nvcc needs a C++ compiler that the machine may lack."""
    compiler = nvrtc.installed(Session())[0]
    return nvrtc.compile_to_ptx(compiler, source, Architecture(75), (), SEALED, Session()).ptx


def ptxas_shared_bytes(source_path):
    """What `ptxas -v` prints, for the kernels that it refuses too."""
    path = source_path.with_suffix(".ptx")
    path.write_text(source_to_ptx(source_path.read_text()))
    log = tool(PTXAS[13], "-v", "-arch=sm_75", path, "-o", path.with_suffix(".cubin"), check=False)
    rows = re.findall(r"entry function '(\w+)'.*?Used \d+ registers([^\n]*)", log, re.DOTALL)
    assert rows, log
    return {name: int((re.findall(r"(\d+) bytes smem", rest) or [0])[0]) for name, rest in rows}

"""AMD code objects from Clang, whose own remarks are the oracle."""

import re
import struct
import subprocess

from tests.builders.binaries import ZIG, zig

_SOURCE = """{attribute} kernel void k(global float* a, int n) {{
  local float tile[{floats}];
  float own[{private_floats}];
  for (int i = 0; i < n; i++) own[i] = a[i];
  int i = __builtin_amdgcn_workitem_id_x();
  tile[i] = a[i] + own[n / 2];
  __builtin_amdgcn_s_barrier();
  a[i] = tile[n];
}}"""


def compile_(path, target, floats=256, private_floats=100, attribute=""):
    """Clang's log."""
    source = path.with_suffix(".src")
    source.write_text(_SOURCE.format(**locals()))
    options = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={target}", "-nogpulib", "-cl-no-stdinc"]
    options += ["-mcode-object-version=6", "-O2", "-Rpass-analysis=kernel-resource-usage"]
    command = [ZIG, "clang", *options, "-x", "cl", "-c", source, "-o", path.with_suffix(".o")]
    log = subprocess.run(command, capture_output=True, text=True, check=False).stderr
    source.unlink()
    return log


def code_object(path, target, **options):
    """The vector registers, scratch bytes and LDS bytes that Clang says `k` has."""
    log = compile_(path, target, **options)
    zig("ld.lld", "-shared", path.with_suffix(".o"), "-o", path)
    path.with_suffix(".o").unlink()
    own = log[log.index("Function Name: k ") :]
    return tuple(
        int(re.search(rf" {name}[^:]*: (\d+)", own)[1])
        for name in ("VGPRs", "ScratchSize", "LDS Size")
    )


def bundle(codes):
    entries = {"host-x86_64-unknown-linux-gnu-": b""}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}": code for target, code in codes.items()}
    head, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), b""
    for name, code in entries.items():
        head += struct.pack("<QQQ", 4096 + len(body), len(code), len(name)) + name.encode()
        body += code
    return head.ljust(4096, b"\0") + body
